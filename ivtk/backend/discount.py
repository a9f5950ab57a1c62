"""Lowering the ratios of trials whose two sides share conditions that no calibration saw.

A codec, a hum or a band limit on both sides makes strangers alike. One side alone cannot.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ivtk.arrays import Array
from ivtk.backend.enrolment import Enrolment
from ivtk.backend.scoring import products
from ivtk.errors import IvtkError
from ivtk.trials import Trials

USUAL_SHARE = 0.9
SLOPE = 3.0
_RIDGE = 0.1  # of the median variance


@dataclass(frozen=True)
class Discount:
    KIND: ClassVar[str] = "discount"

    mean: Array  # (D,): of signatures in familiar conditions
    whitener: Array  # (D, D)
    frames: float  # in a typical one of those
    usual: float  # the likeness that true pairs in those conditions seldom pass
    slope: float  # nats taken off for each further `usual` of likeness

    def __post_init__(self) -> None:
        if self.whitener.shape != self.mean.shape * 2 or not min(self.usual, self.frames) > 0:
            raise IvtkError("the discount's parts do not fit together; make it again")

    def likeness(self, enrolment: Enrolment, tests: Array, trials: Trials) -> Array:
        """How far both sides stray from familiar conditions along one line, in units of `usual`."""
        for side in (enrolment.vectors, tests):
            _check_signatures(side, len(self.mean) + 1)
        left = self._straying(enrolment.average(enrolment.vectors), enrolment.sizes)
        right = self._straying(tests, np.ones(len(tests)))
        return np.abs(products(left, right, trials)) / self.usual

    def apply(self, llrs: Array, enrolment: Enrolment, tests: Array, trials: Trials) -> Array:
        """Support for the same speaker falls, at most to none. Support for different ones stays."""
        excess = self.likeness(enrolment, tests, trials) - 1
        return np.asarray(llrs - np.clip(self.slope * excess, 0, np.maximum(llrs, 0)))

    def _straying(self, signatures: Array, recordings: Array) -> Array:
        # A short recording strays by chance, so it is scaled to the noise of a typical one.
        trust = np.sqrt(np.minimum(signatures[:, -1] * recordings / self.frames, 1))
        return np.asarray((signatures[:, :-1] - self.mean) @ self.whitener * trust[:, None])


def _check_signatures(vectors: Array, size: int) -> None:
    if vectors.shape[1] != size or size < 3 or vectors[:, -1].min() < 1:
        raise IvtkError("some vectors are not signatures; give the output of compute-signature")


def train_discount(
    familiar: Array,
    enrolment: Enrolment,
    tests: Array,
    targets: Trials,
    usual_share: float = USUAL_SHARE,
    slope: float = SLOPE,
) -> Discount:
    """`familiar` holds signatures of other speakers in the conditions of the target trials."""
    _check_signatures(familiar, tests.shape[1])
    familiar, frames = familiar[:, :-1], float(np.median(familiar[:, -1]))
    mean = familiar.mean(axis=0, dtype=np.float64)
    variances, axes = np.linalg.eigh((familiar - mean).T @ (familiar - mean) / len(familiar))
    varied = variances[variances > 1e-10 * variances[-1]]
    if len(varied) < 2:
        raise IvtkError("the familiar signatures hardly vary; give those of many recordings")
    whitener = axes / np.sqrt(np.maximum(variances, 0) + _RIDGE * np.median(varied))
    parts = mean.astype(np.float32), whitener.astype(np.float32), frames
    likeness = Discount(*parts, 1.0, slope).likeness(enrolment, tests, targets)
    return Discount(*parts, float(np.quantile(likeness, usual_share)), slope)
