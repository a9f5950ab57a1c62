import numpy as np
import pytest
from scipy.special import exp1

from ivtk.errors import IvtkError
from ivtk.frontend import augment, enhance, kernels, noise
from ivtk.frontend.frames import frame_view
from ivtk.frontend.snr import estimate_snr
from ivtk.io.audio import read_audio
from tests.frontend.signals import bursts, decibels

WHITE = np.random.default_rng(1).standard_normal(80000).astype(np.float32)


def powers(samples):
    return abs(np.fft.rfft(frame_view(samples, 256, 64) * np.hamming(256))) ** 2


def textbook_imcra(power):
    def smooth(values):
        return np.convolve(np.pad(values, 1, "reflect"), [0.25, 0.5, 0.25], "valid")

    level = average = power[0]
    s, ratio, history, estimates = smooth(power[0]), 1, [], []
    s2 = s

    def minimum(which, value):
        t = len(history)
        return np.min([value] + [h[which] for h in history[max(t // 15 * 15 - 121, 14) :]], axis=0)

    for t, y in enumerate(power):
        estimates.append(level)
        gamma = y / level
        xi = np.maximum(0.92 * ratio + 0.08 * np.maximum(gamma - 1, 0), 10**-1.8)
        v = gamma * xi / (1 + xi)
        ratio = (xi / (1 + xi)) ** 2 * np.exp(exp1(v)) * gamma
        s = 0.9 * s + 0.1 * smooth(y)
        floor = 1.66 * minimum(0, s)
        flags = 1.0 * ((y < 4.6 * floor) & (s < 1.67 * floor))
        mean = np.divide(smooth(flags * y), smooth(flags), out=s2.copy(), where=smooth(flags) > 0)
        s2 = s if t < 14 else 0.9 * s2 + 0.1 * mean
        floor = 1.66 * minimum(1, s2)
        q = np.clip((3 - y / floor) / 2, 0, 1 - 1e-15) * (s < 1.67 * floor)
        k = 0.85 + 0.15 / (1 + q / (1 - q) * (1 + xi) * np.exp(-v))
        average = k * average + (1 - k) * y
        level = 1.47 * average
        history.append((s, s2))
    return np.array(estimates)


def test_imcra_matches_the_textbook_in_any_blocks():
    power = powers(bursts(4, noise=0.02))
    tracker = enhance.Imcra(129)
    estimate = np.vstack([tracker(part) for part in (power[:7], np.zeros((9, 129)), power[7:])])
    error = 10 * np.log10(np.delete(estimate, range(7, 16), axis=0) / textbook_imcra(power))
    assert np.quantile(abs(error), 0.95) < 0.1


def test_imcra_follows_a_step():
    power = powers(WHITE * np.where(np.arange(80000) < 40000, 1, 10**0.5))
    levels = 10 * np.log10(enhance.Imcra(129)(power).mean(axis=1) / power[:600].mean())
    assert levels[300:600].mean() == pytest.approx(0, abs=0.5)
    assert levels[625 + 375 :].mean() == pytest.approx(10, abs=0.5)


def test_the_detectors_noise_tracker_matches_the_textbook():
    power = powers(bursts(4, noise=0.02)).astype(np.float32)
    level, smoothed, estimate = power[0].astype(float), 0.5, np.empty_like(power)
    kernels.track_noise(power, power[0].copy(), np.full(129, 0.5, np.float32), estimate)
    for y in power:
        p = 1 / (1 + (1 + 10**1.5) * np.exp(-y / level * 10**1.5 / (1 + 10**1.5)))
        smoothed = 0.9 * smoothed + 0.1 * p
        p = np.where(smoothed > 0.99, np.minimum(p, 0.99), p)
        level = 0.8 * level + 0.2 * ((1 - p) * y + p * level)
    assert np.median(abs(estimate[-1] / level - 1)) < 0.01


@pytest.mark.parametrize("count", [1, 100, 80000])
def test_unit_gains_give_the_signal_back(count):
    out = np.hstack([*enhance.apply_gains(WHITE[:count], np.hamming(256), 64, np.ones_like)])
    np.testing.assert_allclose(out, WHITE[:count], atol=1e-5)


def test_enhancement_ignores_gain_and_keeps_silence():
    samples = np.r_[np.zeros(4000, np.float32), bursts(noise=0.02)]
    loud, quiet = enhance.enhance(samples, 8000), enhance.enhance(samples / 64, 8000)
    assert not loud[:3500].any()
    assert decibels(loud - 64 * quiet + 1e-9) < decibels(loud) - 40


@pytest.mark.parametrize(("kind", "gain"), [("hvac", 3), ("crowd", 0)])
def test_enhancement_raises_the_snr_of_real_speech(kind, gain, real_data):
    speech = read_audio(str(min(real_data.glob("libri8k/dev/*/*/*")))).samples[:160000] / 4
    background = read_audio(str(real_data / f"noise/test/{kind}.flac"), 8000).samples
    noisy = noise.add_noise(speech, np.resize(background, len(speech)), 8000, 6)
    assert decibels(enhance.enhance(noisy, 8000) - speech) < decibels(noisy - speech) - gain


@pytest.mark.parametrize("rate", [8000, 16000])
def test_levels_match_fant(rate):
    times = np.arange(8 * rate) / rate
    signal = 3277 / 32768 * np.sin(2 * np.pi * 1000 * times) * (times % 2 < 1)
    assert noise.speech_level(signal, rate) == pytest.approx(-24.52, abs=0.03)
    assert noise.active_level(signal, rate) == pytest.approx(-24.06, abs=0.03)
    assert noise.speech_level(0 * signal, rate) == -100


@pytest.mark.parametrize(("hertz", "gain"), [(100, -32.83), (1000, -0.44), (3600, -5.81)])
def test_g712_response(hertz, gain):
    tone = np.sin(2 * np.pi * hertz / 8000 * np.arange(8000))
    assert decibels(noise.g712(tone, 8000)[4000:]) - decibels(tone) == pytest.approx(gain, abs=0.02)


def test_noise_is_looped_scaled_and_never_clipped():
    speech = bursts(10, noise=0)
    excerpt = noise.noise_excerpt(WHITE[:7000], len(speech), np.random.default_rng(0))
    assert np.array_equal(excerpt[7000:], excerpt[:-7000])
    added = noise.add_noise(speech, excerpt, 8000, 6) - speech
    snr = noise.speech_level(speech, 8000) - decibels(noise.g712(added, 8000))
    assert snr == pytest.approx(6, abs=0.01)
    assert abs(noise.add_noise(5 * speech, excerpt, 8000, -5)).max() < 1
    with pytest.raises(IvtkError, match="silent"):
        noise.add_noise(speech, 0 * excerpt, 8000, 6)


@pytest.mark.parametrize("snr", [0, 10, 30])
def test_blind_snr(snr):
    speech = bursts(10, noise=0)
    mixed = speech + WHITE * 10 ** ((decibels(noise.g712(speech, 8000)) - snr) / 20)
    assert estimate_snr(np.r_[0 * mixed, mixed], 8000) == pytest.approx(snr, abs=3)


def test_speed_moves_pitch_and_length():
    faster = augment.perturb_speed(np.sin(np.pi / 4 * np.arange(8800, dtype=np.float32)), 1.1)
    assert (len(faster), abs(np.fft.rfft(faster)).argmax()) == (8000, 1100)


def test_a_room_has_its_decay_and_is_convolved():
    response = augment.room_response(8000, 0.5, 6, np.random.default_rng(0))
    assert decibels(response[1:801]) - decibels(response[2001:2801]) == pytest.approx(30, abs=1)
    assert np.sum(response[1:] ** 2) == pytest.approx(10**-0.6)
    expected = np.convolve(WHITE[:40000], response)[:40000]
    expected *= 0.1 * np.linalg.norm(WHITE[:40000]) / np.linalg.norm(expected)
    out = augment.apply_response(0.1 * WHITE[:40000], response)
    np.testing.assert_allclose(out, expected, atol=1e-5)


def test_a_channel_passes_its_band_without_delay():
    response = augment.channel_response(8000, 300, 3000, 0, np.random.default_rng(0))
    gains = abs(np.fft.rfft(response, 8000))
    np.testing.assert_allclose(gains[[50, 300, 1000, 3000, 3900]], [0, 0.7, 1, 0.7, 0], atol=0.05)
    np.testing.assert_allclose(response, response[::-1], atol=1e-12)
