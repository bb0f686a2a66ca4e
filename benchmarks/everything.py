"""Every feature at three sizes: through the library, beside its fastest peer, and through its notebook.

    python benchmarks/everything.py challenge-2012

The stays are drawn from the source, with 1% noise, and saved as a user's own tables. Library and peer times
are CPU seconds on one core. A notebook's time is that of its cells at quick effort, by the clock, and the
command's is that of the whole `vitalscape run` or `predict`, with the memory of its largest process.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import duckdb
import landscapes
import minimize
import nbformat
import numpy as np
import pandas as pd
import psutil
from minimize import timed
from nbconvert import HTMLExporter
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

import vitalscape as vs
from vitalscape.cohort.cohort import Cohort
from vitalscape.landscape import kinetics
from vitalscape.landscape.tree import build_tree, lay_out
from vitalscape.report import rendering
from vitalscape.study import deterioration
from vitalscape.study.evaluation.evaluation import Evaluation
from vitalscape.study.features import prepare

SIZES = {"small": 800, "usual": 8000, "large": 80_000}
NOTEBOOKS = {
    "01": ["load", "render"],
    "02": ["minimise", "survey", "added value", "odds ratios"],
    "04": ["quadratic fit"],
    "05": ["basin-hop", "explore", "connect", "tree", "passage times"],
    "06": ["risk model", "panel model", "evaluate"],
    "07": ["deterioration"],
    "09": ["validate", "recalibrate"],
    "predict": ["predict"],
}
ITEMS = ["TEMP", "WBC", "GCS", "Na"]
Row = tuple[str, float, str, float]  # a feature and its seconds, then its peer and that one's seconds


def write_tables(source: Cohort, count: int, folder: Path) -> None:
    drawn = np.random.default_rng(0).permutation(np.resize(source.stays.index, max(count, len(source.stays))))
    stays = source.stays.loc[drawn[:count], ["died", "age", "sex", "hours"]].reset_index(names="original")
    stays = stays.assign(stay=np.arange(count), hours=stays["hours"] + 1)
    folder.mkdir()
    stays.drop(columns="original").to_csv(folder / "stays.csv", index=False)
    db = duckdb.connect().execute("SET enable_progress_bar = false")
    db.register("stays", stays).register("events", source.events)
    db.sql(
        """SELECT s.stay, round(e.hours, 3) AS hours, measurement,
                  round(value * if(measurement IN ('TEMP', 'WBC', 'Na', 'HR', 'BUN'),
                                   0.99 + hash(s.stay, e.hours) % 200 / 1e4, 1), 2) AS value
           FROM events e JOIN stays s ON e.stay = s.original WHERE measurement != 'urine_rate'"""
    ).write_csv(str(folder / "events.csv"))


def fitting(cohort: Cohort) -> Iterator[Row]:
    train = prepare(cohort, ITEMS).train
    network, rng = vs.Network(train.X, train.y, 5), np.random.default_rng(0)
    starts = [network.random_weights(rng) for _ in range(3)]
    name, peer = ("pele", minimize.with_pele) if find_spec("pele") else ("SciPy", minimize.with_scipy)
    vs.basin_hop(network, 1)
    ours, theirs = (np.mean([timed(each, network, w)[1] for w in starts]) for each in (vs.minimize, peer))
    yield "minimise", ours, name, theirs
    yield "basin-hop", timed(vs.basin_hop, network, 50)[1], f"{name}, 51 descents (scaled)", 51 * theirs

    found, seconds = min(
        (timed(lambda: vs.minimize(vs.Quadratic(train.X, train.y))) for _ in range(5)), key=lambda run: run[1]
    )
    solver, theirs = minimize.fastest_solver(vs.Quadratic(train.X, train.y), found.cost, 20 * seconds, 5)
    yield "quadratic fit", seconds, f"scikit-learn {solver}", theirs


def mapping(cohort: Cohort) -> Iterator[Row]:
    train = prepare(cohort, ITEMS).train
    network = vs.Network(train.X, train.y, 5)
    vs.explore(network, searches=8, workers=1, progress=False)
    land, seconds = timed(lambda: vs.explore(network, searches=300, workers=1, progress=False))
    yield "explore", seconds, "", np.nan
    hopped = vs.basin_hop(network, 50)
    yield "connect", timed(lambda: vs.connect(hopped, 1, 2, workers=1, progress=False))[1], "", np.nan
    yield "passage times", timed(kinetics.passage_times, land, land.minima.index[0], 1e-3)[1], "", np.nan
    land = landscapes.random_landscape(len(cohort.stays) // 4)
    yield (
        "tree",
        timed(lambda: lay_out(build_tree(land)))[1],
        "disconnectionDPS",
        landscapes.time_disconnectiondps(land),
    )


def studying(cohort: Cohort, folder: Path) -> Iterator[Row]:
    options = {"models": "network", "steps": 20, "ledger": ":memory:", "workers": 1, "progress": False}
    fits, seconds = timed(lambda: vs.survey(cohort, ITEMS, 2, **options))
    train, peer = (
        prepare(cohort, ITEMS[:2]).train,
        MLPClassifier([3], "tanh", solver="lbfgs", tol=1e-6, max_iter=1000, random_state=0),
    )
    yield (
        "survey",
        seconds,
        "MLPClassifier, 10 starts a fit (scaled)",
        10 * len(fits) * timed(peer.fit, train.X, train.y)[1],
    )

    yield "added value", timed(lambda: vs.survey(cohort, ITEMS, 1, base="age", **options))[1], "", np.nan
    yield "odds ratios", timed(vs.odds_ratios, cohort, ITEMS)[1], "", np.nan
    yield "panel model", timed(vs.RiskModel(measurements=ITEMS, window="1").fit, cohort)[1], "", np.nan
    yield "risk model", timed(vs.RiskModel(members=10, workers=1).fit, cohort)[1], "", np.nan
    task = deterioration.shared_task(deterioration.Task(), cohort)
    yield "deterioration", timed(deterioration.samples, cohort, task)[1], "", np.nan

    sample = vs.load("simulated", size=800)
    model = vs.RiskModel(members=10, workers=1).fit(sample)
    model.save(folder / "model.npz")
    yield "validate", timed(lambda: vs.Validation(model, cohort).compare())[1], "", np.nan
    yield "recalibrate", timed(model.recalibrate, cohort)[1], "", np.nan
    table, y = model.training_table(sample)
    boosting = HistGradientBoostingClassifier().fit(table.fillna(0).to_numpy(), y)
    risk, seconds = timed(model.predict, cohort)
    theirs = timed(
        lambda: boosting.predict_proba(
            model.inputs(cohort).reindex(columns=table.columns).fillna(0).to_numpy()
        )
    )[1]
    yield "predict", seconds, "gradient boosting on the same inputs", theirs

    risk = risk.dropna()
    y, drawn = (
        cohort.stays["died"][risk.index].to_numpy(),
        np.random.default_rng(0).integers(len(risk), size=(10, len(risk))),
    )
    seconds = timed(Evaluation(y, risk.index).compare, risk.to_frame())[1]
    theirs = timed(
        lambda: [
            score(y[rows], risk.iloc[rows])
            for rows in drawn
            for score in (roc_auc_score, average_precision_score)
        ]
    )[1]
    yield "evaluate", seconds, "scikit-learn, 1,000 resamples (scaled)", 100 * theirs


def run_command(name: str, folder: Path) -> dict[str, Any]:
    options = [
        "run",
        name,
        "--data",
        "tables",
        "--effort",
        "quick",
        *["-p", "model", "model.npz"] * (name == "09"),
    ]
    command = [
        sys.executable,
        "-m",
        "vitalscape",
        *(["predict", "model.npz", "--data", "tables"] if name == "predict" else options),
    ]
    began = time.monotonic()
    peak = 0
    with psutil.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as run:
        while run.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, *(each.memory_info().rss for each in (run, *run.children(recursive=True))))
            time.sleep(0.1)
        printed = run.stdout.read()
    if run.returncode:
        sys.exit(f"{name} failed.")
    cells = re.search(r"\((\d+) s\)", printed)
    return {
        "through": name,
        "notebook s": int(cells[1]) if cells else np.nan,
        "command s": time.monotonic() - began,
        "GB": peak / 1e9,
    }


def measure(source: Cohort, count: int, folder: Path) -> pd.DataFrame:
    write_tables(source, count, folder / "tables")
    cohort, seconds = timed(vs.load, folder / "tables")
    theirs = timed(lambda: duckdb.read_csv(str(folder / "tables" / "events.csv")).df())[1]
    rows = [
        ("load", seconds, "DuckDB, parsing only", theirs),
        *fitting(cohort),
        *mapping(cohort),
        *studying(cohort, folder),
    ]
    commands = {name: run_command(name, folder) for name in NOTEBOOKS}
    executed = nbformat.read(folder / "reports" / "01_prepare.ipynb", 4)
    rows += [
        (
            "render",
            timed(rendering.report, executed)[1],
            "nbconvert",
            timed(HTMLExporter().from_notebook_node, executed)[1],
        )
    ]
    table = pd.DataFrame(rows, columns=["feature", "library s", "peer", "peer s"])
    table["x peer"] = table["peer s"] / table["library s"]
    through = [{"feature": each, **commands[name]} for name in NOTEBOOKS for each in NOTEBOOKS[name]]
    return table.merge(pd.DataFrame(through), "right")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    given = parser.parse_args()
    loaded = vs.load(given.data)
    for size in given.sizes:
        with (
            tempfile.TemporaryDirectory() as scratch,
            threadpool_limits(1),
            warnings.catch_warnings(action="ignore"),
        ):
            os.environ["VITALSCAPE_DATA_DIR"] = str(Path(scratch, "data"))
            result = measure(loaded, SIZES[size], Path(scratch))
        print(
            f"\n{size}: {SIZES[size]:,} stays",
            result.to_string(index=False, float_format="{:.3g}".format),
            sep="\n",
            flush=True,
        )
