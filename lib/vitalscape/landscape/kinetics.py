"""Harmonic rates between minima, and mean first-passage times that stay accurate when it is cold."""

import heapq
from collections.abc import Iterable
from itertools import combinations

import numpy as np
import pandas as pd

from vitalscape.errors import VitalscapeError
from vitalscape.landscape.database import Landscape
from vitalscape.landscape.graph import edges, groups
from vitalscape.landscape.thermodynamics import log_weights

SPARSE_DEGREE = 12  # minima with more neighbours than this are removed in a dense matrix
LARGEST_CORE = 8000

# A removed minimum: its position, its neighbours, the log chance of going to each, and its log waiting time.
Removal = tuple[int, np.ndarray, np.ndarray, float]


def rates(land: Landscape, temperature: float) -> pd.DataFrame:
    """The natural log of the rate through each transition state, `forward` from minimum_1 and `backward`."""
    flux, weight = _log_flux(land, temperature), log_weights(land.minima, temperature)
    first, second = edges(land)
    ends = land.transition_states[["minimum_1", "minimum_2"]]
    return ends.assign(log_forward=flux - weight[first], log_backward=flux - weight[second])


def passage_times(land: Landscape, target: int | Iterable[int], temperature: float) -> pd.DataFrame:
    """The mean `time` from each minimum to its first arrival at `target`, one id or several.

    It is infinite without a known path. `log_time`, its natural log, holds where `time` overflows.

    Solving the rate equations directly loses every digit once rates span sixteen decades. Instead,
    minima are removed one by one, as in graph transformation (Wales 2009, JCP 130, 204111). That only
    ever adds positive numbers, here as logs.
    """
    targets = list(target) if isinstance(target, Iterable) else [target]
    for id in targets:
        land.minimum(id)
    ids, part = land.minima.index, groups(land)
    arrived, reaches = ids.isin(targets), part.isin(part[targets]).to_numpy()

    links: dict[int, dict[int, float]] = {node: {} for node in np.flatnonzero(reaches).tolist()}
    for a, b, flux in zip(*(end.tolist() for end in edges(land)), _log_flux(land, temperature), strict=True):
        if a != b and reaches[a]:
            _link(links, a, b, flux)
    weight = log_weights(land.minima, temperature)
    removals = _remove_sparse(links, weight, arrived) + _remove_dense(links, weight, arrived)

    log_time = np.where(arrived, -np.inf, np.inf)
    for node, neighbours, chances, wait in reversed(removals):
        log_time[node] = np.logaddexp.reduce(chances + log_time[neighbours], initial=wait)
    with np.errstate(over="ignore"):
        return pd.DataFrame({"time": np.exp(log_time), "log_time": log_time}, ids)


def _log_flux(land: Landscape, temperature: float) -> np.ndarray:
    """Rate times the weight of the minimum left behind, which is the same in both directions."""
    return log_weights(land.transition_states, temperature) - np.log(2 * np.pi)


def _link(links: dict[int, dict[int, float]], a: int, b: int, flux: float) -> None:
    links[a][b] = links[b][a] = np.logaddexp(links[a].get(b, -np.inf), flux)


def _remove(node: int, neighbours: np.ndarray, fluxes: np.ndarray, weight: np.ndarray) -> Removal:
    """Share out the weight of `node` among its neighbours. The caller links them to one another."""
    total = np.logaddexp.reduce(fluxes)
    weight[neighbours] = np.logaddexp(weight[neighbours], weight[node] + fluxes - total)
    return node, neighbours, fluxes - total, weight[node] - total


def _remove_sparse(links: dict[int, dict[int, float]], weight: np.ndarray, keep: np.ndarray) -> list[Removal]:
    removals = []
    queue = sorted((len(around), node) for node, around in links.items())
    while queue and queue[0][0] <= SPARSE_DEGREE:
        degree, node = heapq.heappop(queue)
        if keep[node] or node not in links or degree != len(links[node]):
            continue
        around = links.pop(node)
        removals.append(_remove(node, np.array(list(around)), np.array(list(around.values())), weight))
        chance = dict(zip(around, removals[-1][2], strict=True))
        for a, b in combinations(around, 2):
            _link(links, a, b, around[a] + chance[b])
        for neighbour in around:
            del links[neighbour][node]
            heapq.heappush(queue, (len(links[neighbour]), neighbour))
    return removals


def _remove_dense(links: dict[int, dict[int, float]], weight: np.ndarray, keep: np.ndarray) -> list[Removal]:
    if len(links) > LARGEST_CORE:
        raise VitalscapeError(
            f"Passage times handle {LARGEST_CORE:,} densely linked minima; this landscape has {len(links):,}."
        )
    nodes = np.array(list(links))
    flux = np.full((len(nodes), len(nodes)), -np.inf)
    for row, around in enumerate(links.values()):
        flux[row, np.searchsorted(nodes, list(around))] = list(around.values())
    degree = np.isfinite(flux).sum(axis=1) + np.where(keep[nodes], np.inf, 0)
    removals = []
    for _ in range((~keep[nodes]).sum()):
        row = degree.argmin()
        flux[:, row], degree[row] = -np.inf, np.inf
        near = np.flatnonzero(np.isfinite(flux[row]))
        removals.append(_remove(nodes[row], nodes[near], flux[row, near], weight))
        block = np.ix_(near, near)
        before = flux[block]
        degree[near] += np.isinf(before).sum(axis=1) - 1
        flux[block] = np.logaddexp(before, np.add.outer(flux[row, near], removals[-1][2]))
    return removals
