import itertools
from types import SimpleNamespace

import numpy as np
import pytest

import vitalscape as vs
from vitalscape.landscape.search.hopping import expected_gain, hop

WELLS = SimpleNamespace(
    cost=lambda w: np.sum((w**2 - 1) ** 2),
    gradient=lambda w: 4 * w * (w**2 - 1),
    hessian=lambda w: np.diag(12 * w**2 - 4),
)


def noisy_network(inputs, hidden):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, inputs))
    return vs.Network(X, X[:, 0] + rng.logistic(size=300) > 0, hidden, 1e-4)


def test_xor_has_the_minima_that_gmin_finds():
    xor = vs.Network([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], hidden=2, penalty=1e-3)
    # Swapping XOR's inputs mirrors the upper two. GMIN, which compares costs alone, lists each pair once.
    known = [0.0835575897, 0.0926731884, *[0.3990908883] * 2, *[0.4187121698] * 2]
    assert list(vs.basin_hop(xor, steps=300).minima.cost) == pytest.approx(known, abs=1e-10)


def test_the_reference_problem_has_the_minima_that_gmin_finds(real_data):
    rows = np.loadtxt(real_data.parent / "reference" / "figure4-train.csv", delimiter=",", skiprows=1)
    costs = vs.basin_hop(vs.Network(rows[:, :-1], rows[:, -1], 5, 1e-5), steps=1000).minima.cost
    assert costs.iloc[0] == pytest.approx(0.3250786811, abs=1e-10)
    for known in 0.3256702314, 0.3258750664, 0.3260863943:
        assert ((costs - known).abs() < 1e-10).sum() == 1


def test_minima_are_polished_distinct_and_repeatable():
    network = noisy_network(3, 3)
    minima, kept = vs.basin_hop(network, 60, seed=1).minima, hop(network, 60, seed=1).minima
    assert len(minima) > 10 and len(kept) < len(minima)
    for each in [*minima.itertuples(), *kept]:
        assert np.sqrt(np.mean(network.gradient(each.weights) ** 2)) < 1e-10
        assert np.linalg.eigvalsh(network.hessian(each.weights))[0] > 0
    assert np.diff(minima.cost).min() > 1e-9
    assert list(vs.basin_hop(network, 60, seed=1).minima.cost) == list(minima.cost)


def test_leaving_descents_unfinished_loses_neither_the_lowest_cost_nor_the_best_score():
    network, new = noisy_network(2, 3), np.random.default_rng(1).normal(size=(500, 2))

    def score(weights):
        return np.corrcoef(network.logit(weights, new), new[:, 0])[0, 1]

    finishing, pausing, unscored = [], [], []
    for seed in range(12):  # the walks part ways and the best scores are rare, so their means are compared
        every, hops = vs.basin_hop(network, 400, seed).minima, hop(network, 400, seed, score)
        assert len(hops.minima) < len(every)
        assert hops.minima[0].cost == pytest.approx(every.cost.min(), abs=1e-9)
        finishing.append(max(map(score, every.weights)))
        pausing.append(max(hops.scores))
        unscored.append(max(score(each.weights) for each in hop(network, 400, seed).minima))
    assert np.mean(unscored) < np.mean(finishing) - 0.002 < np.mean(pausing)


def test_distinct_minima_of_equal_cost_are_all_kept():
    land = vs.basin_hop(WELLS, steps=200, w0=[0.5, 0.5, 0.5], step=2)
    assert sorted(tuple(w.round(8)) for w in land.minima.weights) == list(
        itertools.product([-1, 1], repeat=3)
    )


def test_a_cold_walk_cannot_climb_where_a_hot_one_can():
    stairs = SimpleNamespace(  # a minimum near each whole number, rising away from 0
        cost=lambda w: 0.05 * w @ w - np.cos(2 * np.pi * w[0]),
        gradient=lambda w: 0.1 * w + 2 * np.pi * np.sin(2 * np.pi * w),
        hessian=lambda w: np.diag(0.1 + 4 * np.pi**2 * np.cos(2 * np.pi * w)),
    )
    cold, hot = (len(vs.basin_hop(stairs, 200, w0=[0.0], temperature=each).minima) for each in (1e-6, 100))
    assert cold == 3
    assert hot > 6


def test_a_search_stops_early_only_when_steps_no_longer_pay():
    easy = hop(noisy_network(1, 1), (20, 1000))
    assert (easy.steps, easy.reason) == (20, "no further gain")
    hard = hop(noisy_network(5, 4), (20, 40), score=lambda w: w @ w)
    assert (hard.steps, hard.reason) == (40, "step limit")
    assert hard.scores == [each.weights @ each.weights for each in hard.minima]


@pytest.mark.parametrize("new_every", [1, 4])
def test_the_expected_gain_is_what_exponential_scores_really_gain(new_every):
    # The next of k exponential draws is the best with chance 1 / (k + 1), by a mean square of 2 scale^2.
    scale, k, rng = 0.01, 200, np.random.default_rng(0)
    found_at = list(range(new_every, (k + 1) * new_every, new_every))
    gains = [
        expected_gain(sorted(0.7 + rng.exponential(scale, k)), found_at, found_at[-1]) for _ in range(2000)
    ]
    exact = scale * np.sqrt(2 / (k + 1) / new_every)
    assert np.sqrt(np.mean(np.square(gains))) == pytest.approx(exact, rel=0.1)  # a fitted scale runs 8% low


def test_equal_scores_promise_no_gain():
    assert expected_gain([0.7, 0.7, 0.7], [0, 15, 20], 20) == 0


@pytest.mark.parametrize(
    ("name", "value"), [("steps", -1), ("steps", 2.5), ("steps", (30, 20)), ("seed", -1), ("temperature", 0)]
)
def test_a_wrong_setting_is_named(name, value):
    with pytest.raises(vs.VitalscapeError, match=f"{name} must be"):
        vs.basin_hop(noisy_network(1, 1), **{name: value})
