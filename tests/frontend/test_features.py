import dataclasses
import json

import numpy as np
import pytest
import python_speech_features
from scipy.special import ndtri

from ivtk.errors import IvtkError
from ivtk.frontend.cuts import even_pieces, truncation_cuts
from ivtk.frontend.mfcc import PRESETS, MfccOptions, compute_mfcc
from ivtk.frontend.normalize import normalize_feats, warp_feats
from ivtk.frontend.phones import count_phones
from ivtk.frontend.speech import gaussian_thresholds, mark_speech, select_speech
from ivtk.frontend.speech_vq import mark_speech_vq
from ivtk.frontend.temporal import filter_rasta
from tests.frontend.signals import bursts

FEATS = np.random.default_rng(0).standard_normal((400, 3)).astype(np.float32)


@pytest.mark.parametrize("rate", [8000, 16000])
def test_psf_preset_matches_the_package(rate):
    samples = bursts(7.013, rate)
    samples[:1000] = 0
    expected = python_speech_features.mfcc(samples.astype(float) * 32768, rate)
    feats = compute_mfcc(samples, PRESETS["psf"].at_rate(rate))
    np.testing.assert_allclose(feats, expected, atol=0.02)


@pytest.mark.parametrize("name", PRESETS)
def test_silence_is_finite_and_no_speech(name):
    options = MfccOptions(**json.loads(json.dumps(dataclasses.asdict(PRESETS[name])))).at_rate(8000)
    silence = np.zeros(8000, np.float32)
    feats = compute_mfcc(silence, options)
    assert np.isfinite(feats).all()
    assert not mark_speech(feats[:, 0]).any()
    assert not mark_speech_vq(silence, options).any()
    with pytest.raises(IvtkError, match="too short"):
        compute_mfcc(silence[:80], options)


def test_linear_filters_are_evenly_spaced():
    options = MfccOptions(
        8000, num_mel_bins=19, num_ceps=19, low_freq=0, use_energy=False, cepstral_lifter=0
    )
    tone = np.sin(2 * np.pi * 1000 / 8000 * np.arange(800))
    feats = compute_mfcc(tone, dataclasses.replace(options, frequency_scale="linear"))
    bands = np.cos(np.pi / 19 * np.outer(np.arange(19) + 0.5, np.arange(1, 19))) @ feats[0, 1:]
    assert bands.argmax() == 1000 // 200 - 1


def gaussian(samples, options):
    return mark_speech(compute_mfcc(samples, options)[:, 0])


@pytest.mark.parametrize("detect", [gaussian, mark_speech_vq])
@pytest.mark.parametrize("gain", [1, 0.1])
@pytest.mark.parametrize("silence", [0, 3])
def test_detectors_find_the_bursts(detect, gain, silence):
    samples = np.r_[np.zeros(8000 * silence, np.float32), gain * bursts(10, noise=0.02)]
    marks = detect(samples, PRESETS["multicondition"])
    centres = 0.015 * (np.arange(len(marks)) + 1)
    assert len(marks) == 1 + (len(samples) - 240) // 120
    assert np.mean(marks == ((centres % 1 >= 0.5) & (centres > silence))) > 0.93


def test_each_threshold_is_where_its_own_two_gaussians_cross():
    rng = np.random.default_rng(0)
    cases = [(0, 8, 3000), (10, 22, 2100), (-5, 5, 2500), (3, 13, 20_000)]
    energies = [np.r_[rng.normal(a, 1, n), rng.normal(b, 1, n)] for a, b, n in cases]
    found = gaussian_thresholds([*energies, np.full(5000, 7.0), np.full(4500, -20.0), np.ones(1)])
    np.testing.assert_allclose(found, [4, 16, 0, 8, np.inf, np.inf, np.inf], atol=0.25)


def test_steady_noise_is_no_speech():
    noise = np.random.default_rng(0).normal(0, 0.1, 40000)
    assert not gaussian(noise, PRESETS["duration"]).any()


@pytest.mark.parametrize("marks", [np.ones(399), np.full(400, 0.5), np.ones((400, 1))])
def test_wrong_marks_are_refused(marks):
    with pytest.raises(IvtkError, match="speech marks"):
        select_speech(FEATS, marks)


@pytest.mark.parametrize("count", [1, 4, 5, 400])
def test_rasta_follows_its_recursion(count):
    x, y = FEATS[:count], np.zeros((count, 3))
    for t in range(4, count):
        y[t] = 0.94 * y[t - 1] + 0.2 * x[t] + 0.1 * x[t - 1] - 0.1 * x[t - 3] - 0.2 * x[t - 4]
    np.testing.assert_allclose(filter_rasta(x), y, atol=1e-5)


@pytest.mark.parametrize("count", [1, 40, 301, 400, 4000])
@pytest.mark.parametrize("window", [301, 20])
def test_warping_gives_normal_scores_of_mean_ranks(count, window):
    feats = np.random.default_rng(0).standard_normal((count, 3)).astype(np.float32)
    feats[:, 1], feats[:, 2] = feats[:, 1].round(), 7
    size, expected = min(window, count), []
    for t, row in enumerate(feats):
        near = feats[min(max(t - size // 2, 0), count - size) :][:size]
        expected.append(ndtri(((near < row).sum(0) + (near == row).sum(0) / 2) / size))
    np.testing.assert_allclose(warp_feats(feats, window), expected, atol=1e-6)


def test_utterance_normalisation_keeps_a_constant_finite():
    normalized = normalize_feats(np.c_[3 * FEATS + 5, np.full(400, 0.1)], norm_vars=True)
    np.testing.assert_allclose(normalized.mean(axis=0), 0, atol=1e-5)
    np.testing.assert_allclose(normalized.std(axis=0), [1, 1, 1, 0], atol=1e-5)


@pytest.mark.parametrize("count", [99, 100, 250, 1001])
@pytest.mark.parametrize("most", [0, 1, 3])
@pytest.mark.parametrize("random", [False, True])
def test_cuts_are_exact_and_keep_their_distance(count, most, random):
    cuts = truncation_cuts(count, 100, most, 0.5, np.random.default_rng(0) if random else None)
    fitting = len(range(0, count - 99, 50))
    assert len(cuts) == min(most or fitting, fitting)
    assert all(len(range(count)[cut]) == 100 for cut in cuts)
    assert (np.diff([cut.start for cut in cuts]) >= 50).all()
    pieces = [range(count)[piece] for piece in even_pieces(count, 100)]
    assert [frame for piece in pieces for frame in piece] == list(range(count))
    assert np.ptp([len(piece) for piece in pieces]) <= 1


def test_phones_are_counted_without_silence():
    timed = [(9, 1, "a_E"), (0, 5, "SIL"), (5, 1, "a_B"), (6, 2, "+NSN+"), (8, 1, "b")]
    assert count_phones(timed, [5, 2]) == {"2": {"a": 1, "b": 1}, "full": {"a": 2, "b": 1}}
