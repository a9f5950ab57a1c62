"""UBM training, whole and in shards."""

import itertools

import click

from ivtk.cli.accumulators import KeyLog, load_sum, sum_accumulators
from ivtk.cli.command import (
    COUNT,
    PROBABILITY,
    Shard,
    arguments,
    command,
    seed_option,
    shard_option,
)
from ivtk.cli.run import Run
from ivtk.errors import blame
from ivtk.io import models
from ivtk.io.tables import table_name
from ivtk.ivector import ubm_training
from ivtk.ivector.ubm import Ubm

variance_floor_option = click.option(
    "--variance-floor",
    type=PROBABILITY,
    default=ubm_training.VARIANCE_FLOOR,
    help="Least variance, as a share of the feature's overall variance.",
)


@command("--num-gauss 16 ark:feats.ark new.ubm")
@click.option("--num-gauss", type=COUNT, required=True, help="Number of Gaussians.")
@click.option("--num-iters", type=COUNT, default=8, help="EM passes at the full size.")
@click.option("--num-frames", type=COUNT, default=1_000_000, help="Most frames to sample.")
@variance_floor_option
@seed_option
@arguments("feats_rspecifier", "ubm")
def train_ubm(
    run: Run,
    num_gauss: int,
    num_iters: int,
    num_frames: int,
    variance_floor: float,
    seed: int,
    feats_rspecifier: str,
    ubm: str,
) -> None:
    """Train a diagonal UBM by splitting and EM, on a random sample of the frames.

    To go on with all the frames, in parallel jobs, use acc-ubm and update-ubm.
    """
    output = run.open(ubm)
    recordings = run.feats(feats_rspecifier)
    first = next(recordings)
    need = ubm_training.sampling_bytes(num_frames, first[1].shape[1])
    run.log(f"training needs at most {need >> 20} MB of memory; --num-frames sets that")
    frames = ubm_training.sample_frames(itertools.chain([first], recordings), num_frames, seed)

    def report(size: int, iteration: int, objective: float) -> None:
        message = f"{size} Gaussians, log-likelihood {objective:.4f} a frame"
        if size == num_gauss:
            run.log_pass(iteration, num_iters, message)
        elif iteration == 1:
            run.log(f"growing: {message}")

    with blame(table_name(feats_rspecifier)):
        model = ubm_training.train_ubm(frames, num_gauss, num_iters, variance_floor, seed, report)
    run.save(output, model, {"frames": len(frames)})


@command("--shard 1/1 ubm ark:feats.ark new.acc")
@click.option("--subsample", type=COUNT, default=1, help="Use every Nth frame of each record.")
@shard_option("Record that this is job J of N, so that a missing job is noticed.")
@arguments("ubm", "feats_rspecifier", "accumulator")
def acc_ubm(
    run: Run, subsample: int, shard: Shard | None, ubm: str, feats_rspecifier: str, accumulator: str
) -> None:
    """Accumulate one job's share of a UBM training pass."""
    output = run.open(accumulator)
    model, header = models.load_model(ubm, Ubm)
    keys = KeyLog()
    matrices = keys.values_of(run.feats(feats_rspecifier, model.means.shape[1], ubm))
    sums = ubm_training.accumulate(model, (matrix[::subsample] for matrix in matrices))
    keys.save(output, sums, header, shard)
    run.written += 1


@command("ubm ubm.acc new.ubm")
@variance_floor_option
@seed_option
@click.argument("ubm")
@click.argument("accumulators", nargs=-1, required=True)
@click.argument("new_ubm")
def update_ubm(
    run: Run, variance_floor: float, seed: int, ubm: str, accumulators: list[str], new_ubm: str
) -> None:
    """Finish a UBM training pass from the accumulators of all its jobs."""
    output = run.open(new_ubm)
    model, header = models.load_model(ubm, Ubm)
    sums = load_sum(run, accumulators, ubm_training.UbmAccumulator, (ubm, header))
    run.log(f"log-likelihood {sums.objective:.4f} a frame before the update")
    run.save(output, ubm_training.update(model, sums, variance_floor, seed))


@command("ubm.acc total.acc")
@click.argument("accumulators", nargs=-1, required=True)
@click.argument("total")
def sum_accs(run: Run, accumulators: list[str], total: str) -> None:
    """Add UBM or extractor accumulators. Missing, repeated and stale ones are refused."""
    sum_accumulators(run, accumulators).save(run.open(total))
    run.written += 1
