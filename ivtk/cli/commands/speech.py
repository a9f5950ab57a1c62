"""Commands that find speech in features, and keep it."""

import click
import numpy as np

from ivtk import parallel
from ivtk.arrays import Array
from ivtk.cli.command import NON_NEGATIVE, NUMBER, PROBABILITY, arguments, command, flag, require
from ivtk.cli.run import Run
from ivtk.errors import IvtkError, located
from ivtk.frontend import speech
from ivtk.io.tables import KeyedTable, table_name
from ivtk.rows import LazyRows, Rows, pieces

_BATCH_FRAMES = 1 << 14


@command("ark:feats.ark ark:vad.ark")
@click.option(
    "--method",
    type=click.Choice(["gaussian", "kaldi"]),
    default="gaussian",
    help="A threshold from two Gaussians fitted to each recording, or that of Kaldi's compute-vad.",
)
@click.option(
    "--vad-energy-threshold", type=NUMBER, help="Constant of Kaldi's threshold.  [default: 5]"
)
@click.option(
    "--vad-energy-mean-scale",
    type=NON_NEGATIVE,
    help="Share of the mean log energy in Kaldi's threshold.  [default: 0.5]",
)
@click.option(
    "--vad-frames-context",
    type=click.IntRange(0, 1 << 30),
    default=0,
    help="Frames to each side that vote on a frame.",
)
@click.option(
    "--vad-proportion-threshold",
    type=PROBABILITY,
    default=0.6,
    help="Share of those that must pass the threshold.",
)
@arguments("feats_rspecifier", "marks_wspecifier")
def detect_speech(
    run: Run,
    method: str,
    vad_energy_threshold: float | None,
    vad_energy_mean_scale: float | None,
    vad_frames_context: int,
    vad_proportion_threshold: float,
    feats_rspecifier: str,
    marks_wspecifier: str,
) -> None:
    """Mark each frame 1 for speech or 0, from the log energy in column 0 of raw features."""
    terms = {"threshold": vad_energy_threshold, "mean_scale": vad_energy_mean_scale}
    given = {name: value for name, value in terms.items() if value is not None}
    require(method == "kaldi" or not given, "the --vad-energy options need --method kaldi; add it")

    writer = run.writer(marks_wspecifier)
    voting = (vad_frames_context, vad_proportion_threshold)

    records = run.long_matrices(feats_rspecifier)
    for batch in parallel.batched(records, lambda record: len(record[1]), _BATCH_FRAMES):
        energies = [_first_column(feats) for _, feats in batch]
        if method == "kaldi":
            thresholds = [speech.kaldi_threshold(energy, **given) for energy in energies]
        else:
            thresholds = speech.gaussian_thresholds(energies)
        for (key, _), energy, threshold in zip(batch, energies, thresholds, strict=True):
            writer.write(key, speech.mark_speech(energy, threshold, *voting))


def _first_column(feats: Rows) -> Array:
    if isinstance(feats, LazyRows):
        return np.concatenate([part[:, 0].copy() for part in pieces(feats)])
    return feats[:, 0]


@command("ark:feats.ark ark:marks.ark ark:speech.ark")
@flag("--skip-silent", "List and skip the records without speech, and do not fail.")
@arguments("feats_rspecifier", "marks_rspecifier", "feats_wspecifier")
def select_speech(
    run: Run, skip_silent: bool, feats_rspecifier: str, marks_rspecifier: str, feats_wspecifier: str
) -> None:
    """Keep the frames that are marked as speech."""
    writer, name = run.writer(feats_wspecifier), table_name(feats_rspecifier)
    marks_table = KeyedTable(marks_rspecifier)
    for key, feats in run.long_matrices(feats_rspecifier):
        marks = marks_table.take(key)
        try:
            selected = speech.speech_rows(feats, marks)
        except IvtkError as error:
            raise located(error, marks_table.name, key) from None
        if len(selected):
            writer.write(key, selected)
        elif skip_silent:
            run.skip(key, "no speech")
        else:
            raise located("no speech was found; leave it out, or give --skip-silent", name, key)
    marks_table.finish()
    require(len(writer), f"{name}: no record holds speech; check the audio")
