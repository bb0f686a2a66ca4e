"""From a cohort to the scaled matrices of one combination and window."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from vitalscape.checks import whole_number
from vitalscape.cohort.cohort import Cohort
from vitalscape.cohort.loading import load
from vitalscape.errors import VitalscapeError
from vitalscape.privacy import SMALLEST_GROUP
from vitalscape.study.folds import Folds, whole_groups
from vitalscape.study.inputs import Base, Readings, measurements_named, window_hours
from vitalscape.study.protocols import PARTS, Protocol, labels, part_numbers, protocol_named, split_stays

FEWEST = SMALLEST_GROUP  # stays of each outcome, in every part that fits or chooses
_MOST_HELD = 50_000_000  # scaled values that a worker keeps for its next fits: 200 MB


def on_grid(standardised: np.ndarray) -> np.ndarray:
    """Round away the 1e-16 or so that a change of unit leaves, which would send a search elsewhere."""
    return np.round(standardised * 2**16) / 2**16 + 0.0  # adding 0 turns -0 into 0


class Scaling(NamedTuple):
    """For each input, from training stays: the value that fills a gap, and then the mean and the SD."""

    fill: np.ndarray
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, seen: np.ndarray) -> Scaling:
        """From a row for each input, and a column for each stay."""
        seen = seen if seen.shape[1] else np.zeros((len(seen), 1))
        fill = np.array([_typical(row[~np.isnan(row)]) for row in seen])
        seen = np.where(np.isnan(seen), fill[:, None], seen)
        centre, sd = seen.mean(axis=1), seen.std(axis=1)
        # An input that never varies in training says nothing: an infinite scale makes it 0 everywhere.
        return cls(fill, centre, np.where(sd > 1e-12 * np.abs(centre), sd, np.inf))

    def applied(self, values: np.ndarray) -> np.ndarray:
        fill, centre, scale = (each[:, None] for each in self)
        return on_grid((np.where(np.isnan(values), fill, values) - centre) / scale)


class Scaled(NamedTuple):
    """Some inputs as one member of a careful fit sees them, or the `shortfall` that rules it out."""

    scaling: Scaling
    train: np.ndarray  # a row an input
    unseen: np.ndarray
    shortfall: str | None


@dataclass(frozen=True, repr=False)
class Part:
    """Some stays' inputs `X`, outcomes `y`, and ids."""

    X: np.ndarray
    y: np.ndarray
    patients: np.ndarray
    stays: np.ndarray

    def __repr__(self) -> str:
        return f"<Part: {len(self.y):,} stays, {self.X.shape[1]} inputs>"


@dataclass(frozen=True, repr=False)
class Problem:
    """One combination and window, split and scaled. `shortfall` says why it cannot be fitted, if so."""

    train: Part
    validation: Part
    test: Part
    columns: list[str]
    coverage: float  # the share of stays that have every one of the measurements
    shortfall: str | None

    def __repr__(self) -> str:
        sizes = ", ".join(f"{len(getattr(self, part).y):,} {part}" for part in PARTS)
        inputs = ", ".join(self.columns) if len(self.columns) <= 8 else f"{len(self.columns)} inputs"
        return f"<Problem: {inputs}; stays: {sizes}{f'; {self.shortfall}' if self.shortfall else ''}>"


