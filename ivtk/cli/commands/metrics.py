"""Commands that print the metrics of one score file."""

import json
from collections.abc import Sequence
from typing import Any

from ivtk.cli.command import arguments, command, flag, key_format_option
from ivtk.cli.evaluation import (
    align,
    by_option,
    cost_options,
    costs_from,
    p_known_option,
    read_conditions,
)
from ivtk.cli.run import Run
from ivtk.errors import blame
from ivtk.evaluation.costs import Cost, Criteria
from ivtk.evaluation.metrics import COUNTS, POOLED, PRIMARY, evaluate
from ivtk.evaluation.tables import Table
from ivtk.evaluation.tally import KNOWN, UNKNOWN, SortedScores
from ivtk.io.streams import display_name
from ivtk.io.trial_files import read_key, read_scores

_json_option = flag("--json", "Print one JSON object, with the EER as a fraction.", dest="as_json")


@command("--costs sre08 --by utt2cond scores key")
@_json_option
@cost_options()
@by_option
@key_format_option
@arguments("scores", "key")
def compute_metrics(
    run: Run, as_json: bool, by: str | None, key_format: str, scores: str, key: str, **cost: Any
) -> None:
    """Print the EER, the minimum and actual normalised DCF, Cllr and minimum Cllr.

    The EER is that of the ROC's convex hull. The actual DCF and Cllr take the scores as natural
    log-likelihood ratios. Every trial of the key needs a score.
    """
    criteria = Criteria(dcf=costs_from(**cost))
    results = _evaluate(run, scores, key, key_format, by, POOLED, criteria)
    _print(run, results, criteria.dcf, {}, as_json)


@command("--json scores key")
@_json_option
@p_known_option
@cost_options("sre12")
@by_option
@key_format_option
@arguments("scores", "key")
def compute_cprimary(
    run: Run,
    as_json: bool,
    p_known: float,
    costs: str | None,
    by: str | None,
    key_format: str,
    scores: str,
    key: str,
    **cost: Any,
) -> None:
    """Print the actual and minimum Cprimary of NIST SRE 2012.

    False alarms are counted apart for the key's known_nontarget and unknown_nontarget trials,
    and the normalised cost is averaged over the target priors 0.01 and 0.001.
    """
    criteria = Criteria(primary=costs_from(costs or "sre12", **cost), p_known=p_known)
    results = _evaluate(run, scores, key, key_format, by, PRIMARY, criteria)
    _print(run, results, criteria.primary, {"p_known": p_known}, as_json)


def _evaluate(
    run: Run,
    scores: str,
    key_name: str,
    key_format: str,
    by: str | None,
    names: Sequence[str],
    criteria: Criteria,
) -> dict[str, Any]:
    scored = read_scores(scores)
    key = read_key(key_name, key_format)
    values, unused = align(run, scored, scores, key)
    del scored

    def figures(chosen: Any, source: str) -> dict[str, float]:
        with blame(source):
            ordered = SortedScores.of(values[chosen], key.labels[chosen])
            found = evaluate(ordered, [*names, *COUNTS], criteria)
        if names == PRIMARY:
            found["known_nontargets"] = ordered.counts[KNOWN]
            found["unknown_nontargets"] = ordered.counts[UNKNOWN]
        return found

    source = display_name(key_name)
    results: dict[str, Any] = figures(slice(None), source) | {"unused": unused}
    if by:
        masks = read_conditions(by, key).masks(key.trials)
        results["by"] = {name: figures(mask, f"{source}: condition {name}") for name, mask in masks}
    return results


def _print(
    run: Run,
    results: dict[str, Any],
    costs: Sequence[Cost],
    settings: dict[str, float],
    as_json: bool,
) -> None:
    if as_json:
        text = json.dumps(results | settings | {"costs": [vars(cost) for cost in costs]}) + "\n"
    else:
        names = [name for name in results if name not in ("by", "unused")]
        parts = [("all", results), *results.get("by", {}).items()]
        rows = [[part, *(_shown(name, found[name]) for name in names)] for part, found in parts]
        title = [*map(str, costs), *(f"{k.capitalize()} {v:g}" for k, v in settings.items())]
        text = Table(["condition", *names], rows).as_text("; ".join(title))
    run.open("-").write_text(text)
    run.written += 1 + len(results.get("by", ()))


def _shown(name: str, value: float) -> str:
    return format(value, ".2%" if name == "eer" else "d" if isinstance(value, int) else ".4f")
