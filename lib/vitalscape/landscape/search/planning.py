"""What to search next: find the lowest minima, join them, lower their barriers, and grow outward."""

import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vitalscape.fitting.custom import declares
from vitalscape.fitting.moves import network_temperature, partway
from vitalscape.fitting.network import Network
from vitalscape.landscape.database import Landscape
from vitalscape.landscape.graph import LOW, edges, groups, possible_funnels
from vitalscape.landscape.points import Point
from vitalscape.landscape.search.gaps import Gap, Route
from vitalscape.landscape.search.searches import Attempt
from vitalscape.landscape.search.walkers import WALKERS, Walkers

_OPENING = 0.4  # the share of a search in which finding low minima comes before joining them
_CLOSING = 0.8  # and after which an island that a walk found could no longer be joined
_ISLANDS = 0.1  # while fewer of the minima than this are apart, walks keep every one that they meet
_TRAPS = 6  # how many of the highest barriers are attacked at a time
_EXITS = 6  # known transition states that a climb steers away from


class Goal(NamedTuple):
    """What a search is for: joining the `lowest` minima, or else a `pair`, at costs below `ceiling`."""

    lowest: int = LOW
    ceiling: float = math.inf
    pair: tuple[int, ...] = ()


class _Barrier(NamedTuple):
    level: float
    near: np.ndarray  # the minima on its smaller side, which is the quicker to search through
    far: np.ndarray


