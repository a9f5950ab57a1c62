"""Statistics, extractor training, whole and in shards, and extraction."""

import os
from collections import deque
from collections.abc import Iterable, Iterator

import click

from ivtk.arrays import Array
from ivtk.cli.accumulators import KeyLog, load_sum
from ivtk.cli.command import (
    COUNT,
    POSITIVE,
    Number,
    Shard,
    arguments,
    command,
    seed_option,
    shard_option,
)
from ivtk.cli.loop import map_together
from ivtk.cli.run import Run
from ivtk.errors import IvtkError, blame, located
from ivtk.io import models
from ivtk.io.spool import rereadable
from ivtk.io.tables import table_name
from ivtk.ivector import extractor_training
from ivtk.ivector.alignment import Aligner, Pruning
from ivtk.ivector.extractor import Extractor, Projector
from ivtk.ivector.statistics import Statistics, StatisticsCollector
from ivtk.ivector.ubm import Ubm

ivector_dim_option = click.option(
    "--ivector-dim", type=COUNT, required=True, help="Rank of the extractor."
)


@command("ubm ark:feats.ark ark:new.stats")
@click.option(
    "--order",
    type=click.IntRange(1, 2),
    default=1,
    help="2 adds squares, with which training also updates the residual variances.",
)
@click.option("--num-gselect", type=COUNT, default=20, help="Most Gaussians for a frame.")
@click.option(
    "--min-post", type=Number(0, 1, max_open=True), default=0.025, help="Least posterior kept."
)
@click.option(
    "--posterior-scale",
    type=POSITIVE,
    default=1.0,
    help="Weight of a frame, as neighbours are correlated. Use one value throughout.",
)
@arguments("ubm", "feats_rspecifier", "stats_wspecifier")
def acc_stats(
    run: Run,
    order: int,
    num_gselect: int,
    min_post: float,
    posterior_scale: float,
    ubm: str,
    feats_rspecifier: str,
    stats_wspecifier: str,
) -> None:
    """Compute each recording's Baum-Welch statistics, as one matrix."""
    model, _ = models.load_model(ubm, Ubm)
    aligner = Aligner(model, Pruning(num_gselect, min_post))
    with blame(ubm):
        collect = StatisticsCollector(aligner, order, posterior_scale)
    writer = run.writer(stats_wspecifier)
    records = map_together(
        lambda batch: [writer.encode(each.to_matrix()) for each in collect.of_each(batch)],
        run.long_feats(feats_rspecifier, model.means.shape[1], ubm),
        table_name(feats_rspecifier),
    )
    writer.write_all(records)


@command("--ivector-dim 10 ubm ark:stats.ark new.extractor")
@ivector_dim_option
@click.option("--num-iters", type=COUNT, default=6, help="EM passes.")
@seed_option
@arguments("ubm", "stats_rspecifier", "extractor")
def train_ivector(
    run: Run,
    ivector_dim: int,
    num_iters: int,
    seed: int,
    ubm: str,
    stats_rspecifier: str,
    extractor: str,
) -> None:
    """Train an i-vector extractor by EM with minimum divergence.

    The statistics are read again on each pass; a pipe is kept in a temporary file. For parallel
    jobs, use init-extractor, acc-extractor and update-extractor.
    """
    output = run.open(extractor)
    background, header = models.load_model(ubm, Ubm)
    _state_memory(run, background.means, ivector_dim)
    with rereadable(stats_rspecifier, run.table, wanted=num_iters > 1) as read_table:

        def read_statistics(model: Extractor) -> Iterator[Statistics]:
            return (s for _, s in _statistics(read_table(), stats_rspecifier, model, ubm))

        model = extractor_training.train_extractor(
            background,
            read_statistics,
            ivector_dim,
            num_iters,
            seed,
            lambda n, value: run.log_pass(n, num_iters, f"objective {value:.4f}"),
        )
    run.save(output, model, depends_on=header.hash)


