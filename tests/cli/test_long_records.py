"""Records past the size that is held whole give what the same functions give on whole arrays."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from ivtk.frontend import enhance, normalize, speech, temporal
from ivtk.frontend.mfcc import PRESETS, compute_mfcc
from ivtk.io.audio_tables import read_recordings
from ivtk.io.models import load_model
from ivtk.ivector.alignment import Aligner
from ivtk.ivector.statistics import Statistics, StatisticsCollector
from ivtk.ivector.ubm import Ubm
from ivtk.rows import LONG_BYTES
from tests.helpers import load, save

FRAMES = LONG_BYTES // 80 + 12_345


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """A long record between two short ones."""
    rng = np.random.default_rng(0)
    long = rng.standard_normal((FRAMES, 20), np.float32) + np.float32(3)
    records = {"before": long[:50] * 2, "long": long, "after": long[-70:] * 3}
    folder = tmp_path_factory.mktemp("long")
    save(f"ark,scp:{folder}/feats.ark,{folder}/feats.scp", records)
    return folder, records


def assert_tables_agree(found, expected, atol=1e-5):
    assert list(found) == list(expected)
    for key, array in expected.items():
        assert found[key].shape == array.shape
        assert np.abs(found[key] - array).max() <= atol


@pytest.mark.parametrize(
    ("command", "function"),
    [
        ("copy-table", lambda x: x),
        ("append-deltas --delta-window 3", lambda x: temporal.append_deltas(x, 2, 3)),
        ("warp-feats --window-frames 30", lambda x: normalize.warp_feats(x, 30)),
        ("filter-rasta", temporal.filter_rasta),
        ("normalize-feats --norm-vars", lambda x: (x - x.mean(0, float)) / x.std(0, float)),
        ("normalize-feats --cmn-window 40", lambda x: normalize.normalize_feats(x, 40)),
        ("normalize-feats --cmn-window 301 --center", lambda x: normalize.normalize_feats(x, 301, True)),
        ("normalize-feats --cmn-window 90000", lambda x: normalize.normalize_feats(x, 90_000)),
        ("detect-speech", lambda x: speech.mark_speech(x[:, 0])),
    ],
)  # fmt: skip
def test_features(sh, table, command, function):
    folder, records = table
    sh(f"{command} ark:{folder}/feats.ark ark:out")
    assert_tables_agree(load("ark:out"), {key: function(x) for key, x in records.items()})


def test_pipes_indexes_and_ranges(sh, table):
    folder, records = table
    sh(f"copy-table scp:{folder}/feats.scp ark:- | copy-table ark:- ark,scp:a.ark,a.scp")
    assert_tables_agree(load("scp:a.scp"), records, 0)
    sh(f"sed -n '2s/$/[5:{FRAMES - 9},2:17]/p' a.scp >range.scp; copy-table scp:range.scp ark:out")
    assert_tables_agree(load("ark:out"), {"long": records["long"][5:-8, 2:18]}, 0)


def test_kaldi_reads_what_is_written_in_parts(sh, kaldi, table):
    folder, records = table
    sh(f"copy-table ark:{folder}/feats.ark ark:- | copy-feats ark:- ark:out")
    assert_tables_agree(load("ark:out"), records, 0)


def test_selection_across_a_long_silence(sh, table):
    folder, records = table
    rng = np.random.default_rng(1)
    marks = {key: rng.integers(2, size=len(x)).astype(np.float32) for key, x in records.items()}
    marks["long"][1000:-1000] = 0
    for gap in (True, False):
        save("ark:marks", marks)
        sh(f"select-speech ark:{folder}/feats.ark ark:marks ark:out")
        assert_tables_agree(load("ark:out"), {k: x[marks[k] == 1] for k, x in records.items()}, 0)
        marks["long"][1000:-1000] = gap


def test_statistics(sh, table):
    folder, records = table
    sh(f"train-ubm --num-gauss 4 --num-frames 999 ark:{folder}/feats.ark ubm")
    sh(f"acc-stats ubm ark:{folder}/feats.ark ark:out")
    found = Statistics.from_matrix(load("ark:out")["long"])
    expected = StatisticsCollector(Aligner(load_model("ubm", Ubm)[0]))(records["long"])
    np.testing.assert_allclose(found.first, expected.first, rtol=1e-5)
    np.testing.assert_allclose(found.first.sum(0), records["long"].sum(0, float), rtol=1e-4)


@pytest.mark.parametrize("source", ["ark:cut", "'ark:cat cut |'"])
def test_a_cut_record_is_refused(sh, table, source):
    sh(f"head -c {80 * FRAMES} {table[0]}/feats.ark >cut")
    sh.fails(f"append-deltas {source} ark:out", "cut", "key long", "cut short")
    assert not Path("out").exists()


def test_a_late_nan_is_refused(sh, table):
    damaged = table[1]["long"].copy()
    damaged[-5, 3] = np.nan
    save("ark:nan", {"k": damaged})
    sh.fails("append-deltas ark:nan ark:out", "nan: key k", "NaN")


def test_a_full_temporary_folder_is_explained_and_never_skipped(sh, table):
    line = f"ulimit -f 1000; append-deltas 'ark,p:cat {table[0]}/feats.ark |' ark:out"
    sh.fails(line, "long record", "TMPDIR")
    assert not Path("out").exists()


def test_memory_stays_below_the_record(sh):
    save("ark:big", {"k": np.ones((1_000_000, 60), np.float32)})
    measure = (
        "import os, resource, sys; assert not os.system(sys.argv[1]);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    line = "append-deltas --delta-order 0 ark:big ark:- | normalize-feats ark:- ark:big"
    peak = subprocess.check_output(
        [sys.executable, "-c", measure, line], env=os.environ | {"IVTK_THREADS": "2"}
    )
    unit = 1 if sys.platform == "darwin" else 1024
    assert int(peak) * unit < 0.7 * os.path.getsize("big")


@pytest.fixture(scope="module")
def samples():
    """On the 16-bit grid, and long even as 16-bit samples."""
    noise = np.random.default_rng(2).integers(-3000, 3000, LONG_BYTES // 2 + 4321)
    return noise.astype(np.float32) / 32768


@pytest.mark.parametrize(
    "entry", ["a.wav", "a.flac", "cat a.wav |", "head -c 40 a.wav; printf '\\xff%.0s' 1 2 3 4; tail -c +45 a.wav |"]
)  # fmt: skip
def test_cepstra(sh, samples, entry):
    soundfile.write("a.flac" if "flac" in entry else "a.wav", samples, 8000, "PCM_16")
    Path("wav.scp").write_text(f"k {entry}\n")
    sh("compute-mfcc scp:wav.scp ark:out")
    assert_tables_agree(load("ark:out"), {"k": compute_mfcc(samples, PRESETS["duration"])}, 1e-3)


def test_a_channel_is_cut_and_resampled(sh, samples):
    soundfile.write("a.wav", np.c_[samples[::-1], samples], 16000, "PCM_24")
    Path("segments").write_text("most k 1 -1 1\nlittle k 1000 1001 1\n")
    sh("copy-audio --sample-frequency 11025 --segments segments 'scp:echo k a.wav |' ark:out")
    found = {key: each.decode().mono().samples[:] for key, each in read_recordings("ark:out")}
    cuts = {"most": samples[16000:], "little": samples[16_000_000:16_016_000]}
    assert_tables_agree(found, {k: soxr.resample(x, 16000, 11025) for k, x in cuts.items()}, 2e-5)


def test_enhancement(sh, samples):
    quiet = samples[: LONG_BYTES // 4 + 99] / 8
    soundfile.write("a.wav", quiet, 8000, "FLOAT")
    sh("enhance-audio 'scp:echo k a.wav |' ark:out")
    found = {key: each.decode().mono().samples[:] for key, each in read_recordings("ark:out")}
    expected = enhance.enhance(quiet, 8000)
    assert_tables_agree(found, {"k": expected * (0.5 / np.abs(expected).max())}, 2e-5)
