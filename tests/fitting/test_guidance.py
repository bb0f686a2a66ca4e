"""What guides a descent: samples of the rows, the Gauss-Newton matrix on them, and its inverse."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vitalscape as vs
from vitalscape.fitting import kernels, newton
from vitalscape.fitting.inversion import LANES, invert
from vitalscape.fitting.quasi_newton import bfgs


def skewed_network(rows, hidden=3, penalty=1e-5):
    rng = np.random.default_rng(0)
    X = rng.lognormal(sigma=0.5, size=(rows, 3))
    return vs.Network(X, X[:, 0] - X[:, 1] ** 2 + rng.logistic(size=rows) > 1, hidden, penalty)


def gauss_newton(network, x):
    def logit(x):
        return network.logit(network.expand(x), network.X)

    slopes = np.array([(logit(x + step) - logit(x - step)) / 2e-6 for step in 1e-6 * np.eye(x.size)])
    risk = network.predict(network.expand(x), network.X)
    return slopes * risk * (1 - risk) @ slopes.T / len(risk) + 2 * network.penalty * np.eye(x.size)


@settings(max_examples=25)
@given(st.integers(1, 70), st.integers(0, 1000))
def test_the_inverse_is_numpys(size, seed):
    rng = np.random.default_rng(seed)
    factor = rng.normal(size=(size, size + 2)) * 10 ** rng.uniform(-3, 3, (size, 1))
    matrix, ridge, strips = factor @ factor.T, rng.random(size), -(-size // LANES)
    inverse = np.zeros(strips * size * LANES)
    assert invert(matrix, ridge, inverse)
    found = np.hstack(inverse.reshape(strips, size, LANES))[:, :size]
    scale = np.sqrt(np.outer(found.diagonal(), found.diagonal()))
    assert found / scale == pytest.approx(np.linalg.inv(matrix + np.diag(ridge)) / scale, abs=1e-7)


def test_a_matrix_that_is_not_positive_has_no_inverse():
    assert not invert(np.array([[1.0, 2], [2, 1]]), np.zeros(2), np.zeros(2 * LANES))


@pytest.mark.parametrize(("rows", "samples", "error"), [(300, 1, 1e-5), (5000, 5, 0.05)])
def test_the_sketches_average_to_the_gauss_newton_matrix(rows, samples, error):
    network = skewed_network(rows)
    x = network.reduce(network.random_weights(np.random.default_rng(1)))
    assert len(network.packed.samples) == samples
    mean = np.mean([kernels.sketch(network.packed, x, turn) for turn in range(samples)], axis=0)
    assert np.linalg.norm(mean - gauss_newton(network, x)) < error * np.linalg.norm(mean)


def test_sketches_save_over_a_third_of_the_evaluations():
    network, rng = skewed_network(3000), np.random.default_rng(0)
    starts = [network.reduce(network.random_weights(rng)) for _ in range(20)]
    guided, plain = (
        sum(bfgs(packed, x.copy(), packed.softness, 1e-6, 10_000, 0.0)[2] for x in starts)
        for packed in (network.packed, network.packed._replace(period=0))
    )
    assert guided < 0.65 * plain


def test_a_descent_from_a_minimum_stays_there():
    network = skewed_network(3000)
    for minimum in vs.basin_hop(network, 20).minima.itertuples():
        assert vs.minimize(network, minimum.weights).weights == pytest.approx(minimum.weights, abs=1e-3)


def test_the_kernels_logits_are_the_networks():
    network, rng = skewed_network(101, hidden=4), np.random.default_rng(0)
    w, X = 3 * network.random_weights(rng), 10 * rng.normal(size=(77, 3))
    assert network.logits_of(X)(w) == pytest.approx(network.logit(w, X), abs=1e-12)


@pytest.mark.parametrize("scale", [1, 100])
def test_both_ways_to_fit_a_quadratic_model_agree(monkeypatch, scale):
    data = skewed_network(2000)
    model = vs.Quadratic(scale * data.X, data.y)
    narrow = vs.minimize(model, tolerance=1e-9)
    monkeypatch.setattr(newton, "NARROW", 0)
    wide = vs.minimize(model, tolerance=1e-9)
    assert narrow.converged and wide.converged
    assert narrow.cost == pytest.approx(wide.cost, abs=1e-12)
