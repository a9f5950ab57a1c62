"""Trials, scores and keys, with ids coded as integers so that no loop runs over trials."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TypeVar

import numpy as np

from ivtk import limits
from ivtk.arrays import Array, blocks
from ivtk.errors import IvtkError, some_of

T = TypeVar("T")

BLOCK = 1 << 20  # trials handled at a time, to bound temporary memory
_DENSE_CELLS_PER_TRIAL = 8


class Label(IntEnum):
    TARGET = 1
    NONTARGET = 2
    KNOWN_NONTARGET = 3
    UNKNOWN_NONTARGET = 4


@dataclass(frozen=True)
class Trials:
    """Trial i is the pair (models[model_index[i]], tests[test_index[i]])."""

    models: Sequence[str]
    tests: Sequence[str]
    model_index: Array
    test_index: Array

    @classmethod
    def all_pairs(cls, models: Sequence[str], tests: Sequence[str]) -> "Trials":
        check_pairs(len(models), len(tests))
        model_index = np.tile(np.arange(len(models), dtype=np.int32), len(tests))
        test_index = np.repeat(np.arange(len(tests), dtype=np.int32), len(models))
        return cls(models, tests, model_index, test_index)

    def __len__(self) -> int:
        return len(self.model_index)

    def name(self, trial: int) -> str:
        return f"{self.models[self.model_index[trial]]} {self.tests[self.test_index[trial]]}"

    def select(self, chosen: Array | slice) -> "Trials":
        """Some of the trials, with only the ids that they use."""
        models, model_index = _compact(self.models, self.model_index[chosen])
        tests, test_index = _compact(self.tests, self.test_index[chosen])
        return Trials(models, tests, model_index, test_index)

    def check_unique(self) -> None:
        cells = self._cells(self.model_index, self.test_index)
        cells.sort()
        repeats = cells[1:][cells[1:] == cells[:-1]]
        if len(repeats):
            test, model = divmod(int(repeats[0]), len(self.models))
            raise IvtkError(
                f"the trial '{self.models[model]} {self.tests[test]}' is listed twice; remove one"
            )

    def positions_of(self, wanted: "Trials") -> Array:
        """Where each wanted trial stands among these trials, or -1."""
        models = _positions(self.models, wanted.models)
        tests = _positions(self.tests, wanted.tests)
        own = self._cells(self.model_index, self.test_index)
        size = len(self.models) * len(self.tests)
        dense = size <= _DENSE_CELLS_PER_TRIAL * len(self)
        if dense:
            table: Array = np.full(size, -1, np.int32)
            table[own] = np.arange(len(self), dtype=np.int32)
        else:
            table = np.argsort(own)
            own = own[table]
        found = np.empty(len(wanted), np.int32)
        for part in blocks(len(wanted), BLOCK):
            model, test = models[wanted.model_index[part]], tests[wanted.test_index[part]]
            known = (model >= 0) & (test >= 0)
            cells = slots = np.where(known, self._cells(model, test), 0)
            if not dense:
                slots = np.minimum(np.searchsorted(own, cells), len(own) - 1)
                known &= own[slots] == cells
            found[part] = np.where(known, table[slots], -1)
        return found

    def _cells(self, model_index: Array, test_index: Array) -> Array:
        fits = len(self.models) * len(self.tests) < 2**31
        cells: Array = test_index.astype(np.int32 if fits else np.int64)
        cells *= len(self.models)
        cells += model_index
        return cells


@dataclass(frozen=True)
class Scores:
    trials: Trials
    values: Array

    def at(self, wanted: Trials) -> Array:
        """The scores of the wanted trials, in their order. All must be present."""
        positions = self.trials.positions_of(wanted)
        missing = np.flatnonzero(positions < 0)
        if len(missing):
            names = ", ".join(f"'{wanted.name(trial)}'" for trial in missing[:3])
            raise IvtkError(
                f"{len(missing)} of {len(wanted)} trials have no score, such as {names}; "
                "score the whole list"
            )
        values: Array = self.values[positions]
        return values


@dataclass(frozen=True)
class Key:
    trials: Trials
    labels: Array  # of Label, as int8

    @property
    def is_target(self) -> Array:
        mask: Array = self.labels == Label.TARGET
        return mask

    def select(self, chosen: Array) -> "Key":
        return Key(self.trials.select(chosen), self.labels[chosen])


def check_pairs(models: int, tests: int) -> None:
    if models * tests > limits.ALL_PAIRS:
        raise IvtkError(
            f"{models} models by {tests} tests pass the limit of {limits.ALL_PAIRS} pairs; "
            "split the tests, or score a text list of just the trials"
        )


def concatenate(lists: Sequence[Trials]) -> Trials:
    """One list after another. A trial may stand in only one of them."""
    models = sorted({model for trials in lists for model in trials.models})
    tests = sorted({test for trials in lists for test in trials.tests})
    joined = Trials(
        models,
        tests,
        np.concatenate([_positions(models, part.models)[part.model_index] for part in lists]),
        np.concatenate([_positions(tests, part.tests)[part.test_index] for part in lists]),
    )
    joined.check_unique()
    return joined


def look_up(table: Mapping[str, T], ids: Sequence[str], what: str = "entry") -> list[T]:
    """The value of each id. A missing id is an error that lists them."""
    missing = [name for name in ids if name not in table]
    if missing:
        raise IvtkError(f"no {what} for {some_of(missing)}; add them, or fix the list naming them")
    return [table[name] for name in ids]


def rows_of(keys: Sequence[str], ids: Sequence[str], what: str = "vector") -> Array:
    """The position of each id among the keys."""
    return np.array(look_up({key: row for row, key in enumerate(keys)}, ids, what), np.intp)


def _positions(ids: Sequence[str], wanted: Sequence[str]) -> Array:
    position = {name: index for index, name in enumerate(ids)}
    return np.array([position.get(name, -1) for name in wanted], np.int32)


def _compact(ids: Sequence[str], index: Array) -> tuple[list[str], Array]:
    used = np.zeros(len(ids), bool)
    used[index] = True
    renumbered = np.cumsum(used, dtype=np.int32) - 1
    return [ids[i] for i in np.flatnonzero(used).tolist()], renumbered[index]
