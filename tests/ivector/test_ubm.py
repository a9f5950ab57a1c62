import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal

from ivtk.errors import IvtkError
from ivtk.ivector import ubm_training
from ivtk.ivector.alignment import Aligner, Pruning
from ivtk.ivector.statistics import Statistics, StatisticsCollector
from ivtk.ivector.ubm import Ubm


def random_ubm(rng, size, dim, full=False, offset=0):
    shapes = rng.normal(size=(size, dim, 3 * dim))
    covariances = shapes @ shapes.transpose(0, 2, 1) / (3 * dim)
    covariances = covariances if full else np.diagonal(covariances, axis1=1, axis2=2)
    return Ubm(rng.dirichlet(np.full(size, 5)), offset + rng.normal(size=(size, dim)), covariances)


def log_densities(ubm, covariances, frames):
    parts = zip(ubm.means, covariances, strict=True)
    columns = [multivariate_normal(mean, cov).logpdf(frames) for mean, cov in parts]
    return np.log(ubm.weights) + np.array(columns).T


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(
    "pruning", [Pruning(30, 0), Pruning(3, 0), Pruning(2, 0.001), Pruning(5, 0.025)]
)
def test_posteriors_follow_the_float64_formula(full, pruning):
    rng = np.random.default_rng(0)
    ubm = random_ubm(rng, 30, 6, full, offset=500)
    frames = (500 + rng.normal(size=(3000, 6))).astype(np.float32)
    selection = log_densities(ubm, ubm.variances, frames)
    scores = log_densities(ubm, ubm.covariances, frames)
    scores[selection < np.sort(selection)[:, [-pruning.num_gselect]]] = -np.inf
    if not full:
        scores[
            scores < scores.max(axis=1, keepdims=True) + np.log(pruning.min_post + 1e-99)
        ] = -np.inf
    expected = softmax(scores, axis=1)
    expected[expected < pruning.min_post] = 0
    expected /= expected.sum(axis=1, keepdims=True)

    aligner = Aligner(ubm, pruning)
    posteriors = aligner.align(aligner.expand(frames))
    found = np.zeros_like(expected)
    found[posteriors.frame, posteriors.gaussian] = posteriors.weight
    # Rounding may tip a rare frame across a threshold.
    assert np.mean(np.abs(found - expected).max(axis=1) < 1e-3) > 0.998


@pytest.mark.parametrize("dim", [1, 5])
def test_statistics_are_weighted_sums_and_survive_their_matrix(dim):
    rng = np.random.default_rng(1)
    ubm, frames = random_ubm(rng, 8, dim), rng.normal(size=(20_000, dim)).astype(np.float32)
    collect = StatisticsCollector(Aligner(ubm, Pruning(8, 0)), order=2)
    found = Statistics.from_matrix(collect(frames).to_matrix())
    posteriors = softmax(log_densities(ubm, ubm.variances, frames), axis=1)
    assert found.ubm_fingerprint == ubm.fingerprint
    np.testing.assert_allclose(found.counts, posteriors.sum(axis=0), rtol=1e-4)
    np.testing.assert_allclose(found.first, posteriors.T @ frames, rtol=1e-4, atol=0.02)
    np.testing.assert_allclose(found.second, posteriors.T @ frames**2, rtol=1e-4)


def test_recordings_collected_together_keep_their_own_sums():
    rng = np.random.default_rng(3)
    ubm = random_ubm(rng, 13, 4)
    recordings = [rng.normal(size=(n, 4)) for n in [1, 30, 9000, 2, 17_000, *[100] * 100]]
    collect = StatisticsCollector(Aligner(ubm, Pruning(13, 0)), scale=0.5)
    for frames, found in zip(recordings, collect.of_each(recordings), strict=True):
        scores = log_densities(ubm, ubm.variances, frames).reshape(len(frames), -1)
        expected = 0.5 * softmax(scores, axis=1).T @ frames
        np.testing.assert_allclose(found.first, expected[found.gaussians], rtol=1e-4, atol=0.01)
        assert found.counts.sum() == pytest.approx(len(frames) / 2, rel=1e-4)


def test_a_short_cut_takes_little_room():
    rng = np.random.default_rng(2)
    collect = StatisticsCollector(Aligner(random_ubm(rng, 512, 20)))
    frames = rng.normal(size=(5000, 20))
    assert collect(frames[:10]).to_matrix().size < collect(frames).to_matrix().size / 4


def test_training_rises_and_recovers_the_mixture():
    rng = np.random.default_rng(3)
    means = np.array([[-8, 0], [0, 8], [8, 0]])
    labels = rng.choice(3, 30_000, p=[0.3, 0.3, 0.4])
    frames = (means[labels] + rng.normal(size=(30_000, 2)) * [1, 2]).astype(np.float32)
    history = []
    ubm = ubm_training.train_ubm(frames, 3, 25, report=lambda *step: history.append(step))
    assert np.diff([value for size, _, value in history if size == 3]).min() > -1e-4
    order = np.argsort(ubm.means[:, 0])
    np.testing.assert_allclose(ubm.means[order], means, atol=0.1)
    np.testing.assert_allclose(ubm.variances, [[1, 4]] * 3, rtol=0.08)
    np.testing.assert_allclose(ubm.weights[order], [0.3, 0.3, 0.4], atol=0.02)


def test_a_starved_gaussian_is_rescued_and_variances_are_floored():
    frames = np.random.default_rng(4).normal(size=(2000, 3)).astype(np.float32)
    frames[:, 2] = 7
    ubm = Ubm(np.full(2, 0.5), np.array([[0, 0, 7.0], [99, 99, 7]]), np.ones((2, 3)))
    for _ in range(3):
        ubm = ubm_training.update(ubm, ubm_training.accumulate(ubm, [frames]))
    assert ubm.weights.min() > 0.3
    assert np.abs(ubm.means[:, :2]).max() < 2


def test_the_sample_ignores_order_and_is_bounded():
    rng = np.random.default_rng(5)
    recordings = [(f"r{n}", rng.normal(size=(50 + n, 2))) for n in range(40)]
    sample = ubm_training.sample_frames(recordings, 300)
    assert sample.shape == (300, 2)
    np.testing.assert_array_equal(sample, ubm_training.sample_frames(recordings[::-1], 300))


def test_too_few_frames_name_the_option():
    with pytest.raises(IvtkError, match="--num-gauss"):
        ubm_training.train_ubm(np.zeros((10, 2)), 16)
