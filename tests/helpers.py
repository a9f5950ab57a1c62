import csv
import time
from pathlib import Path

import soundfile

from ivtk.io.outputs import Outputs
from ivtk.io.table_writer import TableWriter
from ivtk.io.tables import read_table

ROOT = Path(__file__).parents[1]
RECIPES = ROOT / "recipes"


def save(wspecifier, records, compress=False):
    with Outputs() as outputs:
        writer = TableWriter(outputs, wspecifier, compress)
        for key, array in records.items():
            writer.write(key, array)


def load(rspecifier):
    return dict(read_table(rspecifier, finite=False))


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.05)
    return found


def read_rows(path):
    with open(path) as table:
        return list(csv.DictReader(table, delimiter="\t"))


def read_score_lines(path):
    return {(m, t): float(s) for m, t, s in map(str.split, Path(path).read_text().splitlines())}


def write_map(path, values):
    Path(path).write_text("".join(f"{key} {value}\n" for key, value in values.items()))


def write_sphere(path, samples):
    """Two-channel mu-law, as on NIST's telephone discs."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, 8000, format="NIST", subtype="ULAW")
