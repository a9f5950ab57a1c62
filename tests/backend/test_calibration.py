import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

from ivtk.backend import duration
from ivtk.backend.calibration import Evidence
from ivtk.backend.calibration_training import multiclass_obstacle, train_calibration
from ivtk.backend.open_set import compound_llrs, posteriors
from ivtk.errors import IvtkError
from ivtk.trials import Scores, Trials

MODELS, TESTS = 8, 3000


def names(prefix, count):
    return [f"{prefix}{n}" for n in range(count)]


@pytest.fixture(scope="module")
def problem():
    rng = np.random.default_rng(0)
    speakers = np.minimum(rng.geometric(0.12, TESTS) - 1, MODELS)  # MODELS stands for unknown
    target = speakers[:, None] == np.arange(MODELS)
    model_seconds, test_seconds = rng.uniform(30, 300, MODELS), rng.uniform(5, 60, TESTS)
    scores = 20 * (rng.normal(size=target.shape) + 2 * target - np.log(test_seconds)[:, None])
    order = rng.permutation(target.size)
    trials = Trials.all_pairs(names("m", MODELS), names("t", TESTS)).select(order)
    evidence = Evidence(
        trials, [scores.ravel()[order]], {"duration": model_seconds}, {"duration": test_seconds}
    )

    def llrs(w):
        return (
            w[0]
            + w[1] * scores
            + w[2] * np.log(model_seconds)
            + w[3] * np.log(test_seconds)[:, None]
        )

    return evidence, target.ravel()[order], llrs, speakers, target


@pytest.mark.parametrize("multiclass", [True, False])
def test_training_minimises_the_papers_objective(problem, multiclass):
    evidence, is_target, llrs, speakers, target = problem
    priors = np.append(np.full(MODELS, 1 / (2 * MODELS)), 0.5)

    def equation_6(w):
        logits = np.column_stack([llrs(w), np.zeros(TESTS)]) + np.log(priors)
        costs = logsumexp(logits, axis=1) - logits[np.arange(TESTS), speakers]
        return sum(priors[i] * costs[speakers == i].mean() for i in range(MODELS + 1))

    def binary(w):
        odds = llrs(w) + np.log(0.1 / 0.9)
        return (
            0.1 * np.logaddexp(0, -odds[target]).mean()
            + 0.9 * np.logaddexp(0, odds[~target]).mean()
        )

    objective = equation_6 if multiclass else binary
    best = minimize(objective, np.zeros(4), tol=1e-9)
    model, value = train_calibration(evidence, is_target, multiclass, 0.5 if multiclass else 0.1)
    found = [model.offset, *model.weights]
    assert value == pytest.approx(objective(found), abs=1e-9)
    assert value == pytest.approx(best.fun, abs=1e-5)
    np.testing.assert_allclose(found, best.x, rtol=0.01, atol=0.01)
    np.testing.assert_allclose(
        np.sort(model.apply(evidence)), np.sort(llrs(found).ravel()), atol=1e-4
    )


@pytest.mark.parametrize("multiclass", [True, False])
def test_perfect_separation_and_constant_qualities_stay_sensible(multiclass):
    trials = Trials.all_pairs(names("m", 5), names("t", 10))
    is_target = trials.model_index == trials.test_index
    evidence = Evidence(trials, [np.where(is_target, 1000.0, -1000)], {"duration": np.full(5, 60)})
    model, _ = train_calibration(evidence, is_target, multiclass)
    llrs = model.apply(evidence)
    assert model.weights[1] == 0
    assert 1 < llrs[is_target].min() < 12
    assert -12 < llrs[~is_target].max() < -1


def test_fusion_finds_the_true_weights():
    rng = np.random.default_rng(1)
    trials = Trials.all_pairs(names("m", 2), names("t", 40_000))
    is_target = trials.model_index == 0
    # For N(+-mu, 1), the log-likelihood ratio is 2 mu x.
    systems = [rng.normal(size=len(trials)) + mu * (2 * is_target - 1) for mu in (0.5, 1.0)]
    model, _ = train_calibration(Evidence(trials, systems), is_target)
    np.testing.assert_allclose([*model.weights, model.offset], [1, 2, 0], atol=0.05)
    with pytest.raises(IvtkError, match="score 2"):
        model.apply(Evidence(trials, systems[:1]))


def test_multiclass_needs_complete_groups_and_unknown_speakers():
    trials = Trials.all_pairs(names("m", 4), names("t", 6))
    is_target = trials.model_index == trials.test_index
    two_groups = trials.model_index % 2 == trials.test_index % 2
    assert multiclass_obstacle(trials.select(two_groups), is_target[two_groups]) is None
    assert "same models" in multiclass_obstacle(trials.select(slice(-1)), is_target[:-1])
    assert "unknown" in multiclass_obstacle(trials.select(slice(16)), is_target[:16])


def compound(llrs, **options):
    trials = Trials.all_pairs(names("m", len(llrs)), ["t"])
    return compound_llrs(Scores(trials, np.array(llrs, float)), **options).values


def test_compound_ratios_match_published_values():
    np.testing.assert_allclose(compound([5, 2, -3]), [4.263904, -1.410903, -6.458222], atol=1e-5)
    np.testing.assert_allclose(
        compound([5, 2, -3], nist=True), [4.141461, -1.627422, -6.675048], atol=1e-5
    )
    known, unknown = posteriors(np.array([5.0, 2, -3]))
    assert known.sum() + unknown == pytest.approx(1)
    np.testing.assert_allclose(np.log(known / (1 - known) * 5), compound([5, 2, -3]), atol=1e-5)


@pytest.mark.parametrize("llrs", [[1000, -1000, 3], [1000, 1000, 990], [-1000, -1000], [7.5]])
def test_compound_ratios_at_the_extremes(llrs):
    prior = 0.5 / len(llrs)
    expected = [
        llr - logsumexp([np.log(0.5), *(np.delete(llrs, i) + np.log(prior))]) + np.log(1 - prior)
        for i, llr in enumerate(llrs)
    ]
    np.testing.assert_allclose(compound(llrs), expected, atol=1e-3)


def test_compound_ratios_refuse_a_sparse_list():
    trials = Trials.all_pairs(names("m", 3), names("t", 3)).select(slice(-1))
    with pytest.raises(IvtkError, match="every enrolled speaker"):
        compound_llrs(Scores(trials, np.zeros(8)))


def test_algorithms_1_and_2_keep_a_non_diagonal_covariance():
    rng = np.random.default_rng(2)
    true = np.array([[4, 1.9, -1], [1.9, 1, -0.4], [-1, -0.4, 1]])
    sources = np.repeat(np.arange(4000), 5)
    cuts = rng.normal(0, 9, (4000, 3))[sources] + rng.multivariate_normal(np.zeros(3), true, 20_000)
    per_vector = duration.estimate_duration_covariance(cuts, sources, per_vector=True)
    np.testing.assert_allclose(per_vector.covariance, true, atol=0.12)
    paper = duration.estimate_duration_covariance(cuts, sources)
    np.testing.assert_allclose(paper.covariance, 4 * per_vector.covariance)
    copies = duration.synthesize(np.full(3, 7.0), per_vector.root(), 40_000, rng)
    np.testing.assert_allclose(np.cov(copies.T), per_vector.covariance, atol=0.1)
    np.testing.assert_allclose(copies.mean(axis=0), 7, atol=0.05)


def test_equations_1_and_2():
    cuts, full = np.array([[3.0, 4], [0, 1]]), np.array([[3.0, 6], [0, 1]])
    assert duration.length_and_deviation(cuts, full) == (13, 1)
