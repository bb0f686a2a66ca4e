"""Minima for standardised inputs, only as exact as prediction needs. A survey makes about a million.

`inputs` has a row for each input. Nothing is checked, merged or rotated as a model's own class does it: for
a single descent, that would take five times as long as the descent. Each function gives weights in that
class's order, and their cost.
"""

import math

import numpy as np
lazy from scipy.optimize import minimize

from vitalscape.fitting import simd
from vitalscape.fitting.compiling import compiled
from vitalscape.fitting.kernels import add_to, cross_entropy
from vitalscape.fitting.network import Network
from vitalscape.fitting.newton import fit_logistic
from vitalscape.fitting.packing import in_blocks, pack
from vitalscape.fitting.quasi_newton import bfgs
from vitalscape.fitting.simd import fill, load, load_register, total

_TOLERANCE = 1e-4  # the RMS gradient; a closer descent predicts no better


def network_minima(
    shape: Network, inputs: np.ndarray, y: np.ndarray, penalty: float, count: int, rng: np.random.Generator
) -> list[tuple[np.ndarray, float]]:
    """One minimum of a network like `shape` from each of `count` small random starts."""
    table, hidden = np.empty((len(inputs) + 3, len(y)), np.float32), shape.hidden
    table[:-3], table[-3], table[-2], table[-1] = inputs, 1, 1 / len(y), y / len(y)
    spread = np.vecdot(table[:-2], table[:-2]).astype(float) / len(y)
    packed, minima = pack(table, spread, hidden, penalty, turns=2), []
    for _ in range(count):
        x = rng.uniform(-0.5, 0.5, packed.softness.size)
        x[: -hidden - 1] /= max(1, math.sqrt(spread.sum() / 8))  # many inputs would saturate a node
        cost = bfgs(packed, x, packed.softness, _TOLERANCE * math.sqrt(x.size), 100_000, 1e-7)[0]
        minima.append((shape.weights_of(x[: -hidden - 1], x), cost))
    return minima


def convex_minimum(terms: np.ndarray, y: np.ndarray, penalty: float) -> tuple[np.ndarray, float]:
    """The one minimum of a model that is linear in its `terms`, by Newton's method."""
    share = np.full(len(y), 1 / len(y))
    b, cost, *_ = fit_logistic(terms, share, share * y, penalty / 2, _TOLERANCE, 500)
    return np.append(-b / 2, b / 2), cost


def wide_minimum(inputs: np.ndarray, y: np.ndarray, penalty: float) -> tuple[np.ndarray, float]:
    """The quadratic model's minimum without its Hessian, which outgrows all else past a dozen inputs.

    The log odds are z' A z, with z = (1, inputs) and A symmetric. In the axes where the columns of z are
    uncorrelated, the Hessian over A's entries is nearly diagonal, so L-BFGS needs few steps. The
    model's terms are never formed.
    """
    z = np.vstack([np.ones(len(y)), inputs])
    axes = np.linalg.eigh(z @ z.T)[1]
    z = (axes.T @ z).astype(np.float32)
    rows, rate = in_blocks(np.float32, z, np.array([np.ones(len(y)), y]) / len(y)), y.mean()
    twice = 2 - np.eye(len(axes))  # a product's coefficient is twice its entry of A, and a square's is once
    stretch = 1 / np.sqrt(twice * (rate * (1 - rate) * ((z * z) @ (z * z).T) / len(y) + penalty))

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        turned = flat.reshape(axes.shape) * stretch
        loss, slope = _form_loss(rows, (twice * turned).astype(np.float32))
        form = axes @ turned @ axes.T
        pull = penalty * twice * form
        slope += axes.T @ pull @ axes
        return loss + np.vdot(pull, form) / 2, ((slope + slope.T) / 2 * stretch).ravel()

    start = np.log(rate / (1 - rate)) * np.outer(axes[0], axes[0]) / stretch
    options = {"gtol": 10 * _TOLERANCE, "ftol": 0}  # in units that make each curvature about 1
    found = minimize(cost, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    b = (twice * (axes @ (found.x.reshape(axes.shape) * stretch) @ axes.T))[np.triu_indices_from(axes)]
    return np.append(-b / 2, b / 2), float(found.fun)


@compiled
def _form_loss(rows: np.ndarray, form: np.ndarray) -> tuple[float, np.ndarray]:
    """The loss of log odds z' form z, from the lower triangle alone, and its slope by each product."""
    n = len(form)
    sums = simd.zeros((n * (n + 1) // 2) * simd.REGISTER_BYTES // 4, rows)
    loss, slope = 0.0, np.empty((n, n))
    for at in range(0, rows.size * 4 // simd.BLOCK_BYTES, n + 2):
        logit = fill(load(rows, at), 0.0)
        for j in range(n):
            factor = fill(logit, 0.0)
            for k in range(j + 1):
                factor = factor + form[j, k] * load(rows, at + k)
            logit = logit + factor * load(rows, at + j)
        losses, residual, _ = cross_entropy(logit, load(rows, at + n), load(rows, at + n + 1))
        loss += total(losses)
        for j in range(n):
            back = residual * load(rows, at + j)
            for k in range(j + 1):
                add_to(sums, j * (j + 1) // 2 + k, back, load(rows, at + k))
    for j in range(n):
        for k in range(j + 1):
            slope[j, k] = slope[k, j] = total(load_register(sums, j * (j + 1) // 2 + k))
    return loss, slope
