"""Steady noise of random colour, for the hisses and rumbles that recorded noise lacks."""

import numpy as np

from ivtk.arrays import Array

_FLAT_BELOW = 100.0  # Hz
_RIPPLE_POINTS = 8
_PEAK = 0.5


def colored_noise(
    length: int, rate: float, slope: float, ripple: float, rng: "np.random.Generator"
) -> Array:
    """Gaussian noise that changes by `slope` dB an octave, give or take `ripple` dB."""
    hertz = np.fft.rfftfreq(length, 1 / rate)
    points = np.linspace(0, rate / 2, _RIPPLE_POINTS)
    decibels = slope * np.log2(np.maximum(hertz / _FLAT_BELOW, 1))
    decibels += np.interp(hertz, points, rng.normal(0, ripple, _RIPPLE_POINTS))
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(length)) * 10 ** (decibels / 20), length)
    scaled: Array = (_PEAK / abs(noise).max() * noise).astype(np.float32)
    return scaled
