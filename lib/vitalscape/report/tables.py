"""Numbers and tables as they may be shared: no small count of patients, and no text that runs."""

import re
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vitalscape.privacy import SMALLEST_GROUP
from vitalscape.storage import replacing

FEWEST_SHOWN = SMALLEST_GROUP
COUNT_COLUMNS = {"stays", "patients", "events", "deaths", "n"}
NUMBERS = re.compile(r"[<>+−-]?\d([\d.,e%()+−<> -]|to|of)*")  # such as "<11" or "0.81 (0.79 to 0.83)"


def is_small(n: Any) -> Any:
    """Whether a count of patients (or each of an array of them) is too small to show."""
    return (n > 0) & (n < FEWEST_SHOWN)


def count(n: float, of: float | None = None) -> str:
    """Such as "1,122", or "1,122 (14.0%)" of a total. Hidden if the count or the rest is 1-10."""
    if is_small(n):
        return f"<{FEWEST_SHOWN}"
    if of and is_small(of - n):
        return f">{max(of - FEWEST_SHOWN, 0):,.0f}" if n else "0"
    return f"{n:,.0f} ({n / of:.1%})" if of else f"{n:,.0f}"


def interval(value: float, low: float, high: float, form: str = "z.3f") -> str:
    """Such as "0.812 (0.790 to 0.833)". A dash between the limits could be read as a minus sign."""
    return "–" if pd.isna(value) else f"{value:{form}} ({low:{form}} to {high:{form}})"


def suppressed(frame: pd.DataFrame, counts: Iterable[str] = (), shares: Iterable[str] = ()) -> pd.DataFrame:
    """`frame` with "<11" for 1-10 in the columns `counts`, and in any named like `stays` or `test_events`.

    The columns `shares` are emptied in the rows where a count is hidden.
    """
    named = [name for name in frame if re.split(r"[ _]", str(name).lower())[-1] in COUNT_COLUMNS]
    shares = [name for name in shares if name in frame]
    frame = frame.copy()
    for name in {*counts, *named} - {*shares}:
        small = is_small(pd.to_numeric(frame[name], errors="coerce").astype(float))
        frame[name] = frame[name].convert_dtypes().astype(object).mask(small, f"<{FEWEST_SHOWN}")
        for share in shares:
            frame[share] = frame[share].mask(small)
    return frame


def cell_text(value: Any, form: str | None = None) -> str:
    """One cell as it is read: `form` is a format such as ".1%" for numbers."""
    if isinstance(value, list | tuple):
        return ", ".join(map(cell_text, value))
    if value is None or pd.isna(value):
        return "–"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return format(value, form or ",")
    if isinstance(value, Real):
        size = abs(float(value))
        return format(value, form or (".3g" if 0 < size < 1e-3 else ",.3f" if size < 100 else ",.0f"))
    return str(value)


def columns_of(frame: pd.DataFrame, formats: Mapping[str, str]) -> list[dict[str, Any]]:
    """For each column: its heading, the text of its cells, and whether they are numbers."""
    columns = []
    for name, values in frame.items():
        texts = [cell_text(value, formats.get(name)) for value in values]
        filled = [text for text in texts if text not in ("–", "")]
        numeric = 2 * sum(bool(NUMBERS.fullmatch(text)) for text in filled) >= len(filled)
        columns.append({"name": cell_text(name), "texts": texts, "numeric": numeric})
    return columns


def csv_text(frame: pd.DataFrame) -> str:
    """`frame` without its index, with an apostrophe before any text that a spreadsheet would evaluate."""

    def inert(value: Any) -> Any:
        is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if is_formula else value

    return frame.astype(object).map(inert).rename(columns=inert).to_csv(index=False, lineterminator="\r\n")


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Save `csv_text(frame)`. The byte-order mark lets Excel read units such as µmol/L."""
    with replacing(Path(path)) as scratch:
        scratch.write_text(csv_text(frame), encoding="utf-8-sig", newline="")
