from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import eigh, subspace_angles
from scipy.stats import multivariate_normal

from ivtk.backend.enrolment import CosineScorer, Enrolment, PldaScorer
from ivtk.backend.plda import Plda, adapt_plda
from ivtk.backend.plda_training import PldaOptions, train_plda
from ivtk.backend.scoring import products, score_trials
from ivtk.backend.transform import Transform, TransformOptions, train_transform
from ivtk.errors import IvtkError
from ivtk.trials import Trials

DIM = 6
RNG = np.random.default_rng(0)
SPEAKER, CHANNEL = RNG.normal(size=(DIM, 3)), RNG.normal(size=(DIM, 2))
BETWEEN, WITHIN = SPEAKER @ SPEAKER.T, CHANNEL @ CHANNEL.T + np.diag(RNG.uniform(0.3, 1, DIM))
MEAN = RNG.normal(size=DIM)
IDENTITY = Transform(np.eye(DIM), np.zeros(DIM), False)
PLDA = Plda.from_covariances(IDENTITY, MEAN, BETWEEN, WITHIN)
MODELS = [RNG.normal(size=(count, DIM)) for count in (1, 2, 5)]
TESTS = RNG.normal(size=(4, DIM))


def sample(speakers, seed=1):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(speakers), rng.integers(1, 8, speakers))
    noise = rng.multivariate_normal(np.zeros(DIM), WITHIN, len(labels))
    return MEAN + (rng.normal(size=(speakers, 3)) @ SPEAKER.T)[labels] + noise, labels


def log_density(vectors, mean=MEAN, between=BETWEEN, within=WITHIN):
    """Of one speaker's vectors, as one long Gaussian."""
    count = len(vectors)
    covariance = np.kron(np.ones((count, count)), between) + np.kron(np.eye(count), within)
    return multivariate_normal(np.tile(mean, count), covariance).logpdf(np.ravel(vectors))


def ratio(enrolled, test):
    return log_density([*enrolled, test]) - log_density(enrolled) - log_density([test])


def matrix_of(scorer, tests=TESTS, **options):
    trials = Trials.all_pairs(["m"] * len(scorer.models), ["t"] * len(tests))
    return score_trials(scorer, tests, trials, **options).values.reshape(len(tests), -1).T


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True) * np.sqrt(DIM)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("exact", ratio),
        ("average", lambda model, test: ratio([model.mean(axis=0)], test)),
        ("score-average", lambda model, test: np.mean([ratio([w], test) for w in model])),
    ],
)
def test_scores_equal_the_joint_gaussian(mode, expected):
    found = matrix_of(PldaScorer(PLDA, Enrolment.of_models(MODELS), mode))
    np.testing.assert_allclose(found, [[expected(m, t) for t in TESTS] for m in MODELS], atol=1e-5)


@pytest.mark.parametrize("after", [False, True])
def test_weights_and_the_place_of_length_normalisation(after):
    plda = replace(PLDA, transform=replace(IDENTITY, normalize_output=True))
    weights = np.array([1.0, 2, 3, 4, 10])
    enrolment = replace(Enrolment.of_models(MODELS[2:]), weights=weights)
    mean = np.average(MODELS[2] if after else unit(MODELS[2]), axis=0, weights=weights)
    expected = [ratio([unit(mean) if after else mean], test) for test in unit(TESTS)]
    found = matrix_of(PldaScorer(plda, enrolment, normalize_after=after))
    np.testing.assert_allclose(found[0], expected, atol=1e-5)


def test_cosine():
    found = matrix_of(CosineScorer(None, Enrolment.of_models(MODELS)))
    expected = unit(np.array([unit(model).mean(axis=0) for model in MODELS])) @ unit(TESTS).T / DIM
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("top", [None, 4])
def test_score_normalisation(top):
    cohort = np.random.default_rng(2).normal(size=(9, DIM))
    scorer = PldaScorer(PLDA, Enrolment.of_models(MODELS), "exact")
    found = matrix_of(scorer, cohort=cohort, cohort_top=top)[2, 1]
    sides = [ratio(MODELS[2], c) for c in cohort], [ratio([c], TESTS[1]) for c in cohort]
    kept = np.sort(sides)[:, -(top or 9) :]
    expected = np.mean((ratio(MODELS[2], TESTS[1]) - kept.mean(axis=1)) / kept.std(axis=1))
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("size", [50, 400_000])
def test_sparse_and_dense_lists_agree_with_row_products(size):
    rng = np.random.default_rng(3)
    models, tests = rng.normal(size=(2000, 3)), rng.normal(size=(3000, 3))
    trials = Trials([], [], rng.integers(2000, size=size), rng.integers(3000, size=size))
    expected = (models[trials.model_index] * tests[trials.test_index]).sum(axis=1)
    np.testing.assert_allclose(products(models, tests, trials), expected, atol=1e-5)


