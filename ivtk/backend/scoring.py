"""Scores of trial lists as products of rows, and S-norm."""

from typing import Protocol

import numpy as np

from ivtk import parallel
from ivtk.arrays import Array, blocks
from ivtk.errors import IvtkError
from ivtk.trials import Scores, Trials

_BLOCK_CELLS = 1 << 20
_CELLS_PER_GATHER = 30  # scoring one pair alone costs about this many cells of a product
_PAIRS_PER_GATHER = 512


class Scorer(Protocol):
    models: Array

    def as_models(self, vectors: Array) -> Array: ...
    def as_tests(self, vectors: Array) -> Array: ...


def score_trials(
    scorer: Scorer,
    test_vectors: Array,
    trials: Trials,
    cohort: Array | None = None,
    cohort_top: int | None = None,
) -> Scores:
    """The scorer's models and the test vectors follow `trials.models` and `trials.tests`.

    With a cohort, scores are S-normalised: against each side's `cohort_top` closest, if given.
    """
    models, tests = scorer.models, scorer.as_tests(test_vectors)
    values = products(models, tests, trials)
    if cohort is not None:
        model_mean, model_spread = cohort_moments(models, scorer.as_tests(cohort), cohort_top)
        test_mean, test_spread = cohort_moments(tests, scorer.as_models(cohort), cohort_top)
        for part in blocks(len(trials), _BLOCK_CELLS):
            model, test = trials.model_index[part], trials.test_index[part]
            values[part] = 0.5 * (
                (values[part] - model_mean[model]) / model_spread[model]
                + (values[part] - test_mean[test]) / test_spread[test]
            )
    return Scores(trials, values)


def products(models: Array, tests: Array, trials: Trials) -> Array:
    """models[i] . tests[j] for each trial, in float64 because the terms nearly cancel."""
    values = np.empty(len(trials), np.float32)
    if len(models) * len(tests) > _CELLS_PER_GATHER * len(trials):

        def of_pairs(part: slice) -> None:
            for few in blocks(part.stop - part.start, _PAIRS_PER_GATHER):
                left = models.take(trials.model_index[part][few], axis=0)
                right = tests.take(trials.test_index[part][few], axis=0)
                values[part][few] = np.einsum("nk,nk->n", left, right)

        parallel.for_each(of_pairs, blocks(len(trials), 64 * _PAIRS_PER_GATHER))
        return values

    test_blocks = blocks(len(tests), max(_BLOCK_CELLS // len(models), 16))
    block_of = trials.test_index // test_blocks[0].stop
    block_of = block_of.astype(np.min_scalar_type(len(test_blocks)))
    order = np.argsort(block_of, kind="stable") if len(test_blocks) > 1 else None
    borders = np.searchsorted(block_of, np.arange(len(test_blocks) + 1), sorter=order)

    def of_block(number: int) -> None:
        block = test_blocks[number]
        chosen = slice(None) if order is None else order[borders[number] : borders[number + 1]]
        cells = (trials.test_index[chosen] - block.start) * len(models)
        cells += trials.model_index[chosen]
        values[chosen] = (tests[block] @ models.T).take(cells)

    parallel.for_each(of_block, list(range(len(test_blocks))))
    return values


def cohort_moments(rows: Array, cohort: Array, top: int | None) -> tuple[Array, Array]:
    """The mean and deviation of each row's scores against the cohort."""
    kept = min(top or len(cohort), len(cohort))

    def of_block(block: slice) -> Array:
        scores = rows[block] @ cohort.T
        if kept < len(cohort):
            scores = np.partition(scores, -kept, axis=1)[:, -kept:]
        return np.stack([scores.mean(axis=1), scores.std(axis=1)])

    parts = parallel.ordered_map(of_block, blocks(len(rows), max(_BLOCK_CELLS // len(cohort), 16)))
    mean, spread = np.concatenate(list(parts), axis=1)
    if spread.min() < 1e-9:
        raise IvtkError("the cohort's scores do not vary; give a cohort of different speakers")
    return mean, spread
