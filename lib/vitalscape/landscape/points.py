"""What is kept of a stationary point, and a list of distinct ones."""

from bisect import bisect_left, insort
from typing import Any, NamedTuple

import numpy as np

SAME_COST = 1e-9
ENTERED = 0.02  # how near a minimum a descent can go nowhere else, relative to the size of its weights


class Point(NamedTuple):
    """A minimum, or a transition state with the ids of the two minima that it joins."""

    cost: float
    weights: np.ndarray
    log_product: float = np.nan  # sum of the logs of the positive Hessian eigenvalues
    symmetry_order: float = 1.0
    search: int = 0  # the search that found it
    minimum_1: int = 0
    minimum_2: int = 0
    inertia: tuple[float, ...] = ()  # PATHSAMPLE's principal moments, only ever carried along


class Points(list[Point]):
    """Distinct points in order of discovery. A point's id is its position, counted from 1.

    It is the `Space` that tells whether two are the same.
    """

    def __init__(self) -> None:
        super().__init__()
        self._by_cost: list[tuple[float, int]] = []

    def find(self, space: Any, point: Point) -> int | None:
        """The id of this point or of an image of it. Equal cost is not enough: distinct points share it."""
        if len(self._by_cost) != len(self):
            self._by_cost = sorted((each.cost, id) for id, each in enumerate(self, 1))
        slack = space.slack(point.cost)
        first, last = (bisect_left(self._by_cost, (point.cost + gap, 0)) for gap in (-slack, slack))
        ids = (id for _, id in self._by_cost[first:last])
        return next((id for id in ids if space.same(point.weights, self[id - 1].weights)), None)

    def is_entered(self, space: Any, point: Point, height: float) -> bool:
        """Whether a descent at `point` is plainly entering a known minimum, at most `height` beneath it."""
        last = bisect_left(self._by_cost, (point.cost + 3e-7, 0))  # the rounding of a float32 cost
        return any(
            point.cost - cost < height and space.same(point.weights, self[id - 1].weights, ENTERED)
            for cost, id in reversed(self._by_cost[max(last - 2, 0) : last])
        )

    def add(self, space: Any, point: Point) -> int:
        """The id of `point`, which is appended unless it is known."""
        if id := self.find(space, point):
            return id
        self.append(point)
        insort(self._by_cost, (point.cost, len(self)))
        return len(self)
