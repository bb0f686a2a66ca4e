"""A survey's or campaign's results. Every mark is a fit or a combination, never a patient."""

from collections.abc import Iterable
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter, StrMethodFormatter

from vitalscape import privacy
from vitalscape.checks import whole_number
from vitalscape.errors import VitalscapeError
from vitalscape.plot.axes import GUIDE, axes, having
from vitalscape.study.campaign import findings
from vitalscape.study.choosing import best_of_each, score_of

AUC = "AUC (0.5 is chance, 1 is perfect)"
CURVES = {
    "hour": "One hour",
    "block": "Three hours, back to this one",
    "range": "All hours, back to this one",
}


def plot_ranking(fits: pd.DataFrame, count: int = 15, ax: Axes | None = None) -> Axes:
    """The leading combinations, each at its best setting: the AUC, or the gain on a base, with its interval.

    Parameters
    ----------
    fits : from `survey` or a `Campaign`.
    count : how many combinations to show.
    ax : the Axes to draw on.

    Examples
    --------
    >>> vs.plot_ranking(vs.survey(cohort, size=2))
    """
    fits = _fitted(fits)
    best = best_of_each(fits, score_of(fits)).head(whole_number(count, "count", 1))
    labels = [fill(" + ".join(names), 56) for names in best["measurements"]]
    if "gain" not in best:
        ax = _forest(best[["test_auc", "test_low", "test_high"]], labels, ax)
        ax.set_xlabel(AUC)
        return ax
    ax = _forest(best[["gain", "gain_low", "gain_high"]], labels, ax)
    ax.axvline(0, **GUIDE)
    ax.set_xlabel("AUC added to the base alone")
    return ax


def plot_pairs(fits: pd.DataFrame, count: int = 22, ax: Axes | None = None) -> Axes:
    """A heat map of each pair's AUC, with any single measurements on the diagonal.

    Parameters
    ----------
    fits : from `survey` or a `Campaign`, with combinations of two.
    count : how many measurements to show, of those that pair best.
    ax : the Axes to draw on.

    Examples
    --------
    >>> vs.plot_pairs(vs.survey(cohort, size=[1, 2]))
    """
    fits = _fitted(fits)
    best = best_of_each(fits[fits["size"] <= 2], score_of(fits))
    typical = best[best["size"] == 2].explode("measurements").groupby("measurements")["test_auc"].median()
    if typical.empty:
        raise VitalscapeError("There are no pairs among these fits. Survey with size=2.")
    shown = list(typical.nlargest(whole_number(count, "count", 2)).index)
    aucs = np.full((len(shown),) * 2, np.nan)
    for items, auc in zip(best["measurements"], best["test_auc"], strict=True):
        if set(items) <= set(shown):
            places = [shown.index(name) for name in items]
            aucs[max(places), min(places)] = auc
    table = pd.DataFrame(aucs, shown, shown).dropna(how="all").dropna(how="all", axis=1)
    texts = table.map(lambda auc: f"{auc:.2f}".lstrip("0"))
    ax = axes(ax, height=2.6 + 0.15 * len(shown))
    look = {"annot_kws": {"size": "x-small"}, "cbar_kws": {"label": "AUC", "shrink": 0.6}, "cmap": "viridis"}
    sns.heatmap(table, annot=texts, fmt="", xticklabels=False, yticklabels=False, ax=ax, **look)
    # Set apart from the heat map, which would read the dollar signs in a name as a formula.
    ax.set_xticks(np.arange(table.shape[1]) + 0.5, table.columns, rotation=90, parse_math=False)
    ax.set_yticks(np.arange(len(table)) + 0.5, table.index, parse_math=False)
    ax.tick_params(length=0)
    return ax


