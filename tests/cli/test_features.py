from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.frontend.signals import bursts
from tests.helpers import load, save


@pytest.fixture
def feats(sh):
    rng = np.random.default_rng(0)
    sizes = {"one": 1, "short": 80, "mid": 350, "long": 4500}
    records = {key: rng.normal(10, 3, (n, 4)).astype(np.float32) for key, n in sizes.items()}
    save("ark:feats.ark", records)
    return records


def assert_same(tolerance):
    ours, theirs = load("ark:ours.ark"), load("ark:theirs.ark")
    assert list(ours) == list(theirs)
    for key in ours:
        np.testing.assert_allclose(ours[key], theirs[key], atol=tolerance)


@pytest.mark.parametrize(
    ("rate", "conf"),
    [
        (16000, ""),
        (8000, "--low-freq=20 --high-freq=3700 --num-ceps=20 --snip-edges=false"),
        (8000, "--use-energy=false --htk-compat --window-type=hamming --cepstral-lifter=0"),
        (8000, "--raw-energy=false --energy-floor=1e6 --window-type=blackman --high-freq=-400"),
        (8000, "--round-to-power-of-two=false --remove-dc-offset=false --frame-shift=15"),
        (44100, "--num-mel-bins=40 --preemphasis-coefficient=0.5 --window-type=sine"),
    ],
)
def test_mfcc_matches_kaldi(sh, kaldi, rate, conf):
    soundfile.write("a.wav", np.r_[np.zeros(1500), bursts(7.01, rate) + 0.01], rate)
    Path("wav.scp").write_text("a a.wav\n")
    Path("mfcc.conf").write_text("\n".join([f"--sample-frequency={rate} # Hz", *conf.split()]))
    sh("compute-mfcc-feats --config=mfcc.conf --dither=0 scp:wav.scp ark:theirs.ark")
    sh("compute-mfcc --preset kaldi --config=mfcc.conf scp:wav.scp ark:ours.ark")
    assert_same(0.02)


@pytest.mark.parametrize(
    ("ours", "theirs", "options"),
    [
        ("append-deltas", "add-deltas", ""),
        ("append-deltas", "add-deltas", "--delta-window=3 --delta-order=3"),
        ("normalize-feats", "apply-cmvn-sliding", "--cmn-window=300 --center=true"),
        ("normalize-feats", "apply-cmvn-sliding", "--cmn-window=600 --norm-vars=true"),
        ("normalize-feats", "apply-cmvn-sliding", "--cmn-window=50 --min-cmn-window=90"),
        ("detect-speech --method kaldi", "compute-vad", "--vad-energy-threshold=5.5"),
        ("detect-speech --method kaldi", "compute-vad", "--vad-frames-context=2"),
    ],
)
def test_feature_commands_match_kaldi(sh, kaldi, feats, ours, theirs, options):
    sh(f"{theirs} {options} ark:feats.ark ark:theirs.ark")
    sh(f"{ours} {options} ark:feats.ark ark:ours.ark")
    assert_same(1e-4)


def test_selection_joins_by_key_and_reports_silence(sh, feats):
    marks = {key: np.arange(len(feats[key])) % 2 for key in sorted(feats)}
    save("ark:marks.ark", marks)
    tables = "ark:feats.ark ark:marks.ark ark:out.ark"
    sh.fails(f"select-speech {tables}", "key one", "--skip-silent")
    assert "skipped one" in sh(f"select-speech --skip-silent {tables}").stderr
    assert np.array_equal(load("ark:out.ark")["mid"], feats["mid"][1::2])
    for table in ("marks", "out"):
        assert "mid 2.625\n" in sh(f"compute-durations --frame-shift 15 ark:{table}.ark -").stdout


def test_truncation(sh, feats):
    tables = "ark:feats.ark ark:out.ark"
    sh.fails(f"truncate-feats --duration 3 {tables}", "key one", "--skip-short")
    sh(f"truncate-feats --duration 3 --frame-shift 15 --skip-short {tables}")
    assert np.array_equal(load("ark:out.ark")["mid"], feats["mid"][:200])
    options = "--max-cuts 2 --suffix -x --skip-short --cut2utt c2u --cut2dur c2d"
    assert (
        "skipped mid" in sh(f"truncate-feats --duration 2.5 --duration 5 {options} {tables}").stderr
    )
    assert np.array_equal(load("ark:out.ark")["long-x-5s-2"], feats["long"][-500:])
    assert "mid-x-2.5s-1 mid\n" in Path("c2u").read_text()
    assert "long-x-5s-2 5\n" in Path("c2d").read_text()


def test_splitting_drops_nothing(sh, feats):
    sh("split-feats --duration 20 --cut2utt c2u ark:feats.ark ark:out.ark")
    assert np.array_equal(np.vstack([*load("ark:out.ark").values()]), np.vstack([*feats.values()]))
    assert Path("c2u").read_text().startswith("long-1 long\nlong-2 long\nmid-1 mid\n")
