"""Run independent jobs on this machine's cores or on a Dask cluster."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from typing import Any

from threadpoolctl import threadpool_limits

from vitalscape.errors import VitalscapeError

Run = Callable[[Callable[[Any, Any], Any], Iterable[Any]], Iterator[tuple[Any, Any]]]


def pool(shared: Any, workers: int | None = None, client: Any = None) -> AbstractContextManager[Run]:
    """Yield `run(function, jobs)`, which gives `(job, function(shared, job))` as each job finishes.

    Jobs are drawn lazily, a few ahead of the workers. Threads are enough on one machine because the
    kernels release the GIL. `client` is a Dask client or a scheduler's address; `shared` then travels to
    each worker once.
    """
    if not client:
        return _threads(shared, capacity(workers))
    return _cluster_module().pool(shared, client)


def capacity(workers: int | None = None, client: Any = None) -> int:
    """How many jobs run at once."""
    if client:
        with _cluster_module().connected(client) as live:
            return max(1, sum(live.nthreads().values()))
    if workers and (not isinstance(workers, int) or workers < 0):
        raise VitalscapeError(f"workers must be a positive whole number, not {workers!r}.")
    # A batch system or a container may grant fewer cores than the machine has.
    return workers or (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )


def _cluster_module() -> Any:
    try:
        from vitalscape import cluster
    except ImportError as error:
        raise VitalscapeError("A cluster needs Dask: pip install 'vitalscape[cluster]'.") from error
    return cluster


@contextmanager
def _threads(shared: Any, width: int) -> Iterator[Run]:
    executor = ThreadPoolExecutor(width)

    def run(function: Callable[[Any, Any], Any], jobs: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
        waiting = iter(jobs)
        running: dict[Any, Any] = {}
        while True:
            for job in islice(waiting, 2 * width - len(running)):
                running[executor.submit(function, shared, job)] = job
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()

    try:
        with threadpool_limits(1):
            yield run
    finally:
        executor.shutdown(wait=False, cancel_futures=True)  # so that Ctrl-C returns at once
