import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from ivtk.corpus.directories import cut_into_pieces, durations_of
from ivtk.io.datadir import read_data_dir
from ivtk.io.trial_files import read_key
from ivtk.trials import Label


@pytest.fixture(autouse=True)
def data(sh):
    files = {"an n/one/10.wav": 1, "an n/one/2 $x.flac": 2, "an n/two/a.WAV": 4, "bob/call.wav": 1}
    for name, seconds in files.items():
        Path("audio", name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(Path("audio", name), np.full(8000 * seconds, seconds / 8), 8000)
    Path("audio/bob/._call.wav").write_text("left by a file manager")
    Path("audio/spk2gender").write_text("an n F\r\nbob male\r\n")
    sh("ivtk make-data audio data")


def test_a_sessions_files_form_one_recording_in_natural_order(sh):
    data = read_data_dir("data")
    assert data.tables["spk2gender"] == {"an_n": "f", "bob": "m"}
    assert durations_of(data) == {"an_n-one": 3, "an_n-two": 4, "bob-call": 1}
    sh("ivtk validate-data data; echo 'an_n-one one.wav' >to; copy-audio scp:data/wav.scp scp,p:to")
    assert soundfile.read("one.wav")[0][[0, -1]].tolist() == [2 / 8, 1 / 8]


def test_fixing_lists_what_it_drops_and_keeps_a_backup(sh):
    original = Path("data/utt2spk").read_text()
    sh("sort -r data/wav.scp | sed 1d >lines; mv lines data/wav.scp")
    sh.fails("ivtk validate-data data", "wav.scp", "bob-call missing")
    assert "skipped bob-call" in sh("ivtk fix-data data && ivtk validate-data data").stderr
    assert read_data_dir("data").tables["spk2gender"] == {"an_n": "f"}
    assert Path("data/.backup/utt2spk").read_text() == original


def test_splitting_or_subsetting_and_combining_restore_the_directory(sh):
    assert sh("ivtk split-data --nj 2 data split").stdout == "2\n"
    assert list(read_data_dir("split/1").utt2spk) == ["an_n-two"]
    sh("""set -e; ivtk combine-data split/1 split/2 joined; ivtk subset-data --gender f data f
        echo bob | ivtk subset-data --spk-list - data m; ivtk combine-data m f both
        ivtk make-utt2spk data/spk2utt - | cmp - data/utt2spk""")
    assert read_data_dir("joined") == read_data_dir("both") == read_data_dir("data")
    sh.fails("ivtk combine-data m f", "would lose")
    sh.fails(
        "sed -i.old 's/call.wav/else.wav/' m/wav.scp; ivtk combine-data data m out", "bob-call"
    )


def test_uneven_pieces_cover_each_recording():
    pieces, sources = cut_into_pieces(read_data_dir("data"), 1, unevenness=0.8)
    keys = sorted(key for key, source in sources.items() if source == "an_n-two")
    times = [pieces.tables["segments"][key].split()[1:] for key in keys]
    borders = np.array(times, float).ravel()
    assert (borders[0], borders[-1]) == (0, -1)
    np.testing.assert_array_equal(borders[1:-1:2], borders[2::2])
    assert len({pieces.tables["utt2dur"][key] for key in keys}) == 4


def test_trials_never_pair_a_session_with_itself_or_two_genders(sh):
    shutil.copytree("audio/bob", "audio/eve")
    sh("""set -e; echo eve f >>audio/spk2gender; ivtk make-data audio data
        echo an_n-one | ivtk subset-data --utt-list - data enroll
        ivtk make-trials --open-set enroll data key
        printf 'c1 eve-call\\nc2 eve-call\\nc3 an_n-two\\n' | ivtk expand-trials key - cuts""")
    key = read_key("key")
    assert dict(zip(map(key.trials.name, range(len(key.labels))), key.labels, strict=True)) == {
        "an_n an_n-two": Label.TARGET,
        "an_n eve-call": Label.UNKNOWN_NONTARGET,
    }
    assert sorted(Path("cuts").read_text().splitlines()) == [
        "an_n c1 unknown_nontarget",
        "an_n c2 unknown_nontarget",
        "an_n c3 target",
    ]


def test_rewriting_a_directory_backs_up_what_it_would_lose(sh):
    Path("data/text").write_text("an_n-one hello\nan_n-two\nbob-call bye\n")
    assert ".backup" in sh("ivtk validate-data data && ivtk make-data audio data").stderr
    assert "hello" in Path("data/.backup/text").read_text()
    assert ".backup" not in sh("ivtk make-data audio data").stderr


def test_a_channel_is_chosen_for_every_file_of_a_session(sh):
    for name in ("s/one/a.wav", "s/one/b.wav", "s/two.wav"):
        Path("stereo", name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(Path("stereo", name), np.full((800, 2), [0.25, 0.5]), 8000)
    Path("to").write_text("s-one 1.wav\ns-two 2.wav\n")
    sh("ivtk make-data --channel 1 stereo d; copy-audio scp:d/wav.scp scp:to")
    assert [soundfile.read(name)[0].sum() for name in ("1.wav", "2.wav")] == [800, 400]
