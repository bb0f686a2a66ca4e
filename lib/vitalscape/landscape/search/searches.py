"""The work that a worker does: one search for points, or the check of one point that proved to be new."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from vitalscape.fitting.kernels import EXACT, ROUGH
from vitalscape.fitting.moves import perturb, restart
from vitalscape.fitting.network import Network
from vitalscape.landscape.database import WALKS
from vitalscape.landscape.frame import evaluate, hessian
from vitalscape.landscape.points import Point
from vitalscape.landscape.search.band import summits
from vitalscape.landscape.search.descent import slide
from vitalscape.landscape.search.saddles import climb
from vitalscape.landscape.space import Space

HOPS = 6  # the steps of one walk
PAUSE = 3e-5  # a descent that gains less in a few steps has nearly its final cost, for half of the work


class Attempt(NamedTuple):
    """One search, with all that a worker needs for it."""

    move: str
    origin: int  # the ids of the minima that it leaves and aims at, or 0
    target: int
    start: Point
    length: float  # of a usual path from a minimum to a saddle
    seed: int = 0
    end: np.ndarray | None = None  # the target's weights
    exits: tuple[np.ndarray, ...] = ()  # known transition states of the origin, to steer away from
    temperature: float = 0.0  # of a walk
    worth: float = math.inf  # the cost below which a walk's minimum is kept
    walker: int | None = None  # the longer walk that this one continues


def seek(space: Space, attempt: Attempt) -> list[Point]:
    """Points with only cost and weights, since many will prove to be known. A walk's last is its end."""
    rng = np.random.default_rng(attempt.seed)
    return _walk(space, attempt, rng) if attempt.move in WALKS else _saddles(space, attempt, rng)


def confirm(space: Space, found: tuple[Attempt, Point]) -> list[Point]:
    """A checked minimum; or a checked transition state and its two minima; or nothing."""
    attempt, point = found
    if attempt.move in WALKS:
        return [minimum] if (minimum := space.minimum(point.weights)) else []
    settled = space.settle(point.weights)
    if not settled or settled[1] != 1:
        return []
    saddle, _, matrix = settled
    ends = _ends(space, attempt, saddle, matrix, (1, -1))
    return [saddle, *ends] if len(ends) == 2 else []


@cache
def warm_up() -> None:
    """Compile the searches, or load them, so that this is not charged to a time limit."""
    space = Space(Network([[0], [1]], [0, 1], 1), np.zeros(6))
    x = np.ones(space.stretch.size)
    climb(space.frame, *summits(space.frame, x, -x, 1.0)[0], 1.0, 0)
    slide(space.frame, x, x, x, x)


def _walk(space: Space, attempt: Attempt, rng: np.random.Generator) -> list[Point]:
    """A few steps of basin-hopping. Only a descent that may be worth keeping is finished."""
    surface, here, kept = space.surface, attempt.start, []
    for step in range(HOPS):
        if attempt.move == "restart" and step < HOPS // 2:
            start = restart(surface, rng) if isinstance(surface, Network) else surface.random_weights(rng)
        elif isinstance(surface, Network):
            start = perturb(surface, here.weights, rng)
        else:
            start = here.weights + space.expand(attempt.length * rng.uniform(-3, 3, here.weights.size))
        accepted = here.cost + attempt.temperature * rng.exponential()  # Metropolis
        found = space.descend(start, progress=PAUSE if attempt.worth < math.inf else 0.0)
        if found.arrived and not found.converged and found.cost < attempt.worth + 5 * PAUSE * space.unit:
            found = space.descend(found.weights)
        if found.converged and found.cost < attempt.worth:
            kept.append(Point(found.cost, found.weights))
        if found.arrived and found.cost < accepted:
            here = Point(found.cost, found.weights)
    return [*kept, here]


def _saddles(space: Space, attempt: Attempt, rng: np.random.Generator) -> list[Point]:
    x, stride = space.reduce(attempt.start.weights), attempt.length * rng.uniform(0.15, 0.45)
    if attempt.move == "band":
        end = x + space.offset(attempt.end, attempt.start.weights)
        tops = summits(space.frame, x, end, attempt.length / 5)
        guesses = [(top, way, min(stride, float(np.linalg.norm(way))), 2) for top, way in tops]
    elif attempt.move == "leap":
        jump = space.across(x, rng.normal(size=x.size))
        jump *= attempt.length * rng.uniform(2, 5) / np.linalg.norm(jump)
        guesses = [(x + jump, jump, stride, 2)]
    else:
        guesses = [(x, _heading(space, attempt, x, rng), stride, 0)]
    ends = [climb(space.frame, *guess) for guess in guesses]
    return [Point(cost * space.unit, space.expand(end)) for end, cost in ends if np.isfinite(cost)]


def _heading(space: Space, attempt: Attempt, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The direction in which to drag the minimum at x."""
    start = attempt.start.weights
    direction = _soft_direction(space, x, rng) if attempt.end is None else space.offset(attempt.end, start)
    if isinstance(space.surface, Network) and (size := np.linalg.norm(x)):
        inward = 0.3 if attempt.move == "aim" else rng.uniform(0.3, 1.2)  # passes tend to have small weights
        direction -= inward * x * np.linalg.norm(direction) / size
    if attempt.exits:  # a walk at right angles to the known ways out is twice as likely to find a new one
        known = np.array([space.offset(each, start) for each in attempt.exits])
        known /= np.linalg.norm(known, axis=1, keepdims=True)
        direction -= np.linalg.lstsq(known, known @ direction, rcond=0.1)[0]
    return space.across(x, direction)


def _soft_direction(space: Space, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random direction, in which each mode has the share that it has in thermal vibration."""
    curvatures, modes = np.linalg.eigh(hessian(space.frame, x, ROUGH))
    return modes @ (rng.normal(size=x.size) / np.sqrt(np.abs(curvatures)))


def _ends(
    space: Space, attempt: Attempt, saddle: Point, matrix: np.ndarray, sides: tuple[int, ...]
) -> list[Point]:
    """The minima at which the steepest-descent paths from a saddle, with this Hessian, end."""
    x, mode = space.reduce(saddle.weights), space.downhill(matrix)[1]
    origin = x + space.offset(attempt.start.weights, saddle.weights)
    ends, gradient = [], np.empty_like(x)
    for side in sides:
        push = 0.05 * attempt.length * side * mode / np.linalg.norm(mode)
        for _ in range(20):  # start where the surface is still quadratic, and so the path is straight
            evaluate(space.frame, x + push, gradient, EXACT)
            if abs(gradient @ push / (push @ matrix @ push) - 1) < 0.3:
                break
            push /= 2
        end = slide(space.frame, x, push, space.stretch, origin)
        if np.array_equal(end, origin):
            ends.append(attempt.start)
        elif settled := space.settle(space.expand(end)):
            point, index, curvature = settled
            if index == 0:
                ends.append(point)
            elif point.cost < saddle.cost - space.slack(point.cost):  # symmetry held the path on a ridge
                ends += _ends(space, attempt, point, curvature, (1,))
    return ends
