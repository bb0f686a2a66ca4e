"""A user's file or DataFrame as tables, under the header wherever it stands."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from vitalscape.cohort.catalogue import plain
from vitalscape.cohort.sources.tables import columns, text, workbooks
from vitalscape.cohort.sources.tables.mapping import Mapping
from vitalscape.cohort.sources.tables.table import NAMING, Piece, Stray, Table, assemble, find_roles
from vitalscape.cohort.sources.tables.units import refuse_too_many
from vitalscape.errors import VitalscapeError

SUFFIXES = (".csv", ".csv.gz", ".tsv", ".tsv.gz", ".txt", ".parquet", ".xlsx", ".xlsm", ".xls")
DAMAGE = (
    OSError,
    EOFError,
    KeyError,
    ValueError,
    SyntaxError,
    zlib.error,
    zipfile.BadZipFile,
    pa.ArrowException,
)


def read_tables(source: Path | pd.DataFrame, mapping: Mapping, label: str = "") -> list[Table | Stray]:
    """The table in a DataFrame or file, or one for each sheet of a workbook."""
    if isinstance(source, pd.DataFrame):
        frame = source.reset_index(drop=not any(source.index.names), allow_duplicates=True)
        return [assemble(label, list(frame.columns), _frame_pieces(frame), mapping)]
    name = source.name
    if name.lower().endswith(".xls"):
        raise VitalscapeError(f"{name} is in Excel's old format. Save it as .xlsx or CSV.")
    try:
        if name.lower().endswith(".parquet"):
            return _read_parquet(source, mapping)
        if name.lower().endswith((".xlsx", ".xlsm")):
            return [
                _read_sheet(f"{name}, sheet {title}", rows, merges, mapping)
                for title, rows, merges in workbooks.sheets(source)
            ]
        return [_read_text(source, mapping)]
    except VitalscapeError:
        raise
    except DAMAGE as error:
        if isinstance(error, MemoryError):
            raise
        raise VitalscapeError(f"{name} is missing, cut off or damaged.") from None


def _score(row: list[str], mapping: Mapping) -> int:
    """How many known headings a row has, if it could be the header."""
    roles = find_roles(row, mapping) if len(row) > 1 else {}
    return len(roles) if roles.keys() & {"stay", "patient"} else 0


def _lists_columns(header: list[str], rows: list[list[str]], mapping: Mapping) -> bool:
    """Whether the supposed header is a line of a data dictionary, with other headings above or below it."""
    at = next(at for at, cell in enumerate(header) if _score([cell, ""], mapping))
    others = {plain(row[at]) for row in rows if len(row) > max(at, 1)} - {plain(header[at])}
    return _score(header, mapping) < 3 and not others.isdisjoint(mapping.headings)


def _frame_pieces(frame: pd.DataFrame) -> Iterator[Piece]:
    yield (
        range(1, len(frame) + 1),
        {at: columns.from_pandas(frame.iloc[:, at]) for at in range(frame.shape[1])},
    )


def _read_parquet(file: Path, mapping: Mapping) -> list[Table | Stray]:
    schema = pq.read_schema(file)
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    if any(isinstance(index, dict) and index["name"] for index in indexes):  # ids kept only as a range
        return read_tables(pd.read_parquet(file), mapping, file.name)

    def pieces() -> Iterator[Piece]:
        line = 1
        with pq.ParquetFile(file, read_dictionary=schema.names, pre_buffer=False) as stored:
            for batch in stored.iter_batches(1 << 19, use_threads=False):
                yield range(line, line := line + len(batch)), dict(enumerate(batch.columns))

    return [assemble(file.name, schema.names, pieces(), mapping)]


def _read_text(file: Path, mapping: Mapping) -> Table | Stray:
    header = text.find_header(file, mapping.encoding, lambda row: _score(row, mapping))
    opening = list(text.opening(file, mapping.encoding))
    alike = [each.cells for each in opening if header and each.separator == header.separator]
    if not header or _lists_columns(header.cells, alike, mapping):
        return Stray(file.name, [] if header else [each.cells for each in opening], not opening)
    table = assemble(file.name, header.cells, _text_pieces(file, header, mapping), mapping)
    return replace(table, separator=header.separator) if isinstance(table, Table) else table


def _text_pieces(file: Path, header: text.Header, mapping: Mapping) -> Iterator[Piece]:
    names = [str(at) for at in range(len(header.cells))]
    roles = find_roles(header.cells, mapping)
    naming = {heading for role in NAMING for heading in roles.get(role, ())}
    kinds = dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string()))

    def parse(line: int, count: int, data: bytes) -> Piece:
        piece: Piece | None = None
        with suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                pyarrow.csv.ParseOptions(delimiter=header.separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=kinds, check_utf8=False),
            )
            if len(table) == count:  # otherwise a quotation mark has joined lines, perhaps by accident
                piece = (
                    range(line, line + count),
                    {at: each.combine_chunks() for at, each in enumerate(table.columns)},
                )
        lines, cells = piece or _piece(text.split(file.name, line, data, header), len(names))
        for at, name in enumerate(names):
            if kinds[name] == pa.string():
                cells[at] = columns.typed(cells[at], mapping.decimal != ",")
        return lines, {at: columns.compact(each) for at, each in cells.items()}

    blocks = text.body(file, mapping.encoding, header)
    for block in islice(blocks, 1):
        lines, cells = parse(*block)
        for at, name in enumerate(names):
            if len(cells[at].dictionary) > columns.FEWEST_TYPED and header.cells[at].strip() not in naming:
                converted = columns.typed(cells[at].dictionary_decode(), mapping.decimal != ",")
                many = len(cells[at].dictionary) > len(lines) // 10  # else one odd cell would cost too much
                if pa.types.is_timestamp(converted.type) or (many and converted.type != pa.string()):
                    kinds[name], cells[at] = pa.string(), converted
        yield lines, cells
    workers = min(4, os.process_cpu_count() or 1)
    with ThreadPoolExecutor(workers) as threads:
        yield from threads.map(lambda block: parse(*block), blocks, buffersize=workers + 1)


def _piece(numbered: Iterable[tuple[int, list[str]]], width: int) -> Piece:
    rows = dict(numbered)
    cells = zip(*rows.values(), strict=True) if rows else [()] * width
    return list(rows), {at: pa.array(column, pa.string()) for at, column in enumerate(cells)}


def _read_sheet(
    name: str, rows: Iterator[list[str]], merges: list[workbooks.Merge], mapping: Mapping
) -> Table | Stray:
    opening = list(islice(rows, text.HEADER_WITHIN))
    scores = [_score(row, mapping) for row in opening]
    if not any(scores) or _lists_columns(opening[(top := int(np.argmax(scores)))], opening, mapping):
        return Stray(name, [] if any(scores) else opening)
    refuse_too_many(len(opening[top]) - len(mapping.ignore) - len(find_roles(opening[top], mapping)), name)
    grid = list(chain(opening, rows))
    width = max(map(len, grid))
    grid = [row + [""] * (width - len(row)) for row in grid]
    roles = find_roles(grid[top], mapping)
    shared = {heading for role in roles.keys() - {"value"} for heading in roles[role]}
    for left, first, right, last in (each for each in merges if each[1] <= len(grid) and each[0] <= width):
        cell = grid[first - 1][left - 1]
        if first - 1 == top < len(grid) - 1 and all(grid[top + 1][left - 1 : right]) and last == first:
            if not any(re.match(r"\d", each) for each in grid[top + 1][left - 1 : right]):  # over subheadings
                grid[top][left - 1 : right] = [cell] * len(grid[top][left - 1 : right])
        elif first - 1 > top and " ".join(grid[top][left - 1].split()) in shared:  # a value is measured once
            for row in grid[first:last]:
                row[left - 1] = cell
    return assemble(name, grid[top], [_piece(enumerate(grid[top + 1 :], top + 2), width)], mapping)
