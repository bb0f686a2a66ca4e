"""A model's inputs in their own units: measurements over a window of hours, and facts of the stay."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from vitalscape.checks import listed
from vitalscape.cohort.catalogue import plain
from vitalscape.cohort.cohort import Cohort
from vitalscape.errors import VitalscapeError, unknown
from vitalscape.privacy import SMALLEST_GROUP

MOST_CATEGORIES = 50


def window_hours(window: str | int, hours: int | None = None) -> range:
    """The hours of "3" or "1-6", counted back from the end of the first `hours` hours."""
    match = re.fullmatch(r"\s*(\d+)\s*(?:[-–]\s*(\d+)\s*)?", str(window))
    if not match:
        raise VitalscapeError(f"Cannot read the window {window!r}. Write an hour, '3', or a range, '1-6'.")
    first, last = sorted((int(match[1]), int(match[2] or match[1])))
    if first < 1 or last > (hours or last):
        raise VitalscapeError(
            f"There is no hour {last if first else 0}: hours run from 1 (the most recent) to {hours or last}."
        )
    return range(first, last + 1)


def window_name(span: range) -> str:
    return f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0])


class Readings:
    """One measurement's hourly means in some stays. Only the hours with a reading are held."""

    def __init__(self, cohort: Cohort, name: str, stays: pd.Index, hours: int) -> None:
        forward = cohort.hourly(name, hours).loc[stays].to_numpy(float)[:, ::-1].ravel()
        taken = np.flatnonzero(~np.isnan(forward))
        # A last entry, later than every stay, ends the searches of stays that have no reading.
        self._times, self._values = np.append(taken, len(forward)), np.append(forward[taken], np.nan)
        self._hours, self._stays = hours, len(stays)

    def window(self, span: range, look_ahead: bool = False) -> np.ndarray:
        """A row for each hour of `span`, and a column for each stay.

        An empty hour takes the last earlier value, or else the first later one up to the window's latest
        hour; with `look_ahead`, up to the end of all the hours. A stay without either is NaN throughout.
        """
        ends = np.arange(1, self._stays + 1) * self._hours
        first = self._times.searchsorted(ends - self._hours)
        known = self._times[first] <= ends - (1 if look_ahead else span[0])
        last = self._times.searchsorted(ends - np.array(span)[:, None], "right") - 1
        return np.where(known, self._values[np.maximum(last, first)], np.nan)


@dataclass(frozen=True)
class Base:
    """What goes into every fit: `measurements`, and `facts` with their categories (none for a number)."""

    measurements: tuple[str, ...]
    facts: dict[str, list[str]]

    @classmethod
    def of(cls, cohort: Cohort, names: str | Iterable[str] | None, outcome: str = "died") -> Base:
        columns = {plain(column): column for column in cohort.stays}
        measurements, facts = [], {}
        for name in listed(() if names is None else names):
            column = None if name in cohort.measurements else columns.get(plain(name))
            if column is None:
                measurements.append(_measurement_or_fact(cohort, name))
            elif column not in cohort.facts or plain(column) == plain(outcome):
                raise _no_input(cohort, column, outcome)
            else:
                facts[column] = _categories(cohort.stays[column])
        return cls(tuple(sorted(set(measurements))), dict(sorted(facts.items())))

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.facts, *self.measurements)

    def table(self, stays: pd.DataFrame) -> pd.DataFrame:
        """The facts as numbers. Each category but the first is a column of 0 and 1; any other is unknown."""
        columns = {}
        for name, categories in self.facts.items():
            if name not in stays:
                raise VitalscapeError(f"The model takes {name!r}, but these stays have no such column.")
            if not categories:
                if not pd.api.types.is_numeric_dtype(stays[name].dropna().infer_objects()):
                    raise VitalscapeError(f"The model takes {name!r} as a number, but here it is text.")
                columns[name] = stays[name].astype(float)
            text = stays[name].astype(str)
            for category in categories[1:]:
                columns[f"{name}: {category}"] = (text == category).astype(float).where(text.isin(categories))
        return pd.DataFrame(columns, stays.index)


def stay_column(cohort: Cohort, name: str) -> pd.Series:
    """A column of the stays, in any letter case."""
    columns = {plain(column): column for column in cohort.stays}
    if plain(name) not in columns:
        raise unknown("column of the stays", name, columns.values())
    return cohort.stays[columns[plain(name)]]


def measurements_named(cohort: Cohort, names: str | Iterable[str]) -> list[str]:
    """The proper spellings of a user's names, without repeats."""
    found = []
    for name in listed(names):
        try:
            found.append(cohort.resolve(name))
        except VitalscapeError:
            if plain(name) in map(plain, cohort.stays):
                message = f"{name!r} is a fact of the stay, not a measurement. To adjust for it, use `base`."
                raise VitalscapeError(message) from None
            raise
    return listed(found)


def _no_input(cohort: Cohort, column: str, outcome: str) -> VitalscapeError:
    known = f"Facts that can be inputs: {', '.join(cohort.facts) or 'none'}."
    if plain(column) == plain(outcome):
        return VitalscapeError(f"{column!r} is the outcome. {known}")
    why = "is known only later, and would give the outcome away" if column in cohort.later else "is no input"
    return VitalscapeError(
        f"{column!r} {why}. {known} If your own tables hold it from the start of a stay, say so in their "
        f'mapping file: facts = ["{column}"]'
    )


def _measurement_or_fact(cohort: Cohort, name: str) -> str:
    try:
        measurement = cohort.resolve(name)
    except VitalscapeError:
        raise unknown("fact or measurement", name, [*cohort.facts, *cohort.measurements]) from None
    if measurement not in cohort.measurements:
        raise VitalscapeError(f"{cohort.name} has no {measurement}, so it cannot be in the base.")
    return measurement


def _categories(column: pd.Series) -> list[str]:
    """Those that enough stays share, in alphabetical order; none if the column holds numbers."""
    known = column.dropna()
    if known.nunique() < 2:
        raise VitalscapeError(
            f"{column.name!r} is unknown or the same in every stay, so it cannot be an input."
        )
    if pd.api.types.is_numeric_dtype(known.infer_objects()):
        return []
    counts = known.astype(str).value_counts().drop("unknown", errors="ignore")
    common = sorted(counts.index[counts >= SMALLEST_GROUP])
    if not 2 <= len(common) <= MOST_CATEGORIES:
        raise VitalscapeError(
            f"{column.name!r} has {len(common)} categories of at least {SMALLEST_GROUP} stays, and an input "
            f"needs from 2 to {MOST_CATEGORIES}."
        )
    return common
