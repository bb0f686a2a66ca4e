"""The area under the ROC curve, and intervals that treat the patient, not the row, as the unit of chance.

`y` is 1 (or True) for the event. A higher score means a higher risk; only its order matters here.
"""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from vitalscape.errors import VitalscapeError
from vitalscape.fitting.compiling import compiled

Z95 = 1.959964


class Estimate(NamedTuple):
    """A value with its 95% interval. `f"{estimate:.3f}"` reads "0.812 (0.790 to 0.833)"."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, draws: np.ndarray) -> Estimate:
        """From a `Bootstrap` statistic, or from a difference of two, which makes a paired comparison."""
        defined = draws[1:][np.isfinite(draws[1:])]
        low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
        return cls(float(draws[0]), float(low), float(high))

    @classmethod
    def of_auc(cls, value: Any, error: Any) -> Estimate:
        """From an AUC and its standard error, or arrays of them. The logit scale keeps it inside 0 to 1."""
        spread = np.exp(np.minimum(Z95 * error / np.maximum(value * (1 - value), 1e-12), 700))
        return cls(value, value / (value + (1 - value) * spread), value / (value + (1 - value) / spread))

    @classmethod
    def of_share(cls, value: float, size: float) -> Estimate:
        """A share of `size` independent rows, with Wilson's interval."""
        pull = Z95**2 / size
        middle, half = (
            (value + pull / 2) / (1 + pull),
            np.sqrt(pull * value * (1 - value) + pull**2 / 4) / (1 + pull),
        )
        return cls(
            float(value), float(np.clip(middle - half, 0, value)), float(np.clip(middle + half, value, 1))
        )

    @classmethod
    def at(cls, row: Any, name: str) -> Estimate:
        """From the three entries of a result's row, such as `auc`, `auc_low` and `auc_high`."""
        return cls(row[name], row[f"{name}_low"], row[f"{name}_high"])

    def named(self, name: str) -> dict[str, float]:
        """The three entries of a result's row: the inverse of `at`."""
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}

    def covers(self, value: float) -> bool:
        return self.low <= value <= self.high

    def __format__(self, spec: str) -> str:
        if np.isnan(self.value):
            return "–"
        spec = re.sub(r"^([+ -]?)z?", r"\1z", spec or ".3f")  # z keeps a minus sign off a rounded zero
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


def estimates(draws: dict[str, np.ndarray]) -> dict[str, float]:
    """`Bootstrap` statistics, by name, as the entries of a result's row."""
    return {key: value for name in draws for key, value in Estimate.of(draws[name]).named(name).items()}


def auc(y: ArrayLike, scores: ArrayLike) -> Any:
    """The chance that an event outscores a non-event, ties counting half; one per column for a matrix."""
    event, scores = _checked(y, scores)
    if scores.ndim == 2:
        return np.array([auc(event, column) for column in scores.T])
    return outscoring(scores[event], scores[~event])


def outscoring(events: np.ndarray, others: np.ndarray) -> float:
    """`auc` without its checks, from the scores of the events and of the others."""
    return float(_ranks_among(np.sort(events), np.sort(others)).sum() / (len(events) * len(others)))


def auc_influence(y: ArrayLike, scores: ArrayLike) -> tuple[float, np.ndarray]:
    """The AUC, and each row's influence on it. The squares of these add up to DeLong's variance."""
    event, scores = _checked(y, scores)
    order = np.argsort(scores)
    events, others = order[event[order]], order[~event[order]]
    above = _ranks_among(scores[events], scores[others]) / len(others)
    below = 1 - _ranks_among(scores[others], scores[events]) / len(events)
    value, influence = float(above.mean()), np.empty(len(event))
    influence[events] = (above - value) / np.sqrt(len(above) * max(len(above) - 1, 1))
    influence[others] = (below - value) / np.sqrt(len(below) * max(len(below) - 1, 1))
    return value, influence


def auc_interval(y: ArrayLike, scores: ArrayLike, patients: ArrayLike | None = None) -> Estimate:
    """The AUC with an interval that needs no resampling, and so is cheap enough for every fit of a survey.

    The variance is DeLong's, summed within `patients` if they have several rows (Obuchowski 1997).
    """
    value, influence = auc_influence(y, scores)
    if patients is not None:
        influence = np.bincount(np.unique(np.asarray(patients), return_inverse=True)[1], influence)
    return Estimate(*map(float, Estimate.of_auc(value, np.sqrt(np.sum(influence**2)))))


def auc_difference(
    y: ArrayLike, scores: ArrayLike, other: ArrayLike, patients: ArrayLike | None = None, seed: int = 0
) -> Estimate:
    """How far `scores` beats `other` on the same rows, over the same resampled patients."""
    bootstrap = Bootstrap(np.arange(np.size(y)) if patients is None else patients, seed=seed)
    return Estimate.of(bootstrap.auc(y, scores) - bootstrap.auc(y, other))


