"""Kaldi's parametrisation of Gaussians and of the extractor."""

from collections.abc import Sequence

import numpy as np

from ivtk.arrays import Array
from ivtk.errors import IvtkError
from ivtk.ivector.extractor import Extractor
from ivtk.ivector.ubm import Ubm


def ubm_from_kaldi(weights: Array, scaled_means: Array, precisions: Array) -> Ubm:
    """Kaldi stores precisions, diagonal or full, and the means times them."""
    precisions = precisions.astype(np.float64)
    if precisions.ndim == 2:
        return Ubm(weights.astype(np.float64), scaled_means / precisions, 1 / precisions)
    covariances = np.linalg.inv(precisions)
    return Ubm(
        weights.astype(np.float64), (covariances @ scaled_means[..., None])[..., 0], covariances
    )


def ubm_to_kaldi(ubm: Ubm) -> tuple[Array, Array]:
    """The scaled means and the precisions."""
    if ubm.covariances.ndim == 2:
        return ubm.means / ubm.covariances, 1 / ubm.covariances
    precisions = np.linalg.inv(ubm.covariances)
    return (precisions @ ubm.means[..., None])[..., 0], precisions


def extractor_from_kaldi(
    projections: Sequence[Array], precisions: Array, prior_offset: float, ubm: Ubm
) -> Extractor:
    """Kaldi has no means: its w has the prior mean (offset, 0, ...), taken off again on output."""
    loadings = np.array(projections, np.float32)
    if loadings.shape[:2] != ubm.means.shape:
        raise IvtkError("its Gaussians or features differ from the UBM's; give the matching --ubm")
    means = prior_offset * np.array([projection[:, 0] for projection in projections], np.float64)
    return Extractor(loadings, means, np.linalg.inv(precisions), ubm.fingerprint)
