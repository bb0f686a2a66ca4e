import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import log_loss, roc_auc_score

import vitalscape as vs
from vitalscape.report.disconnectivity import interactive_disconnectivity
from vitalscape.study.landscapes import score_minima


def drawn(land, **options):
    return vs.plot_disconnectivity(land, ax=Figure().subplots(), **options)


def test_every_branch_ends_at_its_minimum_in_its_colour(made, tmp_path):
    land = made([0, 1, 2], [(3, 1, 2), (4, 2, 3)])
    land.minima["mine"] = [5, 7, 5]
    ax = drawn(land, color="mine")
    (lines,) = ax.collections
    assert [segment[-1, 1] for segment in lines.get_segments()] == [2, 1, 0]
    high, middle, low = map(tuple, lines.get_colors())
    assert high == low != middle
    for suffix, start in {"svg": b"<?xml", "pdf": b"%PDF", "png": b"\x89PNG"}.items():
        ax.figure.savefig(tmp_path / f"graph.{suffix}")
        assert (tmp_path / f"graph.{suffix}").read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("costs", "saddles", "message"),
    [
        ([], [], "No minima"),
        ([1], [], "Only one minimum"),
        ([1, 2, 3], [], "2 of 3 minima not shown"),
        ([0, 1, 2], [(3, 2, 3)], "1 of 3 minima not shown: 1 not connected to these. The lowest"),
    ],
)
def test_small_and_disconnected_landscapes_say_what_is_shown(made, costs, saddles, message):
    land = made(costs, saddles)
    assert message in drawn(land).get_xlabel() and message in interactive_disconnectivity(land)


def test_names_stay_text(made):
    land, markup = made([0, 1], [(3, 1, 2)]), "</script><b>$x^$"
    kinds = pd.Series({1: markup, 2: None}, name=markup)
    assert "<b>" not in interactive_disconnectivity(land, color=kinds)
    drawn(land, color=kinds).figure.draw_without_rendering()
    with pytest.raises(vs.VitalscapeError, match="Did you mean barrier"):
        drawn(land, color="barier")


def test_scores_agree_with_scikit_learn(network, explored):
    X, y = network.X[:90] + 0.1, network.y[:90]
    lowest, highest = (network.predict(w, X) for w in explored.minima.weights.iloc[[0, -1]])
    expected = [roc_auc_score(y, highest), log_loss(y, highest), np.abs(highest - lowest).mean()]
    assert score_minima(explored, X, y).iloc[-1].tolist() == pytest.approx(expected)
