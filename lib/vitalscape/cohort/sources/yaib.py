"""YAIB's cohorts, made with ricu: dyn.parquet (hourly), sta.parquet (facts) and outc.parquet (labels)."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from vitalscape.cohort.audit import Audit
from vitalscape.cohort.catalogue import conversions, convert, plain, spellings, unit_among
from vitalscape.cohort.cleaning import Raw
from vitalscape.cohort.headings import IDENTIFIER, LATER, says
from vitalscape.cohort.sources.hourly import LEAD, filled_cells, outcome_with_onset
from vitalscape.errors import VitalscapeError

CREDIT = "Prepared with ricu and YAIB: van de Water et al. 2023, arXiv:2306.05109."
EICU = " eICU (demo: ODbL 1.0): Pollard et al. 2018, Sci Data 5:180178."
TABLES = ("dyn.parquet", "sta.parquet", "outc.parquet")
TASK = "(?<![a-z])(mortality|aki|sepsis|kidney_function|los)(?![a-z])"
PATIENT = ("patient", "patient_id", "subject_id", "uniquepid")
NOT_MEASURED = "sep3|aki|susp inf|age|sex|height|bmi|adm|ethnic"
# ricu's names that would be ambiguous as aliases in the catalogue, which has the others.
RENAMED = {
    "tri": "troponin_I",
    "dopa_rate": "dopamine",
    "dobu_rate": "dobutamine",
    "epi_rate": "epinephrine",
    "norepi_rate": "norepinephrine",
    "vent_ind": "ventilation",
}
# YAIB's measurements that the catalogue lacks. They keep ricu's names.
OTHERS = {
    "be": ("base excess", "mEq/L"),
    "bili_dir": ("direct bilirubin", "mg/dL"),
    "bnd": ("band neutrophils", "%"),
    "ca": ("total calcium", "mg/dL"),
    "cai": ("ionised calcium", "mmol/L"),
    "ck": ("creatine kinase", "IU/L"),
    "ckmb": ("creatine kinase MB", "ng/mL"),
    "cl": ("chloride", "mEq/L"),
    "crp": ("C-reactive protein", "mg/L"),
    "fgn": ("fibrinogen", "mg/dL"),
    "hgb": ("haemoglobin", "g/dL"),
    "lymph": ("lymphocytes", "%"),
    "mch": ("mean cell haemoglobin", "pg"),
    "mchc": ("mean cell haemoglobin concentration", "%"),
    "mcv": ("mean cell volume", "fL"),
    "methb": ("methaemoglobin", "%"),
    "neut": ("neutrophils", "%"),
    "phos": ("phosphate", "mg/dL"),
    "ptt": ("partial thromboplastin time", "s"),
}


def files(path: Path, outcomes: Any = None, mapping: Any = None, **_: Any) -> list[Path]:
    folder = _cohort_folder(path) if outcomes is None and mapping is None else None
    if not folder or (folder / "mapping.toml").exists():  # the user has said how to read these tables
        return []
    return [folder / name for name in TABLES if (folder / name).exists()]


def read(path: Path, catalogue: pd.DataFrame) -> Raw:
    folder = files(path)[0].parent
    # The files do not name their label. YAIB writes them to <task>/<database>, and people swap the two.
    near, far = folder.name, folder.parent.name
    task, database = (far, near) if _task(far) and not _task(near) else (near, far)
    audit = Audit(notes=["The export has one row an hour, whose values count as known at that hour's end."])
    stay, time, dynamic = _timed(folder / "dyn.parquet", audit)
    step = _step(time)
    last = pd.Series(time).groupby(stay).max() + step

    stays = _facts(folder / "sta.parquet", catalogue, audit)
    stays = stays.reindex(_matching(stays, last.index, "sta.parquet").index.union(last.index))
    audit.add("found", "stays", len(stays))
    # The longest records end at the export's limit, and those with an onset end soon after it.
    stays = stays.assign(hours=last, censored=last.reindex(stays.index) == last.max())
    if (folder / "outc.parquet").exists():
        labels = _labels(folder / "outc.parquet", _task(task), audit)
        labels = _matching(labels, last.index, "outc.parquet").reindex(stays.index)
        onset = labels.filter(like="_onset").notna().any(axis=1)
        stays = stays.assign(**labels, censored=stays["censored"] | onset)
    else:
        audit.notes.append("No outcome is known, because outc.parquet is not beside dyn.parquet.")
    stays = audit.leave_out(stays, "no hourly record", ~(stays["hours"] > 0))

    columns = _measurements(folder / "dyn.parquet", dynamic, catalogue, audit)
    events = filled_cells(stay, np.where(time < 0, time, time + step), columns)
    name = f"YAIB {task} ({database})" if _task(task) else f"YAIB ({task})"
    credit = CREDIT + EICU if "eicu" in f"{near} {far}".lower() else CREDIT
    own = {each: entry for each, entry in OTHERS.items() if each not in catalogue.index}
    descriptions, units = ({each: entry[part] for each, entry in own.items()} for part in (0, 1))
    return Raw(name, stays, events, audit, credit, repair=False, units=units, descriptions=descriptions)


def _cohort_folder(path: Path) -> Path | None:
    """The folder of the one cohort at or below `path`, unless `path` has tables of another kind."""
    if path.name in TABLES:
        path = path.parent
    if (path / "dyn.parquet").is_file() and any((path / name).is_file() for name in TABLES[1:]):
        return path
    if any(file.suffix.lower() in (".csv", ".parquet", ".xlsx", ".toml") for file in path.glob("*")):
        return None
    below = sorted(file.parent for depth in ("*", "*/*") for file in path.glob(f"{depth}/dyn.parquet"))
    if len(below) > 1:
        choices = ", ".join(folder.relative_to(path.parent).as_posix() for folder in below)
        raise VitalscapeError(f"{path.name} holds several YAIB cohorts. Give one of them: {choices}.")
    return _cohort_folder(below[0]) if below else None


def _task(folder: str) -> str:
    found = set(re.findall(TASK, folder.lower()))
    return found.pop() if len(found) == 1 else ""


def _step(time: np.ndarray) -> float:
    """The hours that a row covers."""
    return min(np.diff(np.unique(time[np.isfinite(time)])), default=1.0)


def _matching(table: pd.DataFrame, stays: pd.Index, name: str) -> pd.DataFrame:
    if len(table) and len(stays) and not table.index.isin(stays).any():
        raise VitalscapeError(f"{name} and dyn.parquet share no stay_id. Are they of one export?")
    return table


def _table(file: Path, columns: list[str] | None = None) -> pa.Table:
    """The named columns, which must be there, or all."""
    try:
        with pq.ParquetFile(file) as parquet:
            table = parquet.read(columns)
    except OSError, pa.ArrowException:
        raise VitalscapeError(f"{file.name} is missing, cut off or damaged.") from None
    for column in ["stay_id"] if columns is None else columns:
        if column not in table.column_names:
            raise VitalscapeError(f"{file.name} is not as YAIB writes it: it has no column {column}.")
    if "stay_id" in table.column_names and table["stay_id"].null_count:
        raise VitalscapeError(f"{file.name} has rows without a stay_id.")
    return table


def _other_columns(file: Path) -> list[str]:
    return [name for name in pq.read_schema(file).names if not re.fullmatch(r"stay_id|time|__index.*", name)]


def _timed(file: Path, audit: Audit) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Each row's stay, the hours since admission at which it starts, and the names of the other columns."""
    table = _table(file, ["stay_id", "time"])
    time = table["time"].to_pandas()
    if time.dtype.kind not in "mif" or (time.dtype.kind != "m" and _step(time.to_numpy(float)) > 1):
        raise VitalscapeError(
            f"In {file.name}, time must be a duration or a number of hours since admission."
        )
    audit.roles += [
        (file.name, "stay_id", "stay", ""),
        (file.name, "time", "time", "start of the row's hour"),
    ]
    hours = time / pd.Timedelta(hours=1) if time.dtype.kind == "m" else time
    return table["stay_id"].to_numpy(), hours.to_numpy(float), _other_columns(file)


