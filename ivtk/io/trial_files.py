"""Trial lists, keys and scores, in each form that users have them."""

import posixpath
from typing import TYPE_CHECKING

import numpy as np

from ivtk.arrays import Array
from ivtk.errors import IvtkError, blame, located, some_of
from ivtk.io import trial_text
from ivtk.io.outputs import Outputs
from ivtk.io.specifiers import is_specifier
from ivtk.io.streams import display_name
from ivtk.io.trial_matrix import read_trial_matrix, write_trial_matrix
from ivtk.io.trial_text import ColumnJoiner, TextColumn, coded, columns_of
from ivtk.trials import Key, Label, Scores, Trials

if TYPE_CHECKING:
    import polars as pl

_LABELS = {label.name.lower(): label for label in Label} | {
    "known_target": Label.TARGET,
    "tgt": Label.TARGET,
    "imp": Label.NONTARGET,
    "non-target": Label.NONTARGET,
}
_DIGIT_LABELS = {"1": Label.TARGET, "0": Label.NONTARGET}
_NIST_SIDES = {"a", "b"}


def read_scores(name: str) -> Scores:
    """`model test score` lines, or a matrix table given by a specifier."""
    if is_specifier(name):
        return Scores(*read_trial_matrix(name))

    def digest(columns: list["pl.Series"], _: bool) -> tuple[TextColumn, TextColumn, Array]:
        if len(columns) != 3:
            raise IvtkError(f"lines have {len(columns)} fields; write `model test score`")
        model, test, score = columns
        return coded(model), coded(test), trial_text.parse_numbers(score, model, test)

    models, tests, values = ColumnJoiner(), ColumnJoiner(), []
    for model, test, scores in trial_text.read_columns(name, digest):
        models.add(model)
        tests.add(test)
        values.append(scores)
    with blame(display_name(name)):
        return Scores(trial_text.trials_of(models.finish(), tests.finish()), np.concatenate(values))


def read_key(name: str, key_format: str = "auto") -> Key:
    """Labelled trials in Kaldi's, VoxCeleb's or NIST's form, or a matrix table of labels."""
    if is_specifier(name):
        trials, values = read_trial_matrix(name)
        if not np.isin(values, np.array(list(Label), np.float32)).all():
            raise located("the values are not labels; check the order of the arguments", name)
        return Key(trials, values.astype(np.int8))
    trials, words = _read_list(name, key_format)
    with blame(display_name(name)):
        if words is None:
            raise IvtkError("the trials have no labels; write `model test target|nontarget`")
        return Key(trials, labels_of(words))


def read_trials(name: str, key_format: str = "auto") -> Trials:
    """The trials of a list or key. Labels are not looked at."""
    return read_trial_matrix(name)[0] if is_specifier(name) else _read_list(name, key_format)[0]


def write_scores(outputs: Outputs, name: str, scores: Scores) -> None:
    values = scores.values.astype(np.float32, copy=False)
    if not np.isfinite(values).all():
        trial = scores.trials.name(int(np.argmin(np.isfinite(values))))
        raise located(f"the score of '{trial}' overflows; check the scale of its inputs", name)
    if is_specifier(name):
        write_trial_matrix(outputs, name, scores.trials, values)
    else:
        trial_text.write_columns(outputs.open(name), [*columns_of(scores.trials), values])


def write_key(outputs: Outputs, name: str, key: Key) -> None:
    if is_specifier(name):
        write_trial_matrix(outputs, name, key.trials, key.labels)
    else:
        words = TextColumn([label.name.lower() for label in Label], key.labels - 1)
        trial_text.write_columns(outputs.open(name), [*columns_of(key.trials), words])


def nist_segment_id(path: str, side: str) -> str:
    """NIST's paths differ between releases, so a segment is its base name and its side."""
    base = posixpath.basename(path.replace("\\", "/"))
    return f"{base.removesuffix('.sph')}-{side.lower()}"


def read_text_columns(name: str, most: int) -> list[TextColumn]:
    """The first `most` columns of a list, without a NIST header line."""

    def digest(columns: list["pl.Series"], first: bool) -> list[TextColumn]:
        sides = [side.lower() for side in columns[2][:2]] if first and len(columns) > 2 else []
        if len(sides) == 2 and len(sides[0]) > 1 and sides[1] in _NIST_SIDES:
            columns = [column[1:] for column in columns]
        return [coded(column) for column in columns[:most]]

    joiners: list[ColumnJoiner] = []
    for blocks in trial_text.read_columns(name, digest):
        joiners = joiners or [ColumnJoiner() for _ in blocks]
        for joiner, block in zip(joiners, blocks, strict=True):
            joiner.add(block)
    return [joiner.finish() for joiner in joiners]


def nist_tests(paths: TextColumn, sides: TextColumn) -> TextColumn:
    if wrong := [side for side in sides.values if side.lower() not in _NIST_SIDES]:
        raise IvtkError(f"the third field must be the side, a or b, and not {some_of(wrong)}")
    pairs, index = np.unique(paths.index * len(sides.values) + sides.index, return_inverse=True)
    names = [
        nist_segment_id(
            paths.values[pair // len(sides.values)], sides.values[pair % len(sides.values)]
        )
        for pair in pairs.tolist()
    ]
    distinct, renumbered = np.unique(names, return_inverse=True)
    return TextColumn(distinct.tolist(), renumbered.astype(np.int32)[index])


def _read_list(name: str, key_format: str) -> tuple[Trials, TextColumn | None]:
    columns = read_text_columns(name, most=4)
    with blame(display_name(name)):
        form = _recognise(columns) if key_format == "auto" else key_format
        if len(columns) not in {"kaldi": (2, 3), "voxceleb": (3,), "nist": (3, 4)}[form]:
            raise IvtkError(
                "the lines have too few or too many fields; write `model test [label]` with "
                "spaces between, or set --key-format"
            )
        if form == "voxceleb":
            columns = columns[1:] + columns[:1]
        elif form == "nist":
            columns = [columns[0], nist_tests(columns[1], columns[2]), *columns[3:]]
        return trial_text.trials_of(columns[0], columns[1]), (columns[2] if columns[2:] else None)


def _recognise(columns: list[TextColumn]) -> str:
    if len(columns) < 3:
        return "kaldi"
    first, third = ({value.lower() for value in columns[i].values} for i in (0, 2))
    if third <= _NIST_SIDES:
        return "nist"
    if third & set(_LABELS) or not (first <= set(_DIGIT_LABELS) or first <= set(_LABELS)):
        return "kaldi"
    if third <= set(_DIGIT_LABELS):
        raise IvtkError(
            "both the first and the last field could be the label; "
            "set --key-format to kaldi (last) or voxceleb (first)"
        )
    return "voxceleb"


def labels_of(words: TextColumn) -> Array:
    known = _LABELS | _DIGIT_LABELS
    if wrong := [word for word in words.values if word.lower() not in known]:
        raise IvtkError(
            f"unknown label {some_of(wrong, 3)}; use target, nontarget, known_nontarget or "
            "unknown_nontarget, and remove any header line"
        )
    return np.array([known[word.lower()] for word in words.values], np.int8)[words.index]
