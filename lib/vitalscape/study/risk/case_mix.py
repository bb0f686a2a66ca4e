"""Aggregates of a model's training patients, which its file may hold: none describes fewer than eleven."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from vitalscape import privacy
from vitalscape.cohort.cohort import Cohort
from vitalscape.privacy import SMALLEST_GROUP
from vitalscape.study.protocols import labels
from vitalscape.study.risk.summaries import admission_facts, stay_summaries
from vitalscape.study.risk.units import units_of

FACT_UNITS = {"age": "years", "height": "cm"}
_MOST_MAPPED = 100  # inputs, as the map grows with their square


def case_mix(cohort: Cohort, outcome: str, hours: int, measurements: Iterable[str]) -> pd.DataFrame:
    """A row for the outcome, age, male sex and each measurement's mean, over the stays that can be studied.

    `patients` have a value, and `known` is their share. Both follow from rounded counts, as does the `mean`
    of a yes/no row. Other rows have a `mean`, `sd`, `median`, `q1` and `q3`. What too few share is NaN.
    """
    y, names = labels(cohort, outcome, hours), list(measurements)
    facts, patients = admission_facts(cohort.stays.loc[y.index]), cohort.stays["patient"][y.index]
    means = stay_summaries(cohort, hours, names).loc[y.index]
    columns = {outcome: y, "age": facts["age", "value"], "male": facts["sex", "male"]}
    table = pd.DataFrame(columns | {name: means[name, "mean"] for name in names}, y.index, dtype=float)
    rows = [_described(values, patients, name in (outcome, "male")) for name, values in table.items()]
    found = pd.DataFrame(
        rows, table.columns, ["patients", "known", "mean", "sd", "median", "q1", "q3"], float
    )
    found.insert(
        0, "unit", pd.Series(FACT_UNITS | units_of(cohort, names)).reindex(found.index, fill_value="")
    )
    return found.rename_axis("measure")


def _described(values: pd.Series, patients: pd.Series, yes_no: bool) -> dict[str, float]:
    known = values.notna()
    behind = patients[known].nunique()
    row = {"patients": privacy.rounded(behind), "known": privacy.rate(known.sum(), len(values), behind)}
    if yes_no:
        fewer = min(patients[values == each].nunique() for each in (0, 1))
        return row | {"mean": privacy.rate(values.sum(), known.sum(), fewer)}
    if behind < SMALLEST_GROUP:
        return row
    median, q1, q3 = _quantiles(values, patients, [0.5, 0.25, 0.75])
    mean, sd = (float(f"{each:.3g}") for each in (values.mean(), values.std()))
    return row | {"mean": mean, "sd": sd, "median": median, "q1": q1, "q3": q3}


def _quantiles(values: pd.Series, patients: pd.Series, shares: list[float]) -> list[float]:
    """Each is the mean of the eleven patients around it, to three figures."""
    ordered = np.sort(values.groupby(patients).mean().dropna())
    starts = np.clip(
        np.multiply(shares, len(ordered)) - SMALLEST_GROUP // 2, 0, len(ordered) - SMALLEST_GROUP
    )
    return [float(f"{ordered[start : start + SMALLEST_GROUP].mean():.3g}") for start in starts.astype(int)]


@dataclass(frozen=True, eq=False)
class Support:
    """Where a model had patients to learn from, on a grid over each input and over each pair of them."""

    names: list[str]
    edges: np.ndarray  # names x (bins + 1)
    enough: np.ndarray  # names x bins x names x bins: whether eleven patients lie in both bins

    @classmethod
    def of(cls, levels: pd.DataFrame, patients: pd.Series) -> Support:
        """From a column for each input. Its bins are equal, and span the middle 96% of the patients."""
        levels = levels[~patients.duplicated()]
        counts, bins = levels.count(), int(np.clip(np.sqrt(len(levels) / 30), 4, 12))
        edges, inside = {}, [np.empty((len(levels), 0), np.float32)]
        for name in counts[counts >= 3 * SMALLEST_GROUP].nlargest(_MOST_MAPPED).index:
            low, high = _quantiles(levels[name], patients, [0.02, 0.98])
            if low < high:
                edges[name], values = np.linspace(low, high, bins + 1), levels[name].to_numpy()
                place = np.where(values == high, bins, np.digitize(values, edges[name]))
                inside.append(place[:, None] == np.arange(1, bins + 1))
        member = np.hstack(inside)
        enough = (member.T @ member >= SMALLEST_GROUP).reshape(len(edges), bins, len(edges), bins)
        return cls(list(edges), np.reshape(list(edges.values()), (-1, bins + 1)), enough)

    def grid(self, places: list[int], steps: int) -> tuple[pd.DataFrame, np.ndarray]:
        """Evenly spaced points over some of the inputs, and whether each one's bin has enough patients."""
        bins = self.edges.shape[1] - 1
        points = np.indices([bins * steps] * len(places)).reshape(len(places), -1)
        grid = {
            self.names[at]: np.interp((point + 0.5) / steps, range(bins + 1), self.edges[at])
            for at, point in zip(places, points, strict=True)
        }
        return pd.DataFrame(grid), self.enough[places[0], points[0] // steps, places[-1], points[-1] // steps]
