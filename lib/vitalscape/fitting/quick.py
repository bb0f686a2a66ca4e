"""Minima for standardised inputs, only as exact as prediction needs. A survey makes about a million.

`inputs` has a row for each input. Nothing is checked, merged or rotated as a model's own class does it: for
a single descent, that would take five times as long as the descent. Each function gives weights in that
class's order, and their cost.
"""

import math

import numpy as np
from scipy.optimize import minimize

from vitalscape.fitting.network import Network
from vitalscape.fitting.newton import fit_logistic
from vitalscape.fitting.packing import pack
from vitalscape.fitting.quasi_newton import bfgs
from vitalscape.fitting.surface import mean_loss, sigmoid

_TOLERANCE = 1e-4  # the RMS gradient; a closer descent predicts no better


def network_minima(
    inputs: np.ndarray, y: np.ndarray, hidden: int, penalty: float, count: int, rng: np.random.Generator
) -> list[tuple[np.ndarray, float]]:
    """One minimum from each of `count` small random starts."""
    columns = len(inputs) + 1
    table = np.empty((columns + 2, len(y)))
    table[:-3], table[-3], table[-2], table[-1] = inputs, 1, 1 / len(y), y / len(y)
    spread = np.einsum("ij,ij->i", table[:columns], table[:columns]) / len(y)
    packed, minima = pack(table, spread, hidden, penalty), []
    for _ in range(count):
        x = rng.uniform(-0.5, 0.5, packed.softness.size)
        x[: -hidden - 1] /= max(1, math.sqrt(spread.sum() / 8))  # many inputs would saturate a node
        cost = bfgs(packed, x, packed.softness, _TOLERANCE * math.sqrt(x.size), 100_000, 0.0)[0]
        outputs = x[-hidden - 1 :, None] * (-math.sqrt(0.5), math.sqrt(0.5))
        nodes = np.concatenate([x[: -hidden - 1].reshape(hidden, -1), outputs[:-1]], axis=1)
        minima.append((Network.pack(nodes, outputs[-1]), cost))
    return minima


def convex_minimum(terms: np.ndarray, y: np.ndarray, penalty: float) -> tuple[np.ndarray, float]:
    """The one minimum of a model that is linear in its `terms`, by Newton's method."""
    share = np.full(len(y), 1 / len(y))
    b, cost, *_ = fit_logistic(terms, share, share * y, penalty / 2, _TOLERANCE, 500)
    return np.append(-b / 2, b / 2), cost


def wide_minimum(inputs: np.ndarray, y: np.ndarray, penalty: float) -> tuple[np.ndarray, float]:
    """The quadratic model's minimum without its Hessian, which outgrows all else past a dozen inputs.

    The log odds are z' A z, with z = (1, inputs) and A symmetric. In the axes where the columns of z are
    uncorrelated, the Hessian over A's entries is nearly diagonal, so L-BFGS needs few steps. Each costs
    two matrix products, and the model's terms are never formed.
    """
    z = np.vstack([np.ones(len(y)), inputs])
    axes = np.linalg.eigh(z @ z.T)[1]
    z = (axes.T @ z).astype(np.float32)
    share, rate = np.full(len(y), 1 / len(y)), y.mean()
    twice = 2 - np.eye(len(axes))  # a product's coefficient is twice its entry of A, and a square's is once
    stretch = 1 / np.sqrt(twice * (rate * (1 - rate) * ((z * z) @ (z * z).T) / len(y) + penalty))

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        turned = flat.reshape(axes.shape) * stretch
        logit = np.einsum("ij,ij->j", turned.astype(np.float32) @ z, z).astype(float)
        form = axes @ turned @ axes.T
        pull = penalty * twice * form
        slope = (z * ((sigmoid(logit) - y) * share).astype(np.float32)) @ z.T + axes.T @ pull @ axes
        total = mean_loss(logit, share, share * y) + np.vdot(pull, form) / 2
        return float(total), ((slope + slope.T) / 2 * stretch).ravel()

    start = np.log(rate / (1 - rate)) * np.outer(axes[0], axes[0]) / stretch
    options = {"gtol": 10 * _TOLERANCE, "ftol": 0}  # in units that make each curvature about 1
    found = minimize(cost, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    b = (twice * (axes @ (found.x.reshape(axes.shape) * stretch) @ axes.T))[np.triu_indices_from(axes)]
    return np.append(-b / 2, b / 2), float(found.fun)
