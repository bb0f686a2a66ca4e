"""Columns gathered piece by piece. Text is held as codes into its distinct cells."""

from contextlib import suppress
from datetime import datetime, time, timedelta
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

TRUE_NUMBER = "\u2063"  # follows a workbook's number, whose point is a decimal point whatever the text's are
FEWEST_TYPED = 2000  # distinct cells in a piece, above which clean text is converted, not looked up
PLAIN_DECIMAL = r"^-?(\d*\.(\d\d?|\d{4,})|(0|\d{4,})?\.\d+)$"
INVISIBLE = r"\x00|\x1b\[[\d;]*m|\x{200b}|\x{feff}"  # padding, colour codes and spaces of no width
EMPTY = pa.array(["", "NA", "NULL", "null"])


def cell_text(cell: Any) -> str:
    """A cell of a workbook or of a DataFrame's mixed column, as a CSV file would have it."""
    if isinstance(cell, time):
        cell = datetime.combine(datetime.min, cell) - datetime.min
    if cell is None or (np.ndim(cell) == 0 and pd.isna(cell)):
        return ""
    if isinstance(cell, timedelta):
        seconds = round(abs(cell.total_seconds()))
        return f"{'-' * (cell.days < 0)}{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    if isinstance(cell, Real) and not isinstance(cell, int | np.integer):
        return f"{cell:.0f}" if float(cell).is_integer() else f"{cell}{TRUE_NUMBER}"
    return str(cell)


def from_pandas(column: pd.Series) -> pa.Array:
    if column.dtype != object:
        with suppress(pa.ArrowException, TypeError):
            array = pa.array(column, from_pandas=True)
            return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    try:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
    except TypeError:  # lists and the like
        codes, distinct = pd.factorize(column.map(str))
    return pa.DictionaryArray.from_arrays(codes, pa.array(list(map(cell_text, distinct)), pa.string()))


def typed(text: pa.Array, numbers: bool) -> pa.Array:
    """Text as numbers or ISO timestamps if every cell is plainly that. Otherwise it stays text."""
    kinds = [pa.timestamp("ms"), pa.timestamp("ms", "UTC"), *([pa.float64()] if numbers else [])]
    filled = text
    if pc.min(pc.binary_length(text)).as_py() <= 4:
        filled = pc.if_else(pc.is_in(text, EMPTY), None, text)
    for kind in kinds:
        with suppress(pa.ArrowInvalid):
            filled[:100].cast(kind)
            if kind == pa.float64():
                head = filled[:1000]
                clear = pc.any(pc.match_substring_regex(head, PLAIN_DECIMAL)).as_py()
                if clear or not pc.any(pc.match_substring(filled, ".")).as_py():  # 1.200 may be 1200
                    return filled.cast(kind)
            elif (pc.min(pc.binary_length(filled)).as_py() or 0) >= len("2024-03-02 09:30"):
                return filled.cast(kind)
    return text


def compact(piece: pa.Array, as_text: bool = False) -> pa.Array:
    """Numbers and times as they are, unless `as_text`, and anything else as codes into text."""
    if types.is_dictionary(piece.type) and not _is_text(piece.dictionary):
        piece = piece.dictionary_decode()
    kind = piece.type
    if types.is_float32(kind) or types.is_decimal(kind):  # its 0.1 must not widen to 0.100000001
        coded = piece.dictionary_encode()
        piece = coded.dictionary.cast(pa.string()).cast(pa.float64()).take(coded.indices)
    elif types.is_nested(kind) or types.is_null(kind) or types.is_binary(kind):
        piece = pa.nulls(len(piece), pa.string())
    kind = piece.type
    is_typed = (types.is_integer, types.is_floating, types.is_timestamp, types.is_duration)
    if not as_text and any(test(kind) for test in is_typed):
        return piece
    coded = piece if types.is_dictionary(kind) else piece.dictionary_encode()
    distinct, codes = coded.dictionary, coded.indices
    if types.is_floating(kind):
        distinct = pa.array(map(cell_text, distinct.to_pylist()), pa.string())
    distinct = distinct.cast(pa.string()).fill_null("")
    if codes.null_count:
        codes = codes.cast(pa.int32()).fill_null(len(distinct))
        distinct = pa.concat_arrays([distinct, pa.array([""])])
    narrow = pa.from_numpy_dtype(np.min_scalar_type(-len(distinct) - 1))
    return pa.DictionaryArray.from_arrays(codes.cast(narrow, safe=False), distinct, safe=False)


