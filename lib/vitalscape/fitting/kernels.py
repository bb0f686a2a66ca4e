"""The network's cost, gradient and Hessian in search coordinates, a block of rows at a time.

A point x holds each hidden node's weights on the `columns` (rotated inputs, the bias among them), then
one output weight a node, then the output bias. The logit is sqrt(2) * (u . tanh(W row) + c); see
`Network.reduce`. In a flat array of rows, each block holds its columns, then each row's share of all
stays, then its share that had the event. Padding rows have no share.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from vitalscape.fitting import simd
from vitalscape.fitting.compiling import Portable, compiled, inlined
from vitalscape.fitting.simd import at_least, at_most, fill, fold, load, load_register, store, total
from vitalscape.fitting.tiles import CHUNK, TRIANGLE, WHOLE, add_products, room, zero_tiles

_ROOT2 = math.sqrt(2)
_LOG2E = 1 / math.log(2)

# Switches are NumPy's booleans. For Python's, numba compiles the callee once more for each literal value.
ROUGH: np.bool_ = np.False_  # float32
EXACT: np.bool_ = np.True_  # float64


class PackedNetwork(NamedTuple):
    """A network as compiled code sees it."""

    single: np.ndarray  # the rows in float32: an accelerator, never the authority
    double: np.ndarray
    samples: np.ndarray  # a row for each sample of the rows, in float32
    hidden: int
    columns: int
    penalty: float
    softness: np.ndarray  # a guess at the inverse Hessian's diagonal
    period: int  # the steps of a descent for which one `sketch` serves


@compiled
def _weights(x: np.ndarray, outputs: int, rows: np.ndarray) -> np.ndarray:
    """x in the rows' precision, with the constant factors of `_forward` folded in."""
    w = np.empty(x.size, rows.dtype)
    for i in range(x.size):
        w[i] = x[i] * (2 * _LOG2E if i < outputs else _ROOT2)
    return w


@inlined
def _logit(rows: np.ndarray, at: int, w: np.ndarray, hidden: int, columns: int, nodes: np.ndarray) -> Any:
    """One block's logits. Leaves the activations in `nodes`."""
    logit = fill(load(rows, at), w[w.size - 1])
    for j in range(0, hidden - 1, 2):  # two nodes share each load
        drive = other = fill(logit, 0.0)
        for k in range(columns):
            column = load(rows, at + k)
            drive = drive + w[np.uint64(j * columns + k)] * column
            other = other + w[np.uint64((j + 1) * columns + k)] * column
        store(nodes, j, drive)
        store(nodes, j + 1, other)
    if hidden % 2:
        drive = fill(logit, 0.0)
        for k in range(columns):
            drive = drive + w[np.uint64((hidden - 1) * columns + k)] * load(rows, at + k)
        store(nodes, hidden - 1, drive)
    for j in range(hidden):
        above, below = simd.exp2(at_most(at_least(load(nodes, j), -60.0), 60.0))
        node = (above - below) / (above + below)  # tanh
        store(nodes, j, node)
        logit = logit + w[np.uint64(hidden * columns + j)] * node
    return logit


