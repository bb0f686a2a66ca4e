"""What to search next: join what is apart, lower the barriers of apparent traps, widen the frontier."""

from collections import Counter
from itertools import islice

import numpy as np

from vitalscape.fitting.network import Network
from vitalscape.landscape.database import Landscape
from vitalscape.landscape.graph import barriers, groups
from vitalscape.landscape.points import aligned
from vitalscape.landscape.searches import Task

_SHORTLIST = 8  # minima that are aligned to find a band's nearest target


class Planner:
    """Plans from the landscape alone, so a search goes on where another left off.

    With a `goal`, two ids, every search serves to join those two minima.
    """

    def __init__(self, land: Landscape, seed: int, goal: tuple[int, int] | None = None) -> None:
        self.land, self.goal = land, goal
        self.rng = np.random.default_rng([seed, len(land.rows["searches"])])
        self.tries = Counter(search.origin for search in land.rows["searches"])
        self.pairs = {frozenset((search.origin, search.target)) for search in land.rows["searches"]}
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
        aims = {
            "join": (min(0.5, 0.05 + 8 * apart.mean()), promise * apart * (10 + rank)),
            "lower": (0.15, promise * self.escape**2),
            "widen": (0.35, promise),
            "hop": (0.08, promise / (10 + rank)),
        }
        if self.goal:
            ends = np.isin(self.part, self.part[np.isin(self.ids, self.goal)])
            share = promise * (10 + rank) * ends / np.bincount(self.part)[self.part]
            aims = {"join": (0.7, share), "widen": (0.3, share)}
        aims = {aim: (share, weight) for aim, (share, weight) in aims.items() if weight.any()}
        shares = np.array([share for share, _ in aims.values()])
        tasks = []
        for aim, number in zip(aims, self.rng.multinomial(count, shares / shares.sum()), strict=True):
            weight = aims[aim][1]
            tasks += [self._task(aim, at) for at in self.rng.choice(rank, number, p=weight / weight.sum())]
        return tasks

    def _survey(self) -> None:
        land = self.land
        self.ids, self.part = land.minima.index.tolist(), groups(land).to_numpy()
        self.escape = np.nan_to_num(barriers(land).escape.to_numpy(), posinf=0)
        self.weights = np.stack(land.minima.weights.tolist())
        # Sorted magnitudes survive swaps and flips, so they tell which minima may be close once aligned.
        self.outline = np.sort(np.abs(self.weights)) if hasattr(land.surface, "align") else self.weights
        recent = land.rows["transition_states"][-25:]
        ends = [(each.weights, land.minimum(each.minimum_1).weights) for each in recent]
        self.lengths = [np.linalg.norm(aligned(land.surface, end, top) - top) for top, end in ends]

    def _task(self, aim: str, at: int) -> Task:
        origin, start, rng = self.ids[at], self.weights[at], self.rng
        self.tries[origin] += 1
        # Known paths set the scale of steps. Until there are some, and now and then, any scale is tried.
        known = self.lengths and rng.random() < 0.9
        length = float(rng.choice(self.lengths) if known else 10 ** rng.uniform(-1.5, 1.5))
        seed = int(rng.integers(2**63))
        if aim == "hop":
            return Task("hop", origin, 0, (start,), length, seed)
        if rng.random() < (0.3 if aim == "widen" else 0.6) and (nearest := self._nearest(aim, at)):
            target, end = nearest
            self.pairs.add(frozenset((origin, target)))
            return Task("band", origin, target, (start, end), length, seed)
        shrink = isinstance(self.land.surface, Network) and rng.random() < 0.6
        return Task("shrink" if shrink else "climb", origin, 0, (start,), length, seed)

    def _nearest(self, aim: str, at: int) -> tuple[int, np.ndarray] | None:
        """The id and aligned weights of a near minimum that suits the aim and has not been tried from here."""
        if aim == "join":
            wanted = self.part[np.isin(self.ids, self.goal)] if self.goal else self.part[0]
            suits = np.flatnonzero(np.isin(self.part, wanted) & (self.part != self.part[at]))
        else:
            suits = np.arange(at) if aim == "lower" else np.delete(np.arange(len(self.ids)), at)
        offsets = self.outline[suits] - self.outline[at]
        order = suits[np.argsort(np.einsum("ij,ij->i", offsets, offsets), kind="stable")]
        fresh = (each for each in order if frozenset((self.ids[at], self.ids[each])) not in self.pairs)
        start, surface = self.weights[at], self.land.surface
        ends = [
            (self.ids[each], aligned(surface, self.weights[each], start))
            for each in islice(fresh, _SHORTLIST)
        ]
        return min(ends, key=lambda end: np.linalg.norm(end[1] - start), default=None)
