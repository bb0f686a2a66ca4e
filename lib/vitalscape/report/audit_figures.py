"""The figures of the data audit. Each mark stands for at least 11 patients."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from vitalscape.report import style
from vitalscape.report.tables import FEWEST_SHOWN

MOST_SHOWN = 45  # measurements in a figure; the table has them all
COLUMNS = 5


def shown(by_system: pd.DataFrame) -> pd.DataFrame:
    """The rows of a summary by system that may be drawn, the most widely measured first."""
    rows = by_system[by_system["patients"] >= FEWEST_SHOWN]
    stays = rows.groupby("measurement", sort=False)["stays"].sum()
    order = stays.sort_values(ascending=False, kind="stable").index[:MOST_SHOWN]
    rows = rows.assign(rank=order.get_indexer(rows["measurement"]))
    return rows[rows["rank"] >= 0].sort_values(["rank", "system"])


def coverage(rows: pd.DataFrame) -> Figure:
    """For each measurement: in what share of stays it is taken, and how often."""
    names, systems = rows["measurement"].unique(), sorted(rows["system"].unique())
    common = (rows["share"].groupby(rows["measurement"]).min() >= 0.9).sum()
    title = f"{common} of these {len(names)} measurements are taken in at least nine stays out of ten"
    figure, (left, right) = style.figure(title, columns=2, height=1.7 + 0.2 * len(names), sharey=True)
    for number, system in enumerate(systems):
        own = rows[rows["system"] == system]
        y = own["rank"] + 0.36 * (number - (len(systems) - 1) / 2)
        look: dict[str, Any] = {
            "color": style.COLOURS[number],
            "marker": style.MARKERS[number],
            "ls": "",
            "ms": 4,
        }
        left.plot(100 * own["share"].mask(own["rough"]), y, label=system, **look)
        left.plot(100 * own["share"].where(own["rough"]), y, markerfacecolor="white", **look)
        right.hlines(y, own["interval_low"], own["interval_high"], color=look["color"], linewidth=1)
        right.plot(own["interval"], y, **look)
    left.set_yticks(range(len(names)), [_short(name, 24) for name in names])
    left.set(xlim=(-3, 103), ylim=(len(names) - 0.4, -0.6), xlabel="Stays with a value (%)")
    right.set(xlim=(0.15, 60), xscale="log", xlabel="Hours between values")
    right.set_xticks([0.25, 1, 4, 12, 48], ["¼", "1", "4", "12", "48"])
    right.xaxis.set_minor_locator(NullLocator())
    for ax in (left, right):
        ax.grid()
        ax.tick_params(axis="y", length=0)
    if len(systems) > 1:
        figure.legend(loc="outside lower center", ncols=len(systems))
    return figure


def distributions(events: pd.DataFrame, rows: pd.DataFrame, catalogue: pd.DataFrame, title: str) -> Figure:
    """A histogram of each measurement, with a line for each system."""
    systems = sorted(rows["system"].unique())
    where = events.groupby("measurement", observed=True).indices
    panels = {}
    for name in rows["measurement"].unique():
        if catalogue.loc[name, "kind"] != "therapy":
            panels[name] = _histograms(events.take(where[name]), systems)
    panels = {name: panel for name, panel in panels.items() if any(shares.any() for shares in panel[1])}
    lines = max(1, -(-len(panels) // COLUMNS))
    figure, axes = style.figure(title, lines, COLUMNS, height=1.0 + 1.05 * lines, squeeze=False)
    for ax, (name, (edges, heights)) in zip(axes.flat, panels.items(), strict=False):
        for number, shares in enumerate(heights):
            look = {"color": style.COLOURS[number], "ls": style.DASHES[number], "lw": 1.2}
            ax.stairs(shares, edges, fill=len(systems) == 1, label=systems[number], **look)
        ax.set_title(_short(name, 16), loc="left", fontsize=9, pad=2)
        ax.set_xlabel(_short(catalogue.loc[name, "unit"], 16), fontsize=8, labelpad=1)
        ax.xaxis.set_major_locator(MaxNLocator(3))
        ax.tick_params(labelsize=8)
        ax.set_yticks([])
        ax.spines["left"].set_visible(False)
    for ax in axes.flat[len(panels) :]:
        ax.remove()
    if len(systems) > 1 and panels:
        figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=len(systems))
    return figure


def _histograms(events: pd.DataFrame, systems: list[str]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Round edges that leave out the extremes, and each system's share of values between them."""
    bins, middle = (16, [0.01, 0.98]) if events["patient"].nunique() > 500 else (7, [0.03, 0.95])
    low, high = (float(f"{limit:.3g}") for limit in np.quantile(events["value"], middle))
    whole = bool((events["value"] % 1 == 0).all())
    edges = np.asarray(MaxNLocator(bins, steps=[1, 2, 5, 10], integer=whole).tick_values(low, high + whole))
    edges = edges.round(9)  # or 0.3 would fall short of the edge 0.30000000000000004
    bin_of = np.digitize(events["value"], edges) - (events["value"] == edges[-1])
    cells = events.groupby(["system", bin_of], observed=True)["patient"]
    counts = cells.size().where(cells.nunique() >= FEWEST_SHOWN).unstack()
    shares = counts.div(events["system"].value_counts(), axis=0).reindex(
        systems, columns=range(1, len(edges))
    )
    return edges, list(shares.fillna(0).to_numpy())


def _short(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"
