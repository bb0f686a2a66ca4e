"""A table of untouched cells under its headings, without the rows that are not data."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from vitalscape.cohort.catalogue import plain
from vitalscape.cohort.headings import BOOKKEEPING, IDENTIFIER, says, split_unit
from vitalscape.cohort.sources.tables import columns, workbooks
from vitalscape.cohort.sources.tables.mapping import Mapping, quoted
from vitalscape.cohort.sources.tables.units import refuse_too_many
from vitalscape.errors import VitalscapeError

NAMING = ("stay", "patient", "measurement")  # roles whose cells are names, however like numbers they look
TOTAL = r"(?i)(grand |sub)?totals?\b|(sum|mean|average|median)$"
FOOTNOTE = r"(?i)# |\*|.*:$|[a-z]{2,}:? [a-z]{2,}|\(?\d+ rows?\b"
Piece = tuple[Sequence[int], dict[int, pa.Array]]  # some rows' line numbers, and their cells by position


@dataclass(eq=False)
class Table:
    """`cells` is indexed by line number. `roles` has the headings of each known role, best first.

    `account` gives each heading's role in the end, and how it was read.
    """

    name: str
    cells: pd.DataFrame
    roles: dict[str, list[str]]
    mapping: Mapping
    account: dict[str, tuple[str, str]] = field(default_factory=dict)
    other_rows: int = 0  # footnotes, totals and repeats of the header
    separator: str = ""
    decimal: str = ""  # the marks that its numbers prove
    date_orders: set[str] = field(default_factory=set)

    def heading(self, role: str) -> str:
        return self.roles[role][0]

    def column(self, role: str) -> pd.Series:
        return self.cells[self.heading(role)]

    @property
    def key(self) -> pd.Series:
        """The finest of its ids."""
        return self.column("stay" if "stay" in self.roles else "patient")

    def changes(self, heading: str) -> bool:
        """Whether a column takes several values under one id, in the first rows."""
        head = self.cells[:100_000]
        head = head[head[heading].notna() & ~head[heading].isin([""])]
        return bool(head.groupby(self.key.name, observed=True)[heading].nunique().max() > 1)

    def take(self, rows: np.ndarray) -> Table:
        return replace(self, cells=self.cells.iloc[rows])

    def error(self, cause: str, rows: np.ndarray | None = None) -> VitalscapeError:
        """An error that points at the first of the `rows` that are true, without quoting it."""
        line = "" if rows is None else f", line {self.cells.index[np.argmax(rows)]}"
        return VitalscapeError(f"{self.name}{line}: {cause}")


@dataclass(frozen=True)
class Stray:
    """A file or sheet with no header that has a stay column, and its opening rows."""

    name: str
    rows: list[list[str]]
    is_empty: bool = False


def find_roles(headings: Iterable[Any], mapping: Mapping) -> dict[str, list[str]]:
    ranked = sorted(
        (role, group, spelt != plain(heading), rank, heading)
        for heading in (" ".join(str(each).split()) for each in headings)
        if not mapping.lists("ignore", heading) and not mapping.lists("measurements", heading)
        for spelt in {plain(heading), plain(split_unit(heading)[0])}
        for role, group, rank in mapping.headings.get(spelt, ())
    )
    roles: dict[str, list[str]] = {}
    groups: dict[str, int] = {}
    for role, group, *_, heading in sorted(ranked, key=lambda each: (each[1], each[3], each[2])):
        if groups.setdefault(role, group) == group and heading not in roles.get(role, ()):
            roles.setdefault(role, []).append(heading)
    if "stay" in roles and "patient" not in mapping.columns:  # then a bare "id" may well number the rows
        roles["patient"] = [heading for heading in roles.get("patient", []) if plain(heading) != "id"]
    return {role: found for role, found in roles.items() if found}


def assemble(name: str, headings: list[Any], pieces: Iterable[Piece], mapping: Mapping) -> Table | Stray:
    headings = [normalize("NFC", str(heading)).replace(columns.TRUE_NUMBER, "") for heading in headings]
    headings = [" ".join(heading.split()) for heading in headings]
    roles = find_roles(headings, mapping)
    if not roles.keys() & {"stay", "patient"}:
        return Stray(name, [headings])
    known = {heading: role for role in reversed(roles) for heading in roles[role]}
    naming = {heading for role in NAMING for heading in roles.get(role, ())}
    refuse_too_many(
        sum(h not in known and bool(h) and not mapping.lists("ignore", h) for h in headings), name
    )
    key = headings.index((roles.get("stay") or roles["patient"])[0])
    gathered: dict[int, list[pa.Array]] = {}
    account: dict[str, tuple[str, str]] = {}
    labels: set[str] = set()
    lines: list[Sequence[int]] = []
    for numbers, cells in (piece for piece in pieces if len(piece[0])):
        cells = {at: columns.compact(each, headings[at] in naming) for at, each in cells.items()}
        if not lines:
            if _is_subheading([str(each[0].as_py() or "").strip() for each in cells.values()], key):
                headings = [
                    _two_rows(h, str(cells[at][0].as_py() or "").strip(), h in known)
                    for at, h in enumerate(headings)
                ]
                numbers, cells = numbers[1:], {at: each[1:] for at, each in cells.items()}
            by_stay = 2 * len(cells[key].dictionary) > len(numbers) and "value" not in roles
            for at, heading in enumerate(headings):
                reason = _unread(heading, cells[at], heading in known or by_stay, mapping)
                if reason is None:
                    gathered[at] = []
                if reason != "":
                    account[heading or f"column {at + 1}"] = ("not read", reason) if reason else ("", "")
        for at, kept in gathered.items():
            kept.append(cells[at])
            if "value" in roles and [headings[at]] == roles.get("measurement", [])[:1]:
                labels |= {plain(label or "") for label in cells[at].dictionary.to_pylist()}
                refuse_too_many(len(labels - {"", plain(headings[at])}), name)  # without reading on
        lines.append(numbers)
    if not lines:
        raise VitalscapeError(f"{name}: there are no rows under the header.")
    kept_headings = pd.Index([headings[at] for at in gathered])
    if (twice := kept_headings.map(plain).duplicated()).any():
        raise VitalscapeError(f"{name} has two columns called {kept_headings[twice][0]!r}.")
    first, size = lines[0][0] if len(lines[0]) else 0, sum(map(len, lines))
    unbroken = size and len(lines[-1]) and lines[-1][-1] - first + 1 == size
    index = pd.RangeIndex(first, first + size) if unbroken else pd.Index(np.concatenate(lines).astype(int))
    frame = pd.DataFrame(
        {headings[at]: columns.joined(kept) for at, kept in gathered.items()}, index, copy=False
    )
    return _only_data(Table(name, frame, find_roles(frame.columns, mapping), mapping, account), headings[key])


def _is_subheading(row: list[str], key: int) -> bool:
    """Whether the row under the header holds units or subheadings."""
    is_value = re.compile(r"[<>-]?[\d.,]*\d(?![\d^*eE³⁹]*/\D)")
    return row[key] in ("", "-") and any(row) and not any(map(is_value.match, row))


def _two_rows(heading: str, below: str, has_role: bool) -> str:
    below = below[1:-1] if re.fullmatch(r"\(.*\)|\[.*\]", below) else below.strip("-")
    if not below or (
        has_role and not re.fullmatch(r"(?i)s|h|d|sec|mins?|hrs?|(second|minute|hour|day|month)s", below)
    ):
        return heading
    return f"{heading} ({below})" if heading else below


def _unread(heading: str, cells: pa.Array, is_wanted: bool, mapping: Mapping) -> str | None:
    """Why a column is not even read, judging by its first piece. It is "" for an empty one."""
    is_text = pa.types.is_dictionary(cells.type)
    if not heading or heading.startswith(("Unnamed: ", "__index_level_")):
        return "it has no heading" if not is_text or any(map(str.strip, cells.dictionary.to_pylist())) else ""
    if mapping.lists("ignore", heading):
        return "the mapping ignores it"
    if is_wanted or mapping.lists("measurements", heading) or len(cells) < 10 * columns.FEWEST_TYPED:
        return None
    is_prose = (
        is_text and not pc.any(pc.match_substring_regex(cells.dictionary[:100], r"^\W*[\d.,]+(\W|$)")).as_py()
    )
    if (is_prose or says(heading, f"{IDENTIFIER}|{BOOKKEEPING}")) and 4 * len(cells.unique()) > len(cells):
        return "ids or free text"
    return None


def _only_data(table: Table, key: str) -> Table:
    """The table without empty rows, footnotes, totals and repeats of the header."""
    filled = np.zeros(len(table.cells), np.int8)  # cells in each row, counted up to 2
    for heading, column in table.cells.items():
        is_text = isinstance(column.dtype, pd.CategoricalDtype)
        if is_text and workbooks.UNCALCULATED in column.cat.categories:
            raise table.error(
                f"{heading!r} has formulas without results. Open the workbook in Excel and save it, or leave "
                f"the column out in a mapping file: ignore = [{quoted(heading)}].",
                (column == workbooks.UNCALCULATED).to_numpy(),
            )
        if filled.min(initial=2) < 2:
            filled += (column != "" if is_text else column.notna()).to_numpy() & (filled < 2)
    ids = table.cells[key].array
    total, prose = (np.asarray(ids.categories.str.match(each), bool) for each in (TOTAL, FOOTNOTE))
    data = filled > 1
    if (odd := total | (ids.categories == key)).any():
        data &= ~odd[ids.codes]
    if prose.any() and len(plain_rows := np.flatnonzero(data & ~(prose | (ids.categories == ""))[ids.codes])):
        data[plain_rows[-1] :] &= ~prose[ids.codes[plain_rows[-1] :]]
    if not data.any():
        raise table.error("there are no rows under the header.")
    if not data.all():
        table.other_rows = int(np.count_nonzero(filled[~data]))
        rows = np.count_nonzero(data)
        table.cells = table.cells[:rows] if data[:rows].all() else table.cells[data]  # a slice is no copy
        for heading in table.cells.select_dtypes("category"):
            table.cells[heading] = columns.without_unused(table.cells[heading].array)
    for heading in (each for each in table.cells if table.mapping.lists("fill_down", each)):
        column = table.cells[heading]
        above = np.maximum.accumulate(np.arange(len(column)) * (column.notna() & (column != "")).to_numpy())
        table.cells[heading] = column.array.take(above)
    return table
