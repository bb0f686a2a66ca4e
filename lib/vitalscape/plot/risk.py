"""What a risk model says, and what that rests on."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullLocator

from vitalscape import privacy
from vitalscape.errors import VitalscapeError
from vitalscape.plot.axes import axes, having
from vitalscape.plot.evaluation import GUIDE, in_percent, whiskers
from vitalscape.study.risk.case_mix import FACT_UNITS
from vitalscape.study.risk.model import RiskModel

_SUMMARY_WORDS = {"recent": "recent mean", "value": "at admission"}


def _percent(risk: float, _: object = None) -> str:
    return f"{100 * risk:g}%"


def plot_risk(model: RiskModel, x: str, y: str | None = None, ax: Axes | None = None) -> Axes:
    """The risk against one input, with the band of the minima, or against two, as a map.

    The inputs are held steady over the hours that the model reads, and all others are typical. Nothing is
    drawn where the model had fewer than eleven patients to learn from.

    Parameters
    ----------
    model : a fitted `vs.RiskModel`.
    x, y : measurements of the model, or its numeric facts such as age.
    ax : where to draw.

    Examples
    --------
    >>> panel = vs.RiskModel(measurements=["GCS", "BUN"], window="1").fit(cohort)
    >>> vs.plot_risk(panel, "GCS", "BUN")
    """
    if not isinstance(model, RiskModel):
        raise VitalscapeError("This plot takes a fitted vs.RiskModel, and then the names of its inputs.")
    found, ax = model.response(*([x] if y is None else [x, y])), axes(ax)
    units = FACT_UNITS | model.units
    labels = [f"{name} ({units[name]})" if units.get(name) else name for name in found.index.names]
    if y is None:
        level = found.index.get_level_values(0)
        ax.fill_between(level, found["low"], found["high"], color="C0", alpha=0.2, linewidth=0)
        ax.plot(level, found["risk"], color="C0")  # seaborn would join the line across the gaps
        ax.set(xlabel=labels[0], ylabel="Predicted risk", ylim=(0, None))
        ax.yaxis.set_major_formatter(FuncFormatter(_percent))
        return ax
    risk = found["risk"].unstack(0)
    mesh = ax.pcolormesh(risk.columns, risk.index, risk, vmin=0, rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, label="Predicted risk", format=FuncFormatter(_percent))
    if risk.notna().any(axis=None):
        lines = ax.contour(
            risk.columns, risk.index, risk, [0.05, 0.1, 0.2, 0.4, 0.6, 0.8], colors="white", linewidths=0.7
        )
        ax.clabel(lines, fmt="{:.0%}".format, fontsize="small")
    ax.set(xlabel=labels[0], ylabel=labels[1])
    ax.grid(False)
    return ax


def plot_disagreement(
    spread: pd.DataFrame, patients: pd.Series | None = None, ax: Axes | None = None
) -> Axes:
    """How far apart a model's minima put a stay's risk, averaged over stays of like risk.

    Parameters
    ----------
    spread : the result of `RiskModel.disagreement`.
    patients : each stay's patient, if some have several stays.
    ax : where to draw.

    Examples
    --------
    >>> vs.plot_disagreement(model.disagreement(cohort), cohort.stays["patient"])
    """
    spread = having(spread, "high", "RiskModel.disagreement").dropna()
    owners = spread.index.to_series() if patients is None else patients[spread.index]
    if spread.empty or privacy.is_small(owners.nunique()):
        raise VitalscapeError("Too few patients have a risk for it to be drawn.")
    cuts = privacy.wide_enough(spread["risk"], np.arange(1, 20) / 20, patients=owners)
    means, ax = spread.groupby(np.digitize(spread["risk"], cuts)).mean().round(3), axes(ax)
    ax.vlines(means["risk"], means["low"], means["high"], color="C0", alpha=0.5, linewidth=3)
    sns.scatterplot(means, x="risk", y="risk", color="C0", ax=ax)
    ax.set(
        xlabel="The model's risk", ylabel="Risk by four fifths of its minima", xlim=(0, None), ylim=(0, None)
    )
    return in_percent(ax)


def plot_effects(effects: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The factor on the odds against each measurement, a panel for each.

    Parameters
    ----------
    effects : the result of `vs.cross_validate(...).effects()`.
    ax : where to draw. With several measurements its place is divided, and it becomes the first panel.

    Examples
    --------
    >>> vs.plot_effects(vs.cross_validate(model, cohort).effects())
    """
    curves = having(effects, "factor", "CrossValidation.effects").groupby(
        ["measurement", "summary", "unit"], sort=False
    )
    if not len(curves):
        raise VitalscapeError(
            "There is no effect to draw: no measurement has three levels with enough patients."
        )
    rows = (len(curves) + 2) // 3
    ax = axes(ax, height=0.8 + 2 * rows)
    if len(curves) > 1:
        place = ax.get_subplotspec()
        if place is None:
            raise VitalscapeError("These Axes cannot be divided. Draw one measurement at a time.")
        grid = place.subgridspec(rows, min(len(curves), 3))
        ax.set_subplotspec(grid[0])
    for number, ((name, summary, unit), curve) in enumerate(curves):
        panel = ax.figure.add_subplot(grid[number], sharey=ax) if number else ax
        panel.axhline(1, **GUIDE)
        sns.lineplot(curve, x="level", y="factor", marker="o", ax=panel)
        summary = _SUMMARY_WORDS.get(summary, summary)
        panel.set(title=name, xlabel=f"{summary} ({unit})" if unit else summary)
        panel.set_ylabel("" if number % 3 else "Factor on the odds")
    ax.set_yscale("log", base=2)
    ax.set_ylim(min(0.9 * effects["factor"].min(), 0.45), max(1.1 * effects["factor"].max(), 2.2))
    ax.yaxis.set(major_formatter="×{x:g}", minor_locator=NullLocator())
    return ax


def plot_selection(ranking: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The AUC, with its interval, as measurements are added from the most to the least needed.

    Parameters
    ----------
    ranking : the result of `vs.backward_selection`, or of `vs.cross_validate(...).panels()`.
    ax : where to draw.

    Examples
    --------
    >>> vs.plot_selection(ranking.head(12))
    """
    places, ax = range(len(having(ranking, "auc", "backward_selection"))), axes(ax)
    whiskers(ax, places, ranking.round(3), "auc")
    ax.set_xticks(places, ranking.index, rotation=90, fontsize="small")
    ax.set(xlabel="Measurements, most needed first", ylabel="AUC on held-out patients")
    return ax
