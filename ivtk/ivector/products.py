"""Large matrix products, shared out among the threads."""

from collections.abc import Callable

import numpy as np

from ivtk import parallel
from ivtk.arrays import Array, blocks
from ivtk.ivector.blas import add_product

_THREADED_OPERATIONS = 1e8


def multiply(left: Array, right: Array, out: Array, add: bool = False) -> None:
    """out = left @ right, or out += left @ right."""
    by_rows = out.shape[0] >= out.shape[1]
    length = max(out.shape)
    threads = parallel.thread_count() if out.size * len(right) > _THREADED_OPERATIONS else 1

    def compute(part: slice) -> None:
        a, b, c = (
            (left[part], right, out[part]) if by_rows else (left, right[:, part], out[:, part])
        )
        if add:
            add_product(a, b, c)
        else:
            np.matmul(a, b, out=c)

    parallel.for_each(compute, blocks(length, -(-length // threads)))


def for_each_index(function: Callable[[int], None], count: int, operations: float) -> None:
    """Call `function` on range(count). Threads take part where each call is heavy enough."""

    def run(part: slice) -> None:
        for index in range(part.start, part.stop):
            function(index)

    pieces = 8 * parallel.thread_count() if operations > 1e6 else 1
    parallel.for_each(run, blocks(count, -(-count // pieces)))
