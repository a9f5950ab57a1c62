"""Where to cut a run of frames."""

from itertools import pairwise

import numpy as np

from ivtk.errors import IvtkError


def frames_in(seconds: float, frame_shift: float) -> int:
    """The nearest whole number of frames. The shift is in milliseconds."""
    frames = round(min(1000 * seconds / frame_shift, 2.0**62))
    if frames < 1:
        raise IvtkError(f"{seconds:g} s is less than one frame; raise --duration")
    return frames


def truncation_cuts(
    count: int,
    length: int,
    most: int = 1,
    overlap: float = 0.0,
    rng: "np.random.Generator | None" = None,
) -> list[slice]:
    """Up to `most` cuts of exactly `length` frames, spread evenly. 0 is as many as fit.

    Neighbours share at most the fraction `overlap`. `rng` moves each cut within its own stretch.
    """
    if count < length:
        return []
    hop = max(round(length * (1 - overlap)), 1)
    fitting = 1 + (count - length) // hop
    number = min(most, fitting) if most else fitting
    if rng is not None:
        borders = np.arange(number + 1) * (count - length + hop) // number
        starts = rng.integers(borders[:-1], borders[1:] - hop, endpoint=True)
    elif most:
        starts = np.arange(number) * (count - length) // max(number - 1, 1)
    else:
        starts = np.arange(number) * hop
    return [slice(start, start + length) for start in starts.tolist()]


def even_pieces(count: int, length: int) -> list[slice]:
    """Pieces of about `length` frames that differ by at most one and cover every frame."""
    number = max(int(count / length + 0.5), 1)
    return [slice(*ends) for ends in pairwise(i * count // number for i in range(number + 1))]
