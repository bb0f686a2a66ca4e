"""How a survey scales: two workers against one, the cost of a task, and the ledger's write rate.

    python benchmarks/scaling.py challenge-2012

It starts a Dask scheduler and workers on loopback. Run it on an idle machine.
"""

import argparse
import operator
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from distributed import Client, LocalCluster

import vitalscape as vs
from vitalscape.parallel import pool
from vitalscape.study.ledger import Ledger

NAMES = ["GCS", "BUN", "HR", "HCO3", "ASBP", "urine"]
SURVEYS = {
    "quartets, early stopping": {"size": 4, "hidden": [3, 5], "protocol": "paper"},
    "pairs, 20 steps": {"size": 2, "windows": ["1", "1-2"], "hidden": [3, 5], "steps": 20},
}
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}


def seconds(work: Callable[..., Any], *args: Any, **options: Any) -> float:
    started = time.perf_counter()
    work(*args, **options)
    return time.perf_counter() - started


def survey(cohort: Any, **options: Any) -> None:
    with tempfile.TemporaryDirectory() as folder:
        vs.survey(cohort, NAMES, ledger=Path(folder, "ledger.sqlite"), progress=False, **options)


def empty_tasks(count: int, **where: Any) -> None:
    with pool(1, **where) as run:
        list(run(operator.add, range(count)))


def ledger_writes(count: int) -> None:
    with tempfile.TemporaryDirectory(dir=".") as folder:
        ledger, rng = Ledger(Path(folder, "ledger.sqlite")), np.random.default_rng(0)
        for _ in range(count):
            ledger.add({"key": rng.bytes(16).hex(), "items": " ".join(NAMES), "weights": rng.bytes(8 * 80)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    cohort = vs.load(args.data)

    with (
        LocalCluster(n_workers=1, **LOOPBACK) as small,
        LocalCluster(n_workers=2, **LOOPBACK) as large,
        Client(small) as one,
        Client(large) as two,
    ):
        places = {"threads": [{"workers": 1}, {"workers": 2}], "Dask": [{"client": one}, {"client": two}]}
        for kind, pair in places.items():
            for where in pair:
                survey(cohort, steps=20, **where)  # imports and compiled code
            for name, settings in SURVEYS.items():
                times = [
                    [seconds(survey, cohort, **settings, **where) for where in pair]
                    for _ in range(args.repeats)
                ]
                single, double = np.median(times, axis=0)
                print(f"{kind}, {name}: {single:.2f} s on one, {double:.2f} s on two: {single / double:.2f}x")
            print(f"{kind}: {seconds(empty_tasks, 2000, **pair[1]) / 2000 * 1e3:.3f} ms an empty task")
    print(f"ledger: {20_000 / seconds(ledger_writes, 20_000):,.0f} commits a second")


if __name__ == "__main__":
    main()
