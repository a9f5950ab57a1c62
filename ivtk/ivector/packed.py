"""Symmetric float32 matrices in LAPACK's rectangular full packed form.

The form halves memory and the products over it, yet factorises at full speed with no unpacking.
The routines are SciPy's, called through ctypes because its Python wrappers hold the GIL.
"""

import ctypes
import functools
from collections.abc import Callable

import numpy as np

from ivtk.arrays import Array

_LAYOUT = (b"N", b"L")


@functools.cache
def _routine(name: str) -> Callable[..., None]:
    from scipy.linalg import cython_lapack

    capsule = cython_lapack.__pyx_capi__[name]
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    signature = name_of(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    address = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, signature)
    return ctypes.CFUNCTYPE(None)(address)


def _int(value: int) -> object:
    return ctypes.byref(ctypes.c_int(value))


def _data(array: Array, size: int) -> object:
    if array.dtype != np.float32 or not array.flags.c_contiguous or array.size != size:
        raise TypeError(f"LAPACK needs {size} contiguous float32 values")
    return ctypes.c_void_p(array.ctypes.data)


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
        self._order = _int(order)
        self._one = ctypes.byref(ctypes.c_float(1))

    def unpack(self, packed: Array) -> Array:
        full: Array = packed[..., self._slots]
        return full

    def add_gram(self, packed: Array, rows: Array) -> None:
        """packed += rows' rows, for rows of shape (K, order)."""
        count = len(rows)
        _routine("ssfrk")(
            *(*_LAYOUT, b"N", self._order, _int(count)),
            *(self._one, _data(rows, count * self.order), self._order),
            *(self._one, _data(packed, self.size)),
        )

    def factorise(self, packed: Array) -> bool:
        """Replace the matrix by its Cholesky factor. False if it is not positive definite."""
        info = ctypes.c_int()
        _routine("spftrf")(*_LAYOUT, self._order, _data(packed, self.size), ctypes.byref(info))
        return info.value == 0

    def solve(self, factor: Array, rows: Array) -> None:
        """Replace each row b by inverse(matrix) b."""
        count = len(rows)
        _routine("spftrs")(
            *(*_LAYOUT, self._order, _int(count), _data(factor, self.size)),
            *(_data(rows, count * self.order), self._order, _int(0)),
        )

    def invert(self, factor: Array) -> None:
        """Replace the Cholesky factor by the inverse of its matrix."""
        _routine("spftri")(*_LAYOUT, self._order, _data(factor, self.size), _int(0))
