"""The loops that do not vectorise. Import this module only where one is about to run."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba
import numpy as np

from ivtk.arrays import Array

F = TypeVar("F", bound=Callable[..., object])


def compiled(function: F) -> F:
    options = {"nogil": True, "fastmath": True, "error_model": "numpy"}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no folder for the cache can be written
        return cast(F, numba.njit(**options)(function))


@compiled
def sliding_ranks(columns: Array, scores: Array, out: Array) -> None:
    """out = scores[2 * (mean rank - 1)], within a window that slides along each row."""
    window = (len(scores) + 1) // 2
    count = columns.shape[1]
    for column in range(len(columns)):
        for frame in range(count):
            start = min(max(frame - window // 2, 0), count - window)
            values = columns[column, start : start + window]
            centre = columns[column, frame]
            rank = np.int32(-1)
            for index in range(window):
                rank = np.int32(rank + (values[index] < centre) + (values[index] <= centre))
            out[column, frame] = scores[rank]
