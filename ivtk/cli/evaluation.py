"""The options and the reading that the evaluation commands share."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import click

from ivtk.arrays import Array
from ivtk.cli.command import (
    COUNT,
    FRACTION,
    POSITIVE,
    PROBABILITY,
    F,
    key_format_option,
    seed_option,
)
from ivtk.cli.run import Run
from ivtk.errors import blame, located
from ivtk.evaluation.comparison import Comparison, System
from ivtk.evaluation.conditions import Conditions
from ivtk.evaluation.costs import PRESETS, Cost
from ivtk.io.lists import read_map, read_numbers
from ivtk.io.streams import display_name
from ivtk.io.trial_files import read_key, read_scores
from ivtk.trials import Key, Scores, look_up


def options(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several options as one decorator."""

    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def cost_options(default: str = "P_target 0.01, both costs 1") -> Callable[[F], F]:
    """The options that `costs_from` takes."""
    return options(
        click.option(
            "--costs",
            type=click.Choice(list(PRESETS), case_sensitive=False),
            help=f"An evaluation's priors and costs.  [default: {default}]",
        ),
        click.option(
            "--p-target",
            type=PROBABILITY,
            multiple=True,
            help="Prior of a target. Repeat it to average the costs at several priors.",
        ),
        click.option("--c-miss", type=POSITIVE, help="Cost of a miss."),
        click.option("--c-fa", type=POSITIVE, help="Cost of a false alarm."),
    )


def costs_from(
    costs: str | None, p_target: Sequence[float], c_miss: float | None, c_fa: float | None
) -> tuple[Cost, ...]:
    """A preset, with any part that was given replaced."""
    preset = PRESETS[costs] if costs else (Cost(),)
    priors = p_target or [cost.p_target for cost in preset]
    return tuple(Cost(p, c_miss or preset[0].c_miss, c_fa or preset[0].c_fa) for p in priors)


def bootstrap_options() -> Callable[[F], F]:
    return options(
        click.option(
            "--spk-map",
            metavar="UTT2SPK",
            multiple=True,
            help="Speakers of the tests and models, for the intervals. May be repeated.",
        ),
        click.option(
            "--bootstrap",
            type=click.IntRange(0, 100_000),
            default=200,
            help="Replicates behind each 95% interval; 0 for no intervals.",
        ),
        seed_option,
    )


p_known_option = click.option(
    "--p-known", type=FRACTION, default=0.5, help="Cprimary's weight on known non-targets."
)
ranges_option = click.option(
    "--num-ranges", type=COUNT, default=5, help="Ranges of a quality, with as many tests in each."
)
by_option = click.option(
    "--by", metavar="UTT2COND", help="Also give the results for each condition of the tests."
)


def named_file(text: str, option: str) -> tuple[str, str]:
    """`NAME=FILE`. The name may hold an = too, as titles do."""
    splits = [(text[:at], text[at + 1 :]) for at, char in enumerate(text) if char == "="]
    splits = [(name, file) for name, file in splits if name and file]
    if not splits:
        raise click.UsageError(f"{option} takes NAME=FILE, not '{text}'")
    return next((split for split in splits if os.path.exists(split[1])), splits[-1])


def align(run: Run, scores: Scores, name: str, key: Key) -> tuple[Array, int]:
    """The scores in the key's order, and how many others there were."""
    with blame(display_name(name)):
        values = scores.at(key.trials)
    run.read += len(scores.values)
    if unused := len(scores.values) - len(values):
        run.skipped += unused
        run.log(f"{display_name(name)}: {unused} scores are unused, as the key does not list them")
    return values, unused


def systems_options() -> Callable[[F], F]:
    """The options that `read_systems` takes."""
    return options(
        click.option(
            "--compare",
            metavar="SCORES",
            multiple=True,
            help="Another system's scores of the same trials. May be repeated.",
        ),
        click.option(
            "--name",
            multiple=True,
            help="A label for the main system, then for each compared one.  [default: the files]",
        ),
        key_format_option,
    )


def read_systems(
    run: Run, files: Sequence[str], labels: Sequence[str], key_name: str, key_format: str
) -> Comparison:
    if len(labels) > len(files):
        raise click.UsageError("there are more names than systems; add a --compare for each")
    key = read_key(key_name, key_format)
    defaults = [os.path.basename(display_name(file)) for file in files]
    defaults = defaults if len(set(defaults)) == len(files) else list(files)
    systems = [
        System(label, *align(run, read_scores(file), file, key))
        for label, file in zip([*labels, *defaults[len(labels) :]], files, strict=True)
    ]
    with blame(display_name(key_name)):
        return Comparison.of(key, systems)


def read_quality(text: str, key: Key, ranges: int) -> tuple[str, Conditions]:
    """The name in `NAME=FILE`, and the tests in ranges of the file's numbers."""
    quantity, name = named_file(text, "--quality")
    numbers = read_numbers(name)
    with blame(display_name(name)):
        return quantity, Conditions.ranges(look_up(numbers, key.trials.tests, "value"), ranges)


def read_conditions(name: str, key: Key) -> Conditions:
    condition_of = read_map(name)
    with blame(display_name(name)):
        return Conditions.named(key.trials, condition_of)


def read_speaker_maps(names: Sequence[str]) -> dict[str, str] | None:
    """The union of the maps, or None if there are none."""
    merged: dict[str, str] = {}
    for name in names:
        for key, speaker in read_map(name).items():
            if merged.setdefault(key, speaker) != speaker:
                problem = f"the speaker is {speaker} here and {merged[key]} in an earlier map"
                raise located(f"{problem}; make them agree", name, key)
    return merged or None
