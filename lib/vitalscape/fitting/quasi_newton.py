"""BFGS, compiled whole for a network and run as plain Python for any other surface.

A network's stiff directions turn as it descends, faster than BFGS can learn them. So every few steps its
inverse Hessian is replaced by that of a damped Gauss-Newton matrix, which halves the steps needed.
"""

import math
from typing import Any

import numpy as np

from vitalscape.fitting import simd
from vitalscape.fitting.compiling import Portable, compiled
from vitalscape.fitting.inversion import LANES, invert
from vitalscape.fitting.kernels import EXACT, ROUGH, PackedNetwork, evaluate, sketch
from vitalscape.fitting.simd import fill, load, store

CONVERGED, OUT_OF_EVALUATIONS, STALLED, SLOWED = 0, 1, 2, 3
_DENSE_UP_TO = 700  # past this many coordinates, updating a full inverse Hessian outweighs the gradient
MEMORY = 40  # steps remembered in its place
# RMS, in the metric of `softness`, without sketches and with them. Longer steps end in higher minima.
_LONGEST_STEP, _LONGEST_GUIDED = 0.05, 0.03
_SINGLE_GRADIENT = 3e-7  # the RMS gradient down to which float32 is followed
_SINGLE_COST = 3e-7  # the error of a float32 cost
_SETTLED = 0.02  # a descent that has moved less than this since its last sketch keeps what BFGS has learnt
_WATCHED = 6  # the steps over which progress is judged


@compiled
def dot(a: np.ndarray, b: np.ndarray) -> float:
    value = 0.0
    for i in range(a.size):
        value += a[i] * b[i]
    return value


@compiled
def add_scaled(out: np.ndarray, a: np.ndarray, factor: float, b: np.ndarray) -> None:
    for i in range(out.size):
        out[i] = a[i] + factor * b[i]


