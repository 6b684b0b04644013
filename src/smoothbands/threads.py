"""Spread the independent steps of one large fit over a few cores. No result depends on how many."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_WORTHWHILE = 100_000  # rows; with fewer, a step ends before a thread has started
_MOST_THREADS = 4
_alone = ContextVar("alone", default=False)


def available(rows: int) -> int:
    """How many threads to use on data of this size. OMP_NUM_THREADS limits it, as it does for NumPy."""
    if rows < _WORTHWHILE or _alone.get():
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, _MOST_THREADS, int(limit) if limit.isdecimal() else cores))


def together(tasks: Sequence[Callable[[], Any]], rows: int) -> list[Any]:
    """The tasks' results, in order."""
    if len(tasks) < 2 or (threads := available(rows)) == 1:
        return [task() for task in tasks]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda task: task(), tasks))


@contextmanager
def one_thread() -> Iterator[None]:
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)
