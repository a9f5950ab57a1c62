"""Commands that copy, join and measure audio."""

from collections.abc import Iterator

import click
import numpy as np

from ivtk import parallel
from ivtk.cli.audio_options import (
    AudioInput,
    audio_options,
    segments_option,
    unsegmented_audio_options,
)
from ivtk.cli.command import arguments, command, require
from ivtk.cli.loop import map_records
from ivtk.cli.run import Run
from ivtk.errors import IvtkError, blame, located
from ivtk.io.audio import Audio, Signal, audio_seconds, encode_wav, read_audio
from ivtk.io.audio_codecs import check_length
from ivtk.io.audio_tables import Segment, audio_entries, read_segments
from ivtk.io.specifiers import parse_rspecifier
from ivtk.io.streams import is_pipe
from ivtk.io.tables import table_name


@command("scp:wav.scp ark,scp:audio.ark,audio.scp")
@audio_options
@arguments("wav_rspecifier", "wav_wspecifier")
def copy_audio(run: Run, source: AudioInput, wav_rspecifier: str, wav_wspecifier: str) -> None:
    """Decode, cut and resample audio into 16-bit mono WAV records, which Kaldi reads."""
    source.write_audio(run, lambda _, audio: audio.samples, wav_rspecifier, wav_wspecifier)


@command("a.wav b.wav > joined.wav")
@unsegmented_audio_options
@click.argument("files", nargs=-1, required=True)
def join_audio(run: Run, source: AudioInput, files: tuple[str, ...]) -> None:
    """Write the files, one after another, as one 16-bit WAV on standard output.

    The wav.scp line `key ivtk join-audio a.flac b.flac |` makes one recording of a session.
    """

    def read(name: str) -> Audio:
        audio = read_audio(name, channel=source.chosen_channel)
        with blame(name):
            return source.resampled(Signal(*audio)).whole()

    pieces, frames, rate = [], 0, 0
    for name, audio in zip(files, parallel.ordered_map(read, list(files)), strict=True):
        rate = rate or audio.rate
        frames += len(audio.samples)
        with blame(name):
            problem = f"it has {audio.rate} Hz and {files[0]} has {rate}; give --sample-frequency"
            require(audio.rate == rate, problem)
            check_length(frames, rate)
        pieces.append(audio.samples)
    run.open("-").write(encode_wav(Audio(np.concatenate(pieces), rate)))
    run.read, run.written = len(files), 1


def _listed_durations(
    run: Run, rspecifier: str, segments_name: str | None
) -> Iterator[tuple[str, float]]:
    specifier, name = parse_rspecifier(rspecifier), table_name(rspecifier)
    segments = read_segments(segments_name) if segments_name else None

    def measure(_: str, entry: str) -> float | IvtkError:
        try:
            return audio_seconds(entry)
        except IvtkError as error:
            if specifier.permissive:
                return error
            raise

    entries = run.counted(audio_entries(specifier.source, segments), name)
    for key, seconds in map_records(
        measure, entries, name, lambda entry: 1 << 30 if is_pipe(entry) else 0
    ):
        if isinstance(seconds, IvtkError):
            run.skip(key, str(seconds))
            continue
        for segment in segments[key] if segments else [Segment(key)]:
            try:
                start, end = segment.times_within(seconds)
            except IvtkError as error:
                raise located(error, str(segments_name), segment.key) from None
            yield segment.key, end - start


@command("scp:wav.scp utt2dur")
@segments_option
@arguments("wav_rspecifier", "utt2dur")
def compute_audio_durations(
    run: Run, segments: str | None, wav_rspecifier: str, utt2dur: str
) -> None:
    """Write `key seconds` lines for audio, from its headers where that is safe."""
    output = run.open(utt2dur)
    if parse_rspecifier(wav_rspecifier).is_script:
        durations = _listed_durations(run, wav_rspecifier, segments)
    else:
        source = AudioInput(segments, channel=0)
        durations = source.map_long(run, lambda _, a: len(a.samples) / a.rate, wav_rspecifier)
    for key, seconds in durations:
        output.write_text(f"{key} {seconds:.10g}\n")
        run.written += 1
    require(run.written, f"{table_name(wav_rspecifier)}: no recording could be read; see above")
