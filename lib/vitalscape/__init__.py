"""Which ICU measurements predict an outcome, and the loss landscapes behind the fits."""

from importlib import import_module
from typing import Any

# Each name is imported on first use, so that `import vitalscape` waits for none of numba, pandas or
# scikit-learn.
_HOMES = {
    "VitalscapeError": "errors",
    "load": "cohort.loading",
    "Network": "fitting.network",
    "Quadratic": "fitting.quadratic",
    "minimize": "fitting.minimizer",
    "basin_hop": "landscape.hopping",
    "explore": "landscape.exploration",
    "connect": "landscape.exploration",
    "open_landscape": "landscape.database",
    "from_pathsample": "landscape.pathsample",
    "survey": "study.surveys",
    "NetworkClassifier": "study.estimators",
    "QuadraticClassifier": "study.estimators",
    "RiskModel": "study.risk",
    "plot_disconnectivity": "report.disconnectivity",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'vitalscape' has no attribute {name!r}")
    return getattr(import_module(f"vitalscape.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
