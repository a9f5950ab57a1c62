"""Plots of the speech itself: phones against duration, and the spread of durations."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ivtk.arrays import Array
from ivtk.errors import IvtkError, some_of
from ivtk.evaluation import charts
from ivtk.evaluation.tables import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FULL = math.inf
_HOLE: dict[str, Any] = {"marker": "x", "linestyle": "", "color": charts.colour(1), "ms": 4}


@dataclass(frozen=True)
class PhoneCounts:
    """How often each phone occurs, by recording and then by seconds of speech (inf for all)."""

    cuts: dict[str, dict[float, Counter[str]]]

    @classmethod
    def of(cls, table: Table) -> PhoneCounts:
        """From the columns recording, duration, phone and count."""
        cuts: dict[str, dict[float, Counter[str]]] = {}
        rows = table.select(["recording", "duration", "phone"]).rows
        for (recording, duration, phone), count in zip(rows, table.numbers("count"), strict=True):
            cut = cuts.setdefault(recording, {}).setdefault(_seconds(duration), Counter())
            if phone in cut or not (count >= 0 and count.is_integer()):
                raise IvtkError(
                    f"'{recording} {duration} {phone}' needs one row, with a whole count; fix it"
                )
            cut[phone] = int(count)
        return cls(cuts)

    def of_recording(self, recording: str | None) -> tuple[str, dict[float, Counter[str]]]:
        """That recording's cuts; by default, those of the first with the most cuts."""
        names = sorted(self.cuts)
        recording = recording or max(names, key=lambda name: len(self.cuts[name]))
        if recording not in self.cuts:
            raise IvtkError(f"no recording is named {recording}; choose from {some_of(names)}")
        return recording, self.cuts[recording]

    def unique(self) -> dict[float, list[int]]:
        """For each duration, the number of distinct phones in each recording that reaches it."""
        found: dict[float, list[int]] = {}
        for cuts in self.cuts.values():
            for seconds, cut in cuts.items():
                found.setdefault(seconds, []).append(len(+cut))
        return dict(sorted(found.items()))


def phone_histograms(figure: Figure, counts: PhoneCounts, recording: str | None = None) -> None:
    """One recording's phones in each cut. A cross marks a phone that the cut lacks."""
    name, cuts = counts.of_recording(recording)
    phones = sorted({phone for cut in cuts.values() for phone in cut})
    figure.set_size_inches(max(charts.WIDTH, 0.14 * len(phones) + 1), 0.9 * len(cuts) + 1.1)
    panels = figure.subplots(len(cuts), sharex=True, squeeze=False)[:, 0]
    for axes, seconds in zip(panels, sorted(cuts), strict=True):
        heights = np.array([cuts[seconds][phone] for phone in phones])
        axes.bar(range(len(phones)), heights, color=charts.colour(0))
        holes = np.flatnonzero(heights == 0)
        axes.plot(holes, 0 * holes, clip_on=False, in_layout=False, **_HOLE)
        label = "full" if seconds == _FULL else f"{seconds:g} s"
        axes.set_title(
            f"{label}: {len(phones) - len(holes)} of {len(phones)} phones",
            loc="left",
            fontsize=9,
            y=1,
        )
        axes.yaxis.get_major_locator().set_params(integer=True, nbins=3)
        axes.xaxis.grid(False)
        axes.tick_params("x", length=0)
    labels = [charts.plain(phone, 10) for phone in phones]
    panels[-1].set_xticks(range(len(phones)), labels, rotation=90, fontsize=8)
    panels[-1].set(xlabel=f"Phones of {charts.plain(name)}", xlim=(-1, len(phones)))
    figure.supylabel("Count", fontsize=10)
    charts.legend(figure, [("phone not heard", _HOLE)])


def unique_phones(figure: Figure, counts: PhoneCounts) -> None:
    """The mean number of distinct phones against duration, with one standard deviation."""
    axes = figure.subplots()
    found = counts.unique()
    cut = [seconds for seconds in found if seconds != _FULL]
    # Whole recordings differ in length, so they stand apart, one step past the longest cut.
    places = [seconds if seconds != _FULL else 2 * max(cut, default=1) for seconds in found]
    means = [np.mean(numbers) for numbers in found.values()]
    spreads = [np.std(numbers) for numbers in found.values()]
    axes.errorbar(places, means, spreads, fmt="o", color=charts.colour(0), capsize=3)
    axes.plot(cut, means[: len(cut)], color=charts.colour(0))
    charts.log_axis(axes, places, ["full" if s == _FULL else f"{s:g}" for s in found])
    axes.set(xlabel="Speech (s)", ylabel="Unique phones", ylim=(0, None))
    title = f"Mean and standard deviation over {len(counts.cuts)} recordings"
    axes.set_title(title, loc="left", fontsize=10)


def active_frames(figure: Figure, frames: Array, frame_shift: float) -> None:
    """A histogram of positive frame counts, in bins of equal width on a log scale."""
    axes = figure.subplots()
    low, high = frames.min() / 1.2, frames.max() * 1.2
    bins = int(np.clip(1.5 * math.sqrt(len(frames)), 10, 60))
    counts, edges = np.histogram(frames, np.geomspace(low, high, bins + 1))
    axes.bar(edges[:-1], counts, np.diff(edges), align="edge", color=charts.colour(0), ec="white")
    steps = (1,) if high > 300 * low else (1, 2, 5) if high > 8 * low else (1, 1.5, 2, 3, 5, 7)
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    ticks = [s * 10.0**power for power in powers for s in steps if low <= s * 10.0**power <= high]
    charts.log_axis(axes, ticks, [f"{tick:,.10g}" for tick in ticks])
    axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.set(xlabel=f"Active frames ({frame_shift:g} ms apart)", ylabel="Number of utterances")


def _seconds(duration: str) -> float:
    try:
        if (seconds := _FULL if duration == "full" else float(duration)) > 0:
            return seconds
    except ValueError:
        pass
    raise IvtkError(f"'{duration}' is not a duration; write seconds, as in 5, or full")
