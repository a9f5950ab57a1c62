"""What the report says about a comparison of systems, section by section."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from ivtk.evaluation import charts, score_plots
from ivtk.evaluation.bootstrap import Estimate, Resampling
from ivtk.evaluation.comparison import Comparison, Results, series
from ivtk.evaluation.conditions import Conditions
from ivtk.evaluation.costs import Criteria
from ivtk.evaluation.metrics import POOLED, PRIMARY, TITLES, supported
from ivtk.evaluation.page import Picture, Section
from ivtk.evaluation.tables import Table
from ivtk.evaluation.tally import KNOWN, UNKNOWN

_FEW_SPEAKERS = 20
_POOR_CALIBRATION_BITS = 0.1
_DET_CAPTION = (
    "Lower left is better. A dot marks the threshold of least cost, and a square the Bayes "
    "threshold; they are close when scores are calibrated. Marks off the scale sit on the edge."
)


@dataclass(frozen=True)
class Report:
    comparison: Comparison
    criteria: Criteria
    resampling: Resampling

    @cached_property
    def metrics(self) -> list[str]:
        allowed = supported(self.comparison.key.labels, self.criteria.p_known)
        return [name for name in (*POOLED, *PRIMARY) if name in allowed]

    @cached_property
    def overall(self) -> Results:
        return self.comparison.results(self.metrics, self.criteria, self.resampling)

    def summary(self) -> Section:
        names = [system.name for system in self.comparison.systems]
        found = self.overall.systems
        rows = [[TITLES[m], *(_cell(m, system[m]) for system in found)] for m in self.metrics]
        tables = [("All trials", Table(["Metric", *names], rows))]
        tables += [
            (f"Paired comparison: {name} minus {names[0]}", self._paired(name, other))
            for name, other in zip(names[1:], found[1:], strict=True)
        ]
        paragraphs = [
            f"{self.overall.targets:,} target and {self.overall.nontargets:,} non-target trials. "
            "Lower is better for every metric."
        ]
        loose = [
            name
            for name, system in zip(names, found, strict=True)
            if system["cllr"].value - system["min_cllr"].value > _POOR_CALIBRATION_BITS
        ]
        if loose:
            paragraphs.append(
                f"Poorly calibrated: {', '.join(loose)}. Cllr is well above its minimum, so these "
                "scores should not be read as log-likelihood ratios. The EER and the minimum "
                "figures do not depend on calibration."
            )
        return Section("Summary", paragraphs, tables, footnotes=[self._intervals(), self._costs()])

    def curves(self) -> Section:
        systems, costs = self.comparison.ordered, self.criteria.dcf
        pictures = [
            _picture("DET curve", _DET_CAPTION, score_plots.det, systems, costs),
            _picture(
                "Score distributions",
                "Each class has unit area. The less they overlap, the fewer the errors.",
                score_plots.distributions,
                systems,
                costs,
            ),
            _picture(
                "Tippett plot",
                "Evidence misleads where targets fall left of 0, or non-targets right of it.",
                score_plots.tippett,
                systems,
            ),
            _picture(
                "Normalised Bayes error",
                "The gap from minimum to actual is lost to calibration. Above 1, ignoring the "
                "scores would cost less; a curve may leave the top of the plot.",
                score_plots.bayes_error,
                systems,
                costs,
            ),
        ]
        return Section("Errors and calibration", pictures=pictures)

    def breakdown(self, quantity: str, groups: Conditions, curves: bool = False) -> Section:
        """Results in each group of tests, with the first system's DET curves if `curves`."""
        systems = self.comparison.systems
        metrics = [name for name in self.metrics if name not in ("min_cllr", "min_cprimary")]
        results = self.comparison.results_by(groups, metrics, self.criteria, self.resampling)
        header = [quantity, *(TITLES[name] for name in metrics), "Targets", "Non-targets"]
        inline = quantity[0].lower() + quantity[1:] if quantity[1:2].islower() else quantity
        tables = []
        for number, system in enumerate(systems):
            rows = [
                [
                    group.name,
                    *(_cell(name, group.systems[number][name]) for name in metrics),
                    str(group.targets),
                    str(group.nontargets),
                ]
                for group in results
            ]
            tables.append((f"{system.name}, by {inline}", Table(header, rows)))
        caption = "Bars are 95% intervals." if self.resampling.replicates else ""
        lines = series(systems, results, "eer")
        pictures = [
            _picture(
                f"EER by {inline}", caption, score_plots.error_by, lines, groups, quantity, "eer"
            )
        ]
        if (
            curves
            and len(results) <= charts.MOST_CURVES
            and (parts := self.comparison.main_by(groups))
        ):
            title = f"DET curves of {systems[0].name}"
            pictures.append(_picture(title, "", score_plots.det, parts, self.criteria.dcf))
        gaps = any(math.isnan(e.value) for group in results for e in group.systems[0].values())
        note = "A dash means that the group lacks a class of trial that the metric needs."
        return Section(f"By {inline}", tables=tables, pictures=pictures, footnotes=[note] * gaps)

    def data(self) -> Table:
        trials, counts = self.comparison.key.trials, self.overall.counts
        rows = [
            ("Models", len(trials.models)),
            ("Test segments", len(trials.tests)),
            ("Target trials", self.overall.targets),
            ("Non-target trials", self.overall.nontargets),
        ]
        optional = [
            ("Known non-target trials", counts[KNOWN]),
            ("Unknown non-target trials", counts[UNKNOWN]),
            ("Speakers resampled", self.overall.speakers or 0),
            *((f"Unused scores of {s.name}", s.unused) for s in self.comparison.systems),
        ]
        rows += [row for row in optional if row[1]]
        return Table(["Item", "Count"], [(item, str(count)) for item, count in rows])

    def _paired(self, name: str, other: dict[str, Estimate]) -> Table:
        rows = []
        for metric in self.metrics:
            change = other[metric] - self.overall.systems[0][metric]
            low, high = change.interval
            better = name if high < 0 else self.comparison.systems[0].name if low > 0 else "unclear"
            rows.append([TITLES[metric], _cell(metric, change, "+"), better])
        table = Table(["Metric", "Difference", "Better"], rows)
        return table if self.resampling.replicates else table.select(table.header[:2])

    def _intervals(self) -> str:
        speakers = self.overall.speakers
        if speakers is None:
            return "No intervals were computed."
        text = (
            f"Brackets hold 95% intervals, from {self.resampling.replicates} bootstrap draws "
            f"of the {speakers:,} speakers."
        )
        if self.resampling.speaker_of is None:
            text += (
                " No speaker map was given, so speakers were inferred from the target trials; "
                "a test with none counts as a speaker of its own, which narrows the intervals."
            )
        if speakers < _FEW_SPEAKERS:
            text += " With so few speakers, the intervals themselves are rough."
        if len(self.comparison.systems) > 1:
            text += " A system is called better when the paired interval leaves out 0."
        return text

    def _costs(self) -> str:
        dcf = self.criteria.dcf
        text = (
            "The DCF is normalised, so that 1 is the cost of ignoring the scores, and is "
            f"{'averaged over' if len(dcf) > 1 else 'taken at'} {' and '.join(map(str, dcf))}."
        )
        if PRIMARY[0] in self.metrics:
            text += f" Cprimary is that of NIST SRE 2012, with P_known {self.criteria.p_known:g}."
        return text


def _picture(title: str, caption: str, draw: Callable[..., None], *inputs: object) -> Picture:
    return Picture(title, charts.render(lambda figure: draw(figure, *inputs), "svg"), caption)


def _cell(metric: str, found: Estimate, sign: str = "") -> str:
    if math.isnan(found.value):
        return "-"
    scale, digits = (100, 2) if metric == "eer" else (1, 3)
    value, low, high = (f"{scale * x:{sign}z.{digits}f}" for x in (found.value, *found.interval))
    return value if math.isnan(found.interval[0]) else f"{value} [{low}, {high}]"
