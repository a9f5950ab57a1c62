"""Confidence intervals by resampling speakers, since one speaker's trials are not independent."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ivtk.arrays import Array, blocks
from ivtk.errors import IvtkError
from ivtk.evaluation.costs import Criteria
from ivtk.evaluation.metrics import COUNTS, evaluate, measure
from ivtk.evaluation.tally import SortedScores, Tally, log_loss
from ivtk.trials import BLOCK, Key, Label, Trials, look_up

_QUANTILES = (0.025, 0.975)
_MOST_WEIGHTS = 1 << 23  # speaker pairs times replicates held at a time
_MOST_COUNTS = 1 << 22  # bins times replicates held at a time


@dataclass(frozen=True)
class Estimate:
    value: float
    replicates: Array | None = None

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The paired difference of two estimates from one Bootstrap."""
        if self.replicates is None or other.replicates is None:
            return Estimate(self.value - other.value)
        return Estimate(self.value - other.value, self.replicates - other.replicates)

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The central 95% of the replicates that have every class of trial that is needed."""
        if self.replicates is None or np.isnan(self.replicates).all():
            return np.nan, np.nan
        low, high = np.quantile(self.replicates[~np.isnan(self.replicates)], _QUANTILES)
        return float(low), float(high)


@dataclass(frozen=True)
class Speakers:
    """The speaker of each model and of each test, numbered in an order that ignores line order."""

    models: Array
    tests: Array

    @property
    def count(self) -> int:
        return int(max(self.models.max(), self.tests.max())) + 1

    @classmethod
    def of(cls, key: Key, speaker_of: Mapping[str, str] | None) -> "Speakers":
        """A model that the map lacks is the speaker of its target tests, or else its own."""
        trials, targets = key.trials, np.flatnonzero(key.is_target)
        model, test = trials.model_index[targets], trials.test_index[targets]
        if speaker_of is None:
            return cls._inferred(trials, model, test)
        tests = look_up(speaker_of, trials.tests, "speaker in --spk-map")
        heard, first = np.unique(model, return_index=True)
        voices = {m: tests[t] for m, t in zip(heard.tolist(), test[first].tolist(), strict=True)}
        models = [speaker_of.get(name, voices.get(m, name)) for m, name in enumerate(trials.models)]
        speakers = cls._numbered(models, tests)
        if len(wrong := targets[speakers.models[model] != speakers.tests[test]]):
            raise IvtkError(
                f"--spk-map gives the target trial '{trials.name(wrong[0])}' two speakers; "
                "fix the map, or leave it out to infer speakers from the key"
            )
        return speakers

    @classmethod
    def _inferred(cls, trials: Trials, model: Array, test: Array) -> "Speakers":
        """Ids that are equal, or that a chain of these target trials joins, are one speaker."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        ids = cls._numbered(trials.models, trials.tests)
        ends = ids.models[model], ids.tests[test]
        links = coo_array((np.ones(len(model)), ends), (ids.count, ids.count))
        group = connected_components(links, directed=False)[1]
        return cls(group[ids.models], group[ids.tests])

    @classmethod
    def _numbered(cls, models: Sequence[str], tests: Sequence[str]) -> "Speakers":
        number = np.unique([*models, *tests], return_inverse=True)[1]
        return cls(number[: len(models)], number[len(models) :])


class Bootstrap:
    """Draws of the speakers of one key. Every system meets the same draws, so results pair up.

    A trial between speakers drawn a and b times weighs a * b; one within a speaker weighs a.
    """

    def __init__(self, key: Key, speakers: Speakers, replicates: int, seed: int) -> None:
        self.key = key
        self.speakers = speakers
        count = speakers.count
        rng = np.random.default_rng(seed)
        self._draws = rng.multinomial(count, np.full(count, 1 / count), replicates).T  # (S, R)
        # Trials of one pair of speakers share their weights, so they are kept side by side.
        pairs = speakers.models.astype(np.min_scalar_type(count**2))[key.trials.model_index]
        pairs *= count
        pairs += speakers.tests.astype(pairs.dtype)[key.trials.test_index]
        self._order = np.argsort(pairs, kind="stable").astype(np.int32)
        pairs = pairs[self._order]
        starts = np.flatnonzero(np.concatenate([[True], pairs[1:] != pairs[:-1], [True]]))
        self._starts = starts.astype(np.int32)
        self._left, self._right = np.divmod(pairs[starts[:-1]], count)

    def estimate(
        self, values: Array, names: Sequence[str], criteria: Criteria
    ) -> dict[str, Estimate]:
        """The named metrics of scores in the key's order. Counts get no replicates."""
        scores = SortedScores.of(values, self.key.labels)
        points = evaluate(scores, names, criteria)
        thresholds = scores.tally(criteria.thresholds).thresholds
        del scores
        parts = [measure(tally, names, criteria) for tally in self._tallies(values, thresholds)]
        drawn = {n: np.concatenate([part[n] for part in parts]) for n in names if n not in COUNTS}
        return {name: Estimate(points[name], drawn.get(name)) for name in names}

    def _tallies(self, values: Array, thresholds: Array) -> Iterator[Tally]:
        from scipy.sparse import csc_array

        size, pairs = len(Label) * len(thresholds), len(self._left)
        bins, losses = np.empty(len(values), np.int32), np.zeros(2 * pairs)
        for part in blocks(len(values), BLOCK):
            chosen = self._order[part]
            scores, classes = values[chosen], self.key.labels[chosen].astype(np.int32) - 1
            bins[part] = classes * len(thresholds) + np.searchsorted(thresholds, scores, "right")
            pair = np.searchsorted(self._starts, np.arange(part.start, part.stop), "right") - 1
            loss = log_loss(scores, classes == 0)
            losses += np.bincount(pair + pairs * (classes > 0), loss, 2 * pairs)
        counts = csc_array((np.ones(len(bins)), bins, self._starts.copy()), (size, pairs))
        counts.sum_duplicates()  # in place, hence the copy
        step = max(1, min(_MOST_WEIGHTS // pairs, _MOST_COUNTS // size))
        for part in blocks(self._draws.shape[1], step):
            weights = self._weights(part)
            binned = (counts @ weights).reshape(len(Label), len(thresholds), -1)
            yield Tally(thresholds, np.cumsum(binned, axis=1), losses.reshape(2, pairs) @ weights)

    def _weights(self, replicates: slice) -> Array:
        """(pairs, R)"""
        draws = self._draws[:, replicates].astype(np.float64)
        # A last row of ones stands in for the second speaker of a trial that has only one.
        draws = np.vstack([draws, np.ones(draws.shape[1])])
        right = np.where(self._left == self._right, len(draws) - 1, self._right)
        weights: Array = draws.take(self._left, axis=0)
        weights *= draws.take(right, axis=0)
        return weights


@dataclass(frozen=True)
class Resampling:
    """How intervals are made. With no replicates there are none."""

    speaker_of: Mapping[str, str] | None = None
    replicates: int = 200
    seed: int = 0

    def of(self, key: Key) -> Bootstrap | None:
        if not self.replicates:
            return None
        return Bootstrap(key, Speakers.of(key, self.speaker_of), self.replicates, self.seed)


def estimate(
    values: Array, key: Key, bootstrap: Bootstrap | None, names: Sequence[str], criteria: Criteria
) -> dict[str, Estimate]:
    """The named metrics, with replicates if there is a bootstrap."""
    if bootstrap is not None:
        return bootstrap.estimate(values, names, criteria)
    points = evaluate(SortedScores.of(values, key.labels), names, criteria)
    return {name: Estimate(value) for name, value in points.items()}
