"""Commands that draw one plot each."""

import math
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import click
import numpy as np

from ivtk.cli.command import F, arguments, command, frame_shift_option, require
from ivtk.cli.evaluation import (
    bootstrap_options,
    cost_options,
    costs_from,
    options,
    p_known_option,
    ranges_option,
    read_conditions,
    read_quality,
    read_speaker_maps,
    read_systems,
    systems_options,
)
from ivtk.cli.run import Run
from ivtk.errors import blame, located
from ivtk.evaluation import charts, data_plots, score_plots
from ivtk.evaluation.bootstrap import Resampling
from ivtk.evaluation.comparison import series
from ivtk.evaluation.costs import Criteria
from ivtk.evaluation.metrics import TITLES
from ivtk.evaluation.tables import Table
from ivtk.io.lists import read_numbers
from ivtk.io.streams import display_name
from ivtk.io.tsv import read_tsv


def _image_options(*inputs: str) -> Callable[[F], F]:
    return options(
        click.option("--title", default="", help="A line above the plot."),
        click.option(
            "--format",
            "kind",
            type=click.Choice(charts.FORMATS),
            help="The kind of image.  [default: the output's suffix]",
        ),
        arguments(*inputs, "image"),
    )


def _curve_options(*more: Callable[[Any], Any]) -> Callable[[F], F]:
    by = click.option("--by", metavar="UTT2COND", help="Draw each condition of the tests apart.")
    return options(systems_options(), by, *more, _image_options("scores", "key"))


def _image_writer(
    run: Run, image: str, kind: str | None, title: str
) -> Callable[[charts.Plot], None]:
    """Checks the output before any input is read."""
    chosen = kind or os.path.splitext(image)[1][1:].lower()
    if chosen not in charts.FORMATS:
        raise located(
            "the kind of image is unknown; end in .png, .svg or .pdf, or set --format", image
        )
    output = run.open(image)

    def write(plot: charts.Plot) -> None:
        output.write(charts.render(plot, chosen, title))
        run.written += 1

    return write


def _plot_curves(
    run: Run,
    draw: Callable[..., None],
    compare: Sequence[str],
    name: Sequence[str],
    key_format: str,
    by: str | None,
    title: str,
    kind: str | None,
    scores: str,
    key: str,
    image: str,
    **cost: Any,
) -> None:
    require(not (by and compare), "--by splits one system; leave out --by or --compare")
    write = _image_writer(run, image, kind, title)
    comparison = read_systems(run, [scores, *compare], name, key, key_format)
    systems = comparison.ordered
    if by:
        groups = read_conditions(by, comparison.key)
        require(
            len(groups.names) <= charts.MOST_CURVES,
            f"{by}: a plot tells {charts.MOST_CURVES} conditions apart, not {len(groups.names)}; "
            "merge some, or use plot-error-by",
        )
        systems = comparison.main_by(groups)
        lacking = [group for group in groups.names if group not in dict(systems)]
        _refuse_lacking(lacking, by)
    write(partial(draw, systems=systems, **({"costs": costs_from(**cost)} if cost else {})))


def _refuse_lacking(groups: Sequence[str], source: str) -> None:
    if groups:
        problem = f"the tests of '{groups[0]}' lack a class of trial that the plot needs"
        raise located(f"{problem}; use fewer, larger groups", display_name(source))


@command("--name ours --name other --compare other.scores scores key det.png")
@_curve_options(cost_options())
def plot_det(run: Run, **settings: Any) -> None:
    """Draw DET curves, with the points of minimum and actual DCF marked."""
    _plot_curves(run, score_plots.det, **settings)


@command("scores key scores.svg")
@_curve_options(cost_options())
def plot_scores(run: Run, **settings: Any) -> None:
    """Draw the distributions of target and non-target scores."""
    _plot_curves(run, score_plots.distributions, **settings)


@command("scores key tippett.pdf")
@_curve_options()
def plot_tippett(run: Run, **settings: Any) -> None:
    """Draw the share of targets and of non-targets above each likelihood ratio."""
    _plot_curves(run, score_plots.tippett, **settings)


