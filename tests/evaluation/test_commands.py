import json
from pathlib import Path

import pytest

from ivtk.evaluation.tables import Table
from ivtk.io.tsv import read_tsv


def printed(sh, line):
    return json.loads(sh(f"ivtk {line}").stdout)


def records(name):
    return Table(*read_tsv(name)).records()


def test_order_form_and_extra_scores_change_nothing(task):
    expected = printed(task, "compute-metrics --json scores key")
    task("(tac scores; echo 'x y 3') > more")
    done = task("ivtk compute-metrics --json - key < more")
    assert json.loads(done.stdout) == expected | {"unused": 1}
    assert "1 scores are unused" in done.stderr
    matrix = printed(task, "compute-metrics --json ark:scores.ark ark:key.ark")
    assert matrix.pop("costs") == expected.pop("costs")
    assert matrix == pytest.approx(expected)


def test_faults_name_the_file_and_the_cause(task):
    task.fails("grep -v 's03 t005' scores | ivtk compute-metrics - key", "s03 t005", "no score")
    task("grep nontarget key > impostors; grep -v unknown key > closed; sed 1d utt2cond > part")
    task.fails("ivtk compute-metrics scores impostors", "impostors", "no target")
    task.fails("ivtk compute-cprimary scores closed", "closed", "no unknown", "--p-known 1")
    task.fails("ivtk compute-metrics --by part scores key", "part", "t000")
    task.fails("ivtk compute-metrics --by utt2spk scores key", "condition s08", "no target")
    assert printed(task, "compute-cprimary --json --p-known 1 scores closed")["cprimary"] > 0


def test_one_model_and_ids_that_look_like_values(sh):
    ids = ["007", "7", "1e3", "1000", "NA", "null", 'a"b']
    Path("scores").write_text("".join(f"NA {name} {n}\n" for n, name in enumerate(ids)))
    labels = ["nontarget"] * 5 + ["target"] * 2
    Path("key").write_text("".join(f"NA {n} {k}\n" for n, k in zip(ids, labels, strict=True)))
    found = printed(sh, "compute-metrics --json scores key")
    assert (found["eer"], found["targets"], found["nontargets"]) == (0, 2, 5)


def test_cost_options(task):
    preset = printed(task, "compute-metrics --json --costs sre08 scores key")
    assert preset == printed(task, "compute-metrics --json --p-target=0.01 --c-miss=10 scores key")
    assert preset["costs"] == [{"p_target": 0.01, "c_miss": 10, "c_fa": 1}]


def test_tabulated_rows_match_the_single_commands(task):
    Path("manifest.tsv").write_text(
        "system\tscores\tkey\tutt2cond\tcondition\tbaseline\tnote\n"
        "007\tscores\tkey\n"
        'NA\tscores\tkey\tutt2cond\t10\t\ta"b\n'
        "new\tbetter\tkey\tutt2cond\t10\tscores\n"
    )
    done = task(
        "ivtk tabulate-results --spk-map utt2spk --intervals intervals.tsv "
        "--differences differences.tsv manifest.tsv results.tsv"
    )
    assert f"read {2 * 8 * 48}," in done.stderr  # each score file once
    whole, part, better = records("results.tsv")
    assert list(part.items())[:2] == [("system", "NA"), ("note", 'a"b')]
    for command, names in [("metrics", ["eer", "act_dcf", "targets"]), ("cprimary", ["cprimary"])]:
        single = printed(task, f"compute-{command} --json --by utt2cond scores key")
        for name in names:
            assert float(whole[name]) == pytest.approx(single[name], rel=1e-5)
            assert float(part[name]) == pytest.approx(single["by"]["10"][name], rel=1e-5)
    for row in records("intervals.tsv"):
        assert float(row["cllr_low"]) < float(row["cllr"]) < float(row["cllr_high"])
    [change] = records("differences.tsv")
    gain = float(better["cllr"]) - float(part["cllr"])
    assert float(change["cllr"]) == pytest.approx(gain, abs=1e-5)
    assert float(change["cllr_high"]) < 0

    line = "--where system=NA --where system=new --rows system --cell '{targets}' --format tsv"
    assert task(f"ivtk format-table {line} results.tsv -").stdout == (
        "system\ttargets\nNA\t16\nnew\t16\n"
    )
    task.fails("ivtk format-table --where system=old results.tsv -", "results.tsv", "system=old")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("scores\tkey\tutt2cond\t20", "no test has the condition '20'"),
        ("scores\tkey\t\t5", "no utt2cond"),
        ("touch ran |\tkey", "never runs"),
    ],
)
def test_a_bad_manifest_row_is_named(task, row, cause):
    Path("manifest.tsv").write_text(f"scores\tkey\tutt2cond\tcondition\nscores\tkey\n{row}\n")
    task.fails("ivtk tabulate-results manifest.tsv results.tsv", "manifest.tsv: row 2", cause)
    assert not Path("results.tsv").exists()
    assert not Path("ran").exists()
