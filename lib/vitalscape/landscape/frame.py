"""The cost and its derivatives as the saddle searches see them: in coordinates of ordinary scale."""

from typing import NamedTuple

import numpy as np

from vitalscape.fitting import kernels
from vitalscape.fitting.compiling import Portable, compiled

TOLERANCE = 1e-10  # the length of the gradient at which a search has arrived


class Frame(NamedTuple):
    """A network whose own search coordinates are `stretch` times these, with its cost divided by `unit`."""

    packed: kernels.PackedNetwork
    stretch: np.ndarray
    unit: float


@compiled
def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    out = np.empty(a.size)
    for i in range(a.size):
        out[i] = a[i] * b[i]
    return out


def _evaluate(frame: Frame, x: np.ndarray, gradient: np.ndarray, exact: bool) -> float:
    precise = exact or frame.unit < 1  # what is magnified cannot bear the noise of float32
    cost = kernels.evaluate(frame.packed, product(x, frame.stretch), gradient, precise)
    for i in range(x.size):
        gradient[i] *= frame.stretch[i] / frame.unit
    return cost / frame.unit


@compiled
def _in_frame(frame: Frame, matrix: np.ndarray) -> np.ndarray:
    for i in range(len(matrix)):
        factor = frame.stretch[i] / frame.unit
        for j in range(len(matrix)):
            matrix[i, j] *= factor * frame.stretch[j]
    return matrix


def _hessian(frame: Frame, x: np.ndarray, exact: bool) -> np.ndarray:
    return _in_frame(frame, kernels.hessian(frame.packed, product(x, frame.stretch), exact or frame.unit < 1))


def _sketch(frame: Frame, x: np.ndarray, turn: int) -> np.ndarray:
    return _in_frame(frame, kernels.sketch(frame.packed, product(x, frame.stretch), turn))


# Any other surface is its own frame, and has been scaled by `Custom`.
evaluate = Portable(_evaluate, kernels.evaluate)
hessian = Portable(_hessian, kernels.hessian)
sketch = Portable(_sketch, lambda surface, x, turn: kernels.hessian(surface, x, kernels.ROUGH))
