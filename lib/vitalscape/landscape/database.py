"""The `Landscape`: minima, transition states and the searches that found them, in one SQLite file."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from vitalscape.errors import VitalscapeError
from vitalscape.landscape.points import SAME_COST, Point, Points, describe
from vitalscape.storage import open_database

_POINT = "cost REAL, weights BLOB, log_product REAL, symmetry_order REAL, search INTEGER"
_SCHEMA = f"""
CREATE TABLE surface (fingerprint TEXT);
CREATE TABLE minima (id INTEGER PRIMARY KEY, {_POINT});
CREATE TABLE transition_states (id INTEGER PRIMARY KEY, {_POINT}, minimum_1 INTEGER, minimum_2 INTEGER);
CREATE TABLE searches (id INTEGER PRIMARY KEY, move TEXT, origin INTEGER, target INTEGER, new INTEGER)
"""


class Search(NamedTuple):
    """One attempt: its kind, the minima it left and aimed at (0 for none), and the points it added."""

    move: str
    origin: int
    target: int
    new: int


_COLUMNS = {"minima": Point._fields[:5], "transition_states": Point._fields, "searches": Search._fields}


class Landscape:
    """The known minima and transition states of one surface. Ids count from 1 and never change.

    With a `path`, what the file holds is read and everything added is written to it. The file holds
    weights and a fingerprint of the surface, never the surface's data.
    """

    def __init__(self, surface: Any = None, path: str | Path | None = None) -> None:
        self.surface = surface
        self.path = None if path is None else Path(path).expanduser().resolve()
        self.fingerprint: str | None = getattr(surface, "fingerprint", None)
        self.interrupted = False  # whether the user cut the last search short
        self.rows: dict[str, Any] = {"minima": Points(), "transition_states": Points(), "searches": []}
        if self.path:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.recording():
                self.check(surface)

    @classmethod
    def from_minima(cls, surface: Any, minima: Iterable[Any]) -> "Landscape":
        """A landscape of polished minima, each anything with `.weights`, without transition states."""
        land = cls(surface)
        for minimum in minima:
            land.add_minimum(describe(surface, minimum.weights)[0])
        return land

    @cached_property
    def minima(self) -> pd.DataFrame:
        """A row per minimum, indexed by id, lowest first. Columns added to it last until the next search."""
        return self._table("minima").sort_values("cost", kind="stable")

    @cached_property
    def transition_states(self) -> pd.DataFrame:
        """A row per transition state, lowest first, with its ends in `minimum_1` and `minimum_2`."""
        return self._table("transition_states").sort_values("cost", kind="stable")

    @property
    def searches(self) -> pd.DataFrame:
        """A row per search, in order."""
        return self._table("searches")

    @property
    def summary(self) -> str:
        return ", ".join(f"{len(rows):,} {table.replace('_', ' ')}" for table, rows in self.rows.items())

    def __repr__(self) -> str:
        return f"<Landscape: {self.summary}>"

    def minimum(self, id: int) -> Point:
        """The minimum with this id."""
        count = len(self.rows["minima"])
        if not isinstance(id, int | np.integer) or not 1 <= id <= count:
            raise VitalscapeError(f"There is no minimum {id!r}: this landscape has {count}, numbered from 1.")
        return self.rows["minima"][id - 1]

    def add_minimum(self, point: Point) -> int:
        """The id of this minimum, new or known. With a file, call it inside `recording`."""
        return self._add("minima", point)

    def add_transition_state(self, point: Point, minimum_1: int, minimum_2: int) -> int:
        """The id of this transition state, new or known. With a file, call it inside `recording`."""
        return self._add("transition_states", point._replace(minimum_1=minimum_1, minimum_2=minimum_2))

    def absorb(self, other: "Landscape") -> None:
        """Add the points of another landscape of the same surface. An empty landscape keeps their ids."""
        other.check(self.surface)
        with self.recording():
            if not self.rows["minima"]:
                for table, rows in other.rows.items():
                    self.rows[table].extend(rows)
                return
            now = len(self.rows["searches"])
            ids = [0, *(self.add_minimum(point._replace(search=now)) for point in other.rows["minima"])]
            for point in other.rows["transition_states"]:
                self.add_transition_state(
                    point._replace(search=now), ids[point.minimum_1], ids[point.minimum_2]
                )

    def save(self, path: str | Path) -> "Landscape":
        """Store this landscape in a new file, or add it to a file of the same surface; return that one."""
        if self.surface is None and Path(path).exists():
            raise VitalscapeError(
                f"{Path(path).name} exists, and adding to it needs the landscape's surface."
            )
        stored = Landscape(self.surface, path)
        stored.fingerprint = self.fingerprint
        stored.absorb(self)
        return stored

    def to_pathsample(self, folder: str | Path) -> None:
        """Write the files that PATHSAMPLE and disconnectionDPS read."""
        from vitalscape.landscape.pathsample import to_pathsample  # which imports this module

        to_pathsample(self, folder)

    def check(self, surface: Any) -> None:
        """Refuse a surface other than the one that these points lie on."""
        if surface is None or not self.rows["minima"]:
            return
        first = self.rows["minima"][0]
        if not first.weights.size:
            raise VitalscapeError("This landscape was imported without weights, so it cannot be searched.")
        try:  # a surface need not have a fingerprint, but it must give the stored cost
            same = np.isclose(surface.cost(first.weights), first.cost, rtol=SAME_COST, atol=SAME_COST)
        except (ValueError, IndexError):
            same = False
        if not same or self.fingerprint not in (None, getattr(surface, "fingerprint", None)):
            name = self.path.name if self.path else "The landscape"
            raise VitalscapeError(
                f"{name} was made from other data or another model. Give this one its own file."
            )

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Write what the block adds in one transaction, after taking in what other processes wrote."""
        try:
            if self.path is None:
                yield
                return
            with closing(open_database(self.path, "landscape", 1, _SCHEMA)) as db, db:
                db.execute("BEGIN IMMEDIATE")
                stored = self._read(db)
                yield
                self._write(db, stored)
        except sqlite3.Error as error:
            raise VitalscapeError(f"Cannot use the landscape file: {error}.") from error
        finally:
            self._forget_tables()

    def _read(self, db: sqlite3.Connection) -> dict[str, int]:
        stored = {table: db.execute(f"SELECT max(id) FROM {table}").fetchone()[0] or 0 for table in _COLUMNS}
        if any(count != len(self.rows[table]) for table, count in stored.items()):
            (self.fingerprint,) = db.execute("SELECT max(fingerprint) FROM surface").fetchone()
            self.rows = {"minima": Points(), "transition_states": Points(), "searches": []}
            for table, columns in _COLUMNS.items():
                for row in db.execute(f"SELECT {', '.join(columns)} FROM {table} ORDER BY id"):
                    self.rows[table].append(
                        Search(*row)
                        if table == "searches"
                        else Point(row[0], np.frombuffer(row[1], "<f8"), *row[2:])
                    )
            self.check(self.surface)
        return stored

    def _write(self, db: sqlite3.Connection, stored: dict[str, int]) -> None:
        if self.rows["minima"] and not stored["minima"]:
            db.execute("INSERT INTO surface VALUES (?)", (self.fingerprint,))
        for table, columns in _COLUMNS.items():
            rows = self.rows[table][stored[table] :]
            if table != "searches":
                rows = [
                    (row.cost, row.weights.astype("<f8").tobytes(), *row[2 : len(columns)]) for row in rows
                ]
            db.executemany(f"INSERT INTO {table} VALUES (NULL{', ?' * len(columns)})", rows)

    def _add(self, table: str, point: Point) -> int:
        self._forget_tables()
        return self.rows[table].add(self.surface, point)

    def _forget_tables(self) -> None:
        for table in ("minima", "transition_states"):
            self.__dict__.pop(table, None)

    def _table(self, table: str) -> pd.DataFrame:
        rows, kind = self.rows[table], Search if table == "searches" else Point
        frame = pd.DataFrame(
            list(rows), columns=kind._fields, index=pd.RangeIndex(1, len(rows) + 1, name="id")
        )
        numbers = {name: dtype for name, dtype in kind.__annotations__.items() if dtype in (int, float)}
        return frame.astype(numbers)[list(_COLUMNS[table])]


def open_landscape(path: str | Path, surface: Any = None) -> Landscape:
    """Open a stored landscape. Analyses and pictures need no `surface`; `connect` does."""
    if not Path(path).expanduser().is_file():
        raise VitalscapeError(f"There is no landscape file {Path(path).name}.")
    return Landscape(surface, path)
