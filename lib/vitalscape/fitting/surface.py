"""What the two models share: checked data, and the paper's two-output softmax."""

import hashlib
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from vitalscape.checks import finite_array, positive_number
from vitalscape.errors import VitalscapeError


class Model:
    """A cost surface over the weights of a two-class model: mean cross-entropy + penalty * |w|^2.

    Output i goes with label i, and the penalty covers the biases (Das & Wales 2017, eqs 2.3 and 2.6).
    """

    size: int  # the number of weights

    def __init__(self, X: ArrayLike, y: ArrayLike, penalty: float) -> None:
        self.X, self.y = finite_array(X, "X", 2), finite_array(y, "y", 1)
        if len(self.X) != len(self.y) or not self.X.size:
            raise VitalscapeError(
                f"X needs a row for each of {len(self.y)} outcomes, not shape {self.X.shape}."
            )
        if not ((self.y == 0) | (self.y == 1)).all():
            raise VitalscapeError("y must be 1 for the event and 0 otherwise.")
        if self.y.min() == self.y.max():
            raise VitalscapeError("y holds only one outcome class, and a fit needs both.")
        self.penalty = positive_number(penalty, "penalty")
        self.X.flags.writeable = self.y.flags.writeable = False  # what is derived from them is cached

    def __repr__(self) -> str:
        rows, inputs = self.X.shape
        return f"<{type(self).__name__}: {rows} rows, {inputs} inputs, {self.size} weights>"

    @cached_property
    def fingerprint(self) -> str:
        """Equal for the same model of the same data."""
        settings = repr((type(self).__name__, self.X.shape, self.size, self.penalty))
        return hashlib.sha256(settings.encode() + self.X.tobytes() + self.y.tobytes()).hexdigest()

    def random_weights(self, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform(-1, 1, self.size)

    def logit(self, w: ArrayLike, X: ArrayLike) -> np.ndarray:
        """The log odds of the event for each row of X."""
        X = finite_array(X, "X", 2)
        if X.shape[1] != self.X.shape[1]:
            raise VitalscapeError(f"X has {X.shape[1]} inputs, but the model takes {self.X.shape[1]}.")
        return self._logit(self.checked(w), X)

    def predict(self, w: ArrayLike, X: ArrayLike) -> np.ndarray:
        """The probability of the event for each row of X."""
        return sigmoid(self.logit(w, X))

    def checked(self, w: ArrayLike) -> np.ndarray:
        w = finite_array(w, "w", 1)
        if w.size != self.size:
            raise VitalscapeError(f"w has {w.size} weights, but the model takes {self.size}.")
        return w

    def logits_of(self, X: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """`logit` as a function of the weights alone, for scoring many on one X. Nothing is checked."""
        return lambda w: self._logit(w, X)

    def _logit(self, w: np.ndarray, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def merged_rows(self, at_most: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """X without repeated rows, each row's share of all rows, and its share that had the event.

        Merging takes time, so it is done only if it leaves `at_most` that share of the rows.
        """
        # Sorting on one projection brings equal rows together, far quicker than numpy.unique(axis=0).
        key, count = np.einsum("ij,j->i", self.X, np.cos(np.arange(self.X.shape[1]))), len(self.X)
        if np.count_nonzero(np.diff(np.sort(key))) > at_most * count:
            return self.X, np.full(count, 1 / count), self.y / count
        order = np.argsort(key)
        rows = self.X.take(order, axis=0)
        starts = np.flatnonzero(np.append(True, (rows[1:] != rows[:-1]).any(axis=1)))
        return (
            rows[starts],
            np.diff(starts, append=count) / count,
            np.add.reduceat(self.y[order], starts) / count,
        )


def sigmoid(logit: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(np.minimum(-logit, 700)))


def mean_loss(logit: np.ndarray, share: np.ndarray, events: np.ndarray) -> float:
    """The cross-entropy of rows weighted as in `Model.merged_rows`."""
    return float(share @ (np.maximum(logit, 0) + np.log1p(np.exp(-np.abs(logit)))) - events @ logit)
