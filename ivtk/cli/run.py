"""One run of a command: its outputs, its counts and its messages."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from typing import TYPE_CHECKING, Any, TypeVar

from ivtk import parallel
from ivtk.errors import NO_RECORDS, IvtkError, located, some_of
from ivtk.io.outputs import Output, Outputs

if TYPE_CHECKING:
    from ivtk.arrays import Array
    from ivtk.io.models import Model
    from ivtk.io.table_writer import TableWriter

T = TypeVar("T")
U = TypeVar("U")

_SECONDS_BETWEEN_LOG_LINES = 30
_BATCH_BYTES = 1 << 20
# Below this, a record's work is mostly interpreter time, and threads only fight over the GIL.
_THREADED_RECORD_BYTES = 24 << 10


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
        from ivtk.io import tables

        records = tables.read_table(rspecifier, self.skip, finite)
        return self.counted(records, tables.table_name(rspecifier), table_length(rspecifier))

    def matrices(self, rspecifier: str) -> Iterator[tuple[str, Array]]:
        """A table whose records must be matrices with at least one row."""
        from ivtk.io.tables import table_name

        for key, array in self.table(rspecifier):
            if array.ndim != 2 or array.size == 0:
                problem = "is empty; leave it out" if array.size == 0 else "is a vector"
                raise located(
                    f"a matrix is needed and this record {problem}", table_name(rspecifier), key
                )
            yield key, array

    def feats(
        self, rspecifier: str, columns: int | None = None, model: str = "the first record"
    ) -> Iterator[tuple[str, Array]]:
        """Matrices that all have the same number of columns: those of `model`, if given."""
        from ivtk.io.tables import table_name

        for key, matrix in self.matrices(rspecifier):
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

    def map_records(
        self,
        function: Callable[[str, T], U],
        records: Iterable[tuple[str, T]],
        source: str,
        size_of: Callable[[T], float] = lambda value: getattr(value, "nbytes", _BATCH_BYTES),
    ) -> Iterator[tuple[str, U]]:
        """The per-key loop: `function` on all threads, in order, with errors naming the key."""

        def apply(batch: list[tuple[str, T]]) -> list[tuple[str, U]]:
            results = []
            for key, value in batch:
                try:
                    results.append((key, function(key, value)))
                except IvtkError as error:
                    raise located(error, source, key) from None
            return results

        def size(record: tuple[str, T]) -> float:
            return size_of(record[1]) + 200

        batches = parallel.batched(records, size, _BATCH_BYTES)
        first = next(batches, [])
        yield from apply(first)
        small = sum(map(size, first)) < _THREADED_RECORD_BYTES * len(first)
        for results in map(apply, batches) if small else parallel.ordered_map(apply, batches):
            yield from results

    def transform_matrices(
        self, function: Callable[[Array], Array], rspecifier: str, wspecifier: str
    ) -> None:
        """The whole body of a command that maps each matrix to an array."""
        from ivtk.io.tables import table_name

        writer = self.writer(wspecifier)
        for key, record in self.map_records(
            lambda _, matrix: writer.encode(function(matrix)),
            self.matrices(rspecifier),
            table_name(rspecifier),
        ):
            writer.write_encoded(key, record)


def table_length(rspecifier: str) -> int | None:
    """The number of records, where an scp file tells it cheaply."""
    from ivtk.io.specifiers import parse_rspecifier

    specifier = parse_rspecifier(rspecifier)
    if not (specifier.is_script and os.path.isfile(specifier.source)):
        return None
    with open(specifier.source, "rb") as stream:
        return sum(block.count(b"\n") for block in iter(lambda: stream.read(1 << 20), b""))
