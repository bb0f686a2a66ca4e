"""A surface as a landscape sees it: its scales, when a point has settled, and when two are the same."""

import math
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.linalg import eigh

from vitalscape.errors import VitalscapeError
from vitalscape.fitting.custom import Custom, declares, is_built_in
from vitalscape.fitting.kernels import EXACT
from vitalscape.fitting.minimizer import POLISHED, Minimum, descend, minimize
from vitalscape.fitting.network import Network
from vitalscape.fitting.quadratic import Quadratic
from vitalscape.landscape.frame import Frame, evaluate, hessian
from vitalscape.landscape.points import SAME_COST, Point

SAME_PLACE = 1e-4
_SETTLED = 1e-5  # what Newton's method may have left to go, in the same units


class Space:
    """Search coordinates x, in which lengths and curvatures are of ordinary size, so tolerances are fixed.

    Attributes
    ----------
    fitted : what `minimize` and `certify` take, the surface itself or its `Custom` form.
    stretch : for each coordinate, the true distance that one unit of it covers.
    unit : the true cost of one unit of the frame's.
    """

    def __init__(self, surface: Any, near: np.ndarray) -> None:
        self.surface, self.compiled = surface, is_built_in(surface, Network)
        if self.compiled:
            self.fitted, self.stretch = surface, surface.stretch
            self.unit = float(np.clip(surface.penalty / 1e-6, 1e-3, 1))  # the penalty is the least curvature
        elif is_built_in(surface, Quadratic):
            self.fitted, self.stretch, self.unit = surface, np.ones(near.size), 1.0
        else:
            self.fitted = Custom.calibrated(surface, near)
            self.stretch, self.unit = self.fitted.stretch, self.fitted.unit
        self.custom = self.fitted if isinstance(self.fitted, Custom) else None

    @classmethod
    def descending(cls, surface: Any, start: np.ndarray) -> tuple[Space, Minimum]:
        """The first descent on a surface, and the space where it ends. Refuses an undeclared flat valley."""
        space = cls(surface, start)
        found = minimize(space.fitted, start, POLISHED)
        for _ in range(5 if space.custom else 0):  # a steep start tells little of the scales below
            if not found.converged:
                break
            before, space = space, cls(surface, found.weights)
            if before.unit == space.unit and np.array_equal(before.stretch, space.stretch):
                space._refuse_flat(found)
                break
            found = minimize(space.fitted, found.weights, POLISHED)
        return space, found

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "frame"}

    @cached_property
    def frame(self) -> Any:
        """The first argument of the searches' `Portable` algorithms."""
        return Frame(self.surface.packed, self.stretch, self.unit) if self.compiled else self.fitted

    def reduce(self, w: np.ndarray) -> np.ndarray:
        return (self.surface.reduce(w) if self.compiled else w) / self.stretch

    def expand(self, x: np.ndarray) -> np.ndarray:
        return self.surface.expand(x * self.stretch) if self.compiled else x * self.stretch

    def across(self, x: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """A direction at x without its part along the zero modes."""
        if not self.custom:
            return direction
        modes = self.custom.zero_modes(x)
        return direction - modes @ (direction @ modes)

    def offset(self, w: Any, reference: np.ndarray) -> np.ndarray:
        """The step in search coordinates from `reference` to the nearest image of w."""
        image = self.surface.align(w, reference) if declares(self.surface, "align") else w
        step = self.reduce(image - reference)
        return self.across(self.reduce(reference), step) if self.custom else step

    def distance(self, w: np.ndarray, reference: np.ndarray) -> float:
        return float(np.linalg.norm(self.offset(w, reference)))

    def outline(self, w: np.ndarray) -> np.ndarray:
        """Numbers that are close for points that are close once aligned."""
        if isinstance(self.surface, Network):
            return self.surface.outline(w)
        if declares(self.surface, "invariants"):
            return np.ravel(self.surface.invariants(w))
        x = self.reduce(w)
        return np.sort(np.abs(x)) if declares(self.surface, "align") else self.across(x, x)

    def slack(self, cost: float) -> float:
        """By how much two costs of the same point may differ."""
        return SAME_COST * max(self.unit, abs(cost))

    def same(self, w: np.ndarray, known: np.ndarray, within: float = SAME_PLACE) -> bool:
        if declares(self.surface, "invariants"):
            ours, theirs = (np.ravel(self.surface.invariants(each)) for each in (w, known))
            if np.linalg.norm(ours - theirs) <= within * np.linalg.norm(theirs):
                return True
        return self.distance(w, known) <= within * self._size(known)

    def settle(self, w: np.ndarray) -> tuple[Point, int, np.ndarray] | None:
        """The isolated stationary point at w, its number of downhill directions, and the frame's Hessian.

        A small gradient says little where the curvature is small too, so it is Newton's step that decides.
        """
        x, size = self.reduce(w), self._size(w)
        gradient = np.empty_like(x)
        for taken in range(10):
            cost, matrix = evaluate(self.frame, x, gradient, EXACT), hessian(self.frame, x, EXACT)
            try:
                step = np.linalg.solve(matrix, gradient)
            except np.linalg.LinAlgError:
                return None
            length = np.linalg.norm(step)
            if not length < 0.01 * size:
                return None
            polished = np.linalg.norm(gradient / self.stretch) * self.unit <= POLISHED * math.sqrt(w.size)
            if length <= _SETTLED * size and (polished or taken >= 2):  # by then, what is left is rounding
                break
            x = x - step
            w = self.expand(x)
        else:
            return None
        curvatures = np.linalg.eigvalsh(matrix)
        if self.custom and np.abs(curvatures).min() < 1e-13 * np.abs(curvatures).max():
            return None
        index = int((curvatures <= 0).sum())
        order = self.surface.symmetry_order(w) if declares(self.surface, "symmetry_order") else 1
        point = Point(cost * self.unit, w, self._log_product(x, matrix, curvatures, index), float(order))
        return point, index, matrix

    def minimum(self, w: np.ndarray) -> Point | None:
        """The minimum at w, if that is one."""
        settled = self.settle(w)
        return settled[0] if settled and settled[1] == 0 else None

    def descend(self, w: np.ndarray, progress: float = 0.0) -> Minimum:
        """Minimise from w. `progress` is as for `minimizer.descend`, in the frame's units of cost."""
        if isinstance(self.fitted, Quadratic):
            return minimize(self.fitted, w, POLISHED)
        unit = self.unit if self.compiled else 1.0
        return descend(self.fitted, w, POLISHED * unit, 5000, progress * unit)

    def downhill(self, matrix: np.ndarray) -> tuple[float, np.ndarray]:
        """The lowest true curvature for the frame's Hessian, in its units of cost, and its mode in x."""
        true = matrix / np.outer(self.stretch, self.stretch)
        curvature, mode = eigh(true, subset_by_index=(0, 0), check_finite=False)
        return float(curvature[0]), mode[:, 0] / self.stretch

    def _size(self, w: np.ndarray) -> float:
        return 1.0 if self.custom else max(1.0, float(np.linalg.norm(w)))

    def _log_product(self, x: np.ndarray, matrix: np.ndarray, curvatures: np.ndarray, index: int) -> float:
        """The sum of the logs of the positive curvatures in the surface's own units, for index 0 or 1."""
        total = np.log(curvatures[index:]).sum()
        if self.unit != 1 or (self.stretch != 1).any():  # a determinant survives scaling; its factors do not
            total += (x.size - index) * np.log(self.unit) - 2 * np.log(self.stretch).sum()
            if index == 1:
                total += np.log(curvatures[0] / self.downhill(matrix)[0])
        if self.compiled:  # the directions that a network's search leaves out feel only the penalty
            total += (self.surface.size - x.size) * np.log(2 * self.surface.penalty)
        elif self.custom and (modes := self.custom.zero_modes(x)).size:
            true = modes * self.stretch[:, None]
            total -= true.shape[1] * np.log(self.custom.stiffness * self.unit)
            total += np.linalg.slogdet(true.T @ true)[1]
        return float(total)

    def _refuse_flat(self, found: Minimum) -> None:
        """Push the point along each very soft mode. Along a flat one it stays where it is put."""
        x = self.reduce(found.weights)
        if not np.isfinite(matrix := hessian(self.frame, x, EXACT)).all():
            return
        curvatures, modes = np.linalg.eigh(matrix)
        flat = 0
        for mode in modes.T[np.abs(curvatures) < 1e-6 * max(1.0, curvatures[-1])]:
            pushed = self.descend(self.expand(x + 0.1 * mode))
            level = abs(pushed.cost - found.cost) <= 1e-4 * self.slack(found.cost)
            flat += bool(level and np.linalg.norm(self.reduce(pushed.weights) - x) > 0.05)
        if flat:
            raise VitalscapeError(
                f"Where the first descent ends, the surface is flat in {flat} direction(s), so its minima "
                "are not isolated. Declare such directions as zero_modes(w), or remove them with a penalty."
            )