@compiled
def _dense(
    inverse: np.ndarray, owed: np.ndarray, s: np.ndarray, y: np.ndarray, g: np.ndarray, p: np.ndarray
) -> None:
    """Turn the last direction p into the next, in one pass over the inverse Hessian.

    Each update, H <- scale * H + s u' + v q', is `owed` until the next pass. The scale enlarges an
    inverse that is too small, which BFGS is slow to mend by itself (Al-Baali's self-scaling). It errs on
    the large side, as valleys flatten on the way down. `inverse` is stored in strips of `LANES` columns.
    """
    last_s, last_v, u, q, scale, turned = owed[0], owed[1], owed[2], owed[3], owed[4, 0], owed[5]
    for strip in range(u.size // LANES):
        u_part, q_part = load(u, strip), load(q, strip)
        sums = fill(u_part, 0.0)
        for i in range(g.size):
            row = scale * load(inverse, strip * g.size + i) + last_s[i] * u_part + last_v[i] * q_part
            store(inverse, strip * g.size + i, row)
            sums = sums + g[i] * row
        store(turned, strip, sums)
    add_scaled(last_v[: g.size], turned, 1.0, p)  # H y
    sy, yv = dot(s, y), dot(y, last_v)
    curved = sy > 0 and yv > 0
    scale = owed[4, 0] = min(max(1.4 * sy / yv, 1.0), 1.5) if curved else 1.0
    rho = 1 / sy if curved else 0.0
    for i in range(g.size):
        last_s[i] = s[i]
        u[i] = rho * ((1 + scale * yv * rho) * s[i] - scale * last_v[i])
        q[i] = -rho * scale * s[i]
    ug, qg = dot(g, u), dot(g, q)
    for i in range(g.size):
        p[i] = -(scale * turned[i] + s[i] * ug + last_v[i] * qg)


@compiled
def limited_direction(
    history: np.ndarray,
    count: int,
    softness: np.ndarray,
    s: np.ndarray,
    y: np.ndarray,
    g: np.ndarray,
    p: np.ndarray,
) -> int:
    """Write the L-BFGS direction into p (Nocedal's two loops); return the count of steps recorded."""
    sy = dot(s, y)
    if sy > 0:  # scaled so that s . y = 1
        for i in range(g.size):
            history[2 * (count % MEMORY), i] = s[i] / math.sqrt(sy)
            history[2 * (count % MEMORY) + 1, i] = y[i] / math.sqrt(sy)
        count += 1
    add_scaled(p, g, -2.0, g)
    shares, oldest = np.empty(MEMORY), max(count - MEMORY, 0)
    for step in range(count - 1, oldest - 1, -1):
        slot = step % MEMORY
        shares[slot] = dot(history[2 * slot], p)
        add_scaled(p, p, -shares[slot], history[2 * slot + 1])
    stiffness = 0.0 if count else 1.0
    newest = history[2 * ((count - 1) % MEMORY) + 1]
    for i in range(g.size if count else 0):
        stiffness += newest[i] * newest[i] * softness[i]
    for i in range(g.size):
        p[i] *= softness[i] / stiffness
    for step in range(oldest, count):
        slot = step % MEMORY
        add_scaled(p, p, shares[slot] - dot(history[2 * slot + 1], p), history[2 * slot])
    return count


@compiled
def _length(p: np.ndarray, softness: np.ndarray) -> float:
    square = 1e-300
    for i in range(p.size):
        square += p[i] * p[i] / softness[i]
    return math.sqrt(square)


def _renew(
    packed: PackedNetwork, x: np.ndarray, g: np.ndarray, turn: int, blend: np.ndarray, inverse: np.ndarray
) -> bool:
    """Blend a new sketch into the earlier ones, and write its inverse, damped as the gradient is large."""
    fresh, kept = sketch(packed, x, turn), 0.15 if turn and len(packed.samples) > 1 else 0.0
    steepness, ridge = 0.0, np.empty(x.size)
    for i in range(x.size):
        steepness += g[i] * g[i] * packed.softness[i]
        for j in range(i + 1):
            blend[i, j] = kept * blend[i, j] + (1 - kept) * fresh[i, j]
    for i in range(x.size):
        ridge[i] = 1.3 * math.sqrt(steepness) / packed.softness[i]
    return invert(blend, ridge, inverse)


def _period(packed: PackedNetwork) -> int:
    return packed.period


renew, period_of = Portable(_renew), Portable(_period, lambda surface: 0)


@compiled
def _judge(
    step: float, longest: float, cost: float, change: float, slope: float, new_slope: float
) -> tuple[float, float]:
    """The next step length to try along a line, which is `step` itself if it will do, and its new bound."""
    if abs(change) < _SINGLE_COST * max(1.0, abs(cost)):  # lost in rounding: ask the slopes instead
        change = step * (slope + new_slope) / 2
    if not change <= 1e-4 * step * slope:
        shrink = step * slope / (2 * (step * slope - change))  # to the bottom of a parabola
        step = longest = step * (min(shrink, 0.5) if shrink > 0.1 else 0.1)
    elif new_slope < 0.9 * slope:
        step = min(4 * step, longest)
    return step, longest


@Portable
def bfgs(
    space: Any, x: np.ndarray, softness: np.ndarray, tolerance: float, budget: int, progress: float
) -> tuple[float, float, int, int]:
    """Move x downhill until the gradient's length is below `tolerance`, within about `budget` evaluations.

    `softness` guesses the inverse Hessian's diagonal. The descent starts in float32 and ends in float64.
    With a `progress`, it ends as soon as a few steps lower the cost by less, and need not leave float32.
    Returns the cost and the gradient's length, the evaluations used and why it stopped.
    """
    n, dense = x.size, x.size <= _DENSE_UP_TO
    work, width = np.zeros((6, n)), -(-n // LANES) * LANES
    g, p, s, y, trial, trial_g = work[0], work[1], work[2], work[3], work[4], work[5]
    inverse, owed = simd.zeros(n * width if dense else 0, work), np.zeros((6, width))
    history, blend = np.zeros((0 if dense else 2 * MEMORY, n)), np.zeros((n if dense else 0, n))
    period = period_of(space) if dense else 0
    widest = (_LONGEST_GUIDED if period else _LONGEST_STEP) * math.sqrt(max(n, 25))
    cost, recent = 0.0, np.full(_WATCHED, math.inf)
    used = steps = remembered = stalls = misses = turn = 0
    due, moved, reach = 0, math.inf, widest
    exact = confirmed = ROUGH
    afresh = True
    while stalls < 3:
        if afresh:
            cost, used, confirmed = evaluate(space, x, g, exact), used + 1, exact
            inverse[:], owed[:], owed[4, 0], remembered, afresh = 0.0, 0.0, 1.0, 0, False
            for i in range(n):
                p[i] = -softness[i] * g[i]
                if dense:
                    inverse[(i // LANES * n + i) * LANES + i % LANES] = softness[i]
        length = math.sqrt(dot(g, g))
        if length < tolerance and confirmed:
            break
        if progress and (recent[steps % _WATCHED] - cost < progress or length < tolerance or used >= budget):
            return cost, length, used, SLOWED
        if used >= budget:
            break
        exact |= length < max(tolerance, _SINGLE_GRADIENT * math.sqrt(n))
        if period and steps >= due:
            if moved > _SETTLED and renew(space, x, g, turn, blend, inverse):
                owed[:], owed[4, 0], s[:], turn = 0.0, 1.0, 0.0, turn + 1
                _dense(inverse, owed, s, s, g, p)
            due, moved = steps + period, 0.0

        slope, stride = dot(g, p), _length(p, softness)
        tried, longest, trial_cost, missed = 0.0, reach / stride, cost, False
        step = min(1.0, longest)
        for _ in range(20 if slope < 0 else 0):
            add_scaled(trial, x, step, p)
            tried, trial_cost, used = step, evaluate(space, trial, trial_g, exact), used + 1
            new_slope = dot(trial_g, p)
            step, longest = _judge(tried, longest, cost, trial_cost - cost, slope, new_slope)
            # A step too far has met a curvature that the sketch lacked. Learning it beats a shorter step.
            missed = turn > 0 and misses < 2 and step < tried and slope < new_slope < math.inf
            if step == tried or missed:
                break
        if step != tried and not missed:
            if progress:
                return cost, length, used, SLOWED
            stalls, exact, afresh, due, moved = stalls + 1, EXACT, True, steps + 1, math.inf
            continue

        for i in range(n):
            s[i], y[i] = trial[i] - x[i], trial_g[i] - g[i]
        if dense:
            _dense(inverse, owed, s, y, trial_g, p)
        else:
            remembered = limited_direction(history, remembered, softness, s, y, trial_g, p)
        if missed:
            add_scaled(p, p, 1.0, s)  # from where x still is
            misses, reach = misses + 1, 0.7 * tried * stride
            continue
        for i in range(n):
            x[i], g[i] = trial[i], trial_g[i]
        recent[steps % _WATCHED], steps, moved = cost, steps + 1, moved + tried * stride
        cost, confirmed, reach, stalls, misses = trial_cost, exact, widest, 0, 0
    if not confirmed:
        cost = evaluate(space, x, g, EXACT)
    length = math.sqrt(dot(g, g))
    status = CONVERGED if length < tolerance else STALLED if stalls == 3 else OUT_OF_EVALUATIONS
    return cost, length, used, status
