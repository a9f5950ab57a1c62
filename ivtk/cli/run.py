"""One run of a command: its outputs, its counts and its messages."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import TYPE_CHECKING, Any, TypeVar

from ivtk.errors import NO_RECORDS, located, some_of
from ivtk.io.outputs import Output, Outputs

if TYPE_CHECKING:
    from ivtk.arrays import Array
    from ivtk.io.models import Model
    from ivtk.io.table_writer import TableWriter
    from ivtk.rows import Rows

T = TypeVar("T")

_SECONDS_BETWEEN_LOG_LINES = 30


class Run(Outputs):
    """Outputs opened through a run appear only if the command succeeds."""

    def __init__(self, name: str, options: dict[str, Any]) -> None:
        super().__init__()
        self.name = name
        self.options = options
        self.read = 0
        self.written = 0
        self.skipped = 0
        self._last_pass = 0.0
        self._tables: list[TableWriter] = []

    def log(self, message: str) -> None:
        erase_bar = "\r\033[K" if sys.stderr.isatty() else ""
        sys.stderr.write(f"{erase_bar}{self.name}: {message}\n")

    def log_pass(self, done: int, total: int, message: str) -> None:
        """A line for each pass of training, with the time left at the pace of the last one."""
        previous, self._last_pass = self._last_pass, time.monotonic()
        left = (self._last_pass - previous) * (total - done) if previous else 0
        self.log(
            f"pass {done} of {total}: {message}" + (f"; {left:.0f} s left" if left > 1 else "")
        )

    def log_counts(self) -> None:
        written = self.written + sum(map(len, self._tables))
        self.log(f"read {self.read}, wrote {written}, skipped {self.skipped}")

    def skip(self, key: str, reason: str) -> None:
        self.skipped += 1
        self.log(f"skipped {key}: {reason}")

    def unused(self, keys: Sequence[str], reason: str) -> None:
        """Count records that the user's own list leaves out."""
        if keys:
            self.skipped += len(keys)
            self.log(
                f"{self.read - len(keys)} used, {len(keys)} unused ({reason}): {some_of(keys)}"
            )

    def progress(self, items: Iterable[T], total: int | None = None) -> Iterator[T]:
        """A bar with the time left on a terminal; an occasional plain line in a log."""
        total = len(items) if isinstance(items, Sized) else total
        if sys.stderr.isatty():
            from tqdm import tqdm

            yield from tqdm(items, self.name, total, leave=False, delay=1, unit="")
            return
        started = logged = time.monotonic()
        for done, item in enumerate(items, 1):
            yield item
            if (now := time.monotonic()) - logged > _SECONDS_BETWEEN_LOG_LINES:
                logged = now
                left = (now - started) * ((total or 0) - done) / done
                self.log(f"{done} of {total} done, {left:.0f} s left" if total else f"{done} done")

    def counted(self, records: Iterable[T], name: str, total: int | None = None) -> Iterator[T]:
        """Count records as read and show progress. A source with none is an error."""
        before = self.read
        for record in self.progress(records, total):
            self.read += 1
            yield record
        if self.read == before:
            raise located(NO_RECORDS, name)

    def table(self, rspecifier: str, finite: bool = True) -> Iterator[tuple[str, Array]]:
        return _whole(self.long_table(rspecifier, finite))

    def matrices(self, rspecifier: str) -> Iterator[tuple[str, Array]]:
        return _whole(self.long_matrices(rspecifier))

    def feats(
        self, rspecifier: str, columns: int | None = None, model: str = "the first record"
    ) -> Iterator[tuple[str, Array]]:
        return _whole(self.long_feats(rspecifier, columns, model))

    def long_table(self, rspecifier: str, finite: bool = True) -> Iterator[tuple[str, Rows]]:
        """The readers named `long` leave a long record on disk."""
        from ivtk.io import tables

        records = tables.read_long_table(rspecifier, self.skip, finite)
        return self.counted(records, tables.table_name(rspecifier), table_length(rspecifier))

    def long_matrices(self, rspecifier: str) -> Iterator[tuple[str, Rows]]:
        """A table whose records must be matrices with at least one row."""
        from ivtk.io.tables import table_name

        for key, array in self.long_table(rspecifier):
            if array.ndim != 2 or array.size == 0:
                problem = "is empty; leave it out" if array.size == 0 else "is a vector"
                raise located(
                    f"a matrix is needed and this record {problem}", table_name(rspecifier), key
                )
            yield key, array

    def long_feats(
        self, rspecifier: str, columns: int | None, model: str
    ) -> Iterator[tuple[str, Rows]]:
        """Matrices that all have the same number of columns: those of `model`, if given."""
        from ivtk.io.tables import table_name

        for key, matrix in self.long_matrices(rspecifier):
            columns = columns or matrix.shape[1]
            if matrix.shape[1] != columns:
                raise located(
                    f"it has {matrix.shape[1]} columns and {model} has {columns}; "
                    "use one front end throughout",
                    table_name(rspecifier),
                    key,
                )
            yield key, matrix

    def vectors(self, rspecifier: str) -> tuple[list[str], Array]:
        """A whole table of embeddings: sorted keys, and one row for each."""
        from ivtk.io import tables

        keys, vectors = tables.read_vectors(rspecifier, self.skip)
        self.read += len(keys)
        return keys, vectors

    def writer(self, wspecifier: str, compress: bool = False) -> TableWriter:
        from ivtk.io.table_writer import TableWriter

        writer = TableWriter(self, wspecifier, compress, self.skip)
        self._tables.append(writer)
        return writer

    def save(
        self,
        output: Output,
        model: Model,
        facts: dict[str, Any] | None = None,
        depends_on: str | None = None,
    ) -> None:
        """Write a model, with this run's options and any other facts as its settings."""
        from ivtk.io.models import save_model

        save_model(output, model, self.options | (facts or {}), depends_on)
        self.written += 1


def _whole(records: Iterable[tuple[str, Rows]]) -> Iterator[tuple[str, Array]]:
    return ((key, rows[:]) for key, rows in records)


def table_length(rspecifier: str) -> int | None:
    """The number of records, where an scp file tells it cheaply."""
    from ivtk.io.specifiers import parse_rspecifier

    specifier = parse_rspecifier(rspecifier)
    if not (specifier.is_script and os.path.isfile(specifier.source)):
        return None
    with open(specifier.source, "rb") as stream:
        return sum(block.count(b"\n") for block in iter(lambda: stream.read(1 << 20), b""))
