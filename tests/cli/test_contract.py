"""What every command of the registry must do."""

import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import soundfile

from ivtk import __version__
from ivtk.cli import registry
from ivtk.cli.reference import reference
from tests.conftest import Shell, need
from tests.helpers import ROOT, write_map, write_miniature_sre12

# These need a network, a trained system or minutes, and have tests of their own.
TESTED_ELSEWHERE = {"demo", "download-librispeech", "verify", "identify", "pack-system"}
RUNNABLE = [name for name in registry.COMMANDS if name not in TESTED_ELSEWHERE]
WRITE_NO_RESULT = {"run-jobs", "run-recipe", "lock-folder", "validate-data", "join-audio"}
PROGRAMS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
STREAMING = [
    name
    for name in RUNNABLE
    if re.search(r"(ark|scp):\S+\.(ark|scp) ", registry.load(name).example)
]

SETUP = """set -e; ivtk make-protocol --min-duration 1 corpus task; cp -r task/dev/enroll data
ivtk combine-data task/dev/test data data; ivtk make-data --flat noise/train n; cp n/wav.scp noise.scp
cp data/wav.scp .; compute-mfcc scp:wav.scp ark:feats.ark; detect-speech ark:feats.ark ark:marks.ark
train-ubm --num-gauss 4 ark:feats.ark ubm; acc-ubm ubm ark:feats.ark ubm.acc; ivtk export-kaldi ubm final.dubm
truncate-feats --duration 2 --max-cuts 3 --cut2utt cut2utt --cut2dur cut2dur ark:feats.ark ark:cuts.ark
acc-stats ubm 'ark:cat feats.ark cuts.ark |' ark:stats.ark
train-ivector --ivector-dim 6 --num-iters 1 ubm ark:stats.ark extractor
acc-extractor extractor ark:stats.ark extractor.acc; extract-ivector extractor ark:stats.ark ark:ivectors.ark
cp data/utt2spk data/utt2dur .; cp task/dev/enroll/spk2utt .; cp task/dev/trials key; cut -d' ' -f1,2 key >trials
train-plda ark:ivectors.ark utt2spk plda; train-transform ark:ivectors.ark transform
estimate-dur-cov ark:ivectors.ark cut2utt covariance
score-plda --enroll-map spk2utt plda ark:ivectors.ark ark:ivectors.ark trials scores; cp scores other.scores
calibrate-linear scores key calibration; cp cut2utt cut2test
ivtk train-nap --rank 2 ark:ivectors.ark utt2spk nap; ivtk train-four-cov ark:ivectors.ark utt2spk ark:ivectors.ark utt2spk four-cov
compute-signature scp:wav.scp ark:marks.ark ark:signatures.ark
train-discount --enroll-map spk2utt ark:signatures.ark ark:signatures.ark ark:signatures.ark key discount
ivtk extract-supervector ubm ark:stats.ark ark:supervectors.ark; ivtk train-nap --rank 2 ark:supervectors.ark utt2spk supervector.nap
"""


@pytest.fixture(scope="module")
def workshop(tmp_path_factory, tiny):
    """A folder with every file that the examples name."""
    folder = tmp_path_factory.mktemp("workshop")
    for name in ("corpus", "noise"):
        (folder / name).symlink_to(tiny / name)
    Shell()(SETUP, cwd=folder)
    speakers = dict(line.split() for line in (folder / "utt2spk").read_text().splitlines())
    genders = {name: "m" if "devm" in name else "f" for name in [*speakers, *speakers.values()]}
    write_map(folder / "utt2cond", genders)
    write_map(folder / "utt2dur", {name: 5 if g == "m" else 9 for name, g in genders.items()})
    for name in ("a.wav", "b.wav"):
        soundfile.write(folder / name, np.sin(np.arange(8000)) / 2, 8000)
    for name, text in {
        "manifest.tsv": "system\tscores\tkey\nours\tscores\tkey\n",
        "results.tsv": "system\tduration\teer\nours\t5\t0.1\n",
        "phones.tsv": "recording\tduration\tphone\tcount\nr\t2\tAA\t1\nr\tfull\tAA\t3\n",
        "phones.ctm": "r 1 0 1.5 AA\nr 1 1.5 1.5 B\n",
        "settings.yaml": "train-ubm: {num-gauss: 8}\n",
        "voices.yaml": "{seed: 0, rate: 8000, noise-seconds: 1, parts: {train: {speakers: 1, sessions: 1, seconds: 1}}}",
    }.items():
        (folder / name).write_text(text)
    write_miniature_sre12(tiny / "corpus/eval", folder / "nist")
    index = [line.split(",") for line in (folder / "nist/index.ndx").read_text().splitlines()]
    (folder / "nist/scores").write_text(
        "".join(f"{m} {Path(p).stem}-{s} 1.5\n" for m, p, s in index)
    )
    return folder


