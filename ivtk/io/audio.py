"""One recording: from a file or stream to samples, and back to a WAV record.

Reading and decoding are separate steps, so that one thread can walk an archive while others decode.
"""

import os
from collections.abc import Iterator
from io import BufferedReader, BytesIO
from typing import NamedTuple

import numpy as np

from ivtk import limits
from ivtk.arrays import Array
from ivtk.errors import IvtkError, blame
from ivtk.io import audio_codecs, audio_headers
from ivtk.io.audio_codecs import check_length, cut_short
from ivtk.io.audio_headers import Header
from ivtk.io.records import BINARY_MARK, LongRecord
from ivtk.io.stored import as_rows, bytes_left, gather, take_bytes
from ivtk.io.streams import display_name, is_pipe, open_input, split_offset
from ivtk.rows import LazyRows, Rows, excerpt_of, locally, peak, pieces

FULL_SCALE = 32768
# Some programs store 16-bit values as floats. Far beyond that, squares would overflow.
_LARGEST_SAMPLE = 65536.0
_TYPICAL_COMPRESSION = 8


class Audio(NamedTuple):
    samples: Array  # float32 (frames,), full scale at 1
    rate: int

    def at_rate(self, rate: float | None, allow_upsample: bool = False) -> "Audio":
        return Signal(*self).at_rate(rate, allow_upsample).whole()


class Signal(NamedTuple):
    """Audio whose samples stay on disk if they are many."""

    samples: Rows
    rate: int

    def whole(self) -> Audio:
        return Audio(self.samples[:], self.rate)

    def at_rate(self, rate: float | None, allow_upsample: bool = False) -> "Signal":
        """Resampled, unless `rate` is None or 0."""
        if not rate or rate == self.rate:
            return self
        if rate > self.rate and not allow_upsample:
            raise IvtkError(
                f"the audio has {self.rate} Hz, below the {rate:g} Hz needed; "
                "give --allow-upsample, or lower --sample-frequency"
            )
        parts = self._resampled(rate)
        if isinstance(self.samples, LazyRows):
            return Signal(gather(parts, self.samples[:0]), round(rate))
        return Signal(np.concatenate(list(parts)), round(rate))

    def _resampled(self, rate: float) -> Iterator[Array]:
        import soxr

        stream = soxr.ResampleStream(self.rate, rate, 1, self.samples.dtype)
        yield from map(stream.resample_chunk, pieces(self.samples))
        yield stream.resample_chunk(self.samples[:0], last=True)


class Decoded(NamedTuple):
    samples: Rows  # (frames, channels): int16, or float32 with full scale at 1
    rate: int

    def mono(self, channel: int | None = None, span: slice = slice(None)) -> Signal:
        channels = self.samples.shape[1]
        if channel is None and channels > 1:
            raise IvtkError(
                f"the audio has {channels} channels; choose one with --channel (0 is the first)"
            )
        if (channel or 0) >= channels:
            raise IvtkError(f"there is no channel {channel}; give --channel 0 to {channels - 1}")
        integers = self.samples.dtype.kind == "i"

        def convert(frames: Array) -> Array:
            chosen = np.ascontiguousarray(frames[:, channel or 0], np.float32)
            if integers:
                chosen *= 1 / FULL_SCALE
            return chosen

        samples = locally(convert, excerpt_of(self.samples, span))
        if len(samples) == 0:
            raise IvtkError("the audio holds no samples; leave it out")
        if not (integers or peak(samples) <= _LARGEST_SAMPLE):
            raise IvtkError("the audio holds NaN, infinite or absurdly large samples; repair it")
        return Signal(samples, self.rate)


class Encoded(NamedTuple):
    header: Header | None  # None for a form that libsndfile parses
    data: Rows | bytes  # bytes only without a header

    @property
    def nbytes(self) -> int:
        """Roughly the size as plain samples, which measures the work to come."""
        return len(self.data) * (1 if _is_plain(self.header) else _TYPICAL_COMPRESSION)

    def decode(self) -> Decoded:
        header = self.header
        if header is None or isinstance(self.data, bytes):
            return Decoded(*audio_codecs.decode(bytes(self.data[:])))
        if _is_plain(header):
            return Decoded(_decode_plain(self.data, header), header.rate)
        data = self.data[:].tobytes()
        if header.coding == "packed":
            size = len(data).to_bytes(4, "big" if header.big_endian else "little")
            return Decoded(*audio_codecs.decode(header.raw[:-4] + size + data))
        wav = audio_codecs.unshorten(header.raw + data)
        decoded = read_encoded(BufferedReader(BytesIO(wav))).decode()
        if len(decoded.samples) * header.frame_bytes < (header.data_bytes or 0):
            raise cut_short("it has fewer samples than its header gives")
        return decoded


