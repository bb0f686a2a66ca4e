"""Grow a landscape: rounds of searches on all cores or a cluster, each round stored as it ends."""

import math
import time
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from tqdm import tqdm

from vitalscape.checks import finite_array, whole_number
from vitalscape.errors import VitalscapeError
from vitalscape.fitting.custom import declares, refuse_non_surface
from vitalscape.fitting.minimizer import certify
from vitalscape.landscape.arguments import checked
from vitalscape.landscape.database import WALKS, Landscape, Search
from vitalscape.landscape.graph import LOW, groups, pathway
from vitalscape.landscape.points import Point, Points
from vitalscape.landscape.search.planning import Goal, Planner
from vitalscape.landscape.search.searches import Attempt, confirm, seek, warm_up
from vitalscape.landscape.space import Space
from vitalscape.parallel import Run, capacity, pool

MOST_WEIGHTS = 2000  # every step factorises a Hessian
ROUND_SECONDS = 0.4
ROUND_SEARCHES = 160  # when the number of searches is fixed, so must the rounds be


def explore(
    surface: Any,
    seconds: float | None = None,
    searches: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    path: str | Path | None = None,
    start: Landscape | ArrayLike | None = None,
    client: Any = None,
    progress: bool = True,
    lowest: int = LOW,
    ceiling: float | None = None,
) -> Landscape:
    """Find the lowest minima, join them, lower their barriers and map outward. Ctrl-C keeps what was found.

    Parameters
    ----------
    surface : a `Network`, or a surface of your own.
    seconds : a time limit, 60 by default. The search ends early once nothing new turns up.
    searches : a count instead, which with one `seed` gives the same landscape for any workers.
    workers, client : the number of threads (all cores by default), or a Dask client.
    path : the file to store in. What it holds is extended.
    start : a landscape to extend in a copy, or weights to descend from.
    progress : whether to show a progress bar.
    lowest : how many of the lowest minima to join before anything else.
    ceiling : a cost above which nothing is added.

    Examples
    --------
    >>> land = vs.explore(vs.Network(X, y, hidden=3), searches=500)
    >>> vs.plot_disconnectivity(land)
    """
    refuse_non_surface(surface)
    limits = _limits(60 if seconds is None and searches is None else seconds, searches)
    seed, goal = whole_number(seed, "seed", 0), Goal(whole_number(lowest, "lowest", 1), _ceiling(ceiling))
    land = Landscape(surface, path)
    if isinstance(start, Landscape):
        land.absorb(start)
    elif start is not None:
        _add_starts(land, finite_array(np.atleast_2d(start), "start", 2))
    elif not land.counts.minima and declares(surface, "random_weights"):
        rng = np.random.default_rng(seed)
        _add_starts(land, finite_array([surface.random_weights(rng) for _ in range(4)], "random_weights", 2))
    if not land.counts.minima:
        raise VitalscapeError("This surface has no random_weights, so pass a starting point as `start`.")

    def exhausted() -> bool:
        known = land.counts
        newest = land.minimum(known.minima).search
        if known.transition_states:
            newest = max(newest, land.transition_state(known.transition_states).search)
        return searches is None and known.searches > 2000 + 4 * newest

    _search(Planner(land, seed, goal), *limits, exhausted, workers, client, progress)
    if land.minima.cost.iloc[0] > goal.ceiling and not land.interrupted and land.counts.searches:
        raise VitalscapeError(
            f"No minimum was found below the ceiling of {ceiling:g}; the lowest costs "
            f"{land.minima.cost.iloc[0]:.6g}. The ceiling is a cost, not a height above the lowest minimum."
        )
    return land


