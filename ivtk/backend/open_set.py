"""One test against all enrolled speakers: posteriors and the compound likelihood ratio."""

from dataclasses import dataclass

import numpy as np

from ivtk import parallel
from ivtk.arrays import Array
from ivtk.errors import IvtkError
from ivtk.trials import Scores, Trials

_BLOCK_TRIALS = 1 << 17


@dataclass(frozen=True)
class TrialBlock:
    """The trials of some tests, one test after another."""

    trials: Array | slice  # positions in the whole list
    sizes: Array  # trials of each test

    def spread(self, per_test: Array) -> Array:
        return np.repeat(per_test, self.sizes)

    def reduce(self, operation: np.ufunc, per_trial: Array) -> Array:
        return operation.reduceat(per_trial, np.cumsum(self.sizes) - self.sizes, axis=-1)


def blocks_by_test(trials: Trials) -> list[TrialBlock]:
    index = trials.test_index
    order = None if (index[1:] >= index[:-1]).all() else np.argsort(index, kind="stable")
    sizes = np.bincount(index)
    sizes = sizes[sizes > 0]
    ends = np.cumsum(sizes)
    cuts = np.flatnonzero(np.diff(ends // _BLOCK_TRIALS)) + 1
    found, start = [], 0
    for part in np.split(sizes, cuts):
        span = slice(start, start := start + int(part.sum()))
        found.append(TrialBlock(span if order is None else order[span], part))
    return found


def incomplete_model(trials: Trials) -> str | None:
    """A model whose tests do not all meet the same models, if there is one.

    A list is complete when it falls into groups, such as genders, in each of which every model
    meets every test.
    """
    if len(trials) == len(trials.models) * len(trials.tests):
        return None
    # Small integers add exactly, so a sum identifies a test's set of models.
    marks = np.random.default_rng(0).integers(1 << 30, size=len(trials.models)).astype(float)
    rivals = np.bincount(trials.test_index, marks[trials.model_index])[trials.test_index]
    marks[trials.model_index] = rivals
    odd = marks[trials.model_index] != rivals
    return trials.models[trials.model_index[odd.argmax()]] if odd.any() else None


def posteriors(llrs: Array, p_known: float = 0.5) -> tuple[Array, float]:
    """Equation 7 for one test: each enrolled speaker's posterior, and that of "unknown"."""
    with np.errstate(divide="ignore"):
        logits = np.append(llrs + np.log(p_known / len(llrs)), np.log(1 - p_known))
    shares = np.exp(logits - np.logaddexp.reduce(logits))
    return shares[:-1], float(shares[-1])


def compound_llrs(scores: Scores, p_known: float = 0.5, nist: bool = False) -> Scores:
    """l_i - ln[(pi_u + sum over j != i of pi_j e^l_j) / (1 - pi_i)], with pi_i = p_known / N.

    NIST's form instead gives the N - 1 rivals all of p_known, and has no divisor.
    """
    if (model := incomplete_model(scores.trials)) is not None:
        raise IvtkError(
            f"the tests of {model} were not all scored against the same models; "
            "score every test against every enrolled speaker, with `all` as the trial list"
        )
    result = np.empty(len(scores.values), np.float32)

    def of_block(block: TrialBlock) -> None:
        llrs = scores.values[block.trials].astype(np.float64)
        prior = p_known / np.maximum(block.sizes - nist, 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            rivals = _log_sum_of_others(llrs, block) + block.spread(np.log(prior))
            alternative = np.logaddexp(np.log(1 - p_known), rivals)
            if not nist:
                alternative -= block.spread(np.log1p(-prior))
        # With no rival, the only alternative is an unknown speaker.
        result[block.trials] = llrs - np.where(block.spread(block.sizes) > 1, alternative, 0)

    parallel.for_each(of_block, blocks_by_test(scores.trials))
    return Scores(scores.trials, result)


def _log_sum_of_others(llrs: Array, block: TrialBlock) -> Array:
    best = block.spread(block.reduce(np.maximum, llrs))
    shares = np.exp(llrs - best)
    others: Array = best + np.log(block.spread(block.reduce(np.add, shares)) - shares)
    # The total less its own term cancels for the top scorer, so its rivals are summed afresh.
    top = block.reduce(np.maximum, np.where(llrs == best, np.arange(len(llrs)), 0))
    rest = llrs.copy()
    rest[top] = -np.inf
    second = block.reduce(np.maximum, rest)
    others[top] = second + np.log(block.reduce(np.add, np.exp(rest - block.spread(second))))
    return others
