"""A network's rows, laid out for the kernels, with the samples of them that guide a descent."""

import math

import numpy as np
from numpy.typing import DTypeLike

from vitalscape.fitting import simd
from vitalscape.fitting.compiling import compiled
from vitalscape.fitting.kernels import PackedNetwork

_TURNS = 5  # samples, which are used in turn
_FEWEST, _MOST_EACH = 256, 60  # rows in a sample; the most is for each coordinate


def pack(
    table: np.ndarray, spread: np.ndarray, hidden: int, penalty: float, turns: int = _TURNS
) -> PackedNetwork:
    """`table` has a row for each of the kernels' columns, whose mean squares are `spread`; then the shares.

    Those are each case's share of all stays, and its share that had the event. A table in float32 serves
    only a descent with a `progress`. With no `turns`, or samples, a descent is plain BFGS.
    """
    columns, cases = len(spread), table.shape[1]
    stiffness = np.append(np.tile(spread, hidden), np.ones(hidden + 1))
    size = math.ceil(max(_FEWEST, min(cases / _TURNS, _MOST_EACH * stiffness.size)) / 64) * 64
    single = in_blocks(np.float32, table)
    if turns and cases >= 2 * size:
        samples = in_blocks(np.float32, _sampled(table, spread, size, turns)).reshape(turns, -1)
    else:
        samples, size = single.reshape(1, -1), cases
    return PackedNetwork(
        single,
        in_blocks(np.float64, table) if table.dtype == np.float64 else np.empty(0),
        samples,
        hidden,
        columns,
        penalty,
        1 / (0.05 * stiffness + 1e-3 + 2 * penalty),  # the floor keeps rare directions from swinging
        _period(hidden, columns, cases, size) if turns else 0,
    )


def in_blocks(dtype: DTypeLike, *tables: np.ndarray) -> np.ndarray:
    """Tables of equal width as one flat array of blocks, each of which holds a stretch of every row."""
    lanes, height = simd.BLOCK_BYTES // np.dtype(dtype).itemsize, sum(map(len, tables))
    blocks, left_over = divmod(tables[0].shape[1], lanes)
    flat = simd.empty((blocks + bool(left_over)) * lanes * height, np.empty(0, dtype))
    by_block = flat.reshape(-1, height, lanes).transpose(1, 0, 2)
    by_block[:, blocks:] = 0
    for table in tables:
        by_block[: len(table), :blocks] = table[:, : blocks * lanes].reshape(len(table), blocks, lanes)
        by_block[: len(table), blocks:, :left_over] = table[:, None, blocks * lanes :]
        by_block = by_block[len(table) :]
    return flat


@compiled
def _sampled(table: np.ndarray, spread: np.ndarray, size: int, turns: int) -> np.ndarray:
    """Samples side by side, each weighted to stand for all cases.

    An outlying case is the likelier to be drawn, as it may be all that a saturated node still feels.
    """
    columns, cases = spread.size, table.shape[1]
    chance = np.full(cases, 0.3)
    for k in range(columns):
        weight = 1 / (spread[k] + 1e-3) / columns
        for i in range(cases):
            chance[i] += weight * table[k, i] * table[k, i]
    most = whole = 0.0
    for i in range(cases):
        chance[i] *= table[columns, i]
        most += chance[i] / size
    for i in range(cases):
        chance[i] = min(chance[i], most)
        whole += chance[i]
    samples, i, reach = np.empty((columns + 2, turns * size), np.float32), 0, chance[0]
    for draw in range(turns * size):  # at even steps through the chances, and dealt to the samples in turn
        while reach < (draw + 0.5) * whole / (turns * size) and i < cases - 1:
            i += 1
            reach += chance[i]
        at, weight = draw % turns * size + draw // turns, whole / size / chance[i]
        for k in range(columns + 2):
            samples[k, at] = table[k, i] * (1.0 if k < columns else weight)
    return samples


def _period(hidden: int, columns: int, cases: int, sampled: int) -> int:
    """The steps of a descent between fresh curvatures, so that those take about a quarter of its time.

    It is 0 if they would be too few to help.
    """
    n, forward = hidden * (columns + 1) + 1, hidden * (2 * columns + 20) + 50  # in multiply-adds
    products = hidden * (hidden + 1) * columns * (columns + 5) / 4 + columns**2 + 4 * hidden**2
    fresh = sampled * (products + 0.7 * forward) + 2 * n**3 + 200 * n**2
    period = round(3.5 + 2 * fresh / (cases * forward + 15_000 + 8 * n**2))
    return period if period <= 100 else 0
