import importlib.util
from pathlib import Path

import numpy as np
import pytest
import soundfile

from ivtk.io.audio import read_audio
from ivtk.io.audio_tables import read_recordings
from ivtk.io.datadir import read_data_dir
from tests.frontend.signals import bursts, decibels
from tests.helpers import load


def load_audio(rspecifier):
    return {key: each.decode().mono().samples for key, each in read_recordings(rspecifier)}


@pytest.fixture
def audio(sh):
    for seed, name in enumerate(("a", "b", "noise")):
        soundfile.write(f"{name}.wav", bursts(3, seed=seed, noise=0.01), 8000)
    Path("wav.scp").write_text("a a.wav\nb b.wav\n")
    Path("noise.scp").write_text("n noise.wav\n")
    return load_audio("scp:wav.scp")


def test_every_kind_of_entry_gives_the_same_features(sh, audio):
    soundfile.write("my a.flac", audio["a"], 8000, "PCM_24")
    soundfile.write("float.wav", audio["a"], 8000, "FLOAT")
    sh("copy-audio scp:wav.scp ark,scp:w.ark,w.scp")
    extra = "flac my a.flac\r\nfloat float.wav\npipe cat 'my a.flac' |\n"
    Path("all.scp").write_text(extra + Path("w.scp").read_text())
    sh("compute-mfcc scp:all.scp ark:all.ark; cat w.ark | compute-mfcc ark:- ark:piped.ark")
    feats, expected = load("ark:all.ark"), load("ark:piped.ark")["a"]
    assert expected.shape == (298, 20)
    assert all(np.array_equal(feats[key], expected) for key in ("a", "flac", "float", "pipe"))


def test_segments_decode_a_recording_once(sh, audio):
    Path("wav.scp").write_text("a echo run >> runs; cat a.wav |\nb b.wav\nunused missing.wav\n")
    Path("segments").write_text("a1 a 0.5 1\nb1 b 2 3.003\na2 a 1 -1\n")
    sh("copy-audio --segments segments scp:wav.scp ark:out.ark")
    cuts = load_audio("ark:out.ark")
    assert Path("runs").read_text() == "run\n"
    assert np.array_equal(cuts["a1"], audio["a"][4000:8000])
    assert np.array_equal(cuts["a2"], audio["a"][8000:])
    assert np.array_equal(cuts["b1"], audio["b"][16000:])
    for table in ("--segments segments scp:wav.scp", "ark:out.ark"):
        assert sh(f"compute-audio-durations {table} -").stdout == "a1 0.5\na2 2\nb1 1\n"
    for line, phrase in (("u b 1 9", "key u"), ("u c 0 1", "c missing")):
        sh.fails(f"echo {line} | copy-audio --segments - scp:wav.scp ark:out.ark", phrase)


def test_kaldi_reads_our_audio_and_we_read_its(sh, kaldi, audio):
    sh("copy-audio scp:wav.scp ark,scp:w.ark,w.scp; wav-copy ark:w.ark ark:k.ark")
    assert "b 3" in sh("wav-to-duration scp:w.scp ark,t:-").stdout
    assert np.array_equal(load_audio("ark:k.ark")["b"], audio["b"])


def test_rates_and_joining(sh, audio):
    soundfile.write("cd.wav", bursts(3, 44100, noise=0), 44100)
    sh.fails("join-audio a.wav cd.wav", "cd.wav", "--sample-frequency")
    sh("join-audio --sample-frequency 8000 a.wav cd.wav > out.wav")
    joined = read_audio("out.wav").samples
    assert np.array_equal(joined[:24000], audio["a"])
    assert decibels(joined[24000:] - bursts(3, noise=0)) < -50
    sh.fails("compute-mfcc --preset kaldi scp:wav.scp ark:f.ark", "key a", "--allow-upsample")
    sh("compute-mfcc --preset kaldi --allow-upsample scp:wav.scp ark:f.ark")


