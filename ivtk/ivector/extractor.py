"""The total variability model: Gaussian c of a recording has the mean m_c + T_c w, w ~ N(0, I).

C Gaussians, D features, rank R, batches of B recordings.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar, TypeVar

import numpy as np

from ivtk.arrays import Array
from ivtk.errors import IvtkError
from ivtk.ivector.packed import Packing
from ivtk.ivector.products import for_each_index, multiply
from ivtk.ivector.statistics import Statistics
from ivtk.ivector.ubm import check_gaussians

T = TypeVar("T")

_BATCH_BYTES = 200 << 20
_MOST_PER_BATCH = 512


@dataclass(frozen=True)
class Extractor:
    """Its means and covariances are its own: the UBM only aligns the frames."""

    KIND: ClassVar[str] = "extractor"

    loadings: Array  # T: (C, D, R), float32
    means: Array  # (C, D)
    covariances: Array  # (C, D), or (C, D, D) when imported from Kaldi
    ubm_fingerprint: str

    def __post_init__(self) -> None:
        check_gaussians(self.means, self.covariances)
        if self.loadings.shape[:-1] != self.means.shape or self.loadings.size == 0:
            raise IvtkError("the loadings and means differ in shape; make the model again")

    @property
    def rank(self) -> int:
        return int(self.loadings.shape[2])

    def check(self, statistics: Statistics) -> None:
        num_gauss, dim = self.means.shape
        if (
            statistics.ubm_fingerprint != self.ubm_fingerprint
            or statistics.first.shape[1] != dim
            or statistics.gaussians[-1] >= num_gauss
        ):
            raise IvtkError(
                f"the statistics come from another UBM ({statistics.ubm_fingerprint}, not "
                f"{self.ubm_fingerprint}); run acc-stats with the matching UBM"
            )


@dataclass(frozen=True)
class Posterior:
    """The posterior of w for a batch. All but the i-vectors is overwritten by the next batch."""

    ivectors: Array  # (B, R)
    counts: Array  # (B, C)
    deviations: Array  # (B, C D): inverse(covariance) (first - count * mean)
    second_moments: Array  # (B, R (R + 1) / 2): packed E[w w'], if it was asked for
    evidence: float  # the part of the log-likelihood that depends on T


def batch_size(num_gauss: int, dim: int, rank: int) -> int:
    fitting = _BATCH_BYTES // (4 * (num_gauss * dim + rank * (rank + 1) // 2))
    return min(max(fitting, 32), _MOST_PER_BATCH)


class Projector:
    """An extractor made ready for use: T_c' inverse(covariance_c) T_c is formed once."""

    def __init__(self, extractor: Extractor) -> None:
        self.extractor = extractor
        num_gauss, dim, rank = extractor.loadings.shape
        self.packing = Packing(rank)
        self.batch_size = batch_size(num_gauss, dim, rank)
        self._means = extractor.means.astype(np.float32)
        self._diagonal = extractor.covariances.ndim == 2
        if self._diagonal:
            self._precisions = (1 / extractor.covariances).astype(np.float32)
            roots = np.sqrt(self._precisions)[:, :, None]
        else:
            precisions = np.linalg.inv(extractor.covariances)
            self._precisions = precisions.astype(np.float32)
            roots = np.linalg.cholesky(precisions).transpose(0, 2, 1).astype(np.float32)
        whiten = np.multiply if self._diagonal else np.matmul
        self._terms = np.zeros((num_gauss, self.packing.size), np.float32)
        for_each_index(
            lambda c: self.packing.add_gram(
                self._terms[c], whiten(roots[c], extractor.loadings[c])
            ),
            num_gauss,
            dim * rank**2,
        )
        self._deviations = np.empty((self.batch_size, num_gauss, dim), np.float32)
        self._matrices = np.empty((self.batch_size, self.packing.size), np.float32)

    def batches(self, items: Iterable[T]) -> Iterator[list[T]]:
        remaining = iter(items)
        while batch := list(islice(remaining, self.batch_size)):
            yield batch
            batch.clear()  # so that two batches are never held at once

    def extract(self, recordings: Iterable[Statistics]) -> Array:
        """One i-vector a row."""
        return np.concatenate([self.infer(batch).ivectors for batch in self.batches(recordings)])

    def infer(self, batch: Sequence[Statistics], second_moments: bool = False) -> Posterior:
        """At most `batch_size` recordings. One thread at a time may call this."""
        packing, rank = self.packing, self.extractor.rank
        counts, deviations = self._spread(batch)
        linear = np.empty((len(batch), rank), np.float32)
        multiply(deviations, self.extractor.loadings.reshape(-1, rank), linear)
        matrices = self._matrices[: len(batch)]
        multiply(counts, self._terms, matrices)
        matrices[:, packing.diagonal] += 1
        ivectors, pivots = linear.copy(), np.ones_like(linear)

        def solve(b: int) -> None:
            matrix, ivector = matrices[b], ivectors[b : b + 1]
            if not packing.factorise(matrix):
                ivector[:] = np.nan
            packing.solve(matrix, ivector)
            if second_moments:
                pivots[b] = matrix[packing.diagonal]
                packing.invert(matrix)
                packing.add_gram(matrix, ivector)

        for_each_index(solve, len(batch), rank**3 / 3)
        if not np.isfinite(ivectors).all():
            raise IvtkError("an i-vector overflows; check the scale of the features")
        evidence = (0.5 * linear * ivectors - np.log(pivots)).sum(dtype=np.float64)
        return Posterior(ivectors, counts, deviations, matrices, float(evidence))

    def _spread(self, batch: Sequence[Statistics]) -> tuple[Array, Array]:
        counts = np.zeros((len(batch), len(self._means)), np.float32)
        deviations = self._deviations[: len(batch)]

        def spread(b: int) -> None:
            statistics = batch[b]
            self.extractor.check(statistics)
            counts[b, statistics.gaussians] = statistics.counts
            row = deviations[b]
            row.fill(0)
            row[statistics.gaussians] = statistics.first
            row -= counts[b, :, None] * self._means
            if self._diagonal:
                row *= self._precisions

        for_each_index(spread, len(batch), 50 * self._means.size)
        if not self._diagonal:
            for_each_index(
                lambda c: np.copyto(deviations[:, c], deviations[:, c] @ self._precisions[c]),
                len(self._means),
                len(batch) * self._precisions[0].size,
            )
        return counts, deviations.reshape(len(batch), -1)
