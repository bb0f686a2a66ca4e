"""Hybrid eigenvector-following (Munro & Wales 1999): uphill along one direction, downhill in all others."""

import math
from typing import Any

import numpy as np

from vitalscape.fitting.compiling import Portable, compiled
from vitalscape.fitting.kernels import ROUGH
from vitalscape.fitting.quasi_newton import dot
from vitalscape.landscape.frame import TOLERANCE, evaluate, hessian
from vitalscape.landscape.search.algebra import (
    factorise,
    least_shift,
    norm,
    plus,
    room_for_factor,
    scaled,
    solve,
    times,
)
from vitalscape.landscape.search.relaxation import relax

MOST_STEPS = 36  # most successes take under 20, and a fresh start is likelier to succeed than a long walk
MOST_DRAGGED = 9  # a walk that has met no downhill curvature by then is climbing an outer wall


@compiled
def _lowest_mode(matrix: np.ndarray, guess: np.ndarray, shift: float, factor: np.ndarray) -> np.ndarray:
    """The eigenvector of a matrix's most negative eigenvalue, which is about -shift, by inverse iteration."""
    least_shift(matrix, shift, factor)
    for _ in range(6):
        guess = solve(factor, guess)
        guess = scaled(1 / norm(guess), guess)
    return guess


@Portable
def climb(
    frame: Any, x: np.ndarray, direction: np.ndarray, stride: float, settle: int
) -> tuple[np.ndarray, float]:
    """Seek a saddle from x, in steps of about `stride`. Returns the point and its cost, or NaN.

    While every curvature is positive the walk is dragged along `direction`; after that it follows the
    lowest mode. For the first `settle` steps it only relaxes across `direction`, which suits a rough guess.
    """
    g, factor = np.empty(x.size), room_for_factor(x.size)
    free = np.zeros(x.size)
    direction = previous = scaled(1 / norm(direction), direction)
    exact, reach, curvature = ROUGH, stride, 0.0
    cost = evaluate(frame, x, g, exact)
    known, known_at, dragged = hessian(frame, x, exact), x, 0
    for step in range(MOST_STEPS):
        if norm(plus(x, -1.0, known_at)) > 0.05 * stride:  # the last few steps are short, and share a Hessian
            known, known_at = hessian(frame, x, exact), x
        matrix = known.copy()
        if step < settle:
            move = np.zeros(x.size)
        elif factorise(matrix, 0.0, factor):
            dragged += 1
            if step > 2 and dragged > step:  # still in the bowl, which is wider than the stride supposed
                stride *= 1.2
            move = solve(factor, direction)  # how the other coordinates give way
            move = scaled((reach if step == 0 or dot(g, direction) > 0 else -reach) / norm(move), move)
        else:
            if exact and norm(g) < TOLERANCE:
                return x, cost
            direction = _lowest_mode(matrix, direction, -1.2 * min(curvature, 0.0), factor)
            curvature, slope = dot(direction, times(matrix, direction)), dot(g, direction)
            move = scaled(slope / (max(abs(curvature), abs(slope) / reach) + 1e-300), direction)
        if step > 0 and dot(move, previous) < 0 and norm(move) > reach / 2:  # overshot
            reach, move = reach / 2, scaled(0.5, move)
        else:
            reach = min(stride, 1.2 * reach)
        previous = move
        moved = plus(x, 1.0, move)
        x, cost, g, exact = relax(frame, moved, matrix, direction, x, free, 0.7 * stride, 5.0, exact)
        if math.isnan(cost) or dragged > MOST_DRAGGED:
            break
    return x, math.nan
