"""A blind estimate of the signal-to-noise ratio."""

import math

import numpy as np

from ivtk.arrays import blocks
from ivtk.errors import IvtkError
from ivtk.rows import Rows

SNR_RANGE = (-20.0, 60.0)


def estimate_snr(samples: Rows, rate: float) -> float:
    """dB in the telephone band, taking the quietest tenth of the frames for noise alone."""
    length = max(round(0.032 * rate), 2)
    if len(samples) < length:
        raise IvtkError("the audio is too short for one frame of 32 ms; leave it out")
    hertz = np.fft.rfftfreq(length, 1 / rate)
    band = np.repeat((hertz >= 200) & (hertz <= 3600), 2).astype(np.float32)
    window = np.hanning(length).astype(np.float32)
    powers = np.empty(len(samples) // length)
    for rows in blocks(len(powers), 512):
        frames = samples[rows.start * length : rows.stop * length].reshape(-1, length)
        spectra = np.fft.rfft(frames * window).astype(np.complex64, copy=False)
        powers[rows] = np.square(spectra.view(np.float32)) @ band
    powers = np.sort(powers[powers > 0])
    if len(powers) == 0:
        return SNR_RANGE[0]
    # The top of that tenth, because its mean lies further below the noise's.
    noise = powers[len(powers) // 10]
    ratio = max(powers.mean() / noise - 1, 1e-10)
    return float(np.clip(10 * math.log10(ratio), *SNR_RANGE))
