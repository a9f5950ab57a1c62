"""Reading Kaldi tables: in order, by key, or whole."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from io import BufferedReader, BytesIO
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from ivtk.arrays import Array
from ivtk.errors import NO_RECORDS, IvtkError, blame, located
from ivtk.io import uniform
from ivtk.io.lists import read_entries
from ivtk.io.records import read_array, read_key, read_rows
from ivtk.io.specifiers import ReadSpecifier, parse_rspecifier
from ivtk.io.streams import display_name, is_pipe, open_file, open_input, split_offset
from ivtk.rows import LazyRows, Rows, excerpt_of, locally, pieces

T = TypeVar("T")
# Told the key and the reason when the `p` option lets a record be skipped.
OnSkip: TypeAlias = Callable[[str, str], None]

# A record of this key is cut short on purpose: see Output.failure_mark.
FAILURE_KEY = "ivtk-upstream-failed"
_RANGE = re.compile(r"(.+)\[([0-9:,]*)\]", re.DOTALL)
_SPAN = re.compile(r"([0-9]{1,10}):([0-9]{1,10})")
_ARCHIVE_START = re.compile(rb"[^\s\[\0]+[ \t]+(\0B|\[)")
# Kaldi lets a row range overshoot by this much, as segment times are rounded.
_ROW_SLACK = 3


def read_archive(
    specifier: ReadSpecifier, read_object: Callable[[BufferedReader], T], on_skip: OnSkip | None
) -> Iterator[tuple[str, T]]:
    with open_input(specifier.source) as stream:
        yield from _read_stream(stream, specifier, read_object, on_skip)


def _read_stream(
    stream: BufferedReader,
    specifier: ReadSpecifier,
    read_object: Callable[[BufferedReader], T],
    on_skip: OnSkip | None,
) -> Iterator[tuple[str, T]]:
    name = display_name(specifier.source)
    seen: set[str] = set()
    key: str | None = None
    try:
        while (key := read_key(stream)) is not None:
            if key == FAILURE_KEY:
                raise located("the command that wrote this table failed; see its message", name)
            if key in seen:
                break
            seen.add(key)
            yield key, read_object(stream)
            key = None
    except IvtkError as error:
        if key == FAILURE_KEY:
            raise
        if not (specifier.permissive and on_skip):
            raise located(error, name, key) from None
        on_skip(key or name, f"{error} (the rest of {name} is not read)")
        return
    if key is not None:
        raise located("the key is listed twice; remove or rename one", name, key)


class EntryReader(Generic[T]):
    """Follows scp entries, keeping the last archive open because neighbours share it."""

    def __init__(self, read_object: Callable[[BufferedReader], T]) -> None:
        self._read_object = read_object
        self._path: str | None = None
        self._stream: BufferedReader | None = None

    def read(self, entry: str) -> T:
        path, offset = split_offset(entry)
        if offset is None or is_pipe(entry):
            with open_input(entry) as stream:
                if _ARCHIVE_START.match(stream.peek(1)):
                    raise IvtkError(
                        f"{entry} is an archive, not one record; read it with ark:, or index it "
                        "with: ivtk copy-table ark:FILE ark,scp:NEW.ark,NEW.scp"
                    )
                return self._read_object(stream)
        if path != self._path or self._stream is None:
            self.close()
            self._path, self._stream = path, open_file(path)
        try:
            if offset:
                self._stream.seek(offset - 1)
                if not self._stream.read(1).isspace():
                    raise IvtkError("no record starts there; write the ark and scp again")
            else:
                self._stream.seek(0)
            return self._read_object(self._stream)
        except (IvtkError, OSError) as error:
            raise located(error, entry) from None

    def close(self) -> None:
        if self._stream is not None:
            self._stream.close()
        self._path = self._stream = None


def _read_entry(reader: EntryReader[Rows], entry: str) -> Rows:
    match = _RANGE.fullmatch(entry) if entry.endswith("]") else None
    if match is None:
        return reader.read(entry)
    array = reader.read(match[1])
    spans = match[2].split(",")
    if len(spans) > array.ndim:
        raise IvtkError(f"the range [{match[2]}] has too many parts; write [rows] or [rows,cols]")
    chosen = []
    for span, size, slack in zip(spans, array.shape, (_ROW_SLACK, 0), strict=False):
        bounds = _SPAN.fullmatch(span)
        first, last = (int(bounds[1]), int(bounds[2])) if bounds else (0, size - 1)
        if (not bounds and span not in ("", ":")) or first > last or first >= size:
            last = size + slack
        if last >= size + slack:
            raise IvtkError(f"the range [{match[2]}] does not fit {array.shape}; fix that line")
        chosen.append(slice(first, last + 1))
    columns = (slice(None), *chosen[1:])
    cut = locally(lambda part: np.ascontiguousarray(part[columns]), excerpt_of(array, chosen[0]))
    return excerpt_of(cut, slice(None))  # loaded, if few columns made it short


def _read_script(
    specifier: ReadSpecifier, entries: Iterable[tuple[str, str]], on_skip: OnSkip | None
) -> Iterator[tuple[str, Rows]]:
    with closing(EntryReader(read_rows)) as reader:
        for key, entry in entries:
            try:
                array = _read_entry(reader, entry)
            except IvtkError as error:
                if not (specifier.permissive and on_skip):
                    raise located(error, display_name(specifier.source), key) from None
                on_skip(key, str(error))
            else:
                yield key, array


def table_name(rspecifier: str) -> str:
    """What to call a table in messages."""
    return display_name(parse_rspecifier(rspecifier).source)


def _is_finite(rows: Rows) -> bool:
    if isinstance(rows, LazyRows):
        return all(map(_is_finite, pieces(rows)))
    # The sum of squares is the quicker test, but large finite values can overflow it.
    return math.isfinite(np.vdot(rows, rows)) or bool(np.isfinite(rows).all())


def _check_finite(rows: Rows, name: str, key: str) -> Rows:
    if not _is_finite(rows):
        raise located("it holds NaN or infinity; compute it again or leave it out", name, key)
    return rows


def read_table(
    rspecifier: str, on_skip: OnSkip | None = None, finite: bool = True
) -> Iterator[tuple[str, Array]]:
    """Each key and array in turn. Without `on_skip`, the `p` option skips nothing."""
    return ((key, rows[:]) for key, rows in read_long_table(rspecifier, on_skip, finite))


def read_long_table(
    rspecifier: str, on_skip: OnSkip | None = None, finite: bool = True
) -> Iterator[tuple[str, Rows]]:
    """As `read_table`, but a long matrix stays on disk."""
    specifier = parse_rspecifier(rspecifier)
    name = display_name(specifier.source)
    if specifier.is_script:
        records = _read_script(specifier, read_entries(specifier.source), on_skip)
    else:
        records = read_archive(specifier, read_rows, on_skip)
    for key, rows in records:
        yield key, _check_finite(rows, name, key) if finite else rows


def stack_vectors(records: Iterable[tuple[str, Rows]], name: str) -> tuple[list[str], Array]:
    """The keys, and their vectors as rows."""
    keys: list[str] = []
    vectors: list[Array] = []
    for key, array in records:
        if array.size == 0 or (array.ndim == 2 and len(array) != 1):
            raise located(f"shape {array.shape} is no embedding; give vectors", name, key)
        if vectors and array.size != vectors[0].size:
            raise located(
                f"it has {array.size} values and earlier vectors have {vectors[0].size}; "
                "keep embeddings of one extractor in a table",
                name,
                key,
            )
        keys.append(key)
        vectors.append(array[:])
    if not keys:
        raise located(NO_RECORDS, name)
    return keys, np.concatenate(vectors, axis=None).reshape(len(keys), -1)


def read_vectors(rspecifier: str, on_skip: OnSkip | None = None) -> tuple[list[str], Array]:
    """A whole table of embeddings. Keys are sorted, so that line order never matters."""
    specifier = parse_rspecifier(rspecifier)
    name = display_name(specifier.source)
    if specifier.is_script:
        entries = list(read_entries(specifier.source))
        found = uniform.indexed_vectors(entries)
        keys, vectors = found or stack_vectors(_read_script(specifier, entries, on_skip), name)
    else:
        with open_input(specifier.source) as stream:
            data = uniform.contents(stream)
            found = uniform.archived_vectors(data) if data else None
            rest: Any = BufferedReader(BytesIO(data)) if isinstance(data, bytes) else stream
            records = _read_stream(rest, specifier, read_array, on_skip)
            keys, vectors = found or stack_vectors(records, name)
    finite = np.isfinite(vectors).all(axis=1)
    _check_finite(vectors[finite.argmin()], name, keys[int(finite.argmin())])
    order = sorted(range(len(keys)), key=keys.__getitem__)
    ordered = [keys[row] for row in order]
    return ordered, vectors if ordered == keys else vectors.take(order, axis=0)


class KeyedTable:
    """A table that is joined to another by key.

    An scp is read on demand. An archive is read ahead as far as needed, so it takes no memory
    when both tables have the same order.
    """

    def __init__(self, rspecifier: str) -> None:
        specifier = parse_rspecifier(rspecifier)
        self.name = display_name(specifier.source)
        self._entries = dict(read_entries(specifier.source)) if specifier.is_script else {}
        self._reader = EntryReader(read_rows)
        self._stream = iter(()) if specifier.is_script else read_table(rspecifier)
        self._passed: dict[str, Array] = {}

    def take(self, key: str) -> Array:
        """The record of `key`. Each key can be taken once."""
        if key in self._entries:
            with blame(self.name, key):
                array = _read_entry(self._reader, self._entries[key])
            return _check_finite(array, self.name, key)[:]
        if key in self._passed:
            return self._passed.pop(key)
        for found, array in self._stream:
            if found == key:
                return array
            self._passed[found] = array
        raise located("the key is missing; compute both tables from one list", self.name, key)

    def finish(self) -> None:
        """Read to the end, so that a repeated key or a failed pipe is noticed."""
        for _ in self._stream:
            pass
        self._reader.close()