def connect(
    land: Landscape,
    a: int,
    b: int,
    seconds: float = 60,
    seed: int = 0,
    workers: int | None = None,
    client: Any = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Search until minima a and b are joined, adding what is found to `land`; return their `pathway`.

    Parameters
    ----------
    land : a landscape that has its surface.
    a, b : the ids of two minima.
    seconds : the time limit.
    seed, workers, client, progress : as for `explore`.

    Examples
    --------
    >>> vs.connect(land, *land.minima.index[:2])[["kind", "id", "cost"]]
    """
    for id in (a, b):
        checked(land).minimum(id)

    def joined() -> bool:
        return groups(land)[[a, b]].nunique() == 1

    if not joined():
        before, planner = (
            land.counts.searches,
            Planner(land, whole_number(seed, "seed", 0), Goal(pair=(a, b))),
        )
        _search(planner, *_limits(seconds, None), joined, workers, client, progress)
        if not joined():
            cause = "The search was interrupted" if land.interrupted else f"Time ran out ({seconds:g} s)"
            raise VitalscapeError(
                f"{cause} after {land.counts.searches - before:,} searches, before minima {a} and {b} were "
                "joined. The landscape keeps what was found, and another call goes on from there."
            )
    return pathway(land, a, b)


def _limits(seconds: Any, searches: Any) -> tuple[float, float]:
    if seconds is not None and not (isinstance(seconds, int | float | np.number) and seconds >= 0):
        raise VitalscapeError(f"seconds must be a number of at least 0, not {seconds!r}.")
    return (
        math.inf if seconds is None else float(seconds),
        math.inf if searches is None else whole_number(searches, "searches", 0),
    )


def _ceiling(ceiling: Any) -> float:
    if ceiling is not None and not (isinstance(ceiling, int | float | np.number) and ceiling > -math.inf):
        raise VitalscapeError(f"ceiling must be a cost, not {ceiling!r}.")
    return math.inf if ceiling is None else float(ceiling)


def _add_starts(land: Landscape, starts: np.ndarray) -> None:
    if starts.shape[1] > MOST_WEIGHTS:
        raise VitalscapeError(
            f"Landscapes are mapped for up to {MOST_WEIGHTS:,} weights, not {starts.shape[1]:,}."
        )
    points = []
    for weights in starts:
        space, end = Space.descending(land.surface, weights)
        end = space.descend(certify(space.fitted, end).weights)
        if point := space.minimum(end.weights):
            points.append(point)
    if not points:
        cause = "it is not isolated" if end.converged else end.reason
        raise VitalscapeError(
            f"No minimum was reached from the start ({cause}). Is the cost smooth, and bounded below?"
        )
    with land.recording():
        for point in points:
            land.add_minimum(point._replace(search=land.counts.searches))


def _search(
    planner: Planner,
    seconds: float,
    searches: float,
    finished: Callable[[], bool],
    workers: int | None,
    client: Any,
    progress: bool,
) -> None:
    """Plan, perform and store rounds of searches until a limit is reached."""
    land, width = planner.land, capacity(workers, client)
    timed = seconds < math.inf
    bar = tqdm(
        total=1.0,
        desc="Exploring",
        bar_format="{l_bar}{bar}| {elapsed}<{remaining}{postfix}",
        leave=False,
        delay=1,
        disable=not progress,
    )
    land.interrupted = False
    try:
        with bar, pool(land.space, workers, client) as run:
            if land.space.compiled and searches:
                warm_up()
            begun, made, size = time.monotonic(), 0, 2.0 * width if timed else 6.0
            while (now := time.monotonic()) - begun < seconds and made < searches and not finished():
                spent = max((now - begun) / seconds, made / searches)
                bar.set_postfix_str(str(land.counts), refresh=False)
                bar.update(spent - bar.n)
                attempts = planner.plan(int(min(size, searches - made)), spent)
                _round(planner, partial(_each, run, width), attempts)
                made, took = made + len(attempts), time.monotonic() - now
                if timed:  # a short round when the next is to be planned from its results
                    aim = min(ROUND_SECONDS, seconds / 4, 0.02 + (now - begun) / 10)
                    size = max(2 * width, size * min(2, aim / (took + 1e-3)))
                else:
                    size = min(6 + made // 16, ROUND_SEARCHES)
    except KeyboardInterrupt:
        land.interrupted = True


def _round(planner: Planner, each: Callable[..., Iterator], attempts: list[Attempt]) -> None:
    """Search, then check the points that are new. A search is stored with all its points, or not at all.

    So one that is cut short does not count as spent, and the next call makes it again.
    """
    land = planner.land
    found = dict(each(seek, attempts))
    walks = ((attempt.walker, found[at]) for at, attempt in enumerate(attempts))
    planner.walkers.move([(walker, points) for walker, points in walks if walker is not None and points])
    seen, owners, checks = (Points(), Points()), [], []
    for at, attempt in enumerate(attempts):
        walked = attempt.move in WALKS
        find, waiting = (land.find_minimum, seen[0]) if walked else (land.find_transition_state, seen[1])
        for point in found[at][:-1] if walked else found[at]:
            if point.cost <= planner.goal.ceiling and not find(point) and not waiting.find(land.space, point):
                waiting.add(land.space, point)
                owners.append(at)
                checks.append((attempt, point))
    results: dict[int, list[Point]] = {}
    try:
        results.update(each(confirm, checks))
    finally:
        with land.recording():
            for at, attempt in enumerate(attempts):
                own = range(bisect_left(owners, at), bisect_right(owners, at))
                if all(check in results for check in own):
                    _store(land, attempt, [results[check] for check in own])


def _store(land: Landscape, attempt: Attempt, results: list[list[Point]]) -> None:
    before, new = land.counts, 0
    for points in filter(None, results):
        first, *ends = (point._replace(search=before.searches + 1) for point in points)
        if ends:
            new += land.add_transition_state(first, *map(land.add_minimum, ends)) > before.transition_states
        else:
            new += land.add_minimum(first) > before.minima
    land.add_search(Search(attempt.move, attempt.origin, attempt.target, new))


def _each(run: Run, width: int, work: Callable[..., Any], items: list) -> Iterator[tuple[int, list[Point]]]:
    """The position and result of each item, as the workers finish it."""
    step = max(1, math.ceil(len(items) / (8 * width)))
    jobs = [(work, first, items[first : first + step]) for first in range(0, len(items), step)]
    for (_, first, _), results in run(_perform, jobs):
        yield from enumerate(results, first)


def _perform(space: Space, job: tuple[Callable[..., Any], int, list]) -> list[list[Point]]:
    work, _, items = job
    results = []
    for item in items:
        try:
            with np.errstate(all="ignore"):
                results.append(work(space, item))
        except ArithmeticError, np.linalg.LinAlgError:  # walked off the part of the surface that is finite
            results.append([])
    return results
