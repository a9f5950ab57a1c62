import csv
import time
from pathlib import Path

import numpy as np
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


def write_miniature_sre12(speech, folder, prefix="1"):
    """NIST's layout, from SPEAKER/{s1,s2}/speech.wav. Every fourth speaker is unknown."""
    speakers = {f"{prefix}{n:05d}": path for n, path in enumerate(sorted(speech.iterdir()))}
    models = {name: path.name[-3] for n, (name, path) in enumerate(speakers.items()) if n % 4}
    enrolled, trials = [], []
    for number, (speaker, path) in enumerate(speakers.items()):
        side = "ab"[number % 2]
        names = f"sp08-01/data/e{speaker}.sph", f"sp12-01/data/t{speaker}_sre12.sph"
        for session, name in zip(("s1", "s2"), names, strict=True):
            samples = soundfile.read(path / session / "speech.wav")[0]
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            channels = np.outer(samples, [side == "a", side == "b"])
            soundfile.write(folder / name, channels, 8000, format="NIST", subtype="ULAW")
        enrolled += [f"{speaker} {names[0]}:{side}\n"] * (speaker in models)
        other = "known_nontarget" if speaker in models else "unknown_nontarget"
        flags = "N,Y,N,N,N" if number % 4 < 3 else "N,N,N,Y,N"
        trials += [
            (f"{model},{names[1]},{side}", f"{'target' if model == speaker else other},x,{flags}")
            for model, gender in models.items()
            if gender == path.name[-3]
        ]
    for name, lines in {
        "map.txt": enrolled,
        "speakers.csv": [
            "id,sex,a,b,c,language\n",
            *(f"{m},{g},,,,eng\n" for m, g in models.items()),
        ],
        "index.ndx": [f"{trial}\n" for trial, _ in trials],
        "key.csv": ["id,path,side,type,note,c1,c2,c3,c4,c5\n", *(f"{t},{k}\n" for t, k in trials)],
    }.items():
        (folder / name).write_text("".join(lines))
