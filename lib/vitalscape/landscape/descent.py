"""Steepest-descent paths, integrated as the stiff equation dx/dt = -gradient.

A minimiser takes long steps and may leave the basin that a path belongs to. This follows the path itself,
with the Rosenbrock method RODAS3 (Sandu et al. 1997), which turns into Newton's method as the steps grow.
"""

from typing import Any

import numpy as np

from vitalscape.fitting.compiling import Portable
from vitalscape.fitting.kernels import evaluate, hessian
from vitalscape.fitting.minimizer import POLISHED
from vitalscape.fitting.quasi_newton import dot
from vitalscape.landscape.algebra import factorise, norm, plus, scaled, solve, times

TOLERANCE = 0.01  # the error allowed in a step, as a share of the distance from the saddle
MOST_STEPS = 1000


@Portable
def slide(problem: Any, saddle: np.ndarray, push: np.ndarray) -> np.ndarray:
    """Where the path from saddle + push ends."""
    g, stage_g, lower = np.empty(push.size), np.empty(push.size), np.zeros((push.size, push.size))
    x, always = plus(saddle, 1.0, push), push.size > 0  # a literal True would compile the kernels again
    evaluate(problem, x, g, always)
    matrix = hessian(problem, x, always)
    time = 0.3 * dot(push, push) / abs(dot(push, times(matrix, push)))
    for _ in range(MOST_STEPS):
        # An implicit step longer than a downhill mode takes to grow would be drawn to a saddle.
        if not (factorise(matrix, 1.5 / time, lower) and factorise(matrix, 2 / time, lower)):
            time /= 2
            continue
        k1 = scaled(-1.0, solve(lower, g))
        k2 = solve(lower, plus(scaled(4 / time, k1), -1.0, g))
        lag = scaled(1 / time, plus(k1, -1.0, k2))
        stage = plus(x, 2.0, k1)
        evaluate(problem, stage, stage_g, always)
        k3 = solve(lower, plus(lag, -1.0, stage_g))
        stage = plus(stage, 1.0, k3)
        evaluate(problem, stage, stage_g, always)
        k4 = solve(lower, plus(plus(lag, -8 / (3 * time), k3), -1.0, stage_g))
        error = norm(k4) / (TOLERANCE * norm(plus(x, -1.0, saddle)))
        if error < 1:
            x = plus(stage, 1.0, k4)
            evaluate(problem, x, g, always)
            if norm(g) < POLISHED:
                break
            matrix = hessian(problem, x, norm(g) < 1e-7)
        time *= 0.85 / max(error, 1e-5) ** (1 / 3) if error < 100 else 0.2
    return x
