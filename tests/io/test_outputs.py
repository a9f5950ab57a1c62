"""Pipes, failures and kills, through the real program."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import load, save


@pytest.fixture(autouse=True)
def table(sh):
    save("ark:in.ark", {f"k{n}": np.full((100, 20), n, np.float32) for n in range(100)})


def files():
    return sorted(os.listdir())


@pytest.mark.parametrize("source", ["false |", "cat in.ark; exit 1 |", "false | cat |"])
def test_a_failed_producer_leaves_the_earlier_result(sh, source):
    Path("out.ark").write_text("earlier")
    sh.fails(f"copy-table 'ark:{source}' ark,scp:out.ark,out.scp", "exited with status 1")
    assert files() == ["in.ark", "out.ark"]
    assert Path("out.ark").read_text() == "earlier"


@pytest.mark.parametrize("consumer", ["false", "cat >/dev/null; exit 3"])
def test_a_failed_consumer_fails_the_command(sh, consumer):
    sh.fails(f"copy-table ark:in.ark 'ark:| {consumer}'", "exited with status")


def test_a_failure_travels_down_a_plain_pipeline(sh):
    line = "set +o pipefail; copy-table 'ark:cat in.ark; exit 1 |' ark:- | copy-table ark:- ark:out"
    sh.fails(line, "the command that wrote this table failed")
    assert files() == ["in.ark"]


def test_a_reader_that_leaves_ends_the_command_quietly(sh):
    done = sh("copy-table ark:in.ark ark:- | head -c 10", check=False)
    assert (done.returncode, done.stderr) == (128 + signal.SIGPIPE, "")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can widen a pipe")
def test_a_command_runs_a_record_ahead_of_its_reader(sh):
    save("ark:one.ark", {"k": np.ones((2000, 60), np.float32)})
    sh("""{ timeout -s KILL 20 copy-table ark:one.ark ark:-; echo $? >status; } |
        { until [ -s status ]; do sleep 0.05; done; cat >got; }""")
    assert Path("got").read_bytes() == Path("one.ark").read_bytes()


def test_links_and_fifos_are_written_through(sh):
    os.symlink("real.ark", "link.ark")
    os.mkfifo("fifo")
    sh("copy-table ark:in.ark ark:link.ark; cat fifo >got & copy-table ark:in.ark ark:fifo; wait")
    assert Path("link.ark").is_symlink()
    assert Path("fifo").is_fifo()
    assert Path("real.ark").read_bytes() == Path("got").read_bytes() == Path("in.ark").read_bytes()


def test_a_table_can_replace_its_own_input(sh):
    sh("copy-table ark:in.ark ark,t:in.ark")
    assert len(load("ark:in.ark")) == 100


def test_an_scp_never_outlives_its_archive(sh):
    sh("copy-table ark:in.ark ark,scp:out.ark,out.scp")
    sh("sort -r out.scp >other.scp; copy-table ark:in.ark ark:out.ark")
    assert files() == ["in.ark", "other.scp", "out.ark", "out.scp"]  # both are still right
    assert "out.scp" in sh("copy-table ark:in.ark ark,t:out.ark").stderr
    assert files() == ["in.ark", "other.scp.stale", "out.ark", "out.scp.stale"]


def test_odd_output_names(sh):
    sh("compute-durations ark:in.ark ark,t:utt2dur 2>&-")
    assert files() == ["in.ark", "utt2dur"]
    for name in ("''", "in.ark:5", "scp:list"):
        sh.fails(f"compute-durations ark:in.ark {name}", "give")


def test_a_full_disk_loses_nothing(sh):
    sh("copy-table ark:in.ark ark,scp:out.ark,out.scp")
    sh.fails(
        "ulimit -f 100; copy-table ark:in.ark ark,t,scp:out.ark,out.scp", "cannot write out.ark"
    )
    assert files() == ["in.ark", "out.ark", "out.scp"]
    assert len(load("scp:out.scp")) == 100


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_killed_writer_leaves_nothing_that_looks_complete(sh, number):
    writer = subprocess.Popen(
        ["copy-table", "ark:-", "ark,scp:out.ark,out.scp"],
        stdin=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with writer:
        writer.stdin.write(Path("in.ark").read_bytes())
        writer.stdin.flush()
        time.sleep(0.1)
        sh.fails("copy-table ark:in.ark ark:out.ark", "already being written")
        writer.send_signal(number)
        assert writer.wait() != 0
    assert [name for name in files() if not name.startswith(".")] == ["in.ark"]
    sh("copy-table ark:in.ark ark,scp:out.ark,out.scp")
    assert files() == ["in.ark", "out.ark", "out.scp"]
