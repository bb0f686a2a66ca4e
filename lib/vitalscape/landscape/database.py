"""The `Landscape`: minima, transition states and the searches that found them, in one SQLite file."""

import sqlite3
import struct
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from copy import deepcopy
from functools import cached_property
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from vitalscape.checks import listed
from vitalscape.errors import VitalscapeError
from vitalscape.landscape import pathsample
from vitalscape.landscape.points import SAME_COST, Point, Points
from vitalscape.landscape.space import Space
from vitalscape.storage import existing, located, open_database

_POINT = "cost REAL, weights BLOB, log_product REAL, symmetry_order REAL, search INTEGER"
_SETS = "CREATE TABLE sets (name TEXT, minimum INTEGER)"
_SCHEMA = f"""
CREATE TABLE surface (fingerprint TEXT);
CREATE TABLE minima (id INTEGER PRIMARY KEY, {_POINT}, inertia BLOB);
CREATE TABLE transition_states (
    id INTEGER PRIMARY KEY, {_POINT}, minimum_1 INTEGER, minimum_2 INTEGER, inertia BLOB
);
CREATE TABLE searches (id INTEGER PRIMARY KEY, move TEXT, origin INTEGER, target INTEGER, new INTEGER);
{_SETS}
"""
_MIGRATIONS = {
    1: f"ALTER TABLE minima ADD inertia BLOB; ALTER TABLE transition_states ADD inertia BLOB; {_SETS}"
}


WALKS = "hop", "restart"  # the moves that seek minima; the others seek saddles


class Search(NamedTuple):
    """One attempt: its kind, the minima it left and aimed at (0 for none), and the points it added."""

    move: str
    origin: int
    target: int
    new: int


class Counts(NamedTuple):
    minima: int
    transition_states: int
    searches: int

    def __str__(self) -> str:
        return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in self._asdict().items())


_COLUMNS = {"minima": Point._fields[:5], "transition_states": Point._fields[:7], "searches": Search._fields}


