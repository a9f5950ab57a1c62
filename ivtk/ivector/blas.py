"""SciPy's BLAS and LAPACK routines through ctypes, because its Python wrappers hold the GIL."""

import ctypes
import functools
from collections.abc import Callable

import numpy as np

from ivtk.arrays import Array


@functools.cache
def routine(name: str) -> Callable[..., None]:
    from scipy.linalg import cython_blas, cython_lapack

    capsule = (cython_blas.__pyx_capi__ | cython_lapack.__pyx_capi__)[name]
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    signature = name_of(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    address = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, signature)
    return ctypes.CFUNCTYPE(None)(address)


def integer(value: int) -> object:
    return ctypes.byref(ctypes.c_int(value))


def real(value: float) -> object:
    return ctypes.byref(ctypes.c_float(value))


def values(array: Array, size: int) -> object:
    if array.dtype != np.float32 or not array.flags.c_contiguous or array.size != size:
        raise TypeError(f"LAPACK needs {size} contiguous float32 values")
    return ctypes.c_void_p(array.ctypes.data)


def add_product(left: Array, right: Array, out: Array) -> None:
    """out += left @ right with no temporary, for slices and transposes of float32 matrices."""
    (rows, inner), columns = left.shape, out.shape[1]
    (turn_left, *a), (turn_right, *b), (turn_out, *c) = map(_matrix, (left, right, out))
    if right.shape != (inner, columns) or len(out) != rows or turn_out != b"N":
        raise TypeError(f"{left.shape} @ {right.shape} does not fit the rows of {out.shape}")
    # Fortran sees every matrix transposed, so the factors change places.
    sizes = map(integer, (columns, rows, inner))
    routine("sgemm")(turn_right, turn_left, *sizes, real(1), *b, *a, real(1), *c)


def _matrix(array: Array) -> tuple[bytes, object, object]:
    """Whether it is transposed, its address, and the values from one line to the next."""
    turned = array.shape[1] > 1 and array.strides[1] != 4
    lines = array.T if turned else array
    (count, length), (gap, step) = lines.shape, lines.strides
    gap = gap if count > 1 else 4 * length
    if array.dtype != np.float32 or (length > 1 and step != 4) or gap < 4 * length:
        raise TypeError("BLAS needs float32 matrices with contiguous rows or columns")
    return b"T" if turned else b"N", ctypes.c_void_p(array.ctypes.data), integer(gap // 4)
