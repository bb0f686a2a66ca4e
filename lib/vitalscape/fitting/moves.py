"""Basin-hopping moves for a network.

Low minima differ in what one or two nodes do, so a move redraws only those. Shaking every weight, as is
usual for molecules, forgets the rest of the fit, and needs about four times as long to find the lowest.
"""

import numpy as np

from vitalscape.fitting.network import Network
from vitalscape.fitting.quasi_newton import bfgs
from vitalscape.fitting.surface import Model

EVERY_MOVE = ("one", "two", "bump", "share")
DOWNWARD_MOVES = ("one", "bump", "share")  # two new nodes explore, but take longest and seldom end lower
_OPPOSED = np.array([-1.0, 1.0])  # the two output weights of a node


def network_temperature(network: Model) -> float:
    """The rise in cost that a walk readily accepts: about one unit of the whole sample's log likelihood."""
    return 1.5 / len(network.y)


def ease(network: Network, x: np.ndarray, penalty: float, on_sample: int, on_all: int = 0) -> int:
    """Relax a wild start x in place, under a stronger `penalty`, so that a descent from it ends lower.

    It takes about `on_sample` evaluations on a sample of the rows, then `on_all` on all, and counts them.
    """
    packed, x[:] = network.packed._replace(penalty=max(network.penalty, penalty)), network.unsaturated(x)
    sampled = packed._replace(single=packed.samples[0], period=2 * packed.period)
    used = bfgs(sampled, x, packed.softness, 0.0, on_sample, 1e-6)[2]
    if on_all and penalty > 5 * network.penalty:
        used += bfgs(packed, x, packed.softness, 0.0, on_all, 1e-5)[2]
    return used


def restart(network: Network, rng: np.random.Generator) -> np.ndarray:
    """Random weights, eased by a random amount."""
    x = network.reduce(network.random_weights(rng))
    ease(network, x, 10 ** rng.uniform(-4, -3), 50)
    return network.expand(x + rng.normal(0, 0.02, x.size))  # off the saddles where nodes are dead or equal


def perturb(
    network: Network, w: np.ndarray, rng: np.random.Generator, moves: tuple[str, ...] = EVERY_MOVE
) -> np.ndarray:
    """Weights to descend from, in which one or two nodes of w have a new job."""
    nodes, biases = network.unpack(w)
    chosen = rng.permutation(network.hidden)
    first, second = nodes[chosen[0]], nodes[chosen[-1]]
    move = moves[rng.integers(len(moves) if network.hidden > 1 else 1)]
    if move == "one":
        _redraw(network, first, 8, 0.1 * rng.normal(), rng)
    elif move == "two":
        _redraw(network, first, 8, 0.1 * rng.normal(), rng)
        _redraw(network, second, 8, 0.1 * rng.normal(), rng)
    elif move == "bump":  # two parallel steps that almost cancel, which no single node leads to
        _redraw(network, first, 4, 1.5, rng)
        second[:-2], second[-2:] = 0.6 * first[:-2], -first[-2:]
    else:  # share one node's job with a steeper or gentler copy
        second[:-2], second[-2:] = first[:-2] * np.exp(0.6 * rng.normal()), _OPPOSED * 1.5 * rng.normal()
        first[-2:] -= second[-2:]
    return network.pack(nodes, biases)


def partway(network: Network, w: np.ndarray, target: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """w with up to three of its nodes as they are in `target`, mostly those that differ most."""
    nodes, biases = network.unpack(w)
    theirs = network.unpack(network.align(target, w))[0]
    gaps = ((theirs - nodes) ** 2).sum(axis=1)
    chosen = np.argsort(-gaps / rng.exponential(size=len(gaps)))[: rng.integers(1, 4)]
    nodes[chosen] = theirs[chosen]
    return network.pack(nodes, biases)


def _redraw(
    network: Network, node: np.ndarray, steepest: float, output: float, rng: np.random.Generator
) -> None:
    """Make `node` a step in a random direction through a random row, 1 to `steepest` per SD steep."""
    inputs = network.X.shape[1]
    node[:-3] = rng.normal(size=inputs) * network.per_sd * (steepest ** rng.random() / inputs**0.5)
    node[-3] = -node[:-3] @ network.X[rng.integers(len(network.X))]
    node[-2:] = output * _OPPOSED
