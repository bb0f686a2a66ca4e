"""Where two sets of minima come closest, and so where a search is likeliest to join them."""

from collections import Counter

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import dijkstra

_OURS = 120  # the least tried minima of one side that are compared with all of the other
_PAIRS = 300  # the closest pairs that are kept in view
# A pair counts as this much wider for each search from its less tried end, and for each across it.
_PER_TRY, _PER_CROSSING = 0.03, 0.1
_STONES, _OF_A_PART = 200, 15  # the minima that a route may pass, in all and from one connected part


class Gap:
    """The closest pairs between `ours` and `theirs`, which are positions in the other arrays.

    `tries` counts the searches from each minimum, and `paired` those from one id towards another.
    """

    def __init__(
        self,
        ours: np.ndarray,
        theirs: np.ndarray,
        outlines: np.ndarray,
        tries: np.ndarray,
        ids: np.ndarray,
        paired: Counter,
    ) -> None:
        ours = ours[np.argsort(tries[ours], kind="stable")[:_OURS]]
        squares = _squares(outlines[ours], outlines[theirs])
        widths = np.sqrt(squares) * (1 + _PER_TRY * np.minimum.outer(tries[ours], tries[theirs]))
        closest = np.argpartition(widths.ravel(), min(widths.size, _PAIRS) - 1)[:_PAIRS]
        rows, columns = np.unravel_index(closest, widths.shape)
        self.pairs, self.widths = np.stack([ours[rows], theirs[columns]]), np.sqrt(squares[rows, columns])
        self.used = np.array([paired[a, b] + paired[b, a] for a, b in ids[self.pairs].T.tolist()])

    def claim(self, tries: np.ndarray, rng: np.random.Generator) -> tuple[int, int, int]:
        """The minimum to leave, the one to aim at, and how often that pair was tried before."""
        effort = _PER_TRY * tries[self.pairs].min(axis=0) + _PER_CROSSING * self.used
        best = np.argmin(self.widths * (1 + effort))
        self.used[best] += 1
        pair = self.pairs[:, best]
        at, end = pair[np.argsort((1 + tries[pair]) * rng.random(2))]
        return at, end, self.used[best] - 1


class Route:
    """The gaps on the easiest way from `ours` to `theirs` through any other minima, as Dijkstra finds it.

    A band across a wide gap leaves pieces of a path, with narrower gaps between them. `parts` names each
    minimum's connected part, and the rest is as for `Gap`.
    """

    def __init__(
        self,
        ours: np.ndarray,
        theirs: np.ndarray,
        outlines: np.ndarray,
        parts: np.ndarray,
        ids: np.ndarray,
        paired: Counter,
    ) -> None:
        ours = ours[:_OURS]
        squares = _squares(outlines[ours], outlines[theirs])
        row, column = np.unravel_index(squares.argmin(), squares.shape)
        ends = [ours[row], theirs[column]]
        detours = np.sqrt(_squares(outlines[ends], outlines)).sum(axis=0)
        detours[ends] = -2, -1
        nearest = np.argsort(detours, kind="stable")
        stones = nearest[pd.Series(nearest).groupby(parts[nearest]).cumcount() < _OF_A_PART][:_STONES]

        place = {id: at for at, id in enumerate(ids[stones].tolist())}
        used = np.zeros((len(stones),) * 2, int)
        for (a, b), count in paired.items():
            if a in place and b in place:
                used[place[a], place[b]] += count
        used = used + used.T
        effort = (_squares(outlines[stones], outlines[stones]) + 1e-12) * (1 + used) ** 2
        effort[parts[stones][:, None] == parts[stones]] = 0
        before = dijkstra(effort / effort.max() + 1e-7, indices=0, return_predecessors=True)[1]
        steps, at = [], 1
        while at:
            steps.append((at, before[at]))
            at = before[at]
        steps = sorted((step for step in steps if effort[step]), key=lambda step: -effort[step])
        self.pairs, self.used = [stones[list(step)] for step in steps], [used[step] for step in steps]
        self._claimed = 0

    def claim(self, rng: np.random.Generator) -> tuple[int, int, int]:
        """As for `Gap`: each gap in turn, the hardest first."""
        rounds, step = divmod(self._claimed, len(self.pairs))
        self._claimed += 1
        at, end = rng.permutation(self.pairs[step])
        return at, end, self.used[step] + rounds


def _squares(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """The squared distance between each of these rows and each of those."""
    a, b = these - these[0], those - these[0]
    return ((a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T).clip(0)
