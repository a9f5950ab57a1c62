"""LDA, centring, whitening and length normalisation, folded into one transform."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ivtk import parallel
from ivtk.arrays import Array, blocks
from ivtk.backend.scatter import ROWS_PER_BLOCK, Scatter, leading, shrunk, whitener
from ivtk.errors import IvtkError

_NULL_VARIANCE = 1e-10  # of the largest: below this a direction holds only rounding
_ROUNDING = 2e-7  # of its mean: a float32 column that varies less is constant
_SAMPLES_PER_DIMENSION = 3  # with fewer, a covariance is shrunk before it is inverted


@dataclass(frozen=True)
class Transform:
    """y = matrix x + offset, with length normalisation on either side if asked for."""

    KIND: ClassVar[str] = "transform"

    matrix: Array  # (K, D)
    offset: Array  # (K,)
    normalize_output: bool
    normalize_input: bool = False  # as some Kaldi recipes do

    def __post_init__(self) -> None:
        fits = self.matrix.ndim == 2 and self.offset.shape == self.matrix.shape[:1]
        if not (fits and np.isfinite(self.matrix).all() and np.isfinite(self.offset).all()):
            raise IvtkError("the transform's matrix and offset do not fit; make it again")

    def project(self, vectors: Array) -> Array:
        """Everything before the final length normalisation."""
        if vectors.shape[-1] != self.matrix.shape[1]:
            raise IvtkError(
                f"the vectors have {vectors.shape[-1]} values and the model takes "
                f"{self.matrix.shape[1]}; use embeddings of the kind that it was trained on"
            )
        source = normalize_length(vectors) if self.normalize_input else vectors
        projected: Array = source.astype(np.float64, copy=False) @ self.matrix.T
        projected += self.offset
        return projected

    def finish(self, projected: Array) -> Array:
        return normalize_length(projected) if self.normalize_output else projected

    def apply(self, vectors: Array) -> Array:
        """One vector a row."""
        result = np.empty((len(vectors), len(self.matrix)))

        def of_block(block: slice) -> None:
            result[block] = self.finish(self.project(vectors[block]))

        parallel.for_each(of_block, blocks(len(vectors), ROWS_PER_BLOCK))
        return result


@dataclass(frozen=True)
class TransformOptions:
    lda_dim: int | None = None
    center: bool = True
    whiten: bool = True
    wccn: bool = False  # whiten the within-speaker covariance instead of the total one
    normalize_length: bool = True
    cap_dims: bool = False  # lower lda_dim to what the data allow, instead of failing


def normalize_length(vectors: Array) -> Array:
    """Scale each row to the length sqrt(dimension), as Kaldi does. Zero stays zero."""
    squares = np.einsum("...d,...d->...", vectors, vectors, dtype=np.float64) / vectors.shape[-1]
    scaled: Array = vectors / np.sqrt(np.where(squares > 0, squares, 1))[..., None]
    return scaled


def train_transform(
    vectors: Array, speakers: Sequence[str] | Array | None, options: TransformOptions
) -> tuple[Transform, int]:
    """The transform, and the rank of the vectors. Directions with no variance are dropped."""
    scatter = Scatter.of(vectors, speakers)
    if options.lda_dim or options.wccn:
        scatter.check_speakers()
    rescaled = bool(options.lda_dim or options.whiten or options.wccn)
    matrix = _span(scatter, rescaled)
    rank = len(matrix)

    def whiten(sums: Array, freedom: int) -> Array:
        share = max(0.0, 1 - freedom / (_SAMPLES_PER_DIMENSION * len(matrix)))
        return whitener(shrunk(matrix @ sums @ matrix.T / freedom, share)) @ matrix

    if options.lda_dim:
        limit = min(len(scatter.counts) - 1, rank)
        if options.lda_dim > limit and not options.cap_dims:
            raise IvtkError(
                f"LDA to {options.lda_dim} is past the limit of {limit} that "
                f"{len(scatter.counts)} speakers and rank {rank} allow; lower --lda-dim"
            )
        matrix = whiten(scatter.total, scatter.size)
        kept = min(options.lda_dim, limit)
        matrix = leading(matrix @ scatter.between @ matrix.T, kept)[1].T @ matrix
        if not (options.whiten or options.wccn):
            matrix /= np.linalg.norm(matrix, axis=1, keepdims=True)
    if options.wccn:
        matrix = whiten(scatter.within, scatter.within_freedom)
    elif options.whiten:
        matrix = whiten(scatter.total, scatter.size)
    offset = -matrix @ scatter.mean if options.center else np.zeros(len(matrix))
    # In one dimension, length normalisation would leave only a sign.
    return Transform(matrix, offset, options.normalize_length and len(matrix) > 1), rank


def _span(scatter: Scatter, rescaled: bool) -> Array:
    """Rows that span the directions in which the vectors vary, whatever each column's unit.

    They are orthonormal, or, if `rescaled`, orthonormal for standardised columns.
    """
    deviations = np.sqrt(np.diag(scatter.total) / scatter.size)
    varying = deviations > _ROUNDING * np.abs(scatter.mean)
    if not varying.any():
        raise IvtkError("the vectors are all the same; training needs different ones")
    scales = varying / np.where(varying, deviations, 1)
    values, vectors = leading(scatter.total * np.outer(scales, scales), len(scales))
    kept = values > _NULL_VARIANCE * values[0]
    rows = np.eye(len(scales)) if kept.all() else vectors[:, kept].T
    if rescaled:
        return rows * scales  # type: ignore[no-any-return]
    return rows if kept.all() else np.linalg.qr((rows * deviations).T)[0].T
