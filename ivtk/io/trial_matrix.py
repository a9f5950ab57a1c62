"""Scores and keys as a Kaldi matrix table, for lists too long to keep as text.

A record `model:ID` holds that model's column number. A record `test:ID` holds one row with a
value for each model, NaN where the pair is not a trial.
"""

import numpy as np

from ivtk.arrays import Array
from ivtk.errors import blame, located
from ivtk.io.outputs import Outputs
from ivtk.io.table_writer import TableWriter
from ivtk.io.tables import read_table, table_name
from ivtk.trials import Trials, check_pairs


def write_trial_matrix(outputs: Outputs, wspecifier: str, trials: Trials, values: Array) -> None:
    with blame(wspecifier):
        check_pairs(len(trials.models), len(trials.tests))
    writer = TableWriter(outputs, wspecifier)
    matrix = np.full((len(trials.tests), len(trials.models)), np.nan, np.float32)
    matrix[trials.test_index, trials.model_index] = values
    for column, model in enumerate(trials.models):
        writer.write(f"model:{model}", np.array([[column]], np.float32))
    for row, test in enumerate(trials.tests):
        writer.write(f"test:{test}", matrix[row : row + 1])


def read_trial_matrix(rspecifier: str) -> tuple[Trials, Array]:
    name = table_name(rspecifier)
    columns: dict[str, float] = {}
    rows: dict[str, Array] = {}
    for key, array in read_table(rspecifier, finite=False):
        side, _, label = key.partition(":")
        if side == "model" and label and array.size == 1:
            columns[label] = array.item()
        elif side == "test" and label and not np.isinf(array).any():
            rows[label] = array.ravel()
        else:
            raise located("this is not a table of trials; give a text list without ark:", name, key)
    models = sorted(columns, key=columns.__getitem__)
    complete = [columns[model] for model in models] == list(range(len(models)))
    if not (rows and models and complete) or any(len(r) != len(models) for r in rows.values()):
        raise located("the model: records do not match the test: rows; write it again", name)
    trials = Trials.all_pairs(models, list(rows))
    values = np.concatenate(list(rows.values()))
    del rows
    present = ~np.isnan(values)
    if not present.any():
        raise located("the table holds no trials; write it again", name)
    return (trials, values) if present.all() else (trials.select(present), values[present])
