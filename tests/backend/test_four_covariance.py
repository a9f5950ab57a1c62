import numpy as np
import pytest
from scipy.stats import multivariate_normal

from ivtk.backend.four_covariance import FourCovariance, train_four_covariance
from ivtk.backend.plda import Plda
from ivtk.backend.transform import Transform
from ivtk.errors import IvtkError
from tests.helpers import save

DIM = 4
IDENTITY = Transform(np.eye(DIM), np.zeros(DIM), normalize_output=False)


class World:
    """Short vectors have another mean, a shrunken and blurred speaker factor, and more noise."""

    def __init__(self):
        self.rng = rng = np.random.default_rng(0)
        self.means = rng.normal(size=(2, DIM))
        voice = np.eye(DIM) + 0.3 * rng.normal(size=(DIM, DIM))
        link = 0.6 * np.eye(DIM) + 0.1 * rng.normal(size=(DIM, DIM))
        self.loadings = [np.c_[voice, 0 * voice], np.c_[link @ voice, 0.3 * np.eye(DIM)]]
        self.noises = [0.4, 1.0]
        self.sides = [
            Plda.from_covariances(IDENTITY, mean, v @ v.T, noise**2 * np.eye(DIM))
            for mean, v, noise in zip(self.means, self.loadings, self.noises, strict=True)
        ]
        self.cross = self.loadings[0] @ self.loadings[1].T

    def draw(self, speakers, each):
        factors = self.rng.normal(size=(speakers, 2 * DIM)).repeat(each, axis=0)
        names = [f"s{number // each}" for number in range(len(factors))]
        return [
            (mean + factors @ v.T + noise * self.rng.normal(size=(len(names), DIM)), names)
            for mean, v, noise in zip(self.means, self.loadings, self.noises, strict=True)
        ]

    def llrs(self, long, short):
        first, second = (
            v @ v.T + noise**2 * np.eye(DIM)
            for v, noise in zip(self.loadings, self.noises, strict=True)
        )

        def density(cross):
            covariance = np.block([[first, cross], [cross.T, second]])
            return multivariate_normal(self.means.ravel(), covariance).logpdf(np.c_[long, short])

        return density(self.cross) - density(0 * self.cross)


def paired_scores(model, long, short):
    return np.einsum("nk,nk->n", model.model_side(long), model.test_side(short))


def test_scores_are_the_ratio_of_the_joint_gaussians():
    world = World()
    (long, _), (short, _) = world.draw(20, 1)
    model = FourCovariance.from_sides(*world.sides, world.cross)
    np.testing.assert_allclose(paired_scores(model, long, short), world.llrs(long, short))


def test_training_recovers_the_sampled_model_in_any_order():
    world = World()
    long_side, (vectors, names) = world.draw(4000, 6)
    model = train_four_covariance(long_side, (vectors[:600:-1], names[:600:-1]), IDENTITY)
    (long, _), (short, _) = world.draw(200, 1)
    assert np.abs(paired_scores(model, long, short) - world.llrs(long, short)).mean() < 0.06


def test_scarce_speakers_give_a_valid_model_and_unshared_ones_none():
    long, short = World().draw(2, 3)
    assert train_four_covariance(long, short, IDENTITY).correlations.max() < 1
    with pytest.raises(IvtkError, match="fewer than two speakers"):
        train_four_covariance(long, (short[0], [name + "x" for name in short[1]]), IDENTITY)


def test_the_commands_give_the_same_ratios(sh, tmp_path):
    world = World()
    long, short = world.draw(500, 4)
    keys = [f"u{number}" for number in range(len(long[1]))]
    save("ark:long", dict(zip(keys, long[0], strict=True)))
    save("ark:short", dict(zip(keys, short[0], strict=True)))
    (tmp_path / "utt2spk").write_text("".join(map("{} {}\n".format, keys, long[1])))
    (tmp_path / "trials").write_text("".join(f"{key} {key}\n" for key in keys))
    sh("ivtk train-four-cov --no-normalize-length ark:long utt2spk ark:short utt2spk model")
    lines = sh("ivtk score-four-cov model ark:long ark:short trials -").stdout.splitlines()
    scores = np.array([float(line.split()[2]) for line in lines])
    assert np.abs(scores - world.llrs(long[0], short[0])).mean() < 0.15
