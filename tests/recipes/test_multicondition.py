import itertools
import shutil
from pathlib import Path

import pytest
import soundfile

from tests.helpers import RECIPES, read_rows


@pytest.fixture
def recipe(tiny):
    return f"{RECIPES}/multicondition/run.sh --size demo --config {tiny}/multicondition.yaml"


def test_results(sh, tiny, recipe):
    shutil.copytree(tiny / "corpus", "corpus")
    Path("corpus/train/trainf01/mute").mkdir()
    soundfile.write("corpus/train/trainf01/mute/a.wav", [0.0] * 8000 * 600, 8000)  # a whole job
    soundfile.write("corpus/train/trainf01/click.wav", [0.5] * 80, 8000)
    done = sh(f"{recipe} --nj 2 --corpus corpus --noise {tiny}/noise work")
    assert "as too short: trainf01-click" in done.stderr
    assert "with no speech: trainf01-mute" in done.stderr
    rows = read_rows("work/results.tsv")
    assert " ".join(rows[0]) == "table system gender test eer min_dcf"
    conditions = ["original", "15dB", "6dB"]
    table2 = {(row["system"], row["gender"], row["test"]) for row in rows if row["table"] == "2"}
    assert table2 == set(itertools.product([*conditions, "multicondition"], "mf", conditions))
    assert [sum(row["table"] == table for row in rows) for table in "345"] == [8, 12, 4]
    assert all(0 <= float(row["eer"]) <= 0.5 and float(row["min_dcf"]) <= 1 for row in rows)
    # Seconds of speech honour the 15 ms shift: most of a piece is speech.
    speech, audio = (
        dict(map(str.split, Path("work", folder, "all/train/utt2dur").read_text().splitlines()))
        for folder in ("features", "data")
    )
    assert 0.7 < max(float(speech[key]) / float(audio[key]) for key in speech) <= 1


def test_test_noise_in_training_stops_it(sh, tiny, recipe):
    shutil.copytree(tiny / "noise", "noise")
    shutil.copy("noise/test/hvac.wav", "noise/train/other name.wav")
    done = sh(f"{recipe} --corpus {tiny}/corpus --noise noise work", check=False)
    assert done.returncode != 0
    assert "test/hvac.wav is also training noise" in done.stderr
