"""Linear algebra for the compiled searches. At a few dozen weights, plain loops beat a call to LAPACK."""

import math

import numpy as np

from vitalscape.fitting import simd
from vitalscape.fitting.compiling import compiled
from vitalscape.fitting.inversion import LANES
from vitalscape.fitting.quasi_newton import add_scaled, dot


@compiled
def plus(a: np.ndarray, factor: float, b: np.ndarray) -> np.ndarray:
    """a + factor * b. Array expressions would take numba far longer to compile."""
    out = np.empty(a.size)
    add_scaled(out, a, factor, b)
    return out


@compiled
def scaled(factor: float, a: np.ndarray) -> np.ndarray:
    return plus(np.zeros(a.size), factor, a)


@compiled
def norm(a: np.ndarray) -> float:
    return math.sqrt(dot(a, a))


@compiled
def times(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    out = np.empty(vector.size)
    for i in range(vector.size):
        out[i] = dot(matrix[i], vector)
    return out


@compiled
def room_for_factor(size: int) -> np.ndarray:
    """A row for each of the factor's, padded to whole vectors, and one more for its inverted diagonal."""
    width = -(-size // LANES) * LANES
    return simd.zeros((size + 1) * width, np.empty(0)).reshape(size + 1, width)


@compiled
def factorise(matrix: np.ndarray, shift: float, factor: np.ndarray) -> bool:
    """Write the upper Cholesky factor of matrix + shift into `factor`; False if there is none."""
    size, strips = len(matrix), factor.shape[1] // LANES
    flat = factor.reshape(factor.size)
    for i in range(size):
        row = factor[i]
        for j in range(size):
            row[j] = matrix[i, j] if j >= i else 0.0
        for strip in range(i // LANES, strips):
            rest = simd.load(flat, i * strips + strip)
            for k in range(i):
                rest = rest - factor[k, i] * simd.load(flat, k * strips + strip)
            simd.store(flat, i * strips + strip, rest)
        if not row[i] + shift > 0:
            return False
        factor[size, i] = inverse = 1 / math.sqrt(row[i] + shift)
        for j in range(row.size):
            row[j] = row[j] * inverse if i < j < size else 0.0
    return True


@compiled
def least_shift(matrix: np.ndarray, shift: float, factor: np.ndarray) -> float:
    """Double a positive `shift` until matrix + shift can be factorised. Infinite if it never can."""
    while shift < math.inf and not factorise(matrix, shift, factor):
        shift = max(2 * shift, 1e-9)
    return shift


@compiled
def solve(factor: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Solve with a factor from `factorise`."""
    size, out = vector.size, np.zeros(factor.shape[1])
    for i in range(size):
        out[i] = vector[i]
    for i in range(size):
        value = out[i] = out[i] * factor[size, i]
        for k in range(out.size):
            out[k] -= factor[i, k] * value
    for i in range(size - 1, -1, -1):
        out[i] = (out[i] - dot(factor[i], out)) * factor[size, i]
    return out[:size]


@compiled
def add_outer(matrix: np.ndarray, factor: float, a: np.ndarray, b: np.ndarray) -> None:
    for i in range(a.size):
        scale = factor * a[i]
        for j in range(b.size):
            matrix[i, j] += scale * b[j]


@compiled
def add_diagonal(matrix: np.ndarray, factor: float, a: np.ndarray) -> None:
    for i in range(a.size):
        matrix[i, i] += factor * a[i]


@compiled
def divided(matrix: np.ndarray, a: np.ndarray) -> np.ndarray:
    """The matrix with each row and each column divided by its element of a."""
    out = np.empty(matrix.shape)
    for i in range(a.size):
        for j in range(a.size):
            out[i, j] = matrix[i, j] / (a[i] * a[j])
    return out
