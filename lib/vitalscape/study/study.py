"""Run fits on all cores, computing only what the ledger lacks."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd
from tqdm import tqdm

from vitalscape.cohort.cohort import Cohort
from vitalscape.parallel import Run, capacity, pool
from vitalscape.study import nested
from vitalscape.study.evaluation.metrics import Estimate, auc_difference, auc_interval
from vitalscape.study.features import FEWEST, Dataset, Part
from vitalscape.study.fits import fit, load_kernels, shortfall
from vitalscape.study.jobs import STEPS_A_ROUND, Job, surface
from vitalscape.study.ledger import RESULTS, WORKINGS, Ledger
from vitalscape.study.protocols import Protocol

LONG = 1000  # missing fits from which a run first estimates its time
MANY_STEPS = 4000  # basin-hopping steps from which worker processes repay their start
UNKNOWN = Estimate(np.nan, np.nan, np.nan)
_LEADING = ["items", "size", "window", "model", "hidden", "penalty", "split"]
_TRAILING = ["fewest_steps", "most_steps", "seed", "measurements"]
_NUMBERS = {name: kind for name, kind in Job.__annotations__.items() if kind in (int, float)}


class Study:
    """A cohort under one protocol, with the ledger and the workers that its fits use."""

    def __init__(
        self,
        cohort: Cohort,
        measurements: Iterable[str],
        protocol: str | Protocol = "careful",
        outcome: str = "died",
        splits: Iterable[int] | pd.Series = (0,),
        hours: int = 48,
        *,
        base: str | Iterable[str] | None = None,
        folds: str | None = None,
        ledger: str | Path | None = None,
        workers: int | None = None,
        client: Any = None,
        progress: bool = True,
    ) -> None:
        self.data = Dataset(cohort, measurements, protocol, outcome, splits, hours, base, folds)
        self.protocol, self.ledger = self.data.protocol, Ledger(ledger)
        self.workers, self.client, self.progress = workers, client, progress
        self._pool: Callable[[], Run] | None = None
        self._cohort = cohort.name
        self._about = {
            "outcome": outcome,
            "hours": hours,
            "protocol": self.protocol.name,
            "base": self.data.base.names,
            "folds": folds or "",
        }

    def missing(self, jobs: Iterable[Job]) -> dict[str, Job]:
        """The jobs that the ledger lacks, by key, so that identical ones count once."""
        keyed = {job.key(self.data): job for job in jobs}
        # Jobs that share scaled inputs follow one another. Otherwise the order is that of hashes, which mixes
        # slow jobs with quick ones and keeps the progress bar honest.
        order = sorted(
            keyed, key=lambda key: (crc32(f"{keyed[key].window} {keyed[key].split}".encode()), key)
        )
        return {key: keyed[key] for key in order if key not in self.ledger}

    def run(self, jobs: Sequence[Job], title: str = "survey") -> pd.DataFrame:
        """A row for each job, in order. Careful fits still hold their workings: see `choosing.net`."""
        self._compute(self.missing(jobs), title)
        workings = [name for name in WORKINGS if self.data.base.names or "gain" not in name]
        columns = [*RESULTS, *(workings if self.protocol.careful else [])]
        results = self.ledger.results((job.key(self.data) for job in jobs), columns)
        for at, reason in results["skipped"].dropna().items():
            results.loc[at, "skipped"] = shortfall(self.data, jobs[at]) or reason
        if self.is_nested:
            results["test_auc"] = results["validation_auc"]
        asked = pd.DataFrame([_described(job) for job in jobs], columns=[*_LEADING, *_TRAILING])
        asked = asked.astype(_NUMBERS | {"size": int})  # also when there are no jobs
        about = pd.DataFrame({name: [value] * len(jobs) for name, value in self._about.items()})
        return pd.concat([asked[_LEADING], results, asked[_TRAILING], about], axis=1)

    @property
    def is_nested(self) -> bool:
        return any(folds.is_nested for folds in self.data.folds.values())

    def estimate(self, jobs: Iterable[Job], trials: int = 8) -> float:
        """CPU seconds for the missing jobs, from a few of them, which are run now and kept."""
        todo = sorted(self.missing(jobs).items(), key=lambda pair: pair[1].weights)
        if not todo:
            return 0.0
        # Large models take most of the time, so the trials are spaced evenly in the total of weights.
        sizes = np.array([job.weights for _, job in todo])
        picks = np.searchsorted(np.cumsum(sizes), (np.arange(trials) + 0.5) / trials * sizes.sum())
        self._compute(dict(todo[i] for i in picks), "timing a few fits")
        seconds = self.ledger.results([todo[i][0] for i in picks], ["seconds"])["seconds"]
        return float(sizes.sum() * np.mean(seconds / sizes[picks]))

    def announce(self, fits: int, cpu_seconds: float) -> None:
        width = capacity(self.workers, self.client)
        minutes = math.ceil(cpu_seconds / width / 60)
        cores = "1 core" if width == 1 else f"{width} cores"
        tqdm.write(
            f"{fits:,} fits to do: roughly {minutes:,} min on {cores}. "
            "It is safe to interrupt; a rerun goes on from there.",
            file=sys.stderr,
        )

    @staticmethod
    def jobs_of(results: pd.DataFrame) -> list[Job]:
        """The job behind each row of results."""
        return [Job(*row) for row in results[list(Job._fields)].astype(_NUMBERS).itertuples(index=False)]

    def scored(self, row: pd.Series) -> nested.Scored:
        return nested.scored(self.data, *self.jobs_of(row.to_frame().T))

    def auc_in(self, row: pd.Series, fold: str) -> Estimate:
        """A careful row's AUC in one test fold."""
        (job,), data = self.jobs_of(row.to_frame().T), self.data
        rows = data.folds[job.split].rows_of(data.folds[job.split].tests[fold])
        return auc_interval(data.y[rows], nested.fitted(data, job).out_of_fold()[rows], data.patients[rows])

    def test_scores(self, row: pd.Series) -> tuple[Part, np.ndarray]:
        """The test stays of a row under the paper's protocol, and their log odds by its stored weights."""
        (job,) = self.jobs_of(row.to_frame().T)
        problem = self.data.problem(job.items, job.window, job.split)
        model = surface(job.model, problem.train.X, problem.train.y, job.hidden, job.penalty)
        return problem.test, model.logit(self.ledger.weights(job.key(self.data)), problem.test.X)

    def paired(self, row: pd.Series, other: pd.Series) -> Estimate:
        """How far one fit's AUC exceeds another's, on the test stays that both have; NaN on too few."""
        if self.protocol.careful:
            return self.scored(row).minus(self.scored(other)).estimate()
        (test, scores), (other_test, other_scores) = self.test_scores(row), self.test_scores(other)
        _, mine, theirs = np.intersect1d(test.stays, other_test.stays, return_indices=True)
        if np.bincount(test.y[mine], minlength=2).min() < FEWEST:
            return UNKNOWN
        return auc_difference(test.y[mine], scores[mine], other_scores[theirs], test.patients[mine])

    def effort(self, jobs: Iterable[Job]) -> int:
        """About how many basin-hopping steps' time these jobs take, at least."""
        if self.protocol.careful:
            return sum(STEPS_A_ROUND * job.rounds for job in jobs)
        return sum(job.fewest_steps for job in jobs if job.hidden)

    @contextmanager
    def working(self, effort: int) -> Iterator[Callable[[], Run]]:
        """Share one pool, opened on first need, among the runs inside, so that the data travel once."""
        if self._pool:
            yield self._pool
            return
        with ExitStack() as stack:
            stack.callback(setattr, self, "_pool", None)

            def opened() -> Run:
                if not self.client:
                    load_kernels()  # compiled here once, rather than by every process
                return stack.enter_context(pool(self.data, self.workers, self.client, effort >= MANY_STEPS))

            self._pool = cache(opened)
            yield self._pool

    def _compute(self, todo: dict[str, Job], title: str) -> None:
        if not todo:
            return
        # Asked again as each job is drawn, since another notebook may be filling the same ledger.
        jobs = (job for key, job in todo.items() if key not in self.ledger)
        look = {"unit": "fit", "smoothing": 0, "delay": 1, "leave": False, "disable": not self.progress}
        about = self._about | {"cohort": self._cohort, "base": ", ".join(self.data.base.names)}
        with self.working(self.effort(todo.values())) as opened:
            done = tqdm(opened()(fit, jobs), title, len(todo), **look)
            self.ledger.fill(
                {"key": job.key(self.data), **about, **_described(job), **row} for job, row in done
            )


def _described(job: Job) -> dict[str, Any]:
    return {"items": " ".join(job.measurements), "size": len(job.measurements), **job._asdict()}
