"""The disconnectivity graph, as a figure for a journal and as a page element that zooms."""

from typing import Any
from uuid import uuid4

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, Normalize, to_hex
from matplotlib.ticker import MaxNLocator

from vitalscape.errors import VitalscapeError, unknown
from vitalscape.landscape.database import Landscape
from vitalscape.landscape.graph import barriers
from vitalscape.landscape.tree import Tree, build_tree, lay_out
from vitalscape.report import style
from vitalscape.report.templating import document

_SHADES = ListedColormap(mpl.colormaps["viridis"](np.linspace(0, 0.88, 256)))  # pale yellow would vanish
_LABELS = {"cost": "Cost", "auc": "Held-out AUC", "barrier": "Barrier", "held_out_cost": "Held-out cost"}


def plot_disconnectivity(
    land: Landscape,
    color: str | pd.Series | None = "cost",
    ax: Any = None,
    levels: int = 40,
    top: float | None = None,
) -> Any:
    """Draw the graph and return its axes; `ax.figure.savefig` writes SVG, PDF or PNG.

    `color` is a column of `land.minima` or of `barriers(land)`, or a Series indexed by minimum.
    """
    tree = build_tree(land, levels, top)
    values = None if color is None else _values(land, color, tree)
    if ax is None:
        from matplotlib import pyplot

        with mpl.rc_context(style.RC):
            ax = pyplot.subplots(figsize=(style.WIDTH, 5.5))[1]
    ax.set_xticks([])
    ax.spines[["top", "right", "bottom"]].set_visible(False)
    ax.set_xlabel(coverage(land, tree), fontsize=8, wrap=True)
    if tree.cost.empty:
        ax.set_yticks([])
        return ax

    branches = lay_out(tree)
    corners = branches[["x0", "y0", "x1", "y1", "x1", "cost"]].to_numpy().reshape(-1, 3, 2)
    lines = LineCollection(
        list(corners[::-1]), colors=style.INK, linewidths=_line_width(tree)
    )  # lowest on top
    ax.add_collection(lines)
    if values is not None:
        colours, scale, names = _colours(values)
        lines.set_color(colours[::-1])
        bar = ax.figure.colorbar(
            scale, ax=ax, shrink=0.6, aspect=25, pad=0.02, extend="neither" if names else "both"
        )
        bar.set_label(_label(values), parse_math=False)
        if names:
            bar.set_ticks(range(len(names)), labels=names, parse_math=False)
        else:
            bar.ax.ticklabel_format(useOffset=False)

    left, right, bottom, top = _limits(branches)
    left -= 0.9 * (right - left) / (ax.bbox.width / ax.figure.dpi)  # 0.9 inches, for the scale bar
    ax.set(xlim=(left, right), ylim=(bottom, top), ylabel="Cost")
    ax.ticklabel_format(axis="y", useOffset=False)
    length = np.diff(MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(bottom, top))[0]
    x, y = left + 0.03 * (right - left), bottom + 0.03 * (top - bottom)
    ax.plot([x, x], [y, y + length], color=style.INK, marker="_", linewidth=1.2)
    ax.annotate(
        f"{length:g}", (x, y + length / 2), (4, 0), textcoords="offset points", va="center", fontsize=8
    )
    return ax


