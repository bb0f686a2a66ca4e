"""A prepared cohort on disk: a folder with stays.parquet and events.parquet."""

import json
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from vitalscape.cohort.audit import Audit
from vitalscape.cohort.cohort import Cohort
from vitalscape.errors import VitalscapeError
from vitalscape.storage import replacing

VERSION = 1
KEY = b"vitalscape"


def save(cohort: Cohort, folder: Path, stamp: str = "") -> None:
    """Store a cohort. `stamp` identifies the source files and settings that it was made from."""
    about = {
        "format": VERSION,
        "stamp": stamp,
        "name": cohort.name,
        "credit": cohort.credit,
        "simulated": cohort.simulated,
        "catalogue": cohort.catalogue.to_dict("tight"),
        "audit": asdict(cohort.audit),
    }
    for name, frame in (("events", cohort.events), ("stays", cohort.stays.reset_index())):
        table = pa.Table.from_pandas(frame, preserve_index=False)
        with replacing(folder / f"{name}.parquet") as scratch:
            table = table.replace_schema_metadata({KEY: json.dumps(about)})
            pq.write_table(table, scratch, compression="none", write_statistics=False)  # dictionaries suffice


def holds_cohort(folder: Path) -> bool:
    try:
        return KEY in (pq.read_schema(folder / "stays.parquet").metadata or {})
    except (OSError, pa.ArrowException):
        return False


def restore(folder: Path, stamp: str | None = None) -> Cohort:
    """Open a stored cohort, which must have been made with `stamp` if one is given."""
    try:
        stays, events = (pq.ParquetFile(folder / f"{name}.parquet") for name in ("stays", "events"))
        with stays, events:
            about, twin = (json.loads(file.schema_arrow.metadata[KEY]) for file in (stays, events))
            if about["format"] != VERSION:
                raise ValueError(f"it has format {about['format']}, and this release reads format {VERSION}")
            if about != twin or stamp not in (None, about["stamp"]):
                raise ValueError("its files were made from different sources")
            frames = stays.read().to_pandas().set_index("stay"), events.read().to_pandas()
    except (OSError, KeyError, TypeError, ValueError, pa.ArrowException) as error:
        cause = "a file is missing or damaged" if type(error) is not ValueError else error
        raise VitalscapeError(f"Cannot open the prepared cohort {folder.name}: {cause}.") from None
    catalogue = pd.DataFrame.from_dict(about["catalogue"], "tight")
    audit = Audit([tuple(entry) for entry in about["audit"]["entries"]], about["audit"]["notes"])
    return Cohort(about["name"], *frames, about["credit"], about["simulated"], catalogue, audit)
