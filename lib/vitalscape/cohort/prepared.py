"""A prepared cohort on disk: a folder with stays.parquet, events.parquet and their checksums."""

import json
import zlib
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from vitalscape.cohort.audit import Audit
from vitalscape.cohort.cohort import Cohort
from vitalscape.errors import VitalscapeError
from vitalscape.storage import replacing

VERSION = 2
KEY = b"vitalscape"
CHECKSUMS = "vitalscape-checksums.json"
SLICE = 1 << 20  # rows that are converted and written at a time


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
        "declared": cohort.declared,
    }
    sums = {}
    for name, frame in (("events.parquet", cohort.events), ("stays.parquet", cohort.stays.reset_index())):
        with replacing(folder / name, private=True) as scratch:
            _write(frame, scratch, json.dumps(about))
            sums[name] = _checksum(scratch)
    with replacing(folder / CHECKSUMS, private=True) as scratch:
        scratch.write_text(json.dumps(sums))


def holds_cohort(folder: Path) -> bool:
    try:
        return (folder / CHECKSUMS).exists() or KEY in (
            pq.read_schema(folder / "stays.parquet").metadata or {}
        )
    except OSError, pa.ArrowException:
        return False


def restore(folder: Path, stamp: str | None = None) -> Cohort:
    """Open a stored cohort, which must have been made with `stamp` if one is given."""

    def refusal(cause: str) -> VitalscapeError:
        return VitalscapeError(f"Cannot open the prepared cohort {folder.name}: {cause}.")

    try:
        paths = [folder / "stays.parquet", folder / "events.parquet"]
        about, twin = (json.loads(pq.read_schema(path).metadata[KEY]) for path in paths)
        if about != twin or stamp not in (None, about["stamp"]):
            raise refusal("its files were made from different sources, or one is damaged")
        if about["format"] not in (1, VERSION):
            raise refusal(f"it has format {about['format']}, and this release reads up to format {VERSION}")
        for path in paths if about["format"] > 1 else []:
            if _checksum(path) != json.loads((folder / CHECKSUMS).read_bytes())[path.name]:
                raise refusal(f"{path.name} is damaged. Prepare it again from its source")
        stays, events = (_read(path) for path in paths)
    except VitalscapeError:
        raise
    except PermissionError:
        raise refusal("its files are private to the user who prepared it") from None
    except OSError, KeyError, TypeError, ValueError, pa.ArrowException:
        raise refusal("a file is missing or damaged") from None
    catalogue = pd.DataFrame.from_dict(about["catalogue"], "tight")
    entries, roles = ([tuple(row) for row in about["audit"].get(rows, [])] for rows in ("entries", "roles"))
    audit, declared = Audit(entries, about["audit"]["notes"], roles), about.get("declared", {})
    frames = stays.set_index("stay"), events
    return Cohort(about["name"], *frames, about["credit"], about["simulated"], catalogue, audit, declared)


def _write(frame: pd.DataFrame, path: Path, about: str) -> None:
    schema = pa.Schema.from_pandas(frame, preserve_index=False).with_metadata({KEY: about})
    # Long runs of one stay and one time are packed quicker by LZ4 than by a dictionary.
    runs = {"stay", "hours"} & set(schema.names)
    packing = {
        "compression": {name: "lz4" if name in runs else "none" for name in schema.names},
        "use_dictionary": [name for name in schema.names if name not in runs],
    }
    with pq.ParquetWriter(path, schema, write_statistics=False, **packing) as writer:
        for start in range(0, len(frame), SLICE):
            writer.write_table(pa.Table.from_pandas(frame.iloc[start : start + SLICE], schema, False))


def _read(path: Path) -> pd.DataFrame:
    """A column at a time, and Arrow gives back what it has freed, so that little is ever held twice."""
    columns = {}
    with pq.ParquetFile(path, pre_buffer=False) as file:
        for name in file.schema_arrow.names:
            columns[name] = file.read([name]).to_pandas()[name]
            pa.default_memory_pool().release_unused()
    return pd.DataFrame(columns, copy=False)


def _checksum(path: Path) -> int:
    """CRC-32 of the whole file. Parquet's own checksums leave out its headers and metadata."""
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
