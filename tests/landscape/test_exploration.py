import _thread
import subprocess
import sys
import threading
import time
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp

import vitalscape as vs
from vitalscape.landscape.database import WALKS
from vitalscape.landscape.graph import groups
from vitalscape.landscape.search import exploration
from vitalscape.landscape.search.band import summits
from vitalscape.landscape.search.gaps import Route


def ends(land):
    saddles = land.transition_states
    return np.sort([land.minima.cost[saddles[end]] for end in ("minimum_1", "minimum_2")], axis=0).T


def test_mueller_brown(surfaces):
    land = vs.explore(surfaces["mueller-brown"], searches=100, start=[0, 0], workers=1)
    a, b, c = -146.69951721, -108.16672412, -80.76781813
    assert land.minima.cost.tolist() == pytest.approx([a, b, c], abs=1e-8)
    assert land.transition_states.cost.tolist() == pytest.approx([-72.24894011, -40.66484351], abs=1e-8)
    assert ends(land) == pytest.approx(np.array([[b, c], [a, c]]))


def test_six_hump_camel_keeps_different_points_of_equal_cost(surfaces):
    land = vs.explore(surfaces["camel"], searches=250, start=[0.1, 0.5], workers=1)
    assert (len(land.minima), len(land.transition_states)) == (6, 7)
    assert land.transition_states.cost.tolist()[3:] == pytest.approx(
        [2.2293572] * 2 + [2.22947082] * 2, abs=1e-7
    )


@pytest.mark.parametrize("n", [1, 4])
def test_double_wells(surfaces, n):
    land = vs.explore(surfaces["wells"], searches=125 * n, start=np.full(n, 0.5), workers=1)
    assert (len(land.minima), len(land.transition_states)) == (2**n, n * 2 ** (n - 1))


def test_a_surface_may_declare_its_symmetries(surfaces):
    class Mirrored(type(surfaces["camel"])):
        def align(self, w, reference):
            return w if w @ reference >= 0 else -w

        def symmetry_order(self, w):
            return 2 if np.abs(w).max() < 1e-6 else 1

    land = vs.explore(Mirrored(), searches=200, start=[0.1, 0.5], workers=1)
    assert (len(land.minima), len(land.transition_states)) == (3, 4)
    centre = land.transition_states.iloc[0]
    assert (centre.symmetry_order, centre.minimum_1) == (2, centre.minimum_2)


def test_xor_agrees_with_gmin_and_optim():
    land = vs.explore(vs.Network([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], 2, 1e-3), searches=400)
    a, b, c, d = 0.0835575897, 0.0926731884, 0.3990908883, 0.4187121698
    # Swapping the inputs is a symmetry of these data, not of the network, so it makes two of c and of d.
    # No input says anything of XOR by itself, so all-zero weights are a minimum too.
    assert land.minima.cost.tolist() == pytest.approx([a, b, c, c, d, d, np.log(2)], abs=1e-9)
    known = np.isclose(land.transition_states.cost, 0.4074102659, rtol=0, atol=1e-9)
    assert ends(land)[known] == pytest.approx(np.array([[a, c], [a, c]]))


def test_every_point_is_polished_distinct_and_of_the_right_index(network, explored):
    assert len(explored.transition_states) > 20
    for index, points in enumerate((explored.minima, explored.transition_states)):
        assert points.cost.diff().min() > 1e-12
        for point in points.itertuples():
            curvatures = np.linalg.eigvalsh(network.hessian(point.weights))
            assert (curvatures < 0).sum() == index
            assert np.sqrt(np.mean(network.gradient(point.weights) ** 2)) <= 1e-10
            assert point.log_product == pytest.approx(np.log(curvatures[index:]).sum())
            assert point.cost == pytest.approx(network.cost(point.weights), abs=1e-13)


def test_ends_are_those_of_steepest_descent(network, explored):
    sample, reached = explored.transition_states.head(10), []
    flow = {"fun": lambda _, w: -network.gradient(w), "jac": lambda _, w: -network.hessian(w)}
    for w in sample.weights:
        push = 1e-3 * np.linalg.eigh(network.hessian(w))[1][:, 0]
        paths = [
            solve_ivp(t_span=(0, 1e8), y0=y, method="LSODA", rtol=1e-6, **flow) for y in (w + push, w - push)
        ]
        reached.append(sorted(network.cost(path.y[:, -1]) for path in paths))
    assert (np.abs(ends(explored)[:10] - reached) < 1e-8).mean() >= 0.95


def test_a_band_bends_to_pass_near_the_saddle(surfaces):
    # The straight line between these two minima passes 0.7 from the saddle.
    guesses = summits(surfaces["mueller-brown"], np.array([-0.558, 1.442]), np.array([0.623, 0.028]), 0.1)
    assert min(np.linalg.norm(image - [-0.822, 0.624]) for image, _ in guesses) < 0.2


def test_a_route_crosses_the_narrow_gaps_between_pieces_of_a_path():
    places = np.array([[0.0, 0], [10, 0], [2, 1], [7, 2], [5, 30]])  # two ends, a piece, and a far island
    parts, rng = np.array([0, 1, 2, 2, 4]), np.random.default_rng(0)
    route = Route(np.array([0]), np.array([1]), places, parts, np.arange(1, 6), Counter())
    claims = [route.claim(rng) for _ in range(3)]
    assert [({a, b}, before) for a, b, before in claims] == [({1, 3}, 0), ({0, 2}, 0), ({1, 3}, 1)]


