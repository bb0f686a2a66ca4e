import pickle

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import vitalscape as vs


@pytest.fixture
def rings():
    """The event is likelier far from the centre, which no straight line captures."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    return X, np.where((X**2).sum(axis=1) + rng.normal(0, 0.3, 600) > 1.4, "far", "centre")


@parametrize_with_checks([vs.NetworkClassifier(hidden=2, steps=2), vs.QuadraticClassifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_quadratic_equals_logistic_regression_on_products(rings):
    X, y = rings
    peer = LogisticRegression(alpha=1e-3 * len(y), fit_intercept=False, solver="newton-cholesky", tol=1e-12)
    expected = make_pipeline(StandardScaler(), PolynomialFeatures(2), peer).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(vs.QuadraticClassifier(1e-3).fit(X, y).predict_proba(X), expected, atol=1e-4)


def test_network_learns_a_curved_boundary_in_any_unit_and_keeps_no_rows(rings):
    X, y = rings
    model = vs.NetworkClassifier(hidden=4, steps=5).fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > 0.85
    converted = vs.NetworkClassifier(hidden=4, steps=5).fit(X[:400] * [88.4, 1.8] + 32, y[:400])
    np.testing.assert_array_equal(converted.weights_, model.weights_)
    assert len(pickle.dumps(model)) < X[:400].nbytes / 3
