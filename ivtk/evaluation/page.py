"""A self-contained HTML page of text, tables and pictures. It has no scripts and loads nothing."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ivtk.errors import IvtkError
from ivtk.evaluation.tables import Table


@dataclass(frozen=True)
class Picture:
    title: str
    data: bytes
    caption: str = ""

    def __post_init__(self) -> None:
        if not self.media_type:
            raise IvtkError("this is not a PNG or SVG image; write the plot as one of those")

    @property
    def media_type(self) -> str:
        if self.data.startswith(b"\x89PNG\r\n\x1a\n"):
            return "image/png"
        return "image/svg+xml" if b"<svg" in self.data[:65536] else ""


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: Sequence[str] = ()
    tables: Sequence[tuple[str, Table]] = ()
    pictures: Sequence[Picture] = ()
    footnotes: Sequence[str] = ()
    listings: Sequence[tuple[str, str]] = ()  # a title, and text to show as it is


def render_page(title: str, notes: Sequence[str], sections: Sequence[Section]) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"base64": _base64, "file_name": _file_name}
    template = environment.get_template("page.html.j2")
    page = template.render(title=title, notes=notes, sections=sections)
    return page.encode(errors="replace").decode()  # arguments may hold bytes that are not UTF-8


def _base64(content: str | bytes) -> str:
    data = content.encode(errors="replace") if isinstance(content, str) else content
    return base64.b64encode(data).decode()


def _file_name(title: str) -> str:
    return re.sub(r"\W+", "-", title.lower())[:60].strip("-") or "table"
