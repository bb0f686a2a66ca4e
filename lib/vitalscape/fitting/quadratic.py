"""The convex quadratic model of Das & Wales 2017 (eqs 2.4-2.6): penalised logistic regression."""

import math

import numpy as np
from numpy.typing import ArrayLike

from vitalscape.errors import VitalscapeError
from vitalscape.fitting.surface import Model, mean_loss, sigmoid

MAX_CELLS = 500_000_000  # rows x terms: 4 GB


class Quadratic(Model):
    """Two softmax outputs, each a quadratic function of X (rows x inputs) as given.

    Weights are output 0's and then output 1's; for each the constant, the linear terms, and the products
    x_k x_j for j >= k, by row.

    Parameters
    ----------
    X, y : the inputs, a row for each case, and the outcomes, 1 or 0.
    penalty : the factor of the weights' squared length in the cost.

    Examples
    --------
    >>> model = vs.Quadratic(X, y)
    >>> model.predict(vs.minimize(model).weights, X)
    """

    def __init__(self, X: ArrayLike, y: ArrayLike, penalty: float = 1e-5) -> None:
        super().__init__(X, y, penalty)
        rows, inputs = self.X.shape
        self.size = (inputs + 1) * (inputs + 2)
        if rows * self.size // 2 > MAX_CELLS:
            raise VitalscapeError(
                f"A quadratic model of {inputs} inputs on {rows:,} rows has {rows * self.size // 2:,} "
                f"terms in all; the limit is {MAX_CELLS:,}. Use fewer measurements or a shorter window."
            )

    @staticmethod
    def terms(X: np.ndarray) -> np.ndarray:
        """A row for each term, and a column for each row of X."""
        factors = np.ones((X.shape[1] + 1, len(X)), X.dtype)
        factors[1:] = X.T
        terms = np.empty((math.comb(len(factors) + 1, 2), len(X)), X.dtype)
        at = 0
        for k, factor in enumerate(factors):
            np.multiply(factor, factors[k:], out=terms[at : (at := at + len(factors) - k)])
        return terms

    def _logit(self, w: np.ndarray, X: np.ndarray) -> np.ndarray:
        form = np.zeros((X.shape[1] + 1,) * 2)
        form[np.triu_indices_from(form)] = w[self.size // 2 :] - w[: self.size // 2]
        return form[0, 0] + np.einsum("ij,ij->i", X @ form[1:, 1:] + form[0, 1:], X)

    def cost(self, w: ArrayLike) -> float:
        w = self.checked(w)
        share = np.full(len(self.y), 1 / len(self.y))
        return mean_loss(self._logit(w, self.X), share, share * self.y) + self.penalty * float(w @ w)

    def gradient(self, w: ArrayLike) -> np.ndarray:
        w = self.checked(w)
        slope = self.terms(self.X) @ (sigmoid(self._logit(w, self.X)) - self.y) / len(self.y)
        return np.append(-slope, slope) + 2 * self.penalty * w

    def hessian(self, w: ArrayLike) -> np.ndarray:
        risk, terms = self.predict(w, self.X), self.terms(self.X)
        curvature = terms * (risk * (1 - risk) / len(risk)) @ terms.T
        return np.kron([[1, -1], [-1, 1]], curvature) + 2 * self.penalty * np.eye(self.size)
