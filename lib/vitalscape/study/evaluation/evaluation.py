"""Judge any model's probabilities as a clinical reviewer would. Death and deterioration share all of it."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from vitalscape.checks import listed, whole_number
from vitalscape.errors import VitalscapeError, unknown
from vitalscape.privacy import SMALLEST_GROUP
from vitalscape.study.evaluation import curves
from vitalscape.study.evaluation.calibration import slopes
from vitalscape.study.evaluation.metrics import Bootstrap, estimates
from vitalscape.study.evaluation.rows import numbers, paired

# Each measure is the first cell's share of the two.
MEASURES = {
    "sensitivity": ("true positive", "false negative"),
    "specificity": ("true negative", "false positive"),
    "positive predictive value": ("true positive", "false positive"),
    "negative predictive value": ("true negative", "false negative"),
}
type Threshold = float | pd.Series  # one for all, or each row's own
AGE_BANDS = {0: "under 50", 50: "50 to 64", 65: "65 to 79", 80: "80 or over"}


def choose_threshold(y: ArrayLike, risk: ArrayLike) -> float:
    """The threshold, in steps of 0.005, with the highest sensitivity + specificity on validation data."""
    return Evaluation(y, np.arange(np.size(y))).choose_threshold(risk)


class Evaluation:
    """The outcomes of held-out rows, against which any risks can be judged.

    Results are plain numbers. Each `x` comes with `x_low` and `x_high`, its 95% interval from resampling
    whole patients. An alert is raised when the risk is above the threshold. `curves`, `reliability` and
    `histogram` are for figures: they step by groups of at least 11 patients, from rounded counts, except
    within `with vs.exact_counts():`.

    Parameters
    ----------
    y : 1 for each row with the outcome, and 0 for each without.
    patients : the patient behind each row. Like the risks that the methods take, a Series is matched to
        `y` by its index, and may have further rows. An array is matched by position.
    resamples, seed : how often the patients are drawn again, and which draws are made.

    Examples
    --------
    >>> cohort = vs.load("simulated", size=600)
    >>> evaluation = vs.Evaluation(cohort.outcome("died"), cohort.stays["patient"])
    >>> evaluation.compare(cohort.stays["age"])[["auroc", "auroc_low", "auroc_high"]]
    """

    def __init__(self, y: ArrayLike, patients: ArrayLike, resamples: int = 1000, seed: int = 0) -> None:
        self.index = next((each.index for each in (y, patients) if isinstance(each, pd.Series)), None)
        outcomes = numbers(y, "outcomes")
        if set(outcomes) != {0, 1}:
            raise VitalscapeError(
                "An evaluation needs a 0 or 1 for each row, none missing, and both outcomes."
            )
        self.event = outcomes == 1
        self.patients = np.asarray(self.paired(patients, "patients"))
        if self.patients.ndim > 1 or pd.isna(self.patients).any():
            raise VitalscapeError("An evaluation needs one patient for each row, with none missing.")
        self.resamples, self.seed = whole_number(resamples, "resamples", 1), whole_number(seed, "seed", 0)

    def __repr__(self) -> str:
        return f"<Evaluation: {len(self.event):,} rows of {len(pd.unique(self.patients)):,} patients>"

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(self.patients, self.resamples, self.seed)

    def paired(self, values: Any, what: str = "values") -> Any:
        """`values` in the order of the outcomes. `what` names them in an error."""
        return paired(values, self.index, len(self.event), what)

    def aligned(self, values: ArrayLike, what: str = "scores") -> np.ndarray:
        """One column of numbers in the order of the outcomes."""
        return numbers(self.paired(values, what), what)

    def columns(self, scores: Any) -> dict[Any, np.ndarray]:
        """One score, or a DataFrame or dictionary of several, by name and in the order of the outcomes."""
        if not isinstance(scores, pd.DataFrame | dict):
            scores = {getattr(scores, "name", None) or "risk": scores}
        return {name: self.aligned(score) for name, score in scores.items()}

    def headcount(self, rows: ArrayLike) -> int:
        """The number of patients behind the chosen rows."""
        return len(pd.unique(self.patients[self._chosen(rows)]))

    def within(self, rows: ArrayLike) -> Evaluation | None:
        """The evaluation of the chosen rows, or None if they have too few patients with either outcome."""
        rows = self._chosen(rows)
        if min(self.headcount(rows & self.event), self.headcount(rows & ~self.event)) < SMALLEST_GROUP:
            return None
        y = self.event[rows] if self.index is None else pd.Series(self.event, self.index)[rows]
        return Evaluation(y, self.patients[rows], self.resamples, self.seed)

    def compare(self, scores: Any) -> pd.DataFrame:
        """A row for each score: `auroc`, `auprc`, the first score's paired `lead` over it, and `brier`.

        `scores` is one score, or a DataFrame of several. One that is missing for some rows is compared on
        the other `rows`, whose share is its `coverage`. One that is no probability, such as SAPS-I, has no
        Brier score.
        """
        rows: dict[Any, dict[str, float]] = {}
        scores = self.columns(scores)
        if not scores:
            raise VitalscapeError("There is no score to compare.")
        first, first_auc = next(iter(scores.values())), None
        for name, score in scores.items():
            known = ~np.isnan(score + first * 0)
            if scored := self if known.all() else self.within(known):
                score, bootstrap, event = score[known], scored.bootstrap, scored.event
                roc, precision = bootstrap.areas(event, score)
                first_auc = roc if first_auc is None else first_auc
                ahead = first_auc if (known == ~np.isnan(first)).all() else bootstrap.auc(event, first[known])
                brier = np.mean((score - event) ** 2) if 0 <= score.min() <= score.max() <= 1 else np.nan
                found = estimates(
                    {"auroc": roc, "auprc": precision, "lead": ahead - roc if rows else roc * np.nan}
                )
                rows[name] = found | {"brier": brier, "rows": known.sum(), "coverage": known.mean()}
        if not rows:
            raise VitalscapeError("The first score is known for too few patients to be judged.")
        return pd.DataFrame.from_dict(rows, "index").rename_axis("model")

    def choose_threshold(self, risk: ArrayLike) -> float:
        """The threshold, in steps of 0.005, with the highest sensitivity + specificity on these rows."""
        return _best_threshold(self.event, self._risk(risk))

    def cross_thresholds(self, risk: ArrayLike, folds: ArrayLike) -> pd.Series:
        """For cross-validated risks: each row's own threshold, as chosen on the rows of the other `folds`."""
        risk, fold = self._risk(risk), pd.factorize(np.asarray(self.paired(folds, "folds")))[0]
        others = [fold != number for number in range(fold.max() + 1)]
        if fold.min() < 0 or any(len(set(self.event[rows])) < 2 for rows in others):
            raise VitalscapeError("Each row needs a fold, and both outcomes must occur outside each fold.")
        chosen = np.array([_best_threshold(self.event[rows], risk[rows]) for rows in others])
        return pd.Series(chosen[fold], self.index, name="threshold")

    def alarms(self, risk: ArrayLike, threshold: Threshold) -> np.ndarray:
        """Whether each row raises an alert."""
        return self._risk(risk) > self._threshold(threshold)

    def confusion(self, risk: ArrayLike, threshold: Threshold = 0.5) -> pd.Series:
        """The number of rows in each cell: `true positive`, `false negative` and so on."""
        return pd.Series({name: rows.sum() for name, rows in self._cells(risk, threshold).items()})

    def measures(self, risk: ArrayLike, threshold: Threshold = 0.5) -> pd.Series:
        """`sensitivity`, `specificity`, `positive predictive value` and `negative predictive value`."""
        cells = self._cells(risk, threshold)
        found: dict[str, float] = {}
        for name, (right, wrong) in MEASURES.items():
            found |= self.bootstrap.share(cells[right], cells[right] | cells[wrong]).named(name)
        return pd.Series(found)

    def alerts(self, risk: ArrayLike, thresholds: Threshold | Iterable[Threshold] = 0.5) -> pd.DataFrame:
        """`confusion` and `measures` together, by threshold, and the number of patients behind each cell.

        The thresholds of `cross_thresholds` stand under their median.
        """
        levels: Any = list(thresholds) if isinstance(thresholds, list | tuple | np.ndarray) else [thresholds]
        rows = [
            {**self.confusion(risk, level), **self.measures(risk, level)}
            | {f"{name}_patients": self.headcount(cell) for name, cell in self._cells(risk, level).items()}
            for level in levels
        ]
        return pd.DataFrame(rows, pd.Index([np.median(self._threshold(t)) for t in levels], name="threshold"))

    def calibration(self, risk: ArrayLike) -> pd.Series:
        """The `slope` of the outcome on the predicted log odds, `observed / expected` events, and `brier`."""
        risk = self._risk(risk)
        draws = {
            "slope": slopes(self.event, risk, self.bootstrap),
            "observed / expected": self.bootstrap.ratio(self.event, risk),
            "brier": self.bootstrap.ratio((risk - self.event) ** 2, np.ones(len(risk))),
        }
        return pd.Series(estimates(draws))

    def reliability(self, risk: ArrayLike) -> pd.DataFrame:
        """Mean `predicted` against `observed` risk, in up to ten bins with about as many events in each."""
        return curves.reliability(self._risk(risk), self.event, self.patients, self.bootstrap)

    def curves(self, score: ArrayLike) -> pd.DataFrame:
        """The `sensitivity`, `false_positive_rate` and `precision` at up to 100 thresholds."""
        return curves.steps(self.aligned(score), self.event, self.patients)

    def histogram(self, risk: ArrayLike, rows: ArrayLike) -> pd.DataFrame:
        """The `density` of risk among the chosen `rows`, in bins from `start` to `end`; none if too few."""
        rows = self._chosen(rows)
        return curves.histogram(self._risk(risk)[rows], self.patients[rows])

    def net_benefit(self, risk: ArrayLike, thresholds: ArrayLike | None = None) -> pd.DataFrame:
        """True less weighted false positives per row, for the `model` and for alerting on `everyone`.

        A threshold t says that a false alarm costs t / (1 - t) of a missed event (Vickers & Elkin 2006).
        It is exact at the `thresholds` that are given. By default they are those of `curves`.
        """
        risk = self._risk(risk)
        if thresholds is not None:
            levels = _thresholds(listed(thresholds))
            true, false = _alarm_rates(self.event, risk, levels)
            return curves.benefit(true, false, self.event.mean(), levels)
        points = self.curves(risk).loc[lambda each: each.index < 1].iloc[::-1]
        true, false, precision = points.to_numpy().T
        return curves.benefit(
            true, false, precision[0] if len(points) else np.nan, points.index.to_numpy().clip(0)
        )

    def net_gain(self, risk: ArrayLike, thresholds: ArrayLike) -> pd.DataFrame:
        """By threshold, the `gain` in net benefit over the better of alerting on everyone and on no one."""
        found, rows = {}, self.bootstrap.total(np.ones(len(self.event)))
        for level in _thresholds(listed(thresholds)):
            worth = np.where(self.event, 1, -level / (1 - level))
            model, everyone = (
                self.bootstrap.total(worth * on) / rows for on in (self.alarms(risk, level), 1)
            )
            found[level] = estimates({"gain": model - np.maximum(everyone, 0)})
        return pd.DataFrame.from_dict(found, "index").rename_axis("threshold")

    def by_group(
        self,
        risk: ArrayLike,
        facts: pd.DataFrame,
        threshold: Threshold = 0.5,
        by: str | Iterable[str] | None = None,
    ) -> pd.DataFrame:
        """Results for each value of the columns `by` of `facts`: by default sex, age band and unit.

        A group with too few patients of either outcome is left out, and so is one that holds every row.
        """
        if not isinstance(facts, pd.DataFrame):
            raise VitalscapeError("Give the facts as a DataFrame, such as cohort.stays.")
        risk, levels, found = self._risk(risk), self._threshold(threshold), {}
        for fact in [name for name in ("sex", "age", "unit") if name in facts] if by is None else listed(by):
            if fact not in facts:
                raise unknown("column", fact, map(str, facts))
            values = self.paired(facts[fact], "facts")
            if fact == "age":
                values = pd.cut(
                    values.astype(float), [*AGE_BANDS, np.inf], right=False, labels=list(AGE_BANDS.values())
                )
            codes, names = pd.factorize(values, sort=True)
            sizes = np.bincount(codes + 1)[1:]
            for code in np.flatnonzero((sizes >= 2 * SMALLEST_GROUP) & (sizes < len(codes))):
                if group := self.within(rows := codes == code):
                    found[f"{fact}: {names[code]}"] = group._summary(risk[rows], levels[rows])
        return pd.DataFrame.from_dict(found, "index").rename_axis("group")

    def _summary(self, risk: np.ndarray, thresholds: np.ndarray) -> dict[str, float]:
        draws = {
            "auroc": self.bootstrap.auc(self.event, risk),
            "observed / expected": self.bootstrap.ratio(self.event, risk),
        }
        alerts = self.alerts(risk, pd.Series(thresholds, self.index)).to_dict("records")[0]
        return {"patients": len(pd.unique(self.patients)), **estimates(draws), **alerts}

    def _risk(self, risk: ArrayLike) -> np.ndarray:
        risk = self.aligned(risk, "risks")
        if not ((risk >= 0) & (risk <= 1)).all():
            raise VitalscapeError(
                "Give a probability from 0 to 1 for each row. If some have none, leave them out of the "
                "outcomes too, as y.loc[risk.dropna().index] does."
            )
        return risk

    def _threshold(self, threshold: Threshold) -> np.ndarray:
        """Each row's threshold."""
        if isinstance(threshold, pd.Series):
            return _thresholds(self.aligned(threshold, "thresholds"))
        return _thresholds([threshold]).repeat(len(self.event))

    def _chosen(self, rows: ArrayLike) -> np.ndarray:
        rows = self.aligned(rows, "chosen rows")
        if not np.isin(rows, (0, 1)).all():
            raise VitalscapeError("Choose rows by True or False for each.")
        return rows == 1

    def _cells(self, risk: ArrayLike, threshold: Threshold) -> dict[str, np.ndarray]:
        alarm, event = self.alarms(risk, threshold), self.event
        return {
            "true positive": alarm & event,
            "false negative": ~alarm & event,
            "false positive": alarm & ~event,
            "true negative": ~alarm & ~event,
        }


def _thresholds(values: Any) -> np.ndarray:
    for value in np.unique(values) if isinstance(values, np.ndarray) else values or [None]:
        if isinstance(value, bool) or not isinstance(value, int | float | np.number) or not 0 <= value < 1:
            raise VitalscapeError("A threshold is one risk from 0 to below 1: write 20% as 0.2.")
    return np.array(values, dtype=float)


def _best_threshold(event: np.ndarray, risk: np.ndarray) -> float:
    thresholds = np.arange(1, 200) / 200
    true, false = _alarm_rates(event, risk, thresholds)
    best = np.flatnonzero(true - false == (true - false).max())
    return float(thresholds[best[len(best) // 2]])


def _alarm_rates(event: np.ndarray, score: np.ndarray, thresholds: np.ndarray) -> list[np.ndarray]:
    """The shares of events, and of the other rows, that score above each threshold."""
    return [
        1 - np.sort(score[rows]).searchsorted(thresholds, "right") / rows.sum() for rows in (event, ~event)
    ]
