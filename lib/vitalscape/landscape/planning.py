"""What to search next: join what is apart, lower the barriers of apparent traps, widen the frontier."""

from collections import Counter
from itertools import islice

import numpy as np

from vitalscape.fitting.network import Network
from vitalscape.landscape.database import Landscape
from vitalscape.landscape.graph import barriers, groups
from vitalscape.landscape.points import aligned
from vitalscape.landscape.searches import Task
from vitalscape.landscape.verdict import LOW

_SHORTLIST = 6  # minima that are aligned to find a band's nearest target
_MOVES = ("band", "drag", "shrink", "climb")
# A band costs five times as much as the other moves, but finds the steps beyond the first on the way.
_MIX = {
    "connect": (0.5, 0.3, 0.1, 0.1),
    "join": (0.08, 0.5, 0.35, 0.07),
    "lower": (0.12, 0.5, 0.3, 0.08),
    "widen": (0.0, 0.55, 0.38, 0.07),
}


class Planner:
    """Plans from the landscape alone, so a search goes on where another left off.

    With a `goal`, two ids, every search serves to join those two minima.
    """

    def __init__(self, land: Landscape, seed: int, goal: tuple[int, int] | None = None) -> None:
        self.land, self.goal = land, goal
        self.rng = np.random.default_rng([seed, len(land.rows["searches"])])
        past = land.rows["searches"]
        self.tries = Counter(search.origin for search in past if search.move != "hop")
        self.banded = {frozenset((search.origin, search.target)) for search in past if search.move == "band"}
        self.surveyed = 0

    def plan(self, count: int) -> list[Task]:
        size = len(self.land.rows["minima"]) + len(self.land.rows["transition_states"])
        if size > 1.02 * self.surveyed:  # a survey takes time in proportion to the whole landscape
            self._survey()
            self.surveyed = size
        rank = np.arange(len(self.ids))
        # Low minima matter most, and each search from a minimum makes another less likely to pay.
        promise = 1 / (10 + rank) / (1 + np.array([self.tries[id] for id in self.ids])) ** 2
        apart = self.part != self.part[0]
        # Hops find the low minima, so they get more of the searches while new ones are turning up.
        recent = (self.found[:LOW] > len(self.land.rows["searches"]) / 2).mean()
        aims = {
            "join": (min(0.5, 0.05 + 8 * apart.mean()), promise * apart * (10 + rank)),
            "lower": (0.1, promise * self.escape**2),
            "widen": (0.2, promise),
            "frontier": (0.4, promise**2 * (10 + rank) ** 2),
            "hop": (0.04 + 0.6 * recent, 1 / (3 + rank) ** 1.5),
        }
        if self.goal:
            ends = np.isin(self.part, self.part[np.isin(self.ids, self.goal)])
            aims = {"connect": (1, promise * (10 + rank) * ends / np.bincount(self.part)[self.part])}
        aims = {aim: (share, weight) for aim, (share, weight) in aims.items() if weight.any()}
        shares = np.array([share for share, _ in aims.values()])
        tasks = []
        for aim, number in zip(aims, self.rng.multinomial(count, shares / shares.sum()), strict=True):
            weight = aims[aim][1]
            tasks += [self._task(aim, at) for at in self.rng.choice(rank, number, p=weight / weight.sum())]
        return [tasks[at] for at in self.rng.permutation(count)]

    def _survey(self) -> None:
        land = self.land
        self.ids, self.part = land.minima.index.tolist(), groups(land).to_numpy()
        self.found = land.minima.search.to_numpy()
        self.escape = np.nan_to_num(barriers(land).escape.to_numpy(), posinf=0)
        self.weights = np.stack(land.minima.weights.tolist())
        # Sorted magnitudes survive swaps and flips, so they tell which minima may be close once aligned.
        self.outline = np.sort(np.abs(self.weights)) if hasattr(land.surface, "align") else self.weights
        recent = land.rows["transition_states"][-25:]
        ends = [(each.weights, land.minimum(each.minimum_1).weights) for each in recent]
        self.lengths = [np.linalg.norm(aligned(land.surface, end, top) - top) for top, end in ends]

    def _task(self, aim: str, at: int) -> Task:
        origin, start, rng = self.ids[at], self.weights[at], self.rng
        # Known paths set the scale of steps. Until there are some, and now and then, any scale is tried.
        known = self.lengths and rng.random() < 0.9
        length = float(rng.choice(self.lengths) if known else 10 ** rng.uniform(-1.5, 1.5))
        seed = int(rng.integers(2**63))
        if aim == "hop":
            return Task("hop", origin, 0, (start,), length, seed)
        self.tries[origin] += 1
        move = _MOVES[rng.multinomial(1, _MIX.get(aim, _MIX["widen"])).argmax()]
        if move in ("band", "drag"):
            suits = self._targets(aim, at)
            chosen = self._nearest(at, suits) if move == "band" else rng.choice(suits) if suits.size else None
            if chosen is not None:
                return Task(move, origin, self.ids[chosen], (start, self.weights[chosen]), length, seed)
        elif move == "shrink" and isinstance(self.land.surface, Network):
            return Task(move, origin, 0, (start,), length, seed)
        return Task("climb", origin, 0, (start,), length, seed)

    def _targets(self, aim: str, at: int) -> np.ndarray:
        """The positions of the minima that a search from this one may head for."""
        if aim in ("join", "connect"):
            wanted = self.part[np.isin(self.ids, self.goal)] if self.goal else self.part[0]
            return np.flatnonzero(np.isin(self.part, wanted) & (self.part != self.part[at]))
        return np.arange(at) if aim == "lower" else np.delete(np.arange(len(self.ids)), at)

    def _nearest(self, at: int, suits: np.ndarray) -> int | None:
        """Claim the nearest of these minima to which no band has been stretched from this one."""
        offsets = self.outline[suits] - self.outline[at]
        order = suits[np.argsort(np.einsum("ij,ij->i", offsets, offsets), kind="stable")]
        fresh = (each for each in order if frozenset((self.ids[at], self.ids[each])) not in self.banded)
        start, surface = self.weights[at], self.land.surface
        nearest = min(
            islice(fresh, _SHORTLIST),
            key=lambda each: np.linalg.norm(aligned(surface, self.weights[each], start) - start),
            default=None,
        )
        if nearest is not None:
            self.banded.add(frozenset((self.ids[at], self.ids[nearest])))
        return nearest
