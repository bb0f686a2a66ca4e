"""The disconnectivity graph, as a figure for a journal."""

from collections.abc import Iterable, Mapping
from textwrap import fill
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Colormap, ListedColormap, Normalize
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox
from numpy.typing import ArrayLike

from vitalscape import privacy
from vitalscape.checks import finite_array, listed, positive_number
from vitalscape.errors import VitalscapeError, unknown
from vitalscape.landscape.arguments import minimum_ids
from vitalscape.landscape.database import Landscape
from vitalscape.landscape.graph import barriers
from vitalscape.landscape.tree import Tree, build_tree, lay_out
from vitalscape.plot.axes import axes

MOST_KINDS = 20  # that one colour bar can name
_DROP = 3  # points from a tip to its label
_HEADINGS = {
    "cost": "Cost",
    "auc": "Held-out AUC",
    "barrier": "Barrier",
    "held_out_cost": "Held-out cost",
    "risk_gap": "Gap in risk",
    "committor": "Committor",
}


def plot_disconnectivity(
    land: Landscape,
    color: str | pd.Series | None = "cost",
    ax: Axes | None = None,
    levels: int | ArrayLike = 40,
    top: float | None = None,
    *,
    labels: Mapping[int, str] | Iterable[int] = (),
    component: int | None = None,
    lowest: int | None = None,
    cmap: str | Colormap | None = None,
    vmin: float | None = None,
    vmax: float | None = None,
    linewidth: float | None = None,
    scale_bar: float | None = None,
) -> Axes:
    """The disconnectivity graph of one connected part of `land`, over a note of what it leaves out.

    color: a column of `land.minima` or of `graph.barriers`, a Series indexed by minimum, or None.
    levels: how many evenly spaced costs the branches may join at, or a list of those costs.
    top: the highest level. Branches that join above it hang from it side by side. By default it lies
        where 99% of the minima have joined, the lowest 20 and the labelled ones among them.
    labels: text by minimum id, or ids to show as they are.
    component: the id of a minimum in the part to draw. By default the first labelled, or the largest part.
    lowest: draw only this many of its lowest minima, and the labelled ones. Paths through others count.
    cmap, vmin, vmax: the colour map and its range, by default that of the middle 96% of the values.
    linewidth: in points. By default it follows the number of minima and the width of `ax`.
    scale_bar: the length of a bar to draw beside the graph, in units of cost.

    >>> ax = vs.plot_disconnectivity(land, labels={1: "fcc"}, lowest=500, cmap="magma")
    >>> ax.figure.savefig("graph.pdf")
    """
    graph = Graph(land, color, levels, top, labels, component, lowest, cmap, vmin, vmax, linewidth, scale_bar)
    ax = axes(ax, 0.75 * mpl.rcParams["figure.figsize"][0])
    inches, ink = ax.bbox.width / ax.figure.dpi, mpl.rcParams["text.color"]
    ax.set_xticks([])
    ax.spines[["top", "right", "bottom"]].set_visible(False)
    ax.set_xlabel(graph.coverage, fontsize="small")
    ax.set_xlabel(fill(graph.coverage, max(20, int(122 * inches / float(ax.xaxis.label.get_fontsize())))))
    if graph.branches.empty:
        ax.set_yticks([])
        return ax

    corners = graph.branches[["x0", "y0", "x1", "y1", "x1", "cost"]].to_numpy().reshape(-1, 3, 2)
    colours = ink if graph.key is None else graph.key.colours[::-1]  # reversed, so that the lowest lie on top
    ax.add_collection(LineCollection(list(corners[::-1]), colors=colours, linewidths=graph.linewidth(inches)))
    left, right, bottom, top = graph.extent
    ax.set(xlim=(left, right), ylim=(bottom, top), ylabel="Cost")
    ax.ticklabel_format(axis="y", useOffset=False)
    if graph.scale_bar:
        x, ends = left + 0.03 * (right - left), np.array([0, graph.scale_bar]) + graph.branches.cost.min()
        ax.plot([x, x], ends, color=ink, marker="_", linewidth=1.2)
        beside: dict[str, Any] = {
            "textcoords": "offset points",
            "va": "center",
            "fontsize": "small",
            "rotation": 90,
        }
        ax.annotate(f"{graph.scale_bar:.3g}", (x, ends.mean()), (3, 0), **beside)
    if graph.key is not None:
        graph.key.draw(ax, "right" if inches > 4 else "top")
    if graph.labels:
        _label_tips(ax, graph)
    return ax


