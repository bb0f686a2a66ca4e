"""One fit of a survey, as a row for the ledger. The paper's is made here, and a careful one in `nested`."""

import time
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from vitalscape.errors import VitalscapeError
from vitalscape.fitting.network import Network
from vitalscape.fitting.surface import Model
from vitalscape.landscape.search.hopping import hop
from vitalscape.study import nested
from vitalscape.study.evaluation.metrics import auc_interval, outscoring
from vitalscape.study.features import Dataset, Part
from vitalscape.study.jobs import Job, surface


def fit(data: Dataset, job: Job) -> dict[str, Any]:
    load_kernels()
    started = time.thread_time()
    try:
        row = nested.fit(data, job) if data.protocol.careful else _as_the_paper(data, job)
    except VitalscapeError as error:  # too many inputs, say: the rest of the survey goes on
        row = {"stays": len(data.y), "events": int(data.y.sum()), "skipped": str(error)}
    return row | {"seconds": time.thread_time() - started}


def shortfall(data: Dataset, job: Job) -> str | None:
    """Why a job has too few stays, in its own measurements' names. The ledger knows only their numbers."""
    if data.protocol.careful:
        return nested.shortfall(data, job)
    return data.problem(job.items, job.window, job.split).shortfall


@cache
def load_kernels() -> None:
    """Compile or load them outside any fit's clock, from which the time of a long run is estimated."""
    hop(Network([[0.0], [1.0], [2.0]], [0, 1, 0], hidden=2, penalty=0.01), steps=2)


def _as_the_paper(data: Dataset, job: Job) -> dict[str, Any]:
    """Basin-hop, and keep the minimum with the best test AUC."""
    problem = data.problem(job.items, job.window, job.split)
    train, test, parts = problem.train, problem.test, (problem.train, problem.validation, problem.test)
    row: dict[str, Any] = {
        "stays": sum(len(part.y) for part in parts),
        "events": sum(int(part.y.sum()) for part in parts),
        "coverage": problem.coverage,
        "skipped": problem.shortfall,
    }
    if problem.shortfall:
        return row
    model = surface(job.model, train.X, train.y, job.hidden, job.penalty)
    hops = hop(model, (job.fewest_steps, job.most_steps), job.seed, score=_test_auc(model, test))
    chosen = hops.minima[int(np.argmax(hops.scores))]
    estimate = auc_interval(test.y, model.logit(chosen.weights, test.X), test.patients)
    return row | {
        **dict(zip(["test_auc", "test_low", "test_high"], estimate, strict=True)),
        "cost": chosen.cost,
        "weights": chosen.weights.astype("<f8").tobytes(),
        "lowest_cost": hops.minima[0].cost,
        "lowest_test_auc": hops.scores[0],
        "minima": len(hops.minima),
        "steps": hops.steps,
        "stopped": hops.reason,
    }


def _test_auc(model: Model, test: Part) -> Callable[[np.ndarray], float]:
    """The AUC as a function of the weights. A search asks for it at every step."""
    logit, events = model.logits_of(test.X[np.argsort(-test.y)]), int(test.y.sum())

    def score(weights: np.ndarray) -> float:
        scores = logit(weights)
        return outscoring(scores[:events], scores[events:])

    return score
