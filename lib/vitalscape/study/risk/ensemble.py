"""A calibrated ensemble of network minima, for any input table: it predicts both death and deterioration."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
lazy from sklearn.linear_model import LogisticRegression

from vitalscape.checks import whole_number
from vitalscape.errors import VitalscapeError
from vitalscape.fitting.network import Network
from vitalscape.fitting.quasi_newton import bfgs
from vitalscape.fitting.surface import sigmoid
from vitalscape.parallel import pool
from vitalscape.study.evaluation.calibration import calibration_line
from vitalscape.study.protocols import deal_folds
from vitalscape.study.risk.minima import Minima, rising_line
from vitalscape.study.risk.ranks import Ranks

FOLDS = 5
FEWEST_PATIENTS = 20  # with the outcome, and without it
_SMALL = 840  # rows with the rarer outcome, under which both penalties rise: few events need more restraint
_RIDGE_ROWS = 20_000  # enough to tell which inputs matter, unless the outcome is rare
_TOLERANCE = 2e-4  # a closer descent predicts no better


@dataclass(frozen=True)
class Recipe:
    """`members` networks, each fitted to four fifths of the patients and to `inputs` of the inputs."""

    members: int
    hidden: int
    evaluations: int  # at most, for each descent
    inputs: int = 120
    penalty: float = 0.08  # divided by the square root of the rows

    def __post_init__(self) -> None:
        for name, least in {"members": 2 * FOLDS, "inputs": 1, "hidden": 1, "evaluations": 1}.items():
            whole_number(getattr(self, name), name, least)


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble(Minima):
    """Networks that each take some of the normal scores of a table's columns."""

    ranks: Ranks
    hidden: int
    inputs: np.ndarray  # members x inputs: which columns of `ranks.transform` each one sees
    weights: np.ndarray  # members x weights, in the order of `Network`
    UNKNOWN, ROWS = 0.0, 512  # so few rows stay in the processor's cache

    @classmethod
    def fit(
        cls,
        table: pd.DataFrame,
        y: ArrayLike,
        patients: ArrayLike,
        recipe: Recipe,
        seed: int = 0,
        workers: int | None = None,
    ) -> Ensemble:
        """Each member leaves out some patients, and the line is fitted to the predictions for those."""
        y, patients = np.asarray(y, dtype=float), pd.factorize(np.asarray(patients), sort=True)[0]
        require_patients(y, patients)
        ranks = Ranks.fit(table)
        X, kin = np.ascontiguousarray(ranks.transform(table)), _kin(ranks.columns)
        # Fresh folds for every five members: with one set, a patient's unseen risk would come from a
        # noisier ensemble than the whole, and the line would make the whole too timid.
        deals = np.random.SeedSequence(seed).generate_state(-(-recipe.members // FOLDS))
        folds = [deal_folds(y, patients, FOLDS, deal) for deal in deals]
        small = max(_SMALL / min(y.sum(), (1 - y).sum()), 1)

        def member(_: None, number: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            rng, held = np.random.default_rng([seed, number, 1]), folds[number // FOLDS] == number % FOLDS
            rows = np.flatnonzero(~held)
            sample = np.sort(rng.permutation(rows)[:_RIDGE_ROWS])
            sample = sample if min(y[sample].sum(), (1 - y[sample]).sum()) >= _RIDGE_ROWS / 50 else rows
            relevance = _relevance(X[sample], y[sample], kin, 0.07 * small)
            inputs = rng.choice(len(relevance), min(recipe.inputs, len(relevance)), False, relevance)
            # A larger input needs smaller weights, so the penalty spares the relevant ones.
            scale = 0.7 * relevance[inputs] ** 0.4 / np.sqrt(np.sum(relevance**1.8))
            own = X.take(inputs, axis=1)
            penalty = recipe.penalty * small**0.75 / np.sqrt(len(rows))
            network = Network(own[rows] * scale, y[rows], recipe.hidden, penalty)
            nodes, biases = network.unpack(descend(network, small_weights(network, rng), recipe.evaluations))
            nodes[:, :-3] *= scale
            weights, unseen = network.pack(nodes, biases), np.full(len(y), np.nan)
            unseen[held] = network.logit(weights, own[held])
            return inputs, weights, unseen

        with pool(None, workers) as run:
            members = dict(run(member, range(recipe.members)))
        inputs, weights, unseen = map(np.array, zip(*(members[at] for at in sorted(members)), strict=True))
        return cls(_calibration(unseen, y), "log odds", ranks.columns, ranks, recipe.hidden, inputs, weights)

    def __len__(self) -> int:
        return len(self.weights)

    def transform(self, table: pd.DataFrame) -> np.ndarray:
        return self.ranks.transform(table)

    def logits(self, X: np.ndarray) -> np.ndarray:
        X = np.ascontiguousarray(X.T, dtype=float)
        return np.array(
            [
                outer @ np.tanh(inner @ X[own] + bias) + level
                for own, inner, bias, outer, level in self._layers
            ]
        )

    @cached_property
    def _layers(self) -> list[tuple[np.ndarray, ...]]:
        """Each member's inputs, and its weights as `Network.logit` applies them, unpacked once."""
        shape = Network(np.zeros((2, self.inputs.shape[1])), [0, 1], self.hidden)
        unpacked = (shape.unpack(shape.checked(weights)) for weights in self.weights)
        return [
            (own, nodes[:, :-3].copy(), nodes[:, -3:-2], nodes[:, -1] - nodes[:, -2], biases[1] - biases[0])
            for own, (nodes, biases) in zip(self.inputs, unpacked, strict=True)
        ]


def _calibration(unseen: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The line for the whole ensemble, from each member's log odds (a row each) for those that it left out.

    Only a fifth of the members leave out any one row, and their mean is noisier than that of all. A line
    fitted to it would be too flat, so the surplus variance is first shrunk away (regression calibration).
    """
    x, voters = np.nanmean(unseen, axis=0), np.isfinite(unseen).sum(axis=0)
    surplus = np.nanvar(unseen, axis=0, ddof=1) * (1 / voters - 1 / len(unseen))
    reliable = max(1 - surplus.mean() / max(x.var(), 1e-12), 0.5)
    slope = rising_line(y, sigmoid(x.mean() + reliable * (x - x.mean())))[1]
    # The mean risk depends on the spread, so the intercept is fitted at the spread of the whole ensemble.
    whole = x.mean() + np.sqrt(reliable) * (x - x.mean())
    return calibration_line(y, sigmoid(slope * whole), slope=False) * [1, slope]


def require_patients(y: ArrayLike, patients: ArrayLike) -> None:
    y, patients = np.asarray(y), np.asarray(patients)
    if min(len(pd.unique(patients[y == value])) for value in (0, 1)) < FEWEST_PATIENTS:
        raise VitalscapeError(
            f"Too few patients for a model: it takes {FEWEST_PATIENTS} with the outcome and as many without."
        )


def _kin(columns: pd.Index) -> list[np.ndarray]:
    """Two groupings of the inputs: by measurement, and by summary (a score apart from its absolute value)."""
    measurement, summary = (pd.factorize(columns.get_level_values(at))[0].repeat(2) for at in (0, 1))
    return [measurement, 2 * summary + np.arange(len(summary)) % 2]


def _relevance(X: np.ndarray, y: np.ndarray, kin: list[np.ndarray], penalty: float) -> np.ndarray:
    """The chance of drawing each input, from the square of its ridge coefficient and those of its `kin`."""
    own = logistic(X, y, penalty, tolerance=1e-3)[1:] ** 2
    measurement, summary = ((np.bincount(group, own) / np.bincount(group))[group] for group in kin)
    relevance = (0.45 * own + 0.4 * measurement + 0.15 * summary + 1e-12) ** 0.75
    return relevance / relevance.sum()


def small_weights(network: Network, rng: np.random.Generator) -> np.ndarray:
    """A start at which no node is saturated, however many inputs there are."""
    return network.random_weights(rng) / np.sqrt(network.X.shape[1])


def descend(network: Network, start: np.ndarray, evaluations: int) -> np.ndarray:
    """The weights after a short descent. To stop early is part of the restraint on a wide network."""
    packed, x = network.briefly_packed(), network.reduce(start)
    bfgs(packed, x, packed.softness, _TOLERANCE * math.sqrt(network.size), evaluations, 1e-7)
    return network.expand(x)


def logistic(X: np.ndarray, y: np.ndarray, penalty: float = 1e-9, tolerance: float = 1e-7) -> np.ndarray:
    """The intercept, and then the coefficients, of a ridge logistic regression."""
    fit = LogisticRegression(alpha=2 * penalty * len(y), tol=tolerance, max_iter=1000).fit(X, y)
    return np.append(fit.intercept_, fit.coef_).astype(float)
