"""Local and global minimisation beside GMIN, pele, SciPy and scikit-learn. Times are CPU time on one core.

python benchmarks/minimize.py reference TABLE.csv   # 20 starts: GMIN, pele (if installed), SciPy
python benchmarks/minimize.py hopping TABLE.csv     # time and steps to the lowest minimum
python benchmarks/minimize.py shapes SOURCE         # other inputs, nodes, rows and penalties, beside GMIN
python benchmarks/minimize.py quadratic SOURCE      # beside scikit-learn's solvers
python benchmarks/minimize.py kernel                # beside the processor's multiply-add rate

TABLE.csv has a header and the outcome last. SOURCE is a cohort, such as challenge-2012.
"""

import argparse
import re
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import peers
import scipy.optimize
from numba import njit
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import vitalscape as vs
from vitalscape.fitting import kernels, simd
from vitalscape.landscape.search.hopping import walk
from vitalscape.study.features import prepare

TEN = "Na K Mg HCT WBC platelets glucose creatinine TEMP HR"
SHAPES = [  # measurements, window, nodes, rows, penalty, starts
    ("creatinine", "5", 3, 200, 1e-5, 20),
    ("TEMP", "2", 3, 4000, 1e-6, 10),
    ("WBC HR", "1-2", 11, 200, 1e-6, 10),
    ("Na GCS glucose", "1-2", 5, 4000, 1e-6, 10),
    (TEN, "1", 11, 4000, 1e-5, 5),
    ("HR TEMP", "1-12", 7, 4000, 1e-5, 5),
    (TEN, "1-12", 3, 200, 1e-6, 10),
    (TEN, "1-12", 11, 200, 1e-5, 5),
    (TEN, "1-12", 11, 4000, 1e-6, 1),
    ("K GCS Mg HR", "3", 3, 30_000, 1e-5, 5),
    ("K GCS Mg HR", "3", 7, 300_000, 1e-6, 1),
]


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def gmin(network: vs.Network, w0: np.ndarray, iterations: int = 20_000) -> tuple[float, float, int]:
    """GMIN's final cost, CPU seconds and gradient count for one minimisation."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savetxt(folder / "coords", w0, "%.15f")
        keywords = ["SLOPPYCONV 1.0D-6", "TIGHTCONV 1.0D-6", "SAVE 1", "UPDATES 500", "STEPS 0 1.0"]
        keywords += [f"MAXIT {iterations} {iterations}", peers.describe(network, folder), ""]
        (folder / "data").write_text("\n".join(keywords))
        printed, seconds = peers.run("GMIN", folder)
    cost, calls = re.search(r"(?s)Lowest Minimum +1 Energy= *(\S+).*potential calls +(\d+)", printed).groups()
    return float(cost), seconds, int(calls)


def numpy_cost(network: vs.Network) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
    """Cost and gradient as a user of pele or SciPy would write them."""
    X, y = np.asfortranarray(network.X), network.y

    def cost_and_gradient(w: np.ndarray) -> tuple[float, np.ndarray]:
        nodes, biases = network.unpack(w)
        outputs, activations = nodes[:, -1] - nodes[:, -2], np.tanh(nodes[:, :-3] @ X.T + nodes[:, -3:-2])
        logit = outputs @ activations + biases[1] - biases[0]
        residual = (1 / (1 + np.exp(-logit)) - y) / len(y)
        back, up = outputs[:, None] * (1 - activations**2) * residual, activations @ residual
        slopes = network.pack(
            np.column_stack([back @ X, back.sum(1), -up, up]), residual.sum() * np.array([-1, 1])
        )
        loss = np.mean(np.logaddexp(0, logit) - y * logit)
        return loss + network.penalty * w @ w, slopes + 2 * network.penalty * w

    return cost_and_gradient


def with_scipy(network: vs.Network, w0: np.ndarray) -> float:
    function, last = numpy_cost(network), []

    def remembering(w: np.ndarray) -> tuple[float, np.ndarray]:
        last[:] = function(w)
        return last[0], last[1]

    def stop_at_rms(intermediate_result: Any) -> None:
        if np.sqrt(np.mean(last[1] ** 2)) < 1e-6:
            raise StopIteration

    options = {"maxcor": 50, "ftol": 0, "gtol": 0, "maxiter": 10**5, "maxfun": 10**5}
    return scipy.optimize.minimize(
        remembering, w0, jac=True, method="L-BFGS-B", callback=stop_at_rms, options=options
    ).fun


def with_pele(network: vs.Network, w0: np.ndarray) -> float:
    from pele.optimize import lbfgs_cpp
    from pele.potentials import BasePotential

    potential, function = BasePotential(), numpy_cost(network)
    potential.getEnergyGradient, potential.getEnergy = function, lambda w: function(w)[0]
    return lbfgs_cpp(w0, potential, tol=1e-6, M=100, maxstep=2, nsteps=10**5).energy


def beside_gmin(network: vs.Network, count: int, others: dict[str, Any]) -> pd.DataFrame:
    """Mean cost and time of each program from the same starts. GMIN's start-up is left out."""
    rng = np.random.default_rng(0)
    starts = [network.random_weights(rng) for _ in range(count)]
    start_up = min(gmin(network, starts[0], 1)[1] for _ in range(2))
    rows = [("GMIN", cost, seconds - start_up) for cost, seconds, _ in (gmin(network, w0) for w0 in starts)]
    for name, program in ({"vitalscape": lambda network, w0: vs.minimize(network, w0).cost} | others).items():
        rows += [(name, *timed(program, network, w0)) for w0 in starts]
    by_program = pd.DataFrame(rows, columns=["program", "cost", "seconds"]).groupby("program")
    return by_program.agg(cost=("cost", "mean"), error=("cost", "sem"), seconds=("seconds", "mean"))


