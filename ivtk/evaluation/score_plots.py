"""Plots of scores and errors. Each draws on a figure that `charts.render` supplies."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ivtk.arrays import Array
from ivtk.evaluation import charts
from ivtk.evaluation.bootstrap import Estimate
from ivtk.evaluation.charts import GREY, colour
from ivtk.evaluation.conditions import Conditions
from ivtk.evaluation.costs import Cost
from ivtk.evaluation.hull import Hull
from ivtk.evaluation.metrics import TITLES, normalised_dcf
from ivtk.evaluation.tally import TARGET, SortedScores, Tally

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Systems: TypeAlias = Sequence[tuple[str, SortedScores]]

_DET_PERCENTS = np.array([0.001, 0.01, 0.1, 1, 5, 20, 50, 80, 95, 99])
_CLASSES = ("target", "non-target", "known non-target", "unknown non-target")
_CLASS_COLOURS = (colour(0), colour(1), colour(1), colour(2))
_BEST: dict[str, Any] = {"marker": "o", "linestyle": "", "markersize": 6}
_ACTUAL: dict[str, Any] = {"marker": "s", "linestyle": "", "markersize": 9, "fillstyle": "none"}
_DASHED: dict[str, Any] = {"linestyle": "--"}
_MARK: dict[str, Any] = {"color": GREY, "linestyle": ":", "linewidth": 1.2}


def det(figure: Figure, systems: Systems, costs: Sequence[Cost]) -> None:
    """Misses against false alarms on probit axes. A point past the axes sits on their edge."""
    axes = figure.subplots()
    points = np.array([operating_points(scores, costs) for _, scores in systems])
    curves = [np.hstack([c.p_fa, c.p_miss]) for c in (_curve(scores) for _, scores in systems)]
    limits = []
    for axis, ticks in zip((axes.xaxis, axes.yaxis), _det_ticks(curves, points), strict=True):
        axis.set_ticks(_probit(ticks / 100), [f"{tick:g}" for tick in ticks])
        limits.append(tuple(_probit(ticks[[0, -1]] / 100)))
    axes.plot([-6, 6], [-6, 6], color="#cccccc", linewidth=0.8)
    for number, curve in enumerate(curves):
        axes.plot(_probit(curve[:, 0]), _probit(curve[:, 1]), color=colour(number))
        for rates, style in zip(points[number], (_BEST, _ACTUAL), strict=True):
            x, y = (np.clip(_probit(rates[side]), *limits[side]) for side in (0, 1))
            axes.plot(x, y, color=colour(number), clip_on=False, zorder=3, **style)
    axes.set(xlim=limits[0], ylim=limits[1], xlabel="False alarms (%)", ylabel="Misses (%)")
    _legend(figure, systems, {"minimum DCF": _BEST, "actual DCF": _ACTUAL})


def operating_points(scores: SortedScores, costs: Sequence[Cost]) -> Array:
    """(best | actual threshold, P_fa | P_miss, cost)"""
    thresholds = [cost.threshold for cost in costs]
    tally = scores.tally(thresholds)
    best = [normalised_dcf(cost, tally.p_miss, tally.p_fa).argmin() for cost in costs]
    places = (best, np.searchsorted(tally.thresholds, thresholds))
    return np.array([[tally.p_fa[at, 0], tally.p_miss[at, 0]] for at in places])


def distributions(figure: Figure, systems: Systems, costs: Sequence[Cost]) -> None:
    """A panel for each system, with a histogram of unit area for each class."""
    figure.set_figheight(max(charts.HEIGHT, 1.9 * len(systems)))
    panels = figure.subplots(len(systems), squeeze=False, gridspec_kw={"hspace": 0.08})[:, 0]
    present = [number for number, count in enumerate(systems[0][1].counts) if count]
    marked = False
    for axes, (name, scores) in zip(panels, systems, strict=True):
        low, high = _span(scores)
        bins = int(np.clip(3 * math.sqrt(scores.counts[TARGET]), 20, 80))
        edges = np.linspace(low, high, bins + 1)
        tally = scores.tally_only(edges)
        for number in present:
            density = np.diff(tally.rejected([number])[1:-1, 0]) / np.diff(edges)
            axes.stairs(density, edges, fill=True, color=_CLASS_COLOURS[number], alpha=0.2)
            axes.stairs(density, edges, color=_CLASS_COLOURS[number], linewidth=1.3)
        marked |= _mark(axes, [cost.threshold for cost in costs], low, high)
        axes.set_ylabel("Density")
        axes.set_title(charts.plain(name), loc="left", fontsize=10)
    panels[-1].set_xlabel("Score")
    entries = [(_CLASSES[number], {"color": _CLASS_COLOURS[number]}) for number in present]
    charts.legend(figure, entries + [("Bayes threshold", _MARK)] * marked)


def tippett(figure: Figure, systems: Systems) -> None:
    """The share of each class whose likelihood ratio is at least a given value."""
    axes = figure.subplots()
    spans = np.array([_span(scores) for _, scores in systems])
    low, high = min(spans.min(), -1), max(spans.max(), 1)
    for number, (_, scores) in enumerate(systems):
        curve = _curve(scores)
        x = np.clip(curve.thresholds, low - 1, high + 1) / math.log(10)
        axes.plot(x, 100 * (1 - curve.p_miss[:, 0]), color=colour(number))
        axes.plot(x, 100 * curve.p_fa[:, 0], color=colour(number), **_DASHED)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set(xlabel="log10 likelihood ratio", ylabel="Trials with at least this ratio (%)")
    axes.set_xlim(low / math.log(10), high / math.log(10))
    _legend(figure, systems, {"target": {}, "non-target": _DASHED})


def bayes_error(figure: Figure, systems: Systems, costs: Sequence[Cost]) -> None:
    """Actual and minimum normalised DCF at every prior. The gap is the calibration loss."""
    axes = figure.subplots()
    marks = [-cost.threshold for cost in costs]
    low, high = min(-8, min(marks) - 1), max(4, max(marks) + 1)
    log_odds = np.linspace(low, high, 241)
    highest = 0.0
    for number, (_, scores) in enumerate(systems):
        actual, least = bayes_errors(scores, log_odds)
        axes.plot(log_odds, actual, color=colour(number))
        axes.plot(log_odds, least, color=colour(number), **_DASHED)
        highest = max(highest, actual.max())
    axes.axhline(1, color=GREY, linewidth=0.8)
    _mark(axes, marks, low, high)
    axes.set(xlim=(low, high), ylim=(0, np.clip(1.05 * highest, 1.1, 2)))
    axes.set(xlabel="Log odds of the effective target prior", ylabel="Normalised Bayes error")
    _legend(figure, systems, {"actual": {}, "minimum": _DASHED, "operating point": _MARK})


def bayes_errors(scores: SortedScores, log_odds: Array) -> tuple[Array, Array]:
    """The actual and the minimum normalised DCF at each prior log odds."""
    tally = scores.tally(-log_odds)
    at = np.searchsorted(tally.thresholds, -log_odds)
    miss_weight, fa_weight = np.exp(np.maximum(log_odds, 0)), np.exp(np.maximum(-log_odds, 0))
    p_miss, p_fa = Hull.of(tally.p_miss, tally.p_fa).vertices()
    least = (p_miss.T * miss_weight + p_fa.T * fa_weight).min(axis=0)
    return tally.p_miss[at, 0] * miss_weight + tally.p_fa[at, 0] * fa_weight, least


def error_by(
    figure: Figure,
    systems: Sequence[tuple[str, Sequence[Estimate]]],
    conditions: Conditions,
    quantity: str,
    metric: str,
) -> None:
    """One metric of each system in each group of tests, with its interval as a bar."""
    axes = figure.subplots()
    groups, line = conditions.names, "-" if conditions.is_scale else ""
    scale = 100 if metric == "eer" else 1
    for number, (_, estimates) in enumerate(systems):
        x = np.arange(len(groups)) + 0.2 * (number - (len(systems) - 1) / 2) / len(systems)
        value, low, high = scale * np.array([[e.value, *e.interval] for e in estimates]).T
        axes.plot(x, value, color=colour(number), marker="o", linestyle=line, clip_on=False)
        axes.vlines(x, low, high, color=colour(number), alpha=0.5, linewidth=2)
    step = -(-len(groups) // 24)
    labels = [charts.plain(group, 20) for group in groups[::step]]
    crowded = len(labels) * (max(map(len, labels)) + 1) > 56
    slant: dict[str, Any] = {"rotation": 35, "ha": "right"} if crowded else {}
    axes.set_xticks(range(0, len(groups), step), labels, **slant)
    axes.set(xlabel=charts.plain(quantity), ylabel=TITLES[metric], ylim=(0, None))
    axes.set_xlim(-0.5, len(groups) - 0.5)
    _legend(figure, systems, {})


def _det_ticks(curves: Sequence[Array], points: Array) -> list[Array]:
    """Each axis reaches 50% and the points of least cost, and goes as low as the curves do."""
    reach = 100 * np.maximum(0.5, points[:, 0].max(axis=(0, 2)))
    last = np.minimum(np.searchsorted(_DET_PERCENTS, reach), len(_DET_PERCENTS) - 1)
    percents = 100 * np.vstack(curves)
    shown = percents[(percents <= _DET_PERCENTS[last]).all(axis=1)]
    lowest = shown.min(axis=0, initial=1, where=shown > 0)
    first = np.maximum(np.searchsorted(_DET_PERCENTS, lowest, "right") - 1, 0)
    return [_DET_PERCENTS[start : stop + 1] for start, stop in zip(first, last, strict=True)]


def _curve(scores: SortedScores) -> Tally:
    """Error rates just below and above a few hundred scores, densest in the tails."""
    shares = 1 / (1 + np.exp(np.sinh(np.linspace(-3.6, 3.6, 301))))
    chosen = scores.quantiles(shares)
    return scores.tally_only(np.concatenate([chosen, np.nextafter(chosen, np.inf)]))


def _span(scores: SortedScores) -> tuple[float, float]:
    """A range that holds all but the outliers of each class."""
    low, high = scores.quantiles([0.002, 0.998])[[0, -1]]
    margin = max(0.03 * (high - low), 1e-6 * abs(high)) if high > low else max(1, abs(high) / 10)
    return low - margin, high + margin


def _probit(shares: Array) -> Array:
    return np.array(list(map(NormalDist().inv_cdf, np.clip(shares, 1e-9, 1 - 1e-9).tolist())))


def _mark(axes: Axes, places: Sequence[float], low: float, high: float) -> bool:
    lines = [axes.axvline(place, **_MARK) for place in places if low <= place <= high]
    return bool(lines)


def _legend(
    figure: Figure, systems: Sequence[tuple[str, object]], styles: dict[str, dict[str, Any]]
) -> None:
    entries = [(name, {"color": colour(number)}) for number, (name, _) in enumerate(systems)]
    charts.legend(figure, entries + [(name, {"color": GREY} | s) for name, s in styles.items()])
