"""A user's own surface, checked and put into the form that the searches expect."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import orth

from vitalscape.errors import VitalscapeError
from vitalscape.fitting.network import Network
from vitalscape.fitting.quadratic import Quadratic

_RUNG = 8.0  # lengths are powers of this, so that scaling by them loses no digit
_ORDINARY = 1e4  # a curvature within this factor of 1 is left as it is


def is_built_in(surface: Any, model: type) -> bool:
    """Whether this is a `model` with that model's own cost, so that the model's fast methods apply."""
    return isinstance(surface, model) and all(_inherits(surface, each) for each in ("cost", "gradient"))


def declares(surface: Any, name: str) -> bool:
    """Whether the surface has this optional member. A subclass withdraws one by setting it to None."""
    return getattr(surface, name, None) is not None


def refuse_non_surface(surface: Any) -> None:
    if isinstance(surface, type):
        raise VitalscapeError(f"A surface is an object, not a class: pass {surface.__name__}(...).")
    for name in ("cost", "gradient"):
        if not callable(getattr(surface, name, None)):
            raise VitalscapeError(f"A surface needs the methods cost(w) and gradient(w); this lacks {name}.")


def _inherits(surface: Any, method: str) -> bool:
    function = getattr(getattr(surface, method), "__func__", None)
    return function in (getattr(Network, method), getattr(Quadratic, method))


class Custom:
    """A surface in search coordinates x = w / `stretch`, with its cost divided by `unit`.

    Both are 1 until `calibrated` finds the surface far from unit scale. The surface is never called outside
    its bounds: there the cost is that at the nearest point within them, so a descent that leaves soon ends,
    and the Hessian is NaN. The Hessian has the curvature `stiffness` along each zero mode.
    """

    def __init__(self, surface: Any, w: np.ndarray) -> None:
        refuse_non_surface(surface)
        self.surface, self.bounds = surface, _bounds(surface, w.size)
        self.stretch, self.unit, self.stiffness = np.ones(w.size), 1.0, 1.0
        # A model's Hessian is not that of a subclass with a cost of its own.
        self.has_hessian = declares(surface, "hessian") and (
            _inherits(surface, "cost") or not _inherits(surface, "hessian")
        )
        if not np.array_equal(w, self.inside(w)):
            raise VitalscapeError("The start lies outside the surface's bounds, which are (low, high) pairs.")

    @classmethod
    def calibrated(cls, surface: Any, w: np.ndarray) -> Custom:
        """The surface with its scales measured at w, and every method that it declares checked there."""
        self = cls(surface, w)
        with np.errstate(all="ignore"):
            if not np.isfinite([self.cost(w), *self.gradient(w)]).all():
                raise VitalscapeError("The cost or its gradient is not finite at the start.")
            lengths = np.array([self._length(w, axis) for axis in range(w.size)])
            bent = np.isfinite(lengths)
            self.stretch = np.where(bent, lengths, np.sort(lengths)[bent.sum() // 2] if bent.any() else 1.0)
            x = self.reduce(w)
            near = self._beside(x, 0.01)  # derivatives that vanish by symmetry at w would hide a mistake
            curvature = np.linalg.norm(self.gradient(near) - self.gradient(x)) / np.linalg.norm(near - x)
            if 0 < curvature < math.inf:
                size = curvature * max(1, np.abs(x).max() / _ORDINARY)  # far from 0, gradients are noisier
                self.unit = 1.0 if 1 / _ORDINARY < size < _ORDINARY else 2.0 ** round(math.log2(size))
                self.stiffness = curvature / self.unit
            self.check_gradient(near, 1e-5)
            if self.has_hessian and not self._agree(self.gradient, self._declared_hessian(near), near, 1e-4):
                raise VitalscapeError(
                    "hessian(w) is not the derivative of gradient(w). Mend it, or leave it out."
                )
            self._check_symmetries(x, near)
        return self

    def reduce(self, w: np.ndarray) -> np.ndarray:
        return w / self.stretch

    def expand(self, x: np.ndarray) -> np.ndarray:
        return x * self.stretch

    def inside(self, w: np.ndarray) -> np.ndarray:
        """The point within the bounds that is nearest to w."""
        return w if self.bounds is None else w.clip(*self.bounds.T)

    def within(self, x: np.ndarray) -> np.ndarray:
        """For each coordinate, whether it is within its bounds."""
        return self.expand(x) == self.inside(self.expand(x))

    def cost(self, x: np.ndarray) -> float:
        return float(self._call("cost", x, ())) / self.unit

    def gradient(self, x: np.ndarray) -> np.ndarray:
        gradient = self._call("gradient", x, x.shape) * self.stretch / self.unit
        return gradient if self.bounds is None else np.where(self.within(x), gradient, 0)

    def hessian(self, x: np.ndarray) -> np.ndarray:
        if not self.within(x).all():
            return np.full((x.size, x.size), np.nan)
        if self.has_hessian:
            matrix = self._declared_hessian(x)
        else:
            rows = np.array([self.gradient(x + h) - self.gradient(x - h) for h in 1e-5 * np.eye(x.size)])
            matrix = (rows + rows.T) / 4e-5
        if not declares(self.surface, "zero_modes") or not np.isfinite(matrix).all():
            return matrix
        modes = self.zero_modes(x)
        across = np.eye(x.size) - modes @ modes.T
        return across @ matrix @ across + self.stiffness * modes @ modes.T

    def zero_modes(self, x: np.ndarray) -> np.ndarray:
        """Orthonormal columns that span the declared flat directions."""
        if not declares(self.surface, "zero_modes"):
            return np.empty((x.size, 0))
        modes = np.atleast_2d(self.surface.zero_modes(self.expand(x)))
        if modes.dtype.kind not in "fiub" or modes.shape[1:] != x.shape:
            raise VitalscapeError(
                f"zero_modes(w) must return a row of {x.size} numbers for each mode, not {_kind(modes)}."
            )
        return orth((modes / self.stretch).T, rcond=1e-7)  # a straight molecule has one rotation fewer

    def check_gradient(self, x: np.ndarray, tolerance: float) -> None:
        if not self._agree(self.cost, self.gradient(x), x, tolerance):
            advice = "Mend one of them."
            if _inherits(self.surface, "gradient"):
                advice = "A subclass with its own cost needs its own gradient."
            raise VitalscapeError(f"gradient(w) is not the derivative of cost(w). {advice}")

    def _call(self, method: str, x: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        w = self.inside(self.expand(x))
        if not math.isfinite(w @ w):
            return np.full(shape, np.nan)
        result = getattr(self.surface, method)(w)
        array = np.asarray(None if isinstance(result, tuple) and not shape else result)
        if array.dtype.kind in "fiu" and (array.shape == shape or array.size == math.prod(shape) == 1):
            return array.reshape(shape).astype(float, copy=False)
        wanted = f"an array of shape {shape}" if shape else "one number"
        raise VitalscapeError(f"{method}(w) must return {wanted}, not {_kind(result)}.")

    def _declared_hessian(self, x: np.ndarray) -> np.ndarray:
        return self._call("hessian", x, (x.size, x.size)) * np.outer(self.stretch, self.stretch) / self.unit

    def _beside(self, x: np.ndarray, distance: float) -> np.ndarray:
        """A point near x in no special direction, on the side of the farther bound."""
        step = np.random.default_rng(0).normal(size=x.size)
        step *= distance / np.linalg.norm(step)
        return np.where(self.within(x + step), x + step, x - step)

    def _agree(self, function: Callable[..., Any], slopes: np.ndarray, x: np.ndarray, share: float) -> bool:
        """Whether differences of `function`, over any one of several distances, come to `slopes`."""
        here = function(x)
        for distance in (1e-5, 1e-3, 1e-7, 1e-2, 1e-9):
            step = self._beside(x, distance) - x
            ahead, behind = function(x + step) - here, function(x - step) - here
            size = np.linalg.norm(slopes) * distance / math.sqrt(x.size) + np.linalg.norm(ahead + behind)
            error = np.linalg.norm((ahead - behind) / 2 - slopes @ step)
            # NaN proves nothing, and nor does a step across a bound.
            if not (error > share * size + 1e-15 * np.linalg.norm(here) and self.within(x - step).all()):
                return True
        return False

    def _length(self, w: np.ndarray, axis: int) -> float:
        """About how far along an axis the gradient stays linear: 1 if that is ordinary, inf if for ever."""
        here, step = self.gradient(w), np.zeros(w.size)
        step[axis] = -1 if self.bounds is not None and w[axis] > self.bounds[axis].sum() / 2 else 1

        def linear(power: int) -> bool:
            try:
                one, two = (self.gradient(w + count * _RUNG**power * step) - here for count in (1, 2))
            except ArithmeticError:
                return False
            return bool(np.linalg.norm(two - 2 * one) <= 0.5 * np.linalg.norm(one))

        if not linear(-3):
            return next((_RUNG ** (power + 1) for power in range(-4, -14, -1) if linear(power)), 1.0)
        power = next((power for power in range(-2, 11) if not linear(power)), math.inf)
        return _RUNG**power if power > 2 else 1.0

    def _check_symmetries(self, x: np.ndarray, near: np.ndarray) -> None:
        modes, gradient = self.zero_modes(near), self.gradient(near)
        if np.linalg.norm(gradient @ modes) > 1e-6 * np.linalg.norm(gradient):
            raise VitalscapeError("The cost changes along a direction that zero_modes(w) declares flat.")
        if declares(self.surface, "align"):
            w, reference = self.expand(near), self.expand(near[::-1] - 2 * x)
            image = self.surface.align(w, reference)
            if np.shape(image) != w.shape:
                raise VitalscapeError(f"align must return an array of shape {w.shape}, not {_kind(image)}.")
            if abs(self.cost(self.reduce(image)) - self.cost(near)) > 1e-8 * max(1, abs(self.cost(near))):
                raise VitalscapeError(
                    "align(w, reference) changes the cost, so it is not a symmetry. "
                    "A subclass that lacks its parent's symmetries sets align and symmetry_order to None."
                )
        elif not declares(self.surface, "invariants"):
            before = self.zero_modes(x)
            if np.linalg.norm(modes - before @ (before.T @ modes)) > 1e-8:
                raise VitalscapeError(
                    "These zero modes turn with w, as rotations do. To recognise a turned copy of a point, "
                    "the surface needs invariants(w) or align(w, reference)."
                )


def _bounds(surface: Any, size: int) -> np.ndarray | None:
    """The surface's (low, high) for each coordinate, if it declares any."""
    if (given := getattr(surface, "bounds", None)) is None:
        return None
    try:
        pairs = np.broadcast_to(np.array(given, float), (size, 2))
    except TypeError, ValueError:
        pairs = np.zeros((size, 2))
    pairs = np.where(np.isnan(pairs), (-np.inf, np.inf), pairs)  # None, as in SciPy
    if not (pairs[:, 0] < pairs[:, 1]).all():
        raise VitalscapeError(f"bounds must be one (low, high) pair, or a pair for each of {size} weights.")
    return pairs


def _kind(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype} with shape {value.shape}"
    return "None" if value is None else f"a {type(value).__name__}"
