"""Training and applying calibrations, and the compound likelihood ratio."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import click
import numpy as np

from ivtk.arrays import Array
from ivtk.backend.calibration import DURATION, Calibration, Evidence
from ivtk.backend.calibration_training import multiclass_obstacle, train_calibration
from ivtk.backend.open_set import compound_llrs
from ivtk.cli.command import (
    FRACTION,
    NUMBER,
    PROBABILITY,
    arguments,
    command,
    flag,
    key_format_option,
    require,
)
from ivtk.cli.run import Run
from ivtk.errors import IvtkError, blame
from ivtk.io.lists import read_groups, read_numbers
from ivtk.io.models import load_model
from ivtk.io.trial_files import read_key, read_scores, write_scores
from ivtk.trials import Scores, Trials, look_up

F = TypeVar("F", bound=Callable[..., Any])

fuse_option = click.option(
    "--fuse", metavar="SCORES", multiple=True, help="Scores of a further system to fuse."
)


def quality_options(function: F) -> F:
    for name, metavar, text in (
        ("--enroll-map", "SPK2UTT", "Add the durations, and average other qualities, by model."),
        ("--test-quality", "NAME=FILE", "Any number for each test, such as its SNR."),
        ("--enroll-quality", "NAME=FILE", "Any number for each model."),
        ("--test-dur", "FILE", "Seconds of speech of each test."),
        ("--enroll-dur", "FILE", "Seconds of speech of each model."),
    ):
        option = click.option(name, metavar=metavar, multiple="quality" in name, help=text)
        function = option(function)
    return function


def training_options(function: F) -> F:
    for option in (
        arguments("scores", "key", "calibration"),
        key_format_option,
        click.option(
            "--prior",
            type=PROBABILITY,
            default=0.5,
            help="Prior of a target (binary), or of a known speaker (multiclass).",
        ),
        click.option(
            "--objective",
            type=click.Choice(["auto", "multiclass", "binary"]),
            default="auto",
            help="auto is multiclass where every model meets every test and some are unknown.",
        ),
        fuse_option,
    ):
        function = option(function)
    return function


@command("scores key new.calibration")
@training_options
def calibrate_linear(run: Run, **job: Any) -> None:
    """Train a linear calibration, or a linear fusion of several systems."""
    _train(run, **job)


@command("--enroll-dur utt2dur --test-dur utt2dur scores key new.calibration")
@quality_options
@click.option(
    "--quality-cap",
    metavar="NAME=VALUE",
    multiple=True,
    help="Count a quality, or `duration`, only up to this value.",
)
@flag("--cross-terms", "Also weigh each model quality times each test quality.")
@training_options
def calibrate_qmf(run: Run, quality_cap: list[str], **job: Any) -> None:
    """Train a calibration with a quality measure function (equations 4 to 7).

    llr = w0 + w1 score + w2 ln(model seconds) + w3 ln(test seconds), plus a linear term for each
    further quality and each fused system.
    """
    given = any(job[f"{side}_{kind}"] for side in ("enroll", "test") for kind in ("dur", "quality"))
    require(given, "give --enroll-dur and --test-dur, or use calibrate-linear")
    pairs = (text.partition("=") for text in quality_cap)
    _train(run, caps={name: NUMBER(value) for name, _, value in pairs}, **job)


@command("calibration scores new.scores")
@quality_options
@fuse_option
@arguments("calibration", "scores", "llrs")
def apply_calibration(
    run: Run, fuse: list[str], calibration: str, scores: str, llrs: str, **qualities: Any
) -> None:
    """Turn scores into calibrated log-likelihood ratios, given the same kinds of table."""
    model, _ = load_model(calibration, Calibration)
    raw = read_scores(scores)
    systems = [raw.values, *(_scores_at(name, raw.trials)[0] for name in fuse)]
    evidence = _evidence(raw.trials, systems, **qualities)
    with blame(calibration):
        values = model.apply(evidence)
    write_scores(run, llrs, Scores(raw.trials, values))
    run.read = run.written = len(values)


@command("scores new.scores")
@click.option("--p-known", type=FRACTION, default=0.5, help="Prior that the speaker is enrolled.")
@flag("--nist", "Use NIST's form, in which the rivals share all of --p-known.")
@arguments("llrs", "compound")
def compound_llr(run: Run, p_known: float, nist: bool, llrs: str, compound: str) -> None:
    """Turn calibrated ratios into compound ones, whose alternative includes the other models.

    Each test needs a score against every enrolled speaker, or every one of its gender.
    """
    simple = read_scores(llrs)
    with blame(llrs):
        result = compound_llrs(simple, p_known, nist)
    write_scores(run, compound, result)
    run.read = run.written = len(result.values)


def _train(
    run: Run,
    fuse: list[str],
    objective: str,
    prior: float,
    key_format: str,
    scores: str,
    key: str,
    calibration: str,
    caps: dict[str, float] | None = None,
    cross_terms: bool = False,
    **qualities: Any,
) -> None:
    output = run.open(calibration)
    labelled = read_key(key, key_format)
    trials, is_target = labelled.trials, labelled.is_target
    systems, sizes = zip(*(_scores_at(name, trials) for name in (scores, *fuse)), strict=True)
    run.read, run.skipped = sizes[0], sizes[0] - len(trials)
    if run.skipped:
        run.log(f"{run.skipped} scores are not in {key}, and are not used")
    evidence = _evidence(trials, systems, **qualities)
    evidence = replace(evidence, caps=caps or {}, cross_terms=cross_terms)
    for name, cap in evidence.caps.items():
        known = name in evidence.model_qualities or name in evidence.test_qualities
        require(known, f"--quality-cap names '{name}', which is no quality; give its table")
        require(name != DURATION or cap > 0, "a duration's cap must be above 0; raise it")
    if objective == "auto":
        obstacle = multiclass_obstacle(trials, is_target)
        objective = "binary" if obstacle else "multiclass"
        run.log(f"the objective is {objective}" + (f", as {obstacle}" if obstacle else ""))
    with blame(key):
        model, cost = train_calibration(evidence, is_target, objective == "multiclass", prior)
    terms = "".join(f" {w:+.5g} [{n}]" for n, w in zip(model.names, model.weights, strict=True))
    run.log(f"llr = {model.offset:.5g}{terms}; cross-entropy {cost:.5g} nats")
    run.save(output, model, {"objective": objective})


def _scores_at(name: str, trials: Trials) -> tuple[Array, int]:
    """The file's scores for the trials, and how many scores it holds."""
    scores = read_scores(name)
    with blame(name):
        return scores.at(trials), len(scores.values)


