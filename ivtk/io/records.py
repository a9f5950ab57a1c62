"""One Kaldi vector or matrix, as bytes. The only module that imports kaldiio.

kaldiio unpickles `PKL` records, shortens cut vectors and misreads valid text. So it only ever
sees a binary record whose tag and size were checked here.
"""

import re
import struct
from io import BufferedReader, BytesIO
from typing import NamedTuple

import numpy as np
from kaldiio import matio

from ivtk import limits
from ivtk.arrays import Array
from ivtk.errors import IvtkError
from ivtk.io.stored import as_rows, take_bytes
from ivtk.io.streams import check_claim, cut_short, read_exactly
from ivtk.rows import LONG_BYTES, LazyRows, Rows

BINARY_MARK = b"\0B"
_WORD = re.compile(rb"\S*")
_ASCII_KEY = re.compile(rb"[!-~]{1,%d} " % limits.KEY_BYTES)
_FLOAT_HEADER = re.compile(rb"\0B([FD])(?:V \x04(....)|M \x04(....)\x04(....))", re.DOTALL)
_AUTOMATIC_COMPRESSION = 1
_VALUE_BYTES = {b"FV ": 4, b"DV ": 8, b"FM ": 4, b"DM ": 8, b"CM ": 1, b"CM2": 2, b"CM3": 1}
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class LongRecord(NamedTuple):
    """A record that is computed while it is written."""

    header: bytes
    body: LazyRows


def read_key(stream: BufferedReader) -> str | None:
    """The next key of an archive, with the space after it consumed; None at the end."""
    if usual := _ASCII_KEY.match(stream.peek(1)):
        return stream.read(usual.end())[:-1].decode()
    word = b""
    while ahead := stream.peek(1)[:256]:
        if not word and ahead[:1].isspace():
            stream.read(len(ahead) - len(ahead.lstrip()))
            continue
        length = _WORD.match(ahead).end()  # type: ignore[union-attr]
        word += stream.read(length)
        if len(word) > limits.KEY_BYTES:
            raise IvtkError(
                f"a key is longer than the limit of {limits.KEY_BYTES} bytes; "
                "check that this is a Kaldi archive"
            )
        if length < len(ahead):
            if ahead[length] in b" \t":
                stream.read(1)
            return _decode_key(word)
    if word:
        raise IvtkError(
            f"the archive ends inside the key {_decode_key(word)}; rerun the command that wrote it"
        )
    return None


def _decode_key(word: bytes) -> str:
    key = word.removeprefix(_BYTE_ORDER_MARK).decode(errors="surrogateescape")
    if not key or not key.isprintable():
        raise IvtkError(
            f"{word[:20]!r} is not a key; check that this is an uncompressed Kaldi archive "
            "with keys in UTF-8"
        )
    return key


def check_key(key: str) -> None:
    if not key or " " in key or not key.isprintable() or len(key.encode()) > limits.KEY_BYTES:
        raise IvtkError(
            f"{key[:60]!r} cannot be a key; use at most {limits.KEY_BYTES} bytes "
            "of printable characters without spaces"
        )


def read_array(stream: BufferedReader) -> Array:
    """The binary or text vector or matrix that starts here."""
    return read_rows(stream)[:]


def read_rows(stream: BufferedReader) -> Rows:
    """As `read_array`, but a long uncompressed matrix stays on disk."""
    ahead = stream.peek(1)
    if usual := _FLOAT_HEADER.match(ahead):
        kind, length, rows, columns = usual.groups(b"\1\0\0\0")
        count = _unsigned(length) * _unsigned(rows) * _unsigned(columns)
        if 0 < count <= LONG_BYTES // (4 if kind == b"F" else 8):
            return _decode_in_place(stream, count)
    first = ahead[:1]
    if first == b"\0":
        if read_exactly(stream, 2) != BINARY_MARK:
            raise IvtkError("this is not a Kaldi record; check the file and the offset")
        return read_binary_rows(stream)
    if not first:
        raise IvtkError("the record is missing; rerun the command that wrote it")
    return read_text_array(stream)


