"""The inner loop of both climbing and descending: a short minimisation that starts from a known Hessian.

A network's valleys are narrow and curved, so a plain Newton step soon leaves the valley floor. A few
quasi-Newton steps bring it back, each at a fraction of the cost of a new Hessian.
"""

import math
from typing import Any

import numpy as np

from vitalscape.fitting.compiling import Portable
from vitalscape.fitting.quasi_newton import dot
from vitalscape.landscape.frame import TOLERANCE, evaluate, product
from vitalscape.landscape.search.algebra import (
    add_diagonal,
    add_outer,
    least_shift,
    norm,
    plus,
    room_for_factor,
    scaled,
    solve,
    times,
)

_MOST_STEPS = 6
_SINGLE_GRADIENT = 2e-6  # float32 is followed down to a gradient of this length,
_SINGLE_COST = 3e-8  # or until the cost changes by less than this


@Portable
def relax(
    frame: Any,
    x: np.ndarray,
    matrix: np.ndarray,
    normal: np.ndarray,
    anchor: np.ndarray,
    pull: np.ndarray,
    reach: float,
    leeway: float,
    exact: bool,
) -> tuple[np.ndarray, float, np.ndarray, bool]:
    """Lower cost + sum(pull * (x - anchor)^2) / 2, at right angles to `normal` (a unit vector, or zero).

    `matrix`, the Hessian of the cost, is updated in place. No step is longer than `reach`. It ends once
    the gradient is under `leeway` times the rest of it, which the caller deals with. Returns the point, its
    cost and gradient, and whether what follows needs float64.
    """
    g, factor = np.empty(x.size), room_for_factor(x.size)
    turned = times(matrix, normal)  # cut `normal` off from the other directions, with a curvature of one
    turned = plus(turned, -(dot(turned, normal) + 1) / 2, normal)
    add_outer(matrix, -1.0, turned, normal)
    add_outer(matrix, -1.0, normal, turned)
    cost = first = evaluate(frame, x, g, exact)
    residual = plus(plus(g, -dot(g, normal), normal), 1.0, product(pull, plus(x, -1.0, anchor)))
    add_diagonal(matrix, 1.0, pull)
    least = 0.0
    for _ in range(_MOST_STEPS):
        # Damping in proportion to the gradient settles the stiff directions before the soft ones move far.
        wanted = 2 * norm(residual) / reach
        shift = least_shift(matrix, max(wanted, least), factor)
        if not math.isfinite(shift + cost):
            return x, math.nan, g, exact
        least = shift if shift > wanted else least
        move = solve(factor, residual)
        move = scaled(-reach / max(norm(move), reach), move)
        x, before = plus(x, 1.0, move), residual
        cost = evaluate(frame, x, g, exact)
        residual = plus(plus(g, -dot(g, normal), normal), 1.0, product(pull, plus(x, -1.0, anchor)))
        floor = (TOLERANCE if exact else _SINGLE_GRADIENT) / 10
        if norm(residual) < leeway * norm(plus(g, -1.0, residual)) + floor:
            break
        change, expected = plus(residual, -1.0, before), times(matrix, move)
        if dot(move, change) > 0 and dot(move, expected) > 0:  # BFGS
            add_outer(matrix, 1 / dot(move, change), change, change)
            add_outer(matrix, -1 / dot(move, expected), expected, expected)
    add_diagonal(matrix, -1.0, pull)
    return x, cost, g, norm(g) < _SINGLE_GRADIENT or abs(cost - first) < _SINGLE_COST
