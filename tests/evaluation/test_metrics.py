import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from llreval.pav_rocch import PAV, ROCCH
from llreval.quick_eval import tarnon_2_eer_cllr_mincllr

from ivtk.errors import IvtkError
from ivtk.evaluation.costs import PRESETS, Cost, Criteria
from ivtk.evaluation.metrics import METRICS, POOLED, PRIMARY, evaluate
from ivtk.evaluation.score_plots import bayes_errors, operating_points
from ivtk.evaluation.tally import SortedScores
from ivtk.trials import Label

# Halves make ties common, and keep every transformation below exact.
score_lists = st.lists(st.integers(-20, 20).map(lambda n: n / 2), min_size=1, max_size=25)


def scores_of(targets, plain=(), known=(), unknown=(), dtype=np.float64):
    groups = (targets, plain, known, unknown)
    labels = np.repeat(list(Label), [len(group) for group in groups])
    return SortedScores.of(np.concatenate(groups).astype(dtype), labels)


def test_worked_example():
    scores = scores_of([8, 6, 5, 1, -0.5], known=[7, 0, -2, -4], unknown=[5, 1, -1, -3, -6])
    found = evaluate(scores, METRICS)
    expected = {"eer": 2 / 7, "cllr": 1.351148, "min_cllr": 0.585067, "targets": 5}
    expected |= {"cprimary": 74.175, "min_cprimary": 0.8, "nontargets": 9}
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    for prior, cost in [(0.01, 22.675), (0.001, 125.675)]:
        alone = evaluate(scores, PRIMARY, Criteria(primary=(Cost(prior),)))
        assert alone["cprimary"] == pytest.approx(cost)


