"""Kaldi's model files, binary or text, as their raw fields."""

import struct
from collections.abc import Iterable
from io import BufferedReader
from typing import Any

import numpy as np

from ivtk.arrays import Array
from ivtk.errors import IvtkError, blame
from ivtk.io import records
from ivtk.io.records import BINARY_MARK
from ivtk.io.streams import display_name, open_input, read_exactly

_OLD_NAMES = {"DiagGMMBegin": "DiagGMM", "FullGMMBegin": "FullGMM"}
_ARRAY_FIELDS = {"GCONSTS", "WEIGHTS", "MEANS_INVVARS", "INV_VARS", "MEANS_INVCOVARS", "w", "w_vec"}
_PACKED_TYPES = {b"FP ": "<f4", b"DP ": "<f8"}


def read_kaldi_model(name: str) -> tuple[str, dict[str, Any]]:
    """The kind (DiagGMM, FullGMM, IvectorExtractor, Plda, or Matrix if bare) and the fields."""
    with open_input(name) as stream, blame(display_name(name)):
        reader = _Reader(stream)
        if reader.next_byte() != b"<":
            return "Matrix", {"matrix": reader.array()}
        kind = reader.token()
        kind = _OLD_NAMES.get(kind, kind)
        if kind not in ("DiagGMM", "FullGMM", "IvectorExtractor", "Plda"):
            raise IvtkError(f"<{kind}> is not a UBM, an extractor or a PLDA; give one of those")
        fields: dict[str, Any] = {}
        if kind == "Plda":
            fields = {field: reader.array() for field in ("mean", "transform", "psi")}
        while (field := reader.token()) not in (f"/{kind}", f"{kind}End"):
            if field in _ARRAY_FIELDS:
                fields[field] = reader.array()
            elif field == "M":
                fields[field] = [reader.array() for _ in range(int(reader.scalar("<i")))]
            elif field in ("INV_COVARS", "SigmaInv"):
                count = len(fields.get("M", fields.get("WEIGHTS", ())))
                fields[field] = [reader.symmetric() for _ in range(count)]
            elif field == "IvectorOffset":
                fields[field] = reader.scalar("<d")
            else:
                raise IvtkError(f"<{field}> is no part of <{kind}>; copy the file again")
        return kind, fields


class _Reader:
    def __init__(self, stream: BufferedReader) -> None:
        self._stream = stream
        self._binary = stream.peek(1)[:1] == BINARY_MARK[:1]
        if self._binary:
            read_exactly(stream, len(BINARY_MARK))

    def next_byte(self) -> bytes:
        while not self._binary and self._stream.peek(1)[:1].isspace():
            self._stream.read(1)
        return self._stream.peek(1)[:1]

    def token(self) -> str:
        word = records.read_key(self._stream)
        if word is None or not (word.startswith("<") and word.endswith(">")):
            raise _damaged()
        return word[1:-1]

    def array(self) -> Array:
        self.next_byte()
        read = records.read_binary_rows if self._binary else records.read_text_array
        return read(self._stream)[:]

    def scalar(self, layout: str) -> float:
        if self._binary:
            size = struct.calcsize(layout)
            data = read_exactly(self._stream, 1 + size)
            value = struct.unpack(layout, data[1:])[0] if data[0] == size else np.nan
        else:
            value = records.parse_numbers((records.read_key(self._stream) or "nan").encode())[0]
        if not np.isfinite(value):
            raise _damaged()
        return float(value)

    def symmetric(self) -> Array:
        """Kaldi stores the lower triangle, row by row."""
        if self._binary:
            dtype = _PACKED_TYPES.get(read_exactly(self._stream, 3))
            order = int(self.scalar("<i"))
            if dtype is None or order < 0:
                raise _damaged()
            size = order * (order + 1) // 2 * np.dtype(dtype).itemsize
            values = np.frombuffer(read_exactly(self._stream, size), dtype)
        else:
            lines = [b""]
            while b"]" not in lines[-1]:
                lines.append(records.read_text_line(self._stream))
                if not lines[-1]:
                    raise _damaged()
            values = records.parse_numbers(b" ".join(lines).strip().strip(b"[]"))
            order = int((2 * len(values)) ** 0.5)
            if order * (order + 1) // 2 != len(values):
                raise _damaged()
        lower = np.zeros((order, order))
        lower[np.tri(order, dtype=bool)] = values
        return lower + np.tril(lower, -1).T


def _damaged() -> IvtkError:
    return IvtkError("the Kaldi file is damaged or cut short; copy it again")


def encode_kaldi_model(parts: Iterable[str | Array]) -> bytes:
    """A binary file of tokens and arrays. A stack of matrices is written as symmetric ones."""
    pieces = [BINARY_MARK]
    for part in parts:
        if isinstance(part, str):
            pieces.append(f"<{part}> ".encode())
        elif part.ndim == 3:
            header, lower = b"FP \4" + struct.pack("<i", part.shape[1]), np.tri(part.shape[1]) > 0
            pieces += [header + matrix[lower].astype("<f4").tobytes() for matrix in part]
        else:
            pieces.append(records.encode_array(part).removeprefix(BINARY_MARK))
    return b"".join(pieces)