def test_bad_entries_fail_unless_skipping_is_asked_for(sh, audio):
    Path("bad.scp").write_text("a a.wav\nfailed cat a.wav; false |\ngone gone.wav\n")
    sh.fails("head -2 bad.scp | copy-audio scp:- ark:out.ark", "key failed", "status 1")
    assert not Path("out.ark").exists()
    for line in ("copy-audio scp,p:bad.scp ark:out.ark", "compute-audio-durations scp,p:bad.scp -"):
        assert "wrote 1, skipped 2" in sh(line).stderr


@pytest.mark.parametrize(
    "line", ["add-noise --snr 6 --snr 15 scp:noise.scp", "add-reverb", "filter-channel"]
)
def test_random_choices_follow_key_and_seed_but_not_order(sh, audio, line):
    sh(f"{line} scp:wav.scp ark:1.ark; tac wav.scp | {line} scp:- ark:2.ark")
    sh(f"{line} --seed 1 scp:wav.scp ark:3.ark")
    first, swapped, reseeded = (load_audio(f"ark:{number}.ark") for number in (1, 2, 3))
    assert all(np.array_equal(first[key], swapped[key]) for key in audio)
    assert len(first["a"]) == len(audio["a"])
    assert not np.array_equal(first["a"], reseeded["a"])


@pytest.mark.parametrize("channels", [("", ""), (" 0", " 1")])
def test_a_noisy_directory_keeps_its_side_tables(sh, audio, channels):
    if channels[0]:
        soundfile.write("a.wav", np.c_[audio["a"], audio["b"]], 8000)
    Path("data").mkdir()
    for name, text in {
        "wav.scp": "a a.wav\n",
        "segments": "u a 0 1{}\nv a 1 3{}\n".format(*channels),
        "utt2spk": "u s\nv t\n",
        "spk2gender": "s f\nt m\n",
        "reco2dur": "a 3\n",
        "feats.scp": "u x.ark:2\nv x.ark:9\n",
    }.items():
        Path("data", name).write_text(text)
    sh("ivtk add-noise-data --snr 6 --suffix -n scp:noise.scp data noisy")
    tables = read_data_dir("noisy").tables
    assert tables["utt2orig"] == {"u-n": "u", "v-n": "v"}
    assert tables["utt2spk"] == {"u-n": "s", "v-n": "t"}
    assert tables["spk2gender"] == {"s": "f", "t": "m"}
    assert "feats.scp" not in tables
    segments = "" if channels[0] else "--segments segments"
    assert (
        sh(f"cd noisy; compute-audio-durations {segments} scp:wav.scp -").stdout == "u-n 1\nv-n 2\n"
    )


def test_enhancement_keeps_a_quiet_recording_precise(sh, audio):
    soundfile.write("b.wav", audio["a"] / 256, 8000, "FLOAT")
    sh("enhance-audio scp:wav.scp ark:out.ark")
    loud, quiet = load_audio("ark:out.ark").values()
    assert np.corrcoef(loud, quiet)[0, 1] > 0.99999


def test_phones_of_real_speech(sh, real_data):
    path = min(real_data.glob("libri8k/dev/*/*/*"))
    Path("wav.scp").write_text(f"r {path}\n")
    Path("segments").write_text("u r 0 8\nother r 8 10\nv r 0 8\n")
    line = "decode-phones --segments segments scp:wav.scp p.ctm"
    if not importlib.util.find_spec("pocketsphinx"):
        sh.fails(line, "ivtk[phones]")
        return
    sh(f"IVTK_THREADS=1 {line}")
    header, *rows = (row.split("\t") for row in sh("count-phones p.ctm -").stdout.splitlines())
    assert header == ["recording", "duration", "phone", "count"]
    assert [row[1:] for row in rows if row[0] == "u"] == [row[1:] for row in rows if row[0] == "v"]
    assert (
        0
        < sum(row[:2] == ["u", "2"] for row in rows)
        < sum(row[:2] == ["u", "full"] for row in rows)
    )
    sh.fails("echo r 1 x 1 AA | count-phones - -", "line 1")