def _by_stay(file: Path, audit: Audit) -> pd.DataFrame:
    table = _table(file).to_pandas(ignore_metadata=True)[["stay_id", *_other_columns(file)]].drop_duplicates()
    if table["stay_id"].duplicated().any():
        raise VitalscapeError(f"{file.name} lists a stay twice, with differences.")
    audit.roles.append((file.name, "stay_id", "stay", ""))
    return table.set_index("stay_id")


def _facts(file: Path, catalogue: pd.DataFrame, audit: Audit) -> pd.DataFrame:
    facts = _by_stay(file, audit)
    audit.roles += [(file.name, name, "later" if says(name, LATER) else "fact", "") for name in facts]
    plausible = {"age": (0, 120), "height": (100, 250), "weight": catalogue.loc["weight", ["min", "max"]]}
    for name, (low, high) in plausible.items():
        if name in facts:
            numbers = _numbers(facts[name], file)
            facts[name] = numbers.where(numbers.between(low, high))
    if "sex" in facts:
        sex = facts["sex"].astype(str).str.lower()
        facts["sex"] = sex.where(sex.isin(["female", "male"]))
    if patient := next((name for name in PATIENT if name in facts and facts[name].notna().all()), None):
        facts = facts.rename(columns={patient: "patient"})
    else:
        audit.notes.append("The export names no patients, so each stay counts as a different one.")
    if "hospital_id" in facts:
        facts["site"] = (
            facts.pop("hospital_id").convert_dtypes().astype("string").fillna("unknown").astype(str)
        )
    return facts


