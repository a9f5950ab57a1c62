"""EM for a diagonal UBM: initialise, accumulate, update, and growth by splitting."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ivtk import parallel
from ivtk.arrays import Array, blocks, rng_for
from ivtk.errors import IvtkError
from ivtk.ivector.alignment import Aligner, Pruning
from ivtk.ivector.ubm import Ubm

VARIANCE_FLOOR = 1e-3  # as a share of each feature's overall variance
_CHUNK_FRAMES = 4096  # small enough to keep every thread busy on a growing mixture
_STARVED_FRAMES = 10
_SPLIT_DEVIATIONS = 0.2
_GROWTH_ITERATIONS = 3
_GROWTH_FRAMES_PER_GAUSSIAN = 200
_LEAST_GROWTH_FRAMES = 20_000
_TRAINING_PRUNING = Pruning(num_gselect=1 << 30, min_post=2e-3)


@dataclass(frozen=True)
class UbmAccumulator:
    """Sums over frames, which add across jobs."""

    KIND: ClassVar[str] = "ubm accumulator"

    moments: Array  # (C, 1 + 2D): posterior-weighted sums of [1, x, x^2], x centred on ubm.centre
    log_likelihood: Array  # a scalar

    @property
    def objective(self) -> float:
        """Log-likelihood per frame."""
        return float(self.log_likelihood / self.moments[:, 0].sum())


def sample_frames(recordings: Iterable[tuple[str, Array]], most: int, seed: int = 0) -> Array:
    """At most `most` frames, shuffled, in bounded memory and whatever the recordings' order."""
    frames: list[Array] = []
    lots: list[Array] = []
    held, bar = 0, 1.0

    def keep_lowest_lots() -> None:
        lot = np.concatenate(lots)
        order = np.argsort(lot)[:most]
        place = np.full(len(lot), -1)
        place[order] = np.arange(len(order))
        kept = np.empty((len(order), frames[0].shape[1]), np.float32)
        for part, rows in zip(frames, np.split(place, np.cumsum([*map(len, lots)])), strict=False):
            kept[rows[rows >= 0]] = part if rows.min(initial=0) >= 0 else part[rows >= 0]
        frames[:], lots[:] = [kept], [lot[order]]

    for key, matrix in recordings:
        lot = rng_for(seed, key).random(len(matrix))
        chosen = np.flatnonzero(lot < bar)
        frames.append(matrix if len(chosen) == len(matrix) else matrix.take(chosen, axis=0))
        lots.append(lot[chosen])
        held += len(chosen)
        if held > 1.5 * most:
            keep_lowest_lots()
            held, bar = most, lots[0][-1]
    keep_lowest_lots()
    return frames[0]


def sampling_bytes(most: int, dim: int) -> int:
    """About the peak memory of training, which is reached while sampling."""
    return most * (14 * dim + 80) + (100 << 20)


def initialise(frames: Array) -> Ubm:
    """One Gaussian."""
    mean = frames.mean(axis=0, dtype=np.float64)
    variance = frames.var(axis=0, dtype=np.float64)
    return Ubm(np.ones(1), mean[None], np.maximum(variance, _least_variance(mean, variance))[None])


def accumulate(ubm: Ubm, matrices: Iterable[Array]) -> UbmAccumulator:
    if ubm.covariances.ndim != 2:
        raise IvtkError("only a diagonal UBM can be trained further; train one with train-ubm")
    aligner = Aligner(ubm, _TRAINING_PRUNING)

    def of_chunk(parts: list[Array]) -> tuple[Array, float]:
        expanded = np.concatenate([aligner.expand(part) for part in parts])
        posteriors = aligner.align(expanded)
        return posteriors.weighted_sums(expanded, len(ubm.weights)), posteriors.log_likelihood

    parts = (m[block] for m in matrices for block in blocks(len(m), _CHUNK_FRAMES))
    moments = np.zeros((len(ubm.weights), 1 + 2 * ubm.means.shape[1]))
    log_likelihood = 0.0
    for sums, gained in parallel.ordered_map(of_chunk, parallel.batched(parts, len, _CHUNK_FRAMES)):
        moments += sums
        log_likelihood += gained
    return UbmAccumulator(moments, np.array(log_likelihood))


