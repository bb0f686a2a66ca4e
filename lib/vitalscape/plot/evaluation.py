"""How well risks rank and foretell an outcome.

Each function takes `ax`, the Axes to draw on (a new figure's if none is given), and returns it. Curves
step by groups of at least 11 patients, except within `with vs.exact_counts():`.
"""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from vitalscape.errors import VitalscapeError
from vitalscape.plot.axes import GUIDE, axes, having
from vitalscape.study.evaluation.curves import benefit
from vitalscape.study.evaluation.evaluation import Evaluation

_DASHES = ("-", "--", "-.", ":")


def plot_models(compared: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The AUC of each model with its interval, the best on top and the first in colour.

    Parameters
    ----------
    compared : the result of `Evaluation.compare`.
    ax : the Axes to draw on.

    Examples
    --------
    >>> vs.plot_models(evaluation.compare(risks))
    """
    # All the digits of an AUC would give away how many patients had the outcome.
    ordered = having(compared, "auroc", "Evaluation.compare").sort_values("auroc").round(3)
    ax = axes(ax, height=0.9 + 0.24 * len(ordered))
    for name, row in ordered.iterrows():
        colour, marker = ("C0", "D") if name == compared.index[0] else ("grey", "o")
        ax.plot([row["auroc_low"], row["auroc_high"]], [str(name)] * 2, color=colour, linewidth=1.2)
        ax.plot(row["auroc"], str(name), marker, color=colour)
    ax.set_xlabel("AUC (0.5 is chance, 1 is perfect)")
    return ax


def plot_roc(evaluation: Evaluation, risk: Any, ax: Axes | None = None) -> Axes:
    """Sensitivity against the false positive rate, over every threshold.

    Parameters
    ----------
    evaluation : the outcomes.
    risk : one risk or score for each row, or a DataFrame of several.
    ax : the Axes to draw on.

    Examples
    --------
    >>> vs.plot_roc(vs.Evaluation(y, patients), model.predict(cohort))
    """
    curves = _curves(evaluation, risk)
    origins = curves.drop_duplicates("model").assign(sensitivity=0.0, false_positive_rate=0.0)
    ax = _lines(pd.concat([origins, curves], ignore_index=True), "false_positive_rate", "sensitivity", ax)
    ax.plot([0, 1], [0, 1], **GUIDE)
    ax.set(xlabel="False positive rate", ylabel="Sensitivity", xlim=(0, 1), ylim=(0, 1.01))
    return in_percent(ax)


def plot_precision_recall(evaluation: Evaluation, risk: Any, ax: Axes | None = None) -> Axes:
    """The share of alerts that are right against sensitivity, over every threshold.

    Parameters
    ----------
    evaluation : the outcomes.
    risk : one risk or score for each row, or a DataFrame of several.
    ax : the Axes to draw on.

    Examples
    --------
    >>> vs.plot_precision_recall(evaluation, risk)
    """
    curves = _curves(evaluation, risk)
    ax = _lines(curves, "sensitivity", "precision", ax)
    if len(curves):
        ax.axhline(curves["precision"][curves["model"] == curves["model"].iloc[0]].iloc[-1], **GUIDE)
    ax.set(xlabel="Sensitivity", ylabel="Positive predictive value", xlim=(0, 1), ylim=(0, 1.01))
    return in_percent(ax)


def plot_calibration(evaluation: Evaluation, risk: Any, ax: Axes | None = None) -> Axes:
    """Observed against predicted risk in up to ten bins, with 95% intervals.

    Parameters
    ----------
    evaluation : the outcomes.
    risk : one probability for each row, or a DataFrame of several.
    ax : the Axes to draw on.

    Examples
    --------
    >>> vs.plot_calibration(evaluation, risk)
    """
    bins = {name: evaluation.reliability(each) for name, each in _scores(evaluation, risk).items()}
    ax = axes(ax)
    if any(own.empty for own in bins.values()):
        return _withheld(ax)
    for (name, own), marker in zip(bins.items(), cycle("osD^v")):
        whiskers(ax, own["predicted"], own, "observed", marker=marker, label=str(name))
    top = max(own[["predicted", "observed_high"]].max(axis=None) for own in bins.values())
    ax.plot([0, top], [0, top], **GUIDE)
    if len(bins) > 1:
        ax.legend()
    ax.set(xlabel="Predicted risk", ylabel="Share with the outcome")
    return in_percent(ax)


def plot_net_benefit(evaluation: Evaluation, risk: Any, ax: Axes | None = None) -> Axes:
    """The decision curve: true alerts less weighted false ones, beside alerting on everyone or no one.

    Parameters
    ----------
    evaluation : the outcomes.
    risk : one probability for each row, or a DataFrame of several.
    ax : the Axes to draw on.

    Examples
    --------
    >>> vs.plot_net_benefit(evaluation, risk).set_xlim(0, 0.3)
    """
    found = {name: evaluation.net_benefit(each) for name, each in _scores(evaluation, risk).items()}
    first, ax = next(iter(found.values())), axes(ax)
    ax.set(xlabel="Alert threshold", ylabel="Net true alerts per 100")
    if len(first) < 2:
        return _withheld(ax)
    for (name, own), dashes in zip(found.items(), cycle(_DASHES)):
        label = str(name) if len(found) > 1 else "Alert by the model"
        ax.plot(100 * own["model"], linestyle=dashes, marker="o" if len(own) < 15 else "", label=label)
    share = first["everyone"].iloc[0]
    levels = np.linspace(0, min(1.1 * max(own.index.max() for own in found.values()), 0.8), 50)
    everyone = benefit(np.ones(50), np.ones(50), share, levels)["everyone"]
    ax.plot(100 * everyone, color="grey", linewidth=1.2, label="Alert on everyone")
    ax.axhline(0, color="grey", linestyle=":", label="Never alert")
    lowest = min(own["model"].loc[: levels[-1]].min() for own in found.values())
    ax.set(xlim=(0, levels[-1]), ylim=(110 * np.clip(lowest, -share, -share / 8), 110 * share))
    ax.xaxis.set_major_formatter(percent)
    ax.legend()
    return ax


def plot_distributions(
    evaluation: Evaluation,
    risk: ArrayLike,
    kinds: Mapping[str, ArrayLike] | None = None,
    threshold: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A histogram of the predicted risk for each kind of row.

    Parameters
    ----------
    evaluation : the outcomes.
    risk : one probability for each row.
    kinds : which rows are of each kind, by its name. By default, those without the outcome and with it.
    threshold : a risk to mark.
    ax : the Axes to draw on.

    Examples
    --------
    >>> vs.plot_distributions(evaluation, risk, threshold=0.2)
    """
    event = _checked(evaluation).event
    kinds = {"Without the outcome": ~event, "With the outcome": event} if kinds is None else kinds
    ax = axes(ax)
    for number, (name, rows) in enumerate(kinds.items()):
        bins, colour = evaluation.histogram(risk, rows), f"C{number}"
        if bins.empty:
            ax.plot([], linestyle="", label=f"{name}: too few patients to show")
            continue
        steps = bins["density"] / 20, [0, *bins["end"]]
        ax.stairs(*steps, fill=True, alpha=0.12 if len(kinds) <= 2 or not number else 0, color=colour)
        ax.stairs(*steps, linewidth=1.6, linestyle=_DASHES[number % 4], label=name, color=colour)
    if threshold is not None:
        evaluation.alarms(risk, threshold)  # refuses what is no threshold
        ax.axvline(threshold, color="grey", linewidth=1, label="Threshold")
    ax.set(xlabel="Predicted risk", ylabel="Share per 5 points of risk", xlim=(0, 1))
    ax.legend()
    return in_percent(ax)


def whiskers(ax: Axes, x: ArrayLike, results: pd.DataFrame, name: str, **look: Any) -> None:
    """The column `name` as joined points, with its intervals."""
    (line,) = ax.plot(np.asarray(x), results[name].to_numpy(), **{"marker": "o", **look})
    ax.vlines(x, results[f"{name}_low"], results[f"{name}_high"], color=line.get_color(), alpha=0.5)


def percent(value: float, _: Any = None) -> str:
    """A tick's label."""
    return f"{100 * value:z.3g}%"


def in_percent(ax: Axes) -> Axes:
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(percent)
    return ax


def _withheld(ax: Axes) -> Axes:
    ax.text(0.5, 0.6, "Withheld: too few patients to draw a curve", ha="center", transform=ax.transAxes)
    return ax


def _checked(evaluation: Evaluation) -> Evaluation:
    if not isinstance(evaluation, Evaluation):
        raise VitalscapeError("This plot takes the outcomes first, as vs.Evaluation(y, patients).")
    return evaluation


def _scores(evaluation: Evaluation, risk: Any) -> dict[Any, np.ndarray]:
    return _checked(evaluation).columns(risk)


def _curves(evaluation: Evaluation, risk: Any) -> pd.DataFrame:
    found = [
        evaluation.curves(each).assign(model=str(name)) for name, each in _scores(evaluation, risk).items()
    ]
    return pd.concat(found, ignore_index=True)


def _lines(curves: pd.DataFrame, x: str, y: str, ax: Axes | None) -> Axes:
    """A line for each model. A lone one takes the next colour, so that calls can share their Axes."""
    several, ax = curves["model"].nunique() > 1, axes(ax)
    if not curves["sensitivity"].between(0, 1, inclusive="neither").any():
        return _withheld(ax)
    kind = "model" if several else None
    sns.lineplot(curves, x=x, y=y, hue=kind, style=kind, sort=False, estimator=None, ax=ax)
    if several:
        ax.legend(title=None)
    return ax