class Graph:
    """What the figure and the page element both draw. The parameters are `plot_disconnectivity`'s."""

    def __init__(
        self,
        land: Landscape,
        color: Any = "cost",
        levels: Any = 40,
        top: float | None = None,
        labels: Any = (),
        component: int | None = None,
        lowest: int | None = None,
        cmap: Any = None,
        vmin: float | None = None,
        vmax: float | None = None,
        linewidth: float | None = None,
        scale_bar: float | None = None,
    ) -> None:
        if not isinstance(labels, Mapping | pd.Series):
            labels = {id: id for id in listed(() if labels is None else labels)}
        self.labels = {minimum_ids(land, id, "labels")[0]: str(text) for id, text in labels.items()}
        tree = build_tree(land, levels, top, component, lowest, keep=list(self.labels))
        self.coverage = _coverage(land, tree)
        self.branches = pd.DataFrame() if tree.cost.empty else lay_out(tree)
        self.key = (
            None if color is None or tree.cost.empty else Key(_values(land, color, tree), cmap, vmin, vmax)
        )
        self.scale_bar = None if scale_bar is None else positive_number(scale_bar, "scale_bar")
        self._linewidth = None if linewidth is None else positive_number(linewidth, "linewidth")

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """Left, right, bottom and top, with room for the labels and the scale bar."""
        left, right, bottom = self.branches.x1.min(), self.branches.x1.max(), self.branches.cost.min()
        top, margin = max(self.branches.y0.max(), bottom + (self.scale_bar or 0)), 0.03 * (right - left) + 0.5
        left -= 0.12 * (right - left + 2 * margin) if self.scale_bar else 0
        return left - margin, right + margin, bottom - (0.1 if self.labels else 0.03) * (top - bottom), top

    def linewidth(self, inches: float) -> float:
        return self._linewidth or float(
            np.clip(2.5 * inches / np.sqrt(len(self.branches)), 0.2 + 0.05 * inches, 1.5)
        )


class Key:
    """A colour for each of `values`, and their scale. `names` are on it if the values are not numbers."""

    def __init__(self, values: pd.Series, cmap: Any, vmin: float | None, vmax: float | None) -> None:
        self.values, self.heading, self.names = values, heading(values.name), []
        shades = _colormap(cmap)
        if pd.api.types.is_any_real_numeric_dtype(values):
            self._numbers = values.to_numpy(float, na_value=np.nan)
            self.scale = ScalarMappable(_range(self._numbers, vmin, vmax), shades.with_extremes(bad="grey"))
        else:
            self._numbers, kinds = pd.factorize(values, sort=True)
            if len(kinds) > MOST_KINDS:
                raise VitalscapeError(
                    f"color takes numbers, or up to {MOST_KINDS} kinds, not {len(kinds):,}."
                )
            self.names = [str(kind) for kind in kinds]
            self._numbers = np.where(self._numbers < 0, np.nan, self._numbers)
            shades = shades.resampled(max(len(kinds), 1)).with_extremes(bad="grey")
            self.scale = ScalarMappable(Normalize(-0.5, shades.N - 0.5), shades)
        self.colours = self.scale.to_rgba(self._numbers)

    def draw(self, ax: Axes, side: str) -> None:
        low, high = self.scale.get_clim()
        beyond = {(True, True): "both", (True, False): "min", (False, True): "max"}
        extend = beyond.get(
            (bool((self._numbers < low).any()), bool((self._numbers > high).any())), "neither"
        )
        shrink = 0.6 if side == "right" else 0.9
        bar = ax.figure.colorbar(
            self.scale, ax=ax, location=side, shrink=shrink, aspect=25, pad=0.02, extend=extend
        )
        bar.set_label(self.heading, parse_math=False)
        if self.names:
            bar.set_ticks(range(len(self.names)), labels=self.names, parse_math=False)
        else:
            bar.ax.ticklabel_format(useOffset=False)
            bar.ax.locator_params(nbins=6 if side == "right" else 3)


def as_shown(values: pd.Series) -> pd.Series:
    """AUCs to three decimals: the steps between exact ones would give away the number of events."""
    is_auc = values.name in ("auc", "gain", "gain_low", "gain_high")
    return values.round(3) if is_auc and not privacy.policy.exact else values


def heading(column: object) -> str:
    return "Value" if column is None else _HEADINGS.get(str(column), str(column))


