"""Timing shell lines, and making their inputs."""

import os
import subprocess
import sys
import sysconfig
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ivtk.arrays import Array
from ivtk.io.outputs import Outputs
from ivtk.io.table_writer import TableWriter
from ivtk.parallel import BLAS_THREAD_VARIABLES

ALL_CORES = sorted(os.sched_getaffinity(0))
# Set on some build machines, these make OpenBLAS use slower kernels. Neither side gets them.
_SLOWING_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
_PRODUCT_RATE = """
import time, numpy as np
a = np.ones((2048, 2048), np.float32)
def once(): start = time.perf_counter(); a @ a; return time.perf_counter() - start
print(2 * 2048**3 / min(once() for _ in range(8)))
"""
# A child's peak memory starts at its parent's, so a small process stands between.
_MEASURE = """
import os, resource, sys, time
start = time.perf_counter()
status = os.spawnlp(os.P_WAIT, "bash", "bash", "-eo", "pipefail", "-c", sys.argv[1])
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest process


def environment(cores: int) -> dict[str, str]:
    dropped = (*_SLOWING_VARIABLES, *BLAS_THREAD_VARIABLES)
    kept = {name: value for name, value in os.environ.items() if name not in dropped}
    return kept | {
        "PATH": sysconfig.get_path("scripts") + os.pathsep + kept["PATH"],
        "OPENBLAS_NUM_THREADS": "1",
        "IVTK_THREADS": str(cores),
        "CORES": str(cores),
        "LC_ALL": "C",
    }


def measure(line: str, cores: int = len(ALL_CORES), budget: float = 0) -> Cost:
    """The fastest of up to five runs, repeated for as long as `budget` seconds allow."""
    costs: list[Cost] = []
    started = time.monotonic()
    while not costs or (len(costs) < 5 and time.monotonic() - started < budget):
        os.sync()  # or this run would pay for writing out the last one's files
        with open("log", "a") as log:
            done = subprocess.run(
                [sys.executable, "-S", "-c", _MEASURE, f"{{ {line}\n}} >&2"],
                env=environment(cores),
                stdout=subprocess.PIPE,
                stderr=log,
                preexec_fn=lambda: os.sched_setaffinity(0, ALL_CORES[:cores]),
            )
        if done.returncode:
            sys.exit(f"this line failed; see {Path('log').absolute()}:\n{line}")
        seconds, kilobytes = map(float, done.stdout.split())
        costs.append(Cost(seconds, kilobytes / 1024))
    return min(costs)


def output_of(line: str) -> str:
    return subprocess.check_output(
        ["bash", "-eo", "pipefail", "-c", line],
        env=environment(len(ALL_CORES)),
        text=True,
        stderr=subprocess.DEVNULL,
    )


def product_rate() -> float:
    """Operations a second of a large float32 product on one core."""
    return float(subprocess.check_output([sys.executable, "-c", _PRODUCT_RATE], env=environment(1)))


def save(wspecifier: str, records: Iterable[tuple[str, Array]]) -> None:
    with Outputs() as outputs:
        writer = TableWriter(outputs, wspecifier)
        for key, array in records:
            writer.write(key, array)


def save_embeddings(name: str, speakers: Array, dim: int, seed: int = 0) -> None:
    """Synthetic vectors of these speakers, as NAME.ark, NAME.scp and NAME.utt2spk."""
    centres = np.random.default_rng(0).normal(0, 0.5, (speakers.max() + 1, dim))
    noise = np.random.default_rng([1, seed]).normal(size=(len(speakers), dim))
    keys = [f"{name}{number:06d}" for number in range(len(speakers))]
    vectors = (centres[speakers] + noise).astype(np.float32)
    save(f"ark,scp:{name}.ark,{name}.scp", zip(keys, vectors, strict=True))
    lines = (f"{key} s{speaker:05d}\n" for key, speaker in zip(keys, speakers, strict=True))
    Path(f"{name}.utt2spk").write_text("".join(lines))


def show(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def show_header(*cells: str) -> None:
    print()
    show(*cells)
    print("|" + "---|" * len(cells))


def enter(work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    os.chdir(work)
