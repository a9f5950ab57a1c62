"""Scores reduced to counts at a few thresholds, which is all that any metric needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ivtk.arrays import Array, blocks
from ivtk.errors import IvtkError
from ivtk.trials import Label

# Classes, in the order of Label.
TARGET, PLAIN, KNOWN, UNKNOWN = range(len(Label))
NONTARGETS = (PLAIN, KNOWN, UNKNOWN)

_CACHED_SCORES = 1 << 15


@dataclass(frozen=True)
class Tally:
    """One list of trials under R weightings: 1 for the list itself, more for a bootstrap."""

    thresholds: Array  # (J,), rising from -inf to +inf
    below: Array  # (classes, J, R): the weight of the scores under each threshold
    losses: Array  # (2, R): the summed log loss of the targets and of the non-targets

    def total(self, classes: Sequence[int]) -> Array:
        weight: Array = self.below[list(classes), -1].sum(axis=0)
        return weight

    def rejected(self, classes: Sequence[int]) -> Array:
        """(J, R): the share of these classes under each threshold; NaN where they have no trial."""
        below = sum((self.below[c] for c in classes[1:]), self.below[classes[0]])
        share: Array = below / np.where(below[-1] > 0, below[-1], np.nan)
        return share

    @cached_property
    def p_miss(self) -> Array:
        return self.rejected([TARGET])

    @cached_property
    def p_fa(self) -> Array:
        return 1 - self.rejected(NONTARGETS)


@dataclass(frozen=True)
class SortedScores:
    """The scores of each class, sorted."""

    classes: tuple[Array, ...]

    @classmethod
    def of(cls, values: Array, labels: Array) -> "SortedScores":
        """`labels` holds a Label for each score."""
        values = values if values.dtype == np.float32 else values.astype(np.float64, copy=False)
        classes = tuple(values[labels == int(label)] for label in Label)
        for scores in classes:
            scores.sort()
            if len(scores) and not np.isfinite(scores[[0, -1]]).all():
                raise IvtkError("a score is not finite; check the system that made it")
        if sum(map(len, classes)) != len(values):
            raise IvtkError("a label is not a value of Label; give one for each score")
        if len(classes[TARGET]) in (0, len(values)):
            absent = "non-target" if len(classes[TARGET]) else "target"
            raise IvtkError(f"there are no {absent} trials; error rates need both kinds")
        return cls(classes)

    @property
    def counts(self) -> list[int]:
        return [len(scores) for scores in self.classes]

    @cached_property
    def corners(self) -> Array:
        """The only finite thresholds that can be best: targets that come after a non-target."""
        targets = self.classes[TARGET]
        passed = self._below(targets)[list(NONTARGETS)].sum(axis=0)
        corners: Array = targets[np.diff(passed, prepend=-1) > 0]
        return corners

    @cached_property
    def losses(self) -> Array:
        sums = np.zeros((2, 1))
        for number, scores in enumerate(self.classes):
            for part in blocks(len(scores), _CACHED_SCORES):
                sums[int(number != TARGET)] += log_loss(scores[part], number == TARGET).sum()
        return sums

    def tally(self, thresholds: Sequence[float] | Array = ()) -> Tally:
        """Counts at every corner, and at these thresholds too."""
        return self.tally_only(np.concatenate([self.corners, thresholds]))

    def tally_only(self, thresholds: Sequence[float] | Array) -> Tally:
        """Counts at these thresholds alone: enough for a curve, but not for a minimum."""
        edges = np.unique(np.concatenate([[-np.inf, np.inf], thresholds]))
        return Tally(edges, self._below(edges)[:, :, None].astype(np.float64), self.losses)

    def quantiles(self, shares: Sequence[float] | Array) -> Array:
        """The scores at these shares of each class, together and sorted."""
        ranks = [(s, np.multiply(shares, len(s) - 1).round()) for s in self.classes if len(s)]
        return np.unique(np.concatenate([s[r.astype(int)] for s, r in ranks])).astype(np.float64)

    def _below(self, thresholds: Array) -> Array:
        # Rounding up to the scores' own type keeps the comparison exact, with no copy of them.
        with np.errstate(over="ignore"):
            rounded = thresholds.astype(self.classes[TARGET].dtype)
            rounded = np.where(rounded < thresholds, np.nextafter(rounded, np.inf), rounded)
        return np.array([np.searchsorted(scores, rounded) for scores in self.classes])


def class_counts(labels: Array) -> list[int]:
    return [int(np.count_nonzero(labels == int(label))) for label in Label]


def log_loss(scores: Array, is_target: Array | bool) -> Array:
    """ln(1 + e^-s) for a target and ln(1 + e^s) for a non-target, without overflow."""
    against = scores.astype(np.float64) * np.where(is_target, -1.0, 1.0)
    loss: Array = np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))
    return loss
