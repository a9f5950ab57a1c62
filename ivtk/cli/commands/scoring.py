"""Scoring trials."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import click
import numpy as np

from ivtk.arrays import Array
from ivtk.backend.enrolment import MODES, CosineScorer, Enrolment, PldaScorer
from ivtk.backend.four_covariance import FourCovariance, FourCovarianceScorer
from ivtk.backend.plda import Plda
from ivtk.backend.scoring import Scorer, score_trials
from ivtk.backend.transform import Transform
from ivtk.cli.command import (
    Shard,
    arguments,
    command,
    key_format_option,
    require,
    shard_option,
)
from ivtk.cli.embeddings import Sides
from ivtk.cli.run import Run
from ivtk.errors import IvtkError, blame, located
from ivtk.io.lists import read_map, read_numbers
from ivtk.io.models import load_model
from ivtk.io.tables import table_name
from ivtk.io.trial_files import read_scores, read_trials, write_scores
from ivtk.trials import Scores, concatenate, look_up

F = TypeVar("F", bound=Callable[..., Any])


def scoring_options(function: F) -> F:
    for option in (
        arguments("enroll_rspecifier", "test_rspecifier", "trials", "scores"),
        key_format_option,
        shard_option("Score only the Jth of N shares of the test segments."),
        click.option(
            "--cohort-top",
            type=click.IntRange(min=2),
            help="Adaptive S-norm: use each side's N highest cohort scores.",
        ),
        click.option("--cohort", metavar="RSPECIFIER", help="S-normalise against these vectors."),
        click.option(
            "--utt2orig", metavar="FILE", help="Copies take the weight of their original."
        ),
        click.option(
            "--enroll-weights",
            metavar="FILE",
            help="Weigh each enrolment vector, by its frames or seconds of speech.",
        ),
        click.option("--enroll-map", metavar="SPK2UTT", help="The vectors of each model."),
    ):
        function = option(function)
    return function


@command("--enroll-map spk2utt plda ark:ivectors.ark ark:ivectors.ark trials new.scores")
@click.option(
    "--enroll-mode",
    type=click.Choice(MODES),
    default="average",
    help="Average the vectors, average their scores, or take the exact multi-session ratio.",
)
@click.option(
    "--length-norm",
    type=click.Choice(["before", "after", "none"]),
    help="Before or after averaging; none for a PLDA trained without it.  [default: before]",
)
@click.option("--num-utts", metavar="FILE", help="Each model is already a mean of this many.")
@click.argument("plda")
@scoring_options
def score_plda(
    run: Run, enroll_mode: str, length_norm: str | None, num_utts: str | None, plda: str, **job: Any
) -> None:
    """Score trials as PLDA log-likelihood ratios.

    TRIALS is a list, a key, or the word `all` for every pair. SCORES is a text file, or a
    wspecifier such as ark:scores.ark for a matrix table, which the later commands also read.
    """
    model, _ = load_model(plda, Plda)
    if length_norm and (length_norm != "none") != model.transform.normalize_output:
        trained = "with" if model.transform.normalize_output else "without"
        raise located(
            f"it was trained {trained} length normalisation; drop --length-norm, "
            "or change --normalize-length in train-plda",
            plda,
        )
    require(not (num_utts and job["enroll_map"]), "give --num-utts or --enroll-map, not both")

    def make_scorer(models: Sequence[str], enrolment: Enrolment) -> Scorer:
        if num_utts:
            enrolment = replace(enrolment, counts=_positive_numbers(num_utts, models))
        with blame(f"{table_name(job['enroll_rspecifier'])} and {plda}"):
            return PldaScorer(model, enrolment, enroll_mode, length_norm == "after")

    _score(run, make_scorer, **job)


@command("--enroll-map spk2utt ark:ivectors.ark ark:ivectors.ark trials new.scores")
@click.option("--transform", metavar="FILE", help="Apply this transform to both sides first.")
@scoring_options
def score_cosine(run: Run, transform: str | None, **job: Any) -> None:
    """Score trials by the cosine of their embeddings. TRIALS and SCORES are as in score-plda."""
    model = load_model(transform, Transform)[0] if transform else None

    def make_scorer(_: Sequence[str], enrolment: Enrolment) -> Scorer:
        with blame(f"{table_name(job['enroll_rspecifier'])} and {transform}"):
            return CosineScorer(model, enrolment)

    _score(run, make_scorer, **job)


@command("--enroll-map spk2utt four-cov ark:ivectors.ark ark:ivectors.ark trials new.scores")
@click.argument("model")
@scoring_options
def score_four_cov(run: Run, model: str, **job: Any) -> None:
    """Score long enrolments against short tests. TRIALS and SCORES are as in score-plda."""
    loaded, _ = load_model(model, FourCovariance)

    def make_scorer(_: Sequence[str], enrolment: Enrolment) -> Scorer:
        with blame(f"{table_name(job['enroll_rspecifier'])} and {model}"):
            return FourCovarianceScorer(loaded, enrolment)

    _score(run, make_scorer, **job)


@command("scores other.scores new.scores")
@click.argument("systems", nargs=-1, required=True)
@click.argument("scores")
def average_scores(run: Run, systems: list[str], scores: str) -> None:
    """Fuse systems with equal weights, on the trials of the first.

    This suits S-normalised scores, and a development set too small for calibrate-linear --fuse.
    """
    first = read_scores(systems[0])
    total = first.values.astype(np.float64)
    for name in systems[1:]:
        other = read_scores(name)
        with blame(name):
            total += other.at(first.trials)
    write_scores(run, scores, Scores(first.trials, total / len(systems)))
    run.read, run.written = len(systems) * len(total), len(total)


@command("scores ark:scores.ark")
@click.option("--trials", metavar="FILE", help="Write just these trials, in their order.")
@key_format_option
@click.argument("parts", nargs=-1, required=True)
@click.argument("scores")
def merge_scores(
    run: Run, trials: str | None, key_format: str, parts: list[str], scores: str
) -> None:
    """Join the scores of several jobs, or convert between text and a matrix table."""
    read = [read_scores(name) for name in parts]
    wanted = read_trials(trials, key_format) if trials else None
    with blame(", ".join(parts)):
        joined = concatenate([part.trials for part in read])
        merged = Scores(joined, np.concatenate([part.values for part in read]))
        merged = merged if wanted is None else Scores(wanted, merged.at(wanted))
    write_scores(run, scores, merged)
    run.read, run.written = len(joined), len(merged.values)
    run.skipped = run.read - run.written


def _score(
    run: Run,
    make_scorer: Callable[[Sequence[str], Enrolment], Scorer],
    enroll_map: str | None,
    enroll_weights: str | None,
    utt2orig: str | None,
    cohort: str | None,
    cohort_top: int | None,
    shard: Shard | None,
    key_format: str,
    enroll_rspecifier: str,
    test_rspecifier: str,
    trials: str,
    scores: str,
) -> None:
    require(cohort or not cohort_top, "--cohort-top needs --cohort")
    require(enroll_weights or not utt2orig, "--utt2orig needs --enroll-weights")
    require(enroll_map or not enroll_weights, "--enroll-weights needs --enroll-map")
    sides = Sides(run, enroll_rspecifier, test_rspecifier, enroll_map)
    listed = sides.all_pairs() if trials == "all" else read_trials(trials, key_format)
    if shard:
        require(shard.jobs <= len(listed.tests), "there are fewer tests than jobs; use fewer jobs")
        listed = listed.select(listed.test_index % shard.jobs == shard.job - 1)
    enrolment, test_vectors, utterances = sides.of(listed)
    if enroll_weights:
        originals = read_map(utt2orig) if utt2orig else {}
        weights = _positive_numbers(enroll_weights, [originals.get(u, u) for u in utterances])
        enrolment = replace(enrolment, weights=weights)
    scorer = make_scorer(listed.models, enrolment)
    cohort_vectors = run.vectors(cohort)[1] if cohort else None
    with blame(" and ".join(table_name(name) for name in (test_rspecifier, cohort) if name)):
        result = score_trials(scorer, test_vectors, listed, cohort_vectors, cohort_top)
    write_scores(run, scores, result)
    run.read = run.written = len(listed)


def _positive_numbers(name: str, ids: Sequence[str]) -> Array:
    table = read_numbers(name)
    with blame(name):
        numbers = np.array(look_up(table, ids))
        if numbers.min() <= 0:
            raise IvtkError(
                f"key {ids[int(numbers.argmin())]}: the value must be above zero; fix it"
            )
    return numbers
