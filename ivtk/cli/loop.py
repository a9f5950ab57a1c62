"""The per-key loop: a function of each record, on all threads, with errors that name the key."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TypeVar

from ivtk import parallel
from ivtk.cli.run import Run
from ivtk.errors import IvtkError, located
from ivtk.io.tables import table_name
from ivtk.rows import Rows

T = TypeVar("T")
U = TypeVar("U")

_BATCH_BYTES = 1 << 20
_RECORD_OVERHEAD = 200
# Below this, a record's work is mostly interpreter time, and threads only fight over the GIL.
_THREADED_RECORD_BYTES = 24 << 10


def _nbytes(value: object) -> float:
    return getattr(value, "nbytes", _BATCH_BYTES)


def map_records(
    function: Callable[[str, T], U],
    records: Iterable[tuple[str, T]],
    source: str,
    size_of: Callable[[T], float] = _nbytes,
) -> Iterator[tuple[str, U]]:
    """`function` of each key and value, in order. `size_of` measures a record's work in bytes."""

    def apply(batch: list[tuple[str, T]]) -> list[tuple[str, U]]:
        results = []
        for key, value in batch:
            try:
                results.append((key, function(key, value)))
            except IvtkError as error:
                raise located(error, source, key) from None
        return results

    batches = _batches(records, size_of)
    for batch in batches:
        if sum(size_of(value) for _, value in batch) > _THREADED_RECORD_BYTES * len(batch):
            for results in parallel.ordered_map(apply, chain([batch], batches)):
                yield from results
        else:
            yield from apply(batch)


def map_together(
    function: Callable[[list[T]], list[U]],
    records: Iterable[tuple[str, T]],
    source: str,
    size_of: Callable[[T], float] = _nbytes,
) -> Iterator[tuple[str, U]]:
    """As `map_records`, for a function of many values at once, which share its overheads."""

    def apply(batch: list[tuple[str, T]]) -> list[tuple[str, U]]:
        try:
            results = function([value for _, value in batch])
        except IvtkError as error:
            if len(batch) == 1:
                raise located(error, source, batch[0][0]) from None
            return [apply([record])[0] for record in batch]  # to find the key
        return [(key, result) for (key, _), result in zip(batch, results, strict=True)]

    return chain.from_iterable(parallel.ordered_map(apply, _batches(records, size_of)))


def _batches(
    records: Iterable[tuple[str, T]], size_of: Callable[[T], float]
) -> Iterator[list[tuple[str, T]]]:
    return parallel.batched(records, lambda r: size_of(r[1]) + _RECORD_OVERHEAD, _BATCH_BYTES)


def transform_matrices(
    run: Run, function: Callable[[Rows], Rows], rspecifier: str, wspecifier: str
) -> None:
    """The whole body of a command that maps each matrix to an array."""
    writer = run.writer(wspecifier)
    writer.write_all(
        map_records(
            lambda _, matrix: writer.encode(function(matrix)),
            run.long_matrices(rspecifier),
            table_name(rspecifier),
        )
    )
