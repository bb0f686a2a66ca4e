"""A cohort: stays, their events, and hourly views of them."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import get_args

import numpy as np
import pandas as pd

from vitalscape.checks import positive_number
from vitalscape.cohort import grid
from vitalscape.cohort.audit import Audit
from vitalscape.cohort.catalogue import built_in, conversions, convert, plain, restated, spellings
from vitalscape.cohort.conditions import meeting
from vitalscape.cohort.headings import AT_ADMISSION, BOOKKEEPING, GROUPS, IDENTIFIER, LATER, says
from vitalscape.errors import VitalscapeError, unknown

LONGEST_STAY = 24 * 366 * 3  # hours
ONSET = "_onset"  # after an outcome's name: the hours since admission at which it began
NOT_OUTCOMES = ("patient", "hours", "censored")  # even if they hold only 0 and 1


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """ICU stays and what was measured in them.

    `stays` is indexed by stay. It has `patient`, `died` (1, 0, or NaN if unknown), `age`, `sex`, `unit`,
    `hours` (the length of the record) and `censored` (the stay may go on after its record ends).
    `events` has `stay`, `hours` since admission, `measurement` and `value`, in time order within a stay.
    `catalogue` gives each measurement's unit and limits, and `audit` tells what became of every row.
    `declared` calls a column of `stays` a "fact" or "later", where its name and values do not tell.

    Examples
    --------
    >>> cohort = vs.load("simulated")
    >>> cohort.hourly("GCS", fill=True).mean()
    """

    name: str
    stays: pd.DataFrame
    events: pd.DataFrame
    credit: str = ""
    simulated: bool = False
    catalogue: pd.DataFrame = field(default_factory=built_in)
    audit: Audit = field(default_factory=Audit)
    declared: dict[str, str] = field(default_factory=dict)

    def __repr__(self) -> str:
        return (
            f"<Cohort {self.name}: {len(self.stays):,} stays, {len(self.events):,} values of "
            f"{len(self.measurements)} measurements; outcomes: {', '.join(self.outcomes) or 'none'}>"
        )

    @property
    def measurements(self) -> list[str]:
        """The measurements that have any value, in the catalogue's order."""
        present = set(self.events["measurement"].unique())
        known = [name for name in self.catalogue.index if name in present]
        return known + sorted(present - set(known))

    @property
    def fingerprint(self) -> str:
        """A hash of the stays and events. It is computed anew each time, as either table can be edited."""
        digest = hashlib.sha256(repr((list(self.stays.columns), self.measurements)).encode())
        digest.update(pd.util.hash_pandas_object(self.stays).to_numpy().tobytes())
        for column in ("stay", "hours", "measurement", "value"):
            values = self.events[column]
            if not pd.api.types.is_numeric_dtype(values):
                values = pd.util.hash_pandas_object(values, index=False)
            digest.update(np.ascontiguousarray(values).data)
        return digest.hexdigest()[:16]

    def resolve(self, name: str) -> str:
        """The proper spelling of a measurement that this cohort or the catalogue knows.

        Parameters
        ----------
        name
            A name or an alias, in any letter case.

        Examples
        --------
        >>> cohort.resolve("heart rate")
        'HR'
        """
        own = self.events["measurement"].astype("category").cat.categories
        if isinstance(name, str) and name in own:
            return name
        known = spellings(self.catalogue) | {plain(each): each for each in own}
        if plain(name) not in known:
            raise unknown("measurement", name, self.measurements)
        return known[plain(name)]

    def outcome(self, name: str = "died") -> pd.Series:
        """A yes/no column of `stays` as 1 and 0, over the stays for which it is known.

        Parameters
        ----------
        name
            One of `outcomes`, in any letter case.

        Examples
        --------
        >>> cohort.outcome("died").mean()
        """
        columns = {plain(column): column for column in self.stays.columns}
        if plain(name) not in columns:
            raise unknown("outcome", name, self.outcomes or ["died"])
        known = self.stays[columns[plain(name)]].dropna()
        if known.empty:
            raise VitalscapeError(f"{self.name} does not record the outcome {name!r}.")
        if not known.isin([0, 1]).all():
            raise VitalscapeError(f"The outcome {name!r} is not yes/no.")
        return known.astype(int)

    @property
    def outcomes(self) -> list[str]:
        """The columns of `stays` that can be studied as an outcome."""
        known = {name: column.dropna() for name, column in self.stays.items() if name not in NOT_OUTCOMES}
        yes_no = [name for name, column in known.items() if len(column) and column.isin([0, 1]).all()]
        return [name for name in yes_no if not name.endswith(ONSET)]

    @property
    def later(self) -> list[str]:
        """The columns of `stays` that are known only later, such as its length, and so cannot be inputs.

        Any yes/no column may be an outcome, so it is among them unless its name or `declared` says otherwise.
        """
        outcomes = [name for name in self.outcomes if not says(name, AT_ADMISSION)]
        later = {"hours", "censored", *outcomes, *(name for name in self.stays if says(name, LATER))}
        kinds = dict.fromkeys(later, "later") | self.declared
        return [name for name in self.stays if kinds.get(name) == "later"]

    @property
    def facts(self) -> list[str]:
        """The columns of `stays` that can be inputs: numbers and categories known early in the stay."""
        unusable = {"patient", *self.later}
        clerical = {name for name in self.stays if says(name, f"{IDENTIFIER}|{BOOKKEEPING}")}
        unusable |= {name for name in clerical - self.declared.keys() if not says(name, GROUPS)}
        known = self.stays.notna() & ~self.stays.isin(["unknown"])
        return [name for name in self.stays if name not in unusable and known[name].any()]

    def onset(self, name: str) -> pd.Series:
        """The hours since admission at which an outcome began. NaN where it did not, or if it has no onset.

        Parameters
        ----------
        name
            One of `outcomes`, in any letter case.

        Examples
        --------
        >>> cohort.subset(~(cohort.onset("sepsis") <= 24))
        """
        column = f"{self.outcome(name).name}{ONSET}"
        return self.stays.reindex(columns=[column])[column].astype(float)

    def complete(self, hours: int = 48) -> pd.Series:
        """Whether each stay outlasts the window. One that does not would give its outcome away.

        Parameters
        ----------
        hours
            The length of the window, from admission.

        Examples
        --------
        >>> cohort.subset(cohort.complete(24))
        """
        positive_number(hours, "The window's hours")
        length = self.stays["hours"]
        return ((length > hours) | ((length == hours) & self.stays.get("censored", False))).rename("complete")

    def check_window(self, hours: int) -> None:
        """Raise an error that says which `hours` to use, if the records stop before the window does.

        Parameters
        ----------
        hours
            The length of the window, from admission.

        Examples
        --------
        >>> cohort.check_window(48)
        """
        if self.complete(hours).any():
            return
        longest = int(self.stays["hours"].max())
        longest -= not (longest and self.complete(longest).any())
        advice = f" Use hours = {longest} or less." if longest > 0 else ""
        raise VitalscapeError(f"No record in {self.name} outlasts a window of {hours} hours.{advice}")

    def subset(self, stays: str | Iterable) -> Cohort:
        """The cohort of some stays. The audit stays that of the load.

        Parameters
        ----------
        stays
            Their ids, a boolean mask, or a condition: comparisons of the stays' columns with numbers or
            text, joined by `and`, `or` and `not`. It is never run as code, and it joins the cohort's name.
            A stay whose value is unknown does not meet it. An empty condition keeps every stay.

        Examples
        --------
        >>> cohort.subset("age > 65 and unit in ['medical', 'surgical']")
        >>> cohort.subset(cohort.complete(48))
        """
        name = self.name
        if isinstance(stays, str):
            if not (condition := stays.strip()):
                return self
            stays, name = (met := meeting(self.stays, condition)), f"{name}, where {condition}"
            if not met.any():
                raise VitalscapeError(f"No stay of {self.name} meets the condition {condition}.")
        try:
            chosen = self.stays.loc[stays if isinstance(stays, pd.Series | pd.Index) else list(stays)]
        except KeyError, TypeError, ValueError, IndexError, pd.errors.IndexingError:
            raise VitalscapeError(
                "Give a condition, ids that are all in the cohort, or a mask with an entry for every stay."
            ) from None
        events = self.events[self.events["stay"].isin(chosen.index)].reset_index(drop=True)
        return replace(self, name=name, stays=chosen, events=events)

    def in_units(self, units: dict[str, str]) -> Cohort:
        """The cohort with some measurements, and their catalogue entries, in other units.

        Parameters
        ----------
        units
            A unit for each measurement, from among those that the catalogue gives it.

        Examples
        --------
        >>> cohort.in_units({"glucose": "mmol/L"}).hourly("glucose")
        """
        units = {name if name in self.catalogue.index else self.resolve(name): units[name] for name in units}
        if all(self.catalogue.loc[name, "unit"] == unit for name, unit in units.items()):
            return self
        catalogue, value = self.catalogue.copy(), self.events["value"].to_numpy(float, copy=True)
        for name, unit in units.items():
            old = catalogue.loc[name].copy()
            if unit != old["unit"]:
                catalogue.loc[name] = restated(old, unit)
                rows = (self.events["measurement"] == name).to_numpy()
                # Fewer places than a conversion keeps, so that a value that went there and back is itself.
                value[rows] = convert(value[rows], *conversions(catalogue.loc[name])[old["unit"]]).round(7)
        return replace(self, events=self.events.assign(value=value), catalogue=catalogue)

    def in_standard_units(self) -> Cohort:
        """The cohort in the built-in catalogue's units, in which scores and thresholds are defined."""
        standard = built_in()["unit"]
        return self.in_units(standard[standard.index.isin(self.catalogue.index)].to_dict())

    def hourly(self, name: str, hours: int = 48, fill: bool = False, how: grid.How = "mean") -> pd.DataFrame:
        """Stays x 1..`hours` over the start of each stay, counted back: column 1 is the window's last hour.

        Parameters
        ----------
        name
            The measurement.
        hours
            The length of the window, from admission.
        fill
            Whether an unmeasured hour takes the last earlier value, and the hours before the first value
            take the first. Otherwise they are NaN.
        how
            What is kept of an hour's values: "mean", "min", "max", "last" or "count".

        Examples
        --------
        >>> cohort.hourly("BUN", fill=True)[1]  # each stay's latest value
        """
        if not isinstance(hours, Integral) or not 1 <= hours <= LONGEST_STAY:
            raise VitalscapeError(f"The window must be from 1 to {LONGEST_STAY:,} whole hours, not {hours}.")
        values = self._gridded([name], np.full(len(self.stays), hours), how).reshape(-1, hours)
        table = pd.DataFrame(values, self.stays.index, pd.RangeIndex(hours, 0, -1, name="hour"))
        if fill:
            table = table.ffill(axis=1).bfill(axis=1)
        return table.iloc[:, ::-1]

    def timeline(self) -> pd.MultiIndex:
        """(stay, hour) for every hour of every stay, counted forward from 1: the rows of `forward`.

        Examples
        --------
        >>> pd.Series(cohort.forward("HR"), cohort.timeline())
        """
        lengths = self._lengths()
        stay = np.repeat(np.arange(len(lengths)), lengths)
        levels = [self.stays.index, np.arange(1, lengths.max(initial=0) + 1)]
        return pd.MultiIndex(levels, [stay, grid.count_within(lengths) - 1], names=["stay", "hour"])

    def forward(self, names: str | Sequence[str], how: grid.How = "mean", carry: float = 0) -> np.ndarray:
        """A value for each row of `timeline`. That for hour h never depends on an event after hour h.

        Parameters
        ----------
        names
            A measurement, or several whose values are pooled.
        how
            What is kept of an hour's values, as in `hourly`.
        carry
            An empty hour takes the last value if that is at most this many hours older.

        Examples
        --------
        >>> cohort.forward("MAP", how="min", carry=2)
        """
        lengths = self._lengths()
        values = self._gridded([names] if isinstance(names, str) else names, lengths, how)
        return grid.carry_forward(values, grid.count_within(lengths), carry) if carry else values

    def _lengths(self) -> np.ndarray:
        return grid.hour_of(self.stays["hours"].to_numpy())

    def _gridded(self, names: Sequence[str], lengths: np.ndarray, how: grid.How) -> np.ndarray:
        """The first `lengths` hours of each stay, end to end."""
        if how not in get_args(grid.How):
            raise unknown("hourly summary", how, get_args(grid.How))
        named = np.logical_or.reduce([self.events["measurement"] == self.resolve(name) for name in names])
        events = self.events.take(np.flatnonzero(named))
        stay = self.stays.index.get_indexer(events["stay"])
        hour = grid.hour_of(events["hours"].to_numpy())
        inside = (stay >= 0) & (hour <= np.append(lengths, 0)[stay])
        cells = (np.cumsum(lengths) - lengths)[stay[inside]] + hour[inside] - 1
        return grid.aggregate(cells, events["value"].to_numpy()[inside], int(lengths.sum()), how)
