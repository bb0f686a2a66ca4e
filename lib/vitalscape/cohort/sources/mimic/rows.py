"""Stream MIMIC's event rows out of DuckDB, and give each its stay and its hours since admission.

MIMIC-III, MIMIC-IV and MIMIC-IV in MEDS differ in their files, not in their items, so all come this way.
"""

from collections.abc import Iterator
from enum import IntEnum

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from vitalscape.cohort.audit import Audit
from vitalscape.cohort.sources.tables.cells import BEYOND_LIMIT

DAY = pd.Timedelta(days=1)
BATCH = 500_000  # rows handed on at a time: enough that pandas' fixed costs do not count
ADULT, OLDEST = 18, 90  # MIMIC hides ages over 89, in MIMIC-III behind a birth 300 years earlier


class Mark(IntEnum):
    """What a row's text says. Only this number leaves DuckDB, as the text would fill the memory."""

    NONE = 0
    VOID = 1
    BEYOND_LIMIT = 2
    ARTERIAL = 3
    OFF = 4
    PER_MINUTE = 5
    VAGUE = 6
    VENOUS = 7
    TUBE = 8
    MASK = 9


# The fields that a source may fill with SQL, and their types. Any other is NULL.
FIELDS = {
    "patient": "BIGINT",
    "stay": "BIGINT",
    "time": "TIMESTAMP",
    "until": "TIMESTAMP",
    "sample": "BIGINT",
    "value": "DOUBLE",
    "text": "VARCHAR",
    "unit": "VARCHAR",
    "status": "VARCHAR",
}
LIMIT = rf"(?i)^\s*(?:{BEYOND_LIMIT})\s*(\d*\.?\d+)(?:\s|$)"
# The items and texts for ventilation are those of mimic-code's concepts.
_MARK = """CASE
    WHEN {status} IN ('1', 'Rewritten') THEN {m.VOID:d}
    WHEN {status} IN ('Stopped', 'D/C''d') AND {item} BETWEEN 30000 AND 39999 THEN {m.OFF:d}
    WHEN {unit} IN ('mcg/min', 'mcgmin') OR {item} IN (30044, 30047) THEN {m.PER_MINUTE:d}
    WHEN {item} IN (720, 223848, 223849, 229314) THEN CASE
        WHEN {text} = 'Standby' OR {item} = 223849 AND {value} = 30 THEN {m.OFF:d}
        WHEN {text} IN ('NIV', 'NIV-ST', 'DuoPaP', 'nCPAP-PS') THEN {m.MASK:d}
        WHEN {text} IN ('Other', 'Other/Remarks') OR {text} IS NULL AND NOT {has_value} THEN {m.VAGUE:d}
        ELSE {m.NONE:d} END
    WHEN {has_value} THEN {m.NONE:d}
    WHEN {item} IN (50800, 52033) THEN CASE
        WHEN {text} IN ('ART', 'ART.') THEN {m.ARTERIAL:d}
        WHEN regexp_matches({text}, '[A-Za-z]') THEN {m.VENOUS:d}
        ELSE {m.NONE:d} END
    WHEN {item} IN (467, 640, 226732) THEN CASE
        WHEN regexp_matches({text}, '^(endotracheal tube|ventilator)', 'i') THEN {m.TUBE:d}
        WHEN regexp_matches({text}, '^(bi|c)pap mask', 'i') THEN {m.MASK:d}
        WHEN regexp_matches({text}, '{off}', 'i') OR {item} = 226732 AND {text} = 'None' THEN {m.OFF:d}
        ELSE {m.VAGUE:d} END
    WHEN {item} IN (227194, 225468, 225477) THEN {m.OFF:d}
    WHEN regexp_matches({text}, '{limit}') THEN {m.BEYOND_LIMIT:d}
    ELSE {m.NONE:d} END::TINYINT"""
_OFF_VENTILATOR = (
    "extubat|cannula|face tent|aerosol|neb|rebreather|venti mask|conc mask|trach mask|t-piece|vapo|oxymizer"
    "|transtracheal|^hood|^hut"
)
# An intubated patient's verbal score is 1, whatever number stands beside the text.
_VALUE = """CASE
    WHEN {item} IN (723, 223900) AND {text} IN ('1.0 ET/Trach', 'No Response-ETT') THEN 1
    WHEN {has_value} THEN {value}
    ELSE TRY_CAST(regexp_extract({text}, '{limit}', 1) AS DOUBLE)
    END"""


