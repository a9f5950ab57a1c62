"""Threads. NumPy releases the GIL, so whole blocks of work run side by side on one-thread BLAS.

That also spreads the element-wise steps between the matrix products, which BLAS threads cannot.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import chain, islice
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")

BLAS_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
_MOST_DEFAULT_THREADS = 16
_worker = threading.local()


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_count() -> int:
    """IVTK_THREADS, else the user's cap on BLAS threads, else the cores that we may run on."""
    for variable in ("IVTK_THREADS", *BLAS_THREAD_VARIABLES):
        value = os.environ.get(variable, "")
        if value.isdecimal() and int(value) > 0:
            return int(value)
    return min(usable_cores(), _MOST_DEFAULT_THREADS)


def thread_environment(threads: int) -> dict[str, str]:
    """Variables that give a process `threads` workers, each with one-thread BLAS."""
    return {"IVTK_THREADS": str(threads)} | dict.fromkeys(BLAS_THREAD_VARIABLES, "1")


def _one_blas_thread() -> AbstractContextManager[object]:
    if all(os.environ.get(variable) == "1" for variable in BLAS_THREAD_VARIABLES):
        return nullcontext()  # as in every command; finding the libraries takes milliseconds
    from threadpoolctl import threadpool_limits

    limits: AbstractContextManager[object] = threadpool_limits(1, user_api="blas")
    return limits


def ordered_map(function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """map() on all threads, holding only a few items at a time. Inside a worker it is map()."""
    threads = 1 if getattr(_worker, "busy", False) else thread_count()
    remaining = iter(items)
    start = list(islice(remaining, min(threads, 2)))
    alone = len(start) < 2
    items = chain(iter(start), remaining)
    del start  # or these items would be held to the end
    if alone:
        yield from map(function, items)
        return

    from concurrent.futures import Future, ThreadPoolExecutor

    pending: deque[Future[U]] = deque()
    with _one_blas_thread():
        pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_worker, "busy", True))
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > 2 * threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def for_each(function: Callable[[T], object], items: Iterable[T]) -> None:
    """Call `function` on every item, on all threads, for its effect."""
    deque(ordered_map(function, items), maxlen=0)


def batched(items: Iterable[T], size_of: Callable[[T], float], size: float) -> Iterator[list[T]]:
    """Consecutive items in lists whose sizes add up to about `size`."""
    batch: list[T] = []
    filled = 0.0
    for item in items:
        batch.append(item)
        filled += size_of(item)
        if filled >= size:
            yield batch
            batch, filled = [], 0.0
    if batch:
        yield batch
