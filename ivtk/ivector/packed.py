"""Symmetric float32 matrices in LAPACK's rectangular full packed form.

The form halves memory and the products over it, yet factorises at full speed with no unpacking.
"""

import ctypes

import numpy as np

from ivtk.arrays import Array
from ivtk.ivector.blas import integer, real, routine, values

_LAYOUT = (b"N", b"L")


class Packing:
    """Operations, in place, on packed matrices of one order."""

    def __init__(self, order: int) -> None:
        from scipy.linalg import lapack

        self.order = order
        self.size = order * (order + 1) // 2
        slots = lapack.dtfttr(order, np.arange(self.size, dtype=float), "N", "L")[0]
        lower = np.tril(slots).astype(np.intp)
        self._slots = lower + np.tril(lower, -1).T
        self.diagonal = self._slots.diagonal().copy()
        self._order = integer(order)
        self._one = real(1)

    def unpack(self, packed: Array) -> Array:
        full: Array = packed[..., self._slots]
        return full

    def gram(self, packed: Array, rows: Array, add: bool = False) -> None:
        """packed = rows' rows, or += that, for rows of shape (K, order)."""
        count = len(rows)
        routine("ssfrk")(
            *(*_LAYOUT, b"N", self._order, integer(count)),
            *(self._one, values(rows, count * self.order), self._order),
            *(real(add), values(packed, self.size)),
        )

    def factorise(self, packed: Array) -> bool:
        """Replace the matrix by its Cholesky factor. False if it is not positive definite."""
        info = ctypes.c_int()
        routine("spftrf")(*_LAYOUT, self._order, values(packed, self.size), ctypes.byref(info))
        return info.value == 0

    def solve(self, factor: Array, rows: Array) -> None:
        """Replace each row b by inverse(matrix) b."""
        count = len(rows)
        routine("spftrs")(
            *(*_LAYOUT, self._order, integer(count), values(factor, self.size)),
            *(values(rows, count * self.order), self._order, integer(0)),
        )

    def invert(self, factor: Array) -> None:
        """Replace the Cholesky factor by the inverse of its matrix."""
        routine("spftri")(*_LAYOUT, self._order, values(factor, self.size), integer(0))
