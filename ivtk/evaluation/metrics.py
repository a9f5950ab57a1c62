"""EER, detection costs, Cprimary and Cllr. docs/evaluation.md has the definitions."""

import math
from collections.abc import Sequence

import numpy as np

from ivtk.arrays import Array
from ivtk.errors import IvtkError
from ivtk.evaluation.costs import Cost, Criteria
from ivtk.evaluation.hull import Hull
from ivtk.evaluation.tally import (
    KNOWN,
    NONTARGETS,
    PLAIN,
    TARGET,
    UNKNOWN,
    SortedScores,
    Tally,
    class_counts,
)

PRIMARY = ("cprimary", "min_cprimary")
POOLED = ("eer", "min_dcf", "act_dcf", "cllr", "min_cllr")
COUNTS = ("targets", "nontargets")
METRICS = (*PRIMARY, *POOLED, *COUNTS)
TITLES = {
    "cprimary": "Cprimary",
    "min_cprimary": "Min. Cprimary",
    "eer": "EER (%)",
    "min_dcf": "Min. DCF",
    "act_dcf": "Actual DCF",
    "cllr": "Cllr",
    "min_cllr": "Min. Cllr",
}

_DEFAULT = Criteria()


def evaluate(
    scores: SortedScores, names: Sequence[str] = POOLED, criteria: Criteria = _DEFAULT
) -> dict[str, float]:
    """The named metrics of one list of trials. Counts are integers."""
    if set(names) & set(PRIMARY) and (fault := primary_fault(scores.counts, criteria.p_known)):
        raise IvtkError(fault)
    values = measure(scores.tally(criteria.thresholds), names, criteria)
    return {name: (int if name in COUNTS else float)(values[name][0]) for name in names}


def measure(tally: Tally, names: Sequence[str], criteria: Criteria) -> dict[str, Array]:
    """The named metrics, (R,) each, of a tally that includes the criteria's thresholds."""
    if unknown := [name for name in names if name not in METRICS]:
        raise IvtkError(f"no metric is named '{unknown[0]}'; choose from {', '.join(METRICS)}")
    values = {"targets": tally.total([TARGET]), "nontargets": tally.total(NONTARGETS)}
    if set(names) & set(PRIMARY):
        p_fa = _weighted_p_fa(tally, criteria.p_known)
        values["cprimary"], values["min_cprimary"] = _mean_costs(tally, p_fa, criteria.primary)
    if {"act_dcf", "min_dcf"} & set(names):
        values["act_dcf"], values["min_dcf"] = _mean_costs(tally, tally.p_fa, criteria.dcf)
    if {"eer", "min_cllr"} & set(names):
        hull = Hull.of(tally.p_miss, tally.p_fa)
        values["eer"], values["min_cllr"] = hull.eer(), hull.min_cllr()
    totals = np.array([values["targets"], values["nontargets"]])
    means = tally.losses / np.where(totals > 0, totals, np.nan)
    values["cllr"] = means.mean(axis=0) / math.log(2)
    return {name: values[name] for name in names}


def normalised_dcf(cost: Cost, p_miss: Array, p_fa: Array) -> Array:
    return (cost.miss_weight * p_miss + cost.fa_weight * p_fa) / cost.default_cost


def supported(labels: Array, p_known: float) -> tuple[str, ...]:
    """Every metric that a key with these labels allows."""
    counts = class_counts(labels)
    split = counts[PLAIN] == 0 and not primary_fault(counts, p_known)
    return METRICS if split else (*POOLED, *COUNTS)


def primary_fault(counts: Sequence[int], p_known: float) -> str | None:
    """Why a key with these class counts has no Cprimary, if it has none."""
    # Taking an absent class's rate as 0 would quietly halve the cost of false alarms.
    for classes, weight, word, instead in (
        ((UNKNOWN, PLAIN), 1 - p_known, "unknown", 1),
        ((KNOWN, PLAIN), p_known, "known", 0),
    ):
        if weight > 0 and not any(counts[c] for c in classes[: 2 if weight == 1 else 1]):
            return (
                f"there are no {word} non-targets, which Cprimary needs; "
                f"label some {word}_nontarget, or set --p-known {instead}"
            )
    if counts[PLAIN] and 0 < p_known < 1:
        return (
            f"{counts[PLAIN]} non-targets are neither known nor unknown, as Cprimary needs; "
            "label them known_nontarget or unknown_nontarget"
        )
    return None


def _weighted_p_fa(tally: Tally, p_known: float) -> Array:
    if p_known in (0, 1):  # only one kind counts, so plain non-targets are of that kind
        return 1 - tally.rejected([KNOWN if p_known else UNKNOWN, PLAIN])
    known, unknown = (1 - tally.rejected([kind]) for kind in (KNOWN, UNKNOWN))
    p_fa: Array = p_known * known + (1 - p_known) * unknown
    return p_fa


def _mean_costs(tally: Tally, p_fa: Array, costs: Sequence[Cost]) -> tuple[Array, Array]:
    """Actual and minimum normalised cost. Each operating point has its own best threshold."""
    actual, least = [], []
    for cost in costs:
        dcf = normalised_dcf(cost, tally.p_miss, p_fa)
        actual.append(dcf[np.searchsorted(tally.thresholds, cost.threshold)])
        least.append(dcf.min(axis=0))
    return np.mean(actual, axis=0), np.mean(least, axis=0)
