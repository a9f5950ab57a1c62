import pytest

from ivtk.errors import IvtkError
from ivtk.evaluation.conditions import Conditions
from ivtk.evaluation.tables import Table, fill
from ivtk.io.tsv import read_tsv
from ivtk.trials import Trials

RESULTS = Table(
    ["plda", "set", "duration", "eer"],
    [["full", "dev", "5", "0.125"], ["full", "dev", "10", "0.05"], ["cut", "dev", "5", "0.1"]],
)


def test_pivot_keeps_the_order_of_first_appearance():
    table = RESULTS.pivot(["plda"], ["set", "duration"], "{eer:pct}")
    assert table.as_tsv() == "plda\tdev 5\tdev 10\nfull\t12.50\t5.00\ncut\t10.00\t-\n"
    assert table.as_text("EER").splitlines() == [
        "EER",
        "plda  dev 5  dev 10",
        "full  12.50    5.00",
        "cut   10.00       -",
    ]


def test_pivot_never_hides_a_row():
    with pytest.raises(IvtkError, match="plda=full, set=dev"):
        RESULTS.pivot(["plda"], ["set"], "{eer}")


def test_formats():
    assert fill("{a} {a:.1f} {a:pct} {a:x10} {n:,d}", {"a": "0.034", "n": "1200"}) == (
        "0.034 0.0 3.40 0.34 1,200"
    )


@pytest.mark.parametrize(
    "template", ["{a.real}", "{a[0]}", "{a!r}", "{}", "{a:{a}}", "{a:999999999}", "{a", "{b:.1f}"]
)
def test_templates_take_plain_names_only(template):
    with pytest.raises(IvtkError):
        fill(template, {"a": "1", "b": "text"})


def test_cells_stay_text():
    table = Table(["min_dcf"], [["a|<b>*_c"], ["x\ty\nz"]])
    lines = table.as_markdown("[t](u)").splitlines()
    assert lines[0] == r"### \[t\](u)"
    assert [lines[i].strip("| ") for i in (2, 4, 5)] == ["min_dcf", r"a\|\<b\>\*\_c", "x y z"]
    assert table.as_tsv() == "min_dcf\na|<b>*_c\nx y z\n"


def test_tsv_files(tmp_path):
    path = tmp_path / "table.tsv"
    path.write_bytes('\ufeffa\tb\tc \r\n\r\n007\t"x y\tNA\r\n\t1e3\n'.encode())
    assert read_tsv(str(path)) == (["a", "b", "c"], [["007", '"x y', "NA"], ["", "1e3", ""]])
    for text, cause in [("a\n", "no rows"), ("a\ta\n1\n", "twice"), ("a\n1\t2\n", "line 2")]:
        path.write_text(text)
        with pytest.raises(IvtkError, match=cause):
            read_tsv(str(path))


def test_conditions_are_in_natural_order():
    names = ["full", "10", "5", "-5", "2.5"]
    conditions = Conditions.named(Trials.all_pairs(["m"], names), {name: name for name in names})
    assert conditions.names == ["-5", "2.5", "5", "10", "full"]


def test_ranges():
    assert Conditions.ranges(range(1, 11), 2).names == ["1 to 5", "6 to 10"]
    assert Conditions.ranges([15, 6, 6, 6, 6, 40], 5).of_test.tolist() == [1, 0, 0, 0, 0, 2]
    assert Conditions.ranges([1001, 1002], 5).names == ["1001", "1002"]
