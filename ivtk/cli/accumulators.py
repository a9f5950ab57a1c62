"""Accumulator files: which records and which job each one covers, and their checked sum."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ivtk.arrays import Array, key_hash
from ivtk.cli.command import Shard
from ivtk.cli.run import Run
from ivtk.errors import IvtkError, located, some_of
from ivtk.io import models
from ivtk.io.outputs import Output

T = TypeVar("T")
M = TypeVar("M", bound=models.Model)

_KEYS = "key_hashes"


class KeyLog:
    """Remembers the records that pass through it."""

    def __init__(self) -> None:
        self._hashes: list[int] = []

    def values_of(self, records: Iterable[tuple[str, T]]) -> Iterator[T]:
        for key, value in records:
            self._hashes.append(key_hash(key))
            yield value

    def save(
        self, output: Output, sums: models.Model, model: models.Header, shard: Shard | None
    ) -> None:
        fields = models.fields_of(sums) | {_KEYS: np.array(self._hashes, np.uint64)}
        settings = {"shards": [list(shard)] if shard else []}
        models.save_fields(output, sums.KIND, fields, settings, model.hash)


@dataclass(frozen=True)
class Sum:
    header: models.Header
    arrays: dict[str, Array]
    shards: list[Any]

    def save(self, output: Output) -> None:
        settings = {"shards": self.shards}
        models.save_fields(output, self.header.kind, self.arrays, settings, self.header.depends_on)


def sum_accumulators(
    run: Run, names: Sequence[str], model: tuple[str, models.Header] | None = None
) -> Sum:
    """Add the files one at a time, refusing stale, repeated and missing ones."""
    total: dict[str, Array] = {}
    shards: list[Any] = []
    for name in run.counted(names, "accumulators", len(names)):
        header, arrays = models.read_model_file(name)
        if _KEYS not in arrays:
            raise located(f"this is a {header.kind}, not an accumulator; check the arguments", name)
        if not total:
            first = header
        origin, expected = (model[0], model[1].hash) if model else (names[0], first.depends_on)
        if header.depends_on != expected or header.kind != first.kind:
            raise located(
                f"it is stale, being made with another model than {origin}; rerun its job", name
            )
        keys = arrays.pop(_KEYS)
        if total:
            if np.isin(keys, total[_KEYS]).any():
                raise located("it repeats records of an earlier accumulator; list each once", name)
            for field, array in arrays.items():
                total[field] += array
            keys = np.concatenate([total[_KEYS], keys])
        total = (total or arrays) | {_KEYS: keys}
        shards += header.settings["shards"]
        del arrays
    _check_complete(shards)
    return Sum(first, total, shards)


def load_sum(run: Run, names: Sequence[str], kind: type[M], model: tuple[str, models.Header]) -> M:
    """The checked sum of the accumulators that were made with `model`."""
    total = sum_accumulators(run, names, model)
    return models.build_model(names[0], kind, total.header, total.arrays)


def _check_complete(shards: list[Any]) -> None:
    for count in {count for _, count in shards}:
        present = sorted(job for job, _ in shards)
        if missing := sorted(set(range(1, count + 1)) - set(present)):
            raise IvtkError(
                f"the accumulators of jobs {some_of(missing)} of {count} are missing; "
                "rerun those jobs and list them"
            )
        if len(present) != count:
            raise IvtkError("the accumulators come from different splits; rerun all the jobs")
