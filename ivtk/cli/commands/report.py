"""The command that writes the HTML report."""

import platform
import shlex
import sys
from collections.abc import Sequence
from importlib import metadata
from typing import Any

import click

from ivtk import __version__, limits
from ivtk.cli.command import arguments, command
from ivtk.cli.evaluation import (
    bootstrap_options,
    by_option,
    cost_options,
    costs_from,
    named_file,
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
from ivtk.evaluation.bootstrap import Resampling
from ivtk.evaluation.costs import Criteria
from ivtk.evaluation.page import Picture, Section, render_page
from ivtk.evaluation.report import Report
from ivtk.evaluation.tables import Table
from ivtk.io.lists import read_text
from ivtk.io.streams import display_name, open_input
from ivtk.io.tsv import read_tsv

_LIBRARIES = ("numpy", "scipy", "numba", "soundfile", "soxr", "matplotlib")


@command("--compare other.scores --by utt2cond --spk-map utt2spk scores key report.html")
@click.option("--title", default="Speaker verification report", help="The page's heading.")
@click.option("--note", metavar="TEXT", multiple=True, help="A notice at the top of the page.")
@systems_options()
@by_option
@click.option(
    "--quality",
    metavar="NAME=FILE",
    multiple=True,
    help="Show error against the numbers in these `test-id number` lines.",
)
@ranges_option
@click.option("--table", metavar="TITLE=FILE", multiple=True, help="Include a TSV.")
@click.option("--figure", metavar="TITLE=FILE", multiple=True, help="Include an SVG or a PNG.")
@click.option("--settings", metavar="FILE", multiple=True, help="Show this file as text.")
@cost_options()
@p_known_option
@bootstrap_options()
@arguments("scores", "key", "report_html")
def make_report(
    run: Run,
    title: str,
    note: Sequence[str],
    compare: Sequence[str],
    name: Sequence[str],
    key_format: str,
    by: str | None,
    quality: Sequence[str],
    num_ranges: int,
    table: Sequence[str],
    figure: Sequence[str],
    settings: Sequence[str],
    p_known: float,
    spk_map: Sequence[str],
    bootstrap: int,
    seed: int,
    scores: str,
    key: str,
    report_html: str,
    **cost: Any,
) -> None:
    """Write one self-contained page of metrics, intervals, plots and settings.

    --note, --quality, --table, --figure and --settings may be repeated.
    """
    output = run.open(report_html)
    tables = [_read_table(*named_file(text, "--table")) for text in table]
    pictures = [_read_picture(*named_file(text, "--figure")) for text in figure]
    listings = [(display_name(file), read_text(file)) for file in settings]
    comparison = read_systems(run, [scores, *compare], name, key, key_format)
    conditions = read_conditions(by, comparison.key) if by else None
    qualities = [read_quality(text, comparison.key, num_ranges) for text in quality]
    report = Report(
        comparison,
        Criteria(dcf=costs_from(**cost), p_known=p_known),
        Resampling(read_speaker_maps(spk_map), bootstrap, seed),
    )
    with blame(display_name(key)):
        sections = [report.summary()]
        sections += [Section("Tables", tables=tables)] if tables else []
        sections += [Section("Figures", pictures=pictures)] if pictures else []
        sections += [report.curves()]
        sections += [report.breakdown("Condition", conditions, curves=True)] if conditions else []
        sections += [report.breakdown(quantity, groups) for quantity, groups in qualities]
    record = [("Data", report.data()), ("Versions", _versions())]
    listings.append(("The command that made this page", _command_line()))
    sections.append(Section("Data and settings", tables=record, listings=listings))
    output.write_text(render_page(title, note, sections))
    run.written += 1


def _read_table(title: str, name: str) -> tuple[str, Table]:
    return title, Table(*read_tsv(name))


def _read_picture(title: str, name: str) -> Picture:
    with open_input(name) as stream:
        data = stream.read(limits.PICTURE_BYTES + 1)
    if len(data) > limits.PICTURE_BYTES:
        raise located(f"a picture has at most {limits.PICTURE_BYTES} bytes; shrink it", name)
    with blame(display_name(name)):
        return Picture(title, data)


def _versions() -> Table:
    rows = [("ivtk", __version__), ("Python", platform.python_version())]
    rows += [(library, metadata.version(library)) for library in _LIBRARIES]
    return Table(
        ["Software", "Version"], [*rows, ("System", f"{sys.platform} {platform.machine()}")]
    )


def _command_line() -> str:
    words = sys.argv[2:] if sys.argv[1:2] == ["make-report"] else sys.argv[1:]
    spelled = [("\\\n  " if word.startswith("--") else "") + shlex.quote(word) for word in words]
    return " ".join(["ivtk make-report", *spelled])
