"""Tasks as processes of this machine."""

import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from ivtk import parallel
from ivtk.jobs.tasks import JobArray, Resources, Task


def run_local(array: JobArray, resources: Resources) -> dict[int, int]:
    """Run the tasks, sharing the cores among them. Returns each script's exit status."""
    cores = parallel.thread_count()
    fitting = max(cores // (resources.num_threads or 1), 1)
    at_once = min(resources.max_jobs_run or fitting, len(array.tasks))
    for task in array.tasks:
        task.prepare(resources.num_threads or max(cores // at_once, 1))

    def run(task: Task) -> int:
        # Tasks inherit the recipe's lock, so that an orphan still keeps a second run out.
        return subprocess.call(["bash", task.script], close_fds=False)

    with ThreadPoolExecutor(at_once) as pool, ending_children():
        try:
            statuses = list(pool.map(run, array.tasks))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
    return {task.number: status for task, status in zip(array.tasks, statuses, strict=True)}


@contextmanager
def ending_children() -> Iterator[None]:
    """On an interrupt, end every process that this one started."""
    try:
        yield
    except BaseException:
        import psutil

        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.terminate()
        raise
