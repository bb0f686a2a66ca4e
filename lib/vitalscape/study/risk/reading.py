"""What a risk model reads of a stay: which measurements, in what form, and which facts."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from vitalscape.cohort.cohort import Cohort
from vitalscape.errors import VitalscapeError
from vitalscape.study.inputs import Base, measurements_named, window_hours
from vitalscape.study.panels import Panel
from vitalscape.study.risk.summaries import (
    FACTS,
    LEVELS,
    admission_facts,
    input_table,
    signals,
    stay_summaries,
)

_ROUTINE = 0.9  # a measurement that this share of stays has is lacking from a record, not left unordered


@dataclass(frozen=True)
class Reading:
    """`measurements` include the base's. With `admission`, age, sex, height and unit are read too."""

    hours: int
    measurements: list[str]
    window: str | None
    base: Base
    admission: bool

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        outcome: str,
        hours: int,
        panel: list[str] | None,
        window: str | None,
        base: list[str],
    ) -> Reading:
        """A user's names, checked against the cohort. A `panel` of None is all that the cohort has."""
        fixed, present = Base.of(cohort, base, outcome), signals(cohort)
        if panel is None:
            derived = cohort.catalogue.index[
                cohort.catalogue["kind"] == "derived"
            ]  # they add nothing to the rest
            names = [name for name in present if name not in derived]
            fixed = Base(
                fixed.measurements, {name: kinds for name, kinds in fixed.facts.items() if name not in FACTS}
            )
        else:
            names = sorted(measurements_named(cohort, panel))
            if lacking := set(names) - {*cohort.measurements, *([] if window else present)}:
                raise VitalscapeError(f"{cohort.name} has no {' or '.join(sorted(lacking))}.")
            if not names and not fixed.names:
                raise VitalscapeError("Name at least one measurement.")
        names = [*(name for name in names if name not in fixed.measurements), *fixed.measurements]
        return cls(hours, names, window, fixed, panel is None)

    @property
    def facts(self) -> list[str]:
        return [*(FACTS if self.admission else ()), *self.base.facts]

    def table(self, cohort: Cohort) -> pd.DataFrame:
        """The input table of every stay. What the cohort lacks is unknown."""
        lacking = dict.fromkeys(self.base.facts.keys() - set(cohort.stays), np.nan)
        stays = cohort.stays.assign(**lacking)
        if self.window:
            none = np.empty(0)
            unfitted = Panel(
                tuple(self.measurements), self.base.facts, self.window, self.hours, "", 0, none, none
            )
            return unfitted.values(replace(cohort, stays=stays)).set_axis(panel_columns(unfitted), axis=1)
        facts = admission_facts(stays) if self.admission else {}
        facts |= zip(_fact_columns(self.base.facts), self.base.table(stays).to_numpy(float).T, strict=True)
        summaries = stay_summaries(cohort, self.hours, self.measurements)
        return pd.concat([input_table(facts, stays.index), summaries], axis=1) if facts else summaries

    def has_values(self, table: pd.DataFrame) -> pd.Series:
        """Whether each stay has any of the measurements, or of the facts that were asked for."""
        return self._known(table).any(axis=1)

    def absent(self, table: pd.DataFrame) -> list[str]:
        known = self._known(table).any()
        return list(known.index[~known])

    def learnable(self, table: pd.DataFrame) -> pd.DataFrame:
        """That a test was ordered at all is an input, unless nearly everyone has it.

        A source that lacks heart rate is no ward of patients too well, or too ill, to have it taken.
        """
        ordered = table.loc[:, table.columns.get_level_values(1) == "measured"].mean()
        return table.drop(columns=ordered.index[ordered > _ROUTINE])

    def _known(self, table: pd.DataFrame) -> pd.DataFrame:
        first = table.loc[:, ~table.columns.get_level_values(0).duplicated()].droplevel(1, axis=1)
        return first[[*self.measurements, *self.base.facts]].notna()


def panel_columns(panel: Panel) -> pd.Index:
    """The names, in an input table, of the columns of `Panel.values`."""
    hourly = [(name, f"hour {hour}") for name in panel.measurements for hour in window_hours(panel.window)]
    return pd.MultiIndex.from_tuples(hourly + _fact_columns(panel.facts), names=["measurement", "summary"])


def _fact_columns(facts: dict[str, list[str]]) -> list[tuple[str, str]]:
    return [(name, kind) for name, kinds in facts.items() for kind in kinds[1:] or ["value"]]


def is_level(columns: pd.Index) -> np.ndarray:
    """Which columns of an input table are in their measurement's own unit."""
    summaries = columns.get_level_values(1)
    return summaries.isin([*LEVELS, "value"]) | summaries.str.fullmatch(r"hour \d+")


def levels(table: pd.DataFrame) -> pd.DataFrame:
    """One number for each stay and graded input: its mean over the hours that are read."""
    summaries = table.columns.get_level_values(1)
    chosen = table.loc[:, is_level(table.columns) & ~summaries.isin(set(LEVELS) - {"mean"})]
    return pd.DataFrame(
        {name: chosen[name].mean(axis=1) for name in chosen.columns.unique(0)}, table.index, dtype=float
    )
