"""Normalising each column of features: by mean and variance, or by rank."""

from functools import lru_cache

import numpy as np

from ivtk.arrays import Array, blocks
from ivtk.rows import Rows, locally, pieces

_VARIANCE_FLOOR = 1e-10
_BLOCK_FRAMES = 4096


def _windows(count: int, window: int, center: bool, min_window: int) -> tuple[Array, Array]:
    """Where each frame's window starts and stops, as in Kaldi's apply-cmvn-sliding."""
    frames = np.arange(count)
    if center:
        starts = np.maximum(frames - window // 2, 0)
        stops = starts + window
    else:
        starts = np.maximum(frames - window, 0)
        stops = np.maximum(frames + 1, min_window)
    return np.maximum(starts - np.maximum(stops - count, 0), 0), np.minimum(stops, count)


def _window_means(values: Array, starts: Array, stops: Array) -> Array:
    sums = np.zeros((len(values) + 1, values.shape[1]))
    np.cumsum(values, axis=0, out=sums[1:])
    means: Array = sums[stops]
    means -= sums[starts]
    means *= (1 / (stops - starts))[:, None]
    return means


def normalize_feats(
    feats: Array,
    window: int = 0,
    center: bool = False,
    min_window: int = 100,
    norm_vars: bool = False,
) -> Array:
    """Remove the mean, and perhaps the variance, of a sliding window. 0 is the whole utterance."""
    return normalize_rows(feats, window, center, min_window, norm_vars)[:]


def normalize_rows(
    feats: Rows, window: int, center: bool, min_window: int, norm_vars: bool
) -> Rows:
    """As `normalize_feats`, for a record of any length."""
    if window == 0 or len(feats) <= (window if center else min(min_window, window + 1)):
        return normalize_whole(feats, norm_vars)
    return locally(
        lambda part: _normalize_sliding(part, window, center, min_window, norm_vars),
        feats,
        reach=max(window, min_window),
    )


def normalize_whole(feats: Rows, norm_vars: bool = False) -> Rows:
    sums = sum(np.add.reduce(part, 0, np.float64) for part in pieces(feats))
    mean = np.divide(sums, len(feats)).astype(feats.dtype)
    centred = locally(lambda part: part - mean, feats)
    if not norm_vars:
        return centred
    squares = sum(np.einsum("tc,tc->c", part, part, dtype=np.float64) for part in pieces(centred))
    spread = np.sqrt(np.maximum(squares / len(feats), _VARIANCE_FLOOR)).astype(feats.dtype)
    return locally(lambda part: part / spread, centred)


def _normalize_sliding(
    feats: Array, window: int, center: bool, min_window: int, norm_vars: bool
) -> Array:
    count = len(feats)
    all_starts, all_stops = _windows(count, window, center, min_window)
    normalized = np.empty_like(feats)
    for rows in blocks(count, max(_BLOCK_FRAMES, window)):
        first = all_starts[rows].min()
        starts, stops = all_starts[rows] - first, all_stops[rows] - first
        context = feats[first : first + stops.max()].astype(np.float64)
        means = _window_means(context, starts, stops)
        normalized[rows] = feats[rows] - means
        if norm_vars:
            variances = _window_means(context**2, starts, stops) - means**2
            normalized[rows] /= np.sqrt(np.maximum(variances, _VARIANCE_FLOOR))
    return normalized


@lru_cache(maxsize=1024)
def _normal_scores(window: int) -> Array:
    """The inverse normal CDF of (rank - 1/2) / window, for the ranks 1, 1.5, 2 ... window."""
    from statistics import NormalDist

    levels = np.arange(1, 2 * window) / (2 * window)
    return np.array(list(map(NormalDist().inv_cdf, levels.tolist())), np.float32)


def warp_feats(feats: Array, window: int = 301) -> Array:
    """Replace each value by the normal score of its rank in a centred window.

    At the edges the window slides inward. Ties share their mean rank, so a constant gives 0.
    """
    from ivtk.frontend.kernels import sliding_ranks

    window = min(window, len(feats))
    columns = np.array(feats.T, np.float32, order="C")
    warped = np.empty_like(columns)
    sliding_ranks(columns, _normal_scores(window), warped)
    return np.ascontiguousarray(warped.T)
