"""Whether a report would come out as it already is, so that its notebook need not run again."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from vitalscape.checks import listed
from vitalscape.errors import VitalscapeError
from vitalscape.report.running.parameters import Parameter
from vitalscape.storage import data_dir, existing, replacing
lazy from vitalscape.cohort.loading import state_of

_PRODUCTS = ("landscapes/*.sqlite", "marks/*.parquet", "models/*.npz", "surveys/*.csv")


def ingredients(notebook: Any, declared: Mapping[str, Parameter], values: Mapping[str, Any]) -> str | None:
    """A hash of all that one of the package's own notebooks reads: settings, data, code and libraries.

    None if that is not known. A saved model can lead to other files, and a bad source is the notebook's to
    explain.
    """
    settings = {name: each.default for name, each in declared.items()} | dict(values)
    if settings.get("model"):
        return None
    parts: list[Any] = [[cell.source for cell in notebook.cells], settings, _software()]
    try:
        for name in (name for name, each in declared.items() if each.kind == "path"):
            for path in listed(settings[name] or ()):
                parts.append(existing(path).read_bytes() if name == "design" else state_of(path))
    except VitalscapeError, OSError:
        return None
    return _digest(repr(parts).encode())


class Record:
    """What the notebook `executed` was last made from, and the files that it then stored under data/."""

    def __init__(self, executed: Path, made_from: str | None) -> None:
        self._executed, self._made_from, self._before = executed, made_from, _products()
        self._name = _digest(bytes(executed.resolve())) + ".json"

    def holds(self) -> bool:
        with suppress(OSError, ValueError):
            *made, products = json.loads((data_dir() / "runs" / self._name).read_bytes())
            return bool(self._made_from) and made == self._made() and products.items() <= self._before.items()
        return False

    def keep(self) -> None:
        """Call this once the report is written."""
        products = dict(_products().items() - self._before.items())
        if self._made_from:
            with replacing(data_dir("runs") / self._name, private=True) as scratch:
                scratch.write_text(json.dumps([*self._made(), products]))

    def _made(self) -> list[Any]:
        page = self._executed.with_suffix(".html")  # its links change with its neighbours
        return [self._made_from, _digest(self._executed.read_bytes()), page.exists()]


@cache
def _software() -> list[str]:
    files = (file for file in Path(__file__).parents[2].rglob("*.*") if "__pycache__" not in file.parts)
    code = _digest(b"".join(file.read_bytes() for file in sorted(files) if file.is_file()))
    return [code, *sorted(f"{each.name} {each.version}" for each in distributions())]


def _products() -> dict[str, int]:
    data = data_dir()
    return {str(file): file.stat().st_mtime_ns for pattern in _PRODUCTS for file in data.glob(pattern)}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
