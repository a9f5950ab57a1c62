"""Splitting trials by a property of their tests: a named condition, or a range of some quality."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ivtk.arrays import Array
from ivtk.errors import IvtkError, some_of
from ivtk.trials import Trials, look_up


@dataclass(frozen=True)
class Conditions:
    names: list[str]
    of_test: Array  # an index into the names, for each test of the trials

    @classmethod
    def named(cls, trials: Trials, condition_of: Mapping[str, str]) -> "Conditions":
        """Conditions in natural order: 5, 10, 40, full."""
        conditions = look_up(condition_of, trials.tests, "condition")
        names = sorted(set(conditions), key=_natural)
        number = {name: index for index, name in enumerate(names)}
        return cls(names, np.array([number[name] for name in conditions]))

    @classmethod
    def ranges(cls, qualities: Sequence[float], most: int) -> "Conditions":
        """Up to `most` ranges with about as many tests each. Equal values stay together."""
        values, index, counts = np.unique(qualities, return_inverse=True, return_counts=True)
        group = np.arange(len(values))
        if len(values) > most:
            middles = (np.cumsum(counts) - counts / 2) / len(index)
            group = np.unique((middles * most).astype(int), return_inverse=True)[1]
        spans = [values[group == number][[0, -1]] for number in range(group[-1] + 1)]
        for digits in range(3, 18):  # as few as tell the ranges apart
            ends = [[f"{float(f'{v:.{digits}g}')}".removesuffix(".0") for v in s] for s in spans]
            names = [" to ".join(dict.fromkeys(pair)) for pair in ends]
            if len(set(names)) == len(names):
                break
        return cls(names, group[index])

    @property
    def is_scale(self) -> bool:
        """Whether the conditions are steps of one quantity, which a line may join."""
        return all(re.fullmatch(r"[-+.e0-9]+( to .*| ?s| ?dB)?|full", n) for n in self.names)

    def mask(self, trials: Trials, name: str) -> Array:
        """Which trials have this condition."""
        if name not in self.names:
            raise IvtkError(
                f"no test has the condition '{name}'; choose from {some_of(self.names)}"
            )
        mask: Array = (self.of_test == self.names.index(name))[trials.test_index]
        return mask

    def masks(self, trials: Trials) -> Iterator[tuple[str, Array]]:
        for number, name in enumerate(self.names):
            yield name, (self.of_test == number)[trials.test_index]


def _natural(name: str) -> tuple[list[str | float], str]:
    parts = re.split(r"((?:^-)?[0-9]+(?:\.[0-9]+)?)", name)
    return [float(part) if place % 2 else part for place, part in enumerate(parts)], name