def stream(
    db: duckdb.DuckDBPyConnection,
    table: str,
    fields: dict[str, str],
    items: list[int],
    label: str,
    audit: Audit,
) -> Iterator[pd.DataFrame]:
    """The rows of the SQL `table` whose item is among `items`, in batches, with times in seconds."""
    sql = {name: f"TRY_CAST({fields.get(name, 'NULL')} AS {kind})" for name, kind in FIELDS.items()}
    sql |= {"item": fields["item"], "off": _OFF_VENTILATOR, "limit": LIMIT}
    sql["has_value"] = f"({fields.get('value', 'NULL')} IS NOT NULL)"
    wanted = {
        "item": sql["item"],
        "patient": f"coalesce({sql['patient']}, -1)",
        "stay": f"coalesce({sql['stay']}, -1)",
        "time": f"epoch({sql['time']})",
        "value": _VALUE.format(**sql),
        "mark": _MARK.format(m=Mark, **sql),
    }
    wanted |= {"until": f"epoch({sql['until']})"} if "until" in fields else {}
    wanted |= {"sample": f"coalesce({sql['sample']}, -1)"} if "sample" in fields else {}
    # Other rows come as NULL rather than being filtered out, so that the one pass also counts them.
    # A NULL list takes up four bytes, where a NULL row would take the room of all its fields.
    row = ", ".join(f"'{name}': {expression}" for name, expression in wanted.items())
    query = (
        f"SELECT CASE WHEN {sql['item']} IN ({', '.join(map(str, items))}) THEN [{{{row}}}] END FROM {table}"
    )
    gathered: list[pa.StructArray] = []

    def frame() -> pd.DataFrame:
        rows = pa.concat_arrays(gathered)
        gathered.clear()
        return pd.DataFrame({name: rows.field(name).to_numpy(False) for name in wanted}, copy=False)

    with tqdm(desc=label, unit=" rows", unit_scale=True, leave=False, delay=1) as progress:
        for batch in db.sql(query).to_arrow_reader(BATCH):
            gathered.append(batch.column(0).flatten())
            audit.add("read", label, len(batch))
            audit.add("dropped", "not in the catalogue", batch.column(0).null_count)
            progress.update(len(batch))
            # Whether an infusion has ended depends on the others, so those tables go on whole.
            if sum(map(len, gathered)) >= BATCH and "until" not in fields:
                yield frame()
    if gathered:
        yield frame()


def at_midnight(times: pd.Series) -> pd.Series:
    return times == times.dt.normalize()


def adult_stays(stays: pd.DataFrame, audit: Audit) -> pd.DataFrame:
    """Apply the rules for who is in the cohort, given each stay's `start`, `end`, `birth` and `death`."""
    start, birth = stays["start"].dt, stays["birth"].dt
    age = start.year - birth.year - (100 * start.month + start.day < 100 * birth.month + birth.day)
    death = stays["death"].mask(at_midnight(stays["death"]), stays["death"] + DAY)  # known only by its day
    stays = stays.assign(age=age.clip(upper=OLDEST), death=death)
    stays = audit.leave_out(
        stays, "no valid ICU admission and discharge time", ~(stays["start"] < stays["end"])
    )
    stays = audit.leave_out(stays, f"younger than {ADULT}", stays["age"] < ADULT)
    stays = audit.leave_out(stays, "contradictory outcome", stays["contradictory"])
    stays = audit.leave_out(stays, "admitted after death (organ donors)", stays["death"] <= stays["start"])
    end = stays[["end", "death"]].min(axis=1)
    stays = stays.assign(hours=(end - stays["start"]) / pd.Timedelta(hours=1))
    return stays.drop(columns=["end", "birth", "death", "contradictory"])


class Placer:
    """Puts rows in their stay: the one that they name or, like all labs, the patient's stay at that time."""

    def __init__(self, stays: pd.DataFrame) -> None:
        stays = stays.sort_values(["patient", "start"])
        self.ids = stays.index
        self.patients = pd.Index(stays["patient"].unique())
        self.patient = stays["patient"].to_numpy()
        self.start = ((stays["start"] - pd.Timestamp(0)) / pd.Timedelta(seconds=1)).to_numpy()
        self.length = stays["hours"].to_numpy()
        self.order = self._key(self.patient, self.start)

    def _key(self, patient: np.ndarray, time: np.ndarray) -> np.ndarray:
        return self.patients.get_indexer(patient) * 1e11 + time  # 1e11 s is longer than any span of dates

    def __call__(self, rows: pd.DataFrame) -> pd.DataFrame:
        """`rows` with `stay` (-1 for none) and `hours` in place of `patient` and `time`."""
        patient, time, named = (rows[column].to_numpy() for column in ("patient", "time", "stay"))
        position = self.ids.get_indexer(named)
        loose = np.flatnonzero(named < 0)
        latest = np.searchsorted(self.order, self._key(patient[loose], time[loose]), "right") - 1
        during = (time[loose] - self.start[latest]) / 3600 <= self.length[latest]
        position[loose] = np.where(during & (self.patient[latest] == patient[loose]), latest, -1)
        stay = np.where(position >= 0, self.ids.to_numpy()[position], -1)
        return rows.drop(columns=["patient", "time"]).assign(
            stay=stay, hours=(time - self.start[position]) / 3600
        )
