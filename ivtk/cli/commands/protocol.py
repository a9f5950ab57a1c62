"""Keys, protocols and the first stage of the recipes."""

import os
from pathlib import Path
from typing import Any

import click
import numpy as np

from ivtk.cli.command import (
    NON_NEGATIVE,
    arguments,
    command,
    flag,
    joining_options,
    key_format_option,
    require,
    seed_option,
)
from ivtk.cli.run import Run
from ivtk.corpus import experiment, keys
from ivtk.corpus.directories import combine, durations_of, with_segments
from ivtk.corpus.folders import Joining, scan_corpus
from ivtk.corpus.leaks import check_task
from ivtk.corpus.protocol import build_task
from ivtk.corpus.task import SETS, Task, read_task, write_task
from ivtk.errors import IvtkError, blame, some_of
from ivtk.io.datadir import read_data_dir, write_data_dir
from ivtk.io.lists import format_map, read_groups, read_map
from ivtk.io.trial_files import read_key, write_key
from ivtk.trials import Key, Label

_LEAST_TRAINING = 0.1  # seconds; less cannot fill a few frames

min_duration_option = click.option(
    "--min-duration",
    type=NON_NEGATIVE,
    default=40.0,
    help="Least seconds of an enrolment or test recording.",
)


@command("data data new.key")
@flag("--open-set", "Tell known non-targets from unknown ones, as Cprimary needs.")
@arguments("enroll_dir", "test_dir", "key")
def make_trials(run: Run, open_set: bool, enroll_dir: str, test_dir: str, key: str) -> None:
    """Write the key of every enrolled speaker against every test utterance.

    Pairs of different gender are left out, and so are those whose test shares a recording, or a
    session in utt2sess, with the model. KEY is a text file, or a wspecifier for a matrix table.
    """
    enroll, test = read_data_dir(enroll_dir), read_data_dir(test_dir)
    with blame(f"{enroll_dir} and {test_dir}"):
        made = keys.key_from_labels(enroll, test, open_set)
    write_key(run, key, made)
    run.read, run.written = len(enroll.utt2spk) + len(test.utt2spk), len(made.trials)


@command("key cut2test new.key")
@click.option("--enroll-map", metavar="SPK2UTT", help="Keep only the models that this lists.")
@key_format_option
@arguments("key", "cut2utt", "new_key")
def expand_trials(
    run: Run, enroll_map: str | None, key_format: str, key: str, cut2utt: str, new_key: str
) -> None:
    """Repeat each trial for every cut or copy of its test.

    Tests that CUT2UTT does not name as a source are left out, and listed.
    """
    original, sources = read_key(key, key_format), read_map(cut2utt)
    models = read_groups(enroll_map) if enroll_map else None
    with blame(f"{key} and {cut2utt}"):
        expanded = keys.key_for_cuts(original, sources, models)
    for test in sorted(set(original.trials.tests) - set(sources.values())):
        run.skip(test, f"the test has no cut in {cut2utt}")
    for model in sorted(set(original.trials.models) - set(models or original.trials.models)):
        run.skip(model, f"the model is not in {enroll_map}")
    write_key(run, new_key, expanded)
    run.read, run.written = len(original.trials), len(expanded.trials)


@command("--min-duration 1 corpus new-task")
@min_duration_option
@joining_options
@seed_option
@arguments("corpus", "task")
def make_protocol(
    run: Run, min_duration: float, seed: int, corpus: str, task: str, **joining: Any
) -> None:
    """Write an open-set task from a folder laid out as [train|dev|eval/]SPEAKER/SESSION/FILES.

    A session's files form one recording. Half of a target speaker's sessions enrol and the rest
    are tests; some speakers are only tested. Without the three parts, speakers are dealt out.
    """
    parts = scan_corpus(Path(corpus), Joining(**joining))
    with blame(corpus):
        built = build_task(parts, min_duration, seed)
    write_task(run, task, built)
    run.read = run.written = sum(len(data.utt2spk) for data in parts.values())