class Planner:
    """Plans from the landscape, so a search goes on where another left off.

    Within it, a minimum goes by its position in `land.minima`, lowest first. Home is the part of the
    landscape that holds the lowest minimum.
    """

    def __init__(self, land: Landscape, seed: int, goal: Goal) -> None:
        self.land, self.space, self.goal = land, land.space, goal
        self.rng = np.random.default_rng([seed, land.counts.searches])
        past = land.saddle_searches
        self.tried = Counter(past.origin.tolist())
        self.paired = Counter(zip(past.origin.tolist(), past.target.tolist(), strict=True))
        starts = [land.minimum(id) for id in land.minima.index[:WALKERS]]
        self.restarts = declares(land.surface, "random_weights")
        if self.restarts and not land.counts.searches:
            starts = [starts[0]._replace(cost=math.inf)]
        self.walkers = Walkers(starts)
        self.apart: list[np.ndarray] = []
        self._outlines: list[np.ndarray] = []
        self._surveyed = 0

    def plan(self, count: int, spent: float) -> list[Attempt]:
        """The next searches, when this share of the budget is spent."""
        size = self.land.counts.minima + self.land.counts.transition_states
        # A survey takes time in proportion to the whole landscape, but joining needs the latest steps.
        if size > (1.0 if self.apart else 1.03) * self._surveyed:
            self._survey()
            self._surveyed = size
        self.spent, self.agreed = spent, self.walkers.agree(self.cost[0], 0.01 * self.temperature)
        self._gaps: dict[tuple[int, int], Gap] = {}
        self._routes: dict[int, Route] = {}
        # What has withstood many searches gets fewer.
        self.hope = np.array([1 / (1 + (self.tries[part].min() / 20) ** 2) for part in self.apart])
        effort = np.array([self.tries[each.near].sum() / (120 + 5 * each.near.size) for each in self.traps])
        self.urgency = self.depths**6 / (1 + effort**3)
        aims, shares = zip(*self._shares().items(), strict=True)
        return [aims[self._pick(np.array(shares))]() for _ in range(count)]

    def _shares(self) -> dict[Callable[[], Attempt], float]:
        if self.goal.pair:
            return {self._join: 1.0, self._widen: 0.05}
        # Walks find the low minima, so they get more of the searches while new ones are turning up.
        recent = (self.found[:LOW] >= self.land.counts.searches / 2).mean()
        opening = self.spent < _OPENING
        walks = 0.035 + ((recent**2 if self.agreed else 15) if opening else 0.1 * recent)
        return {
            self._walk: walks if self.spent < _CLOSING else 0.0,
            self._join: self.hope.max(initial=0) * ((0.3 if self.agreed else 0.02) if opening else 8),
            self._lower: 0.5 * min(1.0, self.urgency.sum()),
            self._gather: 0.2 * min(1.0, (1 / (1 + self.tries[self.islands])).sum() / 5),
            self._deepen: 0.03,
            self._widen: 0.5,
        }

    def _survey(self) -> None:
        land, goal, minima = self.land, self.goal, self.land.minima
        self.ids, self.cost, self.found = (
            minima.index.to_numpy(),
            minima.cost.to_numpy(),
            minima.search.to_numpy(),
        )
        self.tries = np.array([self.tried[id] for id in self.ids.tolist()])
        if isinstance(land.surface, Network):
            self.temperature = network_temperature(land.surface)
        else:
            self.temperature = float(np.median(self.cost[: 2 * LOW]) - self.cost[0])
        new = range(len(self._outlines) + 1, len(minima) + 1)
        self._outlines += [self.space.outline(land.minimum(id).weights) for id in new]
        self.outlines = np.array(self._outlines)[self.ids - 1]
        self.edges, self.saddles = edges(land), land.transition_states.weights.to_numpy()
        latest = map(land.transition_state, range(1, land.counts.transition_states + 1)[-12:])
        self.lengths = [
            self.space.distance(land.minimum(top.minimum_1).weights, top.weights) for top in latest
        ]

        part, allowed = self._groups(goal.ceiling), self.cost <= max(goal.ceiling, self.cost[0])
        if goal.pair:
            wanted = np.unique(part[minima.index.get_indexer(goal.pair)])
        else:  # the largest part too, or a new lowest minimum would strand all that was mapped before it
            wanted = np.union1d(part[allowed][: goal.lowest], np.bincount(part).argmax())
        self.parts, self.wanted = part, np.isin(part, wanted)
        self.home = self.wanted if goal.pair else part == 0
        self.islands = np.flatnonzero(allowed & ~self.wanted)
        self.apart = sorted((np.flatnonzero(part == each) for each in wanted), key=len)[:-1]

        escape = possible_funnels(land, goal.lowest).escape.reindex(minima.index).to_numpy()
        escape = np.where(escape + self.cost < goal.ceiling, escape, 0)
        traps = np.argsort(-escape, kind="stable")[: 0 if goal.pair else min(_TRAPS, (escape > 0).sum())]
        self.depths, self.traps = escape[traps] / (escape.max() or 1), []
        for trap in traps:
            part = self._groups(level := self.cost[trap] + escape[trap] * (1 - 1e-6))
            sides = sorted((np.flatnonzero(part == trap), np.flatnonzero(part < trap)), key=len)
            self.traps.append(_Barrier(level, *sides))

    def _groups(self, level: float) -> np.ndarray:
        return self.land.minima.index.get_indexer(groups(self.land, level))

    def _walk(self) -> Attempt:
        rng, walker, temperature = self.rng, None, self.temperature
        keep_all = len(self.islands) < _ISLANDS * len(self.ids) and not self.apart
        origin = int(self.ids[self._pick(1 / (3 + np.arange(len(self.ids))) ** 2)])
        if self.spent < _OPENING and rng.random() < (0.3 if self.agreed else 0.9):
            walker = self.walkers.choose(self.spent / _OPENING)
        elif keep_all and rng.random() < 0.6:  # for new minima at any height
            temperature, origin = math.inf, int(rng.choice(self.ids))
        start = self.land.minimum(origin) if walker is None else self.walkers.places[walker]
        if self.restarts and walker is None and rng.random() < 0.05:
            start = start._replace(cost=math.inf)
        low = self.cost[: (2 if self.agreed else 1) * max(self.goal.lowest, LOW)]
        worth = math.inf if keep_all or len(low) == len(self.cost) else low[-1]
        move = "restart" if self.restarts and start.cost == math.inf else "hop"
        attempt = self._attempt(move, origin if move == "hop" and walker is None else 0, 0, start)
        worth = min(worth, max(self.goal.ceiling, low[0]))
        return attempt._replace(temperature=temperature, worth=worth, walker=walker)

    def _join(self) -> Attempt:
        """Bring together the parts that hold the lowest minima."""
        stakes = np.array([1 + (part < self.goal.lowest).sum() + 5 * (part[0] == 0) for part in self.apart])
        effort = np.array([self.tries[part].sum() for part in self.apart])  # the easy joins come first
        chosen = self._pick(stakes * self.hope / (10 + effort))
        if chosen not in self._routes:
            ours = self.apart[chosen]
            theirs = np.setdiff1d(np.flatnonzero(self.wanted), ours)
            self._routes[chosen] = Route(ours, theirs, self.outlines, self.parts, self.ids, self.paired)
        return self._cross(*self._routes[chosen].claim(self.rng), bands=math.inf)

    def _lower(self) -> Attempt:
        """Seek a lower way over one of the highest barriers."""
        level, near, far = self.traps[self._pick(self.urgency)]
        if self.rng.random() < 0.3:
            return self._close(near, far)
        if self.rng.random() < 0.25:
            near, far = far, near
        room = np.zeros(len(self.cost))  # a minimum just beneath the pass can hardly have a lower way out
        room[near] = level - self.cost[near]
        return self._leave(self._least_tried((room / room.max()) ** 4), self.rng.choice(far))

    def _gather(self) -> Attempt:
        """Join the islands that lie nearest."""
        return self._close(self.islands, np.flatnonzero(self.wanted), bands=0.25)

    def _deepen(self) -> Attempt:
        return self._leave(self._least_tried(self.wanted / (10 + np.arange(len(self.ids)))))

    def _widen(self) -> Attempt:
        at = self._least_tried(self.home / (10 + np.arange(len(self.ids))) ** 0.1)
        if self.rng.random() < min((self.tries[at] - 10) / 20, 0.8):  # the near saddles are used up
            return self._from(at, at, "leap")
        return self._leave(at)

    def _close(self, ours: np.ndarray, theirs: np.ndarray, bands: float = 1.0) -> Attempt:
        """Search across the narrowest place between two sets of minima; `bands` scales their share."""
        key = hash(ours.tobytes()), hash(theirs.tobytes())
        if key not in self._gaps:
            self._gaps[key] = Gap(ours, theirs, self.outlines, self.tries, self.ids, self.paired)
        return self._cross(*self._gaps[key].claim(self.tries, self.rng), bands)

    def _cross(self, at: int, end: int, before: int, bands: float) -> Attempt:
        """Search from one minimum towards another, after `before` searches between them."""
        if before > 5:  # the direct ways have been tried
            return self._leave(at)
        attempt, rng = self._from(at, end, "aim"), self.rng
        start, target = attempt.start.weights, self.land.minimum(attempt.target).weights
        width = self.space.distance(target, start)
        narrow = width < 1.5 * attempt.length
        # A band costs as much as ten climbs, and more across a wide gap.
        if not before and rng.random() < (0.15 if narrow else 0.02) * bands:
            return attempt._replace(move="band")
        attempt = attempt._replace(length=min(1.5 * attempt.length, 2 * width))
        if narrow and self.tries[at] == 1:
            return attempt._replace(exits=())
        if isinstance(self.land.surface, Network) and rng.random() < 0.5:
            return attempt._replace(end=partway(self.land.surface, start, target, rng))
        return attempt

    def _leave(self, at: int, end: int | None = None) -> Attempt:
        """Look for any new way out of a minimum, in the direction of another."""
        if end is None:
            end = int(self.rng.integers(len(self.ids)))
        attempt = self._from(at, end, "drag" if end != at and self.rng.random() < 0.9 else "climb")
        return attempt if self.rng.random() < 0.95 else attempt._replace(exits=())

    def _from(self, at: int, end: int, move: str) -> Attempt:
        origin, target = int(self.ids[at]), 0 if move in ("climb", "leap") else int(self.ids[end])
        self.tries[at] += 1
        self.tried[origin] += 1
        self.paired[origin, target] += 1
        start = self.land.minimum(origin)
        ways = self.rng.permutation(np.flatnonzero((self.edges[0] == at) | (self.edges[1] == at)))
        return self._attempt(move, origin, target, start)._replace(
            end=self.land.minimum(target).weights if target else None,
            exits=tuple(self.saddles[ways[: min(_EXITS, start.weights.size - 1)]]),
        )

    def _attempt(self, move: str, origin: int, target: int, start: Point) -> Attempt:
        # Known paths set the scale of steps. Until there are some, and now and then, any scale is tried.
        rng = self.rng
        known = self.lengths and rng.random() < 0.9
        length = self.lengths[rng.integers(len(self.lengths))] if known else 10 ** rng.uniform(-1.5, 1.5)
        if isinstance(self.land.surface, Network):  # short paths among near twins must not set the scale
            size = np.linalg.norm(start.weights)
            length = np.clip(length, 0.15 * size, 0.4 * size + 1)
        return Attempt(move, origin, target, start, float(length), int(rng.integers(2**63)))

    def _pick(self, wish: np.ndarray) -> int:
        return int(np.searchsorted(wish.cumsum(), wish.sum() * self.rng.random(), "right"))

    def _least_tried(self, wish: np.ndarray) -> int:
        """Each search from a minimum makes another from it less likely to pay."""
        return int(np.argmax(wish / (1 + self.tries + self.rng.random(len(wish))) ** 2))