@compiled
def logits(rows: np.ndarray, hidden: int, columns: int, x: np.ndarray) -> np.ndarray:
    """For blocks that hold their columns alone."""
    w, out = _weights(x, hidden * columns, rows), simd.empty(rows.size // columns, rows)
    nodes = simd.empty(hidden * simd.BLOCK_BYTES // rows.itemsize, rows)
    for block in range(out.size * rows.itemsize // simd.BLOCK_BYTES):
        store(out, block, _logit(rows, block * columns, w, hidden, columns, nodes))
    return out


@inlined
def _forward(rows: np.ndarray, at: int, w: np.ndarray, hidden: int, columns: int, nodes: np.ndarray) -> Any:
    logit = _logit(rows, at, w, hidden, columns, nodes)
    return cross_entropy(logit, load(rows, at + columns), load(rows, at + columns + 1))


@inlined
def cross_entropy(logit: Any, share: Any, events: Any) -> Any:
    """One block's loss, and its first two derivatives by the logit."""
    above, below = simd.exp2(at_most(at_least(logit * _LOG2E, -60.0), 60.0))  # the odds
    both = above + below
    softplus = at_least(logit, 0.0) + 2.0 * simd.atanh(
        at_most(above, below) / (both + at_least(above, below))
    )
    expected = share * (above / both)
    return share * softplus - events * logit, expected - events, expected * (below / both)


@inlined
def add_to(sums: np.ndarray, index: int, left: Any, right: Any) -> None:
    store(sums, index, fold(load_register(sums, index), left, right))


@compiled
def _gradient(rows: np.ndarray, hidden: int, columns: int, x: np.ndarray, gradient: np.ndarray) -> float:
    lanes, outputs = simd.BLOCK_BYTES // rows.itemsize, hidden * columns
    w = _weights(x, outputs, rows)
    nodes = simd.empty(hidden * lanes, rows)
    sums = simd.zeros((x.size + 1) * simd.REGISTER_BYTES // rows.itemsize, rows)
    gradient[:] = 0.0
    loss = 0.0
    end, stride = rows.size // lanes, columns + 2
    for first in range(0, end, 128 * stride):  # float32 sums are emptied before they lose digits
        for at in range(first, min(first + 128 * stride, end), stride):
            losses, residual, _ = _forward(rows, at, w, hidden, columns, nodes)
            one = fill(losses, 1.0)
            add_to(sums, x.size, losses, one)
            add_to(sums, x.size - 1, residual, one)
            for j in range(hidden):
                node = load(nodes, j)
                add_to(sums, outputs + j, residual, node)
                back = w[np.uint64(outputs + j)] * residual * (1.0 - node * node)
                for k in range(columns):
                    add_to(sums, j * columns + k, back, load(rows, at + k))
        for i in range(x.size):
            gradient[i] += total(load_register(sums, i)) * (1.0 if i < outputs else _ROOT2)
        loss += total(load_register(sums, x.size))
        sums[:] = 0.0
    return loss


@inlined
def _pair(a: int, b: int) -> int:
    """The place of an unordered pair in the sequence (0, 0), (1, 0), (1, 1), (2, 0) and so on."""
    return max(a, b) * (max(a, b) + 1) // 2 + min(a, b)


@compiled
def _hessian(rows: np.ndarray, hidden: int, columns: int, x: np.ndarray, bend: float) -> np.ndarray:
    """Each entry sums, over rows, a factor for a pair of nodes times two, one or none of the inputs.

    Those are `inner`, `mixed` and `outer`. An inner entry is the same whichever node has which input.
    The output bias counts as one more node, which is always 1. `bend` scales the term in the second
    derivatives of the logit.
    """
    lanes, outputs, stride = simd.BLOCK_BYTES // rows.itemsize, hidden * columns, columns + 2
    w, every = _weights(x, outputs, rows), hidden + 1
    nodes, slopes = simd.empty(every * lanes, rows), simd.empty(hidden * lanes, rows)
    inner = zero_tiles(_pair(columns, 0), _pair(hidden, 0))
    mixed, outer = zero_tiles(hidden * every, columns), zero_tiles(every, every)
    by_pair, by_both = room(_pair(hidden, 0), 2, rows), room(hidden * every, 4, rows)
    by_node, levels = room(every, 4, rows), room(every, 2, rows)
    inputs, squares = room(columns, 2, rows), room(4, 4, rows)
    blocks = rows.size // lanes // stride
    for first in range(0, blocks, CHUNK):
        count = min(CHUNK, blocks - first)
        for block in range(count):
            at = (first + block) * stride
            _, residual, curvature = _forward(rows, at, w, hidden, columns, nodes)
            residual = bend * residual
            store(nodes, hidden, fill(residual, 1.0))
            for k in range(columns):
                store(inputs, k * CHUNK + block, load(rows, at + k))
            for j in range(every):
                store(levels, j * CHUNK + block, load(nodes, j))
                store(by_node, j * CHUNK + block, curvature * load(nodes, j))
            for j in range(hidden):
                node = load(nodes, j)
                flat = 1.0 - node * node
                slope = w[outputs + j] * flat
                store(slopes, j, slope)
                weighted = curvature * slope
                for i in range(j):
                    store(by_pair, _pair(j, i) * CHUNK + block, weighted * load(slopes, i))
                store(by_pair, _pair(j, j) * CHUNK + block, (weighted - 2.0 * residual * node) * slope)
                for i in range(every):
                    store(by_both, (j * every + i) * CHUNK + block, weighted * load(nodes, i))
                store(by_both, (j * every + j) * CHUNK + block, weighted * node + residual * flat)
        add_products(levels, by_node, count, outer, TRIANGLE)
        add_products(inputs, by_both, count, mixed, WHOLE)
        k = m = 0
        for pair in range(4 * len(inner)):
            for block in range(count):
                square = load(inputs, k * CHUNK + block) * load(inputs, m * CHUNK + block)
                store(squares, pair % 4 * CHUNK + block, square)
            k, m = (k, m + 1) if m < k else (min(k + 1, columns - 1), 0)
            if pair % 4 == 3:
                add_products(by_pair, squares, count, inner[pair // 4 : pair // 4 + 1], WHOLE)
    matrix = np.empty((x.size, x.size))
    for k in range(columns):
        for m in range(columns):
            tile, slot = divmod(_pair(k, m), 4)
            for j in range(hidden):
                row = np.uint64(j * columns + k)
                for i in range(hidden):
                    matrix[row, np.uint64(i * columns + m)] = inner[tile, np.uint64(_pair(j, i)), slot]
    for i in range(every):
        for j in range(hidden):
            tile, slot = divmod(j * every + i, 4)
            for k in range(columns):
                own = j * columns + k
                matrix[own, outputs + i] = matrix[outputs + i, own] = _ROOT2 * mixed[tile, k, slot]
        for j in range(i + 1):
            matrix[outputs + j, outputs + i] = matrix[outputs + i, outputs + j] = 2 * outer[i // 4, j, i % 4]
    return matrix


def _evaluate(packed: PackedNetwork, x: np.ndarray, gradient: np.ndarray, exact: bool) -> float:
    """The cost at x; writes its gradient. Without `exact`, both are good to about 1e-7."""
    if exact:
        cost = _gradient(packed.double, packed.hidden, packed.columns, x, gradient)
    else:
        cost = _gradient(packed.single, packed.hidden, packed.columns, x, gradient)
    for i in range(x.size):
        cost += packed.penalty * x[i] * x[i]
        gradient[i] += 2 * packed.penalty * x[i]
    return cost


def _evaluate_any(surface: Any, x: np.ndarray, gradient: np.ndarray, exact: bool) -> float:
    gradient[:] = surface.gradient(x)
    return float(surface.cost(x))


def _curvature(packed: PackedNetwork, x: np.ndarray, exact: bool) -> np.ndarray:
    """The Hessian at x."""
    if exact:
        matrix = _hessian(packed.double, packed.hidden, packed.columns, x, 1.0)
    else:
        matrix = _hessian(packed.single, packed.hidden, packed.columns, x, 1.0)
    for i in range(x.size):
        matrix[i, i] += 2 * packed.penalty
    return matrix


@compiled
def sketch(packed: PackedNetwork, x: np.ndarray, turn: int) -> np.ndarray:
    """The Gauss-Newton matrix on one sample of rows: the Hessian without the term that can be negative."""
    matrix = _hessian(packed.samples[turn % len(packed.samples)], packed.hidden, packed.columns, x, 0.0)
    for i in range(x.size):
        matrix[i, i] += 2 * packed.penalty
    return matrix


evaluate = Portable(_evaluate, _evaluate_any)
hessian = Portable(_curvature, lambda surface, x, exact: np.array(surface.hessian(x), dtype=float))
