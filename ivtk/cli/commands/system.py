"""Questions to a trained system."""

import dataclasses
import json
import os
from collections.abc import Iterable
from pathlib import Path

import click

from ivtk import parallel
from ivtk.cli.command import COUNT, FRACTION, POSITIVE, PROBABILITY, arguments, command, flag
from ivtk.cli.run import Run
from ivtk.errors import located
from ivtk.evaluation.costs import Cost
from ivtk.system import Identification, Quality, Recording, SpeakerSystem, Verification

_json_option = flag("--json", "Print one JSON object.", dest="as_json")
_channel_option = click.option(
    "--channel",
    type=click.IntRange(min=0),
    help="Of each recording; 0 is the first.  [default: mono]",
)


@command("system a.wav b.wav")
@click.option("--p-target", type=PROBABILITY, default=0.01, help="Prior of the same speaker.")
@click.option("--c-miss", type=POSITIVE, default=1.0, help="Cost of a miss.")
@click.option("--c-fa", type=POSITIVE, default=1.0, help="Cost of a false alarm.")
@_channel_option
@_json_option
@click.argument("system")
@click.argument("enroll_audio", nargs=-1, required=True)
@click.argument("test_audio")
def verify(
    run: Run,
    p_target: float,
    c_miss: float,
    c_fa: float,
    channel: int | None,
    as_json: bool,
    system: str,
    enroll_audio: tuple[str, ...],
    test_audio: str,
) -> None:
    """Say whether a test recording has the speaker of the enrolment recordings.

    SYSTEM is the `system` folder of the robust recipe. The ratio is a natural logarithm. The exit
    status is 0 for either decision.
    """
    cost = Cost(p_target, c_miss, c_fa)
    loaded = SpeakerSystem.load(system)
    *enroll, test = _analysed(run, loaded, [*enroll_audio, test_audio], channel)
    result = loaded.verify(enroll, test, cost)
    decision = "same speaker" if result.same_speaker else "not the same speaker"
    lines = [
        f"log-likelihood ratio: {result.llr:.4f}",
        f"decision: {decision} (threshold {result.threshold:.2f} for {cost})",
        f"posterior of the same speaker: {result.posterior:.4f}",
        f"enrolment: {_described(result.enroll)}",
        f"test: {_described(result.test)}",
    ]
    _print(run, result, as_json, lines, result.warnings)


@command("system corpus/train a.wav")
@click.option("--p-known", type=FRACTION, default=0.5, help="Prior that the speaker is enrolled.")
@click.option("--top", type=COUNT, default=5, help="Speakers to print. JSON has them all.")
@_channel_option
@_json_option
@arguments("system", "enroll_dir", "test_audio")
def identify(
    run: Run,
    p_known: float,
    top: int,
    channel: int | None,
    as_json: bool,
    system: str,
    enroll_dir: str,
    test_audio: str,
) -> None:
    """Rank the enrolled speakers, and "unknown", by their posterior for a recording.

    ENROLL_DIR is a Kaldi data directory, or has a folder of audio files for each speaker.
    """
    loaded = SpeakerSystem.load(system)
    (test,) = _analysed(run, loaded, [test_audio], channel)
    enrol = _from_data_dir if os.path.isfile(os.path.join(enroll_dir, "utt2spk")) else _from_folders
    result = loaded.identify(enrol(run, loaded, enroll_dir, channel), test, p_known)
    shown = result.candidates[:top]
    rows = [(c.posterior, f"{c.llr:8.2f}  {c.speaker}") for c in shown]
    rows.append((result.unknown_posterior, f"{'':8}  (unknown)"))
    rows.sort(key=lambda row: -row[0])
    lines = [
        f"speaker: {result.speaker or '(unknown)'}",
        f"test: {_described(result.test)}",
        "posterior       llr  speaker",
        *(f"{posterior:9.4f}  {rest}" for posterior, rest in rows),
    ]
    doubts = [f"{shown[0].speaker}: {warning}" for warning in shown[0].warnings]
    _print(run, result, as_json, lines, [*result.warnings, *doubts])


def _analysed(
    run: Run, system: SpeakerSystem, files: list[str], channel: int | None
) -> list[Recording]:
    run.read += len(files)
    return list(parallel.ordered_map(lambda name: system.analyse(name, channel), files))


def _from_folders(
    run: Run, system: SpeakerSystem, folder: str, channel: int | None
) -> dict[str, list[Recording]]:
    from ivtk.corpus.folders import audio_files

    files = audio_files(Path(folder).absolute())
    places = [path.relative_to(Path(folder).absolute()).parts for path in files]
    if not files or min(map(len, places)) < 2:
        raise located("give a data directory, or a folder laid out as SPEAKER/FILES", folder)
    speakers: dict[str, list[Recording]] = {}
    recordings = _analysed(run, system, list(map(str, files)), channel)
    for place, recording in zip(places, recordings, strict=True):
        speakers.setdefault(place[0], []).append(recording)
    return speakers


def _from_data_dir(
    run: Run, system: SpeakerSystem, folder: str, channel: int | None
) -> dict[str, list[Recording]]:
    from ivtk.cli.audio_options import AudioInput
    from ivtk.io.datadir import read_data_dir

    data = read_data_dir(folder)
    segments = os.path.join(folder, "segments") if "segments" in data.tables else None
    source = AudioInput(segments, -1 if channel is None else channel)
    speakers: dict[str, list[Recording]] = {}
    for key, recording in source.map(
        run, lambda _, audio: system.analyse(audio), f"scp:{folder}/wav.scp"
    ):
        speakers.setdefault(data.utt2spk[key], []).append(recording)
    return speakers


def _described(quality: Quality) -> str:
    return f"{quality.speech_seconds:.1f} s of speech, SNR {quality.snr_db:.1f} dB"


def _print(
    run: Run,
    result: Verification | Identification,
    as_json: bool,
    lines: list[str],
    warnings: Iterable[str],
) -> None:
    lines = [*lines, *(f"warning: {warning}" for warning in warnings)]
    text = json.dumps(dataclasses.asdict(result)) if as_json else "\n".join(lines)
    run.open("-").write_text(text + "\n")
    run.written = 1
