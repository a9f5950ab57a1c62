"""Tab-separated tables with a header line. Nothing is quoted, so every cell stays as written."""

from collections.abc import Sequence

from ivtk.errors import located
from ivtk.io.lists import read_text
from ivtk.io.streams import display_name


def read_tsv(source: str, needed: Sequence[str] = ()) -> tuple[list[str], list[list[str]]]:
    """The header and the rows. Empty cells at the end of a row may be left out."""
    name = display_name(source)
    text = read_text(source)
    lines = [
        (number, [cell.strip(" ") for cell in line.rstrip(" \t").split("\t")])
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip()
    ]
    if len(lines) < 2:
        raise located("the table has no rows; write a header line and one row or more", name)
    header = lines[0][1]
    if twice := [column for column in header if header.count(column) > 1]:
        raise located(f"the column '{twice[0]}' is named twice; rename one", name)
    if absent := [column for column in needed if column not in header]:
        raise located(
            f"there is no column '{absent[0]}'; name it in the first line, with tabs between", name
        )
    for number, row in lines:
        if len(row) > len(header):
            raise located(
                f"line {number} has {len(row)} cells and the header {len(header)}; fix it", name
            )
    return header, [row + [""] * (len(header) - len(row)) for _, row in lines[1:]]
