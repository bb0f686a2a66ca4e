"""Sums over rows of products of many quantities: the heavy part of every Hessian."""

import numpy as np

from vitalscape.fitting import simd
from vitalscape.fitting.compiling import compiled
from vitalscape.fitting.simd import fill, fold, load, load_register

CHUNK = 15  # blocks held at once; odd, so that quantities do not share cache sets
WHOLE, TRIANGLE = np.False_, np.True_


@compiled
def add_products(left: np.ndarray, right: np.ndarray, blocks: int, out: np.ndarray, lower: bool) -> None:
    """Add right @ left.T to `out`, from `zero_tiles`, or its `lower` triangle. Both come from `room`."""
    for j in range(0, 4 * len(out), 4):
        for i in range(0, min(j + 4, out.shape[1]) if lower else out.shape[1], 2):
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = fill(load_register(left, 0), 0.0)
            for block in range(blocks):
                s, t = load(left, i * CHUNK + block), load(left, (i + 1) * CHUNK + block)
                at = j * CHUNK + block
                r0, r1 = load(right, at), load(right, at + CHUNK)
                s0, t0, s1, t1 = fold(s0, s, r0), fold(t0, t, r0), fold(s1, s, r1), fold(t1, t, r1)
                r2, r3 = load(right, at + 2 * CHUNK), load(right, at + 3 * CHUNK)
                s2, t2, s3, t3 = fold(s2, s, r2), fold(t2, t, r2), fold(s3, s, r3), fold(t3, t, r3)
            simd.add_totals(out, j * out.shape[1] + 4 * i, (s0, s1, s2, s3, t0, t1, t2, t3))


@compiled
def zero_tiles(rights: int, lefts: int) -> np.ndarray:
    """A matrix in whole tiles of 4 x 2, whose entry (j, i) is at [j // 4, i, j % 4]."""
    return np.zeros(((rights + 3) // 4, (lefts + 1) // 2 * 2, 4))


@compiled
def room(count: int, multiple: int, rows: np.ndarray) -> np.ndarray:
    """Space for a chunk of `count` quantities, padded with zeros to a `multiple`."""
    each = CHUNK * simd.BLOCK_BYTES // rows.itemsize
    room = simd.empty(-(-count // multiple) * multiple * each, rows)
    room[count * each :][:] = 0.0
    return room