def interactive_disconnectivity(
    land: Landscape, color: str | pd.Series = "cost", levels: int = 40, top: float | None = None
) -> str:
    """Self-contained HTML. Pointing at a minimum shows its cost, its barrier and the value of its colour."""
    tree = build_tree(land, levels, top)
    values = _values(land, color, tree)
    if tree.cost.empty:
        return f"<p>{coverage(land, tree)}</p>"
    branches, (colours, scale, names) = lay_out(tree), _colours(values)
    left, right, bottom, top = _limits(branches)
    x = ((branches[["x0", "x1", "x1"]] - left) / (right - left) * 1000).round(3).to_numpy()
    y = ((top - branches[["y0", "y1", "cost"]]) / (top - bottom) * 1000).round(2).to_numpy()
    paths: dict[str, str] = {}  # one for each colour keeps thousands of branches quick to zoom
    for colour, xs, ys in zip(colours[::-1], x[::-1], y[::-1], strict=True):
        paths[colour] = paths.get(colour, "") + f"M{xs[0]} {ys[0]} {xs[1]} {ys[1]}V{ys[2]}"
    facts = {"Cost": tree.cost.map("{:.7g}".format)}
    facts["Barrier to the best"] = barriers(land).barrier.map("{:.3g}".format).replace("inf", "no known path")
    if values.name not in ("cost", "barrier"):
        facts[_label(values)] = values.map(str if names else "{:.4g}".format, na_action="ignore").fillna(
            "none"
        )
    tips = pd.DataFrame(facts, tree.cost.index).reset_index(names="Minimum").assign(x=x[:, 2], y=y[:, 2])
    ends = names or [f"{limit:.4g}" for limit in scale.get_clim()]
    return document(
        "tree",
        id=f"vs-tree-{uuid4().hex[:8]}",
        paths=paths,
        width=1.4 * _line_width(tree),
        data={"top": top, "bottom": bottom, "names": list(tips)[:-2], "tips": tips.to_numpy().tolist()},
        key={
            "label": _label(values),
            "ends": ends,
            "shades": [to_hex(c) for c in scale.cmap(np.linspace(0, 1, len(names) or 9))],
        },
        coverage=coverage(land, tree),
    )


def coverage(land: Landscape, tree: Tree) -> str:
    """How many minima the picture shows, and why it leaves out the others."""
    shown, total = len(tree.cost), len(land.minima)
    if total < 2:
        return "Only one minimum is known." if total else "No minima are known yet."
    if shown == total:
        return f"All {total:,} minima are shown."
    reasons = {"not connected to these": tree.unconnected, "joining above the top": tree.above}
    why = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items() if count)
    lowest = "" if land.minima.index[0] in tree.cost.index else " The lowest minimum is among them."
    return f"{total - shown:,} of {total:,} minima not shown: {why}.{lowest}"


def _values(land: Landscape, color: str | pd.Series, tree: Tree) -> pd.Series:
    if isinstance(color, str):
        columns = {**barriers(land), **land.minima.drop(columns="weights")}
        if color not in columns:
            raise unknown("column", color, columns)
        color = columns[color]
    if not isinstance(color, pd.Series):
        raise VitalscapeError("color takes the name of a column, or a Series indexed by minimum.")
    return color.reindex(tree.cost.index)


def _label(values: pd.Series) -> str:
    name = "Value" if values.name is None else str(values.name)
    return _LABELS.get(name, name)


def _colours(values: pd.Series) -> tuple[list[str], ScalarMappable, list[str]]:
    """A colour for each value, the scale, and the names on that scale if the values are not numbers."""
    if pd.api.types.is_any_real_numeric_dtype(values):
        numbers, names = values.to_numpy(float, na_value=np.nan), []
        finite = numbers[np.isfinite(numbers)]
        low, high = np.quantile(finite, [0.02, 0.98], method="nearest") if finite.size else (0, 1)
        scale = ScalarMappable(Normalize(low, high), _SHADES.with_extremes(bad=style.GREY))
    else:
        numbers, labels = pd.factorize(values, sort=True, use_na_sentinel=False)
        names = [str(label) for label in labels]
        scale = ScalarMappable(Normalize(-0.5, len(names) - 0.5), _SHADES.resampled(len(names)))
    return [to_hex(colour) for colour in scale.to_rgba(numbers)], scale, names


def _limits(branches: pd.DataFrame) -> tuple[float, float, float, float]:
    left, right, bottom, top = branches.x1.min(), branches.x1.max(), branches.cost.min(), branches.y0.max()
    margin = 0.03 * (right - left) + 0.5
    return left - margin, right + margin, bottom - 0.03 * (top - bottom), top


def _line_width(tree: Tree) -> float:
    return float(np.clip(14 / np.sqrt(len(tree.cost)), 0.55, 1.6))
