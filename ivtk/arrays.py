"""Array types and the seeded randomness that every layer shares."""

import hashlib
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# glibc gives each large temporary back to the system, and faults it in again, until it has seen a
# larger one freed. Without this line, blocked loops take up to three times as long.
np.empty(30 << 20, np.uint8)


def key_hash(key: str) -> int:
    """64 bits that depend on the key alone, unlike Python's salted hash()."""
    return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=8).digest(), "little")


def rng_for(seed: int, key: str) -> "np.random.Generator":
    """A generator for one record, so that its result ignores order, batch mates and jobs."""
    return np.random.default_rng([seed, key_hash(key)])


def digest(*arrays: Array) -> str:
    """16 hexadecimal digits that identify the shapes and values of the arrays."""
    state = hashlib.sha256()
    for array in arrays:
        state.update(f"{array.dtype.str}{array.shape}".encode())
        state.update(np.ascontiguousarray(array).data)
    return state.hexdigest()[:16]


def blocks(length: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover range(length)."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
