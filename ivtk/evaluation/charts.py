"""The look that all plots share, and their rendering. Labels are always plain text."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from io import BytesIO
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# A plot is a function that draws on an empty figure, so that it is drawn under `render`'s style.
Plot: TypeAlias = Callable[["Figure"], None]

FORMATS = ("png", "svg", "pdf")
WIDTH, HEIGHT = 5.4, 4.2  # inches; small, so that the lettering is legible on a phone
GREY = "#555555"

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
MOST_CURVES = len(_COLOURS)
_LONGEST_LABEL = 44
_STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "font.size": 10,
    "legend.fontsize": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "ivtk",
    "pdf.fonttype": 42,
}
_NO_DATE = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


def render(plot: Plot, kind: str, title: str = "") -> bytes:
    """A PNG, SVG or PDF file's bytes. The same plot always gives the same bytes."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        if kind == "svg":  # the viewer's own fonts draw the text
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((WIDTH, HEIGHT), layout="constrained")
        plot(figure)
        if title:
            figure.suptitle(plain(title, 2 * _LONGEST_LABEL))
        image = BytesIO()
        figure.savefig(image, format=kind, dpi=150, metadata=_NO_DATE[kind])
    return image.getvalue()


def colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def plain(text: str, longest: int = _LONGEST_LABEL) -> str:
    """A label with no control characters, shortened in the middle if it would not fit."""
    text = "".join(char if char.isprintable() else " " for char in text)
    half = longest // 2
    return text if len(text) <= longest else f"{text[:half]}…{text[1 - half :]}"


def legend(figure: Figure, entries: Sequence[tuple[str, dict[str, Any]]]) -> None:
    """A legend under the plot, where it hides no curve, from labels and their line styles."""
    from matplotlib.lines import Line2D

    labels = [plain(label) for label, _ in entries]
    handles: list[Artist] = [Line2D([], [], **style) for _, style in entries]
    columns = max(1, min(len(labels), 66 // (max(map(len, labels)) + 7)))
    box = figure.legend(
        handles, ["-"] * len(labels), loc="outside lower center", ncols=columns, frameon=False
    )
    # Set afterwards, because matplotlib drops a label that starts with an underscore.
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set_text(label)
    figure.set_figheight(figure.get_figheight() + 0.2 * -(-len(labels) // columns))


def log_axis(axes: Axes, ticks: Sequence[float], labels: Sequence[str]) -> None:
    """A logarithmic x axis with plain labels, where matplotlib's own would be mathtext."""
    axes.set_xscale("log")
    axes.set_xticks(ticks, labels)
    axes.minorticks_off()
