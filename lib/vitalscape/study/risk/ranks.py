"""Inputs as normal scores of their rank in the training data, which tames outliers and ignores units."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from vitalscape.errors import VitalscapeError
from vitalscape.privacy import SMALLEST_GROUP
from vitalscape.study.risk.summaries import matching

_BLOCK = SMALLEST_GROUP  # each stored knot is the mean of this many rows, so none is one patient's value
_BLUR = 0.1  # of the interquartile range: values that are closer than this partly count as tied
_QUANTILES = ndtr(np.linspace(-2.5, 2.5, 25))
_NOISE = ndtri((np.arange(50) + 0.5) / 50)


@dataclass(frozen=True, eq=False)
class Ranks:
    """Maps each column to two numbers: its normal score, and how far that is from 0 in either direction.

    The second lets even a weak fit see that too high and too low are both bad. Both have mean 0 in
    training, and an unknown value is 0 in both: it moves a prediction neither way.
    """

    columns: pd.Index
    knots: np.ndarray  # columns x knots, rising
    scores: np.ndarray  # the normal score at each knot
    centres: np.ndarray  # columns x 2

    @classmethod
    def fit(cls, table: pd.DataFrame) -> Ranks:
        """Learn the columns that vary, and that are known for enough rows."""
        found = {}
        for name, column in table.items():
            values = np.sort(column.dropna().to_numpy(dtype=float))
            count = len(values) // _BLOCK - 1  # one block's worth is left off the ends, with the extremes
            if count < 2 or values[_BLOCK - 1] == values[-_BLOCK]:
                continue
            blocks = values[(len(values) - count * _BLOCK) // 2 :][: count * _BLOCK].reshape(count, _BLOCK)
            blocks = blocks[(_QUANTILES * count).astype(int)]
            knots = blocks.mean(axis=1).clip(blocks[:, 0], blocks[:, -1])
            if knots[0] < knots[-1]:
                scores = ndtri(_share_below(knots, values))
                normal = np.interp(values, knots, scores)
                found[name] = knots, scores, (normal.mean(), np.abs(normal).mean())
        if not found:
            raise VitalscapeError(f"No input varies and is known for at least {3 * _BLOCK} stays.")
        columns = table.columns[table.columns.isin(list(found))]
        return cls(columns, *(np.array(each) for each in zip(*found.values(), strict=True)))

    @property
    def measurements(self) -> np.ndarray:
        """The measurement behind each column of `transform`."""
        return self.columns.get_level_values(0).to_numpy().repeat(2)

    def transform(self, table: pd.DataFrame) -> np.ndarray:
        inputs = np.empty((len(self.columns), 2, len(table)), dtype=np.float32)
        for i, values in enumerate(matching(table, self.columns).to_numpy().T):
            normal = np.interp(values, self.knots[i], self.scores[i])
            inputs[i] = np.where(np.isnan(values), 0, [normal, np.abs(normal)] - self.centres[i, :, None])
        return inputs.reshape(2 * len(self.columns), len(table)).T


def _share_below(knots: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each knot's rank among the sorted `values`, as a share, after blurring them.

    A plain rank leaps at a common value: a mean GCS of 14.99 would lie far from the many of exactly 15.
    """
    low, high = np.interp([0.25, 0.75], np.linspace(0, 1, len(values)), values)
    width = _BLUR * (high - low or knots[-1] - knots[0])
    places = knots[:, None] + width * _NOISE
    return (values.searchsorted(places, "left") + values.searchsorted(places, "right")).mean(axis=1) / (
        2 * len(values)
    )
