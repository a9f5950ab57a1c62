"""A small source-filter simulator of voices and noise, for the demo and the tests.

Its voices are synthetic, and support no claim about accuracy.
"""

from dataclasses import dataclass

import numpy as np

from ivtk.arrays import Array

# Formants in Hz and voicing of ten vowel-like, two nasal-like and two fricative-like sounds.
_FORMANTS = np.array(
    [
        [280, 2250, 2950, 3600],
        [400, 1950, 2600, 3500],
        [530, 1800, 2500, 3500],
        [680, 1680, 2450, 3450],
        [730, 1100, 2450, 3400],
        [580, 860, 2450, 3350],
        [440, 1040, 2280, 3300],
        [310, 880, 2250, 3300],
        [620, 1220, 2420, 3400],
        [480, 1350, 1700, 3300],
        [250, 1100, 2150, 3250],
        [250, 1600, 2600, 3400],
        [1500, 2300, 2900, 3500],
        [1900, 2900, 3400, 3800],
    ]
)
_VOICED = np.arange(len(_FORMANTS)) < 12
_HOP = 128


@dataclass(frozen=True)
class Voice:
    pitch: float
    formants: Array  # (sounds, 4)
    bandwidths: Array  # (4,)
    tilt: float
    breath: float

    @classmethod
    def draw(cls, rng: "np.random.Generator", female: bool) -> "Voice":
        tract = (1.08 if female else 0.95) * rng.lognormal(0, 0.035)
        return cls(
            pitch=(200 if female else 115) * rng.lognormal(0, 0.12),
            formants=_FORMANTS * tract * rng.lognormal(0, 0.03, _FORMANTS.shape),
            bandwidths=np.array([80, 110, 160, 220]) * rng.lognormal(0, 0.15, 4),
            tilt=rng.normal(0.5, 0.08),
            breath=0.12 * rng.lognormal(0, 0.3),
        )


def speak(voice: Voice, seconds: float, rate: int, rng: "np.random.Generator") -> Array:
    """One session: its own pitch, articulation, channel, level and background."""
    frames = int(seconds * rate / _HOP)
    sounds = _held(rng.integers(len(_FORMANTS), size=frames), (4, 11), frames, rng)
    talking = _held(rng.random(frames) > 0.15, (12, 30), frames, rng)
    talking[:12] = False
    pitch = voice.pitch * rng.lognormal(0, 0.06) * np.exp(_smooth(rng.normal(0, 0.5, frames), 31))
    cycles = np.cumsum(np.repeat(pitch / rate, _HOP))
    pulses = np.diff(np.floor(cycles), prepend=0) * np.sqrt(rate / voice.pitch)
    voiced = np.repeat(_VOICED[sounds], _HOP)
    source = np.where(voiced, pulses, 0) + rng.normal(size=len(pulses)) * np.where(
        voiced, voice.breath, 0.5
    )
    source *= np.repeat(_smooth(talking * rng.lognormal(0, 0.3, frames), 3), _HOP)

    frequencies = np.fft.rfftfreq(2 * _HOP, 1 / rate).astype(np.float32)
    formants = (voice.formants * rng.lognormal(0, 0.018, _FORMANTS.shape))[sounds]
    formants = formants * rng.lognormal(0, 0.05, formants.shape)
    envelope = np.zeros((frames, len(frequencies)), np.float32)
    for track, bandwidth in zip(formants.T, voice.bandwidths, strict=True):
        distance = frequencies - _smooth(track, 3).astype(np.float32)[:, None]
        envelope += 1 / (1 + np.square(distance / np.float32(bandwidth)))
    channel = np.exp(np.interp(frequencies, np.linspace(0, rate / 2, 7), rng.normal(0, 0.35, 7)))
    speech = _filter(source, envelope * channel * (1 + frequencies / 300) ** -voice.tilt)
    speech += rng.normal(size=len(speech)) * speech.std() * 10 ** (-rng.uniform(25, 40) / 20)
    return _at_peak(speech, rng.uniform(0.2, 0.7))


def ventilation(seconds: float, rate: int, rng: "np.random.Generator") -> Array:
    """Steady low-pass noise with a hum."""
    size = int(seconds * rate)
    frequencies = np.fft.rfftfreq(size, 1 / rate)
    shape = 1 / (1 + frequencies / rng.uniform(300, 900))
    noise = np.fft.irfft(np.fft.rfft(rng.normal(size=size)) * shape, size)
    hum = np.sin(2 * np.pi * rng.uniform(100, 240) * np.arange(size) / rate)
    return _at_peak(noise + 0.3 * noise.std() * hum, 0.5)


def crowd(seconds: float, rate: int, rng: "np.random.Generator") -> Array:
    talkers = [speak(Voice.draw(rng, number % 2 == 0), seconds, rate, rng) for number in range(6)]
    return _at_peak(np.sum(talkers, axis=0), 0.5)


def _held(values: Array, span: tuple[int, int], frames: int, rng: "np.random.Generator") -> Array:
    return np.repeat(values, rng.integers(*span, size=len(values)))[:frames]


def _smooth(track: Array, width: int) -> Array:
    return np.convolve(np.pad(track, width // 2, "edge"), np.ones(width) / width, "valid")


def _filter(source: Array, gains: Array) -> Array:
    """Apply one row of spectral gains to each hop, by overlap-add."""
    hops = np.append(source, np.zeros(_HOP)).astype(np.float32).reshape(-1, _HOP)
    window = np.sin(np.pi * (np.arange(2 * _HOP, dtype=np.float32) + 0.5) / (2 * _HOP))
    frames = np.hstack([hops[:-1], hops[1:]]) * window
    shaped = np.fft.irfft(np.fft.rfft(frames) * gains.astype(np.float32)) * window
    shaped[1:, :_HOP] += shaped[:-1, _HOP:]
    return shaped[:, :_HOP].ravel()


def _at_peak(samples: Array, peak: float) -> Array:
    scaled: Array = (samples * (peak / np.abs(samples).max())).astype(np.float32)
    return scaled