def _is_text(array: pa.Array) -> bool:
    return types.is_string(array.type) or types.is_large_string(array.type)


def joined(pieces: list[pa.Array]) -> Any:
    """One column from compact pieces, which it uses up. Text is a stripped Categorical, "" if blank."""
    kind, size = pieces[0].type, sum(map(len, pieces))
    if not types.is_dictionary(kind) and all(piece.type == kind for piece in pieces):
        return _joined_typed(pieces, size)
    pieces[:] = [piece if types.is_dictionary(piece.type) else compact(piece, True) for piece in pieces]
    written = pa.concat_arrays([piece.dictionary for piece in pieces]).dictionary_encode()
    # A spreadsheet keeps text from becoming a number as '007 or ="007", and padding can hide quotation marks.
    bare = pc.utf8_trim_whitespace(pc.replace_substring_regex(written.dictionary, INVISIBLE, ""))
    bare = pc.replace_substring_regex(bare, '^(?:=?"(.*)"|[\'"](.*)|(.*)")$', r"\1\2\3")
    distinct = pc.utf8_normalize(bare, "NFC").dictionary_encode()  # an accent may be a second character
    narrow = np.min_scalar_type(-len(distinct.dictionary) - 2)
    lookup = distinct.indices.to_numpy().astype(narrow)[written.indices.to_numpy()]
    codes, row, first = np.empty(size, narrow), 0, 0
    while pieces:
        piece = pieces.pop(0)
        codes[row : row + len(piece)] = lookup[first:].take(piece.indices.to_numpy())
        row, first = row + len(piece), first + len(piece.dictionary)
    return pd.Categorical.from_codes(codes, pd.Index(distinct.dictionary.to_pandas()), validate=False)


def _joined_typed(pieces: list[pa.Array], size: int) -> Any:
    kind, row = pieces[0].type, 0
    has_gaps = types.is_integer(kind) and any(piece.null_count for piece in pieces)
    whole = np.empty(size, float if has_gaps else pieces[0][:0].to_numpy(False).dtype)
    while pieces:  # each is freed as it is copied
        piece = pieces.pop(0)
        whole[row : (row := row + len(piece))] = piece.to_numpy(False)
    if types.is_timestamp(kind) and kind.tz:
        return pd.DatetimeIndex(whole, copy=False).tz_localize("UTC").tz_convert(kind.tz).array
    return whole


def as_text(column: pd.Series) -> pd.Categorical:
    """Any column as codes into text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array
    return joined([compact(from_pandas(column), True)])


def first_rows(columns: list[np.ndarray]) -> np.ndarray:
    """The first row of each combination of some columns' integers. A slice at a time, to need little room."""

    def firsts(rows: np.ndarray) -> np.ndarray:
        return rows[~pd.DataFrame(dict(enumerate(each[rows] for each in columns)), copy=False).duplicated()]

    new = np.zeros(len(columns[0]), bool)
    new[:1] = True
    for each in columns:
        new[1:] |= each[1:] != each[:-1]
    starts = range(0, len(new), 1 << 20)
    return firsts(np.concatenate([firsts(np.flatnonzero(new[at : at + (1 << 20)]) + at) for at in starts]))


def counted(codes: np.ndarray, size: int) -> np.ndarray:
    """How often each code occurs. A slice at a time, as `bincount` widens its input."""
    slices = (codes[start : start + (1 << 20)] for start in range(0, len(codes), 1 << 20))
    return sum((np.bincount(each, minlength=size) for each in slices), np.zeros(size, int))


def without_unused(text: pd.Categorical) -> pd.Categorical:
    used = counted(text.codes, len(text.categories)) > 0
    codes = (np.cumsum(used) - 1).astype(text.codes.dtype)[text.codes]
    return pd.Categorical.from_codes(codes, text.categories[used], validate=False)
