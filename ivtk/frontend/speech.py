"""Speech detection from log energy, and the selection of speech frames."""

import math

import numpy as np

from ivtk.arrays import Array
from ivtk.errors import IvtkError
from ivtk.frontend.mfcc import ENERGY_FLOOR

# Digital silence sits on the floor, give or take the error of a compressed table.
_SILENCE = math.log(ENERGY_FLOOR) + 1
_EM_PASSES = 12
_VARIANCE_FLOOR = 1e-3  # of the recording's variance
_LEAST_GAP = 1.5 * math.log(10) / 10  # 1.5 dB between the means
_THRESHOLD_STEPS = np.linspace(0, 1, 257)


def _gaussian(count: float, total: float, squares: float) -> tuple[float, tuple[float, ...]]:
    """The mean, and the weighted log density as coefficients of (1, x, x^2).

    These are plain floats because NumPy's overhead on pairs would dominate a short utterance.
    """
    count = max(count, 1e-6)
    mean = total / count
    variance = max(squares / count - mean**2, _VARIANCE_FLOOR)
    constant = math.log(count) - (math.log(variance) + mean**2 / variance) / 2
    return mean, (constant, mean / variance, -0.5 / variance)


def gaussian_threshold(log_energy: Array) -> float:
    """Where the louder of two fitted Gaussians takes over. Infinite for a steady level."""
    values = log_energy[log_energy > _SILENCE].astype(np.float64)
    if len(values) < 2 or np.ptp(values) < _LEAST_GAP:
        return math.inf
    centre, spread = values.mean(), values.std()
    powers = np.vander((values - centre) / spread, 3, increasing=True).T.copy()  # (3, frames)
    halves = powers / 2
    totals = halves.sum(axis=1)
    lean = np.sign(powers[1])  # the loud Gaussian's posterior less the quiet one's
    for _ in range(_EM_PASSES):
        excess = halves @ lean
        low, lower = _gaussian(*(totals - excess).tolist())
        high, upper = _gaussian(*(totals + excess).tolist())
        odds = np.array([a - b for a, b in zip(upper, lower, strict=True)])
        lean = np.tanh(odds @ halves)
    if abs(high - low) * spread < _LEAST_GAP:
        return math.inf
    # Only between the means: outside them the wider Gaussian wins on both sides.
    levels = low + (high - low) * _THRESHOLD_STEPS
    quiet = np.count_nonzero(odds[0] + levels * (odds[1] + levels * odds[2]) < 0)
    return float(centre + spread * levels[min(int(quiet), len(levels) - 1)])


def kaldi_threshold(log_energy: Array, threshold: float = 5.0, mean_scale: float = 0.5) -> float:
    """That of Kaldi's compute-vad, which depends on the gain."""
    return threshold + mean_scale * float(log_energy.mean(dtype=np.float64))


def mark_speech(
    log_energy: Array, threshold: float | None = None, context: int = 0, proportion: float = 0.6
) -> Array:
    """1 where enough of the frames within `context` pass the threshold, and 0 elsewhere.

    The default threshold is `gaussian_threshold`.
    """
    marks = log_energy > (gaussian_threshold(log_energy) if threshold is None else threshold)
    if context:
        frames = np.arange(len(marks))
        starts = np.maximum(frames - context, 0)
        stops = np.minimum(frames + context + 1, len(marks))
        passed = np.r_[0, np.cumsum(marks)]
        needed = (stops - starts).astype(np.float32) * np.float32(proportion)  # as Kaldi rounds
        marks = passed[stops] - passed[starts] >= needed
    return marks.astype(np.float32)


def speech_mask(marks: Array) -> Array:
    mask: Array = marks == 1
    if marks.ndim != 1 or np.count_nonzero(marks) != np.count_nonzero(mask):
        raise IvtkError("speech marks are a vector of 0 and 1; give the output of detect-speech")
    return mask


def select_speech(feats: Array, marks: Array) -> Array:
    """The marked rows, of which there may be none."""
    mask = speech_mask(marks)
    if len(mask) != len(feats):
        raise IvtkError(
            f"there are {len(feats)} frames and {len(mask)} speech marks; "
            "compute both from the same audio with the same framing"
        )
    return feats.compress(mask, axis=0)
