import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.helpers import RECIPES, read_score_lines, wait_for

RUN = ["ivtk", "run-jobs", "--cmd", "slurm", "--record-wait", "1"]


def start(*words):
    return subprocess.Popen(
        words,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def queue(fields="%F"):
    return subprocess.check_output(["squeue", "--noheader", "--format", fields], text=True).split()


def writers_of(path):
    """Among the tasks of our own Slurm."""
    found = []
    for line in subprocess.getoutput("scontrol listpids").splitlines()[1:]:
        with suppress(psutil.Error, ValueError):
            process = psutil.Process(int(line.split()[0]))
            found += [process] * (str(path) in process.cmdline())
    return found


@pytest.fixture(autouse=True)
def empty_queue(sh):
    wait_for(lambda: not queue())


def test_a_recipe_on_four_jobs_survives_a_kill_and_matches_one_job(sh, tiny):
    recipe = f"{RECIPES}/sre/run.sh --size demo --config {tiny}/sre.yaml --corpus {tiny}/corpus"
    sh(f"{recipe} alone")
    Path("site.yaml").write_text("partition: debug\nmem: 500M\ntime: 10:00\nmax-jobs-run: 4\n")
    work = Path("a $b 'c' %j")
    cluster = [*recipe.split(), "--nj", "4", "--cmd", "slurm", "--cmd-config", "site.yaml", work]
    stuck = work / "extractor/all/split4/1.2.acc"
    with start(*cluster) as run:
        wait_for(lambda: stuck.parent.exists() or run.poll(), 200)
        os.mkfifo(stuck)  # holds task 2 of the second pass, until it is killed
        wait_for(lambda: len(list(stuck.parent.glob("log/q/*accumulate1*.status"))) == 3)
        wait_for(lambda: writers_of(stuck.relative_to(work)))[0].kill()
        assert "task 2 was killed by signal 9" in run.communicate()[1]
    assert run.returncode != 0
    stuck.unlink()
    logs = set(stuck.parent.glob("log/*.log")) - {stuck.parent / "log/accumulate1.2.log"}
    finished = {log: log.stat().st_mtime_ns for log in logs}
    subprocess.run(cluster, check=True)
    assert len(finished) == 4 + 4 + 1 + 3  # statistics, the first pass, and the rest of the second
    assert finished == {log: log.stat().st_mtime_ns for log in finished}
    ours, alone = (read_score_lines(Path(folder, "scores.eval")) for folder in (work, "alone"))
    assert ours.keys() == alone.keys()
    np.testing.assert_allclose([ours[t] for t in alone], list(alone.values()), atol=0.05, rtol=0.01)


def test_a_killed_task_is_named_and_only_it_is_redone():
    task = "echo JOB >>ran; [ JOB != 3 -o -e pid ] || { echo $$ >pid; exec sleep 60; }"
    words = [*RUN, "--resume", "JOB=1:4", "log/JOB", "bash", "-c", task]
    with start(*words) as run:
        os.kill(
            int(wait_for(lambda: Path("pid").exists() and Path("pid").read_text())), signal.SIGKILL
        )
        assert "task 3 was killed by signal 9" in run.communicate()[1]
    subprocess.run(words, check=True)
    assert sorted(Path("ran").read_text().split()) == ["1", "2", "3", "3", "4"]


def test_a_job_cancelled_while_pending_is_a_failure():
    with start(*RUN, "--partition", "closed", "JOB=1:2", "log/JOB", "true") as run:
        subprocess.run(["scancel", wait_for(queue)[0]], check=True)
        assert "task 1 left no completion record" in run.communicate()[1]
    assert run.returncode == 1


def test_settings_reach_slurm_and_an_interrupt_cancels():
    Path("site.yaml").write_text(
        "partition: closed\naccount: lab\ntime: 5:00\nmemory: 1G\nthreads: 2\n"
    )
    with start(
        *RUN, "--config", "site.yaml", "--max-jobs-run=3", "JOB=1:9", "log/JOB", "true"
    ) as run:
        assert wait_for(lambda: queue("%P %a %l %m %c %K")) == [
            "closed",
            "lab",
            "5:00",
            "1G",
            "2",
            "0-8%3",
        ]
        run.send_signal(signal.SIGINT)
        run.communicate()
    assert wait_for(lambda: not queue(), 10)


def test_a_rerun_cancels_what_a_killed_run_left_behind():
    with start(*RUN, "--partition", "closed", "log/one", "true") as run:
        wait_for(queue)
        run.kill()
    subprocess.run([*RUN, "log/one", "true"], check=True)
    assert "closed" not in queue("%P")


def test_a_refused_submission_gives_slurms_reason(sh):
    sh.fails("ivtk run-jobs --cmd slurm --partition nowhere log true", "sbatch failed", "partition")
