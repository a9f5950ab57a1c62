from statistics import NormalDist

import numpy as np
import pytest

from ivtk.errors import IvtkError
from ivtk.evaluation import bootstrap
from ivtk.evaluation.bootstrap import Estimate, Resampling, Speakers
from ivtk.evaluation.costs import Cost, Criteria
from ivtk.evaluation.metrics import POOLED, PRIMARY, evaluate
from ivtk.evaluation.tally import SortedScores
from ivtk.trials import Key, Trials
from tests.evaluation.simulation import simulate

NAMES = (*PRIMARY, *POOLED)
CRITERIA = Criteria(dcf=(Cost(0.3),))


@pytest.mark.parametrize("in_pieces", [False, True])
def test_a_replicate_is_the_list_with_its_trials_repeated(in_pieces, monkeypatch):
    if in_pieces:
        monkeypatch.setattr(bootstrap, "_MOST_WEIGHTS", 700)
        monkeypatch.setattr(bootstrap, "BLOCK", 50)
    key, values, speaker_of = simulate()
    sampler = Resampling(speaker_of, 30, seed=3).of(key)
    sampler.estimate(-values, NAMES, CRITERIA)  # one system must leave no trace for the next
    found = sampler.estimate(values, NAMES, CRITERIA)
    model, test = key.trials.model_index, key.trials.test_index // 4
    for number, drawn in enumerate(np.random.default_rng(3).multinomial(12, [1 / 12] * 12, 30)):
        copies = drawn[model] * np.where(model == test, 1, drawn[test])
        repeated = SortedScores.of(values.repeat(copies), key.labels.repeat(copies))
        expected = evaluate(repeated, NAMES if drawn[8:].any() else POOLED, CRITERIA)
        assert {n: found[n].replicates[number] for n in expected} == pytest.approx(expected)


def test_intervals_cover_the_true_eer():
    truth = NormalDist().cdf(-4 / (2 + 8**0.5))  # N(2, 8) against N(-2, 4)
    covered = 0
    for seed in range(60):
        key, values, speaker_of = simulate(seed, models=40, speakers=40, tests_each=5)
        sampler = Resampling(speaker_of).of(key)
        low, high = sampler.estimate(values, ["eer"], CRITERIA)["eer"].interval
        covered += low <= truth <= high
        assert high - low < 0.25
    assert covered >= 52


def test_pairing_sees_a_small_steady_gain():
    key, values, speaker_of = simulate()
    sampler = Resampling(speaker_of).of(key)
    old, new = (
        sampler.estimate(scores, ["cllr"], CRITERIA)["cllr"]
        for scores in (values, values + 0.1 * key.is_target)
    )
    assert old.interval[0] < new.value
    assert (new - old).interval[1] < 0


@pytest.mark.parametrize("mapped", [False, True])
def test_intervals_ignore_the_order_of_trials_and_ids(mapped):
    key, values, speaker_of = simulate()
    order, t = np.random.default_rng(0).permutation(len(values)), key.trials
    turned = Trials(t.models[::-1], t.tests[::-1], 7 - t.model_index, 47 - t.test_index)
    resampling = Resampling(speaker_of if mapped else None)
    first = resampling.of(key).estimate(values, POOLED, CRITERIA)
    second = resampling.of(Key(turned, key.labels).select(order))
    for name, found in second.estimate(values[order], POOLED, CRITERIA).items():
        assert found.interval == pytest.approx(first[name].interval)


def test_speakers_come_from_the_map_or_the_key():
    key, _, speaker_of = simulate()
    assert Speakers.of(key, speaker_of).count == 12
    assert Speakers.of(key, {test: f"x{s}" for test, s in speaker_of.items()}).count == 12
    assert Speakers.of(key, None).count == 8 + 4 * 4
    with pytest.raises(IvtkError, match="'s00 t001' two speakers"):
        Speakers.of(key, speaker_of | {"t001": "s05"})
    del speaker_of["t007"]
    with pytest.raises(IvtkError, match="t007"):
        Speakers.of(key, speaker_of)


def test_draws_that_lack_a_class_are_left_out():
    key, values, speaker_of = simulate(models=1, speakers=2)
    found = Resampling(speaker_of).of(key).estimate(values, POOLED, CRITERIA)
    for estimate in found.values():
        assert np.isnan(estimate.replicates).any()
        assert estimate.interval == pytest.approx((estimate.value,) * 2)
    assert np.isnan(Estimate(0.1, np.full(3, np.nan)).interval).all()
