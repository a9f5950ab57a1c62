"""Calibration, fusion and quality measure functions (the duration paper's equations 4 and 5).

llr = offset + weights . [scores of each system, model qualities, test qualities, their products]
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import ClassVar

import numpy as np

from ivtk.arrays import Array, blocks
from ivtk.errors import IvtkError
from ivtk.trials import BLOCK, Trials

DURATION = "duration"  # the quality of this name is in seconds, and enters as its logarithm


@dataclass(frozen=True)
class Evidence:
    """What a calibration weighs. Qualities follow `trials.models` and `trials.tests`."""

    trials: Trials
    scores: Sequence[Array]
    model_qualities: Mapping[str, Array] = field(default_factory=dict)
    test_qualities: Mapping[str, Array] = field(default_factory=dict)
    caps: Mapping[str, float] = field(default_factory=dict)  # past which a quality adds nothing
    cross_terms: bool = False  # each model quality times each test quality

    def qualities(self) -> list[tuple[str, Array, Array]]:
        """Each quality's name, its values, and each trial's index into them."""
        sides = (
            ("enroll", self.model_qualities, self.trials.model_index),
            ("test", self.test_qualities, self.trials.test_index),
        )
        return [
            (f"{side} {name}", np.asarray(table[name], np.float64), index)
            for side, table, index in sides
            for name in sorted(table)
        ]

    @property
    def names(self) -> tuple[str, ...]:
        scores = [f"score {number + 1}" for number in range(len(self.scores))]
        own = [name for name, _, _ in self.qualities()]
        return (*scores, *own, *(f"{own[a]} * {own[b]}" for a, b in self._pairs()))

    def _pairs(self) -> list[tuple[int, int]]:
        models, tests = len(self.model_qualities), len(self.test_qualities)
        return list(product(range(models), range(models, models + tests))) * self.cross_terms

    def terms(self, chosen: Array | slice) -> Array:
        """One row for each name, one column for each chosen trial."""
        rows = []
        for name, values, index in self.qualities():
            quality = name.partition(" ")[2]
            values = np.minimum(values, self.caps.get(quality, np.inf))
            rows.append((np.log(values) if quality == DURATION else values)[index[chosen]])
        rows += [rows[a] * rows[b] for a, b in self._pairs()]
        return np.stack([*(scores[chosen] for scores in self.scores), *rows], dtype=np.float64)


@dataclass(frozen=True)
class Calibration:
    KIND: ClassVar[str] = "calibration"

    names: tuple[str, ...]
    weights: Array
    offset: float
    # What training saw: each name's lowest and highest value, and the numbers of trials.
    ranges: Array  # (len(names), 2), less the cross terms
    targets: int
    nontargets: int
    caps: dict[str, float] = field(default_factory=dict)
    cross_terms: bool = False

    def apply(self, evidence: Evidence) -> Array:
        evidence = replace(evidence, caps=self.caps, cross_terms=self.cross_terms)
        if evidence.names != self.names:
            raise IvtkError(
                f"the calibration weighs {', '.join(self.names)} but was given "
                f"{', '.join(evidence.names)}; pass the options that it was trained with"
            )
        llrs = np.empty(len(evidence.trials), np.float32)
        for part in blocks(len(llrs), BLOCK):
            llrs[part] = self.weights @ evidence.terms(part) + self.offset
        return llrs
