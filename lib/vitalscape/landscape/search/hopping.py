"""Basin-hopping: a Metropolis walk from minimum to minimum that keeps every distinct one."""

import math
from bisect import bisect_right, insort
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from vitalscape.checks import finite_array, positive_number, whole_number
from vitalscape.errors import VitalscapeError
from vitalscape.fitting.custom import declares
from vitalscape.fitting.minimizer import POLISHED, Minimum, certify, descend
from vitalscape.fitting.moves import DOWNWARD_MOVES, network_temperature, perturb, restart
from vitalscape.fitting.network import Network
from vitalscape.fitting.quadratic import Quadratic
from vitalscape.landscape.database import Landscape
from vitalscape.landscape.points import Point, Points
from vitalscape.landscape.space import Space

RESTARTS = 15  # a network's first steps start afresh, so that the walk sets out from a good funnel
# A step pays if it should lower the cost, or raise a score such as an AUC, by this root mean square.
COST_GAIN = 2e-5
SCORE_GAIN = 3.8e-4
_USUAL_WORK = 250_000  # rows x weights, for which `SCORE_GAIN` holds. A dearer step must promise more.
NO_MINIMUM = "No descent reached an isolated minimum. Is the cost smooth, and bounded below?"
_USUAL_LEAD = 0.012
_TAIL = 60  # the best minima, from which the chance of a better one is judged


class Stage(NamedTuple):
    """A pause in a descent, and how far behind the best so far it may then be and still go on."""

    progress: float  # the fall in cost over a few steps, below which it pauses; about as much is yet to come
    cost: float  # in network temperatures
    score: float  # and more, where the best leads the median by over `_USUAL_LEAD`


STAGES = Stage(2e-3, 0.5, 0.004), Stage(1e-4, 0.5, 0.002), Stage(3e-6, 0.03, 0.001)


@dataclass(frozen=True)
class Hops:
    """The distinct minima that one search finished, lowest first, and their scores if it had a `score`."""

    minima: list[Minimum]
    scores: list[float]
    steps: int
    reason: str

    def __repr__(self) -> str:
        return f"<Hops: {len(self.minima):,} minima in {self.steps:,} steps, {self.reason}>"


def walk(
    surface: Any,
    seed: int,
    w0: ArrayLike | None = None,
    temperature: float | None = None,
    step: float = 1.0,
    stages: Sequence[Stage] = STAGES[-1:],
    promising: Callable[[Minimum, Stage], bool] = lambda found, stage: True,
) -> Iterator[Minimum | None]:
    """Hop without end. After the first descent, and then each step, yield where it ended if that is new.

    A network's descent is left unfinished, and not `converged`, at the first of its `stages` that is not
    `promising`. Its cost is then a forecast.
    """
    rng = np.random.default_rng(whole_number(seed, "seed", 0))
    is_network = isinstance(surface, Network)
    if temperature is None:
        temperature = network_temperature(surface) if is_network else 1.0
    temperature, step = positive_number(temperature, "temperature"), positive_number(step, "step")
    if w0 is None and not declares(surface, "random_weights"):
        raise VitalscapeError("This surface has no random_weights, so the search needs a starting point w0.")
    start = weights = surface.random_weights(rng) if w0 is None else finite_array(w0, "w0", 1)
    known, cost = Points(), math.inf
    space, found = Space.descending(surface, start)

    def descent(start: np.ndarray) -> tuple[Minimum, bool]:
        """Where it ends, and whether that is already known."""
        for stage in stages if space.compiled else ():
            found = descend(surface, start, POLISHED, progress=stage.progress)
            if not promising(found, stage):
                return replace(found, cost=found.cost - stage.progress), False
            start = found.weights
        if space.compiled and known.is_entered(space, Point(found.cost, start), 3 * stage.progress):
            return found, True
        return descend(space.fitted, start, POLISHED), False

    is_known = False
    for taken in count():
        if found.converged and not is_known:
            is_known = len(known) >= known.add(space, Point(found.cost, found.weights))
        yield found if found.arrived and not is_known else None
        if isinstance(space.fitted, Quadratic):
            return
        if found.arrived and found.cost < cost + temperature * rng.exponential():  # Metropolis
            weights, cost = found.weights, found.cost
        if not is_network:
            start = weights + rng.uniform(-step, step, weights.size)
        elif w0 is None and taken < RESTARTS:
            start = restart(surface, rng)
        else:
            start = perturb(surface, weights, rng, DOWNWARD_MOVES)
        found, is_known = descent(start)


