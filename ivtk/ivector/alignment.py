"""Pruned posteriors of a UBM's Gaussians, from blocked float32 matrix products."""

import math
from dataclasses import dataclass

import numpy as np

from ivtk.arrays import Array, blocks
from ivtk.errors import IvtkError
from ivtk.ivector.ubm import Ubm

_BLOCK_VALUES = 1 << 20  # likelihoods that stay in cache between the product and the pruning
_GROUP = 8  # Gaussians that are passed over together if their best is too poor


@dataclass(frozen=True)
class Pruning:
    """Kaldi's defaults: at most 20 Gaussians a frame, each with a posterior of 0.025 or more."""

    num_gselect: int = 20
    min_post: float = 0.025


@dataclass(frozen=True)
class Posteriors:
    """Entry i gives frame[i] the weight[i] on gaussian[i]. Entries are sorted by frame."""

    frame: Array
    gaussian: Array
    weight: Array
    log_likelihood: float  # of all the frames, over the Gaussians that were considered

    def weighted_sums(self, values: Array, num_gauss: int) -> Array:
        """Row c is the sum over frames of posterior(c) times that frame's row of `values`."""
        from scipy.sparse import csc_array

        starts = np.append(0, np.bincount(self.frame).cumsum())
        matrix = csc_array((self.weight, self.gaussian, starts), (num_gauss, len(values)))
        sums: Array = matrix @ values
        return sums