class Landscape:
    """The known minima and transition states of one surface. Ids count from 1 and never change.

    With a `path`, what the file holds is read and everything added is written to it. The file holds
    weights and a fingerprint of the surface, never the surface's data.

    Attributes
    ----------
    minima, transition_states, searches : a DataFrame each.
    sets : lists of ids by name. "A" and "B" are PATHSAMPLE's min.A and min.B.
    interrupted : whether the user cut the last search short.
    """

    def __init__(self, surface: Any = None, path: str | Path | None = None) -> None:
        self.surface = surface
        self.path = None if path is None else located(path).resolve()
        self.fingerprint: str | None = getattr(surface, "fingerprint", None)
        self.interrupted = False
        self.sets: dict[str, list[int]] = {}
        self._rows: dict[str, Any] = {"minima": Points(), "transition_states": Points(), "searches": []}
        self._stored_sets: dict[str, list[int]] = {}
        if self.path:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self._transaction(write=not (self.path.is_file() and self.path.stat().st_size)) as db:
                self._read(db)

    @classmethod
    def from_points(
        cls,
        minima: Iterable[Point],
        transition_states: Iterable[Point] = (),
        searches: Iterable[Search] = (),
        surface: Any = None,
    ) -> Landscape:
        """A landscape of points that are known to be distinct. Their ids are their positions, from 1."""
        land = cls(surface)
        for table, rows in zip(_COLUMNS, (minima, transition_states, searches), strict=True):
            land._rows[table].extend(rows)
        land.check(surface)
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
    def saddle_searches(self) -> pd.DataFrame:
        """The rows of `searches` that sought a transition state."""
        searches = self.searches
        return searches[~searches.move.isin(WALKS)]

    @property
    def counts(self) -> Counts:
        """The lengths of the three tables, without building them."""
        return Counts(*map(len, self._rows.values()))

    @property
    def resolution(self) -> float:
        """The difference in cost below which two points of this landscape count as level."""
        costs = np.concatenate([self.minima.cost, self.transition_states.cost])
        if not costs.size or not np.ptp(costs):
            return SAME_COST
        return max(SAME_COST * min(1.0, 1e3 * np.ptp(costs)), 1e-13 * np.abs(costs).max())

    @cached_property
    def space(self) -> Space:
        """The surface with its scales, as measured at the first minimum."""
        if self.surface is None:
            raise VitalscapeError("This needs the landscape's surface: use open_landscape(path, surface).")
        return Space(self.surface, self.minimum(1).weights)

    def __repr__(self) -> str:
        return f"<Landscape: {self.counts}>"

    def minimum(self, id: int) -> Point:
        """The minimum with this id."""
        return self._point("minima", "minimum", id)

    def transition_state(self, id: int) -> Point:
        """The transition state with this id."""
        return self._point("transition_states", "transition state", id)

    def find_minimum(self, point: Point) -> int | None:
        """The id of this minimum or of an image of it, if it is known."""
        return self._rows["minima"].find(self.space, point)

    def find_transition_state(self, point: Point) -> int | None:
        """The id of this transition state or of an image of it, if it is known."""
        return self._rows["transition_states"].find(self.space, point)

    def add_minimum(self, point: Point) -> int:
        """The id of this minimum, new or known. With a file, call it inside `recording`."""
        return self._add("minima", point)

    def add_transition_state(self, point: Point, minimum_1: int, minimum_2: int) -> int:
        """The id of this transition state, new or known. With a file, call it inside `recording`."""
        return self._add("transition_states", point._replace(minimum_1=minimum_1, minimum_2=minimum_2))

    def add_search(self, search: Search) -> None:
        """Note one more search. With a file, call it inside `recording`."""
        self._rows["searches"].append(search)

    def as_of(self, searches: int) -> Landscape:
        """A copy, in memory, of what was known after this many searches."""
        minima = list(takewhile(lambda point: point.search <= searches, self._rows["minima"]))
        saddles = takewhile(
            lambda point: point.search <= searches and max(point.minimum_1, point.minimum_2) <= len(minima),
            self._rows["transition_states"],
        )
        return Landscape.from_points(minima, saddles, self._rows["searches"][:searches], self.surface)

    def absorb(self, other: Landscape) -> None:
        """Add the points of another landscape of the same surface. An empty landscape keeps their ids."""
        other.check(self.surface)
        with self.recording():
            if not self._rows["minima"]:
                for table, rows in other._rows.items():
                    self._rows[table].extend(rows)
                self.sets = other._sets()
                return
            now = len(self._rows["searches"])
            ids = [0, *(self.add_minimum(point._replace(search=now)) for point in other._rows["minima"])]
            for point in other._rows["transition_states"]:
                self.add_transition_state(
                    point._replace(search=now), ids[point.minimum_1], ids[point.minimum_2]
                )
            for name, members in other._sets().items():
                self.sets[name] = [ids[id] for id in members]

    def save(self, path: str | Path) -> Landscape:
        """Store this landscape in a new file, or add it to a file of the same surface; return that one."""
        if self.path == located(path).resolve():
            with self.recording():  # only `sets` can be unwritten
                return self
        if self.surface is None and located(path).exists():
            raise VitalscapeError(
                f"{Path(path).name} exists, and adding to it needs the landscape's surface."
            )
        stored = Landscape(self.surface, path)
        stored.fingerprint = self.fingerprint
        stored.absorb(self)
        return stored

    def to_pathsample(self, folder: str | Path) -> None:
        """Write the files that PATHSAMPLE and disconnectionDPS read."""
        pathsample.write(located(folder), self._rows["minima"], self._rows["transition_states"], self._sets())

    def check(self, surface: Any) -> None:
        """Refuse a surface other than the one that these points lie on."""
        if surface is None or not self._rows["minima"]:
            return
        first = self._rows["minima"][0]
        if not first.weights.size:
            raise VitalscapeError("This landscape was imported without weights, so it cannot be searched.")
        try:  # a surface need not have a fingerprint, but it must give the stored cost
            same = np.isclose(surface.cost(first.weights), first.cost, rtol=SAME_COST, atol=SAME_COST)
        except ValueError, IndexError:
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
            with self._transaction(write=True) as db:
                stored = self._read(db)
                yield
                self._write(db, stored)
        finally:
            self._forget_tables()

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[sqlite3.Connection]:
        opened = open_database(str(self.path), "landscape", 2, _SCHEMA, _MIGRATIONS, write=write)
        try:
            with closing(opened) as db, db:
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield db
        except sqlite3.Error as error:
            raise VitalscapeError(f"Cannot use the landscape file: {error}.") from error

    def _read(self, db: sqlite3.Connection) -> dict[str, int]:
        """Take in the file if it differs from what is here, and return the length of each of its tables."""
        stored = {table: db.execute(f"SELECT max(id) FROM {table}").fetchone()[0] or 0 for table in _COLUMNS}
        if tuple(stored.values()) == self.counts:
            return stored
        (self.fingerprint,) = db.execute("SELECT max(fingerprint) FROM surface").fetchone()
        searches = db.execute(f"SELECT {', '.join(Search._fields)} FROM searches ORDER BY id")
        self._rows["searches"] = [Search(*row) for row in searches]
        for table in ("minima", "transition_states"):
            self._rows[table] = points = Points()
            query = f"SELECT inertia, {', '.join(_COLUMNS[table])} FROM {table} ORDER BY id"
            for inertia, cost, weights, *rest in db.execute(query):
                point = Point(cost, np.frombuffer(weights, "<f8"), *rest)
                points.append(point._replace(inertia=struct.unpack("<3d", inertia)) if inertia else point)
        if self.sets == self._stored_sets:
            self.sets = {}
            for name, id in db.execute("SELECT name, minimum FROM sets ORDER BY rowid"):
                self.sets.setdefault(name, []).append(id)
            self._stored_sets = deepcopy(self.sets)
        self.check(self.surface)
        return stored

    def _write(self, db: sqlite3.Connection, stored: dict[str, int]) -> None:
        if self._rows["minima"] and not stored["minima"]:
            db.execute("INSERT INTO surface VALUES (?)", (self.fingerprint,))
        for table, columns in _COLUMNS.items():
            rows = self._rows[table][stored[table] :]
            if table != "searches":
                rows = [
                    (
                        row.cost,
                        row.weights.astype("<f8").tobytes(),
                        *row[2 : len(columns)],
                        struct.pack("<3d", *row.inertia) if row.inertia else None,
                    )
                    for row in rows
                ]
            if rows:
                db.executemany(f"INSERT INTO {table} VALUES (NULL{', ?' * len(rows[0])})", rows)
        if (sets := self._sets()) != self._stored_sets:
            db.execute("DELETE FROM sets")
            db.executemany(
                "INSERT INTO sets VALUES (?, ?)", [(name, id) for name in sets for id in sets[name]]
            )
            self.sets, self._stored_sets = sets, deepcopy(sets)

    def _sets(self) -> dict[str, list[int]]:
        """`sets`, which the user may have changed, checked."""
        sets = {name: listed(ids) for name, ids in self.sets.items()}
        for id in chain(*sets.values()):
            self.minimum(id)
        return {name: [int(id) for id in ids] for name, ids in sets.items()}

    def _point(self, table: str, kind: str, id: int) -> Point:
        count = len(self._rows[table])
        if not isinstance(id, int | np.integer) or not 1 <= id <= count:
            raise VitalscapeError(f"There is no {kind} {id!r}: this landscape has {count}, numbered from 1.")
        return self._rows[table][id - 1]

    def _add(self, table: str, point: Point) -> int:
        self._forget_tables()
        if not self._rows["minima"]:
            self._rows[table].append(point)
            return 1
        return self._rows[table].add(self.space, point)

    def _forget_tables(self) -> None:
        for table in ("minima", "transition_states"):
            self.__dict__.pop(table, None)

    def _table(self, table: str) -> pd.DataFrame:
        rows, kind = self._rows[table], Search if table == "searches" else Point
        columns = dict(zip(kind._fields, zip(*rows, strict=True), strict=False))
        table_of = {}
        for name in _COLUMNS[table]:
            dtype = kind.__annotations__[name]
            table_of[name] = np.fromiter(columns.get(name, ()), dtype if dtype in (int, float) else object)
        return pd.DataFrame(table_of, pd.RangeIndex(1, len(rows) + 1, name="id"))


def open_landscape(path: str | Path, surface: Any = None) -> Landscape:
    """Open a stored landscape.

    Parameters
    ----------
    path : the file that `explore` or `Landscape.save` wrote.
    surface : the surface that it maps. Analyses and pictures need none; `connect` and `score_minima` do.

    Examples
    --------
    >>> vs.open_landscape("landscape.sqlite").minima.head()
    """
    return Landscape(surface, existing(path, "landscape file"))


def from_pathsample(folder: str | Path, surface: Any = None) -> Landscape:
    """Read a PATHSAMPLE database as it stands, keeping its ids.

    Parameters
    ----------
    folder : where min.data is, and any of ts.data, points.min, points.ts, min.A and min.B.
    surface : the surface that it maps, to search further.

    Examples
    --------
    >>> vs.plot_disconnectivity(vs.from_pathsample("lj38"))
    """
    minima, transition_states, sets = pathsample.read(existing(folder, "PATHSAMPLE folder"))
    land = Landscape.from_points(minima, transition_states, surface=surface)
    land.sets = sets
    return land