def _numbers(column: pd.Series, file: Path) -> pd.Series:
    numbers = pd.to_numeric(column, "coerce").astype(float)
    if numbers.count() < column.count():
        raise VitalscapeError(f"{file.name} is not as YAIB writes it: its {column.name} holds text.")
    return numbers


def _labels(file: Path, task: str, audit: Audit) -> pd.DataFrame:
    """The label as columns of the stays. Only mortality has one yes or no for each stay."""
    label = _numbers(_table(file, ["label"])["label"].to_pandas().rename("label"), file)
    yes_no = label.dropna().isin([0, 1]).all()
    if "time" not in pq.read_schema(file).names:
        name = "died" if yes_no and task in ("mortality", "") else "label"
        labels = _by_stay(file, audit)[["label"]].astype(float).set_axis([name], axis=1)
        reading = "death in the ICU, not in hospital" if name == "died" else f"kept as {name}"
    elif yes_no:
        name = task if task in ("aki", "sepsis") else "label"
        labels = outcome_with_onset(name, *_timed(file, audit)[:2], label.to_numpy())
        reading = f"the outcome {name}, whose onset is {LEAD} hours after the label turns true"
    else:
        labels, reading = pd.DataFrame(), "not used, as it is not yes or no"
    audit.roles.append((file.name, "label", "outcome", reading))
    audit.notes.append(f"The export's label is {reading}.")
    return labels


def _measurements(
    file: Path, columns: list[str], catalogue: pd.DataFrame, audit: Audit
) -> Iterator[tuple[str, np.ndarray]]:
    """A column at a time, as the whole of eICU would fill the memory with its empty cells."""
    known = spellings(catalogue)
    for column in columns:
        cells = _table(file, [column])[column]
        numeric = (
            pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type) or cells.type == pa.bool_()
        )
        if not numeric or says(column, f"{NOT_MEASURED}|{LATER}|{IDENTIFIER}"):
            reason = "a fact, an id or an outcome" if numeric else "text"
            audit.add("read", file.name, len(cells) - cells.null_count)
            audit.add("dropped", reason, len(cells) - cells.null_count)
            audit.roles.append((file.name, column, "ignored", reason))
            continue
        name = RENAMED.get(column) or known.get(plain(column), column)
        if cells.type == pa.float32():  # by way of its digits, or 0.1 would widen to a little more
            cells = cells.cast(pa.string())
        values = cells.cast(pa.float64()).to_numpy()
        audit.add("read", file.name, filled := int((~np.isnan(values)).sum()))
        # Of the built-in measurements, only FiO2 has another unit in ricu. A user's catalogue may add more.
        unit = "%" if name == "FiO2" and (values > 1).any() else OTHERS.get(column, ("", ""))[1]
        if unit and name in catalogue.index and catalogue.loc[name, "unit"]:
            rules = conversions(catalogue.loc[name])
            if not (spelt := unit_among(unit, rules)):
                raise VitalscapeError(f"ricu gives {column} in {unit}. Add that to {name}'s other_units.")
            if rules[spelt] != (1, 0):
                values = convert(values, *rules[spelt])
                audit.add("changed", f"converted from {unit}", filled, name)
        audit.roles.append((file.name, column, "measurement", name))
        yield name, values
