import numpy as np
import pytest
from scipy.linalg import logm

from ivtk.backend.discount import train_discount
from ivtk.backend.enrolment import Enrolment
from ivtk.errors import IvtkError
from ivtk.frontend.signature import SIGNATURE_SIZE, signature
from ivtk.trials import Trials

SPREADS = np.linspace(1, 5, 20)


def pairs(count):
    return Trials(["m"] * count, ["t"] * count, np.arange(count), np.arange(count))


def of(vectors, frames=500):
    return np.c_[vectors, np.broadcast_to(frames, len(vectors))]


@pytest.fixture
def trained():
    rng = np.random.default_rng(0)
    familiar, models, tests = (7 + SPREADS * rng.normal(size=(n, 20)) for n in (4000, 500, 500))
    discount = train_discount(of(familiar), Enrolment.of_single(of(models)), of(tests), pairs(500))
    return discount, familiar, models, tests


def test_likeness_is_a_mahalanobis_product_that_a_tenth_of_the_targets_pass(trained):
    discount, familiar, models, tests = trained
    covariance = np.cov(familiar.T, bias=True)
    covariance += 0.1 * np.median(np.linalg.eigvalsh(covariance)) * np.eye(20)
    left, right = models - familiar.mean(0), tests - familiar.mean(0)
    expected = abs((left * np.linalg.solve(covariance, right.T).T).sum(axis=1))
    found = discount.likeness(Enrolment.of_single(of(models)), of(tests), pairs(500))
    np.testing.assert_allclose(found, expected / np.quantile(expected, 0.9), atol=1e-4)


def test_only_support_from_a_shared_oddity_is_lowered(trained):
    discount, familiar, *_ = trained
    plain = familiar.mean(0)
    odd, other = plain + 30 * np.linalg.inv(discount.whitener)[:2]
    cases = [(odd, odd, 9, 0), (odd, odd, -3, -3), (odd, plain, 9, 9), (odd, other, 9, 9)]
    models, tests, llrs, expected = map(np.array, zip(*cases, strict=True))
    found = discount.apply(llrs, Enrolment.of_single(of(models)), of(tests), pairs(4))
    np.testing.assert_allclose(found, expected)


def test_short_recordings_count_for_less_and_pool(trained):
    discount, _, models, tests = trained
    whole = discount.likeness(Enrolment.of_single(of(models)), of(tests, 9000), pairs(500))
    halves = Enrolment(of(models, 250).repeat(2, axis=0), np.full(500, 2))
    found = discount.likeness(halves, of(tests, 125), pairs(500))
    np.testing.assert_allclose(found, whole / 2, rtol=1e-5)


def test_useless_or_foreign_vectors_are_refused(trained):
    discount, _, models, tests = trained
    with pytest.raises(IvtkError, match="hardly vary"):
        train_discount(np.ones((9, 21)), Enrolment.of_single(of(models)), of(tests), pairs(500))
    with pytest.raises(IvtkError, match="compute-signature"):
        discount.likeness(Enrolment.of_single(of(models)), of(tests[:, 1:]), pairs(500))


def test_a_signature_ignores_each_bands_gain_and_starts_with_the_log_covariance():
    rng = np.random.default_rng(1)
    bands = rng.normal(size=(900, 32)) @ rng.normal(size=(32, 32))
    found = signature(bands)
    np.testing.assert_allclose(signature(bands + rng.normal(size=32)), found, atol=1e-4)
    logarithm = logm(np.cov(bands.T, bias=True) + 0.01 * np.eye(32))
    assert np.linalg.norm(found[: 32 * 33 // 2]) == pytest.approx(np.linalg.norm(logarithm), 1e-4)
    assert len(found) == SIGNATURE_SIZE
    assert np.isfinite(signature(bands[:1])).all()
