"""Adding noise at a signal-to-noise ratio as FaNT defines it."""

import math

import numpy as np

from ivtk.arrays import Array, blocks
from ivtk.errors import IvtkError
from ivtk.frontend.enhance import fit_level

SILENT_LEVEL = -100.0
_G712_RATE = 8000
_G712 = np.array(
    [[1, 1.9714084, 1, 1.5681495, 0.69044531], [1, -1.9930131, 1, -1.7970440, 0.8301293]]
)
_G712[0, :3] *= 0.69529625
# ITU-T P.56
_TIME_CONSTANT, _HANGOVER, _MARGIN = 0.03, 0.2, 15.9
_THRESHOLDS = 2.0 ** np.arange(-15, 0)
_BLOCK = 1 << 16


def _filter(samples: Array, sections: Array) -> Array:
    from ivtk.frontend.kernels import two_biquads

    out = np.empty(len(samples), np.float32)
    two_biquads(np.require(samples, np.float32, ["C", "W"]), sections, out)
    return out


def energy(samples: Array) -> float:
    """The sum of squares, in blocks so that float32 is exact enough."""
    return sum(float(samples[block] @ samples[block]) for block in blocks(len(samples), _BLOCK))


def g712(samples: Array, rate: float) -> Array:
    """The telephone band, at 8 kHz."""
    if rate != _G712_RATE:
        import soxr

        samples = soxr.resample(samples, rate, _G712_RATE)
    return _filter(samples, _G712)


def active_level(samples: Array, rate: float) -> float:
    """P.56's level while speech is active, in dB of full scale."""
    if len(samples) == 0:
        return SILENT_LEVEL
    pole = math.exp(-1 / (_TIME_CONSTANT * rate))
    envelope = _filter(np.abs(samples), np.array([[1 - pole, 0, 0, -pole, 0]] * 2))
    # The thresholds are powers of two, so only a change of exponent can cross one.
    exponents = envelope.view(np.int32) >> 23
    starts = np.r_[0, np.flatnonzero(exponents[1:] != exponents[:-1]) + 1]
    held_until = np.r_[starts[1:], len(samples)] + round(_HANGOVER * rate)
    # (thresholds, runs): until when the runs so far keep each threshold active.
    reach = np.maximum.accumulate((envelope[starts] >= _THRESHOLDS[:, None]) * held_until, axis=1)
    counts = np.clip(reach - starts, 0, np.diff(starts, append=len(samples))).sum(axis=1)
    if counts[0] == 0:
        return SILENT_LEVEL
    levels = 10 * np.log10(energy(samples) / counts[counts > 0])
    excess = levels - 20 * np.log10(_THRESHOLDS[counts > 0])
    within = np.flatnonzero(excess <= _MARGIN)
    if len(within) == 0:  # clicks, which the envelope cannot follow
        return float(levels[-1])
    if within[0] == 0:
        return SILENT_LEVEL
    pair = [within[0], within[0] - 1]
    return float(np.interp(_MARGIN, excess[pair], levels[pair]))


def speech_level(samples: Array, rate: float) -> float:
    """FaNT's speech level: the active level in the telephone band."""
    return active_level(g712(samples, rate), _G712_RATE)


def noise_excerpt(noise: Array, length: int, rng: "np.random.Generator") -> Array:
    """`length` samples from a random offset, outside any digital silence. Short noise is looped."""
    if len(noise) < length:
        return np.resize(np.roll(noise, -rng.integers(len(noise))), length)
    start = int(rng.integers(len(noise) - length, endpoint=True))
    if not noise[start : start + length].any() and noise.any():
        start = min(int(rng.choice(np.flatnonzero(noise))), len(noise) - length)
    return noise[start : start + length]


def add_noise(
    speech: Array, noise: Array, rate: float, snr: float, level: float | None = None
) -> Array:
    """Mix equally long signals, unfiltered and unclipped. `level` is the `speech_level`."""
    weighted = g712(noise, rate)
    power = energy(weighted) / max(len(weighted), 1)
    if power < 1e-20:
        raise IvtkError("the noise excerpt is silent; cut the silence out of the noise")
    level = speech_level(speech, rate) if level is None else level
    mixed = noise * (10 ** ((level - snr) / 20) / math.sqrt(power))
    mixed += speech
    return fit_level(mixed)