class Dataset:
    """All that fits need of a cohort, as plain arrays: what a cluster's workers receive, once.

    Each of `splits` is the seed of one of the protocol's splits. A Series that gives each stay's part
    replaces them, and is then split 0. `folds` names a column of the stays whose groups are held out whole.
    """

    def __init__(
        self,
        cohort: Cohort,
        measurements: Iterable[str],
        protocol: str | Protocol = "careful",
        outcome: str = "died",
        splits: Iterable[int] | pd.Series = (0,),
        hours: int = 48,
        base: str | Iterable[str] | None = None,
        folds: str | None = None,
    ) -> None:
        self.protocol, self.hours, self.base = protocol_named(protocol), hours, Base.of(cohort, base, outcome)
        if not self.protocol.careful and (self.base.names or folds):
            raise VitalscapeError("`base` and `folds` need the careful protocol: the paper has neither.")
        if folds and isinstance(splits, pd.Series):
            raise VitalscapeError("Give `folds` or a Series as `split`, not both.")
        y = labels(cohort, outcome, hours)
        groups = whole_groups(cohort, folds, y.index) if folds else None
        self.in_two_folds = 0 if groups is None else len(y) - len(groups)  # stays left out for that
        y = y if groups is None else y[groups.index]
        patients = cohort.stays["patient"][y.index]
        self.y, self.stays, self.patients = y.to_numpy(), y.index.to_numpy(), pd.factorize(patients)[0]
        names = {*measurements, *self.base.measurements}
        self._readings = {name: Readings(cohort, name, y.index, hours) for name in names}
        self._facts = self.base.table(cohort.stays.loc[y.index])

        self.folds: dict[int, Folds] = {}
        self._shuffles: dict[int, np.ndarray] = {}
        if isinstance(splits, pd.Series):
            self.folds[0] = Folds.held_out(part_numbers(splits, patients, self.protocol.careful))
        elif not self.protocol.careful:
            self._shuffles = {seed: np.random.default_rng(seed).permutation(len(y)) for seed in splits}
        elif groups is None:
            self.folds = {seed: Folds.random(self.y, patients.to_numpy(), seed) for seed in splits}
        else:
            self.folds = {seed: Folds.grouped(groups, self.y, patients.to_numpy(), seed) for seed in splits}
        self._known: dict[tuple, Any] = {}
        self._scaled: dict[tuple, list[Scaled]] = {}
        self._held = 0

    @property
    def training_rows(self) -> float:
        """The mean size of a careful fit's training sets."""
        folds = next(iter(self.folds.values()))
        return max(1.0, float(np.mean([len(rows) for rows in folds.training])))

    def __getstate__(self) -> dict[str, Any]:
        """Each worker fills its own caches, which can be far larger than the data."""
        return vars(self) | {"_known": {}, "_scaled": {}, "_held": 0}

    def remembered(self, key: tuple, compute: Any) -> Any:
        """`compute()`, once for each `key` in each worker."""
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]

    def digest(self, items: Sequence[str], window: str, split: int) -> bytes:
        """Equal for two problems only if they hold the same numbers, whatever their names and hours."""

        def of_split() -> bytes:
            layout = self._shuffles[split] if split in self._shuffles else self.folds[split].cell
            members = np.concatenate(self.folds[split].members) if self.protocol.careful else np.empty(0)
            return _digest(self.y, self.patients, layout, members, self._facts.to_numpy(float))

        def of_window(name: str) -> bytes:
            return self.remembered(
                ("digest", name, window), lambda: b"".join(map(_digest, self._window(name, window)))
            )

        base = [b"base", *map(of_window, self.base.measurements)] if self.base.measurements else []
        return b"".join([self.remembered(("digest", split), of_split), *map(of_window, items), *base])

    def blocks(self, items: Sequence[str], window: str) -> dict[str, np.ndarray]:
        """For each of `items` and of the base's measurements: a row an hour, and a column a stay."""
        return {name: self._window(name, window) for name in (*items, *self.base.measurements)}

    def values(self, blocks: dict[str, np.ndarray]) -> np.ndarray:
        """Every input, a row each: the `blocks`, and then the base's facts."""
        return np.concatenate([*blocks.values(), self._facts.to_numpy(float).T])

    def columns(self, items: Sequence[str], window: str) -> list[str]:
        names, span = (*items, *self.base.measurements), window_hours(window)
        return [*(f"{name} hour {hour}" for name in names for hour in span), *self._facts]

    def scaled(self, items: Sequence[str], window: str, split: int) -> list[list[Scaled]]:
        """For each measurement of `blocks`, and lastly for the facts: what each member sees of it."""
        keys = [*((name, window, split) for name in (*items, *self.base.measurements)), (None, "1", split)]
        return [self._scaled.get(key) or self._scale(*key) for key in keys]

    def coverage(self, items: Sequence[str], window: str) -> float:
        """The share of stays that have every one of the measurements."""
        latest = str(window_hours(window)[0])
        taken = [
            self.remembered(("taken", name, latest), lambda n=name: ~np.isnan(self._window(n, latest)[0]))
            for name in items
        ]
        return float(np.mean(np.all(taken, axis=0)))

    def shortfall(self, blocks: dict[str, np.ndarray], window: str, **parts: np.ndarray) -> str | None:
        """Why nothing can be fitted to the stays `training` and chosen on any other `parts`, if so."""
        measured = {name: ~np.isnan(block[0]) for name, block in blocks.items()}
        if absent := [name for name, taken in measured.items() if not taken.any()]:
            hours = self.hours + 1 - window_hours(window)[0] if self.protocol.careful else self.hours
            return f"no stay has {' or '.join(absent)} in its first {hours} hours"
        for part, rows in parts.items():
            events = int(self.y[rows].sum())
            if min(events, len(rows) - events) < FEWEST:
                kind = "events" if events < FEWEST else "stays without the event"
                return f"too few {kind}: fewer than {FEWEST} in the {part} part"
        for name, taken in measured.items():
            if (self.y & taken)[parts["training"]].sum() < FEWEST:
                return f"too few events: fewer than {FEWEST} among the training stays with {name}"
        return None

    def problem(self, items: Sequence[str], window: str, split: int) -> Problem:
        """The paper's one split, or that of a careful fit's first member."""
        blocks = self.blocks(items, window)
        values = self.values(blocks)
        if self.protocol.careful:
            rows = self.folds[split].parts()
            shortfall = self.shortfall(blocks, window, training=rows["train"], validation=rows["validation"])
            values = Scaling.of(values[:, rows["train"]]).applied(values)
        else:
            rows = self._complete_rows(~np.isnan(values).any(axis=0), split)
            shortfall = self.shortfall(blocks, window, training=rows["train"], test=rows["test"])
            if shortfall is None:
                size = np.abs(values[:, np.concatenate(list(rows.values()))]).mean(axis=1, keepdims=True)
                values = values / np.where(size > 0, size, 1)
        parts = {
            name: Part(values.T[chosen], self.y[chosen], self.patients[chosen], self.stays[chosen])
            for name, chosen in rows.items()
        }
        columns, coverage = self.columns(items, window), self.coverage(items, window)
        return Problem(**parts, columns=columns, coverage=coverage, shortfall=shortfall)

    def _window(self, name: str, window: str) -> np.ndarray:
        span = window_hours(window, self.hours)
        return self._readings[name].window(span, look_ahead=not self.protocol.careful)

    def _scale(self, name: str | None, window: str, split: int) -> list[Scaled]:
        folds, blocks = self.folds[split], {name: self._window(name, window)} if name else {}
        values, members = blocks[name] if name else self.values({}), []
        chooser = {} if folds.is_nested else {"validation": folds.rows[1]}
        for at, train in enumerate(folds.training):
            scaling = Scaling.of(values.take(train, axis=1))
            scaled = scaling.applied(values).astype(np.float32)
            seen, unseen = (scaled.take(rows, axis=1) for rows in (train, folds.rows_of(folds.unseen(at))))
            shortfall = self.shortfall(blocks, window, training=train, **chooser)
            members.append(Scaled(scaling, seen, unseen, shortfall))
        if self._held > _MOST_HELD:
            self._scaled, self._held = {}, 0
        self._scaled[name, window, split], self._held = members, self._held + values.size * len(members)
        return members

    def _complete_rows(self, complete: np.ndarray, split: int) -> dict[str, np.ndarray]:
        if split in self.folds:
            return {name: rows[complete[rows]] for name, rows in self.folds[split].parts().items()}
        # Every combination halves the same shuffle, so their test halves overlap and can be paired.
        order = self._shuffles[split][complete[self._shuffles[split]]]
        half = len(order) // 2
        return {"train": order[:half], "validation": order[:0], "test": order[half:]}


