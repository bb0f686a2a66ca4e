"""What every plot shares."""

from typing import Any

import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes

from vitalscape.errors import VitalscapeError

GUIDE: dict[str, Any] = {"color": "grey", "linewidth": 0.8, "zorder": 0}


def axes(ax: Axes | None, height: float | None = None) -> Axes:
    """`ax`, or the Axes of a new figure. `height`, in inches, is for plots that grow with their rows."""
    if ax is not None:
        return ax
    width, usual = pyplot.rcParams["figure.figsize"]
    return pyplot.subplots(figsize=(width, height or usual), layout="constrained")[1]


def having(results: Any, column: str, source: str) -> pd.DataFrame:
    """`results`, if it is a table with the `column` that the function `source` gives."""
    if not isinstance(results, pd.DataFrame) or column not in results:
        raise VitalscapeError(f"This plot takes the result of {source}, with its column {column!r}.")
    return results
