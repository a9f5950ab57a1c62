import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from ivtk.jobs.splitting import balance
from tests.helpers import wait_for

# Pastes its arguments into a shell line and ignores failures, as careless launchers do.
LAUNCHER = r"""#!/usr/bin/env bash
echo "$@" >>launched
while [[ $1 == --* ]]; do shift 2; done
range=${1#JOB=} log=$2; shift 2
for job in $(seq "${range%:*}" "${range#*:}"); do
  line="$* >$log 2>&1"; env -i PATH=/usr/bin:/bin bash -c "${line//JOB/$job}"
done
exit 0
"""


@pytest.fixture(params=["local", "./launch.sh"])
def runner(sh, request):
    Path("launch.sh").write_text(LAUNCHER)
    Path("launch.sh").chmod(0o755)
    return f"ivtk run-jobs --record-wait 0 --cmd {request.param}"


def test_shares_are_balanced_and_never_empty():
    sizes = {"long": 10, "a": 4, "b": 3, "c": 3}
    assert balance(sizes, 2) == [["long"], ["a", "b", "c"]]
    assert sorted(balance(dict.fromkeys("ab", 0), 5)) == [["a"], ["b"]]


def test_arguments_and_paths_stay_text(runner):
    text, folder = "$(touch x); `touch x` 'JOB\" | *", "my $(touch x) 'logs'"
    words = ["JOB=1:2", f"{folder}/JOB.log", "echo", text, "|", "cat", ">", f"{folder}/out JOB"]
    subprocess.run([*runner.split(), *words], check=True)
    assert Path(folder, "out 2").read_text() == text.replace("JOB", "2") + "\n"
    assert set(os.listdir()) <= {"launch.sh", "launched", folder}


def test_a_rerun_redoes_only_what_failed(sh, runner):
    line = f"{runner} --resume JOB=1:5 log/JOB bash -c 'echo JOB >>ran; cat ok.JOB'"
    sh("touch ok.1 ok.3")
    done = sh(line, check=False)
    assert done.returncode == 1
    assert "task 2: cat: ok.2" in done.stderr
    assert "task 2 failed with exit code 1 (also failed: 4, 5)" in done.stderr
    sh(f"touch ok.2 ok.4 ok.5; : >ran; {line}")
    assert sorted(Path("ran").read_text().split()) == ["2", "4", "5"]
    sh(f": >ran; {line.replace('cat', 'ls')}")
    assert len(Path("ran").read_text().split()) == 5


def test_a_killed_worker_is_named_with_its_signal(sh, runner):
    sh.fails(f"{runner} JOB=3:3 log bash -c 'kill -9 $$' '|' cat", "task 3", "signal 9 (SIGKILL)")


def test_a_launcher_that_runs_nothing_is_not_believed(sh):
    sh.fails("ivtk run-jobs --record-wait 0 --cmd true log true", "no completion record")


def test_local_jobs_share_the_cores(sh):
    sh("IVTK_THREADS=4 ivtk run-jobs JOB=1:2 log.JOB printenv IVTK_THREADS OPENBLAS_NUM_THREADS")
    assert Path("log.1").read_text().split()[-2:] == ["2", "1"]


def test_an_interrupt_ends_the_tasks_and_starts_no_more(sh):
    task = "echo $$ >pid.JOB.part; mv pid.JOB.part pid.JOB; exec sleep 60"
    words = ["--max-jobs-run=1", "JOB=1:2", "log.JOB", "bash", "-c", task]
    with subprocess.Popen(["ivtk", "run-jobs", *words]) as runner:
        wait_for(Path("pid.1").exists)
        sleeper = psutil.Process(int(Path("pid.1").read_text()))
        runner.send_signal(signal.SIGTERM)
    wait_for(lambda: not sleeper.is_running() or sleeper.status() == psutil.STATUS_ZOMBIE)
    assert runner.returncode == 128 + signal.SIGTERM
    assert not Path("pid.2").exists()
