"""How a model's performance varies between sites, by random-effects meta-analysis."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import stdtrit

from vitalscape.fitting.surface import sigmoid
from vitalscape.study.evaluation.calibration import log_odds
from vitalscape.study.evaluation.evaluation import Evaluation
from vitalscape.study.evaluation.metrics import Z95, Estimate

SMALLER = "smaller sites together"
FEWEST_SITES = 3  # for a range that a further site would fall in
# The scales on which sites are nearest to a normal distribution, and the way back.
_SCALES: dict[str, tuple[str, Callable, Callable]] = {
    "AUC": ("auroc", log_odds, sigmoid),
    "Observed / expected": ("observed / expected", np.log, np.exp),
}


def by_site(evaluation: Evaluation, risk: ArrayLike, sites: pd.Series) -> pd.DataFrame:
    """`Evaluation.by_group` for each site. Those with too few patients of either outcome share a last row."""
    site = evaluation.paired(sites, "sites")
    each = evaluation.by_group(risk, sites.to_frame("site"), by="site")
    each.index = each.index.astype(str).str.removeprefix("site: ")
    rest = pd.DataFrame({"small": ~site.astype(str).isin(each.index).to_numpy()}, evaluation.index)
    together = (
        evaluation.by_group(risk, rest, by="small").filter(["small: True"], axis=0).rename(lambda _: SMALLER)
    )
    return pd.concat([each, together]).filter(regex="patients|auroc|observed").rename_axis("site")


def spread(sites: pd.DataFrame) -> pd.DataFrame:
    """For the AUC and for observed / expected: the `typical` site, and the range for a `further` one.

    `sites` is the result of `by_site`. With fewer than three sites of their own there are no rows.
    """
    sites, found = sites.drop(SMALLER, errors="ignore"), dict[str, dict[str, float]]()
    for name, (column, to_scale, back) in _SCALES.items() if len(sites) >= FEWEST_SITES else ():
        value, low, high = (np.asarray(to_scale(each)) for each in Estimate.at(sites, column))
        known = np.isfinite(high - low) & (high > low)  # a site that is ranked perfectly has no variance
        if (count := int(known.sum())) >= FEWEST_SITES:
            mean, error, between = pooled(value[known], ((high - low)[known] / (2 * Z95)) ** 2)
            halves = {
                "typical": stdtrit(count - 1, 0.975) * error,
                "further": stdtrit(count - 2, 0.975) * np.sqrt(error**2 + between),
            }
            found[name] = {"sites": count}
            for label, half in halves.items():
                found[name] |= Estimate(*back(mean + half * np.array([0, -1, 1]))).named(label)
    return pd.DataFrame.from_dict(found, "index").rename_axis("measure")


def pooled(values: np.ndarray, variances: np.ndarray) -> tuple[float, float, float]:
    """The weighted mean, its standard error, and the variance between sites (Paule & Mandel 1982)."""

    def excess(between: float) -> float:
        weights = 1 / (variances + between)
        return weights @ (values - np.average(values, weights=weights)) ** 2 - (len(values) - 1)

    between = brentq(excess, 0, 2 * values.var(ddof=1)) if excess(0) > 0 else 0.0
    weights = 1 / (variances + between)
    return np.average(values, weights=weights), weights.sum() ** -0.5, between
