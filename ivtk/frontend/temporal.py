"""Linear filters along time: deltas and RASTA."""

import math

import numpy as np

from ivtk.arrays import Array

RASTA_POLE = 0.94
_RASTA_HISTORY = 4


def _slope(feats: Array, window: int) -> Array:
    """Regression over `window` frames to each side, for the frames that have them."""
    count = len(feats) - 2 * window
    total = feats[window + 1 :][:count] - feats[window - 1 :][:count]
    for lag in range(2, window + 1):
        total += lag * (feats[window + lag :][:count] - feats[window - lag :][:count])
    total /= 2 * sum(lag**2 for lag in range(1, window + 1))
    return np.asarray(total)


def append_deltas(feats: Array, order: int = 2, window: int = 2) -> Array:
    """(frames, columns * (order + 1)). As in Kaldi, the input's edge frames are repeated."""
    reach = order * window
    current = feats.take(np.arange(-reach, len(feats) + reach), axis=0, mode="clip")
    parts = [feats]
    for _ in range(order):
        current = _slope(current, window)
        reach -= window
        parts.append(current[reach : reach + len(feats)])
    return np.concatenate(parts, axis=1)


def rasta_reach(pole: float) -> int:
    """The frames after which the filter has forgotten its input, to float64's precision."""
    return 2 * _RASTA_HISTORY + math.ceil(math.log(np.finfo(float).eps, pole) if pole else 0)


def filter_rasta(feats: Array, pole: float = RASTA_POLE) -> Array:
    """(0.2 + 0.1 z^-1 - 0.1 z^-3 - 0.2 z^-4) / (1 - pole z^-1). The first four outputs are 0."""
    filtered = np.zeros_like(feats)
    if len(feats) > _RASTA_HISTORY:
        filtered[_RASTA_HISTORY:] = _slope(feats, 2)
    # 1 / (1 - p/z) = (1 + p/z)(1 + p^2/z^2)(1 + p^4/z^4)..., so the recursion takes a few passes.
    lag = 1
    while lag < len(feats) and pole**lag > np.finfo(filtered.dtype).eps:
        filtered[lag:] += pole**lag * filtered[:-lag]
        lag *= 2
    return filtered
