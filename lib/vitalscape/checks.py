"""Settings and arrays as callers give them, checked: each returns the value in its plain form."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vitalscape.errors import VitalscapeError


def finite_array(values: ArrayLike, name: str, dimensions: int) -> np.ndarray:
    """A float64 copy of `values`, or an error that says what is wrong with them."""
    try:
        array = np.array(values, dtype=float, order="C")
    except TypeError, ValueError:
        raise VitalscapeError(f"{name} must hold numbers only, with none missing.") from None
    if array.ndim != dimensions:
        raise VitalscapeError(f"{name} must have {dimensions} dimension(s), but its shape is {array.shape}.")
    if not np.isfinite(array).all():
        raise VitalscapeError(f"{name} holds NaN or infinite values. Drop or fill them first.")
    return array


def whole_number(value: Any, name: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise VitalscapeError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def positive_number(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float | np.number) or not 0 < value < np.inf:
        raise VitalscapeError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def listed(value: Any) -> list[Any]:
    """A setting that may be given as one value or several, without repeats."""
    return (
        list(dict.fromkeys(value)) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    )


def whole_numbers(name: str, value: Any, least: int) -> list[int]:
    return [whole_number(each, name, least) for each in listed(value) or [value]]
