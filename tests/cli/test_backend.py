"""The back end's commands, and their refusals."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from ivtk.io.trial_files import read_scores
from tests.conftest import Shell
from tests.helpers import load, read_score_lines, save, write_map

SCORE = "score-plda plda ark:v.ark ark:v.ark"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("backend"), np.random.default_rng(0)
    speakers = {f"{n:03d}": f"s{n // 4}" for n in range(80)}
    centres = {speaker: rng.normal(size=5) for speaker in speakers.values()}
    save(f"ark:{folder}/v.ark", {u: centres[s] + rng.normal(size=5) for u, s in speakers.items()})
    write_map(folder / "utt2spk", speakers)
    write_map(folder / "dur", {u: 5 + int(u) for u in speakers})
    write_map(folder / "models", {"s0": "000 001", "s1": "004", "s2": "008 009"})
    key = [
        f"{model} {u} {'target' if speakers[u] == model else 'nontarget'}\n"
        for u in ("002", "003", "005", "006", "010", "050", "060")
        for model in ("s2", "s0", "s1")
    ]
    (folder / "key").write_text("".join(key))
    Shell()(f"train-plda ark:v.ark utt2spk plda && {SCORE} --enroll-map models key s", cwd=folder)
    return folder


@pytest.fixture(autouse=True)
def files(sh, trained):
    shutil.copytree(trained, ".", dirs_exist_ok=True)


def test_scores_keep_the_order_of_the_trials():
    assert list(read_score_lines("s")) == [
        tuple(x.split()[:2]) for x in Path("key").read_text().splitlines()
    ]


def test_shards_and_all_pairs_agree_with_the_list(sh):
    sh(f"""set -e; for j in 1 2 3; do {SCORE} --enroll-map models --shard $j/3 all ark:$j; done
        merge-scores --trials key ark:1 ark:2 ark:3 merged""")
    assert read_score_lines("merged") == pytest.approx(read_score_lines("s"), abs=1e-5)
    sh.fails("merge-scores --trials key ark:1 ark:2 out", "have no score")
    sh.fails("merge-scores ark:1 ark:1 out", "twice")


@pytest.mark.parametrize(
    "option",
    [
        "--enroll-mode=exact",
        "--enroll-mode=score-average",
        "--length-norm=after",
        "--enroll-weights=dur",
    ],
)
def test_modes_agree_only_for_one_enrolment_vector(sh, option):
    sh(f"{SCORE} --enroll-map ark:models {option} key other")
    default, other = read_score_lines("s"), read_score_lines("other")
    assert {
        model for model, test in default if abs(default[model, test] - other[model, test]) > 1e-4
    } == {"s0", "s2"}


def test_copies_take_the_weight_of_their_original(sh):
    write_map("orig", {"001": "000", "009": "008"})
    sh(f"{SCORE} --enroll-map models --enroll-weights dur --utt2orig orig key other")
    assert read_score_lines("other") == pytest.approx(read_score_lines("s"), abs=1e-5)


def test_a_models_duration_is_the_total_of_its_recordings(sh):
    write_map("totals", {"s0": 11, "s1": 9, "s2": 27})
    done = sh("""set -e; calibrate-qmf --enroll-dur totals --test-dur dur s key cal
        apply-calibration --enroll-dur totals --test-dur dur cal s a
        apply-calibration --enroll-map models --enroll-dur dur --test-dur dur cal s - | tee b | compound-llr - ark:c""")
    assert "the objective is multiclass" in done.stderr
    assert read_score_lines("a") == read_score_lines("b")
    assert len(read_scores("ark:c").values) == 21
    sh.fails("apply-calibration cal s out", "cal", "enroll duration")


def test_synthesis_depends_on_the_key_and_seed_alone(sh):
    sh("""set -e; estimate-dur-cov ark:v.ark utt2spk cov; echo 007 >one
        synth-ivectors --num-copies 2 --copy2utt map cov ark:v.ark ark:all
        copy-table --include one ark:v.ark ark:- | synth-ivectors --num-copies 2 cov ark:- ark:alone""")
    assert "007-synth2 007\n" in Path("map").read_text()
    np.testing.assert_array_equal(load("ark:all")["007-synth2"], load("ark:alone")["007-synth2"])


def test_unused_vectors_are_counted(sh):
    assert "12 used, 68 unused" in sh("train-plda ark:v.ark 'head -n 12 utt2spk |' out").stderr


def test_settings_files_yield_to_the_command_line(sh):
    Path("a.yaml").write_text("lda_dim: 3\nnormalize-length: no\n")
    Path("b.conf").write_text("--lda-dim=4\n--whiten=false\n")
    shown = sh(
        "train-plda --config a.yaml --config b.conf --whiten ark:v.ark utt2spk - | ivtk info -"
    ).stdout
    for expected in ('"lda-dim": 4', '"whiten": true', "normalize_output: false"):
        assert expected in shown


@pytest.mark.parametrize(
    ("line", "phrases"),
    [
        ("echo absent s0 >>utt2spk; train-plda ark:v.ark utt2spk out", ["v.ark", "absent"]),
        ("train-plda --lda-dim 9 ark:v.ark utt2spk out", ["limit of 5", "--lda-dim"]),
        (
            "echo 'dim: 3' >c; train-plda --config c ark:v.ark utt2spk out",
            ["c:", "no option 'dim'"],
        ),
        (f"printf '000 x\\n000 y\\n' | {SCORE} - out", ["v.ark", "x, y"]),
        (f"{SCORE} key out", ["v.ark", "s0, s1, s2"]),
        (f"{SCORE} --length-norm none key out", ["plda", "--normalize-length"]),
        ("score-plda plda v.ark ark:v.ark key out", ["write ark:v.ark"]),
        ("echo 'a [ 1 2 ]' >t; score-plda plda ark:t ark:t all out", ["2 values", "plda"]),
        ("calibrate-linear 'sed 1d s |' key out", ["1 of 21", "'s2 002'"]),
        ("calibrate-linear s 'grep non key |' out", ["no target"]),
        ("calibrate-qmf --test-dur 'sed 3d dur |' s key out", ["no duration for 002"]),
    ],
)
def test_refusals(sh, line, phrases):
    sh.fails(line, *phrases)
    assert not Path("out").exists()
