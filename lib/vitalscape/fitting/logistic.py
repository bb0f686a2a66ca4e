"""Plain logistic regression, in the form of the quadratic model."""

import numpy as np
from numpy.typing import ArrayLike

from vitalscape.fitting.quadratic import Quadratic
from vitalscape.fitting.surface import Model


class Logistic(Quadratic):
    """The quadratic model without its products: for each output, the constant and then the linear terms."""

    def __init__(self, X: ArrayLike, y: ArrayLike, penalty: float = 1e-6) -> None:
        Model.__init__(self, X, y, penalty)
        self.size = 2 * (self.X.shape[1] + 1)

    @staticmethod
    def terms(X: np.ndarray) -> np.ndarray:
        return np.vstack([np.ones(len(X), X.dtype), X.T])

    def _logit(self, w: np.ndarray, X: np.ndarray) -> np.ndarray:
        b = w[self.size // 2 :] - w[: self.size // 2]
        return b[0] + X @ b[1:]