class Aligner:
    def __init__(self, ubm: Ubm, pruning: Pruning | None = None) -> None:
        self.ubm = ubm
        self.pruning = pruning or Pruning()
        self._centre = ubm.centre
        means, variances = ubm.means - self._centre, ubm.variances
        constants = np.log(ubm.weights) - 0.5 * (
            np.log(2 * np.pi * variances) + means**2 / variances
        ).sum(axis=1)
        # log-likelihoods = this @ [1, x, x^2]. Spare rows complete the last group, and never win.
        self._coefficients = np.zeros(
            (-(-len(means) // _GROUP) * _GROUP, 1 + 2 * means.shape[1]), np.float32
        )
        self._coefficients[: len(means)] = np.c_[constants, means / variances, -0.5 / variances]
        self._coefficients[len(means) :, 0] = -np.inf
        self._full = _FullCovariances(ubm) if ubm.covariances.ndim == 3 else None

    def checked(self, frames: Array) -> Array:
        dim = self.ubm.means.shape[1]
        if frames.ndim != 2 or frames.shape[1] != dim:
            raise IvtkError(
                f"the features have {frames.shape[-1]} columns and the UBM has {dim}; "
                "use the front end that the UBM was trained with"
            )
        return frames

    def expand(self, frames: Array) -> Array:
        """[1, x, x^2] for each centred frame x."""
        with np.errstate(over="ignore"):
            centred = self.checked(frames) - self._centre
            columns = [np.ones((len(frames), 1), np.float32), centred, centred * centred]
            expanded: Array = np.concatenate(columns, axis=1, dtype=np.float32)
        return expanded

    def align(self, expanded: Array) -> Posteriors:
        """Posteriors of frames that `expand` has prepared."""
        frame, gaussian, score = self._candidates(expanded)
        if self._full is not None:
            score = self._full.rescore(expanded, frame, gaussian)
        elif np.bincount(frame).max() > self.pruning.num_gselect:
            kept = _best_of_each_frame(frame, score, self.pruning.num_gselect)
            frame, gaussian, score = frame[kept], gaussian[kept], score[kept]
        sizes = np.bincount(frame)
        best = np.maximum.reduceat(score, sizes.cumsum() - sizes)
        weight = np.exp(score - best[frame])
        totals = np.bincount(frame, weight)
        log_likelihood = float(np.log(totals).sum() + best.sum(dtype=np.float64))
        kept = np.flatnonzero((weight >= self.pruning.min_post * totals[frame]) | (weight == 1))
        frame, gaussian, weight = frame[kept], gaussian[kept], weight[kept]
        weight /= np.bincount(frame, weight)[frame]
        return Posteriors(frame, gaussian, weight, log_likelihood)

    def _candidates(self, expanded: Array) -> tuple[Array, Array, Array]:
        """Frames, Gaussians and diagonal log-likelihoods that can survive the pruning."""
        select = self._near_best if self._full is None else self._highest
        parts = []
        rows = min(max(_BLOCK_VALUES // len(self._coefficients), 128), 1 << 16)
        for block in blocks(len(expanded), rows):
            with np.errstate(over="ignore", invalid="ignore"):
                frame, gaussian, score = select(expanded[block])
            parts.append((frame + block.start, gaussian, score))
        frame, gaussian, score = map(np.concatenate, zip(*parts, strict=True))
        return frame, gaussian, score

    def _near_best(self, expanded: Array) -> tuple[Array, Array, Array]:
        """Those within `min_post` of the frame's best, in one pass over the likelihoods."""
        count = len(expanded)
        score = (self._coefficients @ expanded.T).reshape(_GROUP, -1)  # (members, groups x frames)
        best = score.max(axis=0).reshape(-1, count)
        floor = _checked(best.max(axis=0) + math.log(max(self.pruning.min_post, 1e-30)))
        cells = np.flatnonzero(best >= floor)
        if len(cells) > (most := self.pruning.num_gselect) * count:
            # No Gaussian below the bests of `most` other groups can be among the `most` best.
            floor = np.maximum(floor, np.partition(best, -most, axis=0)[-most])
            cells = np.flatnonzero(best >= floor)
        group, frame = _split(cells, count)
        order = np.argsort(frame.astype(np.uint16), kind="stable")
        cells, group, frame = cells[order], group[order], frame[order]
        members = np.ascontiguousarray(score.take(cells, axis=1).T)
        chosen = np.flatnonzero(members >= floor[frame].repeat(_GROUP).reshape(-1, _GROUP))
        hit, member = _split(chosen, _GROUP)
        return frame[hit], member * len(best) + group[hit], members.ravel()[chosen]

    def _highest(self, expanded: Array) -> tuple[Array, Array, Array]:
        """The `num_gselect` best of each frame."""
        num_gauss = len(self.ubm.weights)
        score = expanded @ self._coefficients[:num_gauss].T
        rank = max(num_gauss - self.pruning.num_gselect, 0)
        floor = _checked(np.partition(score, rank, axis=1)[:, rank])
        chosen = np.flatnonzero(score >= floor[:, None])
        return *_split(chosen, num_gauss), score.ravel()[chosen]


def _split(cells: Array, width: int) -> tuple[Array, Array]:
    """divmod, which NumPy does several times slower."""
    rows = cells // width
    return rows, cells - rows * width


def _checked(floor: Array) -> Array:
    if not np.isfinite(floor).all():
        raise IvtkError("a frame is too large for the UBM; check the scale of the features")
    return floor


def _best_of_each_frame(frame: Array, score: Array, most: int) -> Array:
    """A mask that keeps the `most` highest scores of each frame."""
    crowded = np.flatnonzero(np.bincount(frame)[frame] > most)
    order = crowded[np.lexsort((-score[crowded], frame[crowded]))]
    place = np.arange(len(order)) - np.searchsorted(frame[order], frame[order])
    kept = np.ones(len(frame), bool)
    kept[order[place >= most]] = False
    return kept


class _FullCovariances:
    """Rescores the Gaussians that the diagonal form selected, as Kaldi does."""

    def __init__(self, ubm: Ubm) -> None:
        factors = np.linalg.cholesky(ubm.covariances)
        whiteners = np.linalg.inv(factors).transpose(0, 2, 1)
        offsets = (ubm.centre - ubm.means)[:, None, :] @ whiteners
        # [1, x] @ this is the whitened deviation from the Gaussian's mean
        self._maps = np.concatenate([offsets, whiteners], axis=1).astype(np.float32)
        log_roots = np.log(np.sqrt(2 * np.pi) * np.diagonal(factors, axis1=1, axis2=2))
        self._constants = (np.log(ubm.weights) - log_roots.sum(axis=1)).astype(np.float32)

    def rescore(self, expanded: Array, frame: Array, gaussian: Array) -> Array:
        affine = np.ascontiguousarray(expanded[:, : self._maps.shape[1]])
        order = np.argsort(gaussian.astype(np.min_scalar_type(len(self._maps))), kind="stable")
        borders = np.searchsorted(gaussian[order], np.arange(len(self._maps) + 1)).tolist()
        ordered_frames = frame[order]
        whitened = np.empty((len(order), self._maps.shape[2]), np.float32)
        for c in np.flatnonzero(np.diff(borders)).tolist():
            part = slice(borders[c], borders[c + 1])
            np.dot(affine.take(ordered_frames[part], axis=0), self._maps[c], out=whitened[part])
        distance = np.empty(len(order), np.float32)
        distance[order] = np.einsum("nd,nd->n", whitened, whitened)
        scores: Array = self._constants[gaussian] - 0.5 * distance
        return scores
