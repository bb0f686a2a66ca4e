"""The neural network of Das & Wales 2017 (eqs 2.1-2.3), and its symmetries."""

import math
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.optimize import linear_sum_assignment

from vitalscape.checks import whole_number
from vitalscape.errors import VitalscapeError
from vitalscape.fitting import kernels
from vitalscape.fitting.packing import in_blocks, pack
from vitalscape.fitting.surface import Model

MAX_WEIGHTS = 20_000
_HALF = math.sqrt(0.5)
_WIDEST_SPREAD = 16  # inputs with a larger mean square count as unscaled
_SAME_NODE = 1e-3  # nodes of a polished point whose weights are this close are equal


class Network(Model):
    """One hidden layer of tanh nodes and two softmax outputs, fitted to X (rows x inputs) as given.

    Weights are in GMIN's order: input-to-hidden (hidden x inputs, by row), hidden-to-output (2 x hidden),
    hidden biases, output biases.

    Searches run in the coordinates of `reduce`, which are orthonormal, so distances, curvatures and
    steepest-descent paths are those of the weights. They leave out the sum of the two outputs, which
    only the penalty sees: it is zero at every stationary point, with hidden + 1 curvatures of
    2 * penalty. And they rotate the inputs and the bias into uncorrelated columns, so that a diagonal
    preconditioner whitens them.

    Parameters
    ----------
    X, y : the inputs, a row for each case, and the outcomes, 1 or 0.
    hidden : the number of hidden nodes.
    penalty : the factor of the weights' squared length in the cost.

    Examples
    --------
    >>> network = vs.Network(X, y, hidden=3, penalty=1e-4)
    >>> best = vs.basin_hop(network, steps=100).minima.weights.iloc[0]
    >>> network.predict(best, X)
    """

    def __init__(self, X: ArrayLike, y: ArrayLike, hidden: int = 5, penalty: float = 1e-5) -> None:
        super().__init__(X, y, penalty)
        self.hidden = whole_number(hidden, "hidden", 1)
        self.size = self.hidden * (self.X.shape[1] + 3) + 2
        if self.size > MAX_WEIGHTS:
            raise VitalscapeError(f"This network has {self.size:,} weights; the limit is {MAX_WEIGHTS:,}.")
        mean = self.X.mean(axis=0, keepdims=True)  # the bias is one more input, which is always 1
        moments = np.block([[self.X.T @ self.X / len(self.X), mean.T], [mean, 1]])
        self._spread, self._rotation = np.linalg.eigh(moments)

    def __getstate__(self) -> dict[str, Any]:
        """The layout of `packed` depends on the processor, so each machine of a cluster makes its own."""
        return {name: value for name, value in vars(self).items() if name != "packed"}

    @cached_property
    def packed(self) -> kernels.PackedNetwork:
        return pack(self._table(np.float64), self._spread.clip(0), self.hidden, self.penalty)

    def briefly_packed(self) -> kernels.PackedNetwork:
        """For one short descent in float32, which would not repay the making of `packed`."""
        return pack(self._table(np.float32), self._spread.clip(0), self.hidden, self.penalty, turns=0)

    def _table(self, dtype: type) -> np.ndarray:
        rows, share, events = self.merged_rows(at_most=0.97)
        turning: np.ndarray = np.pad(self._rotation[:-1].T, ((0, 2), (0, 0))).astype(dtype)
        table = turning @ rows.T.astype(dtype, copy=False)  # filled in place, as it may be large
        table[:-2] += self._rotation[-1:].T.astype(dtype)
        table[-2], table[-1] = share, events
        return table

    @cached_property
    def per_sd(self) -> np.ndarray:
        """For each input, the weight that moves a node by 1 per SD; 0 for a constant input."""
        sd = self.X.std(axis=0)
        return np.divide(1, sd, out=np.zeros_like(sd), where=sd > 1e-9 * np.abs(self.X[0]))

    @cached_property
    def stretch(self) -> np.ndarray:
        """For each search coordinate, about how far it must go to change a node, if that is less than 1."""
        inner = np.sqrt(_WIDEST_SPREAD / self._spread.clip(_WIDEST_SPREAD))
        return np.append(np.tile(inner, self.hidden), np.ones(self.hidden + 1))

    @cached_property
    def _gain(self) -> np.ndarray:
        """What a node's weights are multiplied by to be compared: those on large inputs are small."""
        return np.append(np.sqrt(np.mean(self.X**2, axis=0) / _WIDEST_SPREAD).clip(1), np.ones(3))

    def unpack(self, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A row for each node (its input weights, bias and two output weights), and the output biases."""
        return np.asarray(w, float)[self._places], w[-2:]

    @cached_property
    def _places(self) -> np.ndarray:
        """The position among the weights of each entry of `unpack`'s table."""
        hidden, links = self.hidden, self.hidden * self.X.shape[1]
        first_output, second_output, bias = links + np.arange(3 * hidden).reshape(3, hidden)
        return np.column_stack([np.arange(links).reshape(hidden, -1), bias, first_output, second_output])

    @staticmethod
    def pack(nodes: np.ndarray, biases: np.ndarray) -> np.ndarray:
        return np.concatenate([nodes[:, :-3].ravel(), nodes[:, -2], nodes[:, -1], nodes[:, -3], biases])

    @cached_property
    def _sources(self) -> tuple[np.ndarray, np.ndarray]:
        """For each search coordinate, where its weight is; and for the last few, that on the first output."""
        places, size = self._places, self.size
        return np.r_[places[:, :-2].ravel(), places[:, -1], size - 1], np.r_[places[:, -2], size - 2]

    def _unrotated(self, w: np.ndarray) -> np.ndarray:
        own, opposed = self._sources
        x = np.asarray(w, float)[own]
        x[-len(opposed) :] = _HALF * (x[-len(opposed) :] - w[opposed])
        return x

    def reduce(self, w: np.ndarray) -> np.ndarray:
        """Weights to search coordinates."""
        x = self._unrotated(w)
        inner = x[: -self.hidden - 1].reshape(self.hidden, -1)
        inner[:] = inner @ self._rotation
        return x

    def expand(self, x: np.ndarray) -> np.ndarray:
        """Search coordinates to weights."""
        return self.weights_of(x[: -self.hidden - 1].reshape(self.hidden, -1) @ self._rotation.T, x)

    def weights_of(self, inner: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The weights with these on the inputs and the bias, node by node, and the outputs of x."""
        (own, opposed), w, outputs = self._sources, np.empty(self.size), _HALF * x[inner.size :]
        w[own[: inner.size]], w[own[inner.size :]], w[opposed] = inner.ravel(), outputs, -outputs
        return w

    @property
    def is_lopsided(self) -> bool:
        """Whether one direction holds most of the inputs' size, as when they are not centred.

        Random nodes then all start out alike.
        """
        return bool(self._spread[-1] > 0.7 * self._spread.sum())

    def is_wild(self, x: np.ndarray) -> bool:
        """Whether the point x fits worse than a constant does, as random weights do."""
        return kernels.evaluate(self.packed, x, np.empty_like(x), kernels.ROUGH) > self._constant_cost

    @cached_property
    def _constant_cost(self) -> float:
        """With a margin for the penalty and for rounding, so that a network of dead nodes is not wild."""
        rate = self.y.mean()
        loss = -math.log(rate**rate * (1 - rate) ** (1 - rate))
        return loss + self.penalty * math.log(rate / (1 - rate)) ** 2 + 1e-5

    def unsaturated(self, x: np.ndarray) -> np.ndarray:
        """A start x, with its nodes pulled into their working range if it is wild.

        Random weights on many inputs saturate most nodes. These have no gradient, so the penalty kills
        them, and the descent ends in a poor minimum of the few that are left.
        """
        if self._spread.sum() < _WIDEST_SPREAD or not self.is_wild(x):
            return x
        inner = x[: -self.hidden - 1].reshape(self.hidden, -1)
        drive = np.sqrt(inner**2 @ self._spread.clip(0))  # the root mean square over rows
        return np.append(inner / np.maximum(drive, 1)[:, None], x[-self.hidden - 1 :])

    def cost(self, w: ArrayLike) -> float:
        w = self.checked(w)
        x = self.reduce(w)
        unseen = w - self.expand(x)
        return kernels.evaluate(self.packed, x, np.empty_like(x), True) + self.penalty * float(
            unseen @ unseen
        )

    def gradient(self, w: ArrayLike) -> np.ndarray:
        w = self.checked(w)
        x = self.reduce(w)
        kernels.evaluate(self.packed, x, gradient := np.empty_like(x), True)
        return self.expand(gradient - 2 * self.penalty * x) + 2 * self.penalty * w

    def hessian(self, w: ArrayLike) -> np.ndarray:
        reduced = kernels.hessian(self.packed, self.reduce(self.checked(w)), True)
        reduced -= 2 * self.penalty * np.eye(len(reduced))
        return self._basis.T @ reduced @ self._basis + 2 * self.penalty * np.eye(self.size)

    @cached_property
    def _basis(self) -> np.ndarray:
        return np.array([self.expand(axis) for axis in np.eye(self.size - self.hidden - 1)])

    def _logit(self, w: np.ndarray, X: np.ndarray) -> np.ndarray:
        nodes, biases = self.unpack(w)
        activations = np.tanh(nodes[:, :-3] @ X.T + nodes[:, -3:-2])
        return (nodes[:, -1] - nodes[:, -2]) @ activations + (biases[1] - biases[0])

    def logits_of(self, X: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Laying X out for the kernel repays itself only for a few inputs, or for many weights."""
        rows = in_blocks(np.float64, X.T, np.ones((1, len(X))))
        return lambda w: kernels.logits(rows, self.hidden, X.shape[1] + 1, self._unrotated(w))[: len(X)]

    def align(self, w: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """Of the images of w under swapping nodes and flipping their signs, the nearest to `reference`."""
        nodes, biases = self.unpack(w)
        overlap = self.unpack(reference)[0] * self._gain**2 @ nodes.T
        places, chosen = linear_sum_assignment(np.abs(overlap), maximize=True)
        return self.pack(nodes[chosen] * np.copysign(1, overlap[places, chosen])[:, None], biases)

    def outline(self, w: np.ndarray) -> np.ndarray:
        """Numbers that swaps and flips leave alone, and that move about as far as the aligned weights do."""
        nodes = self.unpack(w)[0] * self._gain
        moments = nodes.T @ (nodes / (np.linalg.norm(nodes, axis=1, keepdims=True) + _SAME_NODE))
        return 0.7 * np.append(moments, np.sort(np.abs(nodes), axis=0))

    def symmetry_order(self, w: np.ndarray) -> int:
        """How many swaps and flips leave w as it is: 2^d d! for d dead nodes, times k! for k equal ones."""
        nodes = self.unpack(w)[0] * self._gain
        live = nodes[np.abs(nodes).max(axis=1) > _SAME_NODE]
        dead = self.hidden - len(live)
        apart = np.minimum(np.abs(live[:, None] - live).max(axis=2), np.abs(live[:, None] + live).max(axis=2))
        groups = Counter(int(row.argmax()) for row in apart < _SAME_NODE)
        return 2**dead * math.factorial(dead) * math.prod(map(math.factorial, groups.values()))
