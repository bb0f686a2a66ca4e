"""Independent basin-hopping walks, of which the worse are dropped as the search goes on.

Where a walk ends up in a large landscape is mostly settled early, and by luck. Several walks hedge that.
"""

import math

import numpy as np

from vitalscape.landscape.points import Point

WALKERS = 8


class Walkers:
    """Where each walk stands, and the lowest cost that it has met. Both are infinite before it sets out."""

    def __init__(self, starts: list[Point]) -> None:
        self.places = [starts[each % len(starts)] for each in range(WALKERS)]
        self.best = np.full(WALKERS, math.inf)
        self._turn = 0

    def choose(self, narrowed: float) -> int:
        """The next walker to move, from all of them when `narrowed` is 0 down to the best alone near 1."""
        self._turn += 1
        if self._turn <= WALKERS:
            return self._turn - 1
        left = round(WALKERS * (1 / WALKERS) ** min(narrowed, 1))
        return int(np.argsort(self.best, kind="stable")[self._turn % left])

    def move(self, walks: list[tuple[int, list[Point]]]) -> None:
        """Take in a round's walks, each with its end last.

        A walker may have made several. It follows one that broke its record, or else any that went
        somewhere: always to follow the lowest would freeze it.
        """
        before = [place.cost for place in self.places]
        for walker, points in walks:
            if points[-1].cost != before[walker]:
                self.places[walker] = points[-1]
        for walker, points in walks:
            lowest = min(points, key=lambda point: point.cost)
            if lowest.cost < self.best[walker]:
                self.places[walker], self.best[walker] = lowest, lowest.cost

    def agree(self, lowest: float, slack: float) -> bool:
        """Whether several walks have met the lowest cost by themselves, so that it is probably the lowest."""
        return bool((self.best <= lowest + slack).sum() >= 3)
