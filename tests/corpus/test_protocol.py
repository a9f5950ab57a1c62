import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from ivtk.corpus.task import read_task
from ivtk.trials import Label
from tests.helpers import read_rows

PREPARE = "ivtk make-protocol --min-duration 10 corpus task && ivtk prepare-task --min-duration 10"


@pytest.fixture(autouse=True)
def corpus(sh, tiny):
    shutil.copytree(tiny / "corpus", "corpus")


def unknown_speaker(part):
    trial_set = read_task("task").sets[part]
    return min(trial_set.test.ids("speaker") - trial_set.enroll.ids("speaker"))


def test_the_protocol_is_open_set_and_complete_by_gender(sh):
    Path("corpus/dev/devf01/short").mkdir()
    soundfile.write("corpus/dev/devf01/short/a.wav", np.ones(8000) / 4, 8000)
    assert "skipped devf01-short" in sh(f"{PREPARE} task out").stderr
    task = read_task("task")
    for trial_set in task.sets.values():
        trials, speakers = trial_set.key.trials, trial_set.test.utt2spk
        assert not trial_set.enroll.utt2spk.keys() & speakers.keys()
        assert len(trials) == len(trials.models) * len(trials.tests) / 2
        for model, test, label in zip(
            trials.model_index, trials.test_index, trial_set.key.labels, strict=True
        ):
            speaker = speakers[trials.tests[test]]
            assert (label == Label.TARGET) == (speaker == trials.models[model])
            assert (label == Label.UNKNOWN_NONTARGET) == (speaker not in trials.models)
    counts = [
        (r["target"], r["known"], r["unknown"], r["too_short"]) for r in read_rows("out/counts.tsv")
    ]
    assert sorted(counts) == [("3", "6", "6", "0")] * 3 + [("3", "6", "6", "1")]


def test_a_corpus_without_parts_or_genders_is_dealt_out(sh):
    sh(f"mv corpus old; mkdir corpus; mv old/*/*/ corpus; {PREPARE} task out")
    task = read_task("task")
    speakers = [task.train.ids("speaker"), *(s.test.ids("speaker") for s in task.sets.values())]
    assert sum(map(len, speakers)) == len(set.union(*speakers)) == 24
    assert [row["gender"] for row in read_rows("out/counts.tsv")] == ["all", "all"]
    sh.fails("ivtk prepare-task --min-duration 10 --by-gender task out", "spk2gender")


def test_a_renamed_copy_of_a_test_in_training_stops_it(sh):
    sh(f"{PREPARE} task out")
    speaker = unknown_speaker("eval")
    shutil.copytree(f"corpus/eval/{speaker}/s1", "corpus/train/trainf01/copy")
    shutil.copy("corpus/train/trainf01/s1/speech.wav", "corpus/train/trainf01/copy/more.wav")
    sh.fails(f"{PREPARE} task out", f"{speaker}-s1", "same audio", "trainf01-copy")


@pytest.mark.parametrize(("session", "phrase"), [("s1", "same id"), ("new", "is unknown")])
def test_a_test_session_or_an_unknown_speaker_in_training_stops_it(sh, session, phrase):
    sh(f"{PREPARE} task out")
    speaker = unknown_speaker("dev")
    Path(f"corpus/train/{speaker}").mkdir()
    shutil.move("corpus/train/trainf01/s1", f"corpus/train/{speaker}/{session}")
    sh.fails(f"{PREPARE} task out", speaker, phrase, "train")
