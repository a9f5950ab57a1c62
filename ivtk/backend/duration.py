"""Duration as noise in i-vector space (the duration paper's sections 2 and 5.3)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ivtk.arrays import Array
from ivtk.backend.scatter import Scatter
from ivtk.errors import IvtkError


@dataclass(frozen=True)
class DurationCovariance:
    KIND: ClassVar[str] = "duration covariance"

    covariance: Array  # (D, D)

    def root(self) -> Array:
        """The symmetric R with R R = covariance.

        Algorithm 2 multiplies a row by a Cholesky factor, which gives R' R and not R R'. The
        symmetric root is right from either side, and exists for a singular covariance too.
        """
        values, vectors = np.linalg.eigh(self.covariance)
        root: Array = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
        return root


def estimate_duration_covariance(
    ivectors: Array, sources: Sequence[str], per_vector: bool = False
) -> DurationCovariance:
    """Algorithm 1: the scatter of each recording's versions about their mean.

    The paper divides by the number of recordings, which gives about M - 1 times the covariance
    of one vector for M versions. `per_vector` divides by the degrees of freedom instead.
    """
    scatter = Scatter.of(ivectors, sources)
    if scatter.within_freedom == 0:
        raise IvtkError("no recording has two versions; map each cut to its source recording")
    within = (scatter.within + scatter.within.T) / 2
    recordings = np.count_nonzero(scatter.counts > 1)
    return DurationCovariance(within / (scatter.within_freedom if per_vector else recordings))


def synthesize(ivector: Array, root: Array, copies: int, rng: "np.random.Generator") -> Array:
    """Algorithm 2: one noisy copy a row."""
    if ivector.shape != root.shape[:1]:
        raise IvtkError(
            f"the record has shape {ivector.shape} and the covariance is for vectors of "
            f"{len(root)}; use i-vectors of one extractor"
        )
    return (ivector + rng.standard_normal((copies, len(root))) @ root).astype(np.float32)


def length_and_deviation(cuts: Array, sources: Array) -> tuple[float, float]:
    """Equations 1 and 2: mean squared length, and mean squared deviation a dimension."""
    cuts = cuts.astype(np.float64)
    return float(np.mean((cuts**2).sum(axis=1))), float(np.mean((cuts - sources) ** 2))