def _unsigned(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _decode_in_place(stream: BufferedReader, count: int) -> Array:
    try:
        array: Array = matio.read_matrix_or_vector(stream)
    except ValueError:  # too few values for the shape
        raise cut_short() from None
    if array.size < count:
        raise cut_short()
    return array


def read_binary_rows(stream: BufferedReader) -> Rows:
    """A record whose binary mark has been consumed, as inside Kaldi's model files."""
    tag = read_exactly(stream, 3)
    if tag not in _VALUE_BYTES:
        raise IvtkError(
            f"a record of kind {tag!r} is not a float vector or matrix; give a table of those"
        )
    compressed = tag.startswith(b"CM")
    if compressed:
        header = read_exactly(stream, 16 if tag == b"CM " else 17)
        shape = struct.unpack("<ii", header[-8:])
        well_formed = tag == b"CM " or header[:1] == b" "
    else:
        header = read_exactly(stream, 5 if tag.endswith(b"V ") else 10)
        shape = struct.unpack("<xi" if len(header) == 5 else "<xixi", header)
        well_formed = set(header[::5]) == {4}
    count = shape[0] * (shape[1] if len(shape) == 2 else 1)
    if not well_formed or min(shape) < 0:
        raise IvtkError("the record's header is damaged; rerun the command that wrote it")
    if count == 0:
        return np.zeros((0,) * len(shape), np.float32)
    percentile_bytes = 8 * shape[1] if tag == b"CM " else 0
    size = count * _VALUE_BYTES[tag] + percentile_bytes
    if size > LONG_BYTES and not compressed:
        check_claim(size)
        if len(data := take_bytes(stream, size)) < size:
            raise cut_short()
        return as_rows(data, np.dtype(f"<f{_VALUE_BYTES[tag]}"), shape[1:])
    body = read_exactly(stream, size)
    record = BytesIO(b"".join((BINARY_MARK, tag, header, body)))
    if compressed:
        with np.errstate(all="ignore"):
            return np.ascontiguousarray(matio.read_matrix_or_vector(record), np.float32)
    array: Array = matio.read_matrix_or_vector(record)
    return array


def read_text_array(stream: BufferedReader) -> Array:
    """`[ 1 2 ]` is a vector, rows on lines of their own a matrix, bare numbers a vector."""
    line = read_text_line(stream).strip()
    if not line.startswith(b"["):
        if not line:
            raise IvtkError("no value follows the key; rerun the command that wrote it")
        return parse_numbers(line)
    if line.endswith(b"]"):
        return parse_numbers(line[1:-1])
    rows = [parse_numbers(line[1:])] if line[1:].strip() else []
    while not line.endswith(b"]"):
        raw = read_text_line(stream)
        if not raw:
            raise IvtkError("the record has no closing ]; rerun the command that wrote it")
        line = raw.strip()
        if values := line.removesuffix(b"]").strip():
            rows.append(parse_numbers(values))
            if len(rows[-1]) != len(rows[0]):
                raise IvtkError(f"row {len(rows)} differs in length from row 1; fix that row")
            if len(rows) * rows[0].nbytes > limits.RECORD_BYTES:
                raise IvtkError(f"the record passes {limits.RECORD_BYTES} bytes; split it")
    return np.array(rows) if rows else np.zeros((0, 0), np.float32)


def read_text_line(stream: BufferedReader) -> bytes:
    line = stream.readline(limits.LINE_BYTES + 1)
    if len(line) > limits.LINE_BYTES:
        raise IvtkError(f"a line passes {limits.LINE_BYTES} bytes; use a binary table")
    return line


def parse_numbers(text: bytes) -> Array:
    try:
        with np.errstate(over="ignore"):
            return np.array(list(map(float, text.split())), np.float32)
    except ValueError:
        raise IvtkError(_why_not_numbers(text.strip())) from None


def _why_not_numbers(text: bytes) -> str:
    if text.startswith(b"PKL"):
        return "pickled records can run code and are never read; write the table as matrices"
    if text.startswith(b"RIFF"):
        return "the record is audio, where a vector or matrix is needed; run compute-mfcc first"
    if re.fullmatch(rb"[ -~]+:\d+(\[.*\])?", text):
        return "this looks like an scp line; read the file with scp: and not ark:"
    return (
        f"expected numbers but found {text[:30]!r}; "
        "give vectors or matrices, or name a text list without ark:"
    )


def encode_array(array: Array, text: bool = False, compress: bool = False) -> bytes:
    """The bytes that follow a key. Doubles stay doubles; everything else becomes float32."""
    if array.dtype != np.float64:
        array = array.astype(np.float32, copy=False)
    if array.size == 0:
        array = array.reshape((0,) * array.ndim)  # Kaldi refuses a 0 x n matrix
    if text:
        return _encode_text(array)
    lossy = compress and array.ndim == 2 and array.size > 0
    record = BytesIO()
    matio.write_array(record, array, compression_method=_AUTOMATIC_COMPRESSION if lossy else None)
    return record.getvalue()


def encode_rows(rows: Rows, text: bool = False, compress: bool = False) -> bytes | LongRecord:
    if not isinstance(rows, LazyRows) or text or compress or rows.ndim != 2 or not rows.size:
        return encode_array(rows[:], text, compress)
    tag = {"<f4": b"FM ", "<f8": b"DM "}[rows.dtype.str]
    return LongRecord(
        BINARY_MARK + tag + struct.pack("<bibi", 4, len(rows), 4, rows.shape[1]), rows
    )


def _encode_text(array: Array) -> bytes:
    row = ("%.17g " if array.dtype == np.float64 else "%.9g ") * array.shape[-1]
    layout = f" {row}" if array.ndim == 1 or array.size == 0 else f"\n  {row}" * len(array)
    return f" [{layout % tuple(array.ravel().tolist())}]\n".encode()
