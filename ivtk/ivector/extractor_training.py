"""EM with minimum divergence for the extractor: initialise, accumulate, update."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ivtk import parallel
from ivtk.arrays import Array, blocks
from ivtk.errors import IvtkError
from ivtk.ivector.extractor import Extractor, Projector, projector_bytes
from ivtk.ivector.packed import Packing
from ivtk.ivector.products import for_each_index, multiply
from ivtk.ivector.statistics import Statistics
from ivtk.ivector.ubm import Ubm

_RIDGE = 1e-5  # of the mean diagonal; keeps a float32 factorisation positive definite
_VARIANCE_FLOOR = 0.1  # of the average variance of that feature
_LEAST_VARIANCE_FRAMES = 100
_GAUSSIANS_PER_DRAW = 64


@dataclass(frozen=True)
class ExtractorAccumulator:
    """Sums over recordings, which add across jobs. N, f and s are the statistics' three orders."""

    KIND: ClassVar[str] = "extractor accumulator"

    weighted_moments: Array  # (C, packed R x R): sum of N E[w w']
    cross_moments: Array  # (C, D, R): sum of inverse(variance) (f - N m) w'
    counts: Array  # (C,)
    deviations: Array  # (C, D): sum of inverse(variance) (f - N m)
    squares: Array  # (C, D): sum of s
    ivector_sum: Array  # (R,)
    ivector_moments: Array  # (packed R x R,): sum of E[w w']
    recordings: Array  # a scalar, as are the next two
    recordings_of_order_two: Array
    evidence: Array


