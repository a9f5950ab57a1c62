"""The universal background model. C Gaussians, D features."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ivtk.arrays import Array, digest
from ivtk.errors import IvtkError


@dataclass(frozen=True)
class Ubm:
    KIND: ClassVar[str] = "ubm"

    weights: Array  # (C,)
    means: Array  # (C, D)
    covariances: Array  # (C, D) when diagonal; (C, D, D) when imported with full covariances

    def __post_init__(self) -> None:
        check_gaussians(self.means, self.covariances)
        if self.weights.shape != self.means.shape[:1] or not (self.weights > 0).all():
            raise IvtkError("each Gaussian needs a positive weight; train the UBM again")

    @property
    def variances(self) -> Array:
        if self.covariances.ndim == 2:
            return self.covariances
        return np.diagonal(self.covariances, axis1=1, axis2=2)

    @property
    def centre(self) -> Array:
        """The mean frame. Frames are centred on it, so that float32 keeps their spread."""
        centre: Array = (self.weights @ self.means / self.weights.sum()).astype(np.float32)
        return centre

    @property
    def fingerprint(self) -> str:
        return digest(self.weights, self.means, self.covariances)


def check_gaussians(means: Array, covariances: Array) -> None:
    shapes = (means.shape, means.shape + means.shape[1:])
    if means.ndim != 2 or means.size == 0 or covariances.shape not in shapes:
        raise IvtkError("the means and covariances differ in shape; make the model again")
    finite = np.isfinite(means).all() and np.isfinite(covariances).all()
    if not finite or not _positive_definite(covariances):
        raise IvtkError("a covariance is not finite and positive; make the model again")


def _positive_definite(covariances: Array) -> bool:
    if covariances.ndim == 2:
        return bool((covariances > 0).all())
    try:
        np.linalg.cholesky(covariances)
    except np.linalg.LinAlgError:
        return False
    return True
