"""Copies of data directories: whole, or as random excerpts."""

import click

from ivtk.cli.command import COUNT, POSITIVE, arguments, command, seed_option
from ivtk.cli.run import Run
from ivtk.corpus.directories import anchored, with_durations, with_segments
from ivtk.corpus.excerpts import sample_excerpts
from ivtk.errors import blame
from ivtk.io.datadir import read_data_dir, write_data_dir


@command("data new-data")
@arguments("data_dir", "new_dir")
def anchor_data(run: Run, data_dir: str, new_dir: str) -> None:
    """Copy a data directory so that it works from any folder, with segments and durations."""
    data = read_data_dir(data_dir)
    with blame(data_dir):
        write_data_dir(run, new_dir, with_segments(anchored(with_durations(data))))
    run.read = run.written = len(data.utt2spk)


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
