"""Speech detection from log energy, and the selection of speech frames."""

import math
from collections.abc import Sequence

import numpy as np

from ivtk.arrays import Array
from ivtk.errors import IvtkError
from ivtk.frontend.mfcc import ENERGY_FLOOR
from ivtk.rows import Rows, marked

# Digital silence sits on the floor, give or take the error of a compressed table.
_SILENCE = math.log(ENERGY_FLOOR) + 1
_EM_PASSES = 12
_VARIANCE_FLOOR = 1e-3  # of the recording's variance
_LEAST_GAP = 1.5 * math.log(10) / 10  # 1.5 dB between the means
_THRESHOLD_STEPS = 256
_SIDES = np.array([-1.0, 1.0])  # quiet, loud


def gaussian_threshold(log_energy: Array) -> float:
    """Where the louder of two fitted Gaussians takes over. Infinite for a steady level."""
    return gaussian_thresholds([log_energy])[0]


def gaussian_thresholds(log_energies: Sequence[Array]) -> list[float]:
    """That of each recording. Those of like length are fitted together, which is quicker."""
    groups: dict[int, list[int]] = {}
    for number, energy in enumerate(log_energies):
        groups.setdefault(len(energy).bit_length(), []).append(number)
    thresholds = np.empty(len(log_energies))
    for group in groups.values():
        padded = np.full((len(group), max(len(log_energies[n]) for n in group)), _SILENCE)
        for row, number in zip(padded, group, strict=True):
            row[: len(log_energies[number])] = log_energies[number]
        thresholds[group] = _fit_thresholds(padded)
    return list(thresholds.tolist())


def _fit_thresholds(energies: Array) -> Array:
    """One for each row. Frames at the level of digital silence do not count."""
    sounding = energies > _SILENCE
    frames = np.maximum(sounding.sum(axis=1), 1)
    centre = np.vecdot(energies, sounding) / frames
    powers = np.empty((len(energies), 3, energies.shape[1]))  # [1, x, x^2] / 2, or 0 if silent
    ones, values, squares = powers.transpose(1, 0, 2)
    np.multiply(sounding, 0.5, out=ones)
    np.multiply(energies - centre[:, None], sounding, out=values)
    spread = np.maximum(np.sqrt(np.vecdot(values, values) / frames), 1e-30)
    values /= 2 * spread[:, None]
    np.multiply(values, 2 * values, out=squares)
    totals = powers.sum(axis=2).T[:, :, None]
    lean = np.sign(values)  # the loud Gaussian's posterior less the quiet one's
    for _ in range(_EM_PASSES):
        excess = (powers @ lean[:, :, None]).transpose(1, 0, 2)
        means, odds = _two_gaussians(totals + excess * _SIDES)
        np.tanh((odds[:, None] @ powers)[:, 0], out=lean, dtype=np.float32)  # much the quicker
    # Only between the means: outside them the wider Gaussian wins on both sides.
    low, gap = means[:, 0], means[:, 1] - means[:, 0]
    levels = low[:, None] + gap[:, None] * np.arange(_THRESHOLD_STEPS) / _THRESHOLD_STEPS
    quiet = (odds[:, :1] + levels * (odds[:, 1:2] + levels * odds[:, 2:]) < 0).sum(axis=1)
    found = centre + spread * (low + gap * quiet / _THRESHOLD_STEPS)
    return np.where(abs(gap) * spread < _LEAST_GAP, np.inf, found)


def _two_gaussians(moments: Array) -> tuple[Array, Array]:
    """From (3, rows, 2) sums: the means, and the log odds as (rows, 3) terms of [1, x, x^2]."""
    count = np.maximum(moments[0], 1e-6)
    mean, square = moments[1:] / count
    precision = 1 / np.maximum(square - mean * mean, _VARIANCE_FLOOR)
    slope = mean * precision
    constant = np.log(count * count * precision) - mean * slope
    return mean, (np.array([constant, 2 * slope, -precision]) @ (_SIDES / 2)).T


def kaldi_threshold(log_energy: Array, threshold: float = 5.0, mean_scale: float = 0.5) -> float:
    """That of Kaldi's compute-vad, which depends on the gain."""
    return threshold + mean_scale * float(np.add.reduce(log_energy, dtype=np.float64)) / len(
        log_energy
    )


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
    return speech_rows(feats, marks)[:]


def speech_rows(feats: Rows, marks: Array) -> Rows:
    mask = speech_mask(marks)
    if len(mask) != len(feats):
        raise IvtkError(
            f"there are {len(feats)} frames and {len(mask)} speech marks; "
            "compute both from the same audio with the same framing"
        )
    return marked(feats, mask)