def training_bytes(num_gauss: int, dim: int, rank: int) -> int:
    """About the peak memory of one pass. It does not grow with the number of recordings."""
    model_and_sums = 4 * num_gauss * (rank * (rank + 1) // 2 + 2 * dim * rank)
    return model_and_sums + projector_bytes(num_gauss, dim, rank) + (100 << 20)


def initialise(ubm: Ubm, rank: int, seed: int = 0) -> Extractor:
    num_gauss, dim = ubm.means.shape
    if rank > num_gauss * dim:
        raise IvtkError(
            f"the UBM's supervector has only {num_gauss * dim} dimensions; "
            "lower --ivector-dim to that or less"
        )
    loadings = np.empty((num_gauss, dim, rank), np.float32)
    scales = np.sqrt(ubm.variances / rank).astype(np.float32)[:, :, None]

    def draw(part: slice) -> None:
        np.random.default_rng([seed, part.start]).random(out=loadings[part], dtype=np.float32)
        loadings[part] -= 0.5
        loadings[part] *= scales[part]

    parallel.for_each(draw, blocks(num_gauss, _GAUSSIANS_PER_DRAW))
    return Extractor(loadings, ubm.means, np.array(ubm.variances), ubm.fingerprint)


def accumulate(extractor: Extractor, recordings: Iterable[Statistics]) -> ExtractorAccumulator:
    if extractor.covariances.ndim != 2:
        raise IvtkError("an imported extractor cannot be trained further; use train-ivector")
    projector = Projector(extractor, keep_terms=False)
    num_gauss, dim, rank = extractor.loadings.shape
    weighted = np.zeros((num_gauss, projector.packing.size), np.float32)
    cross = np.zeros((num_gauss * dim, rank), np.float32)
    counts, deviations = np.zeros(num_gauss), np.zeros(num_gauss * dim)
    squares = np.zeros((num_gauss, dim))
    ivector_sum, ivector_moments = np.zeros(rank), np.zeros(projector.packing.size)
    seen = of_order_two = 0
    evidence = 0.0

    def add_squares(statistics: Statistics) -> Statistics:
        nonlocal of_order_two
        if statistics.second is not None:
            extractor.check(statistics)
            squares[statistics.gaussians] += statistics.second
            of_order_two += 1
        return statistics

    for batch in projector.batches(map(add_squares, recordings)):
        posterior = projector.infer(batch, second_moments=True)
        multiply(batch.counts.T, posterior.second_moments, weighted, add=True)
        multiply(batch.deviations.T, posterior.ivectors, cross, add=True)
        ones = np.ones(len(batch.counts), np.float32)
        counts += ones @ batch.counts
        deviations += ones @ batch.deviations
        ivector_sum += ones @ posterior.ivectors
        ivector_moments += ones @ posterior.second_moments
        evidence += posterior.evidence
        seen += len(ones)
    return ExtractorAccumulator(
        weighted,
        cross.reshape(num_gauss, dim, rank),
        counts,
        deviations.reshape(num_gauss, dim),
        squares,
        ivector_sum,
        ivector_moments,
        *(np.array(value) for value in (seen, of_order_two, evidence)),
    )


def objective(extractor: Extractor, sums: ExtractorAccumulator) -> float:
    """Log-likelihood per frame; without order two, up to a constant."""
    variances = extractor.covariances
    residual = (
        sums.counts[:, None] * np.log(2 * np.pi * variances) + _scatter(extractor, sums) / variances
    )
    return float((sums.evidence - 0.5 * residual.sum()) / sums.counts.sum())


def update(extractor: Extractor, sums: ExtractorAccumulator) -> Extractor:
    """The M-step. Statistics of order two also update the residual variances."""
    if sums.recordings < 2:
        raise IvtkError("training needs two recordings or more; cut a long one with split-feats")
    if 0 < sums.recordings_of_order_two < sums.recordings:
        raise IvtkError("only some statistics have order two; run acc-stats with one --order")
    num_gauss, dim, rank = extractor.loadings.shape
    packing = Packing(rank)
    mean = sums.ivector_sum / sums.recordings
    covariance = packing.unpack(sums.ivector_moments) / sums.recordings - np.outer(mean, mean)
    # Minimum divergence: fold the mean and covariance of w into the model.
    values, vectors = np.linalg.eigh(covariance)
    root = (vectors * np.sqrt(np.maximum(values, _RIDGE * values[-1]))) @ vectors.T
    root, shift = root.astype(np.float32), mean.astype(np.float32)
    variances = extractor.covariances.astype(np.float32)
    loadings = np.empty_like(extractor.loadings)
    means, explained = extractor.means.copy(), np.empty((num_gauss, dim))

    def solve(c: int) -> None:
        factor = sums.weighted_moments[c].copy()
        factor[packing.diagonal] += _RIDGE * (factor[packing.diagonal].mean() + 0.1)
        if not packing.factorise(factor):
            raise IvtkError("the statistics overflow; check the scale of the features")
        cross = sums.cross_moments[c] * variances[c, :, None]
        solved = cross.copy()
        packing.solve(factor, solved)
        explained[c] = np.einsum("dr,dr->d", solved, cross)
        means[c] += solved @ shift
        np.matmul(solved, root, out=loadings[c])

    for_each_index(solve, num_gauss, rank**3 / 3 + 4 * dim * rank**2)
    covariances = extractor.covariances
    if sums.recordings_of_order_two:
        residual = _scatter(extractor, sums) - explained
        floor = _VARIANCE_FLOOR * residual.sum(axis=0) / sums.counts.sum()
        estimate = np.maximum(residual / np.maximum(sums.counts, 1)[:, None], floor)
        usable = (sums.counts >= _LEAST_VARIANCE_FRAMES)[:, None] & (estimate > 1e-3 * covariances)
        covariances = np.where(usable, estimate, covariances)
    return Extractor(loadings, means, covariances, extractor.ubm_fingerprint)


def train_extractor(
    ubm: Ubm,
    read_statistics: Callable[[Extractor], Iterable[Statistics]],
    rank: int,
    num_iters: int = 6,
    seed: int = 0,
    report: Callable[[int, float], None] | None = None,
) -> Extractor:
    """Each pass calls `read_statistics` with its model, then `report` with its objective."""
    extractor = initialise(ubm, rank, seed)
    for iteration in range(1, num_iters + 1):
        sums = accumulate(extractor, read_statistics(extractor))
        if report is not None:
            report(iteration, objective(extractor, sums))
        extractor = update(extractor, sums)
        del sums
    return extractor


def _scatter(extractor: Extractor, sums: ExtractorAccumulator) -> Array:
    """Sum of (x - m)^2 for each Gaussian and feature."""
    centred_first = sums.deviations * extractor.covariances
    scatter: Array = sums.squares - extractor.means * (
        2 * centred_first + sums.counts[:, None] * extractor.means
    )
    return scatter
