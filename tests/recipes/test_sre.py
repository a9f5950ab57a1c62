import itertools
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.conftest import Shell
from tests.helpers import RECIPES, read_rows, read_score_lines, wait_for, write_miniature_sre12


@pytest.fixture(scope="module")
def recipe(tiny):
    return f"{RECIPES}/sre/run.sh --size demo --config {tiny}/sre.yaml"


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny, recipe):
    work = tmp_path_factory.mktemp("sre") / "work"
    return work, Shell()(f"{recipe} --corpus {tiny}/corpus {work}").stdout


def redone(done):
    stages = [line for line in done.stderr.splitlines() if line.startswith("stage ")]
    return [line.split()[2] for line in stages if "up to date" not in line]


def test_results(finished):
    work, printed = finished
    rows = read_rows(work / "results.tsv")
    assert (
        " ".join(rows[0]) == "set gender plda calibration duration cprimary min_cprimary eer cllr"
    )
    levels = "dev eval", "m f", "full truncated synthesized", "none linear qmf", "2 4 full"
    assert [tuple(row.values())[:5] for row in rows] == list(
        itertools.product(*map(str.split, levels))
    )
    assert all(float(row["min_cprimary"]) <= float(row["cprimary"]) + 1e-9 for row in rows)
    assert sum(float(row["eer"]) for row in rows) / len(rows) < 0.35  # chance is 0.5
    assert all(f"Table {number}." in printed for number in (1, 2, 3, 4))
    assert "Table 4." in (work / "report.html").read_text()


def test_only_the_stages_that_a_change_reaches_are_redone(sh, tiny, recipe, finished):
    shutil.copytree(finished[0], "moved")
    line = f"{recipe} --corpus {tiny}/corpus --stop-stage 5 moved"
    assert redone(sh(f"{line} --nj 3")) == []
    Path("change.yaml").write_text("train-plda: {lda-dim: 5}\n")
    assert redone(sh(f"{line} --config change.yaml")) == ["plda"]
    assert redone(sh(f"{line} --stage 5")) == ["plda"]
    shutil.copytree(tiny / "corpus", "corpus")
    line = f"{recipe} --corpus corpus --stop-stage 0 moved"
    assert [
        redone(sh(f"{first}; {line}")) for first in ("true", "true", "touch corpus/dev/*/*/*")
    ] == [["data"], [], ["data"]]
    sh.fails(f"{line} --stop-stage 9 --stage 3", "stage 1", "out of date")


def test_mistakes_stop_it_before_any_work(sh, tiny, recipe):
    line = f"{recipe} --corpus {tiny}/corpus"
    sh.fails(
        f"echo 'train-ubm: {{num-gaus: 2}}' >c.yaml; {line} --config c.yaml w", "c.yaml", "num-gaus"
    )
    sh.fails(
        f"echo 'recipe: {{ubm-passes: a+1}}' >c.yaml; {line} --config c.yaml w", "whole number"
    )
    sh.fails(f"{line} --jobs 2 w", "--jobs")
    sh.fails(f"mkdir -p mine/data; touch mine/data/keep; {line} mine", "is not this recipe's")
    assert Path("mine/data/keep").exists()


def test_killed_runs_resume_to_the_same_result(sh, tiny, recipe, finished):
    work = Path("my $work; 'x'")
    words = [*recipe.split(), "--nj", "2", "--corpus", tiny / "corpus", work]
    rng = random.Random(0)
    for stage in ("features", "extractor", "ivectors", "calibration"):
        with subprocess.Popen(words, start_new_session=True) as run:
            wait_for((work / stage).exists, 120)
            if stage == "features":
                second = subprocess.run(words, capture_output=True, text=True)
                assert "another run" in second.stderr
            time.sleep(rng.uniform(0, 1.5))
            os.killpg(run.pid, signal.SIGKILL)
        time.sleep(0.3)
    subprocess.run(words, check=True)
    expected = read_score_lines(finished[0] / "scores.eval")
    assert read_score_lines(work / "scores.eval") == pytest.approx(expected, abs=0.05, rel=0.01)
    assert not [*work.rglob("*.partial"), *work.rglob("*.tmp"), *work.rglob("*.acc")]


def test_the_nist_path_by_gender(sh, tiny, recipe):
    for number, name in enumerate(("dev", "eval"), 1):
        write_miniature_sre12(tiny / "corpus" / name, Path(name), str(number))
        sh(f"""ivtk import-sre12-enroll --speakers {name}/speakers.csv {name} {name}/map.txt task/{name}/enroll &&
            ivtk import-sre12-test --condition 2 {name} {name}/key.csv task/{name}/test task/{name}/trials""")
    Path("genders.yaml").write_text("prepare-task: {by-gender: true}\n")
    sh(f"""set -e; ivtk make-data {tiny}/corpus/train task/train; {recipe} --config genders.yaml --data task work
        ivtk export-sre12 --condition 2 work/scores.eval eval/key.csv submission""")
    assert sorted(path.parent.name for path in Path("work/ubm").glob("*/final")) == ["f", "m"]
    assert {row["gender"] for row in read_rows("work/results.tsv")} == {"m", "f"}
    wanted = [
        line.split(",")[:3]
        for line in Path("eval/key.csv").read_text().splitlines()
        if "x,N,Y," in line
    ]
    submitted = [line.split(",") for line in Path("submission").read_text().splitlines()]
    assert [fields[:3] for fields in submitted] == wanted
    scores = read_score_lines("work/scores.eval")
    assert all(
        float(llr) == scores[model, f"{Path(path).stem}-{side}"]
        for model, path, side, llr in submitted
    )
    sh.fails("ivtk export-sre12 work/scores.eval eval/index.ndx out", "have no score")
