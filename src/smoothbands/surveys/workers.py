"""Run a recipe over a stream of groups, in order, with only a few batches in memory at a time."""

import numbers
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from smoothbands.base import InputError, optional_import
from smoothbands.surveys.features import Recipe, Row

# About 0.1 s of work: enough to hide the cost of sending it, and little to lose or to wait for at the end.
_BATCH_GROUPS = 8
_BATCH_ROWS = 100_000
_AHEAD = 4  # batches for each worker

Keyed = tuple[Any, Any]


def run_locally(recipe: Recipe, groups: Iterable[Keyed], n_jobs: int) -> Iterator[list[tuple[Any, Row]]]:
    from joblib import Parallel, delayed, effective_n_jobs

    if not isinstance(n_jobs, numbers.Integral) or not n_jobs or n_jobs > 1024:
        raise InputError(f"n_jobs is {n_jobs!r}. Give the number of processes, or -1 for one on each core.")
    batches, workers = _batches(groups), effective_n_jobs(n_jobs)
    first = list(islice(batches, 3))
    if workers == 1 or len(first) < 3:  # Starting workers would take longer than the work.
        return (_work(recipe, batch) for batch in chain(first, batches))
    parallel = Parallel(
        workers, return_as="generator", batch_size=1, pre_dispatch=_AHEAD * workers, initializer=_follow_parent
    )
    return parallel(delayed(_work)(recipe, batch) for batch in chain(first, batches))


def run_on_cluster(recipe: Recipe, groups: Iterable[Keyed], address: str) -> Iterator[list[tuple[Any, Row]]]:
    """Dask runs a batch again if the worker that had it is lost."""
    distributed = optional_import("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}. Check the address.") from None

    def collect(batch: list[Keyed], future: Any) -> list[tuple[Any, Row]]:
        """A batch that keeps killing workers is tried a group at a time, so that only the culprit fails."""
        try:
            return future.result()
        except distributed.KilledWorker:
            if len(batch) == 1:
                return [(batch[0][0], dict.fromkeys(recipe.schema) | {"error": "The fit killed its workers."})]
            return [collect([one], client.submit(_work, recipe, [one], pure=False))[0] for one in batch]

    with client:
        pending: deque[Any] = deque()
        for batch in _batches(groups):
            pending.append((batch, client.submit(_work, recipe, batch, pure=False)))
            if len(pending) > _AHEAD * max(sum(client.nthreads().values()), 1):
                yield collect(*pending.popleft())
        while pending:
            yield collect(*pending.popleft())


def _batches(groups: Iterable[Keyed]) -> Iterator[list[Keyed]]:
    batch: list[Keyed] = []
    rows = 0
    for key, group in groups:
        batch.append((key, group))
        rows += 0 if callable(group) else len(group["x"])
        if len(batch) == _BATCH_GROUPS or rows >= _BATCH_ROWS:
            yield batch
            batch, rows = [], 0
    if batch:
        yield batch


def _work(recipe: Recipe, batch: list[Keyed]) -> list[tuple[Any, Row]]:
    keys, groups = zip(*batch, strict=True)
    return list(zip(keys, recipe.rows(list(groups)), strict=True))


def _follow_parent() -> None:
    """A worker whose parent was killed would otherwise wait for ever."""
    import os
    import threading
    import time

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, args=(os.getppid(),), daemon=True).start()


def with_progress(
    results: Iterator[list[Any]], total: int, done: int = 0, shown: bool | None = None
) -> Iterator[list[Any]]:
    """By default the bar shows on a terminal or in a notebook."""
    if not (shown or (shown is None and (sys.stderr.isatty() or "ipykernel" in sys.modules))):
        yield from results
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as bar:
        task = bar.add_task("Fitting", total=total, completed=done)
        for batch in results:
            yield batch
            bar.advance(task, len(batch))
