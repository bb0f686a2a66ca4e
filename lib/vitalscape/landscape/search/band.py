"""A band of images between two minima, whose summits suggest where transition states lie.

This is the string method (E, Ren & Vanden-Eijnden 2007) with damped Newton steps, as a network's valleys are
too narrow for springs and gradients alone. The band gains images as it bends and lengthens.
"""

import math
from typing import Any

import numpy as np

from vitalscape.fitting.compiling import Portable, compiled
from vitalscape.fitting.kernels import ROUGH
from vitalscape.fitting.quasi_newton import add_scaled, dot
from vitalscape.landscape.frame import evaluate, sketch
from vitalscape.landscape.search.algebra import least_shift, norm, plus, room_for_factor, scaled, solve

MOST_IMAGES, MOST_SWEEPS = 70, 30
_STEPS = 4  # of an image in a sweep, all with one curvature


@compiled
def _respaced(band: np.ndarray, spacing: float) -> np.ndarray:
    """Images at equal distances along the same broken line, about `spacing` apart."""
    reach = np.zeros(len(band))
    for i in range(1, len(band)):
        reach[i] = reach[i - 1] + norm(plus(band[i], -1.0, band[i - 1]))
    count = max(3, int(min(MOST_IMAGES, reach[-1] / spacing + 1.5)))
    images, i = np.empty((count, band.shape[1])), 1
    for image in range(count):
        along = reach[-1] * image / (count - 1)
        while i < len(band) - 1 and reach[i] < along:
            i += 1
        share = (along - reach[i - 1]) / (reach[i] - reach[i - 1] + 1e-300)
        add_scaled(images[image], band[i - 1], share, plus(band[i], -1.0, band[i - 1]))
    return images


@Portable
def tighten(frame: Any, band: np.ndarray, spacing: float, sweeps: int) -> tuple[np.ndarray, np.ndarray]:
    """Lower the inner images of a band, each at right angles to it. Returns the images and their costs."""
    g, factor, costs = np.empty(band.shape[1]), room_for_factor(band.shape[1]), np.empty(0)
    for sweep in range(sweeps):
        before, band = _respaced(band, spacing), _respaced(band, spacing)
        costs = np.empty(len(band))
        for i in range(len(band)):
            costs[i] = evaluate(frame, band[i], g, ROUGH)
            if i == 0 or i == len(band) - 1:
                continue
            tangent = plus(before[i + 1], -1.0, before[i - 1])
            steepness = norm(plus(g, -dot(g, tangent) / dot(tangent, tangent), tangent))
            shift = least_shift(sketch(frame, band[i], sweep), 0.3 * steepness / spacing, factor)
            along, move, better = solve(factor, tangent), g, True
            for _ in range(_STEPS if math.isfinite(shift + costs[i]) else 0):
                if better:
                    move = solve(factor, g)
                    move = plus(move, -dot(tangent, move) / dot(tangent, along), along)
                move = scaled(1 / max(1.0, 2 * norm(move) / spacing) if better else 0.3, move)
                cost = evaluate(frame, plus(band[i], -1.0, move), g, ROUGH)
                better = cost < costs[i]
                if better:
                    add_scaled(band[i], band[i], -1.0, move)
                    costs[i] = cost
    return band, costs


def summits(
    frame: Any, start: np.ndarray, end: np.ndarray, spacing: float
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The images of a relaxed band that are higher than both neighbours, each with the band's direction."""
    width = float(np.linalg.norm(end - start))
    sweeps = int(min(4 + 1.5 * width / spacing, MOST_SWEEPS))
    band, costs = tighten(frame, np.array([start, end]), min(spacing, width / 5), sweeps)
    tops = [i for i in range(1, len(band) - 1) if costs[i - 1] < costs[i] >= costs[i + 1]]
    return [(band[i], band[i + 1] - band[i - 1]) for i in tops or [1 + int(costs[1:-1].argmax())]]