def prepare(
    cohort: Cohort,
    measurements: str | Sequence[str],
    window: str = "1",
    protocol: str | Protocol = "careful",
    outcome: str = "died",
    split: int | pd.Series = 0,
    hours: int = 48,
    *,
    base: str | Sequence[str] | None = None,
    folds: str | None = None,
) -> Problem:
    """Filled and scaled matrices of some measurements, to fit and score a model by hand.

    Parameters
    ----------
    cohort, measurements, window, protocol, outcome, hours, base, folds
        As for `survey`, with one window.
    split
        A seed, or a Series that gives each stay as "train", "validation" or "test".

    Returns
    -------
    A `Problem`, whose `train`, `validation` and `test` each have `X`, `y`, `patients` and `stays`. Under
    "careful" these are three of a survey's five folds, the fourth and the fifth.

    Examples
    --------
    >>> problem = vs.prepare(vs.load("simulated"), ["GCS", "BUN"])
    >>> network = vs.Network(problem.train.X, problem.train.y, hidden=3)
    """
    cohort = load(cohort)
    items = measurements_named(cohort, measurements)
    if not items:
        raise VitalscapeError("Name at least one measurement.")
    given = isinstance(split, pd.Series)
    seed = 0 if given else whole_number(split, "split", 0)
    splits = split if given else [seed]
    if protocol_named(protocol).careful and not given and not folds:
        splits, seed = split_stays(cohort, outcome, seed, hours), 0
    data = Dataset(cohort, items, protocol, outcome, splits, hours, base, folds)
    return data.problem([name for name in items if name not in data.base.measurements], window, seed)


def _typical(known: np.ndarray) -> float:
    """The median; but of two values the mean, so that an unknown category is not taken for one of them."""
    if not len(known):
        return 0.0
    return float(
        known.mean() if ((known == known.min()) | (known == known.max())).all() else np.median(known)
    )


def _digest(*arrays: np.ndarray) -> bytes:
    # NaN has many bit patterns, and integers many widths.
    canonical = (np.nan_to_num(array.astype("<f8"), nan=np.inf).tobytes() for array in arrays)
    return hashlib.sha256(b"".join(canonical)).digest()[:16]
