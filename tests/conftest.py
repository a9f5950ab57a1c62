import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

# The programs of this environment come first, whether or not it is activated.
os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]


class Shell:
    """Runs command lines as a user would type them, in the test's own folder."""

    def __call__(self, line, check=True, **options):
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", line],
            capture_output=True,
            text=True,
            errors="replace",
            stdin=subprocess.DEVNULL,
            timeout=240,
            **options,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert not check or done.returncode == 0, done.stderr
        return done

    def fails(self, line, *phrases):
        """The line must fail, with every phrase in the last line of its messages."""
        done = self(line, check=False)
        assert done.returncode != 0, done.stderr
        message = done.stderr.splitlines()[-1]
        assert all(phrase in message for phrase in phrases), done.stderr
        return message


@pytest.fixture
def sh(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Shell()


def need(present, reason):
    """Skip for want of an outside resource, except in CI, which must have them all."""
    if not present:
        (pytest.fail if os.environ.get("IVTK_REQUIRE_ALL") else pytest.skip)(reason)


@pytest.fixture
def kaldi():
    need(shutil.which("copy-matrix"), "Kaldi's programs are not on PATH")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("IVTK_TEST_DATA")
    need(folder, "IVTK_TEST_DATA does not name the folder of real speech and Kaldi files")
    return Path(folder).resolve()


TINY_VOICES = """\
seed: 1
rate: 8000
noise-seconds: 3
parts:
  train: {speakers: 4, sessions: 2, seconds: 12}
  dev: {speakers: 4, sessions: 2, seconds: 12}
  eval: {speakers: 4, sessions: 2, seconds: 12}
"""
TINY_SIZES = """\
train-ubm: {num-gauss: 8, num-frames: 10000}
split-feats: {duration: 2}
init-extractor: {ivector-dim: 12}
tabulate-results: {bootstrap: 20}
make-report: {bootstrap: 20}
"""
TINY_SRE = """\
recipe: {min-duration: 10, extractor-passes: 2, enhance: false}
truncate-feats.train: {duration: [2, 4]}
truncate-feats.test: {duration: [2, 4]}
"""
TINY_MULTICONDITION = """\
recipe: {extractor-passes: 2}
prepare-task: {train-piece: 6, enroll-piece: 4, test-piece: 4}
"""


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A folder with ten minutes of synthetic voices, noise, and settings to match."""
    folder = tmp_path_factory.mktemp("tiny")
    (folder / "voices.yaml").write_text(TINY_VOICES)
    (folder / "sre.yaml").write_text(TINY_SIZES + TINY_SRE)
    (folder / "multicondition.yaml").write_text(TINY_SIZES + TINY_MULTICONDITION)
    Shell()("ivtk make-demo-corpus --definition voices.yaml .", cwd=folder)
    return folder