def _decode_plain(data: Rows, header: Header) -> Rows:
    order = ">" if header.big_endian else "<"
    if header.coding == "PCM_16":
        return as_rows(data, np.dtype(order + "i2"), (header.channels,))
    if header.padded:
        # The standard pads the low byte with zeros. ALSA and others pad the high one.
        words = as_rows(data, np.dtype(order + "i4"), (header.channels,))
        fits = all(
            w.min(initial=0) >= -(1 << 23) and w.max(initial=0) < 1 << 24 for w in pieces(words)
        )
        if fits and any((part & 0xFF).any() for part in pieces(words)):
            return locally(lambda part: (part << 8).astype(np.float32) / 2**31, words)
    layout = (header.channels, header.coding, header.big_endian)
    frames = as_rows(data, np.dtype(np.uint8), (header.frame_bytes,))
    return locally(lambda part: audio_codecs.decode_plain(part.tobytes(), *layout), frames)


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


def _check_size(size: int, header: Header | None) -> None:
    if header is not None and _is_plain(header):
        check_length(size // header.frame_bytes, header.rate)
    if size > limits.RECORD_BYTES:
        raise IvtkError(f"the audio passes the limit of {limits.RECORD_BYTES} bytes; split it")


def _read_to_end(stream: BufferedReader, header: Header | None) -> Rows:
    _check_size(bytes_left(stream) or 0, header)
    most = limits.RECORD_BYTES
    if header is not None and _is_plain(header):
        most = min(most, (limits.RECORDING_HOURS * 3600 * header.rate + 1) * header.frame_bytes)
    data = take_bytes(stream, most + 1)
    _check_size(len(data), header)
    return data


def _read_file(stream: BufferedReader, mark: bytes) -> bytes:
    """A whole compressed file, of which `mark` has been read."""
    return b"".join([mark, *(part.data for part in pieces(_read_to_end(stream, None)))])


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
            return Encoded(None, _read_file(stream, mark))
        data = _read_to_end(stream, header)
        if len(data) == header.trailing_bytes and data[:4].tobytes().strip().isalnum():
            data = data[:0]  # a true length of 0, and then a chunk of tags
    else:
        _check_size(header.data_bytes, header)
        data = take_bytes(stream, header.data_bytes)
        _check_whole(len(data), header)
        if in_archive:
            _check_size(header.trailing_bytes, None)
            take_bytes(stream, header.trailing_bytes)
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
        return encoded.decode().mono(channel).at_rate(rate, allow_upsample).whole()


def audio_seconds(entry: str) -> float:
    """The length of a wav.scp entry, from its header where the file is seen to be whole."""
    if not is_pipe(entry) and os.path.isfile(split_offset(entry)[0]):
        with open_input(entry) as stream, blame(entry):
            mark = stream.read(4)
            header = _read_header(stream, mark)
            if header is None:
                if seconds := audio_codecs.stated_seconds(_read_file(stream, mark)):
                    return seconds
            elif _is_plain(header) and (frames := (header.data_bytes or 0) // header.frame_bytes):
                _check_whole(bytes_left(stream) or 0, header)
                return frames / header.rate
    audio = read_audio(entry, channel=0)
    return len(audio.samples) / audio.rate


def quantised(samples: Rows) -> Rows:
    """As 16-bit integers. Louder audio is scaled down to fit."""
    gain = FULL_SCALE / max(peak(samples), 1)

    def quantise(part: Array) -> Array:
        scaled = part * gain
        np.minimum(np.rint(scaled, out=scaled), FULL_SCALE - 1, out=scaled)
        return scaled.astype("<i2")

    return locally(quantise, samples)


def wav_record(signal: Signal) -> bytes | LongRecord:
    """A 16-bit WAV file, which is also a Kaldi record."""
    header = audio_headers.wav_header(len(signal.samples), signal.rate)
    body = quantised(signal.samples)
    return LongRecord(header, body) if isinstance(body, LazyRows) else b"".join((header, body.data))


def encode_wav(audio: Audio) -> bytes:
    record = wav_record(Signal(*audio))
    assert isinstance(record, bytes)
    return record