def reference(table: str, starts: int = 20) -> Iterator[dict[str, Any]]:
    network = vs.Network(*peers.read_problem(table), hidden=5, penalty=1e-5)
    others = {"SciPy L-BFGS-B": with_scipy} | ({"pele": with_pele} if find_spec("pele") else {})
    for program in (vs.minimize, *others.values()):
        program(network, np.linspace(-1, 1, network.size))
    result = beside_gmin(network, starts, others)
    for name, row in result.sort_values("seconds").iterrows():
        yield {
            "program": name,
            "mean cost": row.cost,
            "+-": row.error,
            "ms": 1e3 * row.seconds,
            "slower by": row.seconds / result.seconds["vitalscape"],
        }


def hopping(table: str) -> Iterator[dict[str, Any]]:
    network = vs.Network(*peers.read_problem(table), hidden=5, penalty=1e-5)
    vs.basin_hop(network, steps=1)
    lands = [timed(vs.basin_hop, network, 1000, seed) for seed in range(10)]
    bottoms = np.array([land.minima.cost.min() for land, _ in lands])

    def steps_to_lowest(seed: int) -> float:
        hops = enumerate(islice(walk(network, seed), 10_000))
        return next((step for step, found in hops if found and found.cost < bottoms.min() + 1e-10), np.inf)

    steps, seconds = np.median([timed(steps_to_lowest, seed) for seed in range(20)], axis=0)
    yield {
        "lowest cost": f"{bottoms.min():.10f}",
        "of 10 seeds": (bottoms < bottoms.min() + 1e-10).sum(),
        "s per 1,000 steps": np.mean([seconds for _, seconds in lands]),
        "median steps to it": steps,
        "median s to it": seconds,
    }


