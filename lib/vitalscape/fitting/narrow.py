"""Newton's method for a logistic regression of few terms: one compiled pass over the rows a step."""

import math

import numpy as np
from scipy.linalg.lapack import dposv

from vitalscape.fitting import simd
from vitalscape.fitting.compiling import compiled
from vitalscape.fitting.kernels import add_to, cross_entropy
from vitalscape.fitting.quasi_newton import CONVERGED, OUT_OF_EVALUATIONS, STALLED
from vitalscape.fitting.simd import fill, load, load_register, store, total
from vitalscape.fitting.tiles import CHUNK, TRIANGLE, add_products, room, zero_tiles


@compiled
def _derivatives(
    rows: np.ndarray, b: np.ndarray, penalty: float, curved: bool
) -> tuple[float, np.ndarray, np.ndarray]:
    """The cost, its gradient, and if `curved` the lower triangle of its Hessian."""
    n, w = b.size, b.astype(rows.dtype)
    blocks = rows.size * rows.itemsize // simd.BLOCK_BYTES // (n + 2)
    scaled, tiles = room(n, 4, rows), zero_tiles(n, n)
    sums = simd.empty((n + 1) * simd.REGISTER_BYTES // rows.itemsize, rows)
    cost, gradient, hessian = 0.0, np.zeros(n), np.zeros((n, n))
    for first in range(0, blocks, CHUNK):
        count, sums[:] = min(CHUNK, blocks - first), 0.0
        for block in range(count):
            at = (first + block) * (n + 2)
            logit = fill(load(rows, at), 0.0)
            for k in range(n):
                logit = logit + w[k] * load(rows, at + k)
            losses, residual, curvature = cross_entropy(logit, load(rows, at + n), load(rows, at + n + 1))
            add_to(sums, n, losses, fill(losses, 1.0))
            for k in range(n):
                add_to(sums, k, residual, load(rows, at + k))
            if curved:
                root = simd.sqrt(curvature)
                for k in range(n):
                    store(scaled, k * CHUNK + block, root * load(rows, at + k))
        if curved:
            add_products(scaled, scaled, count, tiles, TRIANGLE)
        cost += total(load_register(sums, n))
        for k in range(n):
            gradient[k] += total(load_register(sums, k))
    rounding = 1e-6 if rows.itemsize == 4 else 1e-13  # which must not make the Hessian indefinite
    for j in range(n):
        cost += penalty * b[j] * b[j]
        gradient[j] += 2 * penalty * b[j]
        for i in range(j + 1):
            hessian[j, i] = tiles[j // 4, i, j % 4]
        hessian[j, j] += rounding * hessian[j, j] + 2 * penalty
    return cost, gradient, hessian


def fit_narrow(
    rows: np.ndarray, b: np.ndarray, penalty: float, tolerance: float, budget: int
) -> tuple[np.ndarray, float, float, int, int]:
    """`newton.fit_logistic` from b, on blocks of the terms, the shares and the events."""
    cost, gradient, hessian = _derivatives(rows, b, penalty, True)
    used, step, last_fall = 1, None, math.inf
    while (length := math.sqrt(gradient @ gradient)) >= tolerance and used < budget:
        if step is None:
            step = -dposv(hessian, gradient, lower=True)[1]
        if not (fall := -gradient @ step) > 0:
            return b, cost, length, used, STALLED
        curved = fall > 1e-3 or fall > 0.1 * last_fall  # near the end, an earlier Hessian will do
        trial, used = _derivatives(rows, b + step, penalty, bool(curved)), used + 1
        # Where rounding hides the change in cost, the slope tells.
        if trial[0] < cost - 1e-4 * fall or -fall < trial[1] @ step < 0.1 * fall:
            cost, gradient, hessian = trial[0], trial[1], trial[2] if curved else hessian
            b, step, last_fall = b + step, None, fall
        else:
            step, last_fall = step / 3, 0.0
    return b, cost, length, used, CONVERGED if length < tolerance else OUT_OF_EVALUATIONS
