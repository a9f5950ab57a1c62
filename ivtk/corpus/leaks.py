"""Checks that no test is known to training or enrolment."""

import hashlib
import os
from collections.abc import Iterator

import numpy as np

from ivtk.corpus.directories import joined_files, segments_of
from ivtk.corpus.keys import session_of
from ivtk.corpus.task import Task, TrialSet
from ivtk.errors import IvtkError
from ivtk.io.datadir import DataDir
from ivtk.trials import Label

_SAMPLED_BYTES = 1 << 16


def check_task(task: Task) -> None:
    """Sessions differ across each border, and unknown speakers are unknown everywhere."""
    trained = {"train": task.train} | {f"{n}/enroll": s.enroll for n, s in task.sets.items()}
    seen = {mark: (place, u) for place, data in trained.items() for mark, u in _marks(data)}
    speakers = {
        speaker: place for place, data in trained.items() for speaker in data.ids("speaker")
    }
    for name, trial_set in task.sets.items():
        marks = list(_marks(trial_set.test))
        for mark, utterance in marks:
            if mark in seen:
                place, other = seen[mark]
                raise IvtkError(
                    f"the test {utterance} of {name}/test has the same {mark[0]} as {other} of "
                    f"{place}; remove one of them"
                )
        seen |= {mark: (f"{name}/test", utterance) for mark, utterance in marks}
        unknown = _unknown_speakers(trial_set)
        for speaker in unknown:
            if speaker in speakers:
                raise IvtkError(
                    f"the speaker {speaker} is unknown in {name}/trials but also stands in "
                    f"{speakers[speaker]}; remove them from one"
                )
        speakers |= dict.fromkeys(unknown, f"{name}/test")


def _unknown_speakers(trial_set: TrialSet) -> list[str]:
    trials = trial_set.key.trials
    tests = np.unique(trials.test_index[trial_set.key.labels == Label.UNKNOWN_NONTARGET])
    return sorted({trial_set.test.utt2spk[trials.tests[test]] for test in tests.tolist()})


def _marks(data: DataDir) -> Iterator[tuple[tuple[object, ...], str]]:
    """The things that identify each utterance's origin."""
    for recording, segments in segments_of(data).items():
        files = [_audio_mark(name) for name in joined_files(data.tables["wav.scp"][recording])]
        for segment in segments:
            yield ("id", segment.key), segment.key
            yield ("session", session_of(data, segment.key), segment.channel), segment.key
            yield from ((("audio", file, segment.channel), segment.key) for file in files)


def _audio_mark(entry: str) -> object:
    """A file is known by its content, so that a renamed copy is noticed."""
    if not os.path.isfile(entry):
        return entry
    size, state = os.path.getsize(entry), hashlib.sha256()
    with open(entry, "rb") as stream:
        for position in (0, size // 2, max(size - _SAMPLED_BYTES, 0)):
            stream.seek(position)
            state.update(stream.read(_SAMPLED_BYTES))
    return size, state.digest()
