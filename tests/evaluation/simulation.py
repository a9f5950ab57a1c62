"""Simulated evaluations in which some speakers are harder than others."""

import numpy as np

from ivtk.trials import Key, Label, Trials


def simulate(seed=0, models=8, speakers=12, tests_each=4):
    """A key of all pairs, its scores, and the speaker of each test."""
    rng = np.random.default_rng(seed)
    speaker = np.repeat(np.arange(speakers), tests_each)
    tests = [f"t{number:03}" for number in range(len(speaker))]
    trials = Trials.all_pairs([f"s{number:02}" for number in range(models)], tests)
    heard = speaker[trials.test_index]
    labels = np.where(heard < models, Label.KNOWN_NONTARGET, Label.UNKNOWN_NONTARGET)
    labels[heard == trials.model_index] = Label.TARGET
    ease = rng.normal(2, 2, speakers)
    values = rng.normal(np.where(labels == Label.TARGET, ease[heard], -2), 2).round(2)
    speaker_of = {test: f"s{number:02}" for test, number in zip(tests, speaker, strict=True)}
    return Key(trials, labels.astype(np.int8)), values, speaker_of