@command("--ivector-dim 10 ubm new.extractor")
@ivector_dim_option
@seed_option
@arguments("ubm", "extractor")
def init_extractor(run: Run, ivector_dim: int, seed: int, ubm: str, extractor: str) -> None:
    """Write the random extractor that training starts from."""
    background, header = models.load_model(ubm, Ubm)
    run.read += 1
    _state_memory(run, background.means, ivector_dim)
    with blame(ubm):
        model = extractor_training.initialise(background, ivector_dim, seed)
    run.save(run.open(extractor), model, depends_on=header.hash)


@command("--shard 1/1 extractor ark:stats.ark new.acc")
@shard_option("Record that this is job J of N, so that a missing job is noticed.")
@arguments("extractor", "stats_rspecifier", "accumulator")
def acc_extractor(
    run: Run, shard: Shard | None, extractor: str, stats_rspecifier: str, accumulator: str
) -> None:
    """Accumulate one job's share of an extractor training pass."""
    output = run.open(accumulator)
    model, header = models.load_model(extractor, Extractor)
    _state_memory(run, model.means, model.rank)
    keys = KeyLog()
    records = _statistics(run.table(stats_rspecifier), stats_rspecifier, model, extractor)
    keys.save(output, extractor_training.accumulate(model, keys.values_of(records)), header, shard)
    run.written += 1


@command("extractor extractor.acc new.extractor")
@click.argument("extractor")
@click.argument("accumulators", nargs=-1, required=True)
@click.argument("new_extractor")
def update_extractor(run: Run, extractor: str, accumulators: list[str], new_extractor: str) -> None:
    """Finish an extractor training pass from the accumulators of all its jobs."""
    output = run.open(new_extractor)
    model, header = models.load_model(extractor, Extractor)
    sums = load_sum(run, accumulators, extractor_training.ExtractorAccumulator, (extractor, header))
    run.log(f"objective {extractor_training.objective(model, sums):.4f} before the update")
    run.save(output, extractor_training.update(model, sums), header.settings, header.depends_on)


@command("extractor ark:stats.ark ark:new.ivectors")
@arguments("extractor", "stats_rspecifier", "ivectors_wspecifier")
def extract_ivector(
    run: Run, extractor: str, stats_rspecifier: str, ivectors_wspecifier: str
) -> None:
    """Extract one i-vector for each record of statistics."""
    writer = run.writer(ivectors_wspecifier)
    model, _ = models.load_model(extractor, Extractor)
    projector = Projector(model, keep_terms=False)
    keys: deque[str] = deque()

    def read() -> Iterator[Statistics]:
        records = run.table(stats_rspecifier)
        for key, statistics in _statistics(records, stats_rspecifier, model, extractor):
            keys.append(key)
            yield statistics

    for batch in projector.batches(read()):
        with blame(table_name(stats_rspecifier)):
            ivectors = projector.infer(batch).ivectors
        for ivector in ivectors:
            writer.write(keys.popleft(), ivector)


def _statistics(
    records: Iterable[tuple[str, Array]], rspecifier: str, model: Extractor, model_name: str
) -> Iterator[tuple[str, Statistics]]:
    for key, matrix in records:
        try:
            statistics = Statistics.from_matrix(matrix)
            model.check(statistics)
        except IvtkError as error:
            raise located(f"unfit for {model_name}: {error}", table_name(rspecifier), key) from None
        yield key, statistics


def _state_memory(run: Run, means: Array, rank: int) -> None:
    num_gauss, dim = means.shape
    need = extractor_training.training_bytes(num_gauss, dim, rank)
    present = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if need > present:
        raise IvtkError(
            f"training needs {need >> 20} MB of memory and this machine has {present >> 20}; "
            "lower --ivector-dim, or use fewer Gaussians"
        )
    run.log(f"training needs about {need >> 20} MB of memory")
