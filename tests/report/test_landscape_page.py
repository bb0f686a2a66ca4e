"""The landscape report: words that agree with the picture, and a search that is extended or cut short."""

import re
from types import SimpleNamespace

import nbformat
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from nbclient import NotebookClient

import vitalscape as vs
from vitalscape.landscape.database import Landscape
from vitalscape.landscape.points import Point
from vitalscape.landscape.verdict import Verdict, verdict
from vitalscape.report.running.exporter import ReportExporter
from vitalscape.report.running.project import packaged_notebooks
from vitalscape.report.running.runner import ThisPython
from vitalscape.report.wording import landscape as say
from vitalscape.study.evaluation.metrics import Estimate

# The stop button, pressed once the next new landscape has stored 30 searches.
STOP_BUTTON = """
def press_stop():
    import os, signal, sqlite3, threading, time
    from vitalscape.storage import data_dir

    def made(path):
        try:
            return sqlite3.connect(path).execute("SELECT count(*) FROM searches").fetchone()[0]
        except sqlite3.Error:
            return 0

    def watch(known):
        while not any(made(path) > 30 for path in set(data_dir("landscapes").glob("*.sqlite")) - known):
            time.sleep(0.02)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=watch, args=[set(data_dir("landscapes").glob("*.sqlite"))], daemon=True).start()

press_stop()
"""


def two_branches(climb):
    """Forty minima, each a short climb from its three neighbours, in two halves that `climb` keeps apart."""
    costs = np.linspace(0, 1, 40)
    links = [
        (max(costs[a], costs[b]) + 0.02, a, b) for a in range(40) for b in range(a + 2, min(a + 8, 40), 2)
    ]
    saddles = [
        Point(cost, np.empty(0), 0.0, 1.0, 0, a + 1, b + 1)
        for cost, a, b in [*links, (costs[1] + climb, 0, 1)]
    ]
    return Landscape.from_points([Point(cost, np.empty(0), 0.0, 1.0) for cost in costs], saddles)


@pytest.mark.parametrize(("climb", "name"), [(0.15, "single funnel"), (3, "several funnels")])
def test_a_branch_is_called_a_trap_only_if_it_is_drawn_longer_than_the_bar(climb, name):
    land = two_branches(climb)
    judged = verdict(land)
    ax = vs.plot_disconnectivity(land, ax=Figure().subplots(), levels=200, **say.marks(land, judged))
    assert (
        judged.name == name and {text.get_text(): text.xy[1] for text in ax.texts}["A"] == land.minima.cost[2]
    )
    branch, bar = np.ptp(ax.collections[0].get_segments()[-2][:, 1]), np.ptp(ax.lines[0].get_ydata())
    words = say.tree(judged)
    assert (branch > bar) == ("Each trap" in words["caption"]) == words["title"].startswith("Several")
    assert f"{bar:.3g}" in words["caption"] and f" {climb:.3g}" in words["caption"]


def test_an_undecided_landscape_has_no_traps_and_no_bar():
    land = Landscape.from_points([Point(float(cost), np.empty(0), 0.0, 1.0) for cost in range(3)])
    judged = verdict(land)
    assert say.marks(land, judged)["scale_bar"] is None
    assert not re.search("trap|funnel", " ".join(say.tree(judged).values()))


@pytest.mark.parametrize(
    ("spread", "width", "answer"),
    [(0.01, 0.06, "It hardly matters"), (0.2, 0.33, "These data cannot tell"), (0.1, 0.06, "It matters")],
)
def test_a_wide_interval_is_not_taken_for_agreement_between_the_minima(spread, width, answer):
    land = two_branches(0.15)
    minima = land.minima.assign(auc=0.6 + np.linspace(0, spread, 40), risk_gap=0.01)
    row = Estimate(0.6, 0.6 - width / 2, 0.6 + width / 2).named("auc") | Estimate(0.01, -0.01, 0.03).named(
        "gain"
    )
    campaign = SimpleNamespace(cohort=vs.load("simulated", size=50), outcome="died", base=[])
    problem = SimpleNamespace(measurements=["GCS"])
    words = say.finding(land, minima, pd.DataFrame([row]), verdict(land), problem, campaign)
    assert words["headline"].startswith(answer) and "cannot tell whether it helps" in " ".join(
        words["details"]
    )


@pytest.mark.xdist_group("runner")
def test_the_notebook_can_be_rerun_with_more_searches_and_interrupted(tmp_path, monkeypatch):
    monkeypatch.setenv("VITALSCAPE_DATA_DIR", str(tmp_path))
    notebook = nbformat.read(packaged_notebooks() / "05_landscape.ipynb", 4)
    client = NotebookClient(notebook, kernel_manager_class=ThisPython, timeout=200)
    settings = next(cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))

    def run(interrupt, **changes):
        for name, value in changes.items():
            settings.source = re.sub(rf"(?m)^{name} = .*?  #", f"{name} = {value!r}  #", settings.source)
        for at, cell in enumerate(notebook.cells):
            if interrupt and cell.cell_type == "code" and "vs.map_landscape" in cell.source:
                client.kc.execute(STOP_BUTTON, silent=True)
            client.execute_cell(cell, at)
        return " ".join(ReportExporter().from_notebook_node(notebook)[0].split())

    with client.setup_kernel():
        client.kc.allow_stdin = True  # as JupyterLab does
        first = run(False, inputs=["GCS", "BUN"], hidden=[2], searches=20, workers=1)
        second = run(True, hidden=[3], searches=5000)
    assert "The network has 2 hidden nodes" in first and "cut short" not in first
    assert "blood urea nitrogen (BUN)" in first and re.search('vs-headline">[^<]*death', first)
    assert "The network has 3 hidden nodes" in second and "2 hidden nodes" not in second
    (made,) = re.findall(
        r"3 hidden nodes and a penalty of 0.0001 was cut short, after (\d+) searches", second
    )
    assert re.search(rf"Searches made.{{,60}}>{made}<", second)


@pytest.mark.parametrize(
    ("name", "escape", "is_close"),
    [
        ("single funnel", 0.5, False),
        ("single funnel", 0.98, True),
        ("several funnels", 1.15, True),
        ("several funnels", 2.0, False),
        ("not sampled enough", 1.0, False),
    ],
)
def test_a_close_verdict_says_that_it_may_not_repeat(name, escape, is_close):
    judged = Verdict(name, pd.DataFrame({"found": [escape]}, ["escape"]), [2], 1.0, pd.DataFrame())
    assert ("may give the other verdict" in say.verdict_sentence(judged)) == is_close
    assert ("may not repeat" in judged.sentence) == is_close
