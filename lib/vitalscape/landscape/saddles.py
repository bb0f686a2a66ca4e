"""Hybrid eigenvector-following (Munro & Wales 1999): uphill along one direction, downhill in all others."""

import math
from typing import Any

import numpy as np

from vitalscape.fitting.compiling import Portable, compiled
from vitalscape.fitting.kernels import evaluate, hessian
from vitalscape.fitting.minimizer import POLISHED
from vitalscape.fitting.quasi_newton import dot
from vitalscape.landscape.algebra import factorise, least_shift, norm, plus, scaled, solve, times

MOST_STEPS = 40  # most successes take under 25, and a fresh start is likelier to succeed than a long walk
_SINGLE_GRADIENT = 2e-6  # float32 is followed down to a gradient of this length
_ROUNDING = 3e-7
_TINY = 1e-300


@compiled
def _lowest_mode(matrix: np.ndarray, guess: np.ndarray, shift: float, lower: np.ndarray) -> np.ndarray:
    """The eigenvector of a matrix's most negative eigenvalue, which is about -shift, by inverse iteration."""
    least_shift(matrix, shift, lower)
    for _ in range(6):
        guess = solve(lower, guess)
        guess = scaled(1 / norm(guess), guess)
    return guess


@compiled
def _project(matrix: np.ndarray, direction: np.ndarray) -> None:
    """Cut a unit direction off from the rest of the matrix, and give it a curvature of one."""
    pull = times(matrix, direction)
    pull = plus(pull, -(dot(pull, direction) + 1) / 2, direction)
    for i in range(pull.size):
        for j in range(pull.size):
            matrix[i, j] -= pull[i] * direction[j] + direction[i] * pull[j]


@Portable
def _relax(
    problem: Any, x: np.ndarray, direction: np.ndarray, lower: np.ndarray, stride: float, exact: bool
) -> tuple[np.ndarray, np.ndarray, bool]:
    """A few Newton steps across `direction`: where they end, the gradient there, and if the first held."""
    g, trial_g = np.empty(x.size), np.empty(x.size)
    cost, size, trusted = evaluate(problem, x, g, exact), 1.0, True
    for attempt in range(4):
        across = plus(g, -dot(g, direction), direction)
        move = solve(lower, across)
        size = min(size, 2 * stride / (norm(move) + _TINY))
        trial = plus(x, -size, move)
        trial_cost = evaluate(problem, trial, trial_g, exact)
        rise = trial_cost - cost
        if abs(rise) < _ROUNDING * max(1.0, abs(cost)):  # lost in rounding: ask the slopes
            rise = -dot(across, move) - dot(trial_g, move)
        if rise <= 0:
            x, cost, g, trial_g = trial, trial_cost, trial_g, g
        else:
            size, trusted = 0.3 * size, trusted and attempt > 0
    return x, g, trusted


@Portable
def climb(
    problem: Any, x: np.ndarray, direction: np.ndarray, stride: float, settle: int
) -> tuple[np.ndarray, float]:
    """Seek a saddle from x, in steps of at most `stride`. Returns the point and its cost, or NaN.

    While every curvature is positive the walk is dragged along `direction`; after that it follows the
    lowest mode. For the first `settle` steps it only relaxes across `direction`, which suits a rough guess.
    """
    g, lower = np.empty(x.size), np.zeros((x.size, x.size))
    direction = previous = scaled(1 / norm(direction), direction)
    exact, reach, curvature, damping = settle < 0, stride, 0.0, 0.0
    evaluate(problem, x, g, exact)
    for step in range(MOST_STEPS):
        matrix = hessian(problem, x, exact)
        if step < settle:
            move = np.zeros(x.size)
        elif factorise(matrix, 0.0, lower):
            move = solve(lower, direction)  # how the other coordinates give way
            move = scaled((reach if step == 0 or dot(g, direction) > 0 else -reach) / norm(move), move)
        else:
            if exact and norm(g) < POLISHED:
                return x, evaluate(problem, x, g, exact)
            direction = _lowest_mode(matrix, direction, -1.2 * min(curvature, 0.0), lower)
            curvature, slope = dot(direction, times(matrix, direction)), dot(g, direction)
            move = scaled(slope / (max(abs(curvature), abs(slope) / reach) + _TINY), direction)
            exact = exact or norm(g) < _SINGLE_GRADIENT
        if step > 0 and dot(move, previous) < 0 and norm(move) > reach / 2:  # overshot
            reach, move = reach / 2, scaled(0.5, move)
        else:
            reach = min(stride, 1.2 * reach)
        previous = move
        _project(matrix, direction)
        damping = least_shift(matrix, damping, lower)
        if not damping < math.inf:
            break
        x, g, trusted = _relax(problem, plus(x, 1.0, move), direction, lower, stride, exact)
        damping = damping / 5 if trusted else max(4 * damping, abs(dot(g, direction)) / stride)
    return x, math.nan
