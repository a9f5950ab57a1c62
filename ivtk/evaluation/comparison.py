"""Several systems on the same trials: their metrics overall and in groups of tests."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ivtk.arrays import Array
from ivtk.evaluation.bootstrap import Estimate, Resampling, estimate
from ivtk.evaluation.conditions import Conditions
from ivtk.evaluation.costs import Criteria
from ivtk.evaluation.metrics import PRIMARY, primary_fault
from ivtk.evaluation.tally import TARGET, SortedScores, class_counts
from ivtk.trials import Key


@dataclass(frozen=True)
class System:
    name: str
    values: Array  # in the key's order
    unused: int = 0  # scores that the key does not list


@dataclass(frozen=True)
class Results:
    """The metrics of each system on one group of trials; NaN where it lacks a class of trial."""

    name: str
    counts: list[int]
    systems: list[dict[str, Estimate]]
    speakers: int | None  # how many were resampled

    @property
    def targets(self) -> int:
        return self.counts[TARGET]

    @property
    def nontargets(self) -> int:
        return sum(self.counts) - self.targets


@dataclass(frozen=True)
class Comparison:
    key: Key
    systems: Sequence[System]
    ordered: Sequence[tuple[str, SortedScores]]

    @classmethod
    def of(cls, key: Key, systems: Sequence[System]) -> "Comparison":
        return cls(key, systems, [(s.name, SortedScores.of(s.values, key.labels)) for s in systems])

    def results(self, names: Sequence[str], criteria: Criteria, resampling: Resampling) -> Results:
        return self._results("all", self.key, slice(None), names, criteria, resampling)

    def results_by(
        self, groups: Conditions, names: Sequence[str], criteria: Criteria, resampling: Resampling
    ) -> list[Results]:
        return [
            self._results(group, self.key.select(mask), mask, names, criteria, resampling)
            for group, mask in groups.masks(self.key.trials)
        ]

    def main_by(self, groups: Conditions) -> list[tuple[str, SortedScores]]:
        """The first system's scores in each group that has targets and non-targets."""
        return [
            (group, SortedScores.of(self.systems[0].values[mask], self.key.labels[mask]))
            for group, mask in groups.masks(self.key.trials)
            if _has_both(class_counts(self.key.labels[mask]))
        ]

    def _results(
        self,
        group: str,
        key: Key,
        chosen: Array | slice,
        names: Sequence[str],
        criteria: Criteria,
        resampling: Resampling,
    ) -> Results:
        counts = class_counts(key.labels)
        blank = dict.fromkeys(names, Estimate(np.nan))
        if not _has_both(counts):
            return Results(group, counts, [blank] * len(self.systems), None)
        if primary_fault(counts, criteria.p_known):
            names = [name for name in names if name not in PRIMARY]
        bootstrap = resampling.of(key)
        found = [
            blank | estimate(system.values[chosen], key, bootstrap, names, criteria)
            for system in self.systems
        ]
        return Results(group, counts, found, bootstrap.speakers.count if bootstrap else None)


def series(
    systems: Sequence[System], groups: Sequence[Results], metric: str
) -> list[tuple[str, list[Estimate]]]:
    """Each system's name, and its value of one metric in each group."""
    return [(s.name, [g.systems[i][metric] for g in groups]) for i, s in enumerate(systems)]


def _has_both(counts: Sequence[int]) -> bool:
    return 0 < counts[TARGET] < sum(counts)
