"""The manual's examples run, and its links lead somewhere. Blocks marked `sh` need outside data."""

import re
import sys
from pathlib import Path

import pytest

from ivtk.cli import registry
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("recipes/*/README.md")]


def blocks(language, *pages):
    text = "".join((ROOT / "docs" / page).read_text() for page in pages)
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert found
    return "\n".join(found)


def test_shell_examples(sh, tiny):
    Path("corpus").symlink_to(tiny / "corpus")
    printed = sh("set -e\n" + blocks("bash", "your-data.md", "cluster.md")).stdout
    assert "kind: plda" in printed
    assert Path("report.html").exists()
    assert Path("next.extractor").exists()


def test_python_examples(sh, tiny):
    Path("corpus").symlink_to(tiny / "corpus")
    check = "assert llrs[is_target].mean() > llrs[~is_target].mean()"
    Path("examples.py").write_text(
        blocks("python", "python-api.md") + check + "\n" + blocks("python", "evaluation.md")
    )
    sh(f"'{sys.executable}' examples.py")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_the_options_of_every_example(page):
    text = page.read_text()
    for target in re.findall(r"\]\(([^)#:]+)[)#]", text):
        assert (page.parent / target).exists(), target
    lines = "".join(re.findall(r"^```(?:ba)?sh\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
    for line in re.split(r"[|\n]", lines.replace("\\\n", " ")):
        name, *words = line.strip().removeprefix("ivtk ").split() or [""]
        if name in registry.COMMANDS and name not in ("run-jobs", "run-recipe"):
            given = {word[2:].partition("=")[0] for word in words if word.startswith("--")}
            assert given <= {"help", *registry.load(name).options_by_name()}, line
