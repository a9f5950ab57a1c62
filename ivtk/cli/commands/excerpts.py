"""Data directories for a system to train on: those of a task, and random excerpts."""

import os

import click

from ivtk.cli.command import COUNT, POSITIVE, arguments, command, seed_option
from ivtk.cli.run import Run
from ivtk.corpus.blind_task import read_audio_lists, read_blind_task
from ivtk.corpus.directories import anchored
from ivtk.corpus.excerpts import sample_excerpts
from ivtk.errors import blame
from ivtk.io.datadir import read_data_dir, write_data_dir
from ivtk.io.trial_files import write_key
from ivtk.io.trial_text import columns_of, write_columns


@command("--noise n task gathered")
@click.option("--noise", metavar="DIR", help="A data directory of noise.  [default: TASK/noise]")
@arguments("task", "folder")
def gather_task(run: Run, noise: str | None, task: str, folder: str) -> None:
    """Copy what a system may see of a task: no eval labels, and no side tables.

    FOLDER gets the data directories train, noise and scored, and the lists dev.key and
    eval.trials. Ids in the last three start with dev-enroll-, eval-test- and so on.
    """
    seen = read_blind_task(task)
    noises = read_audio_lists(noise or os.path.join(task, "noise"))
    for name, data in (("train", seen.train), ("noise", noises), ("scored", seen.scored)):
        write_data_dir(run, os.path.join(folder, name), data)
        run.read = run.written = run.written + len(data.utt2spk)
    write_key(run, os.path.join(folder, "dev.key"), seen.dev)
    write_columns(run.open(os.path.join(folder, "eval.trials")), [*columns_of(seen.eval)])


@command("--duration 1 --max-cuts 2 data new-data")
@click.option(
    "--duration",
    type=POSITIVE,
    multiple=True,
    required=True,
    help="Seconds in an excerpt. If it is repeated, each utterance draws one.",
)
@click.option("--max-cuts", type=COUNT, default=1, help="Most excerpts of one utterance.")
@click.option("--suffix", default="", help="Text after the source's key. It also varies the draw.")
@seed_option
@arguments("data_dir", "new_dir")
def sample_segments(
    run: Run,
    duration: list[float],
    max_cuts: int,
    suffix: str,
    seed: int,
    data_dir: str,
    new_dir: str,
) -> None:
    """Write a data directory of random excerpts KEY<suffix>-1, KEY<suffix>-2 and so on.

    An utterance's excerpts do not overlap, and one that is too short stays whole. Only lists are
    written: segments, and an utt2orig that names each source.
    """
    data = read_data_dir(data_dir)
    with blame(data_dir):
        excerpts = sample_excerpts(anchored(data), duration, max_cuts, suffix, seed)
    write_data_dir(run, new_dir, excerpts)
    run.read, run.written = len(data.utt2spk), len(excerpts.utt2spk)