def update(
    ubm: Ubm, accumulator: UbmAccumulator, variance_floor: float = VARIANCE_FLOOR, seed: int = 0
) -> Ubm:
    """The M-step. A starved Gaussian is replaced by one half of a heavy one."""
    counts = accumulator.moments[:, 0]
    if counts.sum() <= 0:
        raise IvtkError("the accumulator holds no frames; check the features")
    fed = counts >= min(_STARVED_FRAMES, 0.2 * counts.mean())
    means, squares = np.hsplit(accumulator.moments[fed, 1:] / counts[fed, None], 2)
    overall_mean, overall_square = np.split(accumulator.moments[:, 1:].sum(0) / counts.sum(), 2)
    overall = np.maximum(overall_square - overall_mean**2, 0)
    floor = np.maximum(variance_floor * overall, _least_variance(ubm.centre, overall))
    updated = Ubm(
        counts[fed] / counts[fed].sum(), means + ubm.centre, np.maximum(squares - means**2, floor)
    )
    return split(updated, len(counts), seed)


def split(ubm: Ubm, num_gauss: int, seed: int = 0) -> Ubm:
    """Halve the heaviest Gaussians until there are `num_gauss`."""
    while (size := len(ubm.weights)) < num_gauss:
        heavy = np.sort(np.argsort(-ubm.weights, kind="stable")[: num_gauss - size])
        signs = np.random.default_rng([seed, size]).choice([-1.0, 1.0], ubm.means.shape)
        step = _SPLIT_DEVIATIONS * signs[heavy] * np.sqrt(ubm.variances[heavy])
        weights, means = ubm.weights.copy(), ubm.means.copy()
        weights[heavy] /= 2
        means[heavy] -= step
        ubm = Ubm(
            np.concatenate([weights, weights[heavy]]),
            np.concatenate([means, means[heavy] + 2 * step]),
            np.concatenate([ubm.variances, ubm.variances[heavy]]),
        )
    return ubm


def train_ubm(
    frames: Array,
    num_gauss: int,
    num_iters: int = 8,
    variance_floor: float = VARIANCE_FLOOR,
    seed: int = 0,
    report: Callable[[int, int, float], None] | None = None,
) -> Ubm:
    """Grow a UBM by doubling, then run `num_iters` passes at full size.

    Small mixtures see an evenly spaced part of the frames. `report` is told the size, the
    iteration and the log-likelihood per frame.
    """
    if len(frames) < 2 * num_gauss:
        raise IvtkError(
            f"{len(frames)} frames cannot train {num_gauss} Gaussians; "
            f"lower --num-gauss to {max(len(frames) // 2, 1)} or less, or add speech"
        )
    sizes = [num_gauss]
    while sizes[0] > 2:
        sizes.insert(0, (sizes[0] + 1) // 2)
    ubm = initialise(frames[:: max(len(frames) // _LEAST_GROWTH_FRAMES, 1)])
    for size in sizes:
        final = size == num_gauss
        enough = max(_LEAST_GROWTH_FRAMES, _GROWTH_FRAMES_PER_GAUSSIAN * size)
        used = frames if final else frames[:: max(len(frames) // enough, 1)]
        ubm = split(ubm, size, seed)
        # Small mixtures are cheap, and their first splits are the slowest to separate.
        growth_iterations = _GROWTH_ITERATIONS * (3 if size <= 32 else 1)
        for iteration in range(1, 1 + (num_iters if final else growth_iterations)):
            accumulator = accumulate(ubm, [used])
            ubm = update(ubm, accumulator, variance_floor, seed)
            if report is not None:
                report(size, iteration, accumulator.objective)
    return ubm


def _least_variance(mean: Array, variance: Array) -> Array:
    """Keeps a constant column's variance positive, and above its float32 rounding."""
    least: Array = 1e-12 * (np.square(mean, dtype=np.float64) + (variance.max() or 1))
    return least