def _label_tips(ax: Axes, graph: Graph) -> None:
    """Each label under its tip, or on a dotted line further down if another is in the way."""
    ink, (left, right) = mpl.rcParams["text.color"], ax.get_xlim()
    tips = graph.branches.loc[list(graph.labels)].sort_values("cost", ascending=False)
    ax.plot(tips.x1, tips.cost, "o", color=ink, markersize=2.5)
    ax.figure.figure.draw_without_rendering()  # which settles the layout, and so what overlaps
    backing = {"facecolor": ax.get_facecolor(), "alpha": 0.8, "linewidth": 0, "pad": 0.5}
    style: dict[str, Any] = {"va": "top", "fontsize": "small", "bbox": backing, "parse_math": False}
    texts = []
    for tip in tips.itertuples():
        side = ["left", "center", "right"][np.digitize((tip.x1 - left) / (right - left), [0.1, 0.9])]
        place = tip.x1, tip.cost
        texts.append(
            ax.annotate(graph.labels[tip.Index], place, (0, 0), "data", "offset points", ha=side, **style)
        )
    for _ in range(3):  # making room below moves the tips, and so the labels
        lacking = (ax.bbox.y0 - _stack(ax, texts)) / ax.bbox.height
        if lacking <= 0:
            break
        bottom, top = ax.get_ylim()
        ax.set_ylim(bottom - min(2 * lacking + 0.02, 0.3) * (top - bottom), top)
    _stack(ax, texts)
    line = {"arrowstyle": "-", "linestyle": ":", "linewidth": 0.6, "shrinkA": 0, "color": ink}
    for text in texts:
        if text.xyann[1] < -_DROP:
            ax.annotate("", text.xy, text.xyann, "data", "offset points", arrowprops=line, zorder=2)


def _stack(ax: Axes, texts: list[Annotation]) -> float:
    """Lower each text until it covers no other and no labelled tip; return the lowest pixel reached."""
    taken = [Bbox([ax.transData.transform(text.xy)] * 2).padded(1) for text in texts]
    for text in texts:
        text.xyann = (0, -_DROP)
        box, drop = text.get_window_extent().padded(1), 0
        while box.translated(0, -drop * ax.figure.dpi / 72).count_overlaps(taken):
            drop += _DROP
        text.xyann = (0, -_DROP - drop)
        taken.append(text.get_window_extent().padded(1))
    return min(box.y0 for box in taken)


def _coverage(land: Landscape, tree: Tree) -> str:
    """How many minima the picture shows, and why it leaves out the others."""
    shown, total = len(tree.cost), len(land.minima)
    if total < 2:
        return "Only one minimum is known." if total else "No minima are known yet."
    reasons = {
        "not connected to these": tree.unconnected,
        "above the top": tree.above,
        "not among the lowest": tree.crowded_out,
    }
    why = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items() if count)
    notes = [
        f"{total - shown:,} of {total:,} minima not shown: {why}."
        if why
        else f"All {total:,} minima are shown."
    ]
    if land.minima.index[0] not in tree.cost.index:
        notes.append("The lowest minimum is among them.")
    if tree.groups[0].nunique() > 1:
        notes.append("Branches that reach the top join above it.")
    return " ".join(notes)


def _values(land: Landscape, color: Any, tree: Tree) -> pd.Series:
    if isinstance(color, str):
        columns = {**barriers(land), **land.minima.drop(columns="weights")}
        if color not in columns:
            raise unknown("column", color, columns)
        color = columns[color]
    if not isinstance(color, pd.Series) or not color.index.is_unique:
        raise VitalscapeError("color takes the name of a column, or a Series indexed by minimum.")
    if 0 in color.index or not color.index.isin(land.minima.index).any():
        raise VitalscapeError("color must be indexed by the ids of minima, which count from 1.")
    return as_shown(color.reindex(tree.cost.index))


def _range(numbers: np.ndarray, vmin: float | None, vmax: float | None) -> Normalize:
    """An end that is not given leaves out 2% of the numbers, unless no range would be left."""
    finite = numbers[np.isfinite(numbers)]
    for share in (0.02, 0):
        low, high = np.quantile(finite, [share, 1 - share], method="nearest") if finite.size else (0, 1)
        given = [low if vmin is None else vmin, high if vmax is None else vmax]
        low, high = finite_array(given, "The range from vmin to vmax", 1)
        if low < high:
            break
    if low > high:
        raise VitalscapeError(f"The range of colours runs backwards, from {low:.4g} to {high:.4g}.")
    return Normalize(low, high)


def _colormap(cmap: Any) -> Colormap:
    if cmap is None and mpl.rcParams["image.cmap"] == "viridis":  # whose pale yellow end would vanish
        return ListedColormap(mpl.colormaps["viridis"](np.linspace(0, 0.88, 256)))
    try:
        return mpl.colormaps.get_cmap(cmap)
    except TypeError, ValueError:
        raise unknown("colour map", cmap, mpl.colormaps) from None
