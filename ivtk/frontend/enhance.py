"""Noise reduction by gains on the short-time spectrum."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from ivtk.arrays import Array, blocks
from ivtk.frontend.frames import excerpt, frame_view
from ivtk.rows import Rows, peak

_BLOCK_VALUES = 1 << 17
_QUIET_PEAK = 1 / 16
LARGEST_SAMPLE = 32767 / 32768


def apply_gains(
    samples: Rows, window: Array, hop: int, gains_of: Callable[[Array], Array]
) -> Iterator[Array]:
    """Analyse, scale and overlap-add. `gains_of` gets each block of powers (frames, bins) in turn.

    The window spans a whole number of hops. The result comes in consecutive parts.
    """
    from scipy import fft

    length, overlap = len(window), len(window) // hop
    weights = np.tile(np.square(window).reshape(overlap, hop).sum(axis=0), overlap)
    analysis, synthesis = window.astype(np.float32), (window / weights).astype(np.float32)
    lead = length - hop  # frames start early, so that every sample lies under as many
    count = -(-(len(samples) + lead) // hop)
    unfinished = np.zeros((overlap - 1, hop), np.float32)
    for rows in blocks(count, max(_BLOCK_VALUES // length, 16)):
        piece = excerpt(samples, rows.start * hop - lead, rows.stop * hop)
        spectra = fft.rfft(frame_view(piece.astype(np.float32, copy=False), length, hop) * analysis)
        spectra *= gains_of(np.square(spectra.real) + np.square(spectra.imag))
        frames = fft.irfft(spectra, length, overwrite_x=True)
        frames *= synthesis
        out = np.concatenate([unfinished, np.zeros((len(frames), hop), np.float32)])
        for part in range(overlap):
            out[part : part + len(frames)] += frames[:, part * hop : (part + 1) * hop]
        unfinished, first = out[len(frames) :], rows.start * hop - lead
        yield out[: len(frames)].ravel()[max(-first, 0) : len(samples) - first]


@cache
def _imcra_table() -> Array:
    from ivtk.frontend.noise_tracking import imcra_table

    return imcra_table()


class Imcra:
    """Noise power by improved minima-controlled recursive averaging, for frames 8 ms apart."""

    def __init__(self, bins: int) -> None:
        from ivtk.frontend.noise_tracking import IMCRA_ROWS

        self._state = np.zeros((IMCRA_ROWS, bins), np.float32)
        self._work = np.zeros((4, bins), np.float32)
        self._frames = 0

    def __call__(self, power: Array) -> Array:
        """The estimate for each of the next frames (frames, bins)."""
        from ivtk.frontend.noise_tracking import imcra

        power = np.ascontiguousarray(power, np.float32)
        noise = np.empty_like(power)
        self._frames = imcra(power, self._state, self._frames, _imcra_table(), noise, self._work)
        return noise


def enhance(
    samples: Array, rate: float, smoothing: float = 0.98, min_prior_snr: float = -15.0
) -> Array:
    """A decision-directed Wiener filter on IMCRA's noise estimate. The SNR floor is in dB."""
    return np.concatenate(list(enhanced_parts(samples, rate, smoothing, min_prior_snr)))


def enhanced_parts(
    samples: Rows, rate: float, smoothing: float, min_prior_snr: float
) -> Iterator[Array]:
    from ivtk.frontend.noise_tracking import wiener_gains

    hop = max(round(0.008 * rate), 1)
    tracker, ratio = Imcra(2 * hop + 1), np.ones(2 * hop + 1, np.float32)

    def gains_of(power: Array) -> Array:
        gains = tracker(power)
        wiener_gains(power, gains, ratio, float(smoothing), 10 ** (min_prior_snr / 10))
        return gains

    return apply_gains(samples, np.hamming(4 * hop), hop, gains_of)


def subtract_noise(samples: Array, rate: float) -> Array:
    """Aggressive spectral subtraction. It spoils speech, but sets its energy apart from noise."""
    from ivtk.frontend.kernels import track_noise

    hop = max(round(0.016 * rate), 1)
    level, presence = np.zeros(hop + 1, np.float32), np.full(hop + 1, 0.5, np.float32)

    def gains_of(power: Array) -> Array:
        sounding = power.sum(axis=1) > 0  # digital silence says nothing about the noise
        gains = np.zeros_like(power)
        if not sounding.any():
            return gains
        power = np.maximum(power[sounding], 1e-19)
        if not level.any():
            level[:] = power[:5].mean(axis=0) / 2
        noise = np.empty_like(power)
        track_noise(power, level, presence, noise)
        snr = 10 * np.log10(power.sum(axis=1) / noise.sum(axis=1))
        factor = np.interp(snr, (-5, 20), (10, 1)).astype(np.float32)
        noise /= power
        gains[sounding] = np.maximum(1 - factor[:, None] * noise, np.minimum(0.01 * noise, 1))
        return gains

    return np.concatenate(list(apply_gains(samples, np.sqrt(np.hamming(2 * hop)), hop, gains_of)))


def fitting_gain(samples: Rows, raise_quiet: bool = False) -> float:
    """Scales down what 16 bits would clip, and perhaps scales up what they would round away."""
    loudest = peak(samples)
    if loudest > LARGEST_SAMPLE:
        return LARGEST_SAMPLE / loudest
    return 0.5 / loudest if raise_quiet and 1e-30 < loudest < _QUIET_PEAK else 1


def fit_level(samples: Array) -> Array:
    gain = fitting_gain(samples)
    return samples if gain == 1 else samples * gain
