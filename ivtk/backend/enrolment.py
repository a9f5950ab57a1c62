"""Speaker models from several enrolment vectors (the multicondition paper's sections 5 and 6)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ivtk.arrays import Array
from ivtk.backend.plda import Plda
from ivtk.backend.transform import Transform, normalize_length
from ivtk.errors import IvtkError

MODES = ("average", "score-average", "exact")


@dataclass(frozen=True)
class Enrolment:
    """The vectors of all models, one model after another."""

    vectors: Array  # (N, D)
    sizes: Array  # (M,), adding up to N
    weights: Array | None = None  # (N,): k of equation 7, at any scale
    counts: Array | None = None  # (M,): for vectors that are already means of this many

    @classmethod
    def of_single(cls, vectors: Array) -> "Enrolment":
        return cls(vectors, np.ones(len(vectors), np.intp))

    @classmethod
    def of_models(cls, models: Sequence[Array]) -> "Enrolment":
        return cls(np.concatenate(models), np.array([len(model) for model in models]))

    def average(self, rows: Array) -> Array:
        """Each model's mean of rows that stand for its vectors (equations 4 and 6)."""
        if len(rows) == len(self.sizes):
            return rows
        starts = np.cumsum(self.sizes) - self.sizes
        weights = np.ones(len(rows)) if self.weights is None else self.weights
        totals = np.add.reduceat(weights, starts)
        means: Array = np.add.reduceat(rows * weights[:, None], starts) / totals[:, None]
        return means


class PldaScorer:
    """Gives each model and each test a row, so that a score is the product of two rows."""

    def __init__(
        self,
        plda: Plda,
        enrolment: Enrolment,
        mode: str = "average",
        normalize_after: bool = False,
    ) -> None:
        if mode != "average" and normalize_after:
            raise IvtkError("normalising after averaging needs --enroll-mode average")
        if mode == "exact" and enrolment.weights is not None:
            raise IvtkError("exact scoring takes no weights; use --enroll-mode average")
        self._plda = plda
        transform = plda.transform
        if normalize_after:
            vectors = transform.finish(enrolment.average(transform.project(enrolment.vectors)))
        else:
            vectors = transform.apply(enrolment.vectors)
            if mode != "score-average":
                vectors = enrolment.average(vectors)
        # Equation 3 depends on a model's vectors only through their mean and their number.
        counts = enrolment.sizes if mode == "exact" else np.ones(len(vectors))
        counts = counts if enrolment.counts is None else enrolment.counts
        self._levels = np.union1d(counts, [1])
        self.models = plda.model_side(vectors, counts, self._levels)
        if mode == "score-average":
            self.models = enrolment.average(self.models)  # a score is linear in the model's row

    def as_models(self, vectors: Array) -> Array:
        transformed = self._plda.transform.apply(vectors)
        return self._plda.model_side(transformed, np.ones(len(vectors)), self._levels)

    def as_tests(self, vectors: Array) -> Array:
        return self._plda.test_side(self._plda.transform.apply(vectors), self._levels)


class CosineScorer:
    """The cosine of the test and the mean of the model's unit vectors."""

    def __init__(self, transform: Transform | None, enrolment: Enrolment) -> None:
        self._transform = transform
        self._dim = enrolment.vectors.shape[1]
        self.models = _unit(enrolment.average(self.as_tests(enrolment.vectors)))

    def as_tests(self, vectors: Array) -> Array:
        if vectors.shape[1] != self._dim:
            raise IvtkError(
                f"the vectors have {vectors.shape[1]} values and the enrolment has {self._dim}; "
                "use embeddings of one extractor"
            )
        return _unit(vectors if self._transform is None else self._transform.apply(vectors))

    as_models = as_tests


def _unit(vectors: Array) -> Array:
    unit: Array = normalize_length(vectors) / np.sqrt(vectors.shape[1])
    return unit
