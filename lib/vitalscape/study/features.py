"""From a cohort to the scaled training, validation and test matrices of one combination and window."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from vitalscape.cohort.cohort import Cohort
from vitalscape.errors import VitalscapeError
from vitalscape.privacy import SMALLEST_GROUP
from vitalscape.study.protocols import PARTS, Protocol, labels, part_numbers, protocol_named, split_stays

FEWEST = SMALLEST_GROUP  # stays of each outcome, in every part that fits or chooses


def on_grid(standardised: np.ndarray) -> np.ndarray:
    """Round away the 1e-16 or so that a change of unit leaves, which would send a search elsewhere."""
    return np.round(standardised * 2**16) / 2**16 + 0.0  # adding 0 turns -0 into 0


def window_hours(window: str | int, hours: int = 48) -> range:
    """The hours of "3" or "1-6", counted back from the end of the first `hours` hours."""
    match = re.fullmatch(r"\s*(\d+)\s*(?:[-–]\s*(\d+)\s*)?", str(window))
    if not match:
        raise VitalscapeError(f"Cannot read the window {window!r}. Write an hour, '3', or a range, '1-6'.")
    first, last = sorted((int(match[1]), int(match[2] or match[1])))
    if first < 1 or last > hours:
        raise VitalscapeError(
            f"There is no hour {last if first else 0}: hours run from 1 (the most recent) to {hours}."
        )
    return range(first, last + 1)


def window_name(span: range) -> str:
    return f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0])


@dataclass(frozen=True)
class Part:
    X: np.ndarray
    y: np.ndarray
    patients: np.ndarray
    stays: np.ndarray


@dataclass(frozen=True)
class Problem:
    """One combination and window, split and scaled. `shortfall` says why it cannot be fitted, if so."""

    train: Part
    validation: Part
    test: Part
    held_out: Part
    columns: list[str]
    coverage: float  # the share of stays in which every one of the measurements was taken
    shortfall: str | None


class Dataset:
    """All that fits need of a cohort, as plain arrays: what a cluster's workers receive, once.

    Each of `splits` is the seed of one of the protocol's splits. A Series that gives each stay's part
    replaces them, and is then split 0.
    """

    def __init__(
        self,
        cohort: Cohort,
        measurements: Iterable[str],
        protocol: str | Protocol = "careful",
        outcome: str = "died",
        splits: Iterable[int] | pd.Series = (0,),
        hours: int = 48,
    ) -> None:
        self.protocol, self.hours = protocol_named(protocol), hours
        y = labels(cohort, outcome, hours)
        patients = cohort.stays["patient"][y.index]
        self.y, self.stays, self.patients = y.to_numpy(), y.index.to_numpy(), pd.factorize(patients)[0]
        # Hours by stays, so that a window is one contiguous block.
        self.grids = {
            name: np.ascontiguousarray(cohort.hourly(name, hours, fill=True).loc[y.index].T, dtype=float)
            for name in measurements
        }
        self.parts: dict[int, np.ndarray] = {}
        self.shuffles: dict[int, np.ndarray] = {}
        if isinstance(splits, pd.Series):
            self.parts[0] = part_numbers(splits, patients, self.protocol.by_patient)
        elif self.protocol.by_patient:
            for seed in splits:
                self.parts[seed] = part_numbers(split_stays(cohort, outcome, seed, hours), patients, False)
        else:
            self.shuffles = {seed: np.random.default_rng(seed).permutation(len(y)) for seed in splits}
        self._hour_digests = {name: [_digest(hour) for hour in grid] for name, grid in self.grids.items()}
        self._split_digests = {
            seed: _digest(self.y, self.patients, split)
            for seed, split in (self.parts | self.shuffles).items()
        }

    def digest(self, items: Sequence[str], window: str, split: int) -> bytes:
        """Equal for two problems only if they hold the same numbers, whatever their names and hours."""
        span = window_hours(window, self.hours)
        columns = (self._hour_digests[name][hour - 1] for name in items for hour in span)
        return self._split_digests[split] + b"".join(columns)

    def problem(self, items: Sequence[str], window: str, split: int) -> Problem:
        span = window_hours(window, self.hours)
        values = np.concatenate([self.grids[name][span[0] - 1 : span[-1]] for name in items])
        measured = ~np.isnan(values[:: len(span)])  # the carry rule fills all of a stay's hours or none
        complete = measured.all(axis=0)
        rows = self._rows(np.ones_like(complete) if self.protocol.impute else complete, split)
        shortfall = self._shortfall(rows, dict(zip(items, measured, strict=True)))
        if shortfall is None:
            values = self._scaled(values, rows)
        parts = {
            name: Part(values.T[chosen], self.y[chosen], self.patients[chosen], self.stays[chosen])
            for name, chosen in rows.items()
        }
        return Problem(
            **parts,
            held_out=parts[self.protocol.held_out],
            columns=[f"{name} hour {hour}" for name in items for hour in span],
            coverage=float(complete.mean()),
            shortfall=shortfall,
        )

    def _rows(self, usable: np.ndarray, split: int) -> dict[str, np.ndarray]:
        if split in self.parts:
            return {name: np.flatnonzero(usable & (self.parts[split] == i)) for i, name in enumerate(PARTS)}
        # Every combination halves the same shuffle, so their test halves overlap and can be paired.
        order = self.shuffles[split][usable[self.shuffles[split]]]
        half = len(order) // 2
        return {"train": order[:half], "validation": order[:0], "test": order[half:]}

    def _shortfall(self, rows: dict[str, np.ndarray], measured: dict[str, np.ndarray]) -> str | None:
        if absent := [name for name, taken in measured.items() if not taken.any()]:
            return f"no stay has {' or '.join(absent)} in its first {self.hours} hours"
        for part in ("train", self.protocol.held_out):
            events = int(self.y[rows[part]].sum())
            if min(events, len(rows[part]) - events) < FEWEST:
                kind = "events" if events < FEWEST else "stays without the event"
                return f"too few {kind}: fewer than {FEWEST} in the {part.replace('train', 'training')} part"
        for name, taken in measured.items():
            if self.y[rows["train"]][taken[rows["train"]]].sum() < FEWEST:
                return f"too few events: fewer than {FEWEST} among the training stays with {name}"
        return None

    def _scaled(self, values: np.ndarray, rows: dict[str, np.ndarray]) -> np.ndarray:
        for column in values if self.protocol.impute else ():
            if (missing := np.isnan(column)).any():
                column[missing] = np.nanmedian(column[rows["train"]])
        if not self.protocol.standardise:
            size = np.abs(values[:, np.concatenate(list(rows.values()))]).mean(axis=1, keepdims=True)
            return values / np.where(size > 0, size, 1)
        seen = values[:, rows["train"]]
        # An input that never varies in training says nothing: an infinite scale makes it 0 everywhere.
        scale = np.where(np.ptp(seen, axis=1) > 0, seen.std(axis=1), np.inf)
        return on_grid((values - seen.mean(axis=1)[:, None]) / scale[:, None])


def prepare(
    cohort: Cohort,
    measurements: Sequence[str],
    window: str = "1",
    protocol: str | Protocol = "careful",
    outcome: str = "died",
    split: int | pd.Series = 0,
    hours: int = 48,
) -> Problem:
    """The matrices that a survey would fit and score for these measurements."""
    items = [cohort.resolve(name) for name in measurements]
    if not items:
        raise VitalscapeError("Name at least one measurement.")
    if isinstance(split, pd.Series):
        return Dataset(cohort, items, protocol, outcome, split, hours).problem(items, window, 0)
    return Dataset(cohort, items, protocol, outcome, [split], hours).problem(items, window, split)


def _digest(*arrays: np.ndarray) -> bytes:
    # NaN has many bit patterns, and integers many widths.
    canonical = (np.nan_to_num(array.astype("<f8"), nan=np.inf).tobytes() for array in arrays)
    return hashlib.sha256(b"".join(canonical)).digest()[:16]
