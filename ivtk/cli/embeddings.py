"""What back-end commands share: labelled vectors, the sides of trials, the transform's options."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import click
import numpy as np

from ivtk.arrays import Array
from ivtk.backend.enrolment import Enrolment
from ivtk.backend.transform import Transform, TransformOptions, train_transform
from ivtk.cli.command import COUNT, NON_NEGATIVE, flag
from ivtk.cli.run import Run
from ivtk.errors import blame, located, some_of
from ivtk.io.lists import read_groups, read_map
from ivtk.io.tables import table_name
from ivtk.trials import Trials, look_up, rows_of

F = TypeVar("F", bound=Callable[..., Any])

smoothing_option = click.option(
    "--smoothing",
    type=NON_NEGATIVE,
    default=0.0,
    help="Share of the between-speaker covariance to add to the within-speaker one.",
)


def transform_options(function: F) -> F:
    """The fields of TransformOptions, as options."""
    for option in (
        flag("--cap-dims", "Lower each dimension to what the data allow, instead of failing."),
        flag("--normalize-length", "End with length normalisation.", True),
        flag("--wccn", "Whiten the within-speaker covariance instead of the total one."),
        flag("--whiten", "Whiten the total covariance.", True),
        flag("--center", "Subtract the training mean.", True),
        click.option("--lda-dim", type=COUNT, help="Start with LDA to this dimension."),
    ):
        function = option(function)
    return function


def labelled_vectors(run: Run, rspecifier: str, utt2spk: str) -> tuple[Array, list[str]]:
    """The vectors that the list names, and their labels. Each one named must be there."""
    keys, vectors = run.vectors(rspecifier)
    labels = read_map(utt2spk)
    used = [row for row, key in enumerate(keys) if key in labels]
    if len(used) < len(labels):
        absent = some_of(sorted(labels.keys() - keys))
        raise located(
            f"no vector for {absent}; extract them, or take them out of {utt2spk}",
            table_name(rspecifier),
        )
    if len(used) < len(keys):
        run.unused([key for key in keys if key not in labels], f"not in {utt2spk}")
        keys, vectors = [keys[row] for row in used], vectors[used]
    return vectors, [labels[key] for key in keys]


class Sides:
    """The enrolment and test vectors that trials name."""

    def __init__(
        self, run: Run, enroll_rspecifier: str, test_rspecifier: str, enroll_map: str | None
    ) -> None:
        self._names = table_name(enroll_rspecifier), table_name(test_rspecifier), str(enroll_map)
        self._enroll = run.vectors(enroll_rspecifier)
        same = test_rspecifier == enroll_rspecifier
        self._test = self._enroll if same else run.vectors(test_rspecifier)
        self._groups = read_groups(enroll_map) if enroll_map else None

    def all_pairs(self) -> Trials:
        return Trials.all_pairs(sorted(self._groups or self._enroll[0]), self._test[0])

    def of(self, trials: Trials) -> tuple[Enrolment, Array, Sequence[str]]:
        """The trials' models, their tests, and the key of each enrolment vector."""
        enroll_name, test_name, map_name = self._names
        with blame(map_name):
            members = look_up(self._groups, trials.models, "model") if self._groups else None
        keys = [key for model in members for key in model] if members else trials.models
        with blame(enroll_name):
            enrolment = Enrolment.of_single(self._enroll[1][rows_of(self._enroll[0], keys)])
        if members:
            enrolment = replace(enrolment, sizes=np.array([len(model) for model in members]))
        with blame(test_name):
            return enrolment, self._test[1][rows_of(self._test[0], trials.tests)], keys


def fit_transform(
    run: Run, vectors: Array, speakers: list[str] | None, options: TransformOptions
) -> Transform:
    transform, rank = train_transform(vectors, speakers, options)
    run.log(f"{len(vectors)} vectors of {vectors.shape[1]} values have rank {rank}")
    if len(transform.matrix) < (options.lda_dim or 0):
        run.log(f"lowered --lda-dim to {len(transform.matrix)}, which is all that the data allow")
    return transform