@command("--min-duration 1 task prepared")
@min_duration_option
@click.option(
    "--set", "sets", type=click.Choice(SETS), multiple=True, default=SETS, help="Sets to prepare."
)
@flag("--by-gender", "Make a group for each gender, instead of one for all.")
@click.option("--train-piece", type=NON_NEGATIVE, default=0.0, help="Cut to about these seconds.")
@click.option("--enroll-piece", type=NON_NEGATIVE, default=0.0, help="The same, but unevenly.")
@click.option("--test-piece", type=NON_NEGATIVE, default=0.0, help="The same; 0 leaves whole.")
@seed_option
@arguments("task", "folder")
def prepare_task(
    run: Run,
    min_duration: float,
    sets: list[str],
    by_gender: bool,
    train_piece: float,
    enroll_piece: float,
    test_piece: float,
    seed: int,
    task: str,
    folder: str,
) -> None:
    """Check a task for leaks, count it, and write what a recipe works on.

    It stops if a test shares an id, a session or its audio with training, enrolment or the other
    set's tests, or if an unknown speaker is known. Short enrolment and test recordings are left
    out, and listed.
    """
    given = read_task(task, sets)
    rows, kept, left_out = [], {}, {}
    with blame(task):
        labelled = {name: experiment.with_open_set_labels(s) for name, s in given.sets.items()}
        check_task(Task(given.train, labelled))
        given = experiment.measured(Task(given.train, labelled))
        labelled, durations = given.sets, durations_of(given.train)
        for utterance in [u for u, seconds in durations.items() if seconds < _LEAST_TRAINING]:
            run.skip(utterance, f"it is shorter than {_LEAST_TRAINING:g} s")
            del durations[utterance]
        require(durations, "every training recording is too short; check the audio")
        for name, trial_set in labelled.items():
            kept[name], left_out[name] = experiment.long_enough(trial_set, min_duration)
            for utterance in left_out[name]:
                run.skip(utterance, f"it is shorter than {min_duration:g} s")
        pieces = experiment.Pieces(train_piece, enroll_piece, test_piece)
        ready = experiment.in_pieces(Task(given.train.subset(durations), kept), pieces, seed)
        groups = _groups(ready) if by_gender else {experiment.POOLED: ready}
    for name, trial_set in ready.sets.items():
        before = experiment.by_gender(labelled[name])
        for gender, part in experiment.by_gender(trial_set).items():
            ids = before[gender].enroll.utt2spk | before[gender].test.utt2spk
            short = sum(utterance in ids for utterance in left_out[name])
            row = {"set": name, "gender": gender, **experiment.counts(part), "too_short": short}
            rows.append("\t".join(map(str, row.values())) + "\n")
    for group, members in groups.items():
        _write_group(run, os.path.join(folder, group), members)
    run.open(os.path.join(folder, "counts.tsv")).write_text("\t".join(row) + "\n" + "".join(rows))
    run.open(os.path.join(folder, "groups")).write_text("".join(f"{g}\n" for g in groups))
    run.read = run.written + run.skipped


def _groups(task: Task) -> dict[str, Task]:
    split = {name: experiment.by_gender(trial_set) for name, trial_set in task.sets.items()}
    genders = list(next(iter(split.values())))
    if experiment.POOLED in genders or any(list(s) != genders for s in split.values()):
        raise IvtkError("the sets lack a spk2gender or differ in genders; add it, or pool genders")
    return {
        gender: Task(experiment.of_gender(task.train, gender), {n: split[n][gender] for n in split})
        for gender in genders
    }


def _write_group(run: Run, folder: str, task: Task) -> None:
    enroll, _ = combine({f"{name}/enroll": s.enroll for name, s in task.sets.items()})
    test, _ = combine({f"{name}/test": s.test for name, s in task.sets.items()})
    if both := sorted(task.train.utt2spk.keys() & enroll.utt2spk.keys()):
        raise IvtkError(f"{some_of(both)} in both train and enroll; keep enrolment out of train")
    for name, data in (("train", task.train), ("enroll", enroll), ("test", test)):
        write_data_dir(run, os.path.join(folder, name), with_segments(data))
        run.written += len(data.utt2spk)
    for name, trial_set in task.sets.items():
        stem = os.path.join(folder, name)
        run.open(f"{stem}.utt2model").write_text(format_map(trial_set.enroll.utt2spk))
        run.open(f"{stem}.tests").write_text(format_map(trial_set.test.utt2spk))
        write_key(run, f"ark:{stem}.key", trial_set.key)
        pairs = experiment.all_pairs(trial_set)
        unlabelled = np.full(len(pairs), Label.NONTARGET, np.int8)
        write_key(run, f"ark:{stem}.pairs", Key(pairs, unlabelled))
        genders = experiment.by_gender(trial_set)
        run.open(f"{stem}.genders").write_text("".join(f"{gender}\n" for gender in genders))
        for gender, part in genders.items():
            write_key(run, f"ark:{stem}.key-{gender}", part.key)
