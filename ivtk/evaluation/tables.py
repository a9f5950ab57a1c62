"""Tables of text: filtered, pivoted, and written as aligned text, Markdown or TSV."""

import math
import re
import string
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from ivtk.errors import IvtkError, some_of

_SCALED = re.compile(r"x([0-9]{1,9}(?:\.[0-9]+)?)")
_NUMBER_FORMAT = re.compile(r"[-+ ]?0?[0-9]{0,2},?(\.[0-9]{1,2})?[defg%]?")
_STARTS_AS_NUMBER = re.compile(r"[-+]?[0-9.]+(e[-+]?[0-9]+)?%?( *[(\[].*)?|nan|-?")
# An underscore inside a word, as in min_dcf, is never markup.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")
_BREAKS = re.compile(r"[\t\r\n]")


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def column(self, name: str) -> list[str]:
        if name not in self.header:
            raise IvtkError(f"there is no column '{name}'; choose from {', '.join(self.header)}")
        place = self.header.index(name)
        return [row[place] for row in self.rows]

    def numbers(self, name: str) -> list[float]:
        return [_number(text, name) for text in self.column(name)]

    def records(self) -> list[dict[str, str]]:
        return [dict(zip(self.header, row, strict=True)) for row in self.rows]

    def select(self, names: Sequence[str]) -> "Table":
        return Table(names, list(zip(*map(self.column, names), strict=True)))

    def where(self, name: str, values: Sequence[str]) -> "Table":
        """The rows that have one of these values in this column."""
        column = self.column(name)
        if absent := [value for value in values if value not in column]:
            present = some_of(list(dict.fromkeys(column)))
            raise IvtkError(f"no row has {name}={absent[0]}; choose from {present}")
        rows = [row for row, value in zip(self.rows, column, strict=True) if value in values]
        return Table(self.header, rows)

    def pivot(self, rows: Sequence[str], columns: Sequence[str], template: str) -> "Table":
        """One row and one column for each set of labels, in order of first appearance."""
        self.select([*rows, *columns])  # names an absent column
        cells: dict[tuple[tuple[str, ...], tuple[str, ...]], str] = {}
        for record in self.records():
            place = tuple(record[name] for name in rows), tuple(record[name] for name in columns)
            if place in cells:
                labels = ", ".join(f"{name}={record[name]}" for name in (*rows, *columns))
                raise IvtkError(
                    f"two rows share the cell {labels}; add the column that tells them apart "
                    "to --rows, --columns or --where"
                )
            cells[place] = fill(template, record)
        lefts, tops = (list(dict.fromkeys(place[side] for place in cells)) for side in (0, 1))
        fields = " ".join(name for _, name, _ in _parse(template) if name)
        return Table(
            [*rows, *(" ".join(top) if columns else fields for top in tops)],
            [[*left, *(cells.get((left, top), "-") for top in tops)] for left in lefts],
        )

    def numeric(self) -> list[bool]:
        """Which columns hold figures, and so are set flush right."""
        places = range(len(self.header))
        return [all(_STARTS_AS_NUMBER.fullmatch(row[i]) for row in self.rows) for i in places]

    def as_tsv(self) -> str:
        return "".join("\t".join(row) + "\n" for row in self._lines(str))

    def as_text(self, title: str = "") -> str:
        lines = ["  ".join(row).rstrip() for row in self._padded(str)]
        return "".join(f"{line}\n" for line in [title] * bool(title) + lines)

    def as_markdown(self, title: str = "") -> str:
        header, *rows = self._padded(_escape, narrowest=3)
        rule = [
            "-" * (len(name) - 1) + (":" if right else "-")
            for name, right in zip(header, self.numeric(), strict=True)
        ]
        body = "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))
        return f"### {_escape(_BREAKS.sub(' ', title))}\n\n{body}" if title else body

    def _lines(self, escape: Callable[[str], str]) -> list[list[str]]:
        return [[escape(_BREAKS.sub(" ", c)) for c in row] for row in (self.header, *self.rows)]

    def _padded(self, escape: Callable[[str], str], narrowest: int = 0) -> list[list[str]]:
        lines = self._lines(escape)
        widths = [max(narrowest, *map(len, column)) for column in zip(*lines, strict=True)]
        pads = [str.rjust if right else str.ljust for right in self.numeric()]
        return [[f(c, w) for f, c, w in zip(pads, row, widths, strict=True)] for row in lines]


def cells_of(values: Iterable[float]) -> list[str]:
    """Numbers as they are stored in a results table: counts whole, the rest to six digits."""
    return [str(value) if isinstance(value, int) else f"{value + 0.0:.6g}" for value in values]


def fill(template: str, record: Mapping[str, str]) -> str:
    """str.format for plain column names only, with the formats `pct` and `xFACTOR` added."""
    pieces = []
    for literal, name, style in _parse(template):
        pieces.append(literal)
        if name is not None:
            if name not in record:
                raise IvtkError(f"there is no column '{name}'; choose from {', '.join(record)}")
            pieces.append(_styled(record[name], name, style) if style else record[name])
    return "".join(pieces)


def _parse(template: str) -> list[tuple[str, str | None, str]]:
    try:
        parts = list(string.Formatter().parse(template))
        if any(conversion for *_, conversion in parts):
            raise ValueError("conversions are not allowed")
    except ValueError as error:
        raise IvtkError(f"bad cell template: {error}; write it as in '{{eer:.3f}}'") from None
    return [(literal, name, style or "") for literal, name, style, _ in parts]


def _styled(text: str, name: str, style: str) -> str:
    if scaled := _SCALED.fullmatch("x100" if style == "pct" else style):
        return f"{_number(text, name) * float(scaled[1]):.2f}"
    try:
        if _NUMBER_FORMAT.fullmatch(style):
            number = _number(text, name)
            return format(round(number) if style[-1] == "d" else number, style)
    except IvtkError:
        raise
    except ValueError:
        pass
    raise IvtkError(f"cannot show {name} in the format '{style}'; use one like .3f, pct or x10")


def _number(text: str, name: str) -> float:
    try:
        if not math.isinf(number := float(text)):
            return number
    except ValueError:
        pass
    raise IvtkError(f"'{text}' in the column {name} is not a number; fix that row")


def _escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)