@pytest.mark.parametrize(("gap", "decimals"), [(-1, 6), (0.5, 0), (2, 1), (4, 6), (9, 6)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_agrees_with_llreval(gap, decimals, dtype):
    rng = np.random.default_rng(decimals)
    targets = rng.normal(gap, 1.5, 700).round(decimals).astype(dtype).astype(float)
    others = rng.normal(0, 1, 9000).round(decimals).astype(dtype).astype(float)
    scores = scores_of(targets, others, dtype=dtype)
    found = evaluate(scores, POOLED, Criteria(dcf=PRESETS["sre08"]))
    reference = tarnon_2_eer_cllr_mincllr(targets, others)
    assert [found["eer"], found["cllr"], found["min_cllr"]] == pytest.approx(reference, abs=1e-6)

    hull = ROCCH(PAV(np.r_[targets, others], np.r_[np.ones(700), np.zeros(9000)]))
    log_odds = np.array([-math.log(9.9), -5, 0, 2])
    least = hull.Bayes_error_rate(log_odds) * (1 + np.exp(np.abs(log_odds)))
    assert found["min_dcf"] == pytest.approx(least[0])
    assert bayes_errors(scores, log_odds)[1] == pytest.approx(least)


@given(score_lists, score_lists, score_lists, st.sampled_from([0, 0.3, 0.5, 1]))
def test_cprimary_is_its_definition(targets, known, unknown, p_known):
    def cost(threshold, beta):
        miss, known_miss, unknown_miss = (
            np.mean(np.array(group) < threshold) for group in (targets, known, unknown)
        )
        return miss + beta * (p_known * (1 - known_miss) + (1 - p_known) * (1 - unknown_miss))

    thresholds = [*targets, *known, *unknown, math.inf]
    actual = np.mean([cost(math.log(beta), beta) for beta in (99, 999)])
    least = np.mean([min(cost(t, beta) for t in thresholds) for beta in (99, 999)])
    found = evaluate(scores_of(targets, (), known, unknown), PRIMARY, Criteria(p_known=p_known))
    assert found == pytest.approx({"cprimary": actual, "min_cprimary": least})


@given(score_lists, score_lists, st.floats(0.001, 0.999))
def test_invariants(targets, others, prior):
    targets, others = np.array(targets), np.array(others)
    criteria = Criteria(dcf=(Cost(prior),))
    found = evaluate(scores_of(targets, others), POOLED, criteria)
    assert 0 <= found["eer"] <= 0.5 + 1e-12
    assert 0 <= found["min_dcf"] <= min(1, found["act_dcf"]) + 1e-12
    assert 0 <= found["min_cllr"] <= min(1, found["cllr"]) + 1e-12
    assert found["min_dcf"] * min(prior, 1 - prior) <= found["eer"] + 1e-12

    repeated = evaluate(scores_of(np.tile(targets, 3), np.tile(others, 2)), POOLED, criteria)
    assert repeated == pytest.approx(found)
    ranks = ["eer", "min_dcf", "min_cllr"]
    warped = evaluate(scores_of(targets**3 + 7, others**3 + 7), ranks, criteria)
    mirrored = evaluate(scores_of(-others, -targets), ranks, Criteria(dcf=(Cost(1 - prior),)))
    assert warped == pytest.approx({name: found[name] for name in ranks})
    assert mirrored == pytest.approx(warped, abs=1e-9)


def test_tied_scores_are_chance():
    found = evaluate(scores_of([0] * 3, [0] * 7))
    assert found == pytest.approx(dict.fromkeys(POOLED, 1) | {"eer": 0.5})


def test_extreme_scores_stay_finite():
    assert evaluate(scores_of([1000], [-1000])) == dict.fromkeys(POOLED, 0)
    wrong = evaluate(scores_of([-1000], [1000]))
    assert wrong["cllr"] == pytest.approx(1000 / math.log(2))
    assert (wrong["eer"], wrong["min_dcf"]) == (0.5, 1)


def test_a_score_at_the_threshold_is_accepted():
    assert evaluate(scores_of([Cost().threshold], [-1]))["act_dcf"] == 0
    for cost in map(Cost, [0.01, 0.001, 0.05, 0.2]):  # float32 rounds some up and some down
        score = float(np.float32(cost.threshold))
        found = evaluate(scores_of([score], [-1], dtype=np.float32), POOLED, Criteria((cost,)))
        assert found["act_dcf"] == (score < cost.threshold)


def test_operating_points():
    best, actual = operating_points(scores_of([8, 6, 3, 1], [5, 2, 0, -1, -2]), [Cost()])[..., 0]
    assert [*best, *actual] == pytest.approx([0, 0.5, 0.2, 0.5])


def test_costs():
    assert [cost.threshold for cost in PRESETS["sre12"]] == pytest.approx([4.59512, 6.90675])
    assert PRESETS["sre08"][0].default_cost == pytest.approx(0.1)
    for bad in ({"p_target": 1}, {"c_fa": 0}, {"c_miss": math.nan}, {"p_target": 1e-300}):
        with pytest.raises(IvtkError, match="operating point"):
            Cost(**bad)


@pytest.mark.parametrize(
    ("groups", "cause"),
    [
        (([], [1]), "no target"),
        (([1], []), "no non-target"),
        (([1], [math.nan, 0]), "not finite"),
        (([1], [], [0], []), "no unknown non-targets"),
        (([1], [], [], [0]), "no known non-targets"),
        (([1], [0]), "no unknown non-targets"),
        (([1], [0], [0], [0]), "neither known nor unknown"),
    ],
)
def test_missing_classes_are_named(groups, cause):
    with pytest.raises(IvtkError, match=cause):
        evaluate(scores_of(*groups), METRICS)


@pytest.mark.parametrize("p_known", [0, 1])
def test_cprimary_of_one_kind_of_nontarget_is_the_pooled_cost(p_known):
    criteria = Criteria(dcf=PRESETS["sre12"], p_known=p_known)
    found = evaluate(scores_of([8, 5, 1], [6, 0, -1]), METRICS, criteria)
    assert (found["cprimary"], found["min_cprimary"]) == (found["act_dcf"], found["min_dcf"])
