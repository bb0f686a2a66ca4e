"""The straight line, on the log-odds scale, that carries predicted risks to observed ones (Cox 1958)."""

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.optimize import minimize

from vitalscape.fitting.surface import sigmoid
from vitalscape.study.evaluation.metrics import Bootstrap


def log_odds(risk: ArrayLike) -> np.ndarray:
    """Finite even for a risk of 0 or 1, which neighbours and forests do give."""
    risk = np.clip(np.asarray(risk, dtype=float), 1e-6, 1 - 1e-6)
    return np.log(risk / (1 - risk))


def calibration_line(y: ArrayLike, risk: ArrayLike, slope: bool = True) -> np.ndarray:
    """The most likely intercept and slope. Without `slope` that stays 1, and the mean risk is made right."""
    y, x = np.asarray(y, dtype=float), log_odds(risk)
    X = np.column_stack([np.ones(len(x)), x][: 2 if slope else 1])

    def cost(change: np.ndarray) -> tuple[float, np.ndarray]:
        odds = x + X @ change
        return np.mean(np.logaddexp(0, odds) - y * odds), X.T @ (sigmoid(odds) - y) / len(y)

    change = minimize(cost, np.zeros(X.shape[1]), jac=True, method="BFGS", tol=1e-9).x
    return np.array([change[0], 1 + change[1] if slope else 1])


def recalibrated(risk: ArrayLike, line: np.ndarray) -> np.ndarray:
    """The risks after passing through a `calibration_line`."""
    return sigmoid(line[0] + line[1] * log_odds(risk))


def slopes(event: np.ndarray, risk: np.ndarray, bootstrap: Bootstrap) -> np.ndarray:
    """The line's slope as a `Bootstrap` statistic. One Newton step stands in for refitting each resample."""
    x, line = log_odds(risk), calibration_line(event, risk)
    fitted = recalibrated(risk, line)
    g0, g1 = (bootstrap.total((event - fitted) * x**power) for power in (0, 1))
    h0, h1, h2 = (bootstrap.total(fitted * (1 - fitted) * x**power) for power in (0, 1, 2))
    with np.errstate(invalid="ignore", divide="ignore"):
        return (line[1] if np.ptp(x) else np.nan) + (h0 * g1 - h1 * g0) / (h0 * h2 - h1**2)
