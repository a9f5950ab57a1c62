import numpy as np
import pytest
from scipy.linalg import block_diag, subspace_angles
from scipy.stats import multivariate_normal

from ivtk.errors import IvtkError
from ivtk.ivector import extractor_training
from ivtk.ivector.extractor import Extractor, Projector
from ivtk.ivector.products import multiply
from ivtk.ivector.statistics import Statistics
from ivtk.ivector.ubm import Ubm

C, D = 6, 4
UBM = Ubm(np.full(C, 1 / C), np.arange(C * D, dtype=float).reshape(C, D), np.ones((C, D)))


def sample(rng, loadings, frames, deviation=1.0, order=1):
    """Statistics of frames drawn from the model, with hard alignments."""
    gaussians = rng.integers(C, size=frames)
    means = UBM.means + loadings @ rng.normal(size=loadings.shape[2])
    x = means[gaussians] + deviation * rng.normal(size=(frames, D))
    used = np.unique(gaussians)
    member = (gaussians == used[:, None]).astype(float)
    second = member @ x**2 if order == 2 else None
    return Statistics(UBM.fingerprint, used, member.sum(axis=1), member @ x, second), gaussians, x


@pytest.mark.parametrize("rank", [1, 6, 7])
@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("keep_terms", [False, True])
def test_ivectors_follow_the_textbook(rank, full, keep_terms, monkeypatch):
    monkeypatch.setattr("ivtk.ivector.extractor._TERM_BYTES", 10 * rank * (rank + 1))
    monkeypatch.setattr("ivtk.ivector.extractor._MOST_PER_BATCH", 299)
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=(C, D, rank)).astype(np.float32)
    shapes = rng.normal(size=(C, D, 9))
    blocks = shapes @ shapes.transpose(0, 2, 1) * (1 if full else np.eye(D))
    covariances = blocks if full else np.diagonal(blocks, axis1=1, axis2=2)
    extractor = Extractor(loadings, UBM.means + 0.3, covariances, UBM.fingerprint)
    recordings = [sample(rng, loadings, frames)[0] for frames in [1, 3, 50, 20_000] * 150]
    found = Projector(extractor, keep_terms).extract(recordings)

    t, precision = loadings.reshape(-1, rank).astype(float), np.linalg.inv(block_diag(*blocks))
    for number in (0, 1, 2, 3, 598, 599):
        statistics = recordings[number]
        counts, first = np.zeros(C), np.zeros((C, D))
        counts[statistics.gaussians], first[statistics.gaussians] = (
            statistics.counts,
            statistics.first,
        )
        centred = (first - counts[:, None] * extractor.means).ravel()
        left = np.eye(rank) + t.T @ precision @ (np.repeat(counts, D)[:, None] * t)
        expected = np.linalg.solve(left, t.T @ precision @ centred)
        np.testing.assert_allclose(found[number], expected, atol=2e-4)


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 5, 3), (4, 1, 3), (4, 5, 1), (900, 400, 300)])
@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
def test_products_add_in_place_whatever_the_layout(shape, orders):
    rng, (rows, inner, columns) = np.random.default_rng(0), shape

    def inside(height, width, order):
        return np.array(rng.normal(size=(height + 2, width + 3)), np.float32, order=order)[
            1:-1, 2:-1
        ]

    left, right = inside(rows, inner, orders[0]), inside(inner, columns, orders[1])
    out = inside(rows, columns, "C")
    expected = out.base.astype(float)
    expected[1:-1, 2:-1] += left.astype(float) @ right
    multiply(left, right, out, add=True)
    np.testing.assert_allclose(out.base, expected, atol=1e-3)


def test_the_objective_is_the_likelihood_of_the_frames():
    rng = np.random.default_rng(1)
    loadings = rng.normal(size=(C, D, 3)).astype(np.float32)
    extractor = Extractor(loadings, UBM.means, np.full((C, D), 1.5), UBM.fingerprint)
    statistics, gaussians, x = sample(rng, loadings, 12, order=2)
    t = loadings[gaussians].reshape(-1, 3).astype(float)
    joint = multivariate_normal(UBM.means[gaussians].ravel(), t @ t.T + 1.5 * np.eye(len(t)))
    sums = extractor_training.accumulate(extractor, [statistics])
    found = extractor_training.objective(extractor, sums)
    assert found == pytest.approx(joint.logpdf(x.ravel()) / 12, abs=1e-3)


@pytest.mark.parametrize("order", [1, 2])
def test_training_rises_and_recovers_the_model(order):
    rng = np.random.default_rng(2)
    loadings, deviation = rng.normal(size=(C, D, 3)), 0.7 if order == 2 else 1
    recordings = [sample(rng, loadings, 60, deviation, order)[0] for _ in range(1500)]
    history = []
    model = extractor_training.train_extractor(
        UBM, lambda _: recordings, 3, 12, report=lambda _, value: history.append(value)
    )
    assert np.diff(history).min() > -1e-4
    true, found = loadings.reshape(-1, 3), model.loadings.reshape(-1, 3)
    assert subspace_angles(true, found).max() < 0.03
    assert np.linalg.norm(found @ found.T - true @ true.T) < 0.12 * np.linalg.norm(true @ true.T)
    np.testing.assert_allclose(model.covariances, deviation**2, rtol=0.06)
    # Minimum divergence leaves the i-vectors standard.
    ivectors = Projector(model).extract(recordings)
    np.testing.assert_allclose(np.cov(ivectors.T), np.eye(3), atol=0.05)
    np.testing.assert_allclose(ivectors.mean(axis=0), 0, atol=0.01)


def test_fewer_recordings_than_the_rank_give_a_finite_model():
    rng = np.random.default_rng(3)
    recordings = [sample(rng, rng.normal(size=(C, D, 3)), n)[0] for n in (2, 3, 50_000)]
    model = extractor_training.train_extractor(UBM, lambda _: recordings, 20, 10)
    assert np.isfinite(Projector(model).extract(recordings)).all()


def test_statistics_of_another_ubm_are_refused():
    other = Ubm(UBM.weights, UBM.means + 1e-3, UBM.covariances)
    statistics = sample(np.random.default_rng(4), np.ones((C, D, 2)), 9)[0]
    with pytest.raises(IvtkError, match="another UBM"):
        Projector(extractor_training.initialise(other, 2)).extract([statistics])
