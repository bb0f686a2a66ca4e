"""The inverse of a small positive definite matrix. At a few dozen rows, this beats a call to LAPACK."""

import math

import numpy as np

from vitalscape.fitting import simd
from vitalscape.fitting.compiling import compiled, inlined
from vitalscape.fitting.simd import load_register, store

LANES = simd.BLOCK_BYTES // 8
_NARROW = simd.REGISTER_BYTES // 8


@inlined
def _place(row: int, column: int, size: int, lanes: int) -> np.uint64:
    """Where an entry lies in a square matrix that is stored in strips of `lanes` columns."""
    return np.uint64((column // lanes * size + row) * lanes + column % lanes)


@compiled
def invert(matrix: np.ndarray, ridge: np.ndarray, inverse: np.ndarray) -> bool:
    """Write the inverse of matrix + diag(ridge), in strips of `LANES`; or say that it is not positive.

    Each pivot is swept out of the lower triangle in turn (Goodnight 1979), which leaves minus the inverse.
    """
    n, strips = len(matrix), -(-len(matrix) // _NARROW)
    lower, line = simd.zeros(strips * n * _NARROW, ridge), simd.zeros(strips * _NARROW, ridge)
    scale = np.empty(n)  # to a diagonal of ones
    for i in range(n):
        scale[i] = 1 / math.sqrt(matrix[i, i] + ridge[i])
        for j in range(i):
            lower[_place(i, j, n, _NARROW)] = matrix[i, j] * scale[i] * scale[j]
        lower[_place(i, i, n, _NARROW)] = 1.0
    for k in range(n):
        for strip in range(k // _NARROW + 1):
            store(line, strip, load_register(lower, strip * n + k))
        for i in range(k, n):
            line[np.uint64(i)] = lower[_place(i, k, n, _NARROW)]
        pivot = line[k]
        if not pivot > 0:
            return False
        line[k] = pivot - 1  # so that the same update divides the pivot's own row and column by it
        for strip in range(strips):
            part = load_register(line, strip) * (1 / pivot)
            for i in range(strip * _NARROW, n):
                store(lower, strip * n + i, load_register(lower, strip * n + i) - line[np.uint64(i)] * part)
        lower[_place(k, k, n, _NARROW)] = -1 / pivot
    for i in range(n):
        for j in range(i + 1):
            entry = -lower[_place(i, j, n, _NARROW)] * scale[i] * scale[j]
            inverse[_place(i, j, n, LANES)] = inverse[_place(j, i, n, LANES)] = entry
    return True