def problem(cohort: Any, names: str, window: str, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """`rows` stays, scaled as in the paper. Past the cohort's size they are drawn again, with 2% noise."""
    parts = prepare(cohort, names.split(), window, "paper")
    X, y = np.vstack([parts.train.X, parts.test.X]), np.append(parts.train.y, parts.test.y)
    if rows <= len(y):
        return X[:rows], y[:rows]
    rng = np.random.default_rng(0)
    drawn = rng.integers(len(y), size=rows)
    return X[drawn] * rng.normal(1, 0.02, (rows, X.shape[1])), y[drawn]


def shapes(source: str) -> Iterator[dict[str, Any]]:
    cohort = vs.load(source)
    for names, window, hidden, rows, penalty, count in SHAPES:
        network = vs.Network(*problem(cohort, names, window, rows), hidden, penalty)
        row = {"inputs": network.X.shape[1], "nodes": hidden, "rows": rows, "penalty": penalty}
        w0 = network.random_weights(np.random.default_rng(0))
        vs.minimize(network, w0, max_evaluations=2)
        found, seconds = timed(vs.minimize, network, w0)
        (_, short, few), (_, long, many) = gmin(network, w0, 1), gmin(network, w0, 15)
        per_gradient = (long - short) / (many - few)
        if per_gradient * found.evaluations > 60:  # over a minute, even with as few gradients as ours
            yield row | {
                "ms": 1e3 * seconds,
                "x GMIN": per_gradient * found.evaluations / seconds,
                "by": "gradient",
            }
            continue
        ours, theirs = beside_gmin(network, count, {}).loc[["vitalscape", "GMIN"]].itertuples()
        yield row | {
            "ms": 1e3 * ours.seconds,
            "x GMIN": theirs.seconds / ours.seconds,
            "by": f"{count} starts",
            "cost": ours.cost,
            "less GMIN's": ours.cost - theirs.cost,
            "+-": np.hypot(ours.error, theirs.error),
        }


def fastest_solver(surface: vs.Quadratic, cost: float, patience: float, repeats: int) -> tuple[str, float]:
    """scikit-learn's quickest way to `cost`, given just the iterations that it needs, within `patience` s."""

    def solve(solver: str, iterations: int) -> np.ndarray:
        alpha = surface.penalty * len(surface.y)
        model = LogisticRegression(
            alpha=alpha, fit_intercept=False, solver=solver, tol=1e-14, max_iter=iterations
        )
        return model.fit(surface.terms(surface.X).T, surface.y).coef_[0]

    best = "none within", patience
    for solver in ["newton-cholesky"] * (surface.size < 6000) + ["newton-cg", "liblinear", "lbfgs"]:
        iterations, seconds = 50 if solver == "lbfgs" else 4, 0.0
        while seconds < best[1] and iterations < 20_000:
            b, seconds = timed(solve, solver, iterations)
            if surface.cost(np.append(-b, b) / 2) < cost + 1e-6:
                seconds = min([seconds] + [timed(solve, solver, iterations)[1] for _ in range(repeats - 1)])
                best = min(best, (solver, seconds), key=lambda each: each[1])
                break
            iterations += 1 if solver == "newton-cholesky" else iterations // 2
    return best


def quadratic(source: str) -> Iterator[dict[str, Any]]:
    cohort = vs.load(source)
    cases = [("WBC", "1", 4000), *(("K GCS Mg HR", "3", rows) for rows in (200, 4000, 300_000))]
    for names, window, rows in [*cases, (TEN, "1", 4000), ("Na GCS HR", "1-8", 4000), (TEN, "1-12", 500)]:
        X, y = problem(cohort, names, window, rows)
        repeats = 7 if X.size < 50_000 else 2
        runs = [timed(lambda X, y: vs.minimize(vs.Quadratic(X, y, 1e-5)), X, y) for _ in range(repeats)]
        seconds = min(seconds for _, seconds in runs)
        solver, theirs = fastest_solver(vs.Quadratic(X, y, 1e-5), runs[0][0].cost, 20 * seconds, repeats)
        yield {
            "inputs": X.shape[1],
            "rows": rows,
            "ms": 1e3 * seconds,
            "solver": solver,
            "slower by": theirs / seconds,
        }


@njit
def multiply_adds(values: np.ndarray, count: int) -> None:
    a, b, c = simd.load(values, 0), simd.load(values, 1), simd.load(values, 2)
    for _ in range(count):
        a, b, c = a * 0.5 + 0.25, b * 0.5 + 0.25, c * 0.5 + 0.25
    simd.store(values, 0, a + b + c)


def kernel(_: str) -> Iterator[dict[str, Any]]:
    def quickest(function: Callable[..., Any], *arguments: Any) -> float:
        return min(timed(function, *arguments)[1] for _ in range(200))

    rng, lanes = np.random.default_rng(0), simd.DEPTH * simd.REGISTER_BYTES // 4
    peak = 3 * lanes * 10**5 / quickest(multiply_adds, np.ones(3 * lanes, np.float32), 10**5)
    for inputs, hidden in (4, 5), (24, 7), (120, 11):
        network = vs.Network(rng.normal(size=(20_000, inputs)), rng.random(20_000) < 0.2, hidden)
        x = 0.3 * network.reduce(network.random_weights(rng))
        seconds = quickest(kernels.evaluate, network.packed, x, x.copy(), False) / 20_000
        # A row costs two for each input weight, seven more for each node, and sixteen for the loss.
        rate = (hidden * (2 * (inputs + 1) + 7) + 16) / seconds
        yield {
            "inputs": inputs,
            "nodes": hidden,
            "ns a row": 1e9 * seconds,
            "peak (G/s)": peak / 1e9,
            "share of it": rate / peak,
        }


if __name__ == "__main__":
    tables = {each.__name__: each for each in (reference, hopping, shapes, quadratic, kernel)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=tables)
    parser.add_argument("data", nargs="?")
    parser.add_argument("--starts", type=int, default=20, help="for the reference table")
    given = parser.parse_args()
    tables["reference"] = partial(reference, starts=given.starts)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        print(
            pd.DataFrame(tables[given.table](given.data)).to_string(index=False, float_format="{:.6g}".format)
        )