def hop(
    surface: Network | Quadratic,
    steps: int | tuple[int, int] = 1000,
    seed: int = 0,
    score: Callable[[np.ndarray], float] | None = None,
) -> Hops:
    """Search for a model's lowest minimum, and for that with the best `score(weights)`, such as an AUC.

    It takes a fixed number of `steps`, or between `(fewest, most)` while more of them pay: by raising the
    score if there is one, and otherwise by lowering the cost. See `expected_gain`.
    """
    fewest, most = (
        whole_number(each, "steps", 0)
        for each in (steps if isinstance(steps, tuple | list) else (steps, steps))
    )
    if fewest > most:
        raise VitalscapeError(f"steps must be (fewest, most), not {steps!r}.")
    reason = "fixed steps" if fewest == most else "step limit"
    if isinstance(surface, Quadratic):
        reason = "one minimum"
    minima: list[Minimum] = []
    scores: list[float] = []
    ranked: list[float] = []
    found_at: list[int] = []
    worth = SCORE_GAIN * math.sqrt(len(surface.y) * surface.size / _USUAL_WORK) if score else COST_GAIN
    lowest, best = math.inf, -math.inf
    merit = lru_cache(1)(lambda found: score(found.weights) if score else -found.cost)

    def promising(found: Minimum, stage: Stage) -> bool:
        is_low = found.cost - stage.progress < lowest + stage.cost * network_temperature(surface)
        width = max(1, (ranked[-1] - ranked[len(ranked) // 2]) / _USUAL_LEAD) if ranked else 1
        return is_low or (score is not None and merit(found) > best - width * stage.score)

    stages = STAGES if score else STAGES[1:]  # a score shows sooner than the lowest cost does
    for taken, found in enumerate(islice(walk(surface, seed, stages=stages, promising=promising), most + 1)):
        if found:
            found_at.append(taken)
            insort(ranked, merit(found))
        if found and found.converged and (found := certify(surface, found)).converged:
            minima.append(found)
            scores.append(merit(found))
            lowest, best = min(lowest, found.cost), max(best, scores[-1])
        if minima and fewest <= taken < most and expected_gain(ranked, found_at, taken) < worth:
            reason = "no further gain"
            break
    if not minima:
        raise VitalscapeError(NO_MINIMUM)
    order = np.argsort([each.cost for each in minima], kind="stable")
    return Hops([minima[i] for i in order], [scores[i] for i in order] if score else [], taken, reason)


def expected_gain(ranked: list[float], found_at: list[int], taken: int) -> float:
    """The root mean square of what one more step adds to the best of the `ranked` (rising) scores.

    The step finds a new minimum about as often as the latter half of the search did, and the scores'
    upper tail is taken to be exponential. Squaring spends the steps where a miss would be large.
    """
    threshold, *tail = ranked[-_TAIL - 1 :]
    if ranked[-1] == threshold:
        return 0.0
    scale = max(sum(tail) / len(tail) - threshold, 1e-15)  # above 0 in spite of rounding
    novelty = (1 + len(found_at) - bisect_right(found_at, taken / 2)) / (taken / 2)
    better = len(tail) / len(ranked) * math.exp((threshold - ranked[-1]) / scale)
    return scale * math.sqrt(2 * novelty * better)


def basin_hop(
    surface: Any,
    steps: int = 1000,
    seed: int = 0,
    w0: ArrayLike | None = None,
    temperature: float | None = None,
    step: float = 1.0,
) -> Landscape:
    """A `Landscape` of the distinct minima met in `steps` hops from w0, or from random weights.

    Parameters
    ----------
    surface : a `Network`, a `Quadratic`, or a surface of your own.
    steps, seed : the number of hops, and what their random choices follow from.
    w0 : the starting weights, which a surface without `random_weights` needs.
    temperature : the rise in cost that the walk readily accepts: 1.5 / rows for a network, otherwise 1.
    step : how far a hop may move each coordinate. A network redraws one or two nodes instead.

    Examples
    --------
    >>> vs.basin_hop(vs.Network(X, y, hidden=3), steps=100).minima.cost
    """
    hops = islice(walk(surface, seed, w0, temperature, step), whole_number(steps, "steps", 0) + 1)
    ends = sorted((each for each in hops if each and each.converged), key=lambda each: each.cost)
    if not ends:
        raise VitalscapeError(NO_MINIMUM)
    land, space = Landscape(surface), Space(surface, ends[0].weights)
    for each in ends:
        # A descent may end on a saddle, or under a weak penalty stop short.
        point = space.minimum(each.weights)
        if point := point or space.minimum(space.descend(certify(space.fitted, each).weights).weights):
            land.add_minimum(point)
    if not land.counts.minima:
        raise VitalscapeError(NO_MINIMUM)
    return land
