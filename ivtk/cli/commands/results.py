"""Commands that make tables of results and lay them out."""

from collections.abc import Mapping, Sequence
from typing import Any

import click

from ivtk.cli.command import arguments, command, flag, key_format_option, require
from ivtk.cli.evaluation import (
    bootstrap_options,
    cost_options,
    costs_from,
    p_known_option,
    read_speaker_maps,
)
from ivtk.cli.manifest import Manifest
from ivtk.cli.run import Run
from ivtk.errors import IvtkError, blame
from ivtk.evaluation.bootstrap import Estimate, Resampling, estimate
from ivtk.evaluation.costs import Criteria
from ivtk.evaluation.metrics import COUNTS, METRICS, supported
from ivtk.evaluation.tables import Table, cells_of
from ivtk.io.streams import display_name
from ivtk.io.tsv import read_tsv

_Result = tuple[list[str], Mapping[str, Estimate]]  # a row's labels and its metrics


@command("--columns eer,min_dcf --spk-map utt2spk --intervals intervals.tsv manifest.tsv table.tsv")
@click.option(
    "--columns",
    metavar="A,B",
    help=f"Metrics, from {', '.join(METRICS)}.  [default: all that the keys allow]",
)
@cost_options()
@p_known_option
@click.option("--intervals", metavar="FILE", help="Also write the rows with 95% intervals.")
@click.option(
    "--differences", metavar="FILE", help="Write each row minus its baseline, with 95% intervals."
)
@flag("--skip-undefined", "List and skip rows that lack a kind of trial that a metric needs.")
@bootstrap_options()
@key_format_option
@arguments("manifest_tsv", "results_tsv")
def tabulate_results(
    run: Run,
    columns: str | None,
    p_known: float,
    intervals: str | None,
    differences: str | None,
    skip_undefined: bool,
    spk_map: Sequence[str],
    bootstrap: int,
    seed: int,
    key_format: str,
    manifest_tsv: str,
    results_tsv: str,
    **cost: Any,
) -> None:
    """Compute the metrics of every row of a manifest.

    The manifest is a TSV with a header. Its columns `scores` and `key` name files. The optional
    columns `utt2cond` and `condition` keep only the tests with that condition, and `baseline`
    names other scores to compare with. Every other column is a label, copied to the output.

    The cost options set min_dcf and act_dcf; cprimary always has SRE 2012's priors and costs.
    """
    criteria = Criteria(dcf=costs_from(**cost), p_known=p_known)
    chosen = _names(columns)
    if wrong := [name for name in chosen if name not in METRICS]:
        raise click.UsageError(f"--columns: no metric is named '{wrong[0]}'")
    manifest = Manifest(manifest_tsv, skip_undefined)
    with blame(manifest.name):
        clash = [label for label in manifest.labels if label in (chosen or METRICS)]
        require(not clash, f"the label '{', '.join(clash)}' is a metric's name; rename it")
        require(manifest.has_baselines or not differences, "no column `baseline`; add one")
    wanted = bool(intervals or differences)
    require(bootstrap or not wanted, "intervals need replicates; set --bootstrap above 0")
    resampling = Resampling(read_speaker_maps(spk_map), bootstrap if wanted else 0, seed)
    results: list[_Result] = []
    changes: list[_Result] = []
    rows = manifest.rows(run, key_format, resampling, paired=bool(differences))
    for row in run.progress(rows, len(manifest)):
        names = chosen or supported(row.key.labels, p_known)
        with blame(row.source):
            try:
                found = estimate(row.scores, row.key, row.bootstrap, names, criteria)
            except IvtkError as error:
                if not skip_undefined:
                    raise
                run.skip(row.source, str(error))
                continue
            results.append((row.labels, found))
            if row.baseline is not None:
                base = estimate(row.baseline, row.key, row.bootstrap, names, criteria)
                changes.append((row.labels, {name: found[name] - base[name] for name in names}))
    require(results, f"{manifest.name}: no row has a result; see the messages above")
    names = [name for name in chosen or METRICS if all(name in found for _, found in results)]
    rates = [name for name in names if name not in COUNTS]
    for output, content, shown, bounded in (
        (intervals, results, names, rates),
        (differences, changes, rates, rates),
        (results_tsv, results, names, []),
    ):
        if output:
            run.open(output).write_text(_table(manifest.labels, content, shown, bounded).as_tsv())
    run.written += len(results)


def _table(
    labels: Sequence[str], results: Sequence[_Result], names: Sequence[str], bounded: Sequence[str]
) -> Table:
    header, rows = list(labels), [list(row) for row, _ in results]
    for name in names:
        header += [name, f"{name}_low", f"{name}_high"] if name in bounded else [name]
        for row, (_, found) in zip(rows, results, strict=True):
            row += cells_of([found[name].value, *(found[name].interval if name in bounded else ())])
    return Table(header, rows)


@command("--rows system --columns duration --cell '{eer:pct}' results.tsv -")
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "markdown", "tsv"]),
    default="text",
    help="How to write the table.",
)
@click.option("--title", default="", help="A line above the table. A TSV has none.")
@click.option(
    "--where",
    metavar="COLUMN=VALUE",
    multiple=True,
    help="Keep the rows that match. Repeat a column to allow several values.",
)
@click.option("--rows", metavar="A,B", help="The columns that label the rows.")
@click.option("--columns", metavar="C,D", help="The columns whose values become columns.")
@click.option("--cell", metavar="TEMPLATE", help="A cell, such as '{eer:pct} ({min_dcf:.3f})'.")
@arguments("table_tsv", "output")
def format_table(
    run: Run,
    style: str,
    title: str,
    where: Sequence[str],
    rows: str | None,
    columns: str | None,
    cell: str | None,
    table_tsv: str,
    output: str,
) -> None:
    """Align a TSV, or pivot it into the shape of a paper's table.

    A cell template holds column names with Python's number formats. The format `pct` means
    times 100 with two decimals, and `x10` times 10. Without --cell, --rows and --columns only
    choose which columns to show.
    """
    allowed: dict[str, list[str]] = {}
    for text in where:
        name, equals, value = text.partition("=")
        if not equals:
            raise click.UsageError(f"--where takes COLUMN=VALUE, not '{text}'")
        allowed.setdefault(name, []).append(value)
    table = Table(*read_tsv(table_tsv))
    run.read += len(table.rows)
    with blame(display_name(table_tsv)):
        for name, values in allowed.items():
            table = table.where(name, values)
        if cell:
            table = table.pivot(_names(rows), _names(columns), cell)
        elif rows or columns:
            table = table.select(_names(rows) + _names(columns))
    titled = table.as_markdown if style == "markdown" else table.as_text
    run.open(output).write_text(table.as_tsv() if style == "tsv" else titled(title))
    run.written += len(table.rows)


def _names(text: str | None) -> list[str]:
    return list(dict.fromkeys(name.strip() for name in text.split(","))) if text else []
