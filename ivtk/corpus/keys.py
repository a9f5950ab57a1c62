"""Keys from speaker labels, and keys for cuts of the tests."""

from collections.abc import Collection, Mapping

import numpy as np

from ivtk.errors import IvtkError
from ivtk.io.datadir import DataDir
from ivtk.io.lists import invert
from ivtk.trials import Key, Label, Trials, check_pairs


def session_of(data: DataDir, utterance: str) -> str:
    """Its line in utt2sess, if the directory has that table, or else its recording."""
    return data.tables.get("utt2sess", {}).get(utterance) or data.recording_of(utterance)


def key_from_labels(enroll: DataDir, test: DataDir, open_set: bool = True) -> Key:
    """Every speaker of `enroll` against every test, unless genders differ or sessions agree."""
    models, tests = sorted(enroll.ids("speaker")), sorted(test.utt2spk)
    check_pairs(len(models), len(tests))
    column = {model: number for number, model in enumerate(models)}
    speakers = np.array([column.get(test.utt2spk[name], -1) for name in tests])
    labels = np.empty((len(tests), len(models)), np.int8)
    known = np.where(speakers >= 0, Label.KNOWN_NONTARGET, Label.UNKNOWN_NONTARGET)
    labels[:] = known[:, None] if open_set else Label.NONTARGET
    labels[speakers >= 0, speakers[speakers >= 0]] = Label.TARGET
    if "spk2gender" in enroll.tables and "spk2gender" in test.tables:
        model_genders = np.array([enroll.tables["spk2gender"][model] for model in models])
        test_genders = np.array([test.tables["spk2gender"][test.utt2spk[name]] for name in tests])
        labels[(test_genders == "m")[:, None] != (model_genders == "m")] = 0
    users: dict[str, list[int]] = {}
    for utterance, speaker in enroll.utt2spk.items():
        users.setdefault(session_of(enroll, utterance), []).append(column[speaker])
    for row, name in enumerate(tests):
        labels[row, users.get(session_of(test, name), [])] = 0
    if not labels.any():
        raise IvtkError("no pair is of one gender and two sessions; check the two directories")
    return Key(Trials.all_pairs(models, tests), labels.ravel()).select(labels.ravel() > 0)


def key_for_cuts(
    key: Key, sources: Mapping[str, str], models: Collection[str] | None = None
) -> Key:
    """Each trial once for every cut of its test. Tests without a cut, and other models, go."""
    cuts_of = invert(sources)
    trials = key.trials
    cuts = [cut for test in trials.tests for cut in cuts_of.get(test, ())]
    counts = np.array([len(cuts_of.get(test, ())) for test in trials.tests], np.int32)
    kept = np.array([models is None or model in models for model in trials.models])
    repeats = counts[trials.test_index] * kept[trials.model_index]
    if not repeats.any():
        raise IvtkError("no trial is left; check that the map's second column names the tests")
    first_cut = (np.cumsum(counts) - counts)[trials.test_index]
    test_index = np.repeat(first_cut - (np.cumsum(repeats) - repeats), repeats)
    test_index += np.arange(len(test_index))
    expanded = Trials(trials.models, cuts, np.repeat(trials.model_index, repeats), test_index)
    return Key(expanded.select(slice(None)), np.repeat(key.labels, repeats))
