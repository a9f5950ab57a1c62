"""One recording: from a file or stream to samples, and back to a WAV record.

Reading and decoding are separate steps, so that one thread can walk an archive while others decode.
"""

import os
import stat
from io import BufferedReader, BytesIO
from typing import NamedTuple

import numpy as np

from ivtk import limits
from ivtk.arrays import Array, blocks
from ivtk.errors import IvtkError, blame
from ivtk.io import audio_codecs, audio_headers
from ivtk.io.audio_codecs import check_length, cut_short
from ivtk.io.audio_headers import Header
from ivtk.io.records import BINARY_MARK
from ivtk.io.streams import display_name, is_pipe, open_input, split_offset

FULL_SCALE = 32768
_READ_STEP = 16 << 20
_BLOCK = 1 << 18
# Some programs store 16-bit values as floats. Far beyond that, squares would overflow.
_LARGEST_SAMPLE = 65536.0
_TYPICAL_COMPRESSION = 8


class Audio(NamedTuple):
    samples: Array  # float32 (frames,), full scale at 1
    rate: int

    def at_rate(self, rate: float | None, allow_upsample: bool = False) -> "Audio":
        """Resampled, unless `rate` is None or 0."""
        if not rate or rate == self.rate:
            return self
        if rate > self.rate and not allow_upsample:
            raise IvtkError(
                f"the audio has {self.rate} Hz, below the {rate:g} Hz needed; "
                "give --allow-upsample, or lower --sample-frequency"
            )
        import soxr

        return Audio(soxr.resample(self.samples, self.rate, rate), round(rate))


class Decoded(NamedTuple):
    samples: Array  # (frames, channels): int16, or float32 with full scale at 1
    rate: int

    def mono(self, channel: int | None = None, span: slice = slice(None)) -> Audio:
        channels = self.samples.shape[1]
        if channel is None and channels > 1:
            raise IvtkError(
                f"the audio has {channels} channels; choose one with --channel (0 is the first)"
            )
        if (channel or 0) >= channels:
            raise IvtkError(f"there is no channel {channel}; give --channel 0 to {channels - 1}")
        samples = self.samples[span, channel or 0]
        if len(samples) == 0:
            raise IvtkError("the audio holds no samples; leave it out")
        if samples.dtype.kind == "i":
            samples = samples.astype(np.float32)
            samples *= 1 / FULL_SCALE
        elif not -_LARGEST_SAMPLE <= samples.min() <= samples.max() <= _LARGEST_SAMPLE:
            raise IvtkError("the audio holds NaN, infinite or absurdly large samples; repair it")
        return Audio(np.ascontiguousarray(samples), self.rate)


class Encoded(NamedTuple):
    header: Header | None  # None for a form that libsndfile parses
    data: bytes

    @property
    def nbytes(self) -> int:
        """Roughly the size as plain samples, which measures the work to come."""
        return len(self.data) * (1 if _is_plain(self.header) else _TYPICAL_COMPRESSION)

    def decode(self) -> Decoded:
        header = self.header
        if header is None:
            return Decoded(*audio_codecs.decode(self.data))
        if header.coding == "packed":
            size = len(self.data).to_bytes(4, "big" if header.big_endian else "little")
            return Decoded(*audio_codecs.decode(header.raw[:-4] + size + self.data))
        if header.coding == "shorten":
            wav = audio_codecs.unshorten(header.raw + self.data)
            decoded = read_encoded(BufferedReader(BytesIO(wav))).decode()
            if len(decoded.samples) * header.frame_bytes < (header.data_bytes or 0):
                raise cut_short("it has fewer samples than its header gives")
            return decoded
        order = ">" if header.big_endian else "<"
        if header.coding == "PCM_16":
            samples = np.frombuffer(self.data, order + "i2")
            return Decoded(samples.reshape(-1, header.channels), header.rate)
        data = self.data
        if header.padded:
            # The standard pads the low byte with zeros. ALSA and others pad the high one.
            words = np.frombuffer(data, order + "i4")
            if (words & 0xFF).any() and words.min() >= -(1 << 23) and words.max() < 1 << 24:
                data = (words << 8).astype(words.dtype).tobytes()
        samples = audio_codecs.decode_plain(data, header.channels, header.coding, header.big_endian)
        return Decoded(samples, header.rate)


def _is_plain(header: Header | None) -> bool:
    return header is not None and header.coding not in ("packed", "shorten")


