"""Pairing values with an evaluation's rows: by label where there are labels, and never by a guess."""

from typing import Any

import numpy as np
import pandas as pd

from vitalscape.errors import VitalscapeError


def paired(values: Any, index: pd.Index | None, size: int, what: str) -> Any:
    """`values` in the order of the `size` rows that `index` labels, as a Series, DataFrame or array.

    Labelled values may have further rows, and may be labelled by one level alone, as the stays are for
    rows of stay and hour. Anything else goes by position.
    """
    if not isinstance(values, pd.Series | pd.DataFrame):
        values = np.asarray(values)
    elif index is None:
        if not values.index.is_monotonic_increasing:
            raise VitalscapeError(
                f"The {what} have an index, which is out of order, and the outcomes have none to match it "
                "with. Give the outcomes as a Series, or pass .to_numpy() to pair rows by position."
            )
    elif not values.index.equals(index):
        if index.nlevels > values.index.nlevels == 1 and values.index.name in index.names:
            index = index.get_level_values(values.index.name)
        alike = values.index.is_unique and values.index.nlevels == index.nlevels
        places = values.index.get_indexer(index) if alike else np.full(size, -1)
        if (places < 0).any():
            raise VitalscapeError(
                f"The index of the {what} does not name each of the outcomes' rows once. Keep the same rows "
                "in both, as y.loc[risk.index] does, or pass .to_numpy() to pair rows by position."
            )
        values = values.iloc[places]
    if values.shape[:1] != (size,):
        raise VitalscapeError(f"There are {size:,} outcomes, but the {what} have the shape {values.shape}.")
    return values


def numbers(values: Any, what: str) -> np.ndarray:
    """One float for each row, and NaN where there is none."""
    try:
        return pd.Series(values).to_numpy(dtype=float, na_value=np.nan)
    except TypeError, ValueError:
        raise VitalscapeError(f"The {what} must be one column of numbers.") from None
