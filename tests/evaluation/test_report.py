import base64
import json
from html.parser import HTMLParser
from pathlib import Path

AWKWARD = "<i>$x$ & |y"


class Page(HTMLParser):
    def __init__(self, name):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(name).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def download(self, name):
        [link] = (a["href"] for _, a in self.tags if a.get("download") == name)
        return base64.b64decode(link.partition(",")[2]).decode()


def test_a_full_report(task):
    Path("table.tsv").write_text(f"id\tn\n{AWKWARD}\t007\n")
    Path("conf.yaml").write_text(f"rank: 100 # {AWKWARD}\n")
    Path("figure.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg"><i/></svg>')
    task(
        f"ivtk make-report --title '{AWKWARD}' --note 'Synthetic {AWKWARD}' --name '{AWKWARD}' "
        "--name new --compare better --by utt2cond --quality SNR=utt2dur --spk-map utt2spk "
        "--table 'gender=m=table.tsv' --figure Mine=figure.svg --settings conf.yaml "
        "scores key report.html"
    )
    page = Page("report.html")
    assert not {"i", "script", "link", "svg"} & {tag for tag, _ in page.tags}
    addresses = [a[name] for _, a in page.tags for name in ("src", "href") if name in a]
    assert all(address.startswith(("data:", "#")) for address in addresses)
    assert {a["alt"] for tag, a in page.tags if tag == "img"} >= {
        *("DET curve", "Score distributions", "Tippett plot", "Normalised Bayes error"),
        *("EER by condition", "EER by SNR", "Mine"),
    }
    assert page.text.index(f"Synthetic {AWKWARD}") < page.text.index("Summary")
    for phrase in (f"rank: 100 # {AWKWARD}", "of the 12 speakers", "numpy", "Cprimary"):
        assert phrase in page.text

    assert page.download("gender-m.tsv") == Path("table.tsv").read_text()
    assert r"\<i\>\$x\$ \& \|y" in page.download("gender-m.md")
    eer = json.loads(task("ivtk compute-metrics --json scores key").stdout)["eer"]
    assert f"EER (%)\t{100 * eer:.2f} [" in page.download("all-trials.tsv")
    paired = page.download("paired-comparison-new-minus-i-x-y.tsv").splitlines()
    assert paired[1].startswith("EER (%)\t-")
    assert paired[1].endswith("\tnew")


def test_a_plain_key_and_conditions_without_targets(task):
    task("sed -E 's/(un)?known_//' key > plain")
    task("ivtk make-report --bootstrap 0 --by utt2spk scores plain report.html")
    page = Page("report.html")
    assert "Cprimary" not in page.text
    assert "s11\t-\t-\t-\t-\t0\t32\n" in page.download("scores-by-condition.tsv")


def test_bad_inclusions_leave_no_report(task):
    task.fails("ivtk make-report --figure A=key scores key report.html", "key", "PNG or SVG")
    task.fails("ivtk make-report --table table.tsv scores key report.html", "NAME=FILE")
    assert not Path("report.html").exists()
