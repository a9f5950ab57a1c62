"""Tasks through a site's own launcher, such as Kaldi's queue.pl."""

import itertools
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ivtk.errors import IvtkError
from ivtk.jobs.local import ending_children
from ivtk.jobs.tasks import JobArray, Resources


def run_launcher(launcher: str, array: JobArray, resources: Resources, folder: Path) -> None:
    """`folder` is where the launcher starts, and finds its path.sh and conf/."""
    try:
        words = shlex.split(launcher)
    except ValueError as error:
        raise IvtkError(f"--cmd {launcher}: {error}; fix its quoting") from None
    for name in ("mem", "num_threads", "max_jobs_run"):
        if (value := getattr(resources, name)) is not None:
            words += [f"--{name.replace('_', '-')}", str(value)]
    for task in array.tasks:
        task.prepare(resources.num_threads or 1)
    # A launcher takes only a range, and a rerun may have gaps.
    numbered = enumerate(task.number for task in array.tasks)
    runs = [[n for _, n in run] for _, run in itertools.groupby(numbered, lambda p: p[1] - p[0])]
    with _plain_path(array, folder) as scripts, ending_children():
        stem = f"{scripts}/{array.name}.JOB"
        try:
            started = [
                subprocess.Popen(
                    [*words, f"JOB={run[0]}:{run[-1]}", f"{stem}.out", "bash", f"{stem}.sh"],
                    cwd=folder,
                    close_fds=False,
                )
                for run in runs
            ]
        except OSError as error:
            raise IvtkError(
                f"cannot start the launcher '{launcher}': {error.strerror}; "
                "set --cmd to local, slurm or a program such as queue.pl"
            ) from None
        for process in started:
            process.wait()


@contextmanager
def _plain_path(array: JobArray, folder: Path) -> Iterator[str]:
    """The scripts' folder under a name with nothing for the launcher's shell to misread."""
    path = str(array.folder)
    if shlex.quote(path) == path and "JOB" not in path:
        yield path
        return
    link = folder / f".{array.name}"
    link.unlink(missing_ok=True)
    link.symlink_to(path)
    try:
        yield link.name
    finally:
        link.unlink()
