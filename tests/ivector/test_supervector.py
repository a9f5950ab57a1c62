import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm

from ivtk.errors import IvtkError
from ivtk.ivector.alignment import Aligner, Pruning
from ivtk.ivector.statistics import StatisticsCollector
from ivtk.ivector.supervector import SupervectorExtractor
from ivtk.ivector.ubm import Ubm


def test_it_follows_the_formula_and_knows_its_ubm():
    rng = np.random.default_rng(0)
    means, deviations = rng.normal(size=(5, 3)), rng.uniform(0.7, 1.5, (5, 3))
    means[2] += 40  # no frame comes near it
    ubm = Ubm(np.full(5, 0.2), means, deviations**2)
    frames = rng.normal(size=(60, 3)).astype(np.float32)
    statistics = StatisticsCollector(Aligner(ubm, Pruning(5, 1e-9)))(frames)

    posteriors = softmax(norm.logpdf(frames[:, None], means, deviations).sum(axis=2), axis=1)
    sums = np.einsum("tc,tcd->cd", posteriors, (frames[:, None] - means) / deviations)
    expected = (sums / np.sqrt(posteriors.sum(axis=0) + 2)[:, None]).ravel()
    found = SupervectorExtractor(ubm, relevance=2)(statistics)
    np.testing.assert_allclose(found, expected / np.linalg.norm(expected), atol=1e-3)
    with pytest.raises(IvtkError, match="another UBM"):
        SupervectorExtractor(Ubm(ubm.weights, means + 1, deviations**2))(statistics)