def _read_header(stream: BufferedReader, mark: bytes) -> Header | None:
    if mark in audio_headers.WAV_MARKS:
        header = audio_headers.read_wav_header(stream, mark)
    elif mark == audio_headers.SPHERE_MARK:
        header = audio_headers.read_sphere_header(stream, mark)
    elif not mark:
        raise IvtkError("there is no audio, only an empty file; check what wrote it")
    elif mark.startswith(BINARY_MARK):
        raise IvtkError("this is a vector or matrix, where audio is needed; give a wav.scp")
    else:
        return None
    check_length((header.data_bytes or 0) // header.frame_bytes, header.rate)
    return header


def _bytes_left(stream: BufferedReader) -> int | None:
    try:
        status = os.fstat(stream.fileno())
    except OSError:
        return None
    return status.st_size - stream.tell() if stat.S_ISREG(status.st_mode) else None


def _read_up_to(stream: BufferedReader, size: int) -> bytes:
    """Memory grows with the data found, not with the size claimed."""
    if size <= _READ_STEP:
        return stream.read(size)
    data = BytesIO()
    while piece := stream.read(min(size - data.tell(), _READ_STEP)):
        data.write(piece)
    return data.getvalue()


def _check_size(size: int, header: Header | None) -> None:
    if header is not None and _is_plain(header):
        check_length(size // header.frame_bytes, header.rate)
    if size > limits.RECORD_BYTES:
        raise IvtkError(f"the audio passes the limit of {limits.RECORD_BYTES} bytes; split it")


def _read_to_end(stream: BufferedReader, header: Header | None) -> bytes:
    size = _bytes_left(stream)
    if size is not None:
        _check_size(size, header)
        return stream.read(size)
    data = BytesIO()
    while piece := stream.read(_BLOCK):
        data.write(piece)
        _check_size(data.tell(), header)
    return data.getvalue()


def _check_whole(found: int, header: Header) -> None:
    if found < (header.data_bytes or 0):
        raise cut_short(f"it has {found} of the {header.data_bytes} bytes that its header gives")


def read_encoded(stream: BufferedReader, in_archive: bool = False) -> Encoded:
    """The recording that starts here. In an archive, it must say where it ends."""
    mark = stream.read(4)
    header = _read_header(stream, mark)
    if header is None or header.data_bytes is None or header.coding == "shorten":
        if in_archive:
            raise IvtkError(
                "the record is not a WAV with samples and a stated length; "
                "read a list of files with scp:, or write the archive with ivtk copy-audio"
            )
        if header is None:
            return Encoded(None, mark + _read_to_end(stream, None))
        data = _read_to_end(stream, header)
        if len(data) == header.trailing_bytes and data[:4].strip().isalnum():
            data = b""  # a true length of 0, and then a chunk of tags
    else:
        _check_size(header.data_bytes, header)
        data = _read_up_to(stream, header.data_bytes)
        _check_whole(len(data), header)
        if in_archive:
            _check_size(header.trailing_bytes, None)
            _read_up_to(stream, header.trailing_bytes)
    if _is_plain(header) and (spare := len(data) % header.frame_bytes):
        data = data[:-spare]
    return Encoded(header, data)


def read_record(stream: BufferedReader) -> Encoded:
    return read_encoded(stream, in_archive=True)


def read_audio(
    name: str, rate: float | None = None, channel: int | None = None, allow_upsample: bool = False
) -> Audio:
    """A file, `-`, `command |` or `archive:offset` as mono float32, resampled to `rate`."""
    with open_input(name) as stream, blame(display_name(name)):
        encoded = read_encoded(stream, split_offset(name)[1] is not None)
    with blame(display_name(name)):
        return encoded.decode().mono(channel).at_rate(rate, allow_upsample)


def audio_seconds(entry: str) -> float:
    """The length of a wav.scp entry, from its header where the file is seen to be whole."""
    if not is_pipe(entry) and os.path.isfile(split_offset(entry)[0]):
        with open_input(entry) as stream, blame(entry):
            mark = stream.read(4)
            header = _read_header(stream, mark)
            if header is None:
                if seconds := audio_codecs.stated_seconds(mark + _read_to_end(stream, None)):
                    return seconds
            elif _is_plain(header) and (frames := (header.data_bytes or 0) // header.frame_bytes):
                _check_whole(_bytes_left(stream) or 0, header)
                return frames / header.rate
    audio = read_audio(entry, channel=0)
    return len(audio.samples) / audio.rate


def encode_wav(audio: Audio) -> bytes:
    """A 16-bit WAV file, which is also a Kaldi record. Louder audio is scaled down to fit."""
    gain = FULL_SCALE / max(audio.samples.max(initial=1), -audio.samples.min(initial=0))
    header = audio_headers.wav_header(len(audio.samples), audio.rate)
    integers = np.empty(len(audio.samples), "<i2")
    for block in blocks(len(integers), _BLOCK):
        scaled = audio.samples[block] * gain
        integers[block] = np.rint(scaled, out=scaled).clip(-FULL_SCALE, FULL_SCALE - 1, out=scaled)
    return b"".join((header, integers.data))
