"""Cepstra, with the conventions of Kaldi or of python-speech-features."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from ivtk.arrays import Array, blocks
from ivtk.errors import IvtkError
from ivtk.frontend.frames import excerpt, frame_view
from ivtk.rows import LazyRows, Rows

# Features are defined on the 16-bit scale, as in Kaldi.
SAMPLE_SCALE = 32768.0
ENERGY_FLOOR = float(np.finfo(np.float32).eps)
_PSF_FLOOR = float(np.finfo(np.float64).eps)
_PSF_FFT_SIZE = 512
_MOST_FRAME_SAMPLES = 1 << 15
_MOST_FILTERS = 1024
# Up to this FFT size, matrix products beat the FFT.
_MOST_FOLDED_SIZE = 512
_BLOCK_VALUES = 1 << 18  # stays in the cache, yet threads seldom wait for the GIL

# Of the phase 0..2 pi across the frame, and of the Blackman coefficient.
WINDOWS: dict[str, Callable[[Array, float], Array]] = {
    "hamming": lambda phase, _: 0.54 - 0.46 * np.cos(phase),
    "hanning": lambda phase, _: 0.5 - 0.5 * np.cos(phase),
    "povey": lambda phase, _: (0.5 - 0.5 * np.cos(phase)) ** 0.85,
    "sine": lambda phase, _: np.sin(phase / 2),
    "blackman": lambda phase, c: c - 0.5 * np.cos(phase) + (0.5 - c) * np.cos(2 * phase),
    "rectangular": lambda phase, _: np.ones_like(phase),
}


@dataclass(frozen=True)
class MfccOptions:
    """Kaldi's options under Kaldi's names, with its defaults apart from dither."""

    sample_frequency: float = 16000.0  # 0: whatever the recording has; see at_rate
    frame_length: float = 25.0
    frame_shift: float = 10.0
    snip_edges: bool = True
    dither: float = 0.0
    remove_dc_offset: bool = True
    preemphasis_coefficient: float = 0.97
    window_type: str = "povey"
    blackman_coeff: float = 0.42
    round_to_power_of_two: bool = True
    num_mel_bins: int = 23
    frequency_scale: str = "mel"
    low_freq: float = 20.0
    high_freq: float = 0.0
    num_ceps: int = 13
    use_energy: bool = True
    raw_energy: bool = True
    energy_floor: float = 0.0
    cepstral_lifter: float = 22.0
    htk_compat: bool = False
    convention: str = "kaldi"  # or "psf": its framing, pre-emphasis, filters and energy

    def at_rate(self, rate: float) -> "MfccOptions":
        return self if self.sample_frequency else replace(self, sample_frequency=rate)

    def frame_samples(self) -> tuple[int, int]:
        """The length and the shift of frames."""
        rounding = 0.5 if self.convention == "psf" else 0.0
        length = self.sample_frequency * 0.001 * self.frame_length + rounding
        shift = self.sample_frequency * 0.001 * self.frame_shift + rounding
        if not (2 <= length <= _MOST_FRAME_SAMPLES and 1 <= shift <= _MOST_FRAME_SAMPLES):
            raise IvtkError(
                f"frames and shifts must have 2 to {_MOST_FRAME_SAMPLES} samples; "
                "change --frame-length, --frame-shift or --sample-frequency"
            )
        return int(length), int(shift)


_TELEPHONE = MfccOptions(8000.0, 30.0, window_type="hamming", high_freq=-200.0, num_ceps=20)
PRESETS = {
    "duration": replace(_TELEPHONE, num_mel_bins=24),
    "multicondition": replace(_TELEPHONE, frame_shift=15.0, num_mel_bins=27),
    "kaldi": MfccOptions(),
    "psf": MfccOptions(
        sample_frequency=0.0,
        remove_dc_offset=False,
        window_type="rectangular",
        num_mel_bins=26,
        low_freq=0.0,
        raw_energy=False,
        convention="psf",
    ),
}


def count_frames(num_samples: int, options: MfccOptions) -> int:
    length, shift = options.frame_samples()
    if options.convention == "psf":
        count = 1 + max(-((length - num_samples) // shift), 0)
    elif options.snip_edges:
        count = 1 + (num_samples - length) // shift
    else:
        count = (num_samples + shift // 2) // shift
    if num_samples < length:
        raise IvtkError(
            f"{1000 * num_samples / options.sample_frequency:.3g} ms of audio is too short for "
            f"one frame of {options.frame_length:g} ms; leave it out"
        )
    return count


def frame_blocks(
    samples: Rows, options: MfccOptions, span: slice = slice(None)
) -> Iterator[tuple[slice, Array]]:
    """Runs of the frames in `span`, numbered from its start, as float32 copies (frames, length)."""
    length, shift = options.frame_samples()
    psf = options.convention == "psf"
    wanted = range(count_frames(len(samples), options))[span]
    first = wanted.start * shift + (0 if psf or options.snip_edges else shift // 2 - length // 2)
    for rows in blocks(len(wanted), _BLOCK_VALUES // length):
        start, stop = first + rows.start * shift, first + (rows.stop - 1) * shift + length
        if psf:  # pre-emphasis of the whole signal, and then zeros to fill the last frame
            piece = excerpt(samples, start - 1, stop, mirror=False)
            piece = piece[1:] - options.preemphasis_coefficient * piece[:-1]
            piece[max(len(samples) - start, 0) :] = 0
        else:
            piece = excerpt(samples, start, stop)
        yield rows, frame_view(piece, length, shift).astype(np.float32, order="C")


def _filterbank(options: MfccOptions, fft_size: int) -> Array:
    """(filters, fft_size // 2 + 1)."""
    rate, count = options.sample_frequency, options.num_mel_bins
    low = options.low_freq
    high = options.high_freq if options.high_freq > 0 else rate / 2 + options.high_freq
    if not 0 <= low < high <= rate / 2:
        raise IvtkError(
            f"filters from {low:g} to {high:g} Hz do not fit audio of {rate:g} Hz; "
            "change --low-freq or --high-freq"
        )
    if options.convention == "psf" and options.frequency_scale == "mel":
        from python_speech_features import get_filterbanks

        return np.asarray(get_filterbanks(count, fft_size, rate, low, high))
    hertz = np.r_[low, high, np.arange(fft_size // 2 + 1) * rate / fft_size]
    scale = np.log1p(hertz / 700) if options.frequency_scale == "mel" else hertz
    places = (scale[2:] - scale[0]) / (scale[1] - scale[0]) * (count + 1)
    filters: Array = np.maximum(1 - abs(places - np.arange(1, count + 1)[:, None]), 0)
    filters[:, -1] = 0  # Kaldi leaves out the last bin
    if not filters.any(axis=1).all():
        raise IvtkError(f"with {count} filters some are empty; raise --frame-length, or use fewer")
    return filters


def cosine_basis(filters: int, cepstra: int) -> Array:
    """(filters, cepstra), with orthonormal columns."""
    orders = np.arange(cepstra)
    basis = np.cos(np.pi / filters * np.outer(np.arange(filters) + 0.5, orders))
    return np.asarray(basis * np.sqrt(np.where(orders == 0, 1, 2) / filters))


def _liftered_dct(options: MfccOptions) -> Array:
    lifter, orders = options.cepstral_lifter, np.arange(options.num_ceps)
    dct = cosine_basis(options.num_mel_bins, options.num_ceps)
    if options.convention == "psf":
        import python_speech_features

        return np.asarray(python_speech_features.lifter(dct, lifter))
    return dct * (1 + lifter / 2 * np.sin(np.pi * orders / lifter)) if lifter else dct


def _half_waves(window: Array, frequencies: Array) -> Array:
    """(2, half, frequencies): windowed cosines and sines about the middle of the frame.

    The first are even and the second odd, so each needs only a frame folded in half.
    """
    length, half = len(window), (len(window) + 1) // 2
    phases = np.outer(np.arange(half) - (length - 1) / 2, frequencies)
    waves: Array = np.array([np.cos(phases), np.sin(phases)]) * window[:half, None]
    waves[:, length // 2 :] /= 2  # a middle sample is folded onto itself
    return waves.astype(np.float32)


class _Analysis:
    """The matrices that take frames to cepstra."""

    def __init__(self, options: MfccOptions) -> None:
        if not options.num_ceps <= options.num_mel_bins <= _MOST_FILTERS:
            raise IvtkError(f"give --num-ceps <= --num-mel-bins <= {_MOST_FILTERS}")
        if options.window_type not in WINDOWS or options.frequency_scale not in ("mel", "linear"):
            raise IvtkError("unknown window type or frequency scale; see compute-mfcc --help")
        length, _ = options.frame_samples()
        psf = options.convention == "psf"
        padded = 1 << (length - 1).bit_length() if options.round_to_power_of_two else length
        self.fft_size = size = _PSF_FFT_SIZE if psf else padded
        self.floor = _PSF_FLOOR if psf else ENERGY_FLOOR
        self.preemphasis = 0.0 if psf else options.preemphasis_coefficient
        phase = np.linspace(0, 2 * np.pi, length)
        window = SAMPLE_SCALE * WINDOWS[options.window_type](phase, options.blackman_coeff)
        self.window = window.astype(np.float32)
        self.averager = np.full(length, 1 / length, np.float32)
        self.dct = _liftered_dct(options).astype(np.float32)

        # One more filter gives the energy after the window, by Parseval's theorem.
        bins = np.arange(size // 2 + 1)
        total = np.where(psf | (2 * bins % size == 0), 1, 2) / size
        filters = _filterbank(options, size) / (size if psf else 1)
        if options.use_energy and not options.raw_energy:
            filters = np.vstack([filters, total])
        self.waves: Array | None = None
        if length <= size <= _MOST_FOLDED_SIZE:
            used = filters.any(axis=0)
            filters = filters[:, used]
            self.waves = _half_waves(window, 2 * np.pi * bins[used] / size)
        self.filters = filters.T.astype(np.float32, order="C")

    def log_bands(self, frames: Array) -> Array:
        bands: Array = self._power(self._emphasised(frames)) @ self.filters
        np.log(np.maximum(bands, self.floor, out=bands), out=bands)
        return bands

    def _emphasised(self, frames: Array) -> Array:
        if not self.preemphasis:
            return frames
        emphasised = np.empty_like(frames)
        np.multiply(frames.ravel()[:-1], -self.preemphasis, out=emphasised.ravel()[1:])
        emphasised[:, 0] = -self.preemphasis * frames[:, 0]
        emphasised += frames
        return emphasised

    def _power(self, frames: Array) -> Array:
        if self.waves is None:
            spectra = np.fft.rfft(frames * self.window, self.fft_size)
            return np.asarray(np.square(spectra.real) + np.square(spectra.imag))
        half = self.waves.shape[1]
        folded = np.empty((2, len(frames), half), np.float32)
        front, back = frames[:, :half].copy(), folded[1]
        back[:] = frames[:, : -half - 1 : -1]
        np.add(front, back, out=folded[0])
        np.subtract(front, back, out=back)
        parts = folded @ self.waves
        real, imaginary = np.square(parts, out=parts)
        return np.asarray(np.add(real, imaginary, out=real))


_analysis = lru_cache(maxsize=16)(_Analysis)


def compute_mfcc(
    samples: Rows,
    options: MfccOptions,
    rng: "np.random.Generator | None" = None,
    span: slice = slice(None),
) -> Array:
    """(frames, num_ceps) from mono samples in [-1, 1]. `rng` draws the dither, if there is any.

    `span` chooses some of the frames.
    """
    analysis = _analysis(options)
    count = len(range(count_frames(len(samples), options))[span])
    feats = np.empty((count, options.num_ceps), np.float32)
    for rows, frames in frame_blocks(samples, options, span):
        if options.dither:
            rng = rng or np.random.default_rng(0)
            frames += rng.standard_normal(frames.shape, np.float32) * (
                options.dither / SAMPLE_SCALE
            )
        if options.remove_dc_offset:
            frames -= (frames @ analysis.averager)[:, None]
        bands = analysis.log_bands(frames)
        np.matmul(bands[:, : options.num_mel_bins], analysis.dct, out=feats[rows])
        if options.use_energy and options.raw_energy:
            energy = np.vecdot(frames, frames) * SAMPLE_SCALE**2
            feats[rows, 0] = np.log(np.maximum(energy, analysis.floor))
        elif options.use_energy:
            feats[rows, 0] = bands[:, -1]
    if options.use_energy and options.energy_floor > 0:
        np.maximum(feats[:, 0], math.log(options.energy_floor), out=feats[:, 0])
    if options.htk_compat:
        feats[:, 0] *= 1 if options.use_energy else math.sqrt(2)
        feats = np.roll(feats, -1, axis=1)
    return feats


def mfcc_rows(samples: Rows, options: MfccOptions, rng: "np.random.Generator | None") -> Rows:
    """As `compute_mfcc`, but lazy for lazy samples, unless dither must be drawn in order."""
    if not isinstance(samples, LazyRows) or options.dither:
        return compute_mfcc(samples, options, rng)
    shape = (count_frames(len(samples), options), _analysis(options).dct.shape[1])
    return LazyRows(shape, np.dtype(np.float32), partial(compute_mfcc, samples, options, None))
