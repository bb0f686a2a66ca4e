"""Run independent jobs on this machine's cores or on a Dask cluster."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice
from typing import Any

from threadpoolctl import threadpool_limits

Run = Callable[[Callable[[Any, Any], Any], Iterable[Any]], Iterator[tuple[Any, Any]]]


@contextmanager
def pool(shared: Any, workers: int | None = None, client: Any = None) -> Iterator[Run]:
    """Yield `run(function, jobs)`, which gives `(job, function(shared, job))` as each job finishes.

    Jobs are drawn lazily, a few ahead of the workers. Threads are enough on one machine because the
    kernels release the GIL. With a Dask `client`, `shared` travels to each worker once.
    """
    if client is None:
        width = workers or os.cpu_count() or 1
        executor = ThreadPoolExecutor(width)
    else:
        width = sum(client.nthreads().values()) or 1
        executor = client.get_executor(pure=False)
        shared = client.scatter([shared], broadcast=True, hash=False)[0]

    def run(function: Callable[[Any, Any], Any], jobs: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
        waiting, running = iter(jobs), {}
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
        executor.shutdown(wait=False)
