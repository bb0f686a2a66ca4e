"""A model at another hospital: how its patients differ, and how its sites do."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from vitalscape.plot.axes import axes, having
from vitalscape.plot.evaluation import GUIDE

_MEASURES = {"auroc": "AUC", "observed / expected": "Observed / expected (1 is ideal)"}
_MOST_NAMED = 40


def plot_case_mix(mix: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """How far each input's mean lies from that of the training stays, in standard deviations.

    Parameters
    ----------
    mix : the result of `Validation.case_mix`.
    ax : the Axes to draw on.

    Examples
    --------
    >>> vs.plot_case_mix(vs.Validation(model, other).case_mix())
    """
    difference = having(mix, "difference", "Validation.case_mix")["difference"].dropna()
    difference = difference.sort_values(ascending=False).round(2)
    ax = axes(ax, height=0.9 + 0.17 * len(difference))
    sns.barplot(x=difference.to_numpy(), y=difference.index.astype(str), orient="h", color="C0", ax=ax)
    ax.axvline(0, **GUIDE)
    ax.set(xlabel="Mean here less mean in training, in standard deviations", ylabel="")
    return ax


def plot_sites(sites: pd.DataFrame, measure: str = "auroc", ax: Axes | None = None) -> Axes:
    """A forest plot: each site's result with its 95% interval, in rising order.

    Parameters
    ----------
    sites : the result of `Validation.by_site`, or of `Evaluation.by_group`.
    measure : the column to draw, such as "auroc" or "observed / expected".
    ax : the Axes to draw on.

    Examples
    --------
    >>> vs.plot_sites(validation.by_site("unit"), "observed / expected")
    """
    ordered = having(sites, measure, "Validation.by_site").sort_values(measure)
    ordered = ordered.round(3 if measure == "auroc" else 2)  # further digits would give counts away
    place, ax = np.arange(len(ordered)), axes(ax, height=1.1 + 0.22 * min(len(ordered), _MOST_NAMED))
    ax.hlines(place, ordered[f"{measure}_low"], ordered[f"{measure}_high"], color="C0", linewidth=1.2)
    ax.plot(ordered[measure].to_numpy(), place, "o", color="C0")
    named = len(ordered) <= _MOST_NAMED
    ax.set_yticks(place if named else [], ordered.index.astype(str) if named else [])
    ax.set(xlabel=_MEASURES.get(measure, measure), ylim=(-0.6, len(ordered) - 0.4))
    if measure == "observed / expected":
        ax.axvline(1, **GUIDE)
    return ax
