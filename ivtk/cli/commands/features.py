"""Commands from features to features."""

from functools import partial

import click

from ivtk.cli.command import COUNT, Number, arguments, command, flag
from ivtk.cli.loop import transform_matrices
from ivtk.cli.run import Run
from ivtk.frontend import normalize, temporal
from ivtk.rows import locally

_tables = arguments("feats_rspecifier", "feats_wspecifier")
_FRAMES = click.IntRange(0, 1 << 30)


@command("ark:feats.ark ark:deltas.ark")
@click.option("--delta-order", type=click.IntRange(0, 9), default=2, help="2 adds accelerations.")
@click.option(
    "--delta-window", type=click.IntRange(1, 999), default=2, help="Frames used to each side."
)
@_tables
def append_deltas(
    run: Run, delta_order: int, delta_window: int, feats_rspecifier: str, feats_wspecifier: str
) -> None:
    """Append time derivatives to each frame, as Kaldi's add-deltas does."""
    append = partial(temporal.append_deltas, order=delta_order, window=delta_window)
    transform = partial(locally, append, reach=delta_order * delta_window)
    transform_matrices(run, transform, feats_rspecifier, feats_wspecifier)


@command("--cmn-window 300 --center ark:feats.ark ark:normalized.ark")
@click.option("--cmn-window", type=_FRAMES, default=0, help="Frames; 0 is the whole utterance.")
@flag("--center", "Centre the window on the frame. Otherwise it ends there.")
@click.option(
    "--min-cmn-window", type=_FRAMES, default=100, help="Least frames in an uncentred window."
)
@flag("--norm-vars", "Also scale to unit variance.")
@_tables
def normalize_feats(
    run: Run,
    cmn_window: int,
    center: bool,
    min_cmn_window: int,
    norm_vars: bool,
    feats_rspecifier: str,
    feats_wspecifier: str,
) -> None:
    """Subtract each column's mean, over the utterance or as Kaldi's apply-cmvn-sliding does."""
    transform_matrices(
        run,
        lambda feats: normalize.normalize_rows(
            feats, cmn_window, center, min_cmn_window, norm_vars
        ),
        feats_rspecifier,
        feats_wspecifier,
    )


@command("ark:feats.ark ark:warped.ark")
@click.option("--window-frames", type=COUNT, default=301, help="Frames in the centred window.")
@_tables
def warp_feats(run: Run, window_frames: int, feats_rspecifier: str, feats_wspecifier: str) -> None:
    """Warp each column to a standard normal distribution, by rank in a sliding window."""
    warp = partial(normalize.warp_feats, window=window_frames)
    transform = partial(locally, warp, reach=window_frames)
    transform_matrices(run, transform, feats_rspecifier, feats_wspecifier)


@command("ark:feats.ark ark:rasta.ark")
@click.option(
    "--pole",
    type=Number(0, 1, max_open=True),
    default=temporal.RASTA_POLE,
    help="Nearer to 1, slower changes pass.",
)
@_tables
def filter_rasta(run: Run, pole: float, feats_rspecifier: str, feats_wspecifier: str) -> None:
    """Band-pass each column along time, which removes a fixed channel."""
    rasta = partial(temporal.filter_rasta, pole=pole)
    transform = partial(locally, rasta, reach=temporal.rasta_reach(pole))
    transform_matrices(run, transform, feats_rspecifier, feats_wspecifier)
