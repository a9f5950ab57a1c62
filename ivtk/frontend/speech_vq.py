"""Kinnunen and Rajan's speech detector, which trains two codebooks on each recording."""

from dataclasses import replace

import numpy as np

from ivtk.arrays import Array, blocks
from ivtk.frontend.enhance import subtract_noise
from ivtk.frontend.mfcc import SAMPLE_SCALE, MfccOptions, compute_mfcc, frame_blocks

_TRAINING_SHARE = 0.1
_CENTRES = 16
_MOST_PASSES = 20
_TOLERANCE = 1e-5


def _distances(points: Array, centres: Array) -> Array:
    """Squared distances (centres, points), less each point's own squared norm."""
    return np.asarray(np.vecdot(centres, centres)[:, None] - (2 * centres) @ points.T)


def _codebook(points: Array, rng: "np.random.Generator") -> Array:
    """k-means from random points."""
    if len(points) <= _CENTRES:
        return points
    centres = points[rng.choice(len(points), _CENTRES, replace=False)]
    norms, previous = np.vecdot(points, points).sum(), np.inf
    for _ in range(_MOST_PASSES):
        distances = _distances(points, centres)
        distortion = norms + distances.min(axis=0).sum()
        if previous - distortion <= _TOLERANCE * distortion:
            break
        previous = distortion
        members = (distances.argmin(axis=0) == np.arange(_CENTRES)[:, None]).astype(points.dtype)
        counts = members.sum(axis=1)
        centres = members @ points / np.maximum(counts, 1)[:, None]
        if empty := np.count_nonzero(counts == 0):
            centres[counts == 0] = points[rng.integers(len(points), size=empty)]
    return centres


def mark_speech_vq(samples: Array, options: MfccOptions, min_energy: float = -75.0) -> Array:
    """1 or 0 for each frame that `options` gives. `min_energy` is in dB of full scale."""
    plain = replace(
        options,
        preemphasis_coefficient=0.0,
        window_type="hamming",
        num_mel_bins=27,
        num_ceps=12,
        use_energy=False,
        cepstral_lifter=0.0,
        htk_compat=False,
        dither=0.0,
    )
    cepstra = compute_mfcc(samples, plain)
    variances = np.empty(len(cepstra))
    for rows, frames in frame_blocks(subtract_noise(samples, options.sample_frequency), plain):
        length = frames.shape[1]
        variances[rows] = np.vecdot(frames, frames) / length - (frames.sum(axis=1) / length) ** 2

    # Digital silence would fill the non-speech codebook, and all noise would pass for speech.
    silent = (cepstra[:, 0] < np.log(1e-2 / SAMPLE_SCALE) * np.sqrt(27)) | (variances <= 0)
    order = np.flatnonzero(~silent)
    order = order[np.argsort(variances[order], kind="stable")]
    marks = np.zeros(len(cepstra), np.float32)
    if len(order) < 2:
        return marks
    cepstra -= cepstra[order].mean(axis=0)
    count = max(round(_TRAINING_SHARE * len(order)), 1)
    rng = np.random.default_rng(0)
    noise, speech = (_codebook(cepstra[rows], rng) for rows in (order[:count], order[-count:]))
    for rows in blocks(len(marks), 1 << 14):
        to_speech, to_noise = (_distances(cepstra[rows], c).min(axis=0) for c in (speech, noise))
        marks[rows] = to_speech <= to_noise
    marks[silent | (variances < 10 ** (min_energy / 10))] = 0
    return marks
