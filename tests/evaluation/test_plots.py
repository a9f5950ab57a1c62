from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure

from ivtk.errors import IvtkError
from ivtk.evaluation import charts, data_plots, score_plots
from ivtk.evaluation.costs import Cost
from ivtk.evaluation.tables import Table
from ivtk.evaluation.tally import SortedScores
from ivtk.trials import Label

PHONES = "recording\tduration\tphone\tcount\n" + "".join(
    row.replace(" ", "\t") + "\n"
    for row in ["a full AA 9", "a full $B$ 3", "a 2 AA 1", "a 2 $B$ 0", "b 2 AA 1", "b 2 CH 1"]
)


def texts(svg):
    return {node.text for node in ElementTree.fromstring(svg).iterfind(".//{*}text")}


def system(targets, others):
    labels = np.repeat([Label.TARGET, Label.NONTARGET], [len(targets), len(others)])
    return SortedScores.of(np.r_[targets, others].astype(float), labels)


def test_the_det_curve_of_gaussian_scores_is_a_straight_line():
    rng, figure = np.random.default_rng(0), Figure()
    score_plots.det(figure, [("a", system(*rng.normal([[3], [0]], 1, (2, 50000))))], [Cost()])
    x, y = figure.axes[0].lines[1].get_data()
    middle = (x > -2.5) & (y > -2.5)
    assert middle.sum() > 20
    assert x[middle] + y[middle] == pytest.approx(-3, abs=0.08)


@pytest.mark.parametrize("plot", ["det", "distributions", "tippett", "bayes_error"])
def test_degenerate_scores_and_awkward_names(plot):
    systems = [("_a $\\x$ <b>", system([0, 0], [0])), ("声\x01", system([1000], [-1000]))]
    costs = {} if plot == "tippett" else {"costs": [Cost()]}
    draw = partial(getattr(score_plots, plot), systems=systems, **costs)
    assert {"_a $\\x$ <b>", "声 ", "$5 & $6"} <= texts(charts.render(draw, "svg", "$5 & $6"))


@pytest.mark.parametrize(("kind", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?")])
def test_images_are_repeatable(kind, start):
    draw = partial(data_plots.active_frames, frames=np.array([500.0]), frame_shift=10)
    image = charts.render(draw, kind)
    assert image.startswith(start)
    assert image == charts.render(draw, kind)


def test_phone_counts():
    header, *rows = (line.split("\t") for line in PHONES.splitlines())
    counts = data_plots.PhoneCounts.of(Table(header, rows))
    assert counts.unique() == {2: [1, 2], np.inf: [2]}
    assert counts.of_recording(None)[0] == "a"
    with pytest.raises(IvtkError, match="a full AA"):
        data_plots.PhoneCounts.of(Table(header, rows + rows[:1]))


@pytest.mark.parametrize(
    ("line", "labels"),
    [
        ("plot-det --name ours --compare better scores key", {"ours", "better"}),
        ("plot-tippett --by utt2cond scores key", {"5", "10"}),
        ("plot-error-by --quality s=utt2dur --num-ranges 2 scores key", {"2 to 3", "8 to 9"}),
        ("plot-phones phones.tsv", {"$B$", "2 s: 1 of 2 phones"}),
        ("plot-phones --figure unique phones.tsv", {"2", "full"}),
        ("plot-durations --frame-shift 20 utt2dur", {"100", "500"}),
    ],
)
def test_commands(task, line, labels):
    Path("phones.tsv").write_text(PHONES)
    task(f"ivtk {line} plot.svg")
    assert labels <= texts(Path("plot.svg").read_bytes())


def test_refusals(task):
    task.fails("ivtk plot-det scores key det.jpg", "det.jpg", ".png")
    task.fails("ivtk plot-det --by utt2spk scores key det.svg", "utt2spk", "not 12")
    task.fails("ivtk plot-error-by --by utt2spk scores key by.svg", "utt2spk", "s08")
    task.fails("echo 'a 0' | ivtk plot-durations - frames.svg", "key a", "above 0")
    assert not list(Path().glob("*.svg"))
