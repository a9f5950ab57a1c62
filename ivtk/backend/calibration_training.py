"""Newton's method on the multiclass (equations 6 and 7) or the binary cross-entropy."""

from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

import numpy as np

from ivtk import parallel
from ivtk.arrays import Array, blocks
from ivtk.backend.calibration import Calibration, Evidence
from ivtk.backend.open_set import TrialBlock, blocks_by_test, incomplete_model
from ivtk.errors import IvtkError
from ivtk.trials import Trials

T = TypeVar("T")
Loss: TypeAlias = tuple[float, Array, Array]  # value, gradient, Hessian

_BLOCK_TRIALS = 1 << 16
# A weak prior on standardised weights, divided by the size of the smaller class. It keeps the
# ratios near what the trial counts can support when the scores separate perfectly.
_RIDGE = 0.01
_MOST_STEPS = 100


def multiclass_obstacle(trials: Trials, is_target: Array) -> str | None:
    """Why equation 6 does not apply to these trials, if it does not."""
    targets = np.bincount(trials.test_index[is_target], minlength=len(trials.tests))
    if targets.max() > 1:
        return f"the test {trials.tests[int(targets.argmax())]} is a target of several models"
    if targets.min() > 0:
        return "no test has an unknown speaker"
    if (model := incomplete_model(trials)) is not None:
        return f"the tests of {model} do not all meet the same models"
    return None


def train_calibration(
    evidence: Evidence, is_target: Array, multiclass: bool = False, prior: float = 0.5
) -> tuple[Calibration, float]:
    """The calibration and its cross-entropy in nats.

    `prior` is that of a target for the binary objective, and of a known speaker otherwise.
    """
    targets = int(np.count_nonzero(is_target))
    nontargets = len(is_target) - targets
    if not (targets and nontargets):
        absent = "non-target" if targets else "target"
        raise IvtkError(f"the key has no {absent} trials; calibration needs both kinds")
    if multiclass and (obstacle := multiclass_obstacle(evidence.trials, is_target)):
        raise IvtkError(f"{obstacle}; use --objective binary")
    mean, spread = _moments(evidence)

    def standardised(chosen: Array | slice) -> Array:
        terms = (evidence.terms(chosen) - mean[:, None]) / spread[:, None]
        return np.vstack([terms, np.ones(terms.shape[1])])

    make_loss = _multiclass_loss if multiclass else _binary_loss
    loss = make_loss(evidence.trials, is_target, prior, standardised)
    solution, value = _minimise(loss, len(mean) + 1, _RIDGE / min(targets, nontargets))
    weights = solution[:-1] / spread
    seen = [*evidence.scores, *(values for _, values, _ in evidence.qualities())]
    ranges = np.array([[values.min(), values.max()] for values in seen], np.float64)
    offset = float(solution[-1] - weights @ mean)
    form = dict(evidence.caps), evidence.cross_terms
    return Calibration(evidence.names, weights, offset, ranges, targets, nontargets, *form), value


def _moments(evidence: Evidence) -> tuple[Array, Array]:
    size = len(evidence.trials)
    parts = blocks(size, _BLOCK_TRIALS)
    mean = np.sum([evidence.terms(part).sum(axis=1) for part in parts], axis=0) / size
    squares = [np.square(evidence.terms(part) - mean[:, None]).sum(axis=1) for part in parts]
    spread = np.sqrt(np.sum(squares, axis=0) / size)
    # A constant term says nothing, and gets no weight.
    return mean, np.where(spread > 1e-9 * np.abs(mean), spread, np.inf)


def _total(of_part: Callable[[T], Loss], parts: Sequence[T]) -> Loss:
    values, gradients, hessians = zip(*parallel.ordered_map(of_part, parts), strict=True)
    return sum(values), np.sum(gradients, axis=0), np.sum(hessians, axis=0)


def _binary_loss(
    trials: Trials, is_target: Array, prior: float, terms_of: Callable[[slice], Array]
) -> Callable[[Array], Loss]:
    targets = np.count_nonzero(is_target)
    target_weight, nontarget_weight = prior / targets, (1 - prior) / (len(trials) - targets)

    def loss(parameters: Array) -> Loss:
        def of_part(part: slice) -> Loss:
            terms, target = terms_of(part), is_target[part]
            weight = np.where(target, target_weight, nontarget_weight)
            odds = parameters @ terms + np.log(prior / (1 - prior))
            cost = np.maximum(odds, 0) + np.log1p(np.exp(-np.abs(odds)))
            posterior = np.exp(odds - cost)
            return (
                float(weight @ (cost - target * odds)),
                terms @ (weight * (posterior - target)),
                (terms * (weight * posterior * (1 - posterior))) @ terms.T,
            )

        return _total(of_part, blocks(len(trials), _BLOCK_TRIALS))

    return loss


def _multiclass_loss(
    trials: Trials, is_target: Array, p_known: float, terms_of: Callable[[Array | slice], Array]
) -> Callable[[Array], Loss]:
    # pi_i / N_i of equation 6. Models without a test leave their share to the others.
    speakers, tests = trials.model_index[is_target], trials.test_index[is_target]
    tests_of = np.bincount(speakers)
    test_weights = np.full(len(trials.tests), (1 - p_known) / (len(trials.tests) - len(tests)))
    test_weights[tests] = p_known / (np.count_nonzero(tests_of) * tests_of[speakers])
    parts = blocks_by_test(trials)

    def loss(parameters: Array) -> Loss:
        def of_part(block: TrialBlock) -> Loss:
            terms, target = terms_of(block.trials), is_target[block.trials]
            weight = test_weights[trials.test_index[block.trials]]
            test_weight = block.reduce(np.maximum, weight)
            # Equation 7 divided through by pi_0, so that "unknown" has the logit 0.
            log_priors = np.log(p_known / (1 - p_known) / block.sizes)
            logits = parameters @ terms + block.spread(log_priors)
            best = np.maximum(block.reduce(np.maximum, logits), 0)
            shares = np.exp(logits - block.spread(best))
            totals = block.reduce(np.add, shares) + np.exp(-best)
            weighted = terms * (shares / block.spread(totals))
            expected = block.reduce(np.add, weighted)
            return (
                float(test_weight @ (best + np.log(totals)) - weight[target] @ logits[target]),
                expected @ test_weight - terms[:, target] @ weight[target],
                (weighted * weight) @ terms.T - (expected * test_weight) @ expected.T,
            )

        return _total(of_part, parts)

    return loss


def _minimise(loss: Callable[[Array], Loss], size: int, ridge: float) -> tuple[Array, float]:
    """Damped Newton steps. The last parameter, the offset, is not penalised."""
    penalty = np.append(np.full(size - 1, ridge), 1e-12)

    def penalised(parameters: Array) -> Loss:
        value, gradient, hessian = loss(parameters)
        value += 0.5 * penalty @ parameters**2
        return value, gradient + penalty * parameters, hessian + np.diag(penalty)

    parameters = np.zeros(size)
    value, gradient, hessian = penalised(parameters)
    for _ in range(_MOST_STEPS):
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < 1e-12:
            break
        while (tried := penalised(parameters - step))[0] > value and gradient @ step > 1e-14:
            step /= 2
        parameters = parameters - step
        value, gradient, hessian = tried
    return parameters, float(value - 0.5 * penalty @ parameters**2)
