"""MIMIC-III and MIMIC-IV as PhysioNet ships them: demo or full, plain or gzipped, in either letter case."""

import gzip
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from duckdb import DuckDBPyConnection

from vitalscape.cohort.audit import Audit
from vitalscape.cohort.catalogue import codes
from vitalscape.cohort.cleaning import Raw
from vitalscape.cohort.sources.mimic.engine import connect, literal, reading
from vitalscape.cohort.sources.mimic.items import SPECIMEN, measurements_by_item, to_events
from vitalscape.cohort.sources.mimic.rows import adult_stays, stream
from vitalscape.errors import VitalscapeError

GOLDBERGER = "Goldberger et al. 2000, Circulation 101(23):e215."
CREDITS = {
    "III": f"MIMIC-III: Johnson et al., PhysioNet (demo: doi:10.13026/C2HM2Q, ODbL 1.0); {GOLDBERGER}",
    "IV": f"MIMIC-IV: Johnson et al., PhysioNet (demo: doi:10.13026/dp1f-ex47, ODbL 1.0); {GOLDBERGER}",
}
_TIMED = {"patient": "subject_id", "item": "itemid", "time": "charttime"}
_SPAN = _TIMED | {"time": "starttime", "until": "endtime", "status": "statusdescription"}
_RATE = {"value": "rate", "unit": "rateuom"}
_READING = {"value": "valuenum", "text": "value"}
_III, _IV = {"stay": "icustay_id"}, {"stay": "stay_id"}
# For each event table, the column behind each field. Labs name no stay, and often no admission either.
TABLES = {
    "III": {
        "chartevents": _TIMED | _III | _READING | {"status": "error"},
        "labevents": _TIMED | _READING,
        "outputevents": _TIMED | _III | {"value": "value", "status": "iserror"},
        "inputevents_cv": _TIMED | _III | _RATE | {"status": "stopped"},
        "inputevents_mv": _SPAN | _III | _RATE,
        "procedureevents_mv": _SPAN | _III,
    },
    "IV": {
        "chartevents": _TIMED | _IV | _READING,
        "labevents": _TIMED | _READING | {"sample": "specimen_id"},
        "outputevents": _TIMED | _IV | {"value": "value"},
        "inputevents": _SPAN | _IV | _RATE,
        "procedureevents": _SPAN | _IV,
    },
}
ROLES = {"item": "measurement", "until": "end time", "text": "value", "sample": "specimen"}
ESSENTIAL = ["patients", "admissions", "icustays", "chartevents", "labevents", "outputevents"]
SYSTEMS = {"carevue": "CareVue", "metavision": "MetaVision", "both": "Both"}
NEW_ADMISSION = pd.Timedelta(days=2)  # an admission sooner than this after death is for organ donation


def files(path: Path, **_: Any) -> list[Path]:
    tables = _find_tables(path)
    return list(tables.values()) if tables.keys() & {"icustays", "chartevents"} else []


def read(path: Path, catalogue: pd.DataFrame) -> Raw:
    tables = _find_tables(path)
    if missing := [name for name in ESSENTIAL if name not in tables]:
        raise VitalscapeError(f"{path.name} looks like MIMIC, but has no {missing[0]}.csv or .csv.gz.")
    version = "IV" if "stay_id" in _header(tables["icustays"]) else "III"
    audit = Audit()
    if absent := [name for name in TABLES[version] if name not in tables]:
        audit.notes.append(f"Therapy is incomplete, because these tables are missing: {', '.join(absent)}.")
    present = {tables[name]: fields for name, fields in TABLES[version].items() if name in tables}
    # Made first, so that every table's header is checked before the long read begins.
    sources = {file: _as_sql(file, list(fields.values())) for file, fields in present.items()}
    for file, fields in present.items():
        roles = {column: ROLES.get(field, field) for field, column in fields.items()}
        audit.roles += [(file.name, column, roles.get(column, "ignored"), "") for column in _header(file)]
    items = list(measurements_by_item(catalogue).index)
    labs = [*map(int, codes(catalogue, "mimic_lab")), *SPECIMEN]

    def batches(db: DuckDBPyConnection) -> Iterator[pd.DataFrame]:
        for file, fields in present.items():
            # Item numbers are unique only within the labs, and within all the other tables together.
            wanted = labs if file == tables["labevents"] else [item for item in items if item not in labs]
            with reading(file):
                yield from stream(
                    db, sources[file], fields, wanted, file.name.partition(".")[0].lower(), audit
                )

    with connect() as db:
        stays = adult_stays(_stays(db, tables, version, audit), audit)
        events = to_events(batches(db), stays, catalogue, audit)
    return Raw(f"MIMIC-{version}", stays.drop(columns="start"), events, audit, CREDITS[version])


