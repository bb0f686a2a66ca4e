"""Check what a survey is asked for, and spell it out as jobs."""

import math
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from vitalscape.checks import listed, positive_number, whole_number, whole_numbers
from vitalscape.errors import VitalscapeError, unknown
from vitalscape.study.features import Dataset
from vitalscape.study.inputs import window_hours, window_name
from vitalscape.study.jobs import MODELS, Job

EFFORTS = ("quick", "standard", "full")
USUAL_MODELS = ("network", "quadratic")
PAPER_PENALTY = 1e-5
LIMIT = 500_000  # fits in one request: ten times the paper's whole campaign


def preset(effort: str, job: str) -> dict[str, Any]:
    """How much a `job`, such as "risk", does at an effort. Each job has a file in efforts/."""
    if effort not in EFFORTS:
        raise unknown("effort", effort, EFFORTS)
    return tomllib.loads((Path(__file__).with_name("efforts") / f"{job}.toml").read_text("utf-8"))[effort]


def default_penalty(data: Dataset, model: str) -> float:
    """The paper's; or, under `careful`, a fixed prior on the weights, which counts for less in more rows."""
    if model == "logistic":
        return 1e-6  # as good as none, yet the fit stays finite where an input separates the outcomes
    return 2 / data.training_rows if data.protocol.careful else PAPER_PENALTY


@dataclass(frozen=True)
class Grid:
    """The settings at which each combination is fitted: a job without measurements for each.

    A job's penalty is NaN where the default will do, and is then multiplied by the factor beside it.
    """

    settings: tuple[tuple[Job, float], ...]

    @classmethod
    def of(
        cls,
        *,
        windows: Any,
        hidden: Any,
        models: Any,
        penalty: Any,
        splits: Any,
        steps: Any,
        seed: int,
        hours: int,
        penalty_factor: Any = 1,
    ) -> Grid:
        names = listed(window_name(window_hours(window, hours)) for window in listed(windows))
        for model in listed(models):
            if model not in MODELS:
                raise unknown("model", model, MODELS)
        sizes = whole_numbers("hidden", hidden, 1) if "network" in listed(models) else []
        shapes = [("network", n) for n in sizes] + [
            (name, 0) for name in MODELS[1:] if name in listed(models)
        ]
        penalties = [
            math.nan if each is None else positive_number(each, "penalty") for each in listed(penalty)
        ]
        factors = [positive_number(each, "penalty_factor") for each in listed(penalty_factor)]
        span = whole_numbers("steps", steps, 1)
        if len(span) > 2 or span[0] > span[-1]:
            raise VitalscapeError(f"steps takes a fixed count or (fewest, most), not {steps!r}.")
        search = (span[0], span[-1], whole_number(seed, "seed", 0))
        crossed = product(names, shapes, penalties, factors, whole_numbers("split", splits, 0))
        return cls(
            tuple(
                (Job((), window, model, nodes, weight, split, *search), factor)
                for window, (model, nodes), weight, factor, split in crossed
            )
        )

    def jobs(self, chosen: Iterable[tuple[str, ...]], data: Dataset) -> list[Job]:
        settings = []
        for job, factor in self.settings:
            penalty = job.penalty * factor
            if math.isnan(penalty):
                penalty = float(f"{default_penalty(data, job.model) * factor:.2g}")
            settings.append(job._replace(penalty=penalty))
        return [Job(items, *job[1:]) for items in chosen for job in settings]


def check_size(count: int, limit: int = LIMIT) -> None:
    if count > limit:
        raise VitalscapeError(
            f"That is {count:,} fits, past the limit of {limit:,} a request. Narrow the measurements, "
            "the combination size or the settings, or raise `limit`."
        )
