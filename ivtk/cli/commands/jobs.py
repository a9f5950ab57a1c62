"""Running job arrays."""

import os
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from ivtk.cli.command import COUNT, command, flag
from ivtk.cli.run import Run
from ivtk.errors import IvtkError, some_of
from ivtk.jobs.launcher import run_launcher
from ivtk.jobs.local import run_local
from ivtk.jobs.slurm import run_slurm
from ivtk.jobs.tasks import JobArray, Resources, Task


@command("JOB=1:2 log/hello.JOB.log echo task JOB", allow_interspersed_args=False)
@click.option("--cmd", default="local", help="local, slurm, or a launcher such as 'queue.pl -q a'.")
@flag("--resume", "Skip tasks that have recorded a success with the same command.")
@click.option("--mem", "--memory", help="Memory for each task, such as 4G.")
@click.option("--num-threads", "--threads", type=COUNT, help="Threads for each task.")
@click.option("--max-jobs-run", type=COUNT, help="Most tasks at a time.")
@click.option("--time", help="Slurm's time limit, such as 2:00:00.")
@click.option("--partition", help="Slurm's partition.")
@click.option("--account", help="Slurm's account.")
@click.option("--launch-dir", default=".", help="Folder in which a launcher is started.")
@click.option(
    "--record-wait",
    type=click.IntRange(min=0),
    default=10,
    help="Seconds that a shared file system may take to show a task's record.",
)
@click.argument("words", nargs=-1, required=True, metavar="[JOB=1:N] LOG COMMAND...")
def run_jobs(
    run: Run,
    cmd: str,
    resume: bool,
    launch_dir: str,
    record_wait: int,
    words: list[str],
    **resources: Any,
) -> None:
    """Run a command once for each task, with JOB replaced by its number, as Kaldi's run.pl does.

    Each argument stays text, except a whole |, &&, ||, ;, <, >, >>, 2>, 2>> or 2>&1. A task has
    succeeded only if its own completion record says so.
    """
    array = JobArray.parse(words)
    run.read = len(array.tasks)
    array = replace(array, tasks=[t for t in array.tasks if not (resume and t.status() == 0)])
    run.written, run.skipped = len(array.tasks), run.read - len(array.tasks)
    if not array.tasks:
        return
    statuses: dict[int, int] = {}
    if cmd == "local":
        statuses = run_local(array, Resources(**resources))
    else:
        if cmd == "slurm":
            run_slurm(array, Resources(**resources))
        else:
            run_launcher(cmd, array, Resources(**resources), Path(launch_dir))
        _await_records(array, record_wait)
    if failed := [task for task in array.tasks if task.status() != 0]:
        _report(run, failed, statuses)


def _await_records(array: JobArray, seconds: int) -> None:
    deadline = time.monotonic() + seconds
    while any(task.status() is None for task in array.tasks) and time.monotonic() < deadline:
        time.sleep(0.5)
        os.listdir(array.folder)  # makes NFS look again


def _report(run: Run, failed: list[Task], statuses: dict[int, int]) -> None:
    task = failed[0]
    for line in task.log_tail():
        run.log(f"task {task.number}: {line}")
    others = [other.number for other in failed[1:]]
    raise IvtkError(
        f"task {task.number} {task.outcome(statuses.get(task.number))}"
        + (f" (also failed: {some_of(others)})" if others else "")
        + f"; see {task.log}, remove the cause and rerun"
    )
