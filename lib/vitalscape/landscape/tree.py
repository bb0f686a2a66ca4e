"""The disconnectivity tree (Becker & Karplus 1997): its groups at each level, and where to draw them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vitalscape.errors import VitalscapeError
from vitalscape.landscape.database import Landscape
from vitalscape.landscape.graph import barriers, groups

MOST_LEVELS = 1000


@dataclass(frozen=True)
class Tree:
    """The minima that are joined to one another below the top level."""

    levels: np.ndarray  # costs, highest first
    groups: pd.DataFrame  # minimum x level: the id of the lowest minimum of its group, as in `graph.groups`
    cost: pd.Series
    left_out: int  # minima that are not connected to these below the top level


def build_tree(land: Landscape, levels: int | np.ndarray = 60, top: float | None = None) -> Tree:
    """Group the minima at evenly spaced `levels` from `top` down, or at the costs given.

    The tree is that of the global minimum, and by default reaches high enough to hold all that is
    connected to it.
    """
    cost = land.minima.cost
    if cost.empty:
        return Tree(np.empty(0), pd.DataFrame(), cost, 0)
    count = levels if isinstance(levels, int | np.integer) else len(levels)
    if not 2 <= count <= MOST_LEVELS:
        raise VitalscapeError(f"A tree takes 2 to {MOST_LEVELS:,} levels, not {count:,}.")
    if isinstance(levels, int | np.integer):
        if top is None:
            summits = barriers(land).barrier + cost
            height = summits[np.isfinite(summits)].max() - cost.iloc[0]
            top = cost.iloc[0] + (1.01 * height or 0.01 * abs(cost.iloc[0]) or 1.0)
        levels = np.linspace(top, cost.iloc[0], count)
    levels = np.sort(levels)[::-1]
    if not levels[0] > cost.iloc[0]:
        raise VitalscapeError(f"The top of the tree must lie above the lowest minimum, {cost.iloc[0]:.6g}.")
    table = pd.DataFrame({step: groups(land, level) for step, level in enumerate(levels)})
    shown = table[0] == cost.index[0]
    return Tree(levels, table[shown], cost[shown], int((~shown).sum()))


def lay_out(tree: Tree) -> pd.DataFrame:
    """One branch per minimum, as three points: (x0, y0) on its parent, (x1, y1) and its tip (x1, cost).

    A branch leaves its parent at the last level at which they share a group, slants to its own column
    within one level, and falls straight to its minimum. Every group fills adjacent columns, so no two
    branches cross.
    """
    cost, count = tree.cost.to_numpy(), len(tree.cost)
    leaders = tree.cost.index.get_indexer(tree.groups.to_numpy().ravel()).reshape(count, -1)
    fork = np.maximum((leaders != np.arange(count)[:, None]).sum(axis=1) - 1, 0)
    parent = leaders[np.arange(count), fork]

    width = np.ones(count, int)
    for node in range(count - 1, 0, -1):
        width[parent[node]] += width[node]

    # Deeper forks sit nearer their parent's column, each on the side that is narrower so far.
    taken = np.zeros((count, 2), int)
    side, gap = np.zeros(count, int), np.zeros(count, int)
    for node in np.argsort(-fork[1:], kind="stable") + 1:
        sides = taken[parent[node]]
        side[node] = sides[1] < sides[0]
        gap[node] = sides[side[node]]
        sides[side[node]] += width[node]
    column = np.zeros(count)
    for node in range(1, count):
        offset = gap[node] + 1 + taken[node, 1 - side[node]]
        column[node] = column[parent[node]] + (offset if side[node] else -offset)

    upper = tree.levels[fork]
    lower = np.append(tree.levels[1:], -np.inf)[fork]
    lower = np.where(np.isfinite(lower), lower, cost)
    bend = np.maximum(lower, cost)  # a shallow minimum ends part of the way along its slant
    share = np.divide(upper - bend, upper - lower, out=np.ones(count), where=upper > lower)
    x0 = column[parent]
    branches = {"x0": x0, "y0": upper, "x1": x0 + share * (column - x0), "y1": bend, "cost": cost}
    return pd.DataFrame(branches, index=tree.cost.index)