@pytest.mark.parametrize("dims", [(None, None), (3, None), (3, 2)])
def test_training_rises_and_recovers_the_model(dims):
    history = []
    vectors, labels = sample(4000)
    plda = train_plda(
        vectors, labels, IDENTITY, PldaOptions(*dims, 30), lambda _, v: history.append(v)
    )
    assert np.diff(history).min() > -1e-9
    for found, true in zip(plda.covariances(), (BETWEEN, WITHIN), strict=True):
        assert np.linalg.norm(found - true) < 0.07 * np.linalg.norm(true)
    assert np.count_nonzero(plda.psi > 1e-9) == (dims[0] or DIM)


def test_the_objective_is_the_likelihood():
    vectors, labels = sample(20)
    options, history = PldaOptions(3, 2, 4, shrink_within=0), []
    train_plda(vectors, labels, IDENTITY, options, lambda _, value: history.append(value))
    plda = train_plda(vectors, labels, IDENTITY, replace(options, num_iters=3))
    total = sum(
        log_density(vectors[labels == s], plda.mean, *plda.covariances()) for s in range(20)
    )
    assert history[-1] == pytest.approx(total / len(vectors), abs=1e-6)


def fit(vectors, labels, **options):
    transform, rank = train_transform(vectors, labels, TransformOptions(**options))
    return train_plda(vectors, labels, transform), rank


def test_constant_duplicated_and_rescaled_columns_change_nothing():
    vectors, labels = sample(300)

    def padded(rows):
        return np.column_stack(
            [rows * [1, 1e6, 1, 1, 1e-4, 1], rows[:, 0], np.full(len(rows), 3.0)]
        )

    plda, rank = fit(padded(vectors), labels)
    assert rank == DIM
    found = matrix_of(PldaScorer(plda, Enrolment.of_single(padded(TESTS))), padded(TESTS))
    expected = matrix_of(PldaScorer(fit(vectors, labels)[0], Enrolment.of_single(TESTS)))
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_scarce_data():
    vectors = np.random.default_rng(4).normal(size=(6, 10))
    with pytest.raises(IvtkError, match=r"limit of 2.*--lda-dim"):
        fit(vectors, [0, 0, 1, 1, 2, 2], lda_dim=5)
    with pytest.raises(IvtkError, match="no speaker has two"):
        fit(vectors, range(6))
    scorer = PldaScorer(fit(vectors, [0, 0, 1, 2, 3, 4])[0], Enrolment.of_single(vectors))
    assert np.abs(matrix_of(scorer, vectors)).max() < 20


def test_the_transform_whitens_and_lda_solves_its_eigenproblem():
    vectors, labels = sample(500)
    means = np.array([vectors[labels == s].mean(axis=0) for s in range(500)])[labels]

    def transformed(**options):
        return train_transform(
            vectors, labels, TransformOptions(normalize_length=False, **options)
        )[0]

    white = transformed().apply(vectors)
    np.testing.assert_allclose(white.T @ white / len(white), np.eye(DIM), atol=1e-9)
    residual = (vectors - means) @ transformed(wccn=True).matrix.T
    np.testing.assert_allclose(residual.T @ residual / (len(white) - 500), np.eye(DIM), atol=1e-9)
    directions = eigh(np.cov(means.T), np.cov((vectors - means).T))[1][:, -2:]
    assert subspace_angles(transformed(lda_dim=2).matrix.T, directions).max() < 1e-6


def test_adaptation_shares_out_the_excess_variance():
    rng = np.random.default_rng(5)
    direction = rng.normal(size=DIM) * 2
    vectors = sample(20_000)[0]
    vectors += 5 + rng.normal(size=(len(vectors), 1)) * direction
    adapted = adapt_plda(PLDA, vectors, 0.75, 0.25)
    excess = np.outer(direction, direction)
    expected = BETWEEN + 0.25 * excess, WITHIN + 0.75 * excess
    for found, true in zip(adapted.covariances(), expected, strict=True):
        assert np.linalg.norm(found - true) < 0.05 * np.linalg.norm(true)
    np.testing.assert_allclose(
        adapted.transform.apply(vectors).mean(axis=0), adapted.mean, atol=1e-9
    )
