"""Steepest-descent paths, integrated as the stiff equation dx/dt = -gradient.

A minimiser takes long steps and may leave the basin that a path belongs to. This follows the path itself,
by the implicit two-step formula BDF2, which turns into Newton's method as the time steps grow.
"""

import math
from typing import Any

import numpy as np

from vitalscape.fitting.compiling import Portable
from vitalscape.fitting.kernels import ROUGH
from vitalscape.fitting.quasi_newton import dot
from vitalscape.landscape.frame import TOLERANCE, hessian, product
from vitalscape.landscape.search.algebra import (
    divided,
    least_shift,
    norm,
    plus,
    room_for_factor,
    scaled,
    times,
)
from vitalscape.landscape.search.relaxation import relax

BEND = 0.1  # how far a step may stray from the line of the last, as a share of the distance from the saddle
ARRIVED = 0.05  # likewise, how near a known minimum the rest of the path can be taken for granted
MOST_STEPS = 300


@Portable
def slide(
    frame: Any, saddle: np.ndarray, push: np.ndarray, stretch: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """Where the path from saddle + push ends. It is steepest in the true coordinates, x * `stretch`.

    A path that has all but reached the minimum `known` ends there.
    """
    metric = product(stretch, stretch)
    nowhere, factor = np.zeros(push.size), room_for_factor(push.size)
    x, step, exact = plus(saddle, 1.0, push), push, ROUGH
    matrix = hessian(frame, x, exact)
    time = last_time = 0.7 * dot(push, product(metric, push)) / abs(dot(push, times(matrix, push)))
    for count in range(MOST_STEPS):
        # An implicit step longer than a downhill mode takes to grow would be drawn to a saddle.
        time = 0.9 / least_shift(divided(matrix, stretch), 0.9 / time, factor)
        ratio = time / last_time if time < 3 * last_time else 0.0  # past that, only Euler's formula is stable
        anchor, pull = plus(x, ratio**2 / (1 + 2 * ratio), step), (1 + 2 * ratio) / (1 + ratio) / time
        distance = norm(plus(x, -1.0, saddle))
        pulls = scaled(pull, metric)
        end, cost, g, fine = relax(frame, x, matrix, nowhere, anchor, pulls, distance, 2.0, exact)
        if math.isnan(cost) or (exact and norm(g) < TOLERANCE):
            return end
        if norm(plus(end, -1.0, known)) < ARRIVED * distance:
            return known
        moved = plus(end, -1.0, x)
        stray = norm(plus(moved, -dot(moved, step) / dot(step, step), step))
        error = max(math.sqrt(stray / (BEND * distance)), norm(moved) / distance)
        if 0 < error < 2:
            x, step, last_time, exact = end, moved, time, fine
        time *= min(1 / error, 2.9) if error > 0.15 else 20.0
        if count % 3 == 2 or error >= 2:  # in between, the updates of `relax` keep it close enough
            matrix = hessian(frame, x, exact)
    return x
