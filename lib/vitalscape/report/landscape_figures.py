"""The figures that go with a disconnectivity graph. Each title states what its data show."""

from collections.abc import Mapping
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from vitalscape.landscape.database import Landscape
from vitalscape.landscape.thermodynamics import frustration, heat_capacity, heat_capacity_peaks
from vitalscape.landscape.verdict import discovery, verdict
from vitalscape.report import style
from vitalscape.report.disconnectivity import plot_disconnectivity


def plot_pathway(path: pd.DataFrame) -> Any:
    """The cost at each point of a `pathway`."""
    steps, climb = len(path) // 2, path.cost.max() - path.cost.iloc[0]
    ends = f"From minimum {path.id.iloc[0]} to minimum {path.id.iloc[-1]}"
    figure, ax = style.figure(
        f"{ends} takes {steps} step{'s' * (steps != 1)} and a climb of {climb:.2g}", height=3.2
    )
    along = np.linspace(0, len(path) - 1, 20 * len(path))
    eased = np.floor(along) + (1 - np.cos(np.pi * (along % 1))) / 2  # level at every stationary point
    ax.plot(along / 2, np.interp(eased, range(len(path)), path.cost), color=style.GREY, linewidth=1.2)
    for (kind, points), colour, marker in zip(path.groupby("kind"), style.COLOURS, "o^", strict=False):
        ax.plot(points.index / 2, points.cost, marker, color=colour, label=kind.capitalize(), markersize=7)
    ax.set(xlabel="Steps along the pathway", ylabel="Cost")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.ticklabel_format(axis="y", useOffset=False)
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def plot_heat_capacity(land: Landscape) -> Any:
    """Heat capacity, with its peaks numbered, beside frustration."""
    peaks = heat_capacity_peaks(land)
    title = f"The heat capacity has {len(peaks) or 'no'} peak{'s' * (len(peaks) != 1)}"
    figure, (left, right) = style.figure(
        f"{title}, where one set of minima gives way to another" if len(peaks) else title, 1, 2, 3.2
    )
    left.semilogx(heat_capacity(land))
    for number, peak in enumerate(peaks.itertuples(), 1):
        left.annotate(
            number, (peak.temperature, peak.heat_capacity), (0, 4), textcoords="offset points", ha="center"
        )
    left.margins(y=0.12)
    right.semilogx(frustration(land).normalised)
    left.set(xlabel="Temperature (units of cost)", ylabel="Heat capacity above vibration")
    right.set(xlabel="Temperature (units of cost)", ylabel="Frustration (barrier / height)", ylim=0)
    return figure


def plot_discovery(land: Landscape) -> Any:
    """What was known after each number of searches."""
    known = discovery(land)
    late = 1 - known.iloc[len(known) // 2] / known.iloc[-1].clip(lower=1)
    lowest = known.lowest.iloc[-1]
    shares = f"{late.minima:.0%} of the minima, and {late.lowest:.0%} of the lowest {lowest}"
    title = f"The second half of the search found {shares}"
    figure, (left, right) = style.figure(title, 1, 2, 3.2)
    left.plot(known.transition_states, "--", color=style.ORANGE, label="Transition states")
    left.plot(known.minima, color=style.BLUE, label="Minima")
    left.legend()
    right.plot(known.lowest, color=style.BLUE, drawstyle="steps-post")
    for ax, label in ((left, "Known"), (right, f"Known, of the {lowest} lowest minima")):
        ax.set(xlabel="Searches", ylabel=label, ylim=0)
        for axis in (ax.xaxis, ax.yaxis):
            axis.set(
                major_locator=MaxNLocator(5, integer=True), major_formatter=StrMethodFormatter("{x:,.0f}")
            )
    return figure


def plot_scores(minima: pd.DataFrame) -> Any:
    """Training cost against the columns of `score_minima`, a point for each minimum."""
    low, high = minima.auc.quantile([0.05, 0.95])
    figure, axes = style.figure(
        f"Nine in ten minima have a held-out AUC between {low:.3f} and {high:.3f}", 1, 3, 3.2
    )
    panels = {
        "Held-out AUC": minima.auc,
        "Held-out cost": minima.held_out_cost,
        "Gap in risk (% points)": 100 * minima.risk_gap,
    }
    for ax, (label, values) in zip(axes, panels.items(), strict=True):
        crowded = len(minima) > 200
        ax.plot(
            minima.cost,
            values,
            ".",
            markersize=2.5 if crowded else 6,
            alpha=0.5,
            rasterized=crowded,
            label="A minimum",
        )
        ax.plot(
            minima.cost.iloc[0], values.iloc[0], "*", color=style.RED, markersize=11, label="The closest fit"
        )
        ax.set(xlabel="Training cost", ylabel=label)
        ax.ticklabel_format(useOffset=False)
        ax.locator_params(axis="x", nbins=3)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def plot_comparison(landscapes: Mapping[str, Landscape]) -> Any:
    """A small disconnectivity graph for each named landscape, with its verdict."""
    verdicts = {name: verdict(land).name for name, land in landscapes.items()}
    sizes = [len(land.minima) for land in landscapes.values()]
    rows = -(-len(landscapes) // 2)
    title = f"The number of minima found runs from {min(sizes):,} to {max(sizes):,}, depending on the network"
    figure, axes = style.figure(title, rows, 2, 0.5 + 2.8 * rows, squeeze=False)
    for ax, (name, land) in zip(axes.flat, landscapes.items(), strict=False):
        plot_disconnectivity(land, None, ax, levels=25)
        ax.set_title(f"{name}\n{verdicts[name].capitalize()}", loc="left", parse_math=False)
        ax.set_xlabel(fill(ax.get_xlabel(), 45))
    for ax in axes.flat[len(landscapes) :]:
        ax.remove()
    return figure
