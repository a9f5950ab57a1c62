"""A recording as the shifts of all the UBM's means, with no subspace to train.

C Gaussians, D features. Where training speakers are few, a total variability space keeps too
little of a new voice; a supervector keeps all of it.
"""

import numpy as np

from ivtk.arrays import Array
from ivtk.errors import IvtkError
from ivtk.ivector.statistics import Statistics
from ivtk.ivector.ubm import Ubm

RELEVANCE = 1.0


class SupervectorExtractor:
    """Statistics to unit vectors of C D values, for one UBM."""

    def __init__(self, ubm: Ubm, relevance: float = RELEVANCE) -> None:
        self._fingerprint = ubm.fingerprint
        self._means = ubm.means.astype(np.float32)
        self._scales = (ubm.variances**-0.5).astype(np.float32)
        self._relevance = relevance

    def __call__(self, statistics: Statistics) -> Array:
        """(first - count mean) / sqrt(variance (count + relevance)), then length-normalised.

        Dividing by the root of the count gives the sampling noise of every Gaussian the same
        size, so that rare sounds cannot dominate a short recording.
        """
        rows, counts = statistics.gaussians, statistics.counts[:, None]
        if (
            statistics.ubm_fingerprint != self._fingerprint
            or statistics.first.shape[1] != self._means.shape[1]
            or rows[-1] >= len(self._means)
        ):
            raise IvtkError("the statistics come from another UBM; run acc-stats with this one")
        shifts = np.zeros_like(self._means)
        deviations = (statistics.first - counts * self._means[rows]) * self._scales[rows]
        shifts[rows] = deviations / np.sqrt(counts + self._relevance)
        unit: Array = shifts.ravel() / (np.linalg.norm(shifts) or 1)
        return unit
