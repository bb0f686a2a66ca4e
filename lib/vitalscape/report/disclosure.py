"""The rule of `vitalscape.privacy`, applied to a whole table without being told which column is what."""

import re
from collections.abc import Collection, Iterable
from itertools import permutations
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from vitalscape import privacy
from vitalscape.errors import VitalscapeError

HIDDEN, WITHHELD = f"<{privacy.SMALLEST_GROUP}", "withheld"
COUNTS = re.compile(
    r"(?i)(?!.*[ _]per[ _])(.*[ _])?(stays|patients|events|deaths|survivors|positives|negatives|n)|count"
)
SIZES = re.compile(r"(?i)stays|patients|count|n")  # of the group that the whole row describes
SHARES = re.compile(r"(?i)(\b|_)(rate|share|mortality|percent|proportion)|%")
IDS = re.compile(
    r"(?i)stay|patient|mrn|(icu|patientunit)?(stay|patient|subject|hadm|record|encounter)[ _]?id"
)


class Fraction(NamedTuple):
    scale: int  # 100 for a percentage
    top: Any  # the numerator's column, if it has one
    n: np.ndarray
    of: np.ndarray


def refuse_rows_of_patients(names: Iterable[Any]) -> None:
    for name in names:
        if IDS.fullmatch(str(name)):
            raise VitalscapeError(
                f"This table has a row or a column for each {name}, and a page shows aggregates only. "
                "Summarise it, or look at it outside the page."
            )


def limits(frame: pd.DataFrame, name: Any) -> list[str]:
    """The two columns that hold the interval of the column `name`, if it has one."""
    for stem in (name, "test") if name == "test_auc" else (name,):  # a survey's results say `test_low`
        if f"{stem}_low" in frame and f"{stem}_high" in frame:
            return [f"{stem}_low", f"{stem}_high"]
    return []


def shown_count(n: float, patients: float | None = None) -> Any:
    """A whole number, or the word that stands in its place."""
    if pd.isna(n):
        return n
    shown = privacy.rounded(n, patients)
    return int(shown) if pd.notna(shown) else HIDDEN if privacy.is_small(n) else WITHHELD


def shown_rate(n: float, of: float, patients: float | None = None) -> Any:
    """A fraction, or the word that stands in its place. If only a few are left over, it is a bound."""
    if pd.isna(n) or not of > 0:
        return np.nan
    shown = privacy.rate(n, of, patients)
    if pd.isna(shown):
        return WITHHELD
    if privacy.is_small(of - n):  # rounded, that could read 100%
        fewest = privacy.rounded(of) - privacy.ROUNDING / 2
        return f">{int(100 * (1 - (privacy.SMALLEST_GROUP - 1) / fewest))}%"
    return float(shown)


def disclosed(
    frame: pd.DataFrame, counts: Collection[Any] = (), shares: Collection[Any] = ()
) -> pd.DataFrame:
    """`frame` with its counts hidden or rounded, and its rates and their intervals worked out from those.

    Counts are the columns `counts`, and whole numbers under a name like `stays` or `test_events`. A column
    `x_patients` says how many people are behind the count or rate `x`, as `patients` does for `stays`.
    A rate is any column that the counts explain. Other `shares` are withheld beside a hidden count, and
    every statistic is withheld if the row's own `stays` or `patients` are hidden.
    """
    frame = frame.infer_objects()
    shares = {*shares, *(name for name in frame if SHARES.search(str(name)))}
    numbers = {
        name: _numbers(column)
        for name, column in frame.items()
        if column.dtype.kind in "iuf" or name in counts or COUNTS.fullmatch(str(name))
    }
    named = {name for name in numbers if COUNTS.fullmatch(str(name)) and _is_whole(numbers[name])} - shares
    exact = {name: values for name, values in numbers.items() if name in counts or name in named}

    def people(*names: Any) -> np.ndarray:
        columns = [f"{name}_patients" for name in names] + [
            re.sub("stays$", "patients", str(name)) for name in names
        ]
        return next((exact[column] for column in columns if column in exact), np.zeros(len(frame)))

    cells = {}
    for name, n in exact.items():  # text among the counts stays as it is
        triples = zip(frame[name], n, people(name), strict=True)
        cells[name] = [
            cell if np.isnan(each) else shown_count(each, patients) for cell, each, patients in triples
        ]
    hidden = pd.DataFrame(cells, frame.index).isin([HIDDEN, WITHHELD])
    few = hidden[[name for name in exact if SIZES.fullmatch(str(name))]].any(axis=1)
    every_end = {end for name in frame for end in limits(frame, name)}
    for name in numbers.keys() - exact.keys() - every_end:
        values, ends = numbers[name], limits(frame, name)
        bounds = [frame[end].to_numpy(float, na_value=np.nan) for end in ends]
        if found := _explanation(values, exact, name in shares):
            scale, top, n, of = found
            rates = map(shown_rate, np.where(np.isnan(values), np.nan, n), of, people(name, top), strict=True)
            cells[name] = [rate if isinstance(rate, str) else scale * rate for rate in rates]
            if ends:
                bounds = [scale * end for end in privacy.rate_limits(n, of, *np.divide(bounds, scale))]
        elif frame[name].dtype.kind == "f":
            rows = (hidden.any(axis=1) if name in shares else few) & ~np.isnan(values)
            cells[name] = [WITHHELD if row else value for row, value in zip(rows, values, strict=True)]
        worded = [isinstance(cell, str) for cell in cells.get(name, values)]
        cells |= {end: list(np.where(worded, np.nan, bound)) for end, bound in zip(ends, bounds, strict=True)}
    return pd.DataFrame({name: cells.get(name, frame[name]) for name in frame}, frame.index, dtype=object)


def _explanation(values: np.ndarray, counts: dict[Any, np.ndarray], is_share: bool) -> Fraction | None:
    """How `values` are a fraction or a percentage of `counts`, if they are."""
    known = np.isfinite(values)
    values = np.where(known, values, np.nan)
    distinct = len(np.unique(values[known]))
    decimals = next((each for each in range(6) if _is_whole(values * 10**each)), None)
    if not distinct or (decimals == 0 and not is_share and distinct < 3):
        return None
    pairs = [(top, counts[top], counts[other]) for top, other in permutations(counts, 2)]
    # Values that were rounded already could match by chance, unless there are several.
    slack = 0.5 * 10.0**-decimals if decimals is not None and (decimals > 3 or distinct >= 3) else 0
    for scale in (1, 100):
        fractions = [(top, n, of) for top, n, m in pairs for of in (m, n + m)] + [
            (None, m - n, m) for _, n, m in pairs
        ]
        for of in counts.values():  # with no column for the numerator
            telling = decimals is None or len(np.unique(of)) >= 3 or (is_share and decimals > 2)
            if telling and decimals != 0 and _is_whole(values * of / scale):
                fractions.append((None, (values * of / scale).round(), of))
        for top, n, of in fractions:
            if ((n >= 0) & (n <= of) & (of > 0) & (np.abs(scale * n - values * of) <= (slack + 1e-9) * of))[
                known
            ].all():
                return Fraction(scale, top, n, of)
    return None


def _numbers(column: pd.Series) -> np.ndarray:
    return np.array(
        [cell if isinstance(cell, Real) and not isinstance(cell, bool) else np.nan for cell in column], float
    )


def _is_whole(values: np.ndarray) -> bool:
    finite = values[np.isfinite(values)]
    return bool((np.abs(finite - finite.round()) < 1e-7).all())
