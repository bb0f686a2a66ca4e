"""Run independent jobs on this machine's cores or on a Dask cluster."""

import os
import signal
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from itertools import islice
from multiprocessing import Pipe
from threading import Thread
from typing import Any

from threadpoolctl import threadpool_limits
lazy import joblib
lazy from joblib.externals.loky import ProcessPoolExecutor

from vitalscape.checks import whole_number
from vitalscape.errors import VitalscapeError

Run = Callable[[Callable[[Any, Any], Any], Iterable[Any]], Iterator[tuple[Any, Any]]]

# glibc would otherwise return each fit's arrays to the system, and fetch them again page by page.
KEEP_MEMORY = dict.fromkeys(["MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"], str(2**25))

_shared: Any = None  # set only in a worker process


def pool(
    shared: Any, workers: int | None = None, client: Any = None, processes: bool = False
) -> AbstractContextManager[Run]:
    """Yield `run(function, jobs)`, which gives `(job, function(shared, job))` as each job finishes.

    Jobs are drawn lazily, a few ahead of the workers. Threads start at once, and the kernels release the
    GIL. `processes` take a second or two to start, but also run the Python between kernels side by side.
    `client` is a Dask client or a scheduler's address. `shared` travels to each worker once.
    """
    if client:
        return _cluster_module().pool(shared, client)
    width = capacity(workers)
    return _processes(shared, width) if processes and width > 1 else _threads(shared, width)


def capacity(workers: int | None = None, client: Any = None) -> int:
    """How many jobs run at once."""
    if client:
        with _cluster_module().connected(client) as live:
            return max(1, sum(live.nthreads().values()))
    if workers:
        return whole_number(workers, "workers", 1)
    return joblib.cpu_count()  # no more than a batch system's share, or a container's quota


def _cluster_module() -> Any:
    try:
        from vitalscape import cluster
    except ImportError as error:
        raise VitalscapeError("A cluster needs Dask: pip install 'vitalscape[cluster]'.") from error
    return cluster


def _run(
    submit: Callable[..., Future], width: int, function: Callable[[Any, Any], Any], jobs: Iterable[Any]
) -> Iterator[tuple[Any, Any]]:
    waiting, running = iter(jobs), dict[Future, Any]()
    while True:
        for job in islice(waiting, 2 * width - len(running)):
            running[submit(function, job)] = job
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), future.result()


@contextmanager
def _threads(shared: Any, width: int) -> Iterator[Run]:
    executor = ThreadPoolExecutor(width)
    try:
        with threadpool_limits(1):
            yield partial(_run, lambda function, job: executor.submit(function, shared, job), width)
    finally:
        executor.shutdown(wait=False, cancel_futures=True)  # so that Ctrl-C returns at once


@contextmanager
def _processes(shared: Any, width: int) -> Iterator[Run]:
    # Unlike the standard library's, this pool neither forks nor runs the user's script again.
    lifeline, held = Pipe(duplex=False)
    one_thread = dict.fromkeys(["OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"], "1")
    env = one_thread | KEEP_MEMORY
    executor = ProcessPoolExecutor(width, initializer=_start, initargs=(shared, lifeline), env=env)
    with lifeline, held:
        try:
            yield partial(_run, partial(executor.submit, _call), width)
        except BrokenExecutor as error:
            raise VitalscapeError(
                "A worker process died, perhaps for lack of memory. Try fewer workers."
            ) from error
        finally:
            executor.shutdown(kill_workers=True)


def _start(shared: Any, lifeline: Any) -> None:
    global _shared
    _shared = shared
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle

    def end_with_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()  # nothing is ever sent: this returns when the parent is gone, even by kill -9
        os._exit(0)

    Thread(target=end_with_parent, daemon=True).start()


def _call(function: Callable[[Any, Any], Any], job: Any) -> Any:
    return function(_shared, job)
