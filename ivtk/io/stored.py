"""Long records that stay on disk: in their own file, or else in a nameless one in TMPDIR."""

import os
import stat
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from io import BufferedReader
from itertools import chain
from typing import IO, Any

import numpy as np

from ivtk.arrays import Array
from ivtk.errors import IvtkError
from ivtk.rows import LONG_BYTES, LazyRows, Rows

_READ_STEP = 1 << 20


def bytes_left(stream: BufferedReader) -> int | None:
    """None unless the stream is a regular file."""
    try:
        status = os.fstat(stream.fileno())
    except OSError:
        return None
    return status.st_size - stream.tell() if stat.S_ISREG(status.st_mode) else None


def take_bytes(stream: BufferedReader, most: int) -> Rows:
    """The next `most` bytes, or all that are left. Memory does not grow with either."""
    if most <= LONG_BYTES:
        return np.frombuffer(stream.read(most), np.uint8)
    if (left := bytes_left(stream)) is None:
        return gather(_chunks(stream, most), np.empty(0, np.uint8))
    if left <= LONG_BYTES:
        return np.frombuffer(stream.read(), np.uint8)
    data = _in_file(stream, stream.tell(), min(left, most))
    stream.seek(len(data), os.SEEK_CUR)
    return data


def _chunks(stream: BufferedReader, most: int) -> Iterator[Array]:
    while chunk := stream.read(min(most, _READ_STEP)):
        most -= len(chunk)
        yield np.frombuffer(chunk, np.uint8)


def gather(parts: Iterable[Array], empty: Array) -> Rows:
    """The parts one after another: in memory while they are few, and otherwise on disk."""
    remaining, held, size = iter(parts), [], 0
    for part in remaining:
        held.append(part)
        if (size := size + part.nbytes) > LONG_BYTES:
            break
    else:
        return held[0] if len(held) == 1 else np.concatenate([empty, *held])
    remaining = chain(iter(held), remaining)
    del held
    with tempfile.TemporaryFile(buffering=0) as file:
        for part in remaining:
            _write(file, np.ascontiguousarray(part, empty.dtype))
        return as_rows(_in_file(file, 0, file.tell()), empty.dtype, empty.shape[1:])


def _write(file: IO[bytes], part: Array) -> None:
    data = part.reshape(-1).view(np.uint8).data
    try:
        while data:
            data = data[file.write(data) :]
    except OSError as error:
        raise OSError(
            f"cannot keep a long record in {tempfile.gettempdir()}: {error.strerror}; "
            "set TMPDIR to a folder with room"
        ) from None


def as_rows(data: Rows, dtype: np.dtype[Any], row_shape: tuple[int, ...]) -> Rows:
    """Bytes seen as rows of numbers. Those of an incomplete last row are left out."""
    step = dtype.itemsize * (row_shape[0] if row_shape else 1)

    def read(span: slice) -> Array:
        return data[span.start * step : span.stop * step].view(dtype).reshape(-1, *row_shape)

    count = len(data) // step
    if isinstance(data, LazyRows):
        return LazyRows((count, *row_shape), dtype, read)
    return read(slice(0, count))


def _in_file(file: IO[bytes], offset: int, size: int) -> LazyRows:
    descriptor, name = os.dup(file.fileno()), file.name

    def read(span: slice) -> Array:
        data, done = np.empty(span.stop - span.start, np.uint8), 0
        while done < len(data):
            found = os.preadv(descriptor, [data[done:].data], offset + span.start + done)
            if not found:
                raise IvtkError(f"{name} was cut short while it was being read; run this again")
            done += found
        return data

    weakref.finalize(read, os.close, descriptor)
    return LazyRows((size,), np.dtype(np.uint8), read)
