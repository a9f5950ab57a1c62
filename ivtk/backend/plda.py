"""A PLDA model, in the basis where scoring is a matrix product."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ivtk.arrays import Array
from ivtk.backend.scatter import Scatter, leading, whitener
from ivtk.backend.transform import Transform
from ivtk.errors import IvtkError


@dataclass(frozen=True)
class Plda:
    """u = basis (x - mean) has within-speaker covariance I and between-speaker diag(psi).

    x is a vector after `transform`. Every kind of PLDA that ivtk trains reduces to this form.
    """

    KIND: ClassVar[str] = "plda"

    transform: Transform
    mean: Array  # (K,)
    basis: Array  # (K, K)
    psi: Array  # (K,), falling
    kaldi_length_norm: bool = False  # scale u to its expected length, as Kaldi's scoring does

    def __post_init__(self) -> None:
        dim = len(self.transform.matrix)
        fits = self.mean.shape == self.psi.shape == (dim,) and self.basis.shape == (dim, dim)
        if not fits:
            raise IvtkError("the PLDA's parts differ in dimension; give parts of one system")
        finite = all(np.isfinite(part).all() for part in (self.mean, self.basis, self.psi))
        if not finite or (self.psi < 0).any():
            raise IvtkError("the PLDA's variances are not finite and positive; make it again")

    @classmethod
    def from_covariances(
        cls, transform: Transform, mean: Array, between: Array, within: Array
    ) -> "Plda":
        white = whitener(within)
        psi, rotation = leading(white @ between @ white, len(mean))
        return cls(transform, mean, rotation.T @ white, np.maximum(psi, 0))

    def covariances(self) -> tuple[Array, Array]:
        """Between-speaker and within-speaker."""
        inverse = np.linalg.inv(self.basis)
        return (inverse * self.psi) @ inverse.T, inverse @ inverse.T

    def model_side(self, vectors: Array, counts: Array, levels: Array) -> Array:
        """Rows whose products with `test_side`'s are log-likelihood ratios.

        Row i stands for the mean of counts[i] transformed vectors; `levels` are the distinct
        counts. A test u of that speaker is N(gain u_i, variance), and otherwise N(0, 1 + psi).
        """
        level = np.searchsorted(levels, counts)
        gain, variance = self._prediction(levels)
        predicted = gain[level] * self._diagonalise(vectors, counts[:, None])
        weights = predicted / variance[level]
        constant = 0.5 * np.log((1 + self.psi) / variance).sum(axis=1)[level]
        constant -= 0.5 * np.einsum("nk,nk->n", weights, predicted)
        return np.column_stack([weights, constant, np.eye(len(levels))[level]])

    def test_side(self, vectors: Array, levels: Array) -> Array:
        diagonal = self._diagonalise(vectors, 1)
        _, variance = self._prediction(levels)
        quadratic = diagonal**2 @ (0.5 / (1 + self.psi) - 0.5 / variance).T
        return np.column_stack([diagonal, np.ones(len(vectors)), quadratic])

    def _prediction(self, counts: Array) -> tuple[Array, Array]:
        spread = self.psi / (counts[:, None] * self.psi + 1)
        return counts[:, None] * spread, 1 + spread

    def _diagonalise(self, vectors: Array, counts: Array | int) -> Array:
        diagonal: Array = (vectors - self.mean) @ self.basis.T
        if self.kaldi_length_norm:
            squares = (diagonal**2 / (self.psi + 1 / counts)).mean(axis=1, keepdims=True)
            diagonal /= np.sqrt(np.where(squares > 0, squares, 1))
        return diagonal


def adapt_plda(
    plda: Plda, vectors: Array, within_scale: float = 0.3, between_scale: float = 0.7
) -> Plda:
    """Adapt to unlabelled vectors of a new domain.

    The model is recentred on them. Where they vary more than it expects, the excess is shared
    out between its two covariances.
    """
    if len(vectors) < 2:
        raise IvtkError("adaptation needs two vectors or more; add recordings of the new domain")
    offset = plda.transform.offset - plda.transform.project(vectors).mean(axis=0)
    transform = replace(plda.transform, offset=offset)
    scatter = Scatter.of(transform.apply(vectors))
    between, within = plda.covariances()
    white = whitener(between + within)
    variances, directions = np.linalg.eigh(white @ scatter.total @ white / scatter.size)
    loadings = np.linalg.solve(white, directions * np.sqrt(np.maximum(variances - 1, 0)))
    excess = loadings @ loadings.T
    adapted = Plda.from_covariances(
        transform, scatter.mean, between + between_scale * excess, within + within_scale * excess
    )
    return replace(adapted, kaldi_length_norm=plda.kaldi_length_norm)
