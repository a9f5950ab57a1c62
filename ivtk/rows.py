"""Arrays too long to hold, whose rows are read or computed when they are sliced.

Code that takes `Rows` only slices them, so it serves plain arrays too. `rows[:]` is the whole.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ivtk.arrays import Array, blocks

LONG_BYTES = 32 << 20  # a larger record is not held whole
_BLOCK_BYTES = 2 << 20


@dataclass(frozen=True, eq=False)
class LazyRows:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[slice], Array]  # of a slice within bounds and not empty; on any thread

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> Array:
        start, stop, _ = rows.indices(len(self))
        if start >= stop:
            return np.empty((0, *self.shape[1:]), self.dtype)
        return self.read(slice(start, stop))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


Rows: TypeAlias = Array | LazyRows


def spans(rows: Rows) -> list[slice]:
    """Slices of a few megabytes each that cover the rows."""
    return blocks(len(rows), max(_BLOCK_BYTES * len(rows) // max(rows.nbytes, 1), 1))


def pieces(rows: Rows) -> Iterator[Array]:
    """Consecutive parts that fit in memory. A plain array is its own one part."""
    if isinstance(rows, LazyRows):
        yield from (rows[span] for span in spans(rows))
    else:
        yield rows


def locally(function: Callable[[Array], Array], rows: Rows, reach: int = 0) -> Rows:
    """`function(rows)`, where each row of the result depends on those within `reach` of it."""
    if not isinstance(rows, LazyRows) or (reach and reach > spans(rows)[0].stop):
        return function(rows[:])

    def read(span: slice) -> Array:
        first = max(span.start - reach, 0)
        return function(rows[first : span.stop + reach])[span.start - first : span.stop - first]

    sample = read(slice(0, 1))
    return LazyRows((len(rows), *sample.shape[1:]), sample.dtype, read)


def excerpt_of(rows: Rows, span: slice) -> Rows:
    """`rows[span]`, still lazy if it is long."""
    start, stop, _ = span.indices(len(rows))
    if not isinstance(rows, LazyRows) or (stop - start) * rows.nbytes <= LONG_BYTES * len(rows):
        return rows[span]
    shape = (stop - start, *rows.shape[1:])
    return LazyRows(shape, rows.dtype, lambda part: rows[start + part.start : start + part.stop])


def marked(rows: Rows, mask: Array) -> Rows:
    """The rows where the mask is true."""
    if not isinstance(rows, LazyRows):
        return rows.compress(mask, axis=0)
    places = np.flatnonzero(mask)

    def read(span: slice) -> Array:
        covered = slice(places[span.start], places[span.stop - 1] + 1)
        source, own = excerpt_of(rows, covered), mask[covered]
        return np.concatenate([source[part].compress(own[part], axis=0) for part in spans(source)])

    return LazyRows((len(places), *rows.shape[1:]), rows.dtype, read)


def peak(rows: Rows) -> float:
    """The largest magnitude, or NaN if there is one."""
    ends = [(part.max(initial=0), -part.min(initial=0)) for part in pieces(rows)]
    return float(max(ends[0]) if len(ends) == 1 else np.max(ends))