@command("--costs sre12 scores key bayes-error.svg")
@_curve_options(cost_options())
def plot_bayes_error(run: Run, **settings: Any) -> None:
    """Draw the actual and minimum normalised DCF at every prior, which shows calibration."""
    _plot_curves(run, score_plots.bayes_error, **settings)


@command("--quality 'Duration (s)=utt2dur' --num-ranges 2 scores key by-duration.svg")
@click.option("--quality", metavar="NAME=FILE", help="`test-id number` lines, such as utt2dur.")
@click.option("--by", metavar="UTT2COND", help="Named conditions, instead of --quality.")
@ranges_option
@click.option("--metric", type=click.Choice(list(TITLES)), default="eer", help="What to draw.")
@systems_options()
@cost_options()
@p_known_option
@bootstrap_options()
@_image_options("scores", "key")
def plot_error_by(
    run: Run,
    quality: str | None,
    by: str | None,
    num_ranges: int,
    metric: str,
    compare: Sequence[str],
    name: Sequence[str],
    key_format: str,
    p_known: float,
    spk_map: Sequence[str],
    bootstrap: int,
    seed: int,
    title: str,
    kind: str | None,
    scores: str,
    key: str,
    image: str,
    **cost: Any,
) -> None:
    """Draw error against a quality of the tests, such as duration or SNR, with 95% intervals."""
    if bool(quality) == bool(by):
        raise click.UsageError("give either --quality NAME=FILE or --by UTT2COND")
    write = _image_writer(run, image, kind, title)
    comparison = read_systems(run, [scores, *compare], name, key, key_format)
    if quality:
        quantity, groups = read_quality(quality, comparison.key, num_ranges)
    else:
        quantity, groups = "Condition", read_conditions(str(by), comparison.key)
    criteria = Criteria(dcf=costs_from(**cost), p_known=p_known)
    resampling = Resampling(read_speaker_maps(spk_map), bootstrap, seed)
    with blame(display_name(key)):
        results = comparison.results_by(groups, [metric], criteria, resampling)
    lacking = [group.name for group in results if math.isnan(group.systems[0][metric].value)]
    _refuse_lacking(lacking, str(quality or by))
    lines = series(comparison.systems, results, metric)
    write(lambda figure: score_plots.error_by(figure, lines, groups, quantity, metric))


@command("--figure unique phones.tsv unique-phones.svg")
@click.option(
    "--figure",
    type=click.Choice(["histogram", "unique"]),
    default="histogram",
    help="One recording's phones in each cut, or the mean number of unique phones.",
)
@click.option("--recording", help="Whose histograms.  [default: the first with the most cuts]")
@_image_options("phones_tsv")
def plot_phones(
    run: Run,
    figure: str,
    recording: str | None,
    title: str,
    kind: str | None,
    phones_tsv: str,
    image: str,
) -> None:
    """Draw how phones go missing as speech gets shorter.

    The TSV has the columns recording, duration, phone and count. A duration is in seconds, or
    is `full`.
    """
    write = _image_writer(run, image, kind, title)
    table = Table(*read_tsv(phones_tsv))
    run.read += len(table.rows)
    with blame(display_name(phones_tsv)):
        counts = data_plots.PhoneCounts.of(table)
        if figure == "unique":
            write(partial(data_plots.unique_phones, counts=counts))
        else:
            write(partial(data_plots.phone_histograms, counts=counts, recording=recording))


@command("--frame-shift 15 utt2dur durations.svg")
@frame_shift_option
@_image_options("utt2dur")
def plot_durations(
    run: Run, frame_shift: float, title: str, kind: str | None, utt2dur: str, image: str
) -> None:
    """Draw a log-scale histogram of active frames, from each utterance's seconds of speech."""
    write = _image_writer(run, image, kind, title)
    durations = read_numbers(utt2dur)
    run.read += len(durations)
    for utterance, seconds in durations.items():
        if seconds <= 0:
            problem = "a log scale needs a duration above 0; leave this utterance out"
            raise located(problem, display_name(utt2dur), utterance)
    frames = np.array(list(durations.values())) * 1000 / frame_shift
    write(partial(data_plots.active_frames, frames=frames, frame_shift=frame_shift))
