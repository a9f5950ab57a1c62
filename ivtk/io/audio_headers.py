"""WAV and SPHERE headers, read from a stream that may not seek.

libsndfile decodes the samples, but it returns a cut file short and a length of 0 as no audio,
both silently, and it cannot tell where a WAV record ends inside an archive.
"""

import struct
from io import BufferedReader
from typing import NamedTuple

from ivtk.errors import IvtkError
from ivtk.io.streams import read_exactly

WAV_MARKS = (b"RIFF", b"RIFX", b"RF64")
SPHERE_MARK = b"NIST"
MOST_RATE = 1_000_000
_MOST_CHANNELS = 1024
_MOST_HEADER_BYTES = 16 << 20
_EXTENSIBLE = 0xFFFE
_UNSET = 0xFFFFFFFF
# What sox, ffmpeg, arecord and others put for a length when they write to a pipe.
_PLACEHOLDERS = (range(0x7FFF0000, 0x80000001), range(0xFFFF0000, _UNSET + 1))
_WAV_CODINGS = {
    (1, 1): "PCM_U8",
    (1, 2): "PCM_16",
    (1, 3): "PCM_24",
    (1, 4): "PCM_32",
    (3, 4): "FLOAT",
    (3, 8): "DOUBLE",
    (6, 1): "ALAW",
    (7, 1): "ULAW",
}
_SPHERE_CODINGS = {
    ("pcm", 1): "PCM_S8",
    ("pcm", 2): "PCM_16",
    ("pcm", 3): "PCM_24",
    ("pcm", 4): "PCM_32",
    ("alaw", 1): "ALAW",
    ("ulaw", 1): "ULAW",
    ("mu-law", 1): "ULAW",
}


class Header(NamedTuple):
    rate: int
    channels: int
    coding: str  # libsndfile's name for plain samples; else "shorten", or "packed" as in ADPCM
    big_endian: bool
    frame_bytes: int
    data_bytes: int | None  # None where the writer did not know
    raw: bytes
    trailing_bytes: int = 0  # of the chunks after the samples
    padded: bool = False  # 24 bits in 32


def _damaged(what: str) -> IvtkError:
    return IvtkError(f"the audio header is damaged: {what}; copy or convert the file again")


def _take(stream: BufferedReader, size: int, raw: bytearray) -> bytes:
    if len(raw) + size > _MOST_HEADER_BYTES:
        raise _damaged(f"no samples start within {_MOST_HEADER_BYTES} bytes")
    try:
        data = read_exactly(stream, size)
    except IvtkError:
        raise _damaged("the file ends before its samples start") from None
    raw += data
    return data


def _check_layout(rate: int, channels: int, frame_bytes: int) -> None:
    if not (0 < rate <= MOST_RATE and 0 < channels <= _MOST_CHANNELS and frame_bytes > 0):
        raise _damaged(f"it gives {rate} Hz, {channels} channels and {frame_bytes} bytes a frame")


def read_wav_header(stream: BufferedReader, mark: bytes) -> Header:
    """Read from after the four bytes of `mark` up to the first sample."""
    raw = bytearray(mark)
    order = ">" if mark == b"RIFX" else "<"
    riff_bytes, form = struct.unpack(order + "I4s", _take(stream, 8, raw))
    if form != b"WAVE":
        raise _damaged(f"the RIFF file holds {form!r}, not WAVE")
    chunks = {}
    while True:
        name, size = struct.unpack(order + "4sI", _take(stream, 8, raw))
        if name == b"data":
            break
        if not name.strip(b"\0"):
            raise _damaged("a chunk has no name")
        chunks[name] = _take(stream, size + size % 2, raw)
    layout = chunks.get(b"fmt ", b"")
    if len(layout) < 16:
        raise _damaged("no complete format chunk comes before the samples")
    tag, channels, rate, _, frame_bytes, bits = struct.unpack_from(order + "HHIIHH", layout)
    _check_layout(rate, channels, frame_bytes)
    width = frame_bytes // channels
    valid_bits = bits
    if tag == _EXTENSIBLE and len(layout) >= 28:
        valid_bits, _, tag = struct.unpack_from(order + "HII", layout, 18)
    coding = _WAV_CODINGS.get((tag, width), "packed")
    plain = any(tag == known for known, _ in _WAV_CODINGS)
    fits = (bits + 7) // 8 == width or (bits, width) == (24, 4)
    if plain and (coding == "packed" or frame_bytes % channels or not fits):
        raise _damaged(f"{channels} channels of {bits} bits in {frame_bytes} bytes cannot be read")

    if size == _UNSET and len(chunks.get(b"ds64", b"")) >= 16:
        riff_bytes, size = struct.unpack_from("<QQ", chunks[b"ds64"])
    trailing = riff_bytes + 8 - len(raw) - size
    known = not any(size in placeholders for placeholders in _PLACEHOLDERS)
    if not known or any(riff_bytes in placeholders for placeholders in _PLACEHOLDERS):
        trailing = 0
    return Header(
        rate,
        channels,
        coding,
        order == ">",
        frame_bytes,
        size if known and size else None,
        bytes(raw),
        max(trailing, 0),
        (coding, valid_bits) == ("PCM_32", 24),
    )


def read_sphere_header(stream: BufferedReader, mark: bytes) -> Header:
    """Read from after the four bytes of `mark` up to the first sample."""
    raw = bytearray(mark)
    size = _take(stream, 12, raw)[4:].strip()
    if not size.isdigit() or int(size) < len(raw):
        raise _damaged("the SPHERE header does not give its own size")
    text = _take(stream, int(size) - len(raw), raw).partition(b"end_head")[0].decode("latin-1")
    lines = (line.split(maxsplit=2) for line in text.splitlines())
    fields = {line[0]: line[2].strip() for line in lines if len(line) == 3}

    def number(name: str, default: int | None = None) -> int:
        try:
            value = int(float(fields.get(name, str(default))))
        except (ValueError, OverflowError):
            value = -1
        if value < 0:
            raise _damaged(f"{name} is missing or is no count")
        return value

    kind, _, compression = fields.get("sample_coding", "pcm").partition(",")
    rate, channels = number("sample_rate"), number("channel_count", 1)
    width = number("sample_n_bytes", None if kind == "pcm" else 1)
    _check_layout(rate, channels, width)
    byte_order = fields.get("sample_byte_format", "01")
    shorten = compression.startswith("embedded-shorten")
    ordered = width == 1 or byte_order in ("01", "10", "012", "210", "0123", "3210")
    if (kind, width) not in _SPHERE_CODINGS or (compression and not shorten) or not ordered:
        raise IvtkError(
            f"SPHERE coding {fields.get('sample_coding', kind)!r} with {width}-byte samples in "
            f"order {byte_order!r} is not read; put `sph2pipe -f wav -p FILE |` in wav.scp"
        )
    return Header(
        rate,
        channels,
        "shorten" if shorten else _SPHERE_CODINGS[kind, width],
        width > 1 and not byte_order.startswith("0"),
        width * channels,
        number("sample_count", 0) * width * channels or None,
        bytes(raw),
    )


def wav_header(frames: int, rate: int) -> bytes:
    """The header of 16-bit mono samples."""
    if 2 * frames >= _PLACEHOLDERS[0].start:
        raise IvtkError("the audio is too long for one WAV record; split it or lower its rate")
    fields = (36 + 2 * frames, b"WAVEfmt ", 16, 1, 1, rate, 2 * rate, 2, 16, b"data", 2 * frames)
    return b"RIFF" + struct.pack("<I8sIHHIIHH4sI", *fields)
