"""Nuisance attribute projection (NAP), for vectors too long to hold their covariance.

N vectors of D values, R nuisance directions. The within-speaker covariance is taken as R strong
directions over an isotropic floor, so whitening it only has to shrink those R directions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ivtk.arrays import Array
from ivtk.backend.scatter import group_numbers, leading
from ivtk.errors import IvtkError
from ivtk.ivector.products import multiply

STRENGTH = 1.5
_SPARE_DIRECTIONS = 30
_POWER_STEPS = 3
_NULL_VARIANCE = 1e-6  # of the largest: float32 products resolve no less


@dataclass(frozen=True)
class Nap:
    KIND: ClassVar[str] = "nap"

    mean: Array  # (D,)
    directions: Array  # (R, D), orthonormal
    gains: Array  # (R,): the share that is left of each direction

    def __post_init__(self) -> None:
        if self.directions.shape != self.gains.shape + self.mean.shape:
            raise IvtkError("the projection's parts differ in dimension; make it again")

    def apply(self, vectors: Array) -> Array:
        """Centre each row, shrink its nuisance directions, and scale it to length 1."""
        if vectors.shape[1] != len(self.mean):
            raise IvtkError(
                f"the vectors have {vectors.shape[1]} values and the model takes "
                f"{len(self.mean)}; use embeddings of the kind that it was trained on"
            )
        result: Array = vectors.astype(np.float32, copy=False) - self.mean
        nuisance = _product(result, self.directions.T) * (self.gains - 1)
        result += _product(nuisance, self.directions)
        lengths = np.linalg.norm(result, axis=1, keepdims=True)
        result /= np.where(lengths > 0, lengths, 1)
        return result


def train_nap(
    vectors: Array,
    speakers: Sequence[str] | Array,
    rank: int,
    strength: float = STRENGTH,
    seed: int = 0,
) -> Nap:
    """A direction of variance v keeps (floor / v) ** (strength / 2) of its length.

    The floor is the variance of the first direction past `rank`. Strength 1 is WCCN, and a large
    one removes the directions outright. More than 1 allows for new sessions, which differ by more
    than the copies of a training recording do.
    """
    group = group_numbers(speakers)
    residuals = vectors.astype(np.float32)
    order = np.argsort(group, kind="stable")
    for rows in np.split(order, np.cumsum(np.bincount(group))[:-1]):
        residuals[rows] -= residuals[rows].mean(axis=0)
    variances, directions = _principal_axes(residuals, rank + 1, np.random.default_rng(seed))
    found = np.count_nonzero(variances > _NULL_VARIANCE * variances[0])
    if found <= rank:
        raise IvtkError(
            f"the vectors vary within speakers in only {found} directions, and rank {rank} needs "
            "more; lower --rank, or add recordings or augmented copies"
        )
    gains = (variances[rank] / variances[:rank]) ** (strength / 2)
    mean = vectors.mean(axis=0, dtype=np.float64)
    return Nap(*(part.astype(np.float32) for part in (mean, directions[:rank], gains)))


def _principal_axes(rows: Array, count: int, rng: "np.random.Generator") -> tuple[Array, Array]:
    """The top eigenvalues and vectors (as rows) of rows' rows, by randomised subspace iteration."""
    width = min(count + _SPARE_DIRECTIONS, rows.shape[1])
    basis: Array = rng.standard_normal((rows.shape[1], width), np.float32)
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(_product(rows.T, _product(rows, basis)))[0]
    inside = _product(rows, basis).astype(np.float64)
    variances, rotation = leading(inside.T @ inside, count)
    return variances, rotation.T @ basis.T


def _product(left: Array, right: Array) -> Array:
    result = np.empty((len(left), right.shape[1]), np.float32)
    multiply(left, right, result)
    return result
