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