def _evidence(
    trials: Trials,
    systems: Sequence[Array],
    enroll_dur: str | None = None,
    test_dur: str | None = None,
    enroll_quality: Sequence[str] = (),
    test_quality: Sequence[str] = (),
    enroll_map: str | None = None,
) -> Evidence:
    members = [[model] for model in trials.models]
    if enroll_map:
        groups = read_groups(enroll_map)
        with blame(enroll_map):
            members = look_up(groups, trials.models, "model")
    return Evidence(
        trials,
        systems,
        _qualities(enroll_dur, enroll_quality, members),
        _qualities(test_dur, test_quality, [[test] for test in trials.tests]),
    )


def _qualities(
    durations: str | None, named: Sequence[str], members: list[list[str]]
) -> dict[str, Array]:
    files = {DURATION: durations} if durations else {}
    for text in named:
        name, _, path = text.partition("=")
        require(name and path and name not in files, f"'{text}' is not NAME=FILE with a new name")
        files[name] = path
    ids = [member for group in members for member in group]
    sizes = np.array([len(group) for group in members])
    qualities = {}
    for name, path in files.items():
        table = read_numbers(path)
        with blame(path):
            values = np.array(look_up(table, ids, name))
            if name == DURATION and values.min() <= 0:
                raise IvtkError(f"key {ids[values.argmin()]}: a duration must be above 0; fix it")
        totals = np.add.reduceat(values, np.cumsum(sizes) - sizes)
        qualities[name] = totals if name == DURATION else totals / sizes
    return qualities
