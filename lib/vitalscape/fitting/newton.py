"""Newton's method for penalised logistic regression, with any number of terms."""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dpotrs

from vitalscape.fitting.quasi_newton import CONVERGED, OUT_OF_EVALUATIONS, STALLED
from vitalscape.fitting.surface import sigmoid

Solve = Callable[[np.ndarray], np.ndarray]


def cholesky(matrix: np.ndarray) -> Solve:
    """Factor a positive definite matrix, for solving; raises LinAlgError for any other."""
    upper = np.linalg.cholesky(matrix).T  # NumPy's releases the GIL
    return lambda vector: dpotrs(upper, vector)[0]


def _inverse_hessian(
    terms: np.ndarray, curvature: np.ndarray, ridge: float, overlaps: np.ndarray | None
) -> Solve:
    """Solve with terms diag(curvature) terms' + ridge: by rows (Woodbury), if given their `overlaps`."""
    root = np.sqrt(curvature)
    if overlaps is None:
        scaled = terms * root
        matrix = scaled @ scaled.T
    else:
        live = np.flatnonzero(curvature * overlaps.diagonal() > 0.01 * ridge)  # the rest are fitted already
        matrix = overlaps[np.ix_(live, live)] * root[live] * root[live, None]
    matrix.flat[:: len(matrix) + 1] = matrix.diagonal() * (1 + 1e-13) + ridge  # despite rounding, positive
    if overlaps is None:
        return cholesky(matrix)
    by_rows = cholesky(matrix) if live.size else np.copy

    def solve(vector: np.ndarray) -> np.ndarray:
        rows = np.zeros_like(root)
        rows[live] = root[live] * by_rows((root * (vector @ terms))[live])
        return (vector - terms @ rows) / ridge

    return solve


def fit_logistic(
    terms: np.ndarray, share: np.ndarray, events: np.ndarray, penalty: float, tolerance: float, budget: int
) -> tuple[np.ndarray, float, float, int, int]:
    """Minimise sum(share * softplus(b . terms) - events * b . terms) + penalty * |b|^2; term 0 is constant.

    Returns b, the cost, the gradient's length, the evaluations used and why it stopped.
    """
    overlaps = terms.T @ terms if len(terms) > 0.8 * len(share) else None
    b = np.zeros(len(terms))
    b[0] = np.log(events.sum() / (1 - events.sum()))
    logit, status = np.full(len(share), b[0]), OUT_OF_EVALUATIONS
    for used in range(1, budget + 1):
        risk = sigmoid(logit)
        gradient = terms @ (share * risk - events) + 2 * penalty * b
        length = float(np.sqrt(gradient @ gradient))
        if length < tolerance:
            status = CONVERGED
        if status == CONVERGED or used == budget:
            break
        p = -_inverse_hessian(terms, share * risk * (1 - risk), 2 * penalty, overlaps)(gradient)
        if not p @ gradient < 0:
            status = STALLED
            break
        shift = p @ terms
        step = _line_minimum(
            logit, shift, share, events @ shift - 2 * penalty * b @ p, 2 * penalty * p @ p, -p @ gradient
        )
        b += step * p
        logit += step * shift
    cost = float(share @ np.logaddexp(0, logit) - events @ logit + penalty * b @ b)
    return b, cost, length, used, status


def _line_minimum(
    logit: np.ndarray, shift: np.ndarray, share: np.ndarray, pull: float, ridge: float, fall: float
) -> float:
    """A step at which the slope along a convex line is a tenth of `fall`, by bracketed Newton steps."""
    low, high, step, weighted = 0.0, np.inf, 1.0, share * shift
    for _ in range(50):
        risk = sigmoid(logit + step * shift)
        slope = weighted @ risk - pull + ridge * step
        if abs(slope) < 0.1 * fall:
            break
        low, high = (step, high) if slope < 0 else (low, step)
        step = min(step - slope / ((weighted * shift) @ (risk * (1 - risk)) + ridge), 4 * step)
        if not low < step < high:
            step = (low + high) / 2
    return step
