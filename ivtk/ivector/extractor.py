"""The total variability model: Gaussian c of a recording has the mean m_c + T_c w, w ~ N(0, I).

C Gaussians, D features, rank R, batches of B recordings.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar

import numpy as np

from ivtk import parallel
from ivtk.arrays import Array, blocks
from ivtk.errors import IvtkError
from ivtk.ivector.packed import Packing
from ivtk.ivector.products import for_each_index, multiply
from ivtk.ivector.statistics import Statistics
from ivtk.ivector.ubm import check_gaussians

_BATCH_BYTES = 768 << 20
_MOST_PER_BATCH = 1024
_TERM_BYTES = 128 << 20
_SPREAD_BYTES = 4 << 20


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
class Batch:
    """Statistics as dense rows, which the next batch overwrites."""

    counts: Array  # (B, C)
    deviations: Array  # (B, C D): inverse(covariance) (first - count * mean)


@dataclass(frozen=True)
class Posterior:
    """The posterior of w for a batch."""

    ivectors: Array  # (B, R)
    second_moments: Array  # (B, R (R + 1) / 2): packed E[w w'], if asked for; soon overwritten
    evidence: float  # the part of the log-likelihood that depends on T


def _batch_size(num_gauss: int, dim: int, rank: int) -> int:
    fitting = _BATCH_BYTES // (4 * (num_gauss * dim + rank * (rank + 1) // 2))
    return min(max(fitting, 64), _MOST_PER_BATCH)


def _terms_held(num_gauss: int, rank: int) -> int:
    parts = -(-2 * num_gauss * rank * (rank + 1) // _TERM_BYTES)
    return -(-num_gauss // parts)


def projector_bytes(num_gauss: int, dim: int, rank: int) -> int:
    """The most memory that a projector takes if it does not keep its terms."""
    packed = rank * (rank + 1) // 2
    batch = _batch_size(num_gauss, dim, rank) * (packed + num_gauss * (dim + 1))
    return 4 * (_terms_held(num_gauss, rank) * packed + batch)


class Projector:
    """An extractor made ready for use. One thread at a time may use it.

    The terms T_c' inverse(covariance_c) T_c are several times the model's size. Keeping them
    makes many small calls quick. Otherwise each large batch forms them again, a part at a time.
    """

    def __init__(self, extractor: Extractor, keep_terms: bool = True) -> None:
        self.extractor = extractor
        num_gauss, dim, rank = extractor.loadings.shape
        self.packing = Packing(rank)
        self._means = extractor.means.astype(np.float32)
        self._diagonal = extractor.covariances.ndim == 2
        if self._diagonal:
            self._precisions = (1 / extractor.covariances).astype(np.float32)
            self._roots = np.sqrt(self._precisions)[:, :, None]
        else:
            precisions = np.linalg.inv(extractor.covariances)
            self._precisions = precisions.astype(np.float32)
            self._roots = np.linalg.cholesky(precisions).transpose(0, 2, 1).astype(np.float32)
        held = num_gauss if keep_terms else _terms_held(num_gauss, rank)
        self._terms = np.empty((held, self.packing.size), np.float32)
        self._terms_part: slice | None = None
        size = _batch_size(num_gauss, dim, rank)
        self._counts = np.empty((size, num_gauss), np.float32)
        self._deviations = np.empty((size, num_gauss, dim), np.float32)
        self._matrices = np.empty((size, self.packing.size), np.float32)

    def extract(self, recordings: Iterable[Statistics]) -> Array:
        """One i-vector a row."""
        return np.concatenate([self.infer(batch).ivectors for batch in self.batches(recordings)])

    def batches(self, recordings: Iterable[Statistics]) -> Iterator[Batch]:
        remaining = iter(recordings)
        while True:
            numbered = enumerate(islice(remaining, len(self._counts)))
            groups = parallel.batched(numbered, lambda _: self._means.nbytes, _SPREAD_BYTES)
            size = sum(parallel.ordered_map(self._spread, groups))
            if not size:
                return
            deviations = self._deviations[:size]
            if not self._diagonal:
                self._apply_full_precisions(deviations)
            yield Batch(self._counts[:size], deviations.reshape(size, -1))

    def infer(self, batch: Batch, second_moments: bool = False) -> Posterior:
        packing, rank, size = self.packing, self.extractor.rank, len(batch.counts)
        linear = np.empty((size, rank), np.float32)
        multiply(batch.deviations, self.extractor.loadings.reshape(-1, rank), linear)
        matrices = self._matrices[:size]
        for part in blocks(len(self._means), len(self._terms)):
            multiply(batch.counts[:, part], self._terms_of(part), matrices, add=part.start > 0)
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
                packing.gram(matrix, ivector, add=True)

        for_each_index(solve, size, rank**3 / 3)
        if not np.isfinite(ivectors).all():
            raise IvtkError("an i-vector overflows; check the scale of the features")
        evidence = (0.5 * linear * ivectors - np.log(pivots)).sum(dtype=np.float64)
        return Posterior(ivectors, matrices, float(evidence))

    def _terms_of(self, part: slice) -> Array:
        loadings, roots = self.extractor.loadings[part], self._roots[part]
        if part != self._terms_part:
            self._terms_part = None
            whiten = np.multiply if self._diagonal else np.matmul
            for_each_index(
                lambda c: self.packing.gram(self._terms[c], whiten(roots[c], loadings[c])),
                len(loadings),
                loadings[0].size * self.extractor.rank,
            )
            self._terms_part = part
        return self._terms[: len(loadings)]

    def _spread(self, group: list[tuple[int, Statistics]]) -> int:
        """Fill the batch's consecutive rows of these numbers, and count them."""
        rows = slice(group[0][0], group[-1][0] + 1)
        counts, deviations = self._counts[rows], self._deviations[rows]
        counts.fill(0)
        deviations.fill(0)
        for row, (_, statistics) in enumerate(group):
            self.extractor.check(statistics)
            counts[row][statistics.gaussians] = statistics.counts
            deviations[row][statistics.gaussians] = statistics.first
        deviations -= np.einsum("bc,cd->bcd", counts, self._means)
        if self._diagonal:
            deviations *= self._precisions
        return len(group)

    def _apply_full_precisions(self, deviations: Array) -> None:
        for_each_index(
            lambda c: np.copyto(deviations[:, c], deviations[:, c] @ self._precisions[c]),
            len(self._means),
            len(deviations) * self._precisions[0].size,
        )
