"""Spread the independent steps of one large fit over a few cores. No result depends on how many."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any

import numpy as np

_WORTHWHILE = 100_000  # rows; with fewer, a step ends before a thread has started
_MOST_THREADS = 4
_PART = 1 << 16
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
    results, waiting = [None] * len(tasks), iter(range(len(tasks)))

    def work() -> None:
        for k in waiting:
            results[k] = tasks[k]()

    # The caller works too: waking a thread takes as long as a small task.
    helpers = [_pool(os.getpid()).submit(work) for _ in range(min(threads, len(tasks)) - 1)]
    try:
        work()
    finally:
        deque(waiting, maxlen=0)  # After an error, no more tasks start.
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return results


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a fork leaves the threads behind."""
    return ThreadPoolExecutor(_MOST_THREADS - 1, "smoothbands")


def in_parts(work: Callable[[slice], Any], rows: int) -> list[Any]:
    """The results of `work` on consecutive stretches of the rows, whose temporary arrays stay in the cache."""
    return together([partial(work, slice(start, min(start + _PART, rows))) for start in range(0, rows, _PART)], rows)


def filled(work: Callable[[slice], Any], rows: int) -> Any:
    """One array, of which `work` gives each stretch."""
    if rows <= _PART:
        return work(slice(0, rows))
    result = np.empty(rows, work(slice(0, 1)).dtype)
    in_parts(lambda part: result.__setitem__(part, work(part)), rows)
    return result


@contextmanager
def one_thread() -> Iterator[None]:
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)
