"""Tasks as Slurm job arrays. sbatch's own status says nothing of them, so it is not waited on."""

import getpass
import os
import shlex
import subprocess
import time

from ivtk.errors import IvtkError
from ivtk.jobs.tasks import JobArray, Resources, Task

_MOST_PER_ARRAY = 1000  # Slurm's default MaxArraySize is 1001
_LONGEST_PAUSE = 15.0
_MOST_SECONDS_UNREACHABLE = 600


def run_slurm(array: JobArray, resources: Resources) -> None:
    ours = [f"--name={array.name}", f"--user={getpass.getuser()}"]
    if _call("squeue", "--noheader", *ours):
        # A run that was killed outright left these behind. They would write the same files.
        _call("scancel", *ours)
        _wait(ours, [])
    for start in range(0, len(array.tasks), _MOST_PER_ARRAY):
        tasks = array.tasks[start : start + _MOST_PER_ARRAY]
        try:
            _submit(array, tasks, resources)
            _wait(ours, tasks)
        except BaseException:
            subprocess.call(["scancel", *ours])
            raise


def _submit(array: JobArray, tasks: list[Task], resources: Resources) -> None:
    for task in tasks:
        task.prepare(resources.num_threads or 1)
    stems = shlex.join(task.stem.name for task in tasks)
    script = (
        f"#!/usr/bin/env bash\nstems=({stems})\nstem=${{stems[SLURM_ARRAY_TASK_ID]}}\n"
        'exec bash "$stem.sh"\n'
    )
    # Slurm reports a time limit or a cancellation in its own output file.
    for index, task in enumerate(tasks):
        task.launcher_log.symlink_to(f"{array.name}.slurm{index}")
    # Slurm expands % anywhere in that path, and cannot name one with a backslash.
    pattern = str(array.folder / array.name).replace("%", "%%")
    cap = f"%{resources.max_jobs_run}" if resources.max_jobs_run else ""
    options = {
        "job-name": array.name,
        "array": f"0-{len(tasks) - 1}{cap}",
        "chdir": array.folder,
        "output": os.devnull if "\\" in pattern else f"{pattern}.slurm%a",
        "open-mode": "truncate",
        "cpus-per-task": resources.num_threads or 1,
        "mem": resources.mem,
        "time": resources.time,
        "partition": resources.partition,
        "account": resources.account,
    }
    given = [f"--{name}={value}" for name, value in options.items() if value is not None]
    _call("sbatch", "--parsable", *given, script=script)


def _wait(ours: list[str], tasks: list[Task]) -> None:
    started = answered = time.monotonic()
    while not (tasks and all(task.status() is not None for task in tasks)):
        try:
            if not _call("squeue", "--noheader", *ours):
                return
            answered = time.monotonic()
        except IvtkError:
            if time.monotonic() - answered > _MOST_SECONDS_UNREACHABLE:
                raise
        time.sleep(min(0.2 + (time.monotonic() - started) / 20, _LONGEST_PAUSE))


def _call(*words: str, script: str = "") -> str:
    try:
        done = subprocess.run(words, input=os.fsencode(script), capture_output=True)
    except FileNotFoundError:
        raise IvtkError(f"{words[0]} is not on PATH; use a Slurm host, or --cmd local") from None
    if done.returncode != 0:
        reason = " ".join(done.stderr.decode(errors="replace").split())
        raise IvtkError(f"{words[0]} failed: {reason}; check the Slurm settings")
    return done.stdout.decode(errors="replace").strip()
