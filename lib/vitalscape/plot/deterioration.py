"""How early deterioration is seen."""

import pandas as pd
from matplotlib.axes import Axes

from vitalscape.plot.axes import axes, having
from vitalscape.plot.evaluation import percent, whiskers


def plot_lead_time(by_lead: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Sensitivity against the hours left before a deterioration begins.

    Parameters
    ----------
    by_lead : the result of `deterioration.sensitivity_by_lead`.
    ax : the Axes to draw on.

    Examples
    --------
    >>> vs.plot_lead_time(deterioration.sensitivity_by_lead(evaluation, risk, samples, threshold=0.25))
    """
    hours, ax = having(by_lead, "sensitivity", "deterioration.sensitivity_by_lead").index, axes(ax)
    whiskers(ax, hours, by_lead, "sensitivity")
    ax.set(xlabel="Hours before the onset", ylabel="Hours with an alarm", ylim=(0, 1.02), xticks=hours)
    ax.xaxis.set_inverted(True)
    ax.yaxis.set_major_formatter(percent)
    return ax
