"""Which measurements a prediction rests on: backward selection, and what each adds to a fitted ensemble."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from vitalscape.errors import VitalscapeError
from vitalscape.fitting.network import Network
from vitalscape.parallel import pool
from vitalscape.privacy import wide_enough
from vitalscape.study.evaluation.calibration import log_odds
from vitalscape.study.evaluation.evaluation import Evaluation
from vitalscape.study.evaluation.metrics import Estimate, auc, auc_interval
from vitalscape.study.evaluation.rows import paired
from vitalscape.study.protocols import PARTS
from vitalscape.study.risk.ensemble import descend, small_weights
from vitalscape.study.risk.minima import Minima
from vitalscape.study.risk.ranks import Ranks
from vitalscape.study.risk.reading import is_level

_FEW = 12  # measurements, from which on they are removed one at a time


@dataclass(frozen=True, eq=False)
class _Fit:
    kept: np.ndarray  # which inputs the network still has
    network: Network
    weights: np.ndarray

    @cached_property
    def inner(self) -> np.ndarray:
        """Nodes by all the inputs. A weight of 0 on one that is gone spares copying the others."""
        inner = np.zeros((self.network.hidden, len(self.kept)), np.float32)
        inner[:, self.kept] = self.network.unpack(self.weights)[0][:, :-3]
        return inner

    def sums(self, X: np.ndarray, known: np.ndarray) -> np.ndarray:
        """What drives each node, in each row, from the `known` inputs."""
        return (self.inner * known) @ X.T + self.network.unpack(self.weights)[0][:, -3:-2].astype(np.float32)

    def logits(self, sums: np.ndarray) -> np.ndarray:
        nodes, biases = self.network.unpack(self.weights)
        return (nodes[:, -1] - nodes[:, -2]) @ np.tanh(sums) + (biases[1] - biases[0])


def backward_selection(
    table: pd.DataFrame,
    y: ArrayLike,
    part: ArrayLike,
    patients: ArrayLike,
    shortlist: int = 3,
    hidden: int = 4,
    evaluations: int = 30,
    seed: int = 0,
    workers: int | None = None,
) -> pd.DataFrame:
    """Measurements from most to least needed, each with the AUC of one network on it and those above it.

    At each step every measurement is blanked in turn. The network is refitted, from its present weights,
    without each of the `shortlist` that it missed least, and the best refit goes on.

    Parameters
    ----------
    table, y : the inputs and outcomes, as `RiskModel.training_table` gives them.
    part : each row's part. "train" rows fit. With the "validation" rows, which give `validation_auc`, they
        guide the removals. "test" rows play no part in choosing, and give the estimate `auc`.
    patients : each row's patient.
    shortlist : how many removals are tried at each step.
    hidden, evaluations : the network's nodes, and the length of each refit.
    seed, workers : the random start, and the cores to use.

    Examples
    --------
    >>> table, y = vs.RiskModel().training_table(vs.load("simulated", size=600))
    >>> part = np.resize(["train", "train", "validation", "test"], len(y))
    >>> vs.plot_selection(vs.backward_selection(table, y, part, y.index))
    """
    y, part, patients = (
        np.asarray(paired(values, table.index, len(table), what))
        for what, values in {"outcomes": y, "parts": part, "patients": patients}.items()
    )
    scores, guided = eliminate(table, y, part, shortlist, hidden, evaluations, seed, workers)
    test = part == "test"
    rows = [auc_interval(y[test], column, patients[test]).named("auc") for _, column in scores.items()]
    return pd.DataFrame(rows, scores.columns).assign(validation_auc=guided)


def eliminate(
    table: pd.DataFrame,
    y: ArrayLike,
    part: np.ndarray,
    shortlist: int = 3,
    hidden: int = 4,
    evaluations: int = 30,
    seed: int = 0,
    workers: int | None = None,
) -> tuple[pd.DataFrame, pd.Series]:
    """For each measurement with those before it: the test rows' log odds, and the validation AUC."""
    y, (train, validation, test) = np.asarray(y), (part == name for name in PARTS)
    if not (train.any() and validation.any() and test.any()):
        raise VitalscapeError("Selection needs rows in each part: 'train', 'validation' and 'test'.")
    ranks = Ranks.fit(table[train])
    X, held, unseen = (ranks.transform(table[rows]) for rows in (train, validation, test))
    names, guide, truth = ranks.measurements, np.hstack([held.T, X.T]).T, np.append(y[validation], y[train])

    left = np.ones(len(names), dtype=bool)

    def refit(previous: _Fit | None, without: str = "") -> _Fit:
        kept = left & (names != without)
        network = Network(X[:, kept], y[train], hidden, 1 / np.sqrt(len(X)))  # a lone network overfits easily
        if previous:
            nodes, biases = previous.network.unpack(previous.weights)
            start = network.pack(nodes[:, np.append(kept[previous.kept], [True] * 3)], biases)
        else:
            start = small_weights(network, np.random.default_rng(seed))
        return _Fit(kept, network, descend(network, start, evaluations if previous else 5 * evaluations))

    def scored(fit: _Fit, inputs: np.ndarray) -> np.ndarray:
        return fit.logits(fit.sums(inputs, left))

    fit, scores, guided = refit(None), {}, {}
    while left.any():
        blanked = {name: auc(truth, without) for name, without in _blanked(fit, guide, names)}
        needless = sorted(blanked, key=lambda name: -blanked[name])
        if 1 < len(needless) <= _FEW:
            with pool(fit, workers) as run:
                refits = dict(run(refit, needless[:shortlist]))
            needless = [max(needless[:shortlist], key=lambda name: auc(truth, scored(refits[name], guide)))]
        for name in needless[: max(len(needless) // 5, 1)]:  # a fifth at a time, while many are left
            scores[name], guided[name] = scored(fit, unseen), auc(y[validation], scored(fit, held))
            left &= names != name
        if left.any():
            fit = refit(fit) if len(blanked) > _FEW else refits[name]
    found = pd.DataFrame(scores, table.index[test]).rename_axis(columns="measurement")
    return found.iloc[:, ::-1], pd.Series(guided)


def _blanked(fit: _Fit, X: np.ndarray, names: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The scores with each measurement unknown. Taking it out of the nodes' sums spares a full pass."""
    sums = fit.sums(X, fit.kept)
    for name in pd.unique(names[fit.kept]):
        own = np.flatnonzero(names == name)
        yield name, fit.logits(sums - fit.inner[:, own] @ X[:, own].T)


def contributions(fit: Minima, table: pd.DataFrame, workers: int | None = None) -> pd.DataFrame:
    """For each row and measurement, the log odds that knowing the measurement adds to the prediction."""
    X, owners = fit.transform(table), fit.columns.get_level_values(0)
    names = owners.to_numpy().repeat(X.shape[1] // len(owners))
    with pool(X, workers) as run:
        without = dict(
            run(lambda X, name: fit.risk(np.where(names == name, fit.UNKNOWN, X)), owners.unique())
        )
    whole = log_odds(fit.risk(X))
    added = {name: whole - log_odds(without[name]) for name in owners.unique()}
    return pd.DataFrame(added, table.index)


def importance(added: pd.DataFrame, risk: ArrayLike, evaluation: Evaluation) -> pd.DataFrame:
    """Measurements by their mean absolute `shift` of the log odds, with the AUC `lost` without each."""
    whole = log_odds(risk)
    full = evaluation.bootstrap.auc(evaluation.event, whole)
    rows = [
        {"shift": shift.abs().mean()}
        | Estimate.of(full - evaluation.bootstrap.auc(evaluation.event, whole - shift)).named("lost")
        for _, shift in added.items()
    ]
    return pd.DataFrame(rows, added.columns.rename("measurement")).sort_values("shift", ascending=False)


def effects(
    added: pd.DataFrame, table: pd.DataFrame, units: dict[str, str], most: int, patients: pd.Series
) -> pd.DataFrame:
    """The `factor` on the odds at each `level` of a `summary`, for the measurements that move them most."""
    graded = table.loc[:, is_level(table.columns)]
    leading = [name for name in added.abs().mean().nlargest(2 * most).index if name in graded]
    curves = [(name, effect(added[name], graded[name], patients)) for name in leading]
    rows = [
        (name, curve.index.name, units.get(name, ""), *point)
        for name, curve in [each for each in curves if len(each[1])][:most]
        for point in curve.items()
    ]
    return pd.DataFrame(rows, columns=["measurement", "summary", "unit", "level", "factor"])


def effect(added: pd.Series, summaries: pd.DataFrame, patients: pd.Series) -> pd.Series:
    """A measurement's factor on the odds, in up to ten bins of the one of its `summaries` that explains most.

    The index, named for that summary, holds each bin's mean. Empty if no summary has three bins.
    """
    best, explained = pd.Series(dtype=float), 0.0
    for summary, level in summaries.items():
        rows = pd.DataFrame({"level": level, "added": added, "patient": patients}).dropna()
        if rows.empty:
            continue
        # Tenths, moved to a coarse grid: around a common value they would part patients who hardly differ.
        cuts = rows["level"].quantile(np.linspace(0.1, 0.9, 9)).to_numpy()
        if step := np.ptp(cuts) / 12:
            cuts = cuts[0] + step * (np.round((cuts - cuts[0]) / step) - 0.5).clip(0.5)
        groups = rows.groupby(
            np.digitize(rows["level"], wide_enough(rows["level"], cuts, patients=rows["patient"]))
        )
        spread = groups["added"].transform("mean").var()
        if len(groups) > 2 and spread > explained:
            means = groups[["level", "added"]].mean().set_index("level")["added"]
            best, explained = np.exp(means).rename_axis(summary), spread
    return best
