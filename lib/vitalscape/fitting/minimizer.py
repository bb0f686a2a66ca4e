"""Local minimisation of a network, a quadratic model, or any surface with a cost and its derivatives."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vitalscape.checks import finite_array, positive_number, whole_number
from vitalscape.errors import VitalscapeError
from vitalscape.fitting import kernels
from vitalscape.fitting.custom import Custom, is_built_in
from vitalscape.fitting.moves import ease
from vitalscape.fitting.network import Network
from vitalscape.fitting.newton import cholesky, fit_logistic
from vitalscape.fitting.quadratic import Quadratic
from vitalscape.fitting.quasi_newton import CONVERGED, OUT_OF_EVALUATIONS, SLOWED, STALLED, bfgs

POLISHED = 1e-10  # the RMS gradient of every stored stationary point
_EASY_PENALTY = 3e-4  # under which a wild start is first relaxed
_EASING = 25, 40  # for this many evaluations, on a sample of the rows and then on all
_AT_BOUND = -1
_REASONS = {
    _AT_BOUND: "stopped at a bound",
    CONVERGED: "converged",
    OUT_OF_EVALUATIONS: "stopped at max_evaluations",
    SLOWED: "slowed down",
    STALLED: "stalled: no step lowers the cost, or the cost is not finite",
}


@dataclass(frozen=True, eq=False)
class Minimum:
    """Where a minimisation ended. `rms` is the root mean square of the float64 gradient there."""

    cost: float
    weights: np.ndarray
    rms: float
    converged: bool
    reason: str
    evaluations: int

    @property
    def arrived(self) -> bool:
        """Whether it reached a minimum, or was paused on the way to one."""
        return self.converged or self.reason == _REASONS[SLOWED]

    def __repr__(self) -> str:
        return f"<Minimum: cost {self.cost:.10g}, {self.reason}, {self.evaluations:,} evaluations>"


def minimize(
    surface: Any, w0: ArrayLike | None = None, tolerance: float = 1e-6, max_evaluations: int = 100_000
) -> Minimum:
    """Descend from w0 until the RMS gradient is below `tolerance`, or say why not.

    Parameters
    ----------
    surface : a `Network`, a `Quadratic`, or any object with `cost(w)` and `gradient(w)`.
    w0 : the starting weights. A quadratic model has one minimum, so it needs none.
    tolerance : the root mean square of the gradient at which to stop.
    max_evaluations : about how many gradients the descent may take.

    Examples
    --------
    >>> found = vs.minimize(network, network.random_weights(np.random.default_rng(0)))
    >>> network.predict(found.weights, X)
    """
    budget = whole_number(max_evaluations, "max_evaluations", 1)
    tolerance = positive_number(tolerance, "tolerance")
    if is_built_in(surface, Quadratic):
        # The two outputs' weights are -b/2 and b/2, and each has the gradient of b.
        rows, share, events = surface.merged_rows(at_most=0.5)
        scale = math.sqrt(surface.size / 2)
        b, cost, length, used, status = fit_logistic(
            surface.terms(rows), share, events, surface.penalty / 2, tolerance * scale, min(budget, 500)
        )
        weights = np.append(-b / 2, b / 2)
        return Minimum(cost, weights, length / scale, status == CONVERGED, _REASONS[status], used)
    if w0 is None:
        raise VitalscapeError("minimize needs starting weights w0 for this surface.")
    easing = 0
    if is_built_in(surface, Network):
        x = surface.reduce(start := surface.checked(w0))
        # With too few rows to sample, easing saves no time, and kills nodes that the fit needs.
        can_ease = budget > 2 * sum(_EASING) and surface.is_lopsided and len(surface.packed.samples) > 1
        if can_ease and surface.is_wild(x):
            easing = ease(surface, x, _EASY_PENALTY, *_EASING)
            start = surface.expand(x)
    else:
        start = finite_array(w0, "w0", 1)
        if not isinstance(surface, Custom):
            surface = Custom(surface, start)
            surface.check_gradient(start, 0.05)
    found = descend(surface, start, tolerance, budget - easing)
    return replace(found, evaluations=found.evaluations + easing)


def descend(
    surface: Network | Custom, w0: np.ndarray, tolerance: float, budget: int = 100_000, progress: float = 0.0
) -> Minimum:
    """`minimize` for the searches, whose starts need no checks.

    With a `progress`, a network's descent ends once a few steps lower its cost by less than that.
    """
    scale = math.sqrt(w0.size)
    if isinstance(surface, Network):
        packed, x = surface.packed, surface.unsaturated(surface.reduce(w0))
        cost, length, used, status = bfgs(packed, x, packed.softness, tolerance * scale, budget, progress)
        weights = surface.expand(x)
    else:
        x = surface.reduce(surface.inside(w0))
        cost, length, used, status = bfgs(surface, x, np.ones(x.size), tolerance * scale, budget, 0.0)
        cost, weights = cost * surface.unit, surface.inside(surface.expand(x))
        if status == CONVERGED and not surface.within(x).all():
            status = _AT_BOUND
    return Minimum(cost, weights, length / scale, status == CONVERGED, _REASONS[status], used)


def certify(surface: Network | Quadratic | Custom, found: Minimum) -> Minimum:
    """Check a polished point with the exact Hessian; from a saddle, go on down to a true minimum."""
    if isinstance(surface, Quadratic):
        return found
    for _ in range(10):
        if not found.converged:
            return found
        x = surface.reduce(found.weights)
        curvature = kernels.hessian(surface.packed if isinstance(surface, Network) else surface, x, True)
        if not np.isfinite(curvature).all():
            break
        try:
            cholesky(curvature)
            return found
        except np.linalg.LinAlgError:
            found = descend(surface, surface.expand(x + 0.1 * np.linalg.eigh(curvature)[1][:, 0]), POLISHED)
    return replace(found, converged=False, reason="the Hessian is not positive definite")