def test_a_ceiling_below_every_minimum_is_refused_again_on_a_rerun(network, tmp_path):
    for searches in 20, 0:
        with pytest.raises(vs.VitalscapeError, match="below the ceiling"):
            vs.explore(network, searches=searches, ceiling=0.001, path=tmp_path / "land.sqlite")


def test_a_count_of_searches_is_reproducible_for_any_workers(network, explored):
    again = vs.explore(network, searches=500, workers=3)
    assert len(again.searches) == 500
    pd.testing.assert_frame_equal(again.minima, explored.minima, check_exact=True)
    pd.testing.assert_frame_equal(again.transition_states, explored.transition_states, check_exact=True)


def test_start_is_extended_in_a_copy_with_the_same_ids(network):
    hopped = vs.basin_hop(network, steps=10)
    land = vs.explore(network, searches=40, start=hopped)
    assert hopped.transition_states.empty and not land.transition_states.empty
    assert land.minima.cost[hopped.minima.index].equals(hopped.minima.cost)


def test_connect_returns_a_pathway(network):
    land = vs.basin_hop(network, steps=30)
    a, b = land.minima.index[[-1, 0]]
    path = vs.connect(land, a, b)
    assert (path.id.iloc[0], path.id.iloc[-1]) == (a, b) and groups(land)[a] == groups(land)[b]
    for before, saddle, after in zip(path.id[::2], path.id[1::2], path.id[2::2], strict=False):
        assert set(land.transition_states.loc[saddle, ["minimum_1", "minimum_2"]]) == {before, after}


def test_connect_says_when_time_runs_out(network):
    land = vs.basin_hop(network, steps=10)
    with pytest.raises(vs.VitalscapeError, match="Time ran out"):
        vs.connect(land, 1, 2, seconds=0)


def test_the_lowest_minima_of_a_large_landscape_are_joined():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4))
    large = vs.Network(X, X[:, 0] + rng.logistic(size=400) > 0, hidden=5, penalty=1e-4)
    land = vs.explore(large, searches=700, lowest=10, workers=1)
    part = groups(land)
    assert (part.iloc[:10] == part.index[0]).all() and part.value_counts().idxmax() == part.index[0]
    assert land.minima.cost.min() <= vs.basin_hop(large, steps=200).minima.cost.min() + 1e-12


def test_nothing_is_added_above_the_ceiling(surfaces):
    land = vs.explore(surfaces["mueller-brown"], searches=100, start=[0.6, 0], ceiling=-60, workers=1)
    assert land.transition_states.cost.tolist() == pytest.approx([-72.24894011])
    land = vs.explore(surfaces["mueller-brown"], searches=50, start=[0.6, 0], ceiling=-90, workers=1)
    assert land.transition_states.empty and land.minima.cost.max() < -90


def test_a_time_limit_ends_early_on_a_finished_landscape():
    land = vs.explore(vs.Network([[0], [1]], [0, 1], 1, 1.0), seconds=3600, workers=1)
    assert len(land.minima) == 1 and len(land.searches) > 1000


def test_an_interrupt_returns_and_stores_what_was_found(network, explored, tmp_path):
    timer = threading.Timer(1.0, _thread.interrupt_main)
    timer.start()
    land = vs.explore(network, searches=10**6, start=explored, path=tmp_path / "land")
    assert land.interrupted and len(land.searches) > len(explored.searches)
    assert len(vs.open_landscape(tmp_path / "land").searches) > len(explored.searches)


def test_a_search_whose_saddle_is_in_flight_does_not_count_as_spent(surfaces, tmp_path, monkeypatch):
    start = vs.explore(surfaces["wells"], searches=30, start=np.full(5, 0.5), workers=1)

    def explore(**options):  # a round of hops, and then one that seeks saddles
        return vs.explore(surfaces["wells"], searches=12, start=start, workers=1, **options)

    whole, confirm, left = explore(), exploration.confirm, iter([True])

    def stop_at_the_second_saddle(space, found):
        if found[0].move not in WALKS and not next(left, False):
            raise KeyboardInterrupt
        return confirm(space, found)

    monkeypatch.setattr(exploration, "confirm", stop_at_the_second_saddle)
    assert explore(path=tmp_path / "land").interrupted
    land = vs.open_landscape(tmp_path / "land")
    assert land.counts.transition_states < whole.counts.transition_states
    assert (land.searches.new == 0).sum() == (whole.searches.new == 0).sum()
    assert land.counts.searches < whole.counts.searches


def test_a_killed_search_is_extended_by_a_rerun(tmp_path):
    path, model = tmp_path / "land", ([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], 3, 1e-3)
    call = f"vs.explore(vs.Network{model}, searches=10**5, workers=1, path={str(path)!r})"
    with subprocess.Popen([sys.executable, "-c", f"import vitalscape as vs; {call}"]) as search:
        while search.poll() is None and not (path.exists() and len(vs.open_landscape(path).searches) > 50):
            time.sleep(0.1)
        search.kill()
    left = vs.open_landscape(path)
    land = vs.explore(vs.Network(*model), searches=30, path=path)
    assert len(land.searches) == len(left.searches) + 30 > 80
    assert land.minima.cost[left.minima.index].equals(left.minima.cost)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "starting point"),
        ({"start": [np.nan]}, "NaN"),
        ({"seconds": -1}, "seconds"),
        ({"searches": 1.5}, "searches"),
        ({"lowest": 0}, "lowest"),
        ({"ceiling": np.nan}, "ceiling"),
        ({"start": [0.5], "searches": 10, "ceiling": -1}, "a cost, not a height"),
    ],
)
def test_bad_requests_name_their_cause(surfaces, options, cause):
    with pytest.raises(vs.VitalscapeError, match=cause):
        vs.explore(surfaces["wells"], **options)
