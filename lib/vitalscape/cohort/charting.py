"""What was measured in the window at the start of each stay: how often, and with what values."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from vitalscape.checks import whole_number
from vitalscape.cohort.cohort import Cohort
from vitalscape.cohort.loading import load
from vitalscape.privacy import SMALLEST_GROUP

ALL = "All"
MOST_SYSTEMS = 5  # told apart; any others are pooled
FEWEST_COMPARED = 30  # patients in a system, below which its quartiles differ by chance
QUARTILES = {"": 0.5, "_q1": 0.25, "_q3": 0.75}
ROUND_STEPS = np.array([1, 2, 5, 10])


class Readings(NamedTuple):
    """One measurement's events, by stay and then by time. `stay` is a position in the cohort's stays."""

    stay: np.ndarray
    hours: np.ndarray
    value: np.ndarray

    def where(self, chosen: np.ndarray) -> Readings:
        return Readings(*(column[chosen] for column in self))


def readings(cohort: Cohort, hours: int) -> Iterator[tuple[str, Readings]]:
    """Each measurement that has a value in the first `hours` of any stay."""
    events, hours = cohort.events, whole_number(hours, "hours", 1)
    stay = cohort.stays.index.get_indexer(events["stay"])
    every = Readings(stay, events["hours"].to_numpy(), events["value"].to_numpy())
    inside = (stay >= 0) & (every.hours <= hours)
    places = events.groupby("measurement", observed=True).indices
    for name in cohort.measurements:
        rows = places[name][inside[places[name]]]
        if len(rows):
            yield name, every.where(rows[np.argsort(stay[rows], kind="stable")])


def coverage(cohort: Any, hours: int = 48, by_system: bool = False) -> pd.DataFrame:
    """How widely and how often each measurement is taken in the first `hours`, the most widely first.

    `stays` have it, which is a `share` of `total_stays`. `value`, `value_q1` and `value_q3` are its median
    and quartiles, and `interval` likewise the hours between values; they are NaN for under 11 patients.

    Parameters
    ----------
    cohort
        A cohort, or anything that `load` takes.
    hours
        The length of the window, from admission.
    by_system
        Whether to give a row for each charting system, or else each set, where there are several.

    Examples
    --------
    >>> vs.plot_coverage(vs.coverage(cohort, hours=24, by_system=True))
    """
    cohort = load(cohort)
    patient, rows = pd.factorize(cohort.stays["patient"])[0], []
    systems = _systems(cohort) if by_system else {ALL: np.ones(len(patient), bool)}
    for name, every in readings(cohort, hours):
        for system, member in systems.items():
            own = every.where(member[every.stay])
            gaps = np.diff(own.hours)
            follows = (np.diff(own.stay) == 0) & (gaps > 0)
            row = {"measurement": name, "system": system, "total_stays": member.sum()}
            row |= {"stays": _distinct(own.stay), "patients": _distinct(patient[own.stay])}
            row |= _quartiles("value", own.value, patient[own.stay])
            rows.append(row | _quartiles("interval", gaps[follows], patient[own.stay[1:][follows]]))
    numbers = [name + end for name in ("value", "interval") for end in QUARTILES]
    table = pd.DataFrame(
        rows, columns=["measurement", "system", "stays", "patients", "total_stays", *numbers]
    )
    table.insert(5, "share", table["stays"] / table["total_stays"])
    widest = -table.groupby("measurement")["stays"].transform("sum")
    table = table.iloc[np.argsort(widest, kind="stable")].set_index(["measurement", "system"])
    return table if by_system else table.droplevel("system")


def disagreements(by_system: pd.DataFrame) -> list[str]:
    """The measurements of a `coverage` for which the middle halves of two systems do not even overlap."""
    each = by_system[by_system["patients"] >= FEWEST_COMPARED].groupby("measurement", sort=False)
    apart = each["value_q1"].max() > each["value_q3"].min()
    return list(apart.index[apart])


def histograms(cohort: Any, hours: int = 48) -> pd.DataFrame:
    """A histogram of each measurement in the first `hours`, for each charting system or set.

    A row is a bin from `left` to `right`, with its number of `values`, their `patients`, and their `share`
    of all `total_values`. The edges are round, and leave out the extremes. Therapies have no histogram.

    Parameters
    ----------
    cohort
        A cohort, or anything that `load` takes.
    hours
        The length of the window, from admission.

    Examples
    --------
    >>> vs.plot_histograms(vs.histograms(cohort).loc[["GCS", "BUN"]])
    """
    cohort = load(cohort)
    patient, systems = pd.factorize(cohort.stays["patient"])[0], _systems(cohort)
    rows = []
    for name, every in sorted(readings(cohort, hours), key=lambda each: -_distinct(each[1].stay)):
        entry = cohort.catalogue.reindex([name]).fillna("").iloc[0]
        if entry["kind"] == "therapy":
            continue
        edges = _edges(every.value, _distinct(patient[every.stay]))
        for system, member in systems.items():
            own = every.where(member[every.stay])
            bins = np.digitize(own.value, edges) - (own.value == edges[-1])
            for number in range(1, len(edges)):
                inside = patient[own.stay[bins == number]]
                sizes = len(inside), _distinct(inside), len(bins)
                rows.append((name, system, entry["unit"], edges[number - 1], edges[number], *sizes))
    columns = ["measurement", "system", "unit", "left", "right", "values", "patients", "total_values"]
    table = pd.DataFrame(rows, columns=columns).set_index(["measurement", "system"])
    return table.assign(share=table["values"] / table["total_values"].replace(0, np.nan))


def row_balance(cohort: Any) -> pd.DataFrame:
    """The source's `rows` that were read, derived, dropped and kept, by step and reason.

    Parameters
    ----------
    cohort
        A cohort, or anything that `load` takes.

    Examples
    --------
    >>> vs.row_balance(cohort).loc["dropped"]
    """
    cohort = load(cohort)
    rows = cohort.audit.table.groupby(["step", "reason"])["count"].sum().sort_values(ascending=False)
    steps = {
        (step, reason): n
        for each in ("read", "derived", "dropped")
        for (step, reason), n in rows.items()
        if step == each
    }
    return (
        pd.Series(steps | {("kept", ""): len(cohort.events)}).rename_axis(["step", "reason"]).to_frame("rows")
    )


def corrections(cohort: Any) -> pd.DataFrame:
    """The `rows` of each measurement that were converted, or dropped as implausible or unreadable.

    `share` is their part of that measurement's `total_rows`.

    Parameters
    ----------
    cohort
        A cohort, or anything that `load` takes.

    Examples
    --------
    >>> vs.corrections(cohort).head()
    """
    cohort = load(cohort)
    table = cohort.audit.table.rename(columns={"count": "rows"})
    unusable = table["reason"].isin(["implausible value", "text that is not a number"])
    table = table[(table["step"] == "changed") | unusable]
    kept = cohort.events["measurement"].value_counts().reindex(table["measurement"]).fillna(0).to_numpy()
    total = (kept + table["rows"].where(table["step"] == "dropped", 0)).clip(lower=table["rows"])
    table = table.assign(total_rows=total.astype(int), share=table["rows"] / total)
    return table.sort_values("rows", ascending=False).set_index(["measurement", "step", "reason"])


def _systems(cohort: Cohort) -> dict[str, np.ndarray]:
    """The stays of each charting system, or else of each set, where there are several."""
    for column, label in (("system", "{}"), ("set", "Set {}")):
        if column in cohort.stays and cohort.stays[column].nunique() > 1:
            names = cohort.stays[column].dropna().map(label.format).reindex(cohort.stays.index)
            sizes = cohort.stays["patient"].groupby(names).nunique().nlargest(MOST_SYSTEMS)
            named = names.isin(sizes.index[sizes >= SMALLEST_GROUP])  # a rare name could identify a patient
            names = names.where(named, "The others" if named.any() else ALL)
            return {name: (names == name).to_numpy() for name in sorted(names.unique())}
    return {ALL: np.ones(len(cohort.stays), bool)}


def _distinct(positions: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(positions)))


def _quartiles(name: str, values: np.ndarray, patient: np.ndarray) -> dict[str, float]:
    if _distinct(patient) < SMALLEST_GROUP:
        return {}
    found = np.quantile(values, list(QUARTILES.values()))
    return {name + end: value for end, value in zip(QUARTILES, found, strict=True)}


def _edges(values: np.ndarray, patients: int) -> np.ndarray:
    bins, middle = (16, [0.01, 0.98]) if patients > 500 else (7, [0.03, 0.95])
    low, high = (float(f"{limit:.3g}") for limit in np.quantile(values, middle))
    whole = bool((values % 1 == 0).all())
    least = max((high + whole - low) / bins, whole) or 1
    steps = ROUND_STEPS * 10 ** np.floor(np.log10(least))
    step = steps[steps >= least][0]
    first = np.floor(round(low / step, 6))
    last = max(np.ceil(round((high + whole) / step, 6)), first + 1)
    return (np.arange(first, last + 1) * step).round(9)  # or 0.3 would fall short of 0.30000000000000004
