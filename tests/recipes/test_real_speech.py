"""The paper's front end and the whole chain, on a little real speech."""

import csv
from collections import defaultdict
from pathlib import Path

import soundfile

from tests.helpers import RECIPES, read_rows

SECONDS = 30
SETTINGS = """\
recipe: {min-duration: 25}
truncate-feats.train: {duration: [3, 10]}
truncate-feats.test: {duration: [3, 10]}
init-extractor: {ivector-dim: 60}
tabulate-results: {bootstrap: 20}
"""


def test_speakers_are_told_apart_and_longer_tests_do_better(sh, real_data):
    sessions = defaultdict(list)
    with open(real_data / "libri8k/recordings.tsv") as table:
        for row in csv.DictReader(table, delimiter="\t"):
            if float(row["seconds"]) > SECONDS:
                sessions[row["part"], row["speaker"]].append(row["path"])
    for part in ("train", "dev", "eval"):
        speakers = [paths for (p, _), paths in sessions.items() if p == part and len(paths) > 1]
        for path in (path for paths in speakers[:24] for path in paths[:2]):
            samples, rate = soundfile.read(real_data / "libri8k" / path, frames=8000 * SECONDS)
            Path("corpus", path).parent.mkdir(parents=True)
            soundfile.write(Path("corpus", path).with_suffix(".wav"), samples, rate)
    Path("settings.yaml").write_text(SETTINGS)
    sh(f"{RECIPES}/sre/run.sh --size demo --config settings.yaml --corpus corpus work")
    eer = {
        row["duration"]: float(row["eer"])
        for row in read_rows("work/results.tsv")
        if (row["set"], row["plda"], row["calibration"]) == ("dev", "truncated", "qmf")
    }
    assert eer["full"] < 0.2
    assert eer["full"] < eer["3"]
