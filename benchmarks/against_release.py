"""This checkout beside another, such as release 0.1.0, in turns on one core.

    git worktree add ../release 0a46060
    python benchmarks/against_release.py ../release problem.csv challenge-2012

problem.csv is the reference problem, with its outcome last. Only names that both have are used.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import vitalscape as vs
from vitalscape.study.features import prepare

ROOT = Path(__file__).parents[1]
LEADING = [
    *["GCS", "BUN", "urine", "HCO3", "creatinine", "ASBP", "NISBP", "TEMP", "HR", "WBC", "glucose"],
    *["lactate", "pH", "PaO2", "Na", "FiO2", "platelets", "Mg", "PaCO2", "NIDBP", "ADBP", "K"],
]
FITS = {"singles": 15_364, "pairs": 4620, "triplets": 13_860, "quartets": 16_016, "multiplets": 864}
SHARE = 1 / 150  # of each stage of the paper's campaign
QUIET = {"ledger": ":memory:", "workers": 1, "progress": False, "protocol": "paper"}
OTHERS = [
    "ALT",
    "bilirubin",
    "HCT",
    "SaO2",
    "RR",
    "albumin",
    "MAP",
    "weight",
]  # not used in tuning


def descents(networks: list[Any], starts: int) -> dict[str, float]:
    rng, costs, seconds = np.random.default_rng(1), [], 0.0
    for network in networks:
        for _ in range(starts):
            w0, began = network.random_weights(rng), time.process_time()
            costs.append(vs.minimize(network, w0).cost)
            seconds += time.process_time() - began
    return {"seconds": seconds, "result": float(np.mean(costs))}


def reference(options: argparse.Namespace) -> Any:
    table = np.loadtxt(options.problem, delimiter=",", skiprows=1)
    return vs.Network(table[:, :-1], table[:, -1], 5, 1e-5)


def minimize(options: argparse.Namespace) -> dict[str, float]:
    return descents([reference(options)], 1500)


def shapes(options: argparse.Namespace) -> dict[str, float]:
    cohort, rng, networks = vs.load(options.data), np.random.default_rng(6), []
    for _ in range(40):
        names = list(rng.choice(OTHERS, rng.integers(1, 6), replace=False))
        window, scaling = str(rng.choice(["2", "3-4", "5-8"])), str(rng.choice(["careful", "paper"]))
        train = prepare(cohort, names, window, scaling).train
        networks.append(vs.Network(train.X, train.y, int(rng.integers(2, 11)), 10.0 ** rng.integers(-6, -3)))
    return descents(networks, 10)


def hopping(options: argparse.Namespace) -> dict[str, float]:
    began = time.process_time()
    lowest = [vs.basin_hop(reference(options), 1000, seed).minima.cost.min() for seed in range(10)]
    return {"seconds": time.process_time() - began, "result": float(np.max(lowest))}


def drawn_fits(cohort: Any, stage: str, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    """Random fits of a stage of the full design, with `LEADING` in place of its narrowing."""
    design = tomllib.loads((ROOT / "lib/vitalscape/study/campaign/designs/full.toml").read_text())
    stages = {each["name"]: each for each in design["stage"]}
    own = stages[stage]
    spans = {"each hour": range(1, 49), "each 3 hours": [f"{h}-{h + 2}" for h in range(1, 47, 3)]}
    known = [name for name in design["measurements"] if name in cohort.measurements]
    settings = [
        {"windows": str(window), "models": model, "hidden": hidden or 3, "penalty": 1e-5 * factor}
        for fits in own["fits"]
        for name in np.atleast_1d(fits["windows"]).tolist()
        for window in spans.get(name, [name])
        for model in np.atleast_1d(fits.get("models", ["network", "quadratic"])).tolist()
        for hidden in (np.atleast_1d(fits["hidden"]).tolist() if model == "network" else [0])
        for factor in np.atleast_1d(fits.get("penalty_factor", 1)).tolist()
    ]
    while True:
        if "size" in own:
            names = list(rng.choice(LEADING[: own["keep"]] if "keep" in own else known, own["size"], False))
        else:
            names = [
                name for name in rng.choice(stages["multiplets"]["combinations"]).split() if name in known
            ]
        yield {"measurements": names, "size": len(names), **QUIET, **settings[rng.integers(len(settings))]}


def paper(options: argparse.Namespace) -> dict[str, float]:
    """A random `SHARE` of the campaign's fits, less their setting up, which a campaign does once."""
    cohort, rng, aucs, seconds = vs.load(options.data), np.random.default_rng(1), [], 0.0
    for stage, count in FITS.items():
        for fit in islice(drawn_fits(cohort, stage, rng), round(SHARE * count)):
            began = time.process_time()
            aucs.append(vs.survey(cohort, **fit, steps=(20, 1000))["test_auc"].item())
            middle = time.process_time()
            vs.survey(cohort, **fit | {"windows": "1", "models": "quadratic"})
            seconds += 2 * middle - began - time.process_time()
    return {"seconds": seconds, "result": float(np.nanmean(aucs))}


def predict(options: argparse.Namespace) -> dict[str, float]:
    """At ten times the source's stays."""
    cohort = vs.load(options.data)
    model, step = vs.RiskModel(members=30, workers=1).fit(cohort), cohort.stays.index.max() + 1
    stays = pd.concat([cohort.stays.set_axis(cohort.stays.index + n * step) for n in range(10)])
    events = [cohort.events.assign(stay=cohort.events["stay"] + n * step) for n in range(10)]
    large = replace(
        cohort, stays=stays.assign(patient=stays.index), events=pd.concat(events, ignore_index=True)
    )
    began = time.process_time()
    risk = model.predict(large)
    seconds, began = time.process_time() - began, time.process_time()
    model.inputs(replace(large))
    return {"seconds": seconds, "result": float(risk.mean()), "summaries": time.process_time() - began}


def main() -> None:
    jobs = {each.__name__: each for each in (minimize, shapes, hopping, paper, predict)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("other", type=Path)
    parser.add_argument("problem")
    parser.add_argument("data")
    parser.add_argument("--only", nargs="+", default=list(jobs), choices=jobs)
    parser.add_argument("--job", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        vs.basin_hop(reference(options), 20)  # so that compilation is not timed
        vs.survey(vs.load("simulated", size=400), ["GCS"], protocol="paper", ledger=":memory:")
        print(json.dumps(jobs[options.job](options)))
        return
    with tempfile.TemporaryDirectory() as scratch:
        for job in options.only:
            results = {}
            for name, folder in {"other": options.other, "this": ROOT}.items():
                places = {"PYTHONPATH": str(folder / "lib"), "VITALSCAPE_DATA_DIR": f"{scratch}/{name}"}
                environment = os.environ | places | {"OPENBLAS_NUM_THREADS": "1"}
                printed = subprocess.check_output([sys.executable, *sys.argv, "--job", job], env=environment)
                results[name] = json.loads(printed.splitlines()[-1])
            table = pd.DataFrame(results)
            print(job, table.assign(ratio=table["other"] / table["this"]).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
