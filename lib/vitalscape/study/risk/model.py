"""The risk model: fitted to one cohort, saved, and used to score another. For research, not for care."""

import hashlib
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from vitalscape.checks import listed, positive_number, whole_number
from vitalscape.cohort.catalogue import plain
from vitalscape.cohort.cohort import Cohort
from vitalscape.cohort.loading import load
from vitalscape.errors import VitalscapeError, unknown
from vitalscape.privacy import exact_counts, rounded
from vitalscape.storage import data_dir, existing, located, project_dir
from vitalscape.study.evaluation import overlap
from vitalscape.study.evaluation.calibration import calibration_line
from vitalscape.study.inputs import window_hours, window_name
from vitalscape.study.panels import fit_panel
from vitalscape.study.protocols import labels
from vitalscape.study.risk import files
from vitalscape.study.risk.case_mix import Support, case_mix
from vitalscape.study.risk.ensemble import Ensemble, Recipe, require_patients
from vitalscape.study.risk.minima import CalibratedPanel, Minima, rising_line
from vitalscape.study.risk.reading import Reading, is_level, levels, panel_columns
from vitalscape.study.risk.units import as_trained, refuse_other_scale, units_of

RECIPE = Recipe(members=100, hidden=16, evaluations=2000)


class RiskModel:
    """The risk of `outcome` for a stay that outlasts its first `hours`, from what was measured in them.

    Parameters
    ----------
    outcome : a yes/no column of the stays.
    hours : how much of the start of each stay is read.
    members : how many networks are averaged. With a `window` there are always the survey's ten.
    seed : fixes the model, for any number of workers.
    workers : cores to use; None is all of them.
    measurements : the panel to read. By default, every measurement and also age, sex, height and unit.
    window : hours counted back from the last, such as "1" or "1-6". With one, this is the model that
        `vs.survey` fits. Without, each measurement is summarised over all the `hours`.
    base : facts of the stay, such as "age" or "saps", or measurements, to read as well.
    hidden, penalty : with a `window`, the survey's settings.

    A fitted model also has its `source`, its `units`, and the `case_mix` of its training patients.

    Examples
    --------
    >>> cohort = vs.load("simulated", size=600)
    >>> panel = vs.RiskModel(measurements=["GCS", "BUN"], window="1", base=["age"]).fit(cohort)
    >>> risk = panel.predict(vs.load("simulated", size=400, seed=1))
    """

    def __init__(
        self,
        outcome: str = "died",
        hours: int = 48,
        members: int = RECIPE.members,
        seed: int = 0,
        workers: int | None = None,
        *,
        measurements: str | Iterable[str] | None = None,
        window: str | int | None = None,
        base: str | Iterable[str] | None = None,
        hidden: int = 3,
        penalty: float | None = None,
    ) -> None:
        if not isinstance(outcome, str):
            raise VitalscapeError("The outcome is the name of a column. Give the cohort to fit(cohort).")
        if window is not None and measurements is None:
            raise VitalscapeError("A window needs `measurements`: name the panel to read in it.")
        self.outcome, self.hours, self.workers = outcome, whole_number(hours, "hours", 1), workers
        self.members, self.seed = whole_number(members, "members", 10), whole_number(seed, "seed", 0)
        self.hidden = whole_number(hidden, "hidden", 1)
        self.penalty = None if penalty is None else positive_number(penalty, "penalty")
        self.panel = None if measurements is None else listed(measurements)
        self.window = None if window is None else window_name(window_hours(window, hours))
        self.base = [] if base is None else listed(base)
        self.marks: np.ndarray | None = None  # of the training stays; they are never in the model's file
        self._learnt: files.Learnt | None = None

    def __repr__(self) -> str:
        state = "not fitted"
        if self._learnt:
            names = [*self.measurements, *self.learnt.reading.facts]
            inputs = ", ".join(names) if len(names) <= 10 else f"{len(self.measurements)} measurements"
            state = f"{len(self.ensemble)} networks on {inputs}, fitted to {self.source}"
            state += f" and recalibrated on {self.recalibrated_on}" if self.recalibrated_on else ""
        window = f", window {self.window}" if self.window else ""
        return f"<RiskModel of {self.outcome!r} from the first {self.hours} hours{window}: {state}>"

    @property
    def learnt(self) -> files.Learnt:
        """All that `fit` found, and that the file holds."""
        if self._learnt is None:
            raise VitalscapeError("This model is not fitted yet. Call fit(cohort), or RiskModel.load(path).")
        return self._learnt

    ensemble = property(lambda self: self.learnt.ensemble, doc="The fitted networks.")
    source = property(lambda self: self.learnt.source, doc="The name of the cohort that it was fitted to.")
    simulated = property(lambda self: self.learnt.simulated, doc="Whether that cohort was simulated.")
    training = property(lambda self: self.learnt.training, doc="A hash of the training data.")
    patients = property(lambda self: self.learnt.patients, doc="The rounded number of training patients.")
    case_mix = property(lambda self: self.learnt.case_mix, doc="Aggregates of the training patients.")
    recalibrated_on = property(lambda self: self.learnt.recalibrated_on, doc="A cohort's name, or nothing.")
    units = property(lambda self: self.learnt.units, doc="The unit in which each measurement was learnt.")
    measurements = property(
        lambda self: list(self.units), doc="The measurements that the fitted model reads."
    )

    @property
    def graded(self) -> list[str]:
        """The inputs that `response` and `vs.plot_risk` can vary."""
        return self.learnt.support.names if self.learnt.support else []

    def training_table(self, cohort: Cohort) -> tuple[pd.DataFrame, pd.Series]:
        """The inputs and the outcomes that `fit` learns from."""
        cohort = load(cohort)
        y, reading = labels(cohort, self.outcome, self.hours), self._reading(cohort)
        table = reading.table(cohort).loc[y.index]
        table = reading.learnable(table[reading.has_values(table)])
        return table, y[table.index]

    def networks(self, cohort: Cohort, table: pd.DataFrame, y: pd.Series) -> Minima:
        """The networks fitted to rows of the `training_table`, without changing this model."""
        patients = cohort.stays["patient"][y.index]
        if not self.window:
            return Ensemble.fit(
                table, y, patients, replace(RECIPE, members=self.members), self.seed, self.workers
            )
        require_patients(y, patients)
        settings = {name: getattr(self, name) for name in ("outcome", "hours", "hidden", "penalty", "seed")}
        panel, unseen = fit_panel(cohort, self.panel or [], self.window, self.base, **settings)
        return CalibratedPanel(rising_line(y, unseen[y.index]), "risks", panel_columns(panel), panel)

    def fit(self, cohort: Cohort) -> RiskModel:
        """Learn from the stays that outlast the `hours` and have a known outcome. Returns the model."""
        cohort = load(cohort)
        (table, y), reading = self.training_table(cohort), self._reading(cohort)
        ensemble, patients = self.networks(cohort, table, y), cohort.stays["patient"][y.index]
        names = [name for name in reading.measurements if name in ensemble.columns.unique(0)]
        if unused := [name for name in reading.measurements if name not in names and self.panel is not None]:
            raise VitalscapeError(f"Too few stays have {', '.join(unused)} for the model to learn from it.")
        with exact_counts(False):  # the file is shared, whatever its report shows
            size, mix = int(rounded(patients.nunique())), case_mix(cohort, self.outcome, self.hours, names)
        self.marks = overlap.marks(cohort, y.index)
        self._learnt = files.Learnt(
            ensemble,
            replace(reading, measurements=names),
            units_of(cohort, names),
            cohort.name,
            bool(cohort.simulated),
            hashlib.sha256(self.marks.data).hexdigest()[:16],
            size,
            mix,
            Support.of(levels(table[ensemble.columns]), patients),
        )
        return self

    def as_trained(self, cohort: Cohort) -> Cohort:
        """`cohort` with the model's measurements in the model's units."""
        return as_trained(load(cohort), self.units)

    def inputs(self, cohort: Cohort) -> pd.DataFrame:
        """The input table of the stays that can be scored."""
        cohort, reading = self.as_trained(cohort), self.learnt.reading
        table = reading.table(cohort)
        table = table[cohort.complete(self.hours) & reading.has_values(table)]
        if self.case_mix is not None and (bare := [name for name in self.units if not self.units[name]]):
            refuse_other_scale(levels(table[bare]), self.case_mix["median"][bare])
        return table

    def absent(self, cohort: Cohort) -> list[str]:
        """The model's measurements and facts that no scored stay of `cohort` has."""
        return self.learnt.reading.absent(self.inputs(cohort))

    def predict(self, cohort: Cohort) -> pd.Series:
        """Every stay's risk; NaN if it ends inside the `hours`, or has none of the model's inputs there.

        A stay's risk depends on that stay alone. Outcomes are not read. Measurements are converted to the
        model's units, and refused if they cannot be.
        """
        cohort = load(cohort)
        table = self._with_cautions(cohort)
        return pd.Series(self.ensemble.predict(table), table.index, name="risk").reindex(cohort.stays.index)

    def disagreement(self, cohort: Cohort) -> pd.DataFrame:
        """Every stay's `risk`, and the `low` and `high` between which four fifths of the minima put it.

        This is how much the answer depends on which fit was found. It is not a confidence interval.

        Examples
        --------
        >>> vs.plot_disagreement(model.disagreement(cohort))
        """
        cohort = load(cohort)
        return self.ensemble.spread(self._with_cautions(cohort)).reindex(cohort.stays.index)

    def recalibrate(self, cohort: Cohort, slope: bool = False) -> RiskModel:
        """A new model whose risks are right on average in `cohort`. The order of the risks does not change.

        Parameters
        ----------
        cohort : stays with the outcome known, such as another hospital's.
        slope : whether the spread of the risks is fitted too, and not only their level.

        Examples
        --------
        >>> local = model.recalibrate(vs.load("simulated", size=400, seed=1))
        """
        cohort = load(cohort)
        y = labels(cohort, self.outcome, self.hours)
        risk = self.predict(cohort)[y.index].dropna()
        require_patients(y[risk.index], cohort.stays["patient"][risk.index])
        intercept, factor = calibration_line(y[risk.index], risk, slope)
        if factor <= 0:
            raise VitalscapeError(
                f"In {cohort.name} the outcome does not rise with the risk: no line mends that."
            )
        local, line = copy(self), factor * self.ensemble.calibration + [intercept, 0]
        local._learnt = replace(
            self.learnt,
            ensemble=replace(self.ensemble, calibration=line),
            simulated=self.simulated or bool(cohort.simulated),
            recalibrated_on=cohort.name,
        )
        return local

    def response(self, *names: str, steps: int = 4) -> pd.DataFrame:
        """The `risk`, `low` and `high` on a grid of one or two inputs, with `steps` points in each bin.

        These inputs are held steady, and all others are typical. The risk is NaN in a bin that held under
        eleven training patients.
        """
        support = self.learnt.support
        if support is None:
            raise VitalscapeError("This model's file does not say where it had patients. Fit it again.")
        known = {plain(name): at for at, name in enumerate(support.names)}
        for name in names:
            if plain(name) not in known:
                raise unknown("graded input of this model", name, support.names)
        places = [known[plain(name)] for name in names]
        if len(set(places)) != len(places) or len(places) not in (1, 2):
            raise VitalscapeError("Name one input of the model, or two different ones.")
        grid, enough = support.grid(places, whole_number(steps, "steps", 1))
        table = pd.DataFrame(np.nan, grid.index, self.ensemble.columns)
        for name, values in grid.items():
            for column in table.columns[
                is_level(table.columns) & (table.columns.get_level_values(0) == name)
            ]:
                table[column] = values
        return (
            self.ensemble.spread(table[enough]).reindex(grid.index).set_axis(pd.MultiIndex.from_frame(grid))
        )

    @property
    def identity(self) -> str:
        """A hash of all that the model's file holds."""
        return files.digest(self._settings(), self.learnt)

    def save(self, path: str | Path) -> None:
        """Write NumPy's .npz format: a JSON header and arrays of numbers, none of them a patient's.

        What recognises the training stays in another source goes under data/, and not into the file.
        """
        files.write(located(path), self._settings(), self.learnt)
        if self.marks is not None:
            overlap.keep(self.marks, self.training)

    def keep(self, label: str = "") -> str:
        """Save under data/models, named for the source, the settings and `label`, and return the path.

        If another model has that name, this one's gets its `identity` added.
        """
        kind = "" if self.panel is None else "panel"
        name = f"{self.source[:80]} {self.outcome[:30]} {self.hours}h {kind} {label[:80]}"
        path = data_dir("models") / (re.sub(r"\W+", "-", name.lower()).strip("-") + ".npz")
        free = not path.exists()
        with suppress(VitalscapeError):
            free = free or self.load(path).identity == self.identity
        path = path if free else path.with_stem(f"{path.stem}-{self.identity[:8]}")
        self.save(path)
        return (path.relative_to(project_dir()) if path.is_relative_to(project_dir()) else path).as_posix()

    @classmethod
    def load(cls, path: str | Path) -> RiskModel:
        """The model that `save` wrote, in this release or an earlier one."""
        path = existing(path, "model")
        with files.opened(path) as (settings, learnt):
            model = cls(**settings)
            model._learnt = learnt
        return model

    def _settings(self) -> dict:
        names = ("outcome", "hours", "members", "seed", "window", "base", "hidden", "penalty")
        return {name: getattr(self, name) for name in names} | {"measurements": self.panel}

    def _reading(self, cohort: Cohort) -> Reading:
        return Reading.of(cohort, self.outcome, self.hours, self.panel, self.window, self.base)

    def _with_cautions(self, cohort: Cohort) -> pd.DataFrame:
        table, cautions = self.inputs(cohort), []
        if (absent := self.learnt.reading.absent(table)) and len(table):
            cautions.append(
                f"No scored stay has {', '.join(absent)}. The risks are less certain without them."
            )
        if self.simulated and not cohort.simulated:
            cautions.append("This model was fitted to simulated patients: it knows nothing of real ones.")
        for name, unit in units_of(cohort, [name for name in self.units if not self.units[name]]).items():
            if unit:
                cautions.append(
                    f"{name} is in {unit} here, and the model does not record the unit it learnt."
                )
        for caution in cautions:
            warnings.warn(caution, stacklevel=3)
        return table
