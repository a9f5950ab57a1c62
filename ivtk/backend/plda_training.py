"""EM for x = mean + V y + e, with y ~ N(0, I) for each speaker and e ~ N(0, W) for each vector.

V of full rank gives two-covariance PLDA. W is full, or U U' + diagonal for a channel subspace U.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ivtk.arrays import Array
from ivtk.backend.plda import Plda
from ivtk.backend.scatter import Scatter, leading, scarcity, shrunk, whitener
from ivtk.backend.transform import Transform
from ivtk.errors import IvtkError

_LEAST_SHRINKAGE = 1e-9  # keeps W invertible
_CHANNEL_STEPS = 5


@dataclass(frozen=True)
class PldaOptions:
    speaker_dim: int | None = None
    channel_dim: int | None = None
    num_iters: int = 10
    # Shares of the way to isotropic covariances. None follows the scarcity of the data.
    shrink_within: float | None = None
    shrink_between: float | None = None
    smoothing: float = 0.0  # share of the between-speaker covariance added to the within one


@dataclass(frozen=True)
class Subspaces:
    speaker: Array  # V: (K, S)
    channel: Array | None  # U: (K, C)
    within: Array  # W: (K, K)


@dataclass(frozen=True)
class PldaSums:
    """Expectations summed over speakers. n is a speaker's count and m its mean vector."""

    cross: Array  # (K, S): n m E[y]'
    weighted_moments: Array  # (S, S): n E[y y']
    moments: Array  # (S, S): E[y y']
    objective: float  # log-likelihood per vector


def initialise(scatter: Scatter, speaker_dim: int, channel_dim: int | None) -> Subspaces:
    within = scatter.within / scatter.within_freedom
    white = whitener(within)
    spread = white @ (scatter.means.T @ scatter.means / len(scatter.counts)) @ white
    values, directions = leading(spread, speaker_dim)
    # The means also hold within-speaker noise. EM cannot leave zero, so stay above it.
    psi = np.maximum(values - np.mean(1 / scatter.counts), 0.05 * np.abs(values))
    speaker = np.linalg.solve(white, directions * np.sqrt(psi))
    if channel_dim is None:
        return Subspaces(speaker, None, within)
    values, directions = leading(within, channel_dim)
    channel = directions * np.sqrt(values / 2)
    return Subspaces(speaker, *_fit_channel(within, channel, np.diag(within) - (channel**2).sum(1)))


def accumulate(model: Subspaces, scatter: Scatter) -> PldaSums:
    precision = np.linalg.inv(model.within)
    projection = precision @ model.speaker
    # In this rotation of y, the posterior covariance is diagonal for every count.
    values, rotation = np.linalg.eigh(model.speaker.T @ projection)
    levels, level, speakers = np.unique(scatter.counts, return_inverse=True, return_counts=True)
    variances = 1 / (1 + levels[:, None] * values)  # one row for each distinct count
    sums = scatter.counts[:, None] * scatter.means
    loadings = projection @ rotation
    factors = sums @ loadings
    factors *= variances[level]
    cross = sums.T @ factors
    log_likelihood = 0.5 * (
        np.sum(loadings * cross)
        + speakers @ np.log(variances).sum(axis=1)
        - np.sum(precision * scatter.total)
        - scatter.size * np.linalg.slogdet(2 * np.pi * model.within)[1]
    )
    moments = factors.T @ factors + np.diag(speakers @ variances)
    factors *= np.sqrt(scatter.counts)[:, None]
    weighted_moments = factors.T @ factors + np.diag((speakers * levels) @ variances)
    return PldaSums(cross, weighted_moments, moments, float(log_likelihood / scatter.size))


def update(model: Subspaces, sums: PldaSums, scatter: Scatter) -> Subspaces:
    speaker = np.linalg.solve(sums.weighted_moments, sums.cross.T).T
    residual = (scatter.total - speaker @ sums.cross.T) / scatter.size
    residual = (residual + residual.T) / 2
    speaker = speaker @ np.linalg.cholesky(sums.moments / len(scatter.counts))  # min. divergence
    if model.channel is None:
        return Subspaces(speaker, None, residual)
    noise = np.diag(model.within) - (model.channel**2).sum(axis=1)
    return Subspaces(speaker, *_fit_channel(residual, model.channel, noise))


def _fit_channel(covariance: Array, channel: Array, noise: Array) -> tuple[Array, Array]:
    """Factor analysis steps towards U U' + diag(noise) = covariance. Returns U and that sum."""
    for _ in range(_CHANNEL_STEPS):
        scaled = channel.T / noise
        spread = np.linalg.inv(np.eye(channel.shape[1]) + scaled @ channel)
        gain = spread @ scaled
        cross = covariance @ gain.T
        channel = np.linalg.solve(spread + gain @ cross, cross.T).T
        noise = np.maximum(
            np.diag(covariance) - (channel * cross).sum(axis=1), 1e-6 * np.diag(covariance)
        )
    return channel, channel @ channel.T + np.diag(noise)


def train_plda(
    vectors: Array,
    speakers: Sequence[str] | Array,
    transform: Transform,
    options: PldaOptions | None = None,
    report: Callable[[int, float], None] | None = None,
) -> Plda:
    """Train on the transformed vectors. `report` is told each iteration and its objective."""
    options = options or PldaOptions()
    scatter = Scatter.of(transform.apply(vectors), speakers)
    scatter.check_speakers()
    dim = len(scatter.mean)
    for name, size in (("speaker", options.speaker_dim), ("channel", options.channel_dim)):
        if size is not None and size > dim:
            raise IvtkError(f"the transformed vectors have {dim} dimensions; lower --{name}-dim")
    share = options.shrink_within
    share = scarcity(dim, scatter.within_freedom) if share is None else share
    within = shrunk(scatter.within, max(share, _LEAST_SHRINKAGE))
    scatter = replace(scatter, total=scatter.between + within)
    model = initialise(scatter, options.speaker_dim or dim, options.channel_dim)
    for iteration in range(1, options.num_iters + 1):
        sums = accumulate(model, scatter)
        model = update(model, sums, scatter)
        if report is not None:
            report(iteration, sums.objective)
    share = options.shrink_between
    if share is None:
        # A stated subspace is the user's own remedy for scarce speakers, and is kept exactly.
        share = 0 if options.speaker_dim else scarcity(dim, len(scatter.counts) - 1)
    between = shrunk(model.speaker @ model.speaker.T, share)
    return Plda.from_covariances(
        transform, scatter.mean, between, model.within + options.smoothing * between
    )
