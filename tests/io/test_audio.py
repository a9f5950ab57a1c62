import struct
import sys
import tracemalloc
from contextlib import suppress
from io import BufferedReader, BytesIO

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from ivtk.errors import IvtkError
from ivtk.io.audio import Audio, audio_seconds, encode_wav, read_audio, read_encoded, read_record
from ivtk.io.audio_headers import wav_header
from ivtk.io.audio_tables import parse_segments
from tests.frontend.signals import bursts

SIGNAL = np.rint(bursts(4) * 32768) / 32768
WAV = encode_wav(Audio(SIGNAL, 8000))
LOSSLESS = ["WAV PCM_16", "WAV PCM_24", "WAV FLOAT", "WAVEX PCM_32", "RF64 PCM_16", "NIST PCM_16"]
LOSSLESS += ["FLAC PCM_16", "AIFF PCM_16", "AU PCM_16", "W64 PCM_16", "CAF PCM_16"]
LOSSY = ["OGG OPUS", "OGG VORBIS", "MP3 MPEG_LAYER_III", "WAV GSM610", "WAV IMA_ADPCM", "NIST ULAW"]


def encoded(form, samples=SIGNAL, **options):
    data = BytesIO()
    kind, subtype = form.split()
    soundfile.write(data, samples, 8000, subtype, format=kind, **options)
    return data.getvalue()


def decode(data, channel=None):
    return read_encoded(BufferedReader(BytesIO(data))).decode().mono(channel).samples


@pytest.mark.parametrize("form", LOSSLESS + LOSSY)
def test_whole_files_are_read_and_cut_ones_refused(form, tmp_path):
    data, path = encoded(form), tmp_path / "a"
    error = decode(data)[: len(SIGNAL)] - SIGNAL
    assert error.std() <= (0 if form in LOSSLESS else 0.5 * SIGNAL.std())
    path.write_bytes(data)
    assert audio_seconds(str(path)) == len(decode(data)) / 8000
    for size in (len(data) * 2 // 3, len(data) - 20):
        path.write_bytes(data[:size])
        for read in (read_audio, audio_seconds):
            with pytest.raises(IvtkError, match="cut short"):
                read(str(path))


def test_an_ogg_file_cut_between_pages_is_refused():
    data = encoded("OGG OPUS")
    with pytest.raises(IvtkError, match="cut short"):
        decode(data[: data.rindex(b"OggS")])


def test_an_mp3_without_a_stated_length_is_checked_by_its_frames():
    data = encoded("MP3 MPEG_LAYER_III")
    bare = data.replace(b"Xing", b"\0\0\0\0", 1)
    assert len(decode(bare)) >= len(SIGNAL)
    assert len(decode(bare + b"TAG" + bytes(125))) >= len(SIGNAL)
    with pytest.raises(IvtkError, match="cut short"):
        decode(bare[:-20])


def test_a_flac_stream_without_a_length_is_read_whole():
    data = bytearray(encoded("FLAC PCM_16"))
    data[22:26] = bytes(4)
    assert np.array_equal(decode(bytes(data)), SIGNAL)


@pytest.mark.parametrize("size", [0, 0xFFFFFFFF, 0x7FFFF000, 0x7FFFFFFF, 0x80000000])
def test_a_placeholder_length_is_read_whole(size):
    riff = struct.pack("<I", min(size + 36, 0xFFFFFFFF))
    data = b"RIFF" + riff + WAV[8:40] + struct.pack("<I", size) + WAV[44:]
    assert np.array_equal(decode(data), SIGNAL)


def test_chunks_around_the_samples_are_passed_over():
    chunk = b"LIST\3\0\0\0abc\0"
    body = WAV[8:36] + chunk + WAV[36:] + chunk
    stream = BufferedReader(BytesIO(b"RIFF" + struct.pack("<I", len(body)) + body + b"next"))
    assert np.array_equal(read_record(stream).decode().mono().samples, SIGNAL)
    assert stream.read() == b"next"


def test_a_channel_must_be_chosen():
    data = encoded("NIST PCM_16", np.c_[SIGNAL, -SIGNAL], endian="BIG")
    assert np.array_equal(decode(data, 1), -SIGNAL)
    for channel in (None, 2):
        with pytest.raises(IvtkError, match="--channel"):
            decode(data, channel)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
def test_unusable_samples_are_refused(value):
    with pytest.raises(IvtkError, match="NaN"):
        decode(encoded("WAV FLOAT", np.r_[SIGNAL, value]))


def test_writing_scales_down_and_neither_clips_nor_wraps():
    loud = Audio(np.float32([2, -2, 1]), 8000)
    assert decode(encode_wav(loud)).tolist() == [32767 / 32768, -1, 0.5]


@pytest.mark.parametrize("stated", [True, False])
def test_too_long_a_recording_is_refused_without_reading_it(stated, tmp_path):
    frames = 13 * 3600 * 8000
    with open(tmp_path / "a.wav", "wb") as sparse:
        sparse.write(wav_header(frames if stated else 0, 8000))
        sparse.truncate(44 + 2 * frames)
    tracemalloc.start()
    with pytest.raises(IvtkError, match="12 hours"):
        read_audio(str(tmp_path / "a.wav"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20


def test_files_from_other_programs(real_data):
    paths = [p for p in (real_data / "audio-forms").glob("*/*") if p.name != "LICENSE"]
    assert len(paths) > 40
    for path in paths:
        if "24bit-4byte" in path.name:  # libsndfile misreads these; the values are hound's
            expected = np.array([[-96, 23052], [8388607, -8360672]]) / 2**23
        else:
            expected = soundfile.read(str(path).replace("_shn.sph", ".wav"), always_2d=True)[0]
        last = expected.shape[1] - 1
        np.testing.assert_allclose(decode(path.read_bytes(), last), expected[:, last], atol=1e-6)


def test_shorten_that_is_cut_or_has_no_decoder(real_data, monkeypatch):
    data = (real_data / "audio-forms/sphere/123_1ulaw_shn.sph").read_bytes()
    with pytest.raises(IvtkError, match="cut short"):
        decode(data[:8000])
    monkeypatch.setitem(sys.modules, "desphere", None)
    with pytest.raises(IvtkError, match=r"ivtk\[shorten\]"):
        decode(data)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", ["AIFF PCM_16", "W64 PCM_16", "CAF PCM_16"])
def test_a_size_that_points_before_the_file_prints_no_traceback(form):
    data = encoded(form, SIGNAL[:600])
    for place in range(120):
        with suppress(IvtkError):
            decode(data[:place] + b"\xb2" + data[place + 1 :], 0)


@settings(max_examples=300)
@given(
    st.sampled_from(["WAV PCM_16", "WAVEX FLOAT", "RF64 PCM_24", "NIST ULAW", "WAV IMA_ADPCM"]),
    st.lists(st.tuples(st.integers(0, 170), st.binary(min_size=1, max_size=4)), max_size=3),
)
def test_damaged_headers_give_audio_or_our_error(form, changes):
    data = bytearray(encoded(form, SIGNAL[:600]))
    for place, new in changes:
        data[place : place + len(new)] = new
    with suppress(IvtkError):
        assert np.isfinite(decode(bytes(data), 0)).all()


@pytest.mark.parametrize(
    "line", ["r 1", "r 2 1", "r -1 2", "r nan 2", "r 0 inf", "r 0,5 1", "r 0 1 x", "r 0 1 0 0"]
)
def test_bad_segments_name_the_key(line):
    with pytest.raises(IvtkError, match="segments: key u"):
        parse_segments([("u", line)], "segments")
