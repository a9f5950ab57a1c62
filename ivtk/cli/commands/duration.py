"""Duration variability in i-vector space."""

import click

from ivtk.arrays import rng_for
from ivtk.backend import duration
from ivtk.cli.command import COUNT, arguments, command, flag, seed_option
from ivtk.cli.run import Run
from ivtk.errors import blame
from ivtk.io.lists import format_map, invert, read_map
from ivtk.io.models import load_model
from ivtk.io.tables import table_name
from ivtk.trials import look_up, rows_of


@command("ark:ivectors.ark cut2utt new.covariance")
@click.option(
    "--scaling",
    type=click.Choice(["paper", "per-vector"]),
    default="paper",
    help="Divide by the recordings, as printed, or by the degrees of freedom.",
)
@arguments("ivectors_rspecifier", "cut2utt", "covariance")
def estimate_dur_cov(
    run: Run, scaling: str, ivectors_rspecifier: str, cut2utt: str, covariance: str
) -> None:
    """Estimate the covariance that truncation adds to an i-vector (Algorithm 1).

    CUT2UTT maps each cut to its recording. A recording's own i-vector, if the table has it,
    counts as one more version. With M versions, the paper's scaling is about M - 1 times the
    per-vector one.
    """
    output = run.open(covariance)
    keys, vectors = run.vectors(ivectors_rspecifier)
    sources = read_map(cut2utt)
    sources = {key: key for key in set(sources.values()).intersection(keys)} | sources
    cuts = sorted(sources)
    with blame(f"{table_name(ivectors_rspecifier)} and {cut2utt}"):
        model = duration.estimate_duration_covariance(
            vectors[rows_of(keys, cuts)], look_up(sources, cuts), scaling == "per-vector"
        )
    run.unused([key for key in keys if key not in sources], f"not in {cut2utt}")
    run.save(output, model)


@command("--num-copies 4 covariance ark:ivectors.ark ark:new.ivectors")
@click.option("--num-copies", type=COUNT, required=True, help="Copies of each i-vector.")
@click.option("--copy2utt", metavar="FILE", help="Write the map from each copy to its source.")
@flag("--keep-original", "Also write each original i-vector.")
@seed_option
@arguments("covariance", "ivectors_rspecifier", "ivectors_wspecifier")
def synth_ivectors(
    run: Run,
    num_copies: int,
    copy2utt: str | None,
    keep_original: bool,
    seed: int,
    covariance: str,
    ivectors_rspecifier: str,
    ivectors_wspecifier: str,
) -> None:
    """Synthesize short-duration i-vectors by adding noise (Algorithm 2).

    The copies of KEY are named KEY-synth1, KEY-synth2 and so on.
    """
    root = load_model(covariance, duration.DurationCovariance)[0].root()
    writer, sources = run.writer(ivectors_wspecifier), {}
    name = f"{table_name(ivectors_rspecifier)} and {covariance}"
    for key, ivector in run.table(ivectors_rspecifier):
        with blame(name, key):
            copies = duration.synthesize(ivector, root, num_copies, rng_for(seed, key))
        records = {key: ivector} if keep_original else {}
        records |= {f"{key}-synth{number}": copy for number, copy in enumerate(copies, 1)}
        for copy_key, vector in records.items():
            writer.write(copy_key, vector)
            sources[copy_key] = key
    if copy2utt:
        run.open(copy2utt).write_text(format_map(sources))


@command("ark:ivectors.ark cut2utt cut2dur lengths.tsv")
@arguments("ivectors_rspecifier", "cut2utt", "cut2dur", "table")
def measure_ivectors(
    run: Run, ivectors_rspecifier: str, cut2utt: str, cut2dur: str, table: str
) -> None:
    """Tabulate i-vector length and deviation by duration (equations 1 and 2).

    The table of i-vectors holds the cuts and the recordings that they come from. Each TSV row
    gives the mean squared length, and the mean squared deviation a dimension from the full
    i-vector.
    """
    keys, vectors = run.vectors(ivectors_rspecifier)
    sources, durations = read_map(cut2utt), read_map(cut2dur)
    groups = invert(durations)
    lines = ["duration\tvectors\tsquared_length\tdeviation\n"]
    with blame(f"{table_name(ivectors_rspecifier)} and {cut2utt}"):
        pairs = {d: (cuts, look_up(sources, cuts, "source")) for d, cuts in groups.items()}
        full = sorted({source for _, of_cuts in pairs.values() for source in of_cuts})
        for label in [*sorted(groups, key=lambda text: (len(text), text)), "full"]:
            cuts, of_cuts = pairs.get(label, (full, full))
            length, deviation = duration.length_and_deviation(
                vectors[rows_of(keys, cuts)], vectors[rows_of(keys, of_cuts)]
            )
            lines.append(f"{label}\t{len(cuts)}\t{length:.6g}\t{deviation:.6g}\n")
    run.open(table).write_text("".join(lines))
    run.written = len(lines) - 1