class Bootstrap:
    """Patients drawn with replacement, each with all of their rows. `patients` names each row's patient.

    Every statistic is an array: first its value on the sample itself, then on each resample (NaN where
    it is undefined). All share the same resamples, so their differences are paired. See `Estimate.of`.
    """

    def __init__(self, patients: ArrayLike, resamples: int = 1000, seed: int = 0) -> None:
        distinct, self._patient = np.unique(np.asarray(patients), return_inverse=True)
        rng, size = np.random.default_rng(seed), len(distinct)
        self._counts = np.ones((size, 1 + resamples), dtype=np.uint8)
        for draw in range(1, 1 + resamples):
            self._counts[:, draw] = np.bincount(rng.integers(size, size=size), minlength=size)

    def total(self, values: ArrayLike) -> np.ndarray:
        """The sum over rows."""
        by_patient = np.bincount(self._patient, np.asarray(values, dtype=float))
        return np.einsum("p,pd->d", by_patient, self._counts)

    def ratio(self, numerator: ArrayLike, denominator: ArrayLike) -> np.ndarray:
        """One sum over another: sensitivity is `ratio(alarm & event, event)`."""
        with np.errstate(invalid="ignore", divide="ignore"):
            return self.total(numerator) / self.total(denominator)

    def share(self, part: np.ndarray, whole: np.ndarray) -> Estimate:
        """The share that the rows `part` make of the rows `whole`. Percentiles would fail near 0 and 1."""
        if not whole.any():
            return Estimate(np.nan, np.nan, np.nan)
        return Estimate.of_share(part.sum() / whole.sum(), whole.sum() / self.design_effect(part, whole))

    def design_effect(self, part: np.ndarray, whole: np.ndarray) -> float:
        """How many of the rows `whole` are worth one independent row, in finding the share of `part`."""
        size, patients = whole.sum(), len(np.unique(self._patient[whole]))
        value = part.sum() / size
        if patients == size or value in (0, 1):  # where nothing varies, each patient counts once
            return float(size / patients)
        return max(float(np.nanvar(self.ratio(part, whole)) * size / (value * (1 - value))), 1.0)

    def areas(self, y: ArrayLike, scores: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The areas under the ROC curve and the precision-recall curve (average precision)."""
        event, scores = _checked(y, scores)
        if scores.shape != self._patient.shape:
            raise VitalscapeError(f"There are {len(scores)} scores, but patients for {len(self._patient)}.")
        order = np.argsort(-scores)
        return _areas(event[order], scores[order], self._patient[order], self._counts)

    def auc(self, y: ArrayLike, scores: ArrayLike) -> np.ndarray:
        return self.areas(y, scores)[0]


def _checked(y: ArrayLike, scores: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    y, scores = np.asarray(y), np.asarray(scores, dtype=float)
    event = y == 1
    if y.ndim != 1 or y.shape != scores.shape[:1]:
        raise VitalscapeError(f"Outcomes of shape {y.shape} do not match scores of shape {scores.shape}.")
    if not (event | (y == 0)).all():
        raise VitalscapeError("Every outcome must be 0 or 1.")
    if event.all() or not event.any():
        raise VitalscapeError("The AUC needs both outcomes, but only one occurs.")
    if np.isnan(scores).any():
        raise VitalscapeError("Some scores are missing (NaN). Leave those rows out for every model compared.")
    return event, scores


@compiled
def _ranks_among(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """How many of the `others` lie below each score, ties counting half. Both are sorted."""
    ranks, below, reached = np.empty(scores.size), 0, 0
    for i in range(scores.size):
        while below < others.size and others[below] < scores[i]:
            below += 1
        reached = max(reached, below)
        while reached < others.size and others[reached] == scores[i]:
            reached += 1
        ranks[i] = (below + reached) / 2
    return ranks


@compiled
def _areas(
    event: np.ndarray, scores: np.ndarray, patient: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Lower the threshold through the sorted rows once, advancing every resample's curves side by side."""
    draws = counts.shape[1]
    roc, precision = np.zeros(draws), np.zeros(draws)
    true, false = np.zeros(draws), np.zeros(draws)
    true_before, false_before = np.zeros(draws), np.zeros(draws)
    for row in range(len(event)):
        alarms, weights = true if event[row] else false, counts[patient[row]]
        for d in range(draws):
            alarms[d] += weights[d]
        if row + 1 < len(event) and scores[row + 1] == scores[row]:
            continue  # tied rows cross the threshold together
        for d in range(draws):
            roc[d] += (false[d] - false_before[d]) * (true[d] + true_before[d]) / 2
            precision[d] += (true[d] - true_before[d]) * true[d] / max(true[d] + false[d], 1.0)
            true_before[d], false_before[d] = true[d], false[d]
    return roc / (true * false), precision / true
