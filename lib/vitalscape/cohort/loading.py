"""`load`: recognise a source, read it once, and keep the prepared cohort."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from inspect import signature
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd

from vitalscape.cohort import prepared
from vitalscape.cohort.catalogue import read_catalogue
from vitalscape.cohort.cleaning import clean
from vitalscape.cohort.cohort import Cohort
from vitalscape.cohort.sources import simulated
from vitalscape.cohort.sources.challenges import download
from vitalscape.errors import VitalscapeError, unknown
from vitalscape.storage import data_dir, existing
lazy from vitalscape.cohort.sources import yaib
lazy from vitalscape.cohort.sources.challenges import challenge2012, challenge2019
lazy from vitalscape.cohort.sources.mimic import meds
lazy from vitalscape.cohort.sources.mimic import reader as mimic
lazy from vitalscape.cohort.sources.tables import reader as tables

NAMES = ("simulated", "challenge-2012")
OPTIONS = ("size", "seed", "sets", "outcomes", "mapping")


def load(
    source: str | Path | pd.DataFrame | list[pd.DataFrame] | Cohort = "simulated",
    outcomes: str | Path | pd.DataFrame | None = None,
    *,
    catalogue: str | Path | None = None,
    **options: Any,
) -> Cohort:
    """A cohort from a name, from a folder or file whose kind is recognised, or from DataFrames.

    What is read from files is kept under data/prepared, and read again only when the files or the settings
    change. A relative path starts at the project folder.

    Parameters
    ----------
    source
        "simulated", "challenge-2012", a folder or file, a DataFrame of measurements, or a list of
        DataFrames or files. A Cohort is returned as it is.
    outcomes
        For your own tables: a file or DataFrame with a row for each stay.
    catalogue
        A CSV file of additions to the measurement catalogue.
    **options
        `size` and `seed` for "simulated", `sets` (such as "ab") for the Challenges, and `mapping` (a path
        or a dict) for your own tables and for MEDS.

    Examples
    --------
    >>> cohort = vs.load("simulated", size=200)
    >>> cohort = vs.load("examples/own-tables")
    """
    options = {name: value for name, value in (options | {"outcomes": outcomes}).items() if value is not None}
    for option in options:
        if option not in OPTIONS:
            raise unknown("option", option, [*OPTIONS, "catalogue"])
    if not isinstance(options.get("sets", ""), str | list | tuple):
        raise VitalscapeError('sets must be letters, such as "ab".')
    if isinstance(source, Cohort):
        return _unchanged(source, options, catalogue)
    entries = read_catalogue(catalogue)
    if not isinstance(source, str | Path):
        return _read(tables, source, entries, options)
    if isinstance(source, str) and source.lower() == "simulated":
        return _read(simulated, None, entries, options)
    path, reader, files = _recognised(source, options)
    if reader is None:
        return _unchanged(prepared.restore(path), options, catalogue)
    return _read_once(reader, path, files, entries, options)


def state_of(source: str) -> list[tuple]:
    """What changes if a source's files do, without reading them."""
    return [] if source.lower() == "simulated" else _states(_recognised(source, {})[2])


def _recognised(source: str | Path, options: dict[str, Any]) -> tuple[Path, ModuleType | None, list[Path]]:
    """Where a source is, its reader (none for a prepared cohort), and its files."""
    is_named = isinstance(source, str) and source.lower() == "challenge-2012"
    path = download.challenge_2012(options.get("sets", "abc")) if is_named else _path(source)
    if prepared.holds_cohort(path):
        return path, None, sorted(path.iterdir())
    for reader in _readers():
        if files := reader.files(path, **options):
            return path, reader, files
    raise VitalscapeError(
        f"{path.name} is not a source that vitalscape knows. It reads Challenge 2012 and 2019, MIMIC-III, "
        "MIMIC-IV, MEDS, YAIB's cohorts, and tables in CSV, Parquet or Excel files."
    )


def _states(files: list[Path]) -> list[tuple]:
    return [(str(file), (s := file.stat()).st_size, s.st_mtime_ns, s.st_ctime_ns) for file in files]


def _readers() -> Iterator[ModuleType]:
    """In the order in which they are tried, and imported only then: none waits for a later one's libraries.

    Each has `files(path, **options)`, empty for a path not of its kind, and `read(path, catalogue, ...)`.
    """
    yield from (challenge2012, challenge2019, yaib)
    yield from (mimic, meds, tables)


def _path(source: str | Path) -> Path:
    try:
        return existing(source, "file or folder").resolve()
    except VitalscapeError as error:
        if get_close_matches(str(source).lower(), NAMES, cutoff=0.7):
            raise VitalscapeError(f"{unknown('source', str(source), NAMES)} {error}") from None
        raise


def _unchanged(cohort: Cohort, options: dict[str, Any], catalogue: object) -> Cohort:
    if given := [*options, *([] if catalogue is None else ["catalogue"])]:
        raise VitalscapeError(f"{cohort.name} is already prepared, so {given[0]} would have no effect.")
    return cohort


def _read(reader: ModuleType, source: Any, catalogue: pd.DataFrame, options: dict[str, Any]) -> Cohort:
    allowed = list(signature(reader.read).parameters)[2:]
    for option in options:
        if option not in allowed:
            raise unknown("option for this source", option, [*allowed, "catalogue"])
    return clean(reader.read(source, catalogue, **options), catalogue)


def _read_once(
    reader: ModuleType, path: Path, files: list[Path], catalogue: pd.DataFrame, options: dict[str, Any]
) -> Cohort:
    if any(isinstance(option, pd.DataFrame) for option in options.values()):
        return _read(reader, path, catalogue, options)
    folder = data_dir("prepared") / _digest(path, sorted(options.items()))
    # The readers' own code is a setting too: a corrected rule must not be hidden by an older copy.
    code = [file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py"))]
    stamp = _digest(_states(files), catalogue.to_dict("tight"), code)
    with suppress(VitalscapeError):
        return prepared.restore(folder, stamp)
    cohort = _read(reader, path, catalogue, options)
    prepared.save(cohort, folder, stamp)
    return cohort


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
