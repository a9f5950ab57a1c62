"""A task folder: train/, and dev/ and eval/ that each hold enroll/, test/ and trials."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from ivtk.errors import located, some_of
from ivtk.io.datadir import DataDir, read_data_dir, write_data_dir
from ivtk.io.outputs import Outputs
from ivtk.io.trial_files import read_key, write_key
from ivtk.trials import Key

SETS = ("dev", "eval")


@dataclass(frozen=True)
class TrialSet:
    """A model is a speaker of `enroll`."""

    enroll: DataDir
    test: DataDir
    key: Key


@dataclass(frozen=True)
class Task:
    train: DataDir
    sets: dict[str, TrialSet]


def read_task(folder: str, sets: Sequence[str] = SETS) -> Task:
    return Task(
        _read_audio_dir(os.path.join(folder, "train")),
        {name: _read_set(os.path.join(folder, name)) for name in sets},
    )


def _read_audio_dir(folder: str) -> DataDir:
    data = read_data_dir(folder)
    if "wav.scp" not in data.tables:
        raise located("there is no wav.scp; add one", folder)
    return data


def _read_set(folder: str) -> TrialSet:
    enroll, test, trials = (os.path.join(folder, name) for name in ("enroll", "test", "trials"))
    found = TrialSet(_read_audio_dir(enroll), _read_audio_dir(test), read_key(trials))
    for ids, present, place in (
        (found.key.trials.models, found.enroll.ids("speaker"), f"speakers of {enroll}"),
        (found.key.trials.tests, found.test.ids("utterance"), f"utterances of {test}"),
    ):
        if absent := [name for name in ids if name not in present]:
            raise located(f"{some_of(absent)} not among the {place}; fix either", trials)
    return found


def write_task(outputs: Outputs, folder: str, task: Task) -> None:
    write_data_dir(outputs, os.path.join(folder, "train"), task.train)
    for name, trial_set in task.sets.items():
        write_trial_set(outputs, os.path.join(folder, name), trial_set)


def write_trial_set(outputs: Outputs, folder: str, trial_set: TrialSet) -> None:
    write_data_dir(outputs, os.path.join(folder, "enroll"), trial_set.enroll)
    write_data_dir(outputs, os.path.join(folder, "test"), trial_set.test)
    write_key(outputs, os.path.join(folder, "trials"), trial_set.key)