def plot_sizes(fits: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The AUC of the best combination of each size, with its interval.

    Parameters
    ----------
    fits : from `survey` or a `Campaign`.
    ax : the Axes to draw on.

    Examples
    --------
    >>> vs.plot_sizes(vs.survey(cohort, ["GCS", "BUN", "HR"], size=[1, 2, 3]))
    """
    fits, ax = _fitted(fits), axes(ax)
    best = best_of_each(fits, score_of(fits), by="size").sort_values("size")
    sns.lineplot(best, x="size", y="test_auc", marker="o", color="C0", ax=ax)
    ax.vlines(best["size"], best["test_low"], best["test_high"], color="C0", linewidth=1)
    ax.set(xlabel="Number of measurements", ylabel="AUC of the best combination", xticks=best["size"])
    return ax


def plot_membership(shares: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """How often each measurement is in the best panel when the patients are resampled.

    Parameters
    ----------
    shares : from `membership`.
    ax : the Axes to draw on.

    Examples
    --------
    >>> vs.plot_membership(vs.membership(vs.Campaign(cohort, "quick")))
    """
    shown = _known(shares, "share", "membership").head(15)
    ax = axes(ax, height=0.9 + 0.24 * len(shown))
    sns.barplot(x=shown["share"].to_numpy(), y=list(shown.index), orient="y", color="C0", ax=ax)
    ax.set(xlabel=f"Resamples in which it is in the best panel of {shown['size'].iloc[0]}", xlim=(0, 1))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax


def plot_odds_ratios(ratios: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Odds ratios with their intervals, on a logarithmic scale.

    Parameters
    ----------
    ratios : from `odds_ratios`.
    ax : the Axes to draw on.

    Examples
    --------
    >>> vs.plot_odds_ratios(vs.odds_ratios(cohort, ["GCS", "BUN"], per={"BUN": 10}))
    """
    _known(ratios, "odds_ratio", "odds_ratios")
    labels = [
        f"{name}, {unit}" if unit.startswith("against") else f"{name}, per {per:g} {unit}".strip()
        for name, per, unit in ratios[["per", "unit"]].itertuples()
    ]
    ax = _forest(ratios[["odds_ratio", "odds_ratio_low", "odds_ratio_high"]], labels, ax)
    ax.axvline(1, **GUIDE)
    ax.set(xscale="log", xlabel="Odds ratio, adjusted for the others")
    ax.xaxis.set(major_locator=LogLocator(subs=(1, 1.5, 2, 3, 5, 7)), minor_formatter=NullFormatter())
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    return ax


def plot_agreement(fits: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each combination's best network against its best quadratic fit (Das & Wales 2017, Figure 2).

    Parameters
    ----------
    fits : from `survey` or a `Campaign`, with both models.
    ax : the Axes to draw on.

    Examples
    --------
    >>> vs.plot_agreement(vs.survey(cohort, size=2))
    """
    aucs = findings.both_models(_fitted(fits))
    if aucs.empty:
        raise VitalscapeError("No combination was fitted by both the network and the quadratic model.")
    ax, many = axes(ax), len(aucs) > 300
    stage = "stage" if "stage" in aucs and aucs["stage"].nunique() > 1 else None
    look = {"s": 10 if many else 28, "alpha": 0.6 if many else 0.85, "linewidth": 0, "rasterized": many}
    sns.scatterplot(aucs, x="quadratic", y="network", hue=stage, style=stage, ax=ax, **look)
    ax.axline((aucs["quadratic"].mean(),) * 2, slope=1, linestyle="--", label="equal AUC", **GUIDE)
    ax.set(xlabel="Quadratic model: AUC", ylabel="Network: AUC")
    ax.legend(markerscale=1.8 if many else 1)
    return ax


def plot_windows(fits: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The AUC against the hours used (Das & Wales 2017, Figure 3). The band is single hours' interval.

    Parameters
    ----------
    fits : from `survey` or a `Campaign`, with several windows. The best six combinations are drawn.
    ax : the Axes to draw on.

    Examples
    --------
    >>> vs.plot_windows(vs.survey(cohort, ["GCS"], windows=[1, 6, 12, 24, 48]))
    """
    fits = _fitted(fits)
    leading = best_of_each(fits, score_of(fits))["items"].head(6)
    curves = findings.window_curves(fits[fits["items"].isin(leading)])
    if curves.empty:
        raise VitalscapeError("None of these windows is an hour, three hours, or a range from hour 1.")
    drawn = curves.groupby("curve")["hour"].transform("nunique") > 1  # hour 1 alone is no curve of ranges
    curves = curves[drawn] if drawn.any() else curves
    curves = curves.assign(hours=curves["curve"].map(CURVES), measurements=curves["items"])
    ax, hue = axes(ax), "measurements" if len(leading) > 1 else "hours"
    order = list(curves[hue].unique())
    colours = {name: f"C{at}" for at, name in enumerate(order)}
    look = {"hue": hue, "palette": colours, "style": "hours", "markers": True, "markersize": 4}
    sns.lineplot(curves, x="hour", y="test_auc", errorbar=None, markeredgewidth=0, ax=ax, **look)
    for name, rows in curves[curves["curve"] == "hour"].groupby(hue):
        ax.fill_between(
            rows["hour"], rows["test_low"], rows["test_high"], color=colours[name], alpha=0.12, lw=0
        )
    ax.set(xlabel="Hours back from the end of the window (1 is the most recent)", ylabel=AUC)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend()
    return ax


def plot_spread(spread: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The SD of the AUC over splits, against the number of stays.

    Parameters
    ----------
    spread : from `stability`, or `followups.spread_by_size`.
    ax : the Axes to draw on.

    Examples
    --------
    >>> vs.plot_spread(vs.stability(vs.survey(cohort, protocol="paper", split=range(5), steps=5)))
    """
    ax = _by_stays(_known(spread, "sd", "stability"), "sd", "model", ax)
    ax.set_ylabel("SD of the AUC over splits")
    return ax


def plot_flattery(runs: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """What choosing a network's minimum by its test AUC adds, against the number of stays.

    Parameters
    ----------
    runs : from `followups.flattery`.
    ax : the Axes to draw on.

    Examples
    --------
    >>> vs.plot_flattery(followups.flattery(campaign, followups.sample_runs(campaign.run(), 10)))
    """
    ax = _by_stays(_known(runs, "excess", "followups.flattery"), "excess", "stage", ax)
    ax.set_ylabel("AUC added")
    return ax


def _known(table: Any, column: str, source: str) -> pd.DataFrame:
    if having(table, column, source)[column].isna().all():
        raise VitalscapeError(f"There is nothing to plot: no row has its {column}.")
    return table.dropna(subset=column)


def _fitted(fits: Any) -> pd.DataFrame:
    return _known(fits, "test_auc", "survey")


def _forest(estimates: pd.DataFrame, labels: Iterable[str], ax: Axes | None) -> Axes:
    """A point and its interval for each row of value, low and high, the first on top."""
    ax, places = axes(ax, height=0.9 + 0.24 * len(estimates)), np.arange(len(estimates))
    value, low, high = estimates.to_numpy(float).T
    ax.hlines(places, low, high, color="C0", linewidth=1.2)
    sns.scatterplot(x=value, y=places, color="C0", linewidth=0, ax=ax)
    ax.set_yticks(places, labels, parse_math=False)
    ax.set_ylim(len(places) - 0.4, -0.6)
    return ax


def _by_stays(table: pd.DataFrame, column: str, kind: str, ax: Axes | None) -> Axes:
    ax, table = axes(ax), table.assign(stays=privacy.rounded(table["stays"].astype(float)))
    several = table[kind].nunique() > 1
    sns.scatterplot(table, x="stays", y=column, hue=kind, style=kind, legend=several, clip_on=False, ax=ax)
    if several:
        sns.move_legend(ax, "center left", bbox_to_anchor=(1, 0.5), title=None)
    ax.set(xlabel="Stays", xlim=(0, None), ylim=(0, None))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    return ax