def _find_tables(path: Path) -> dict[str, Path]:
    names = {*ESSENTIAL, *TABLES["III"], *TABLES["IV"]}
    parts = [folder for folder in path.glob("*") if folder.name.lower() in ("core", "hosp", "icu")]
    found = sorted(file for folder in (path, *parts) for file in folder.glob("*") if file.is_file())
    by_name = {file.name.lower(): file for file in found}
    # An archive has a checksum, so it is preferred to a plain copy that may have been unpacked in part.
    endings = (".csv", ".csv.gz")
    return {name: by_name[name + end] for end in endings for name in sorted(names) if name + end in by_name}


def _header(file: Path) -> list[str]:
    opener: Any = gzip.open if file.suffix.lower() == ".gz" else open
    with reading(file), opener(file, "rt", encoding="utf-8-sig", errors="replace") as text:
        return [name.strip('"').lower() for name in text.readline(1 << 16).strip().split(",")]


def _as_sql(file: Path, needed: list[str]) -> str:
    """The table as SQL. Nothing is sniffed: the demo's first quoted field lies beyond DuckDB's sample."""
    header = _header(file)
    if missing := [column for column in needed if column not in header]:
        raise VitalscapeError(f"{file.name} has no column {missing[0]}.")
    columns = ", ".join(f"{literal(name)}: {'INTEGER' if name == 'itemid' else 'VARCHAR'}" for name in header)
    compression = "gzip" if file.suffix.lower() == ".gz" else "none"
    return (
        f"read_csv({literal(file)}, columns = {{{columns}}}, header = true, auto_detect = false, "
        f"delim = ',', quote = '\"', escape = '\"', compression = '{compression}')"
    )


def _small_table(
    db: DuckDBPyConnection, file: Path, numbers: list[str], times: list[str], texts: list[str]
) -> pd.DataFrame:
    casts = [f"{name}::BIGINT AS {name}" for name in numbers] + [
        f"{name}::TIMESTAMP AS {name}" for name in times
    ]
    with reading(file):
        table = _as_sql(file, numbers + times + texts)
        return db.sql(f"SELECT DISTINCT {', '.join(casts + texts)} FROM {table}").df()


def _stays(db: DuckDBPyConnection, tables: dict[str, Path], version: str, audit: Audit) -> pd.DataFrame:
    """Every ICU stay. Death is the admission's, since the patient's own flag also counts later deaths."""
    if version == "III":
        stay_id, texts = "icustay_id", ["first_careunit", "dbsource"]
        patients = _small_table(db, tables["patients"], ["subject_id"], ["dob"], ["gender"])
    else:
        stay_id, texts = "stay_id", ["first_careunit"]
        patients = _small_table(
            db, tables["patients"], ["subject_id", "anchor_age", "anchor_year"], [], ["gender"]
        )
        year = (patients["anchor_year"] - patients["anchor_age"]).astype(str)
        patients["dob"] = pd.to_datetime(year, format="%Y", errors="coerce")
    icu = _small_table(
        db, tables["icustays"], ["subject_id", "hadm_id", stay_id], ["intime", "outtime"], texts
    )
    audit.add("found", "ICU stays", len(icu))
    rows = icu.merge(patients, on="subject_id", how="left")
    rows = rows.merge(_admissions(db, tables["admissions"]), on=["subject_id", "hadm_id"], how="left")
    if rows[stay_id].duplicated().any():
        raise VitalscapeError("MIMIC's tables list a stay, admission or patient twice, with differences.")
    rows = audit.leave_out(
        rows, "no record of the patient or the admission", rows["died"].isna() | rows["dob"].isna()
    )
    columns = {
        "patient": rows["subject_id"],
        "died": rows["died"].astype(int),
        "sex": rows["gender"].map({"F": "female", "M": "male"}),
        "unit": rows["first_careunit"],
        "system": rows["dbsource"].map(SYSTEMS) if version == "III" else "MetaVision",
        "start": rows["intime"],
        "end": rows["outtime"],
        "birth": rows["dob"],
        "death": rows["death"],
        "contradictory": rows["contradictory"].astype(bool),
    }
    return pd.DataFrame(columns).set_axis(rows[stay_id].to_numpy("int64"))


def _admissions(db: DuckDBPyConnection, file: Path) -> pd.DataFrame:
    ids, times = ["subject_id", "hadm_id"], ["admittime", "dischtime", "deathtime"]
    table = _small_table(db, file, [*ids, "hospital_expire_flag"], times, ["discharge_location"])
    died = table["hospital_expire_flag"].astype(float)
    death = table["deathtime"].fillna(table["dischtime"]).where(died == 1)
    seen_again = table.groupby("subject_id")["admittime"].transform("max") > death + NEW_ADMISSION
    said_dead = table["deathtime"].notna() | table["discharge_location"].isin(["DEAD/EXPIRED", "DIED"])
    first_death = death.mask(seen_again).groupby(table["subject_id"]).transform("min")
    return table[ids].assign(
        died=died, death=first_death, contradictory=seen_again | ((died == 0) & said_dead)
    )
