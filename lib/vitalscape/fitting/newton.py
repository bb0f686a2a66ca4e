"""Newton's method for penalised logistic regression, with any number of terms."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg.lapack import dpotrs

from vitalscape.fitting.narrow import fit_narrow
from vitalscape.fitting.packing import in_blocks
from vitalscape.fitting.quasi_newton import CONVERGED, OUT_OF_EVALUATIONS, STALLED
from vitalscape.fitting.surface import mean_loss, sigmoid

NARROW = 60  # terms, up to which a whole Hessian at every step is quickest
Solve = Callable[[np.ndarray], np.ndarray]


def cholesky(matrix: np.ndarray) -> Solve:
    """Factor a positive definite matrix, for solving; raises LinAlgError for any other."""
    upper = np.linalg.cholesky(matrix).T  # NumPy's releases the GIL
    return lambda vector: dpotrs(upper, vector)[0]


def _with_ridge(matrix: np.ndarray, ridge: float) -> Solve:
    np.fill_diagonal(matrix, matrix.diagonal() * (1 + 1e-13) + ridge)  # positive in spite of rounding
    return cholesky(matrix)


def _by_terms(terms: np.ndarray, curvature: np.ndarray, ridge: float) -> Solve:
    """Solve with the Hessian, terms diag(curvature) terms' + ridge."""
    root, matrix = np.sqrt(curvature), np.zeros((len(terms), len(terms)))
    for first in range(0, len(root), 4096):  # pieces that stay in the cache
        scaled = terms[:, first : first + 4096] * root[first : first + 4096]
        matrix += scaled @ scaled.T
    return _with_ridge(matrix, ridge)


def _by_rows(terms: np.ndarray, overlaps: np.ndarray, curvature: np.ndarray, ridge: float) -> Solve:
    """The same by Woodbury's identity, from overlaps = terms' terms, for when rows are fewer than terms."""
    live = np.flatnonzero(curvature * overlaps.diagonal() >= min(0.01 * ridge, curvature.max()))
    root = np.sqrt(curvature[live])  # the other rows are fitted already, and hardly bend the cost
    inner = _with_ridge(overlaps[np.ix_(live, live)] * root * root[:, None], ridge)

    def solve(vector: np.ndarray) -> np.ndarray:
        rows = np.zeros_like(curvature)
        rows[live] = root * inner(root * (vector @ terms)[live])
        return (vector - terms @ rows) / ridge

    return solve


def fit_logistic(
    terms: np.ndarray, share: np.ndarray, events: np.ndarray, penalty: float, tolerance: float, budget: int
) -> tuple[np.ndarray, float, float, int, int]:
    """Minimise sum(share * softplus(b . terms) - events * b . terms) + penalty * |b|^2; term 0 is constant.

    Returns b, the cost, the gradient's length, the evaluations used and why it stopped.
    """
    b, total = np.zeros(len(terms)), share[::16].sum()
    b[0] = np.log(events.sum() / (1 - events.sum()))
    if sampled := len(share) > 2000 * len(terms) and 0 < events[::16].sum() < total:
        sample = terms[:, ::16].copy(), share[::16] / total, events[::16] / total
        b = fit_logistic(*sample, penalty, 1e-4, 20)[0]
    if len(terms) <= NARROW:
        rows = in_blocks(terms.dtype, terms, share[None], events[None])
        return fit_narrow(rows, b, penalty, tolerance, budget)
    by_rows, ridge = len(terms) > 0.8 * len(share), 2 * penalty
    factor = partial(_by_rows, terms, terms.T @ terms) if by_rows else partial(_by_terms, terms)
    # A Hessian costs several gradients, so it serves several steps, as the preconditioner of conjugate ones.
    reuse = 1 if by_rows else max(1 + min(len(terms) // 40, 5), 3 * sampled)
    renewed = 1 if sampled else 2  # the first steps each get a new Hessian
    logit, status = b @ terms, OUT_OF_EVALUATIONS
    risk, p, previous, previous_size = sigmoid(logit), b, b, 1.0
    for used in range(budget):
        expected = share * risk
        gradient = terms @ (expected - events) + ridge * b
        length = float(np.sqrt(gradient @ gradient))
        if length < tolerance:
            status = CONVERGED
        if status == CONVERGED or used == budget - 1:
            break
        if fresh := used < renewed or (used + 1 - renewed) % reuse == 0:
            solve = factor(expected * (1 - risk), ridge)
        turned = solve(gradient)
        p = -turned + (0 if fresh else max(turned @ (gradient - previous) / previous_size, 0)) * p
        if not p @ gradient < 0:
            p = -turned
        previous, previous_size, fall = gradient, turned @ gradient, float(-p @ gradient)
        if not fall > 0:
            status = STALLED
            break
        shift = p @ terms
        pull = float(events @ shift - ridge * b @ p)
        step, logit, risk = _line_minimum(logit, shift, share, pull, float(ridge * p @ p), fall)
        b = b + step * p
    return b, mean_loss(logit, share, events) + penalty * float(b @ b), length, used + 1, status


def _line_minimum(
    logit: np.ndarray, shift: np.ndarray, share: np.ndarray, pull: float, ridge: float, fall: float
) -> tuple[float, np.ndarray, np.ndarray]:
    """The step, logits and risks at which the slope along a line is a tenth of `fall`: bracketed Newton."""
    low, high, guess, weighted = 0.0, np.inf, 1.0, share * shift
    for _ in range(50):
        step, moved = guess, logit + guess * shift
        risk = sigmoid(moved)
        slope = weighted @ risk - pull + ridge * step
        if abs(slope) < 0.1 * fall:
            break
        low, high = (step, high) if slope < 0 else (low, step)
        guess = min(step - slope / ((weighted * shift) @ (risk * (1 - risk)) + ridge), 4 * step)
        if not low < guess < high:
            guess = (low + high) / 2
    return step, moved, risk
