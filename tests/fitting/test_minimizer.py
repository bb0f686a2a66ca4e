from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import rosen, rosen_der, rosen_hess
from sklearn.linear_model import LogisticRegression

import vitalscape as vs
from vitalscape.fitting import minimizer, moves
from vitalscape.fitting.minimizer import POLISHED, certify
from vitalscape.fitting.quasi_newton import bfgs


def table(rows, inputs, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(1, 0.5, (rows, inputs))
    return X, rng.random(rows) < 1 / (1 + np.exp(2 - 2 * np.sin(3 * X[:, 0]) - X[:, -1]))


def rms(surface, w):
    return np.sqrt(np.mean(surface.gradient(w) ** 2))


@given(
    st.integers(1, 8),
    st.integers(1, 6),
    st.sampled_from([1e-3, 1e-6]),
    st.sampled_from([1e-6, POLISHED]),
    st.integers(0, 99),
)
def test_a_network_converges_by_the_exact_gradient(inputs, hidden, penalty, tolerance, seed):
    network = vs.Network(*table(300, inputs, seed), hidden, penalty)
    w0 = network.random_weights(np.random.default_rng(seed))
    found = vs.minimize(network, w0, tolerance)
    assert found.converged
    assert rms(network, found.weights) < tolerance
    assert found.cost == pytest.approx(network.cost(found.weights), abs=1e-13)
    assert found.cost < network.cost(w0)


@pytest.mark.parametrize(
    ("inputs", "hidden", "change"),
    [
        (120, 7, lambda X: X),
        (3, 3, lambda X: X * [1e3, 1, 1e-3]),
        (3, 3, lambda X: X[:, [0, 0, 0]] * [1, 1, 0]),
    ],
    ids=["limited memory", "unscaled", "equal and empty columns"],
)
def test_awkward_networks_converge(inputs, hidden, change):
    X, y = table(200, inputs)
    network = vs.Network(change(X), y, hidden, 1e-4)
    assert rms(network, vs.minimize(network, network.random_weights(np.random.default_rng(0))).weights) < 1e-6


def test_a_saturated_start_still_reaches_a_close_fit():
    network = vs.Network(*table(100, 120), 3, 1e-6)  # enough inputs to separate the classes
    rng = np.random.default_rng(0)
    assert max(vs.minimize(network, 3 * network.random_weights(rng)).cost for _ in range(5)) < 0.01


@pytest.mark.parametrize(("rows", "inputs"), [(400, 3), (30_000, 2), (500, 14), (60, 20)])
def test_the_quadratic_fit_is_scikit_learns_logistic_regression(rows, inputs):
    X, y = table(rows, inputs)
    surface = vs.Quadratic(X, y, 1e-5)
    found = vs.minimize(surface, tolerance=POLISHED)
    peer = LogisticRegression(alpha=1e-5 * rows, fit_intercept=False, solver="newton-cholesky", tol=1e-12)
    terms = surface.terms(X).T
    assert surface.predict(found.weights, X) == pytest.approx(
        peer.fit(terms, y).predict_proba(terms)[:, 1], abs=1e-6
    )
    assert found.cost == pytest.approx(surface.cost(found.weights), abs=1e-12)
    assert found.rms == pytest.approx(rms(surface, found.weights), abs=1e-13)


def test_any_surface_can_be_minimised():
    found = vs.minimize(
        SimpleNamespace(cost=rosen, gradient=rosen_der, hessian=rosen_hess), [-1.2, 1, 0], POLISHED
    )
    assert found.weights == pytest.approx([1, 1, 1], abs=1e-8)


@pytest.mark.parametrize("budget", [20, 140, 100_000])
def test_easing_a_wild_start_counts_towards_the_evaluations_and_their_limit(budget, monkeypatch):
    network, taken = vs.Network(*table(3000, 4), 7, 1e-6), []

    def counted(*arguments):
        taken.append((result := bfgs(*arguments))[2])
        return result

    monkeypatch.setattr(minimizer, "bfgs", counted)
    monkeypatch.setattr(moves, "bfgs", counted)
    found = vs.minimize(network, network.random_weights(np.random.default_rng(0)), max_evaluations=budget)
    assert len(taken) == (1 if budget == 20 else 3)
    assert found.evaluations == sum(taken) <= budget + 5


def test_a_descent_that_fails_says_why():
    network = vs.Network(*table(300, 3), 3)
    short = vs.minimize(network, np.cos(np.arange(network.size)), max_evaluations=5)
    assert (short.converged, short.reason) == (False, "stopped at max_evaluations")
    assert short.rms == pytest.approx(rms(network, short.weights), rel=1e-10)
    broken = vs.minimize(SimpleNamespace(cost=lambda w: np.nan, gradient=lambda w: w), [1.0])
    assert not broken.converged
    assert "stalled" in broken.reason


def test_a_saddle_is_not_taken_for_a_minimum():
    network = vs.Network(*table(300, 2), 2, 1e-4)
    saddle = vs.minimize(network, np.zeros(network.size), POLISHED)  # every node stays dead
    assert np.linalg.eigvalsh(network.hessian(saddle.weights))[0] < 0
    found = certify(network, saddle)
    assert found.cost < saddle.cost
    assert np.linalg.eigvalsh(network.hessian(found.weights))[0] > 0
