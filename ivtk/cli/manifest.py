"""A manifest's rows as scores and keys, with each file read once and dropped after its last row."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from ivtk.arrays import Array
from ivtk.cli.evaluation import align
from ivtk.cli.run import Run
from ivtk.errors import IvtkError, blame
from ivtk.evaluation.bootstrap import Bootstrap, Resampling
from ivtk.evaluation.conditions import Conditions
from ivtk.evaluation.tables import Table
from ivtk.io.lists import read_map
from ivtk.io.streams import display_name, is_pipe
from ivtk.io.trial_files import read_key, read_scores
from ivtk.io.tsv import read_tsv
from ivtk.trials import Key

T = TypeVar("T")

_FILES = ("scores", "key", "utt2cond", "baseline")


@dataclass(frozen=True)
class Row:
    source: str  # names the row in an error
    labels: list[str]
    key: Key
    bootstrap: Bootstrap | None
    scores: Array
    baseline: Array | None


class Manifest:
    def __init__(self, name: str, skip_undefined: bool = False) -> None:
        self._skip_undefined = skip_undefined
        self.name = display_name(name)
        table = Table(*read_tsv(name, ("scores", "key")))
        self.labels = [column for column in table.header if column not in (*_FILES, "condition")]
        self.has_baselines = "baseline" in table.header
        blank = dict.fromkeys((*_FILES, "condition"), "")
        self._records = [blank | record for record in table.records()]
        for number, record in enumerate(self._records, 1):
            with blame(f"{self.name}: row {number}"):
                _check(record)
        self._loaded: dict[tuple[tuple[str, ...], str], Any] = {}

    def __len__(self) -> int:
        return len(self._records)

    def rows(
        self, run: Run, key_format: str, resampling: Resampling, paired: bool
    ) -> Iterator[Row]:
        """Each row, with its baseline's scores too if `paired`."""
        records = [record if paired else record | {"baseline": ""} for record in self._records]
        uses = Counter(record[column] for record in records for column in _FILES)
        for number, record in enumerate(records, 1):
            with blame(source := f"{self.name}: row {number}"):
                row = self._row(run, record, source, key_format, resampling)
            if row is not None:
                yield row
            uses.subtract(record[column] for column in _FILES)
            for files, what in list(self._loaded):
                if not all(uses[file] for file in files):
                    del self._loaded[files, what]

    def _row(
        self,
        run: Run,
        record: Mapping[str, str],
        source: str,
        key_format: str,
        resampling: Resampling,
    ) -> Row | None:
        key_name, utt2cond, condition = record["key"], record["utt2cond"], record["condition"]
        whole = self._once((key_name,), "key", lambda: read_key(key_name, key_format))

        def subset() -> tuple[Array | slice, Key, Bootstrap | None] | None:
            if not condition:
                return slice(None), whole, resampling.of(whole)
            condition_of = self._once((utt2cond,), "map", lambda: read_map(utt2cond))
            present = {condition_of.get(test, condition) for test in whole.trials.tests}
            if self._skip_undefined and condition not in present:
                return None
            with blame(utt2cond):
                mask = Conditions.named(whole.trials, condition_of).mask(whole.trials, condition)
            key = whole.select(mask)
            return mask, key, resampling.of(key)

        def values(name: str) -> Array:
            scores = self._once((name,), "scores", lambda: read_scores(name))
            aligned = self._once(
                (name, key_name), "values", lambda: align(run, scores, name, whole)
            )
            return aligned[0][chosen]

        files = (key_name, utt2cond) if condition else (key_name,)
        if (found := self._once(files, f"condition {condition}", subset)) is None:
            run.skip(source, f"no test has the condition {condition}")
            return None
        chosen, key, bootstrap = found
        baseline = values(record["baseline"]) if record["baseline"] else None
        labels = [record[column] for column in self.labels]
        return Row(source, labels, key, bootstrap, values(record["scores"]), baseline)

    def _once(self, files: tuple[str, ...], what: str, load: Callable[[], T]) -> T:
        """Something made from these files, kept while later rows name them all."""
        if (files, what) not in self._loaded:
            self._loaded[files, what] = load()
        made: T = self._loaded[files, what]
        return made


def _check(record: Mapping[str, str]) -> None:
    if not (record["scores"] and record["key"]):
        raise IvtkError("the scores or the key is missing; name both, with tabs between cells")
    if record["condition"] and not record["utt2cond"]:
        raise IvtkError("there is a condition but no utt2cond; name the file in that column")
    if commands := [record[column] for column in _FILES if is_pipe(record[column])]:
        raise IvtkError(f"'{commands[0]}' is a command, which a manifest never runs; name a file")
