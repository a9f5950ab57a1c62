"""Trial lists as columns of text, read strictly and written quickly with polars."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from io import BufferedReader, BytesIO
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from ivtk import parallel
from ivtk.arrays import Array, blocks
from ivtk.errors import IvtkError, blame, located
from ivtk.io.lists import text_blocks
from ivtk.io.outputs import Output
from ivtk.io.records import check_key
from ivtk.io.streams import display_name, open_input
from ivtk.trials import BLOCK, Trials

if TYPE_CHECKING:
    import polars as pl

os.environ.setdefault("POLARS_MAX_THREADS", str(parallel.thread_count()))

T = TypeVar("T")

_MOST_FIELDS = 64
_SNIFFED_BYTES = 1 << 16
_EMPTY = "the list is empty; check the command that wrote it"
_NEEDED_FIELDS = 4  # in a comma-separated key, the later ones may be empty
_SPACE_RUNS = re.compile(rb"  +")


@dataclass(frozen=True)
class TextColumn:
    """A column of text as its distinct values, and an index into them for each line."""

    values: list[str]
    index: Array


def coded(column: pl.Series) -> TextColumn:
    import polars as pl

    distinct = column.unique()
    return TextColumn(distinct.to_list(), column.cast(pl.Enum(distinct)).to_physical().to_numpy())


class ColumnJoiner:
    """Joins the coded blocks of a column."""

    def __init__(self) -> None:
        self._codes: dict[str, int] = {}
        self._parts: list[tuple[Array, Array]] = []

    def add(self, block: TextColumn) -> None:
        codes = [self._codes.setdefault(text, len(self._codes)) for text in block.values]
        self._parts.append((np.array(codes, np.int32), block.index))

    def finish(self) -> TextColumn:
        values = sorted(self._codes)
        rank = np.empty(len(values), np.int32)
        rank[[self._codes[value] for value in values]] = np.arange(len(values))
        parts, self._parts = self._parts, []
        return TextColumn(values, np.concatenate([rank[codes].take(at) for codes, at in parts]))


def read_columns(source: str, digest: Callable[[list[pl.Series], bool], T]) -> Iterator[T]:
    """`digest` of each block's columns, and of whether it is the first block, on all threads.

    All lines have the same number of fields. They are split at white space, or at commas if the
    first lines have commas and no spaces.
    """
    name = display_name(source)
    width, commas = 0, False

    def filled_blocks(stream: BufferedReader) -> Iterator[tuple[int, bytes, bool]]:
        nonlocal width, commas
        for lines_before, data in text_blocks(stream, name):
            if data and not data.isspace():
                if first := not width:
                    width, commas, data = _sniff(data, name)
                yield lines_before, data, first

    def split(block: tuple[int, bytes, bool]) -> T:
        lines_before, data, first = block
        spaced = data.replace(b"\t", b" ") if b"\t" in data else data
        columns = _split(spaced, width, commas) or _split(_tidy(spaced), width, commas)
        with blame(name):
            if columns is None:
                raise IvtkError(_find_bad_line(data.decode(), width, commas, lines_before))
            return digest(columns, first)

    with open_input(source) as stream:
        yield from parallel.ordered_map(split, filled_blocks(stream))
    if not width:
        raise located(_EMPTY, name)


def _sniff(data: bytes, name: str) -> tuple[int, bool, bytes]:
    """The number of fields, whether commas part them, and the block ready to be split."""
    start = data.lstrip()[:_SNIFFED_BYTES].decode(errors="ignore")
    first, *rest = re.findall(r"\S.*", start)[:2] or [""]
    commas = "," in first and len((rest or [first])[0].split()) == 1
    if commas:  # the names in a header may hold spaces
        data = data.replace(first.encode(), "_".join(first.split()).encode(), 1)
    width = len(first.split(",") if commas else first.split())
    if not 0 < width <= _MOST_FIELDS:
        raise located(
            f"a line has {width} fields; give one trial a line" if width else _EMPTY, name
        )
    return width, commas, data


def _split(data: bytes, width: int, commas: bool) -> list[pl.Series] | None:
    """The columns, or None unless each line has exactly `width` fields, none of them empty."""
    import polars as pl

    if commas and b" " in data:
        return None
    try:
        frame = pl.read_csv(
            data,
            has_header=False,
            separator="," if commas else " ",
            quote_char=None,
            infer_schema=False,
        )
    except pl.exceptions.PolarsError:
        return None
    columns = frame.get_columns()
    needed = columns[:_NEEDED_FIELDS] if commas else columns
    if len(columns) != width or any(column.has_nulls() for column in needed):
        return None
    return [column.fill_null("") if column.has_nulls() else column for column in columns]


def _tidy(data: bytes) -> bytes:
    data = _SPACE_RUNS.sub(b" ", data).replace(b" \n", b"\n").replace(b"\n ", b"\n")
    return re.sub(rb"\n\n+", b"\n", data).strip()


def _find_bad_line(text: str, width: int, commas: bool, lines_before: int) -> str:
    for number, line in enumerate(text.split("\n"), lines_before + 1):
        fields = re.findall(r"[^ \t,]+" if commas else r"[^ \t]+", line)
        if fields and (len(fields) != width or (commas and ",".join(fields) != line.strip())):
            return (
                f"line {number}, '{line[:80]}', does not have the {width} fields of the first "
                "line; fix it, and remove any title or comment"
            )
    return "the lines cannot be split into fields; write one trial a line"


def parse_numbers(column: pl.Series, models: pl.Series, tests: pl.Series) -> Array:
    import polars as pl

    values = column.cast(pl.Float64, strict=False).to_numpy()
    bad = np.flatnonzero(~np.isfinite(values))
    if len(bad):
        row = int(bad[0])
        raise IvtkError(
            f"the trial '{models[row]} {tests[row]}' has the score '{column[row]}'; "
            "write a finite number as in -1.25, and remove any header line"
        )
    return values


def trials_of(models: TextColumn, tests: TextColumn) -> Trials:
    for name in (*models.values, *tests.values):
        check_key(name)
    trials = Trials(models.values, tests.values, models.index, tests.index)
    trials.check_unique()
    return trials


def columns_of(trials: Trials) -> list[TextColumn]:
    return [
        TextColumn(list(trials.models), trials.model_index),
        TextColumn(list(trials.tests), trials.test_index),
    ]


def write_columns(
    output: Output, columns: Sequence[TextColumn | Array], separator: str = " "
) -> None:
    """Write one line for each row of the columns, which hold text or numbers."""
    import polars as pl

    texts = {n: pl.Series(c.values) for n, c in enumerate(columns) if isinstance(c, TextColumn)}
    rows = [column.index if isinstance(column, TextColumn) else column for column in columns]

    def lines(part: slice) -> BytesIO:
        frame = pl.DataFrame(
            {
                str(n): texts[n].gather(row[part]) if n in texts else row[part]
                for n, row in enumerate(rows)
            }
        )
        text = BytesIO()
        frame.write_csv(text, include_header=False, separator=separator, quote_style="never")
        return text

    for text in parallel.ordered_map(lines, blocks(len(rows[0]), BLOCK // 8)):
        output.write(text.getbuffer())