@pytest.fixture
def files(sh, workshop):
    shutil.copytree(workshop, ".", symlinks=True, dirs_exist_ok=True)


@pytest.mark.parametrize("name", RUNNABLE)
def test_the_example_works_and_ends_with_counts(sh, files, name):
    if name == "decode-phones":
        need(find_spec("pocketsphinx"), "the phones extra is not installed")
        write_map("wav.scp", {"a": "a.wav"})
    done = sh(f"ivtk {name} {registry.load(name).example}")
    if name != "run-recipe":
        assert re.fullmatch(
            rf"{name}: read \d+, wrote \d+, skipped \d+", done.stderr.splitlines()[-1]
        )


@pytest.mark.parametrize("name", STREAMING)
def test_an_empty_or_cut_table_fails_in_one_line_and_writes_nothing(sh, files, name):
    example = registry.load(name).example
    kind, table = re.search(r"(ark|scp):(\S+\.(?:ark|scp)) ", example).groups()
    before = {path for path in Path().rglob("*") if path.is_file()}
    source = f"head -c 30 {table} |" if len(name) % 2 else "true |"
    done = sh(
        f"ivtk {name} {example.replace(f'{kind}:{table}', shlex.quote(f'{kind}:{source}'), 1)}",
        check=False,
    )
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith(f"{name}: error: ")
    assert {path for path in Path().rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("name", sorted(set(RUNNABLE) - WRITE_NO_RESULT))
def test_a_full_disk_changes_no_file(sh, files, name):
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    done = sh(f"ulimit -f 0; ivtk {name} {registry.load(name).example}", check=False)
    assert done.returncode == 1 or done.stdout
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


def test_help_lists_every_command_and_imports_nothing_heavy(sh):
    done = sh(f"{shlex.quote(sys.executable)} -X importtime -m ivtk --help")
    assert all(f"  {name} " in done.stdout for name in registry.COMMANDS)
    assert "numpy" not in done.stderr
    assert sh("ivtk --version").stdout == f"ivtk {__version__}\n"


def test_loading_the_commands_leaves_slow_libraries_alone():
    code = "import sys; from ivtk.cli import registry as r; [*map(r.load, r.COMMANDS)]; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"scipy", "numba", "polars", "matplotlib"}


def test_mistakes_get_one_line(sh):
    sh.fails("ivtk trian-plda", "did you mean train-plda")
    sh.fails("train-ubm --num-gaus 2 ark:a b", "--num-gauss")
    assert sh("train-ubm ark:a", check=False).returncode == 2


def test_shell_completion(sh):
    line = "COMP_WORDS='ivtk score-p' COMP_CWORD=1 _IVTK_COMPLETE=bash_complete ivtk"
    assert sh(line).stdout == "plain,score-plda\n"


def test_bare_programs_are_commands_and_clash_with_none_of_kaldis(kaldi):
    assert set(PROGRAMS) - {"ivtk"} <= set(registry.COMMANDS)
    assert not set(PROGRAMS) & {
        path.name for path in Path(shutil.which("copy-matrix")).parent.iterdir()
    }


def test_the_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text() == reference(), "run make docs"
