"""Run a design's stages in turn, narrowing the measurements from each to the next."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vitalscape.checks import listed
from vitalscape.cohort.catalogue import BUILT_IN
from vitalscape.cohort.cohort import Cohort
from vitalscape.cohort.loading import load
from vitalscape.errors import VitalscapeError, unknown
from vitalscape.study import choosing
from vitalscape.study.campaign.design import Stage, read_design
from vitalscape.study.choosing import MARGIN, Rule, best_of_each
from vitalscape.study.inputs import Base, measurements_named
from vitalscape.study.jobs import Job
from vitalscape.study.nested import fold_shares
from vitalscape.study.protocols import Protocol
from vitalscape.study.settings import LIMIT, check_size
from vitalscape.study.study import LONG, Study

Combination = tuple[str, ...]
View = dict[str, pd.DataFrame]  # the results of each finished stage, as one set of patients sees them
FOLLOW_UPS = ("repeats", "windows")  # the stages that do not compare combinations
_OPTIONS = ("ledger", "workers", "client", "progress")


class Campaign:
    """A series of surveys on one cohort, each of which narrows the measurements for the next.

    Under "careful" the narrowing is done once on all patients, and again without each test fold. So a
    `test_auc` allows for the narrowing as well as for the final choice.

    Parameters
    ----------
    cohort, protocol, outcome, seed, hours, base, folds, limit
        As for `survey`, and so are the `options`: ledger, workers, client and progress.
    design
        "quick", "standard", "full", or a TOML file of stages.
    measurements, size, windows, hidden
        These replace the design's own. `absent` names those of its measurements that the cohort lacks.
    margin
        The AUC that the recommended panel may give up for being smaller than the best.

    Examples
    --------
    >>> campaign = vs.Campaign(vs.load("simulated"), "quick", size=2)
    >>> vs.plot_pairs(campaign.stage("pairs"))
    >>> campaign.recommended()[["items", "test_auc", "test_low", "test_high"]]
    """

    def __init__(
        self,
        cohort: Cohort,
        design: str | Path = "standard",
        protocol: str | Protocol = "careful",
        outcome: str = "died",
        seed: int = 0,
        hours: int = 48,
        measurements: Sequence[str] | None = None,
        size: int | None = None,
        windows: Sequence[str] | None = None,
        hidden: Sequence[int] | None = None,
        limit: int = LIMIT,
        *,
        base: str | Sequence[str] | None = None,
        folds: str | None = None,
        margin: float = MARGIN,
        **options: Any,
    ) -> None:
        for name in options.keys() - _OPTIONS:
            raise unknown("option", name, _OPTIONS)
        if not isinstance(margin, int | float) or not 0 <= margin <= 0.5:
            raise VitalscapeError(f"margin must be from 0 to 0.5, not {margin!r}.")
        self.cohort, self.outcome, self.hours, self.seed = load(cohort), outcome, hours, seed
        self.design, self.margin = read_design(design).adjusted(size, windows=windows, hidden=hidden), margin
        self.base, self.folds = Base.of(self.cohort, base, outcome).names, folds
        self.absent: list[str] = []
        self._recorded = self.cohort.measurements
        self.measurements = self._candidates(measurements)
        stages = self.design.stages
        self._named = {name: self._spelled(stage, measurements) for name, stage in stages.items()}
        self._grids = {name: stage.grid(self.design.steps, seed, hours) for name, stage in stages.items()}
        check_size(int(self.plan()["fits"].sum()), limit)

        used = {*self.measurements, *(name for each in self._named.values() for c in each for name in c)}
        splits = {seed, *(job.split for grid in self._grids.values() for job, _ in grid.settings)}
        # For follow-up fits on this campaign's outcome and workers: `study_of(cohort, names, protocol)`.
        self.study_of: Callable[..., Study] = partial(Study, **options, outcome=outcome, hours=hours)
        self.study = Study(
            self.cohort, used, protocol, outcome, splits, hours, base=self.base, folds=folds, **options
        )
        self.score, self.careful = self.study.protocol.score, self.study.protocol.careful
        data = self.study.data
        self._shares = fold_shares(data.folds[seed], data.y) if self.careful else np.empty(0)
        self._whole: View = {}
        self._without: list[View] = [{} for _ in self._shares]

    def __repr__(self) -> str:
        return (
            f"<Campaign on {self.cohort.name}: {self.study.protocol.name}, outcome {self.outcome}, "
            f"{len(self.measurements):,} measurements, {len(self._whole)} of {len(self._grids)} stages run>"
        )

    def plan(self) -> pd.DataFrame:
        """The most combinations and fits that each stage can list. Narrowing without each fold adds some."""
        counts: dict[str, int] = {}
        for name, stage in self.design.stages.items():
            pool = min(stage.keep or len(self.measurements), len(self.measurements))
            counts[name] = math.comb(pool, stage.size) if stage.size else 0
            counts[name] += len(self._named[name]) + len(stage.leading) + stage.leader
            counts[name] += counts[stage.after] if stage.same else 0
        rows = [(name, count, count * len(self._grids[name].settings)) for name, count in counts.items()]
        return pd.DataFrame(rows, columns=["stage", "combinations", "fits"])

    def run(self, stages: str | Iterable[str] | None = None, rule: Rule = choosing.best) -> pd.DataFrame:
        """A row for each fit of these stages (by default all), after running those that they follow.

        `test_auc` allows for choosing among these rows: for taking the best, or by another `rule`.
        """
        whole, without = self._results(stages)
        return choosing.net(whole, self._optimism(whole, without, rule)) if self.careful else whole

    def stage(self, name: str) -> pd.DataFrame:
        """The results of one stage; no rows if the design lacks it."""
        return self.run([name] if name in self.design.stages else [])

    def surveyed(self) -> pd.DataFrame:
        """The results of the stages that try all combinations of some size."""
        return self.run([name for name, stage in self.design.stages.items() if stage.size])

    def compared(self) -> pd.DataFrame:
        """The results of the stages that compare combinations: all but "repeats" and "windows"."""
        return self.run(self._comparing(self.design.stages))

    def judged(self) -> pd.DataFrame:
        """The same as `compared`, with a `test_auc` that allows for choosing as `recommended` does."""
        return self.run(self._comparing(self.design.stages), self._smallest)

    def recommended(self) -> pd.DataFrame:
        """The fit to use, as one row; none if every fit was skipped.

        Under "careful" it is the smallest panel within `margin` of the best. Under "paper" it is the best
        well-covered fit of the stages that try all combinations.
        """
        if self.careful:
            return self._smallest(self.judged())
        return best_of_each(self.well_covered(self.surveyed()), self.score).head(1)

    def by_fold(self) -> pd.DataFrame:
        """For each test fold: the panel recommended without it, and that panel's `auc` in it."""
        columns = ["fold", "stays", "events", "items", "measurements", "window", "auc", "auc_low", "auc_high"]
        if not self.careful:
            return pd.DataFrame(columns=columns)
        data, rows = self.study.data, []
        views = self._results(self._comparing(self.design.stages))[1]
        for (fold, cells), view in zip(data.folds[self.seed].tests.items(), views, strict=True):
            y = data.y[data.folds[self.seed].rows_of(cells)]
            for _, fit in self._smallest(view).dropna(subset="test_auc").iterrows():
                rows.append((fold, len(y), y.sum(), *fit[columns[3:6]], *self.study.auc_in(fit, fold)))
        return pd.DataFrame(rows, columns=columns)

    def well_covered(self, results: pd.DataFrame, coverage: float = 0.5) -> pd.DataFrame:
        """The fits that keep this share of the stays, or all if none does.

        Where stays that lack a measurement are dropped, the best scores are otherwise those of small,
        lucky test sets.
        """
        fitted = results.dropna(subset=self.score)
        enough = fitted["stays"] >= coverage * len(self.study.data.y)
        return fitted[enough] if enough.any() else fitted

    def leader(self, results: pd.DataFrame) -> Combination:
        """The best well-covered combination; empty if every fit was skipped."""
        return next(iter(best_of_each(self.well_covered(results), self.score)["measurements"]), ())

    def _smallest(self, fits: pd.DataFrame) -> pd.DataFrame:
        return choosing.smallest(fits, self.margin)

    def _optimism(self, whole: pd.DataFrame, without: list[pd.DataFrame], rule: Rule) -> float:
        honest = choosing.nested_auc(without, self._shares, rule)
        return float(np.fmax(rule(whole)[self.score].max() - honest, 0))

    def _results(self, stages: str | Iterable[str] | None) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
        """These stages' fits as all patients see them, and as they are seen without each test fold."""
        wanted = listed(self.design.stages if stages is None else stages)
        for name in wanted:
            if name not in self.design.stages:
                raise unknown("stage", name, self.design.stages)
        needed = {each for name in wanted for each in (name, *self._needs(name))}
        order = [name for name in self.design.stages if name in needed and name not in self._whole]
        plan = self.plan().set_index("stage").loc[order]
        effort = sum(
            n * self.study.effort(self._jobs(name, [()])) for name, n in plan["combinations"].items()
        )
        with self.study.working(effort):
            if self.study.progress and plan["fits"].sum() >= LONG:
                self._announce(order)
            for name in order:
                self._finish(name)
        nothing = [] if wanted else [self.study.run([]).assign(stage="")]
        whole, *without = (
            pd.concat([*(view[name] for name in wanted), *nothing], ignore_index=True)
            for view in (self._whole, *self._without)
        )
        return whole, without

    def _jobs(self, name: str, chosen: Iterable[Combination]) -> list[Job]:
        return self._grids[name].jobs(chosen, self.study.data)

    def _asked(self, name: str) -> list[list[Job]]:
        """A stage's jobs for all patients, and then without each fold. Other splits have other folds."""
        views = [self._whole if name in FOLLOW_UPS else view for view in self._without]
        whole, *without = (self._jobs(name, self._combinations(name, v)) for v in (self._whole, *views))
        return [whole, *([job for job in jobs if job.split == self.seed] for jobs in without)]

    def _finish(self, name: str) -> None:
        if name in self._whole:
            return
        asked = self._asked(name)
        place = {job: at for at, job in enumerate(listed(job for jobs in asked for job in jobs))}
        results = self.study.run(list(place), name)
        results.insert(0, "stage", name)
        whole, *without = (results.take([place[job] for job in jobs]) for jobs in asked)
        # A follow-up fits only the panels that all patients chose, so each fold's AUC owes that choice.
        choices = self._comparing(self._needs(name)) if self.careful and name in FOLLOW_UPS else []
        owed = self._optimism(*self._results(choices), self._smallest) if choices else 0
        for fold, fits in enumerate(without):
            seen = choosing.without_fold(fits, fold)
            self._without[fold][name] = seen.assign(test_auc=seen["test_auc"] - owed)
        self._whole[name] = whole

    def _announce(self, order: list[str]) -> None:
        """Stages that wait on unfinished ones are timed on the best guess at their combinations."""
        missing, counted = [], set[str]()
        for name in order:
            todo = self.study.missing({job for jobs in self._asked(name) for job in jobs})
            if todo:
                missing.append([job for key, job in todo.items() if key not in counted])
                counted |= todo.keys()
            elif set(self._needs(name)) <= set(self._whole):
                self._finish(name)
        if len(counted) >= LONG:
            self.study.announce(len(counted), sum(map(self.study.estimate, missing)))

    @staticmethod
    def _comparing(names: Iterable[str]) -> list[str]:
        return [name for name in names if name not in FOLLOW_UPS]

    def _lineage(self, name: str) -> list[str]:
        """A stage, the one that it follows, and so on."""
        return [name, *self._lineage(self.design.stages[name].after)] if name else []

    def _needs(self, name: str) -> list[str]:
        """The stages whose results decide this one's combinations, in the design's order."""
        order, lineage = list(self.design.stages), self._lineage(name)
        needed = set(lineage[1:])
        for each in lineage if self.careful else ():
            if self.design.stages[each].leader:
                needed.update(self._comparing(order[: order.index(each)]))
        return [each for each in order if each in needed]

    def _combinations(self, name: str, view: View) -> list[Combination]:
        stage = self.design.stages[name]
        ranking = self._ranking(stage, view)
        chosen = self._combinations(stage.after, view) if stage.same else []
        chosen += self._named[name] + [tuple(ranking[:n]) for n in stage.leading if n <= len(ranking)]
        if stage.size:
            chosen += combinations(ranking[: stage.keep or None], stage.size)
        if stage.leader and (earlier := [view[each] for each in self._needs(name) if each in view]):
            fits = pd.concat(earlier, ignore_index=True)
            chosen.append(self.leader(self._smallest(fits) if self.careful else fits))
        elif stage.leader:
            chosen.append(tuple(ranking[:1]))
        # One spelling for each set of measurements, so that stages can be compared by name.
        return listed(tuple(sorted(set(each), key=str.lower)) for each in chosen if each)

    def _ranking(self, stage: Stage, view: View) -> list[str]:
        """Measurements by the best combination that holds them; the stage before breaks ties."""
        if not (earlier := [view[name] for name in self._lineage(stage.after) if name in view]):
            return self.measurements
        ranking: list[str] = []
        for results in reversed(earlier):
            place, found = {name: at for at, name in enumerate(ranking)}, dict[str, None]()
            results = results[["measurements", "stays", self.score]].dropna()
            for fits in (self.well_covered(results, stage.coverage), results):
                for items in fits.sort_values(self.score, ascending=False, kind="stable")["measurements"]:
                    if new := [name for name in items if name not in found]:
                        found |= dict.fromkeys(sorted(new, key=lambda name: place.get(name, math.inf)))
            ranking = listed([*found, *ranking])
        return ranking

    def _candidates(self, asked: Sequence[str] | None) -> list[str]:
        """The measurements asked for; or else the design's, and the cohort's own uncatalogued ones.

        A derived measurement needs two others, so it would blur a panel's size: it takes part if named.
        """
        if asked:
            return listed(self._present(measurements_named(self.cohort, asked)))
        if not self.design.measurements:
            kinds = self.cohort.catalogue["kind"]
            return self._present(name for name in self._recorded if kinds.get(name) != "derived")
        catalogued = set(pd.read_csv(BUILT_IN, keep_default_na=False)["name"])
        own = [name for name in self._recorded if name not in catalogued]
        return listed(self._present([*self.design.measurements, *own]))

    def _present(self, names: Iterable[str]) -> list[str]:
        """Those of `names` that the cohort has, outside the base. Any that it lacks are noted in `absent`."""
        spelled = [name if name in self._recorded else self.cohort.resolve(name) for name in names]
        self.absent = listed([*self.absent, *(name for name in spelled if name not in self._recorded)])
        return [name for name in spelled if name in self._recorded and name not in self.base]

    def _spelled(self, stage: Stage, only: Sequence[str] | None) -> list[Combination]:
        """A stage's own list of combinations, without the measurements that are absent or not asked for."""
        found = (
            {n for n in self._present(names) if not only or n in self.measurements}
            for names in stage.combinations
        )
        return listed(tuple(sorted(each)) for each in found if each)
