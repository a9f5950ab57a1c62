"""Commands that measure and cut features."""

import click
import numpy as np

from ivtk.arrays import rng_for
from ivtk.cli.command import (
    POSITIVE,
    Number,
    arguments,
    command,
    flag,
    frame_shift_option,
    require,
    seed_option,
)
from ivtk.cli.run import Run
from ivtk.errors import blame, located
from ivtk.frontend.cuts import even_pieces, frames_in, truncation_cuts
from ivtk.frontend.speech import speech_mask
from ivtk.io.lists import format_map
from ivtk.io.tables import table_name
from ivtk.rows import excerpt_of

_cut2utt_option = click.option("--cut2utt", metavar="FILE", help="Write `cut source` lines.")


@command("ark:marks.ark utt2dur")
@frame_shift_option
@arguments("table_rspecifier", "utt2dur")
def compute_durations(run: Run, frame_shift: float, table_rspecifier: str, utt2dur: str) -> None:
    """Write `key seconds` lines: of all rows of features, or of the ones in speech marks."""
    output, name = run.open(utt2dur), table_name(table_rspecifier)
    for key, array in run.long_table(table_rspecifier):
        with blame(name, key):
            frames = len(array) if array.ndim == 2 else np.count_nonzero(speech_mask(array[:]))
        output.write_text(f"{key} {frames * frame_shift / 1000:.10g}\n")
        run.written += 1


@command("--duration 2 --max-cuts 3 --cut2utt cut2utt ark:feats.ark ark:cuts.ark")
@click.option(
    "--duration", type=POSITIVE, multiple=True, required=True, help="Seconds in a cut. Repeatable."
)
@frame_shift_option
@click.option(
    "--max-cuts",
    type=click.IntRange(min=0),
    default=1,
    help="Cuts of each duration, spread evenly over the recording; 0 is all that fit.",
)
@click.option(
    "--overlap",
    type=Number(0, 1, max_open=True),
    default=0.0,
    help="The largest fraction that neighbouring cuts share.",
)
@click.option(
    "--offset",
    type=click.Choice(["start", "random"]),
    default="start",
    help="Whether the first cut starts at frame 0, or all are moved at random.",
)
@seed_option
@click.option("--suffix", default="", help="Text to put after the source's key.")
@_cut2utt_option
@click.option("--cut2dur", metavar="FILE", help="Write `cut seconds` lines.")
@flag("--skip-short", "List and skip what is shorter than a duration, and do not fail.")
@flag("--keep-original", "Also write each whole record, under its own key.")
@arguments("feats_rspecifier", "feats_wspecifier")
def truncate_feats(
    run: Run,
    duration: tuple[float, ...],
    frame_shift: float,
    max_cuts: int,
    overlap: float,
    offset: str,
    seed: int,
    suffix: str,
    cut2utt: str | None,
    cut2dur: str | None,
    skip_short: bool,
    keep_original: bool,
    feats_rspecifier: str,
    feats_wspecifier: str,
) -> None:
    """Cut features to an exact number of frames. Nothing is ever padded.

    One cut from the start keeps its key. Other cuts are named KEY<suffix>-1, KEY<suffix>-2 and so
    on, or KEY<suffix>-5s-1 when there are several durations.
    """
    lengths = {f"{seconds:g}": frames_in(seconds, frame_shift) for seconds in duration}
    keeps_key = not keep_original and (len(lengths), max_cuts, offset, suffix) == (
        1,
        1,
        "start",
        "",
    )
    writer, name = run.writer(feats_wspecifier), table_name(feats_rspecifier)
    sources, durations = {}, {}
    for key, feats in run.long_matrices(feats_rspecifier):
        if keep_original:
            writer.write(key, feats)
        for seconds, length in lengths.items():
            if len(feats) < length:
                problem = f"{len(feats) * frame_shift / 1000:g} s is shorter than {seconds} s"
                if not skip_short:
                    raise located(f"{problem}; lower --duration, or give --skip-short", name, key)
                run.skip(key, problem)
            rng = rng_for(seed, f"{key} {seconds}") if offset == "random" else None
            stem = f"{key}{suffix}-{seconds}s" if len(lengths) > 1 else f"{key}{suffix}"
            cuts = truncation_cuts(len(feats), length, max_cuts, overlap, rng)
            for number, rows in enumerate(cuts, 1):
                cut = key if keeps_key else f"{stem}-{number}"
                writer.write(cut, excerpt_of(feats, rows))
                sources[cut], durations[cut] = key, seconds
    require(len(writer), f"{name}: every record is too short; lower --duration")
    for path, values in ((cut2utt, sources), (cut2dur, durations)):
        if path:
            run.open(path).write_text(format_map(values))


@command("--duration 3 --cut2utt piece2utt ark:feats.ark ark:pieces.ark")
@click.option("--duration", type=POSITIVE, required=True, help="Rough seconds in a piece.")
@frame_shift_option
@_cut2utt_option
@arguments("feats_rspecifier", "feats_wspecifier")
def split_feats(
    run: Run,
    duration: float,
    frame_shift: float,
    cut2utt: str | None,
    feats_rspecifier: str,
    feats_wspecifier: str,
) -> None:
    """Split features into near-equal pieces KEY-1, KEY-2 and so on, dropping no frame."""
    length = frames_in(duration, frame_shift)
    writer = run.writer(feats_wspecifier)
    sources = {}
    for key, feats in run.long_matrices(feats_rspecifier):
        for number, rows in enumerate(even_pieces(len(feats), length), 1):
            writer.write(f"{key}-{number}", excerpt_of(feats, rows))
            sources[f"{key}-{number}"] = key
    if cut2utt:
        run.open(cut2utt).write_text(format_map(sources))
