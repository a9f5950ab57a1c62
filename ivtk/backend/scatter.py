"""Sums of labelled vectors, which are all that LDA, WCCN and PLDA need."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ivtk import parallel
from ivtk.arrays import Array, blocks
from ivtk.errors import IvtkError

ROWS_PER_BLOCK = 4096


@dataclass(frozen=True)
class Scatter:
    """S groups of N vectors of D values."""

    mean: Array  # (D,)
    counts: Array  # (S,)
    means: Array  # (S, D), less the overall mean
    total: Array  # (D, D): sum of (x - mean) (x - mean)'

    @classmethod
    def of(cls, vectors: Array, labels: Sequence[str] | Array | None = None) -> "Scatter":
        """Without labels, all the vectors form one group."""
        group = np.zeros(len(vectors), np.intp) if labels is None else group_numbers(labels)
        order = np.argsort(group, kind="stable")
        mean = vectors.mean(axis=0, dtype=np.float64)

        def of_block(block: slice) -> tuple[Array, Array, Array]:
            centred = vectors.take(order[block], axis=0) - mean
            present, starts = np.unique(group[order[block]], return_index=True)
            return present, np.add.reduceat(centred, starts), centred.T @ centred

        counts = np.bincount(group)
        sums, total = np.zeros((len(counts), len(mean))), np.zeros((len(mean), len(mean)))
        for present, part, square in parallel.ordered_map(
            of_block, blocks(len(vectors), ROWS_PER_BLOCK)
        ):
            sums[present] += part
            total += square
        return cls(mean, counts, sums / counts[:, None], total)

    @property
    def size(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def between(self) -> Array:
        scaled = self.means * np.sqrt(self.counts)[:, None]
        between: Array = scaled.T @ scaled
        return between

    @property
    def within(self) -> Array:
        within: Array = self.total - self.between
        return within

    @property
    def within_freedom(self) -> int:
        return self.size - len(self.counts)

    def check_speakers(self) -> None:
        if len(self.counts) < 2:
            raise IvtkError("all the vectors have one speaker; training needs two or more")
        if self.within_freedom == 0 or np.trace(self.within) <= 1e-10 * np.trace(self.total):
            raise IvtkError(
                "no speaker has two different vectors, so nothing shows how a speaker varies; "
                "add recordings, or cut them into pieces with split-feats"
            )


def group_numbers(labels: Sequence[str] | Array) -> Array:
    """Labels as 0, 1, ... in order of first appearance."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.intp)


def shrunk(covariance: Array, share: float) -> Array:
    """Move `share` of the way towards the isotropic covariance of the same trace."""
    isotropic = np.trace(covariance) / len(covariance) * np.eye(len(covariance))
    return (1 - share) * covariance + share * isotropic  # type: ignore[no-any-return]


def scarcity(dim: int, freedom: int) -> float:
    """How far to shrink: 1% with ten samples a dimension, and half with one."""
    return dim**2 / (dim**2 + freedom**2)


def whitener(covariance: Array) -> Array:
    """The symmetric A with A covariance A' = I."""
    values, vectors = np.linalg.eigh(covariance)
    matrix: Array = (vectors / np.sqrt(np.maximum(values, 1e-12 * values[-1]))) @ vectors.T
    return matrix


def leading(matrix: Array, count: int) -> tuple[Array, Array]:
    """The largest eigenvalues of a symmetric matrix, and their vectors as columns."""
    values, vectors = np.linalg.eigh(matrix)
    values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
    # A fixed sign, so that rounding cannot flip a direction from run to run.
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])])
    return values, vectors * signs
