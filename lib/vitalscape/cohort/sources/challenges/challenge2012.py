"""The PhysioNet/Computing in Cardiology Challenge 2012: the first 48 hours of 12,000 stays."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from vitalscape.cohort.audit import Audit
from vitalscape.cohort.catalogue import codes
from vitalscape.cohort.cleaning import Raw
from vitalscape.cohort.sources.challenges.records import (
    files_of,
    find_sets,
    parse_records,
    read_records,
    set_letter,
)
from vitalscape.errors import VitalscapeError

CREDIT = (
    "PhysioNet/Computing in Cardiology Challenge 2012 (ODC-By 1.0): Silva et al. 2012, Computing in "
    "Cardiology 39:245; Goldberger et al. 2000, Circulation 101(23):e215."
)
SET = "set-([abc])"
FACTS = ["RecordID", "Age", "Gender", "Height", "ICUType"]
UNITS = {1: "coronary care", 2: "cardiac surgery recovery", 3: "medical", 4: "surgical"}
OUTCOMES = {
    "SAPS-I": "saps",
    "SOFA": "sofa",
    "Length_of_stay": "length_of_stay",  # days in hospital, from admission to the ICU
    "Survival": "survival",  # days until death, also after discharge
    "In-hospital_death": "died",
}
WORD = pa.dictionary(pa.int32(), pa.string())


def files(path: Path, sets: str | None = None, **_: Any) -> list[Path]:
    places = find_sets(path, SET, sets)
    records = [file for place in places.values() for file in files_of(place, ".txt")]
    return [*records, *_outcome_files(places).values()]


def read(path: Path, catalogue: pd.DataFrame, sets: str | None = None) -> Raw:
    places = find_sets(path, SET, sets)
    outcome_files = _outcome_files(places)
    audit = Audit()
    if not set_letter(path, SET) and not sets:
        for letter in outcome_files.keys() - places.keys():
            raise VitalscapeError(
                f"{path.name} has Outcomes-{letter}.txt, but set-{letter}.tar.gz is missing. "
                "To read one set alone, give that set's own path."
            )
    if not places.keys() & outcome_files.keys():
        audit.notes.append(
            f"No outcome is known, because Outcomes-{min(places)}.txt is not beside the records."
        )
    elif missing := sorted(places.keys() - outcome_files.keys()):
        raise VitalscapeError(f"Outcomes-{missing[0]}.txt is missing from {path.name}.")

    with ThreadPoolExecutor() as threads:
        parsed = list(threads.map(lambda place: _read_set(place, catalogue), places.values()))
    all_stays = []
    for (letter, place), (stays, _, counts) in zip(places.items(), parsed, strict=True):
        audit.entries += counts.entries
        if letter in outcome_files:
            stays = _with_outcomes(stays, outcome_files[letter], place, audit)
        all_stays.append(stays.assign(set=letter))
    stays = pd.concat(all_stays)
    if stays.index.has_duplicates:
        raise VitalscapeError(f"Two sets in {path.name} hold the same record.")
    events = pd.concat([events for _, events, _ in parsed], ignore_index=True)
    return Raw(f"Challenge 2012 (set {' + '.join(places)})", stays, events, audit, CREDIT)


def _outcome_files(places: dict[str, Path]) -> dict[str, Path]:
    """In each set's folder, in the folders that wrap it, and beside them. The nearest counts."""
    folders = []
    for folder in places.values():
        folders.append(folder)
        while set_letter(folder, SET):
            folders.append(folder := folder.parent)
    beside = [file for folder in reversed(folders) for file in folder.glob("[Oo]*")]
    names = {f"outcomes-{letter}.txt": letter for letter in "abc"}
    return {names[file.name.lower()]: file for file in beside if file.name.lower() in names}


def _read_set(place: Path, catalogue: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, Audit]:
    records = read_records(place, ".txt")
    stay, table = parse_records(records, place, ",", {"Time": WORD, "Parameter": WORD, "Value": pa.float64()})
    time, parameter = (table[column].to_pandas().array for column in ("Time", "Parameter"))
    value = table["Value"].to_numpy()
    value = np.where(value == -1, np.nan, value)
    clock = time.categories.str.extract(r"^(\d+):(\d\d)$").astype(float)
    hours = (clock[0] + clock[1] / 60).to_numpy()[time.codes]
    known = parameter.categories.map(codes(catalogue, "challenge_2012").get)
    code = catalogue.index.get_indexer(known).astype(np.int16)[parameter.codes]
    is_fact = parameter.categories.isin(FACTS)[parameter.codes]

    audit = Audit()
    audit.add("found", f"records in set {place.name[4].lower()}", len(records))
    audit.add("read", f"set {place.name[4].lower()}", len(value))
    audit.add("dropped", "describes the stay (age, sex, unit, ...)", is_fact.sum())
    audit.add("dropped", "not in the catalogue", ((code < 0) & ~is_fact).sum())

    facts = pd.Series(value[is_fact]).groupby([stay[is_fact], np.asarray(parameter[is_fact])]).first()
    facts = facts.unstack().reindex(index=list(records), columns=FACTS)
    stays = pd.DataFrame(
        {
            "age": facts["Age"],
            "sex": facts["Gender"].map({0: "female", 1: "male"}),
            "unit": facts["ICUType"].map(UNITS),
            "height": facts["Height"].where(facts["Height"].between(100, 250)),
            "hours": 48.0,
            "censored": True,
        }
    )
    used = code >= 0
    measurement = pd.Categorical.from_codes(code[used], catalogue.index)
    columns = {"stay": stay[used], "hours": hours[used], "measurement": measurement, "value": value[used]}
    return stays, pd.DataFrame(columns, copy=False), audit


def _with_outcomes(stays: pd.DataFrame, file: Path, place: Path, audit: Audit) -> pd.DataFrame:
    columns = ["RecordID", *OUTCOMES]
    try:
        table = pd.read_csv(file, usecols=columns, dtype=int, index_col="RecordID")
    except OSError, ValueError:
        raise VitalscapeError(f"{file.name} is cut off, or lacks one of {', '.join(columns)}.") from None
    if not stays.index.isin(table.index).all():
        raise VitalscapeError(f"{file.name} is cut off: it lacks some of the records in {place.name}.")
    if not table.index.isin(stays.index).all():
        raise VitalscapeError(f"{place.name} is incomplete: it lacks records that {file.name} lists.")

    # The Challenge defines death in hospital as 2 <= Survival <= Length_of_stay, in days; -1 is unknown.
    died, survival, length = table["In-hospital_death"], table["Survival"], table["Length_of_stay"]
    outlived_stay = (survival == -1) | ((length >= 0) & (survival > length))
    contradictory = ((died == 1) & outlived_stay) | ((died == 0) & survival.between(2, length))
    contradictory |= ~died.isin([0, 1]) | (died.groupby(level=0).transform("nunique") > 1)
    outcomes = table[list(OUTCOMES)].rename(columns=OUTCOMES).groupby(level=0).first()
    stays = stays.join(outcomes.where(outcomes >= 0))
    return audit.leave_out(stays, "contradictory outcome", stays.index.isin(table.index[contradictory]))
