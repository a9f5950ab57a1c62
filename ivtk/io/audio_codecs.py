"""Compressed audio: FLAC, Ogg, MP3 and the rest through libsndfile, and shorten."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import SEEK_END, BytesIO
from typing import Any

import numpy as np

from ivtk import limits
from ivtk.arrays import Array
from ivtk.errors import IvtkError
from ivtk.io.audio_mp3 import with_stated_length
from ivtk.io.stored import gather
from ivtk.rows import Rows

_BLOCK_VALUES = 1 << 20
_UNKNOWN_FRAMES = 1 << 62
_OGG_PAGE_BYTES = 65307
_OGG_LAST_PAGE = 4
# libsndfile shortens these forms to fit the file, and says so only in its log.
_SHORTENED_FORMS = ("AIFF", "AU", "CAF", "W64")
_CORRECTION = re.compile(r": ([0-9]+) \(should be ([0-9]+)\)")


def check_length(frames: int, rate: int) -> None:
    if frames > limits.RECORDING_HOURS * 3600 * rate:
        raise IvtkError(
            f"the recording is longer than the limit of {limits.RECORDING_HOURS} hours; "
            "split it, or repair its header"
        )


def cut_short(evidence: str) -> IvtkError:
    return IvtkError(f"the audio is cut short: {evidence}; copy or convert the file again")


class _Memory(BytesIO):
    def seek(self, offset: int, whence: int = 0) -> int:
        # A damaged size can point anywhere, and an error in a C callback only prints a traceback.
        try:
            return super().seek(offset, whence)
        except (ValueError, OverflowError):
            return super().seek(0, SEEK_END)


@contextmanager
def _open(data: bytes) -> Iterator[Any]:
    import soundfile

    class Sequential(soundfile.SoundFile):  # type: ignore[misc]
        # soundfile seeks after each read, which fails in a FLAC stream of unknown length.
        def seekable(self) -> bool:
            return False

    try:
        with Sequential(_Memory(with_stated_length(data))) as sound:
            if sound.frames < _UNKNOWN_FRAMES:
                check_length(sound.frames, sound.samplerate)
            if sound.format == "OGG" and not _ogg_is_complete(data):
                raise cut_short("the Ogg stream has no last page")
            if sound.format in _SHORTENED_FORMS:
                for stated, found in _CORRECTION.findall(sound.extra_info):
                    if int(stated) > int(found):
                        raise cut_short(f"it has {found} of {stated} bytes")
            yield sound
    except soundfile.LibsndfileError as error:
        cause = error.error_string.strip(".")
        raise IvtkError(
            f"the audio is damaged, cut short or in an unknown form ({cause}); "
            "copy it again, or put `ffmpeg -i FILE -f wav - |` in wav.scp"
        ) from None


def _ogg_is_complete(data: bytes) -> bool:
    """Whether a whole page with the end-of-stream flag closes the file."""
    start = len(data)
    while (start := data.rfind(b"OggS\0", max(len(data) - _OGG_PAGE_BYTES, 0), start)) >= 0:
        if start + 27 <= len(data) and data[start + 5] & _OGG_LAST_PAGE:
            body = start + 27 + data[start + 26]
            return body + sum(data[start + 27 : body]) <= len(data)
    return False


def stated_seconds(data: bytes) -> float | None:
    """The length without decoding, where the container proves that it is whole."""
    with _open(data) as sound:
        known = sound.format == "OGG" and sound.frames < _UNKNOWN_FRAMES
        return float(sound.frames / sound.samplerate) if known else None


def decode(data: bytes) -> tuple[Rows, int]:
    """Float32 samples (frames, channels), and their rate."""
    with _open(data) as sound:
        return gather(_blocks(sound), np.zeros((0, sound.channels), np.float32)), sound.samplerate


def _blocks(sound: Any) -> Iterator[Array]:
    """Block by block, so that the cost follows the samples found and not those claimed."""
    size, frames = max(min(_BLOCK_VALUES // sound.channels, sound.frames), 1), 0
    while len(block := sound.read(size, "float32", always_2d=True)):
        frames += len(block)
        check_length(frames, sound.samplerate)
        yield block
    if frames < sound.frames < _UNKNOWN_FRAMES:
        raise cut_short(f"it has {frames} of {sound.frames} samples")


def decode_plain(data: bytes, channels: int, coding: str, big_endian: bool) -> Array:
    """Headerless samples as float32 (frames, channels)."""
    import soundfile

    layout = {"subtype": coding, "endian": "BIG" if big_endian else "LITTLE", "format": "RAW"}
    samples: Array = soundfile.read(
        BytesIO(data), dtype="float32", always_2d=True, samplerate=1, channels=channels, **layout
    )[0]
    return samples


def unshorten(sphere: bytes) -> bytes:
    """A shorten-compressed SPHERE file as a WAV file."""
    try:
        import desphere
    except ImportError:
        raise IvtkError(
            "this SPHERE file is compressed with shorten; run pip install 'ivtk[shorten]', "
            "or put `sph2pipe -f wav -p FILE |` in wav.scp"
        ) from None
    try:
        return bytes(desphere.transcode_bytes(sphere))
    except Exception as error:  # damaged data raises many kinds
        raise IvtkError(
            f"the shorten data is damaged or cut short ({error}); copy the file again"
        ) from None
