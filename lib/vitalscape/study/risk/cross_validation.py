"""A risk model judged on every patient, each scored by a fit that never saw them."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from vitalscape.checks import listed, whole_number
from vitalscape.cohort.cohort import Cohort
from vitalscape.cohort.loading import load
from vitalscape.errors import VitalscapeError
from vitalscape.fitting.network import Network
from vitalscape.landscape.search.exploration import explore
from vitalscape.landscape.search.hopping import basin_hop
from vitalscape.parallel import pool
from vitalscape.study.evaluation.evaluation import Evaluation
from vitalscape.study.evaluation.metrics import auc_interval
from vitalscape.study.folds import FOLDS, whole_groups
from vitalscape.study.inputs import stay_column
from vitalscape.study.protocols import deal_folds
from vitalscape.study.risk import choice, selection
from vitalscape.study.risk.case_mix import FACT_UNITS
from vitalscape.study.risk.minima import Minima
from vitalscape.study.risk.model import RiskModel
lazy from vitalscape.study.evaluation.baselines import baseline_risks

SCORES = {"saps": "SAPS-I", "sofa": "SOFA"}
_EXPLAINED = 10_000  # stays, at most, for the analyses that explain a model


def cross_validate(
    model: RiskModel,
    cohort: Cohort,
    folds: str | pd.Series | None = None,
    members: int | None = None,
    scores: str | Iterable[str] | None = None,
) -> CrossValidation:
    """Fit `model` anew without each fold, ranks and calibration included, and score that fold.

    Parameters
    ----------
    model : a `RiskModel`, whose settings are used. It need not be fitted, and is not changed.
    cohort : the stays.
    folds : a column of the stays, such as "site", whose groups are held out whole; or each stay's fold, as
        a Series. By default the patients are dealt into five folds by the model's seed.
    members : networks in each fold's fit, if fewer than the model's will do.
    scores : numeric columns of the stays to compare with, higher meaning worse. By default, SAPS-I and SOFA.

    Examples
    --------
    >>> tested = vs.cross_validate(vs.RiskModel(members=10), vs.load("simulated", size=600))
    >>> vs.plot_roc(tested.evaluation, tested.risk)
    """
    if not isinstance(model, RiskModel):
        raise VitalscapeError("Give a vs.RiskModel first, and then the cohort.")
    cohort, model = load(cohort), copy(model)
    model.members = model.members if members is None else whole_number(members, "members", 10)
    table, y = model.training_table(cohort)
    fold = _folds(cohort, y, folds, model.seed)
    table, y, patient = table.loc[fold.index], y[fold.index], cohort.stays["patient"]
    rivals = _scores(cohort, y, scores)
    fits, risk = {}, pd.Series(np.nan, y.index, name="risk")
    for name in fold.unique():
        held = (fold == name).to_numpy()
        others = cohort.subset(~patient.isin(patient[y.index[held]])) if model.window else cohort
        fits[name] = model.networks(others, table[~held], y[~held])
        risk[held] = fits[name].predict(table[held])
    return CrossValidation(model, cohort, table, y, fold, risk, rivals, fits)


def _folds(cohort: Cohort, y: pd.Series, folds: str | pd.Series | None, seed: int) -> pd.Series:
    patients = cohort.stays["patient"][y.index]
    if isinstance(folds, pd.Series):
        fold = folds.reindex(y.index).dropna()
        if fold.nunique() < 2 or (fold.groupby(patients).nunique() > 1).any():
            raise VitalscapeError(
                "Give at least two folds, indexed by stay, with each patient's stays in one."
            )
        return fold
    if folds:
        return whole_groups(cohort, folds, y.index)
    return pd.Series(deal_folds(y, patients, FOLDS, seed) + 1, y.index)


def _scores(cohort: Cohort, y: pd.Series, names: str | Iterable[str] | None) -> pd.DataFrame:
    found, evaluation = {}, Evaluation(y, cohort.stays["patient"])
    for name in [name for name in SCORES if name in cohort.facts] if names is None else listed(names):
        column = stay_column(cohort, name)[y.index]
        numeric = pd.api.types.is_numeric_dtype(column.infer_objects())
        if numeric and evaluation.within(column.notna()):
            found[SCORES.get(column.name, column.name)] = column.astype(float)
        elif names is not None:
            cause = "is known for too few patients" if numeric else "must be a number"
            raise VitalscapeError(f"The score {column.name!r} {cause}.")
    return pd.DataFrame(found, y.index)


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """Each stay's inputs (`table`), outcome `y`, `fold`, out-of-fold `risk` and clinical `scores`."""

    model: RiskModel
    cohort: Cohort
    table: pd.DataFrame
    y: pd.Series
    fold: pd.Series
    risk: pd.Series
    scores: pd.DataFrame
    fits: dict[object, Minima]

    def __repr__(self) -> str:
        area = auc_interval(self.y, self.risk, self.patients)
        return f"<CrossValidation of {self.model.outcome!r} in {len(self.fits)} folds: AUC {area:.3f}>"

    @cached_property
    def patients(self) -> pd.Series:
        return self.cohort.stays["patient"][self.y.index]

    @cached_property
    def evaluation(self) -> Evaluation:
        """The outcomes, to judge `risk` or any rival by."""
        return Evaluation(self.y, self.patients, seed=self.model.seed)

    def baselines(self, trees: Sequence[int] = (100,), trials: int = 0) -> pd.DataFrame:
        """The out-of-fold risks of `vs.baseline_risks`, from the same inputs and the same patients."""
        parts, workers = list(self._parts()), self.model.workers
        # Each fold copies the inputs, so those of a large cohort take turns.
        folds_at_once, within = (workers, 1) if len(self.y) <= 2 * _EXPLAINED else (1, workers)

        def of_fold(_: None, fold: int) -> pd.DataFrame:
            settings = trees, trials, self.model.seed, within
            return baseline_risks(self.table, self.y, parts[fold], *settings, refit=True)

        with pool(None, folds_at_once) as run:
            return pd.concat(found for _, found in run(of_fold, range(len(parts)))).loc[self.y.index]

    def disagreement(self) -> pd.DataFrame:
        """`RiskModel.disagreement`, out of fold."""
        return pd.concat(fit.spread(self.table[self.fold == name]) for name, fit in self.fits.items())

    @cached_property
    def contributions(self) -> pd.DataFrame:
        """For each stay (of a large cohort, for a sample), the log odds that knowing each input adds."""
        table = self.table.sample(min(len(self.table), _EXPLAINED), random_state=self.model.seed)
        found = [
            selection.contributions(fit, table[self.fold[table.index] == name], self.model.workers)
            for name, fit in self.fits.items()
        ]
        return pd.concat(found).fillna(0)

    def drivers(self) -> pd.DataFrame:
        """The inputs by their mean absolute `shift` of the log odds, with the AUC `lost` without each."""
        stays = self.contributions.index
        evaluation = Evaluation(self.y[stays], self.patients, seed=self.model.seed)
        return selection.importance(self.contributions, self.risk[stays], evaluation)

    def effects(self, most: int = 6) -> pd.DataFrame:
        """The `factor` on the odds at each `level` of the `most` telling measurements, for `plot_effects`."""
        added, units = self.contributions, FACT_UNITS | self.cohort.catalogue["unit"].to_dict()
        return selection.effects(added, self.table.loc[added.index], units, most, self.patients[added.index])

    def panels(self, shortlist: int = 1) -> pd.DataFrame:
        """Backward selection inside each fold, as `vs.backward_selection` does it on one split.

        Row k has the AUC of each fold's own best k inputs, on the patients that the fold held out. It is
        named for the input whose mean rank is k-th, and `folds` counts those that had it among their k.
        """
        seed = self.model.seed

        def select(parts: list[np.ndarray], fold: int) -> pd.DataFrame:
            guides = np.flatnonzero(parts[fold] != "test")
            parts[fold][np.random.default_rng(seed).permutation(guides)[_EXPLAINED:]] = "unused"
            return selection.eliminate(self.table, self.y, parts[fold], shortlist, seed=seed, workers=1)[0]

        with pool(list(self._parts()), self.model.workers) as run:
            tests = [scores for _, scores in sorted(run(select, range(len(self.fits))))]
        rank = pd.DataFrame([pd.Series(range(test.shape[1]), test.columns) for test in tests]).dropna(axis=1)
        rows = {}
        for place, name in enumerate(rank.mean().sort_values(kind="stable").index):
            scores = pd.concat(test.iloc[:, place] for test in tests)[self.y.index]
            rows[name] = auc_interval(self.y, scores, self.patients).named("auc")
            rows[name]["folds"] = int((rank[name] <= place).sum())
        return pd.DataFrame.from_dict(rows, "index").rename_axis("measurement")

    def choices(
        self, names: Iterable[str], inputs: int = 6, hidden: int = 5, searches: int = 600
    ) -> pd.DataFrame:
        """`compare_choices` in the first fold, for a small network on the leading `inputs` of `names`."""
        test, seed = (self.fold == next(iter(self.fits))).to_numpy(), self.model.seed
        X, train = choice.last_values(self.table, names, ~test, inputs), np.flatnonzero(~test)
        train = np.random.default_rng(seed).permutation(train)[:_EXPLAINED]
        network = Network(X[train], self.y.iloc[train], hidden, penalty=1e-4)
        start = basin_hop(network, steps=searches // 3, seed=seed)
        land = explore(network, searches=searches, seed=seed, workers=self.model.workers, start=start)
        evaluation = Evaluation(self.y[test], self.patients, seed=seed)
        return choice.compare_choices(network, land, X[test], evaluation, seed=seed)

    def _parts(self) -> Iterator[np.ndarray]:
        """For each fold, a split in which it is the test, and a fifth of the other patients validate."""
        for name in self.fits:
            held, part = (self.fold == name).to_numpy(), np.full(len(self.y), "test", dtype=object)
            inner = deal_folds(self.y[~held], self.patients[~held], FOLDS, self.model.seed)
            part[~held] = np.where(inner == 0, "validation", "train")
            yield part
