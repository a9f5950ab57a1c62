"""A recording's signature: a summary of its spectra that noise, codecs and filters change a lot."""

import numpy as np

from ivtk.arrays import Array
from ivtk.frontend.mfcc import MfccOptions, compute_mfcc, cosine_basis
from ivtk.rows import Rows

_BANDS = 32
_SPREAD_LEVELS = (0.03, 0.15, 0.85, 0.97)
_GAP_LEVELS = (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99)
_LEAST_GAP, _LEAST_VARIANCE = 0.05, 0.01
SIGNATURE_SIZE = (
    _BANDS * (_BANDS + 1) // 2 + _BANDS * (len(_SPREAD_LEVELS) + len(_GAP_LEVELS) - 1) + 1
)


def log_bands(samples: Rows, framing: MfccOptions) -> Array:
    """(frames, bands): log energies of evenly spaced filters, in the frames of `framing`."""
    options = MfccOptions(
        framing.sample_frequency,
        framing.frame_length,
        framing.frame_shift,
        framing.snip_edges,
        window_type="hamming",
        num_mel_bins=_BANDS,
        frequency_scale="linear",
        high_freq=-50.0,
        num_ceps=_BANDS,
        use_energy=False,
        cepstral_lifter=0.0,
        convention=framing.convention,
    )
    return np.asarray(
        compute_mfcc(samples, options) @ cosine_basis(_BANDS, _BANDS).T.astype(np.float32)
    )


def signature(bands: Array) -> Array:
    """Of the speech frames' bands: the log of their covariance matrix, and each one's quantiles.

    None of it depends on the gain, and little on a smooth filter. The last value counts the frames.
    """
    centred = bands - bands.mean(axis=0, dtype=np.float64)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(bands))
    logarithm = (axes * np.log(variances + _LEAST_VARIANCE)) @ axes.T
    rows, columns = np.triu_indices(len(logarithm))
    places = np.multiply((0.5, *_SPREAD_LEVELS, *_GAP_LEVELS), len(bands) - 1).astype(int)
    median, spread, steps = np.split(np.sort(bands, axis=0)[places], [1, 1 + len(_SPREAD_LEVELS)])
    parts = [
        logarithm[rows, columns] * np.where(rows == columns, 1, np.sqrt(2)),
        spread - median,
        np.log(np.diff(steps, axis=0) + _LEAST_GAP),
        np.array([len(bands)]),
    ]
    return np.concatenate(parts, axis=None, dtype=np.float32)
