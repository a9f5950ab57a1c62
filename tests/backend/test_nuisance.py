import numpy as np
import pytest

from ivtk.backend.nuisance import train_nap
from ivtk.errors import IvtkError


@pytest.fixture
def sample():
    rng = np.random.default_rng(0)
    speakers = np.repeat(np.arange(30), 20)
    channels = rng.normal(size=(600, 4)) * [8, 6, 4, 3] @ rng.normal(size=(4, 24)) / 5
    vectors = 3 + rng.normal(size=(30, 24))[speakers] + channels + 0.2 * rng.normal(size=(600, 24))
    return vectors.astype(np.float32), speakers


@pytest.mark.parametrize("strength", [0, 1, 1.5])
def test_it_is_a_power_of_the_floored_within_speaker_covariance(sample, strength):
    vectors, speakers = sample
    means = np.array([vectors[speakers == s].mean(axis=0, dtype=float) for s in speakers])
    values, axes = np.linalg.eigh(np.cov((vectors - means).T))
    matrix = axes * np.maximum(values, values[-5]) ** (-strength / 2) @ axes.T
    expected = (vectors - vectors.mean(axis=0)) @ matrix
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    found = train_nap(vectors, speakers, 4, strength).apply(vectors)
    np.testing.assert_allclose(found, expected, atol=2e-4)


def test_strong_directions_are_found_among_many():
    rng = np.random.default_rng(1)
    nuisance = np.linalg.qr(rng.normal(size=(800, 3)))[0].T
    vectors = 20 * rng.normal(size=(400, 3)) @ nuisance + rng.normal(size=(400, 800))
    model = train_nap(vectors, np.arange(400) // 10, 3)
    assert np.linalg.svd(model.directions @ nuisance.T)[1].min() > 0.99


def test_a_rank_beyond_the_data_and_other_vectors_are_refused(sample):
    vectors, speakers = sample
    with pytest.raises(IvtkError, match=r"only 4 directions.*lower --rank"):
        train_nap(vectors[:5], speakers[:5], 4)
    with pytest.raises(IvtkError, match="only 0 directions"):
        train_nap(vectors, np.arange(len(vectors)), 1)
    with pytest.raises(IvtkError, match="have 23 values"):
        train_nap(vectors, speakers, 2).apply(vectors[:, 1:])
