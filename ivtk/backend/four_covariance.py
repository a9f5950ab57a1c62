"""Four-covariance PLDA: long enrolments against short tests.

Each duration has its own mean and its own between- and within-speaker covariances, and one
speaker's two factors are correlated instead of equal. K is the dimension after the transform.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ivtk.arrays import Array
from ivtk.backend.enrolment import Enrolment
from ivtk.backend.plda import Plda
from ivtk.backend.plda_training import PldaOptions, train_plda
from ivtk.backend.scatter import Scatter, scarcity, shrunk, whitener
from ivtk.backend.transform import Transform
from ivtk.errors import IvtkError


@dataclass(frozen=True)
class FourCovariance:
    """In its side's basis a vector is N(0, I), and a speaker's two sides correlate axis by axis."""

    KIND: ClassVar[str] = "four-covariance"

    transform: Transform
    means: Array  # (2, K): long, then short
    bases: Array  # (2, K, K)
    correlations: Array  # (K,), below 1

    def __post_init__(self) -> None:
        dim = len(self.transform.matrix)
        shapes = (self.means.shape, self.bases.shape, self.correlations.shape)
        if shapes != ((2, dim), (2, dim, dim), (dim,)) or not (abs(self.correlations) < 1).all():
            raise IvtkError("the model's parts do not fit each other; make it again")

    @classmethod
    def from_sides(cls, long: Plda, short: Plda, cross: Array) -> "FourCovariance":
        """`cross` (K, K) is the covariance of one speaker's long and short vectors."""
        first, second = (whitener(np.add(*side.covariances())) for side in (long, short))
        left, correlations, right = np.linalg.svd(first @ cross @ second)
        bases = np.stack([left.T @ first, right @ second])
        return cls(long.transform, np.stack([long.mean, short.mean]), bases, correlations)

    def model_side(self, vectors: Array) -> Array:
        """Rows whose products with `test_side`'s are log-likelihood ratios."""
        diagonal, rho = (vectors - self.means[0]) @ self.bases[0].T, self.correlations
        constant = self._quadratic(diagonal) - 0.5 * np.log1p(-(rho**2)).sum()
        return np.column_stack([diagonal * rho / (1 - rho**2), constant, np.ones(len(vectors))])

    def test_side(self, vectors: Array) -> Array:
        diagonal = (vectors - self.means[1]) @ self.bases[1].T
        return np.column_stack([diagonal, np.ones(len(vectors)), self._quadratic(diagonal)])

    def _quadratic(self, diagonal: Array) -> Array:
        squares = self.correlations**2
        terms: Array = diagonal**2 @ (-0.5 * squares / (1 - squares))
        return terms


class FourCovarianceScorer:
    """A model is the mean of its transformed vectors, and stands on the long side."""

    def __init__(self, model: FourCovariance, enrolment: Enrolment) -> None:
        self._model = model
        self.models = model.model_side(enrolment.average(model.transform.apply(enrolment.vectors)))

    def as_models(self, vectors: Array) -> Array:
        return self._model.model_side(self._model.transform.apply(vectors))

    def as_tests(self, vectors: Array) -> Array:
        return self._model.test_side(self._model.transform.apply(vectors))


def train_four_covariance(
    long: tuple[Array, Sequence[str]],
    short: tuple[Array, Sequence[str]],
    transform: Transform,
    options: PldaOptions | None = None,
) -> FourCovariance:
    """Each side is its vectors and their speakers. Speakers on both sides link the two."""
    shared = sorted(set(long[1]) & set(short[1]))
    if len(shared) < 2:
        raise IvtkError("fewer than two speakers have long and short vectors; use one set of ids")
    sides = [train_plda(*side, transform, options) for side in (long, short)]
    betweens = [side.covariances()[0] for side in sides]
    factors = []
    for (vectors, speakers), between in zip((long, short), betweens, strict=True):
        row = {speaker: number for number, speaker in enumerate(dict.fromkeys(speakers))}
        means = Scatter.of(transform.apply(vectors), speakers).means[[row[s] for s in shared]]
        factors.append((means - means.mean(axis=0)) @ whitener(between))
    # The correlation of the two whitened factors. No true one has a singular value above 1.
    left, values, right = np.linalg.svd(factors[0].T @ factors[1] / (len(shared) - 1))
    link = (left * np.minimum(values, 1)) @ right
    link = shrunk(link, scarcity(len(link), len(shared) - 1))
    first, second = (between @ whitener(between) for between in betweens)  # square roots
    return FourCovariance.from_sides(sides[0], sides[1], first @ link @ second)
