"""Other speeds, rooms and channels for a recording."""

import math

import numpy as np

from ivtk.arrays import Array, blocks
from ivtk.errors import IvtkError
from ivtk.frontend.enhance import fit_level
from ivtk.frontend.noise import energy

_CHANNEL_SECONDS = 0.032
_EQUALISER_POINTS = 8
_BAND_EDGE_ORDER = 4


def perturb_speed(samples: Array, factor: float) -> Array:
    """Play `factor` times as fast, which moves pitch and formants too."""
    import soxr

    changed = soxr.resample(samples, factor, 1.0)
    if len(changed) == 0:
        raise IvtkError("no sample is left at this speed; leave the audio out")
    return fit_level(changed)


def apply_response(samples: Array, response: Array, delay: int = 0) -> Array:
    """Convolve, keeping the length and the power, and taking `delay` samples back."""
    from scipy import fft

    taps = len(response)
    size = fft.next_fast_len(min(len(samples), max(8 * taps, 1 << 14)) + taps, real=True)
    spectrum = fft.rfft(response.astype(np.float32), size)
    out = np.zeros(len(samples) + size, np.float32)
    for block in blocks(len(samples), size - taps):
        out[block.start :][:size] += fft.irfft(fft.rfft(samples[block], size) * spectrum, size)
    out = out[delay : delay + len(samples)]
    out *= math.sqrt(energy(samples) / max(energy(out), 1e-30))
    return fit_level(out)


def room_response(
    rate: float, rt60: float, direct_ratio: float, rng: "np.random.Generator"
) -> Array:
    """An impulse, then noise that falls by 60 dB in `rt60` s and has `direct_ratio` dB less."""
    times = np.arange(1, max(round(rt60 * rate), 2)) / rate
    tail = rng.standard_normal(len(times)) * 10 ** (-3 * (times - times[0]) / rt60)
    return np.asarray(np.r_[1, tail * 10 ** (-direct_ratio / 20) / np.linalg.norm(tail)])


def channel_response(
    rate: float, low: float, high: float, deviation: float, rng: "np.random.Generator"
) -> Array:
    """A symmetric band-pass from `low` to `high` Hz, with a random ripple of `deviation` dB."""
    half = max(round(_CHANNEL_SECONDS * rate / 2), 1)
    hertz = np.maximum(np.fft.rfftfreq(2 * half, 1 / rate), 1e-3)
    edges = (1 + (low / hertz) ** (2 * _BAND_EDGE_ORDER)) * (
        1 + (hertz / high) ** (8 * _BAND_EDGE_ORDER)
    )
    mels = np.log1p(hertz / 700)
    points = np.linspace(0, mels[-1], _EQUALISER_POINTS)
    ripple = np.interp(mels, points, rng.normal(0, deviation, _EQUALISER_POINTS))
    impulse = np.fft.irfft(10 ** (ripple / 20) / np.sqrt(edges))
    return np.asarray(impulse[np.arange(-half, half + 1)] * np.hanning(2 * half + 1))
