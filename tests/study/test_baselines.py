"""The baselines, on one table with a known answer."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_info, threadpool_limits

import vitalscape as vs
from vitalscape.study.evaluation import baselines
from vitalscape.study.evaluation.metrics import auc

PART = np.repeat(["train", "validation", "test"], [600, 400, 200])
TRAIN, TEST = PART == "train", PART == "test"


def test_shared_work_equals_separate_scikit_learn_models(planted):
    X, y = planted[0].fillna(0).to_numpy(), planted[1]
    found = baselines.nearest(X[TRAIN], y[TRAIN], X[TEST], (5, 10, 20))
    found |= baselines.forests(X[TRAIN], y[TRAIN], X[TEST], [10, 70], seed=5, workers=1)
    peers = [KNeighborsClassifier(k) for k in (5, 10, 20)]
    peers += [RandomForestClassifier(trees, min_samples_leaf=5, random_state=5) for trees in (10, 70)]
    for risk, peer in zip(found.values(), peers, strict=True):
        assert risk == pytest.approx(peer.fit(X[TRAIN], y[TRAIN]).predict_proba(X[TEST])[:, 1])


def test_baselines_learn_without_the_test_outcomes(planted):
    table, y = planted
    risks, blind = (baselines.baseline_risks(table, each, PART, [10], 1, workers=1) for each in (y, y ^ TEST))
    pd.testing.assert_frame_equal(risks, blind)
    assert auc(y[TEST], risks).min() > 0.75


def test_a_refit_learns_from_the_validation_rows_too(planted):
    table, y = planted
    settings = {"max_iter": 10}
    risks = vs.baseline_risks(table, y, PART, trees=(), neighbours=(), settings=settings, refit=True)
    peer = HistGradientBoostingClassifier(**settings).fit(table[~TEST].to_numpy(), y[~TEST])
    assert list(risks) == ["Logistic regression", "Gradient boosting"]
    assert risks["Gradient boosting"].to_numpy() == pytest.approx(
        peer.predict_proba(table[TEST].to_numpy())[:, 1]
    )


def test_boosting_keeps_to_one_thread_where_more_are_allowed(planted, monkeypatch):
    X, y, threads = planted[0].to_numpy(), planted[1], []

    class Watched(HistGradientBoostingClassifier):
        def fit(self, X, y):
            threads.extend(each["num_threads"] for each in threadpool_info() if each["user_api"] == "openmp")
            return super().fit(X, y)

    monkeypatch.setattr(baselines, "HistGradientBoostingClassifier", Watched)
    with threadpool_limits(2, "openmp"):
        baselines.boosting(X[TRAIN], y[TRAIN], X[TEST], {"max_iter": 2})
    assert set(threads) == {1}
