"""From a task to what a recipe works on: long enough recordings, pieces, groups and counts."""

from dataclasses import dataclass

import numpy as np

from ivtk.corpus.directories import anchored, cut_into_pieces, durations_of, with_durations
from ivtk.corpus.keys import key_for_cuts
from ivtk.corpus.task import Task, TrialSet
from ivtk.errors import IvtkError
from ivtk.io.datadir import DataDir
from ivtk.trials import Key, Label, Trials, concatenate

POOLED = "all"
_ENROLMENT_UNEVENNESS = 0.8


@dataclass(frozen=True)
class Pieces:
    """Seconds to cut each kind of recording into. None leaves it whole."""

    train: float | None = None
    enroll: float | None = None
    test: float | None = None


def long_enough(trial_set: TrialSet, seconds: float) -> tuple[TrialSet, list[str]]:
    """Without the recordings that are too short, which are listed, or that no trial uses."""
    durations = durations_of(trial_set.enroll) | durations_of(trial_set.test)
    enroll = [u for u in trial_set.enroll.utt2spk if durations[u] >= seconds]
    tests = {u: u for u in trial_set.key.trials.tests if durations[u] >= seconds}
    if not (enroll and tests):
        raise IvtkError(f"no enrolment or no test lasts {seconds:g} s; lower min-duration")
    long = trial_set.enroll.subset(enroll)
    key = key_for_cuts(trial_set.key, tests, long.ids("speaker"))
    short = sorted(u for u, duration in durations.items() if duration < seconds)
    return TrialSet(long, trial_set.test.subset(key.trials.tests), key), short


def with_open_set_labels(trial_set: TrialSet) -> TrialSet:
    """A plain non-target is known if its test's speaker is one of the models."""
    trials, labels = trial_set.key.trials, trial_set.key.labels.copy()
    models = trial_set.enroll.ids("speaker")
    known = np.array([trial_set.test.utt2spk[test] in models for test in trials.tests])
    known[trials.test_index[trial_set.key.is_target]] = True
    plain = labels == Label.NONTARGET
    labels[plain] = np.where(
        known[trials.test_index[plain]], Label.KNOWN_NONTARGET, Label.UNKNOWN_NONTARGET
    )
    return TrialSet(trial_set.enroll, trial_set.test, Key(trials, labels))


def measured(task: Task) -> Task:
    """With durations, and audio that can be read from any folder."""

    def ready(data: DataDir) -> DataDir:
        return anchored(with_durations(data))

    sets = {n: TrialSet(ready(s.enroll), ready(s.test), s.key) for n, s in task.sets.items()}
    return Task(ready(task.train), sets)


def in_pieces(task: Task, pieces: Pieces, seed: int = 0) -> Task:
    sets = {}
    for name, trial_set in task.sets.items():
        enroll, test, key = trial_set.enroll, trial_set.test, trial_set.key
        if pieces.enroll:
            enroll, _ = cut_into_pieces(enroll, pieces.enroll, _ENROLMENT_UNEVENNESS, seed)
        if pieces.test:
            test, sources = cut_into_pieces(test, pieces.test)
            key = key_for_cuts(key, sources)
        sets[name] = TrialSet(enroll, test, key)
    return Task(cut_into_pieces(task.train, pieces.train)[0] if pieces.train else task.train, sets)


def by_gender(trial_set: TrialSet) -> dict[str, TrialSet]:
    """A trial has the gender of its model. Without genders, there is one group."""
    genders = trial_set.enroll.tables.get("spk2gender")
    if genders is None:
        return {POOLED: trial_set}
    trials = trial_set.key.trials
    model_genders = np.array([genders[model] for model in trials.models])
    groups = {}
    for gender in sorted(set(model_genders.tolist()), reverse=True):
        key = trial_set.key.select((model_genders == gender)[trials.model_index])
        enroll = of_gender(trial_set.enroll, gender)
        groups[gender] = TrialSet(enroll, trial_set.test.subset(key.trials.tests), key)
    return groups


def of_gender(data: DataDir, gender: str) -> DataDir:
    genders = data.tables.get("spk2gender", {})
    chosen = [u for u, speaker in data.utt2spk.items() if genders.get(speaker) == gender]
    if not chosen:
        raise IvtkError(
            f"no speaker is listed with gender {gender}; add a spk2gender, or pool the genders"
        )
    return data.subset(chosen)


def all_pairs(trial_set: TrialSet) -> Trials:
    """Every enrolled speaker against every test of that gender, as compound ratios need."""
    return concatenate(
        [
            Trials.all_pairs(sorted(group.enroll.ids("speaker")), group.key.trials.tests)
            for group in by_gender(trial_set).values()
        ]
    )


def counts(trial_set: TrialSet) -> dict[str, int]:
    """A row of the duration paper's Table 2, or of the multicondition paper's Table 1."""
    labels = np.bincount(trial_set.key.labels, minlength=len(Label) + 1).tolist()
    return {
        "enroll_speakers": len(trial_set.enroll.ids("speaker")),
        "test_speakers": len(trial_set.test.ids("speaker")),
        "enroll_segments": len(trial_set.enroll.utt2spk),
        "test_segments": len(trial_set.test.utt2spk),
        "target": labels[Label.TARGET],
        "known": labels[Label.KNOWN_NONTARGET],
        "unknown": labels[Label.UNKNOWN_NONTARGET],
    }
