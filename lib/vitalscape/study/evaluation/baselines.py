"""What a network must beat: the usual classifiers, on the same rows and inputs.

Trees take the summaries as they are, gaps included. The others take the networks' normal scores.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import loguniform, randint
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import ParameterSampler
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from vitalscape.errors import VitalscapeError
from vitalscape.fitting.surface import sigmoid
from vitalscape.parallel import capacity, pool
from vitalscape.study.evaluation.metrics import auc
from vitalscape.study.evaluation.rows import paired
from vitalscape.study.protocols import PARTS
from vitalscape.study.risk.ensemble import logistic
from vitalscape.study.risk.ranks import Ranks

PENALTIES = (1e-1, 3e-2, 1e-2, 1e-3, 1e-4)
NEIGHBOURS = (5, 10, 20)
TREES = (10, 100, 300, 500)
# Many small steps on few inputs each: scikit-learn's defaults overfit a clinical table.
BOOSTING = {
    "learning_rate": 0.025,
    "max_iter": 400,
    "max_leaf_nodes": 16,
    "min_samples_leaf": 40,
    "l2_regularization": 20,
    "max_features": 0.07,
    "max_bins": 64,
}
BOOSTING_SPACE = {
    "learning_rate": loguniform(0.02, 0.15),
    "max_iter": randint(100, 400),
    "max_leaf_nodes": [4, 6, 8, 12, 16, 31],
    "min_samples_leaf": [10, 20, 40, 80],
    "l2_regularization": loguniform(0.1, 50),
    "max_features": loguniform(0.05, 1),
    "max_bins": [32, 64, 128, 255],
}
Split = tuple[np.ndarray, np.ndarray]  # the rows to fit, and the rows to score


def baseline_risks(
    table: pd.DataFrame,
    y: ArrayLike,
    part: ArrayLike,
    trees: Sequence[int] = TREES,
    trials: int = 0,
    seed: int = 0,
    workers: int | None = None,
    neighbours: Sequence[int] = NEIGHBOURS,
    settings: dict[str, Any] | None = None,
    refit: bool = False,
) -> pd.DataFrame:
    """Each baseline's probabilities, a column each, for the rows whose `part` is "test".

    Parameters
    ----------
    table, y : the inputs and outcomes, as `RiskModel.training_table` gives them.
    part : "train", "validation" or "test" for each row. The validation rows choose the logistic penalty.
    trees, neighbours : the size of each forest, and of each neighbourhood. Either may be empty.
    trials : how many random settings of boosting are tried on the validation rows, beside `BOOSTING`.
    settings : boosting's settings, if they are chosen already.
    refit : whether the validation rows, once they have chosen, join the training rows.
    seed, workers : the random choices, and the cores to use.

    Examples
    --------
    >>> table, y = vs.RiskModel().training_table(vs.load("simulated", size=600))
    >>> part = np.resize(["train", "train", "validation", "test"], len(y))
    >>> vs.baseline_risks(table, y, part, trees=[10]).mean()
    """
    y = np.asarray(paired(y, table.index, len(table), "outcomes"))
    part = np.asarray(paired(part, table.index, len(table), "parts"))
    train, validation, test = (part == name for name in PARTS)
    if not (train.any() and validation.any() and test.any()):
        raise VitalscapeError("The baselines need rows in each part: 'train', 'validation' and 'test'.")
    fitted = train | validation if refit else train
    ranks = Ranks.fit(table[fitted])
    X, raw = ranks.transform(table), table[ranks.columns].to_numpy()
    if settings is None and trials:
        settings = boosting_search(raw, y, [(train, validation)], trials, seed, workers)[0][1]
    chosen = BOOSTING if settings is None else settings

    def regression() -> np.ndarray:
        lines = {penalty: logistic(X[train], y[train], penalty, 1e-4) for penalty in PENALTIES}
        penalty = max(lines, key=lambda penalty: auc(y[validation], X[validation] @ lines[penalty][1:]))
        line = logistic(X[fitted], y[fitted], penalty, 1e-4) if refit else lines[penalty]
        return sigmoid(line[0] + X[test] @ line[1:])

    jobs = [
        lambda: {"Logistic regression": regression()},
        lambda: {"Gradient boosting": boosting(raw[fitted], y[fitted], raw[test], chosen, seed)},
        lambda: nearest(X[fitted, ::2], y[fitted], X[test, ::2], neighbours),
        lambda: forests(raw[fitted], y[fitted], raw[test], trees, seed, workers),
    ]
    with pool(None, min(capacity(workers), 2)) as run:  # boosting takes as long as the rest together
        found = dict(run(lambda _, job: job(), jobs))
    return pd.DataFrame({name: risk for job in jobs for name, risk in found[job].items()}, table.index[test])


def nearest(X: np.ndarray, y: np.ndarray, new: np.ndarray, sizes: Sequence[int]) -> dict[str, np.ndarray]:
    """The share of events among the nearest rows, by Euclidean distance. One search serves every size."""
    if not len(sizes):
        return {}
    found = NearestNeighbors(algorithm="brute").fit(X).kneighbors(new, max(sizes), return_distance=False)
    return {f"{k} nearest neighbours": y[found[:, :k]].mean(axis=1) for k in sizes}


def forests(
    X: np.ndarray, y: np.ndarray, new: np.ndarray, trees: Sequence[int], seed: int, workers: int | None
) -> dict[str, np.ndarray]:
    """Forests split by Gini impurity. Each is the start of the next, and trees are dropped once they vote.

    Outcomes are noisy, so trees that see fewer rows and stop at larger leaves are both quicker and better.
    """
    shape = {"min_samples_leaf": 5, "max_samples": min(len(y), max(4000, len(y) // 8))}
    rng, votes, grown, risks = np.random.RandomState(seed), np.zeros(len(new)), 0, {}
    for size in sorted(trees):
        while grown < size:
            batch = min(size - grown, 50)
            forest = RandomForestClassifier(batch, random_state=rng, n_jobs=capacity(workers), **shape).fit(
                X, y
            )
            votes, grown = votes + batch * forest.predict_proba(new)[:, 1], grown + batch
        risks[f"Forest of {size} trees"] = (votes / size).round(12)  # threads add up in any order
    return risks


def boosting(X: np.ndarray, y: np.ndarray, new: np.ndarray, settings: dict, seed: int = 0) -> np.ndarray:
    known = ~np.isnan(X).all(axis=0)
    # Its threads spin at thousands of barriers, and take fifty times as long if another program has a core.
    with threadpool_limits(1, "openmp"):  # OpenMP's limit belongs to the thread that sets it
        model = HistGradientBoostingClassifier(random_state=seed, **settings).fit(X[:, known], y)
        return model.predict_proba(new[:, known])[:, 1]


def boosting_search(
    X: np.ndarray, y: np.ndarray, splits: Sequence[Split], trials: int, seed: int, workers: int | None
) -> list[tuple[float, dict[str, Any]]]:
    """The mean AUC over `splits` of the defaults, `BOOSTING` and `trials` random settings, best first."""
    candidates: list[dict] = [{}, BOOSTING, *ParameterSampler(BOOSTING_SPACE, trials, random_state=seed)]

    def trial(_: None, number: int) -> float:
        scores = [auc(y[b], boosting(X[a], y[a], X[b], candidates[number], seed)) for a, b in splits]
        return float(np.mean(scores))

    with pool(None, workers) as run:
        scores = dict(run(trial, range(len(candidates))))
    return sorted(((scores[i], each) for i, each in enumerate(candidates)), key=lambda found: -found[0])
