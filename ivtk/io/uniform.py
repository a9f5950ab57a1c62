"""Reading a whole table at once, when all its records are float vectors of one size.

Embedding tables are nearly always so. Anything else, a fault included, gives None here, and is
then read or explained record by record.
"""

import mmap
import os
import stat
import struct
from collections.abc import Sequence
from io import BufferedReader
from typing import TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ivtk import limits
from ivtk.arrays import Array

Contents: TypeAlias = bytes | mmap.mmap

_START = b" \0BFV \4"  # after the key; the size follows
_HEADER_BYTES = len(_START) + 4


def contents(stream: BufferedReader) -> Contents | None:
    """The bytes of a stream that starts like such a table. Otherwise none are consumed."""
    if _START not in stream.peek(1)[: limits.KEY_BYTES]:
        return None
    if stat.S_ISREG(os.fstat(stream.fileno()).st_mode) and stream.tell() == 0:
        return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    return stream.read()


def archived_vectors(data: Contents) -> tuple[list[str], Array] | None:
    first = data.find(_START, 0, limits.KEY_BYTES)
    step = _record_bytes(data, first)
    if step is None:
        return None
    keys, spaces, position = [], [], 0
    while (space := data.find(b" ", position, position + limits.KEY_BYTES)) > position:
        keys.append(data[position:space])
        spaces.append(space)
        position = space + step
    text = b" ".join(keys).decode(errors="surrogateescape")
    if position != len(data) or not text.isprintable() or len(set(keys)) < len(keys):
        return None
    vectors = _vectors_at(data, np.array(spaces), step)
    return None if vectors is None else (text.split(" "), vectors)


def indexed_vectors(entries: Sequence[tuple[str, str]]) -> tuple[list[str], Array] | None:
    archives: dict[str, tuple[list[str], list[int]]] = {}
    for key, entry in entries:
        path, _, offset = entry.rpartition(":")
        if not (offset.isascii() and offset.isdigit() and len(offset) < 19):
            return None
        keys, spaces = archives.get(path) or archives.setdefault(path, ([], []))
        keys.append(key)
        spaces.append(int(offset) - 1)
    parts = []
    for path, (_, spaces) in archives.items():
        if not (os.path.isfile(path) and os.access(path, os.R_OK)):
            return None
        with open(path, "rb") as stream:
            data = contents(stream)
        step = _record_bytes(data, spaces[0]) if data else None
        if not (data and step) or (part := _vectors_at(data, np.array(spaces), step)) is None:
            return None
        parts.append(part)
    if len({part.shape[1] for part in parts}) != 1:
        return None
    return [key for keys, _ in archives.values() for key in keys], np.concatenate(parts)


def _record_bytes(data: Contents, space: int) -> int | None:
    header = data[max(space, 0) : space + _HEADER_BYTES]
    if space < 0 or len(header) < _HEADER_BYTES or not header.startswith(_START):
        return None
    size = struct.unpack("<i", header[-4:])[0]
    return _HEADER_BYTES + 4 * size if size > 0 else None


def _vectors_at(data: Contents, spaces: Array, step: int) -> Array | None:
    if spaces.min() < 0 or spaces.max() + step > len(data):
        return None
    raw = np.frombuffer(data, np.uint8)
    headers = sliding_window_view(raw, _HEADER_BYTES)[spaces]
    if (headers != headers[0]).any():
        return None
    vectors: Array = sliding_window_view(raw, step - _HEADER_BYTES)[spaces + _HEADER_BYTES]
    return vectors.view("<f4")
