"""The measurement catalogue: names, units, plausible ranges and each source's codes."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from vitalscape.cohort.sources.tables import text
from vitalscape.errors import VitalscapeError, unknown
from vitalscape.storage import existing, project_dir

BUILT_IN = Path(__file__).with_name("catalogue.csv")
OWN_FILE = "catalogue.csv"
EMPTY = ("-", "na", "n/a", "nan", "null")
LIMITS = {"min": -np.inf, "max": np.inf, "median_min": -np.inf, "median_max": np.inf}
# Other ways to write a part of a unit, UCUM's among them, once spaces and punctuation are gone.
UNIT_WORDS = {
    r"^(mc|micro)(?=g|mol)": "u",
    r"^milli(?=g|mol|l)": "m",
    r"^[x×]|(?<=10)e|deg(rees?)?|^o(?=[cf]$)|_av$": "",
    r"lit(re|er)s?": "l",
    r"minutes?|mins$": "min",
    r"(?<=/)(hours?|hr)$": "h",
    r"(?<=[a-z])per(?=min|h$|[dmu]?l$)": "/",
    r"^sec(ond)?s?$": "s",
    r"^min-1$": "/min",
    r"/\(kgmin\)$": "/kg/min",
    r"^phunits?$": "ph",
    r"^(thou|k|1000)/(ul|mm3|cumm)$|^giga/l$": "103/ul",
}


def built_in() -> pd.DataFrame:
    """The catalogue that comes with vitalscape, by name."""
    table = pd.read_csv(BUILT_IN, dtype=str, keep_default_na=False, index_col="name", encoding="utf-8")
    return table.assign(
        **{limit: table[limit].replace("", none).astype(float) for limit, none in LIMITS.items()}
    )


def read_catalogue(extra: str | Path | None = None) -> pd.DataFrame:
    """The built-in catalogue with the filled cells of `extra` (or the project's catalogue.csv) on top.

    Sources are read in the built-in units. Where the user chose another unit, `shown_in` has it.
    """
    catalogue = built_in().assign(shown_in="")
    path = project_dir() / OWN_FILE if extra is None else existing(extra, "catalogue")
    if not path.exists():
        return catalogue
    rows = _own_rows(path, catalogue)
    catalogue = including(catalogue, list(rows)).copy()
    for name, cells in rows.items():
        entry = catalogue.loc[name].copy()
        standard, unit = entry["unit"], cells.pop("unit", "")
        if standard and unit and spelling(unit) != spelling(standard):
            entry = _in_new_unit(entry, unit, cells.get("other_units", ""), path)
        if "other_units" in cells:
            cells["other_units"] = "; ".join(listed(f"{entry['other_units']};{cells['other_units']}"))
        entry.update(pd.Series(cells, dtype=object))
        entry["unit"] = entry["unit"] or unit
        if not entry["min"] < entry["max"]:
            raise VitalscapeError(f"{path.name}: the min of {name} is not below its max.")
        for mixup in set(listed(entry["mixups"])) - conversions(entry).keys():
            raise VitalscapeError(f"{path.name}: {name}'s mix-up {mixup!r} is not among its other_units.")
        if standard and entry["unit"] != standard:
            usual = built_in().loc[name]
            entry = restated(entry, standard)
            entry["shown_in"] = unit
            # A round trip must not move a limit that the user left alone.
            entry.update(usual[[each for each in (*LIMITS, "mixups") if each not in cells]])
        catalogue.loc[name] = entry
    return catalogue


def _own_rows(path: Path, catalogue: pd.DataFrame) -> dict[str, dict]:
    """The filled cells of a user's file, by measurement and column."""
    columns = {plain(column): column for column in ("name", *catalogue.columns.drop("shown_in"))}

    def score(row: list[str]) -> int:
        return ("name" in map(plain, row)) * sum(plain(cell) in columns for cell in row)

    if not (header := text.find_header(path, "", score)):
        raise VitalscapeError(f"{path.name} has no header with a column called name. It must be a CSV file.")
    for heading in header.cells:
        if plain(heading) not in columns and get_close_matches(plain(heading), columns, cutoff=0.7):
            raise unknown(f"column in {path.name}:", heading, columns.values())
    known, rows = spellings(catalogue), {}
    for line, row in text.rows(path, "", header):
        written = zip(map(plain, header.cells), map(str.strip, row), strict=True)
        filled = {columns[heading]: cell for heading, cell in written if heading in columns and cell}
        cells: dict = {
            key: cell for key, cell in filled.items() if key == "name" or cell.lower() not in EMPTY
        }
        if cells.get("name", "").lower() == "name" or (len(cells) < 2 and len(header.cells) > 1):
            continue
        if "name" not in cells:
            raise VitalscapeError(f"{path.name}, line {line}: the name is missing.")
        name = known.setdefault(plain(cells["name"]), cells.pop("name"))
        if name in rows:
            raise VitalscapeError(f"{path.name}, line {line}: {name} is listed twice.")
        for limit in LIMITS.keys() & cells.keys():
            cells[limit] = _number(
                cells[limit], header.separator, f"{path.name}, line {line}: the {limit} of {name}"
            )
        rows[name] = cells
    return rows


def _number(cell: str, separator: str, what: str) -> float:
    written = re.sub(r"[\s'’]", "", unicodedata.normalize("NFKC", cell)).replace("−", "-")
    written = re.sub(r"[.,](?=.*[.,])", "", written) if {".", ","} <= set(written) else written  # 1,200.5
    try:
        if not re.fullmatch(rf"-?[1-9]\d{{0,2}}{'[,.]' if separator == ';' else ','}\d{{3}}", written):
            return float(written.replace(",", "."))
    except ValueError:
        pass
    raise VitalscapeError(f"{what} must be a plain number, such as 1200 or 1.2.")


def _in_new_unit(entry: pd.Series, unit: str, other_units: str, path: Path) -> pd.Series:
    """The entry in the user's unit, which it knows or which the user relates to one that it knows."""
    if not unit_among(unit, conversions(entry)):
        stated = conversions(pd.Series({"unit": unit, "other_units": other_units}, name=entry.name))
        if not (link := unit_among(entry["unit"], stated)):
            raise VitalscapeError(
                f"{path.name}: {entry.name} is known in {', '.join(conversions(entry))}, and not in {unit}. "
                f"In other_units, write {entry['unit']}=F, where 1 {entry['unit']} is F {unit}."
            )
        factor, zero = stated[link]
        entry = entry.copy()
        entry["other_units"] += f"; {unit}={1 / factor!r}@{-zero * factor!r}"
    return restated(entry, unit)


def restated(entry: pd.Series, unit: str) -> pd.Series:
    """A measurement's entry with its limits and factors in another of its units."""
    units = conversions(entry)
    known = unit_among(unit, units)
    if not known:
        raise unknown(f"unit for {entry.name}", unit, units)
    scale, origin = units.pop(known)
    new = entry.copy()
    new["unit"] = unit
    new["mixups"] = "; ".join(entry["unit"] if each == known else each for each in listed(entry["mixups"]))
    new["other_units"] = "; ".join(
        f"{each}={factor / scale:.15g}"
        + (f"@{shift:.15g}" if (shift := zero - origin * scale / factor) else "")
        for each, (factor, zero) in units.items()
    )
    for limit in LIMITS:
        new[limit] = round(entry[limit] / scale + origin, 9)
    return new


def including(catalogue: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The catalogue with a row, without limits, for each of `names` that it lacks."""
    if not (new := sorted(set(names) - set(catalogue.index))):
        return catalogue
    grown = catalogue.reindex([*catalogue.index, *new])
    return grown.fillna(dict.fromkeys(grown.columns, "") | LIMITS | {"kind": "other"})


@lru_cache(10_000)
def _plain(name: str) -> str:
    folded = unicodedata.normalize("NFKC", name).casefold().strip().rstrip("._")
    return re.sub(r"(?<![\d\s_.-])(?<=.)[\s_.-]+(?=[^\s_.-])|[\s_.-]+(?=[^\d\s_.-])", "", folded)


def plain(name: object) -> str:
    """A name without regard to letter case, or to how its words are joined. 2.1 is not 21, nor CD4- CD4."""
    return _plain(str(name))


@lru_cache(10_000)
def spelling(unit: str) -> str:
    """One spelling for µmol/L and mcmol/l, for °F and [degF], for x10E9/l and 10*9/L, and the like."""
    unit = unicodedata.normalize("NFKC", unit).casefold().replace("μ", "u").replace("−", "-")
    unit = re.sub(r"[\s°^*.\[\]]", "", re.sub(r"\{[^}]*\}", "", unit) or ("1" if unit else ""))
    for other, usual in UNIT_WORDS.items():
        unit = re.sub(other, usual, unit)
    return unit


def unit_among(unit: str, units: Iterable[str]) -> str:
    """The one of `units` that `unit` spells, or nothing. UCUM's {score} or {INR} may be any bare number."""
    spelt = {spelling(each): each for each in reversed(list(units))}
    bare = ("1", "ratio", "fraction", "ph", "points", "yes/no") if spelling(unit) == "1" else ()
    return next((spelt[each] for each in (spelling(unit), *bare) if each in spelt), "")


def spellings(catalogue: pd.DataFrame) -> dict[str, str]:
    """Each measurement's name under every `plain` spelling that it is known by."""
    aliases = {
        plain(alias): name for name, cell in catalogue["aliases"].dropna().items() for alias in listed(cell)
    }
    return aliases | {plain(name): name for name in catalogue.index}


def listed(cell: str) -> list[str]:
    """The entries of a cell such as "U/L=1; ukat/L=60"."""
    return [entry.strip() for entry in cell.split(";") if entry.strip()]


def codes(catalogue: pd.DataFrame, source: str) -> dict[str, str]:
    """The measurement that each code in the column `source` stands for."""
    return {code: name for name, cell in catalogue[source].items() for code in cell.split()}


def conversions(entry: pd.Series) -> dict[str, tuple[float, float]]:
    """`(factor, zero)` for each unit of a measurement. Its own unit is `(value - zero) * factor`."""
    units = {entry["unit"]: (1.0, 0.0)}
    for written in listed(entry["other_units"]):
        unit, _, rule = written.rpartition("=")
        factor, _, zero = rule.replace(",", ".").partition("@")
        above, _, below = factor.partition("/")
        try:
            units[unit.strip()] = (float(above) / float(below or 1), float(zero or 0))
            if not unit.strip() or not 0 < units[unit.strip()][0] < np.inf:
                raise ValueError
        except ValueError, ZeroDivisionError:
            raise VitalscapeError(
                f"The catalogue's {written!r} for {entry.name} is not unit=factor."
            ) from None
    return units


def convert(values: np.ndarray, factor: float, zero: float) -> np.ndarray:
    """Values in the catalogue's unit, rounded so that 70% is exactly 0.7 at a score's boundary."""
    return np.round((values - zero) * factor, 9)
