"""The Dask side of `parallel.pool`. Nothing here starts a scheduler or listens on a port."""

import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, cast

from distributed import Client, WorkerPlugin, as_completed, get_worker
from threadpoolctl import threadpool_limits

from vitalscape.errors import VitalscapeError


class _Shared(WorkerPlugin):
    """Holds the data on each worker.

    The scheduler hands a plugin to every worker once, also to one that joins late or replaces a dead one.
    Scattered data would be thinned to one copy by Dask's memory manager, and then die with its worker.
    """

    def __init__(self, data: Any) -> None:
        self.data = data

    def setup(self, worker: Any) -> None:
        self.limits = threadpool_limits(1)

    def teardown(self, worker: Any) -> None:
        self.limits.restore_original_limits()


def _call(function: Callable[[Any, Any], Any], plugin: str, job: Any) -> Any:
    return function(cast(_Shared, get_worker().plugins[plugin]).data, job)


@contextmanager
def connected(client: Any) -> Iterator[Client]:
    """The caller's own client, left open, or a temporary one for an address."""
    if not isinstance(client, str):
        yield client
        return
    try:
        own = Client(client, set_as_default=False)
    except (OSError, ValueError) as error:
        raise VitalscapeError(f"Cannot reach the Dask scheduler at {client}: {error}") from error
    with own:
        yield own


@contextmanager
def pool(shared: Any, client: Any) -> Iterator[Any]:
    plugin = f"vitalscape-{uuid.uuid4().hex}"
    running: dict[Any, Any] = {}

    def run(function: Callable[[Any, Any], Any], jobs: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
        waiting, finished = iter(jobs), as_completed(loop=live.loop, with_results=True)
        counted, pending = -float("inf"), 0  # `running` may also hold the jobs of an abandoned run
        while True:
            if time.monotonic() - counted > 1:  # workers come and go as a batch queue grants them
                counted, width = time.monotonic(), max(1, sum(live.nthreads().values()))
            batch = list(islice(waiting, max(0, 3 * width - pending)))
            if batch:
                futures = live.map(partial(_call, function, plugin), batch, pure=False, key="vitalscape")
                running.update(zip(futures, batch, strict=True))
                finished.update(futures)
                pending += len(batch)
            if not pending:
                return
            for future, result in finished.next_batch():
                if isinstance(result, CancelledError):
                    raise VitalscapeError(f"The cluster dropped a job: {result}")
                pending -= 1
                yield running.pop(future), result

    with connected(client) as live:
        live.register_plugin(_Shared(shared), name=plugin)
        try:
            yield run
        finally:
            if live.status == "running":
                live.cancel(list(running))
                live.unregister_worker_plugin(plugin)  # patient rows do not outstay the work
