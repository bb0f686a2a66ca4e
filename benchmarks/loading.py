"""Time `load` on Challenge 2012, and on MIMIC-III enlarged from its demo beside a bare DuckDB scan.

python benchmarks/loading.py --challenge PATH/challenge-2012
python benchmarks/loading.py --mimic PATH/mimic-iii-demo --copies 10 100 --scratch /some/big/disk

100 copies are 76 million chart rows and 13,600 stays, and take 9 GB of disk while the benchmark runs.
"""

import argparse
import multiprocessing
import os
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import duckdb
import pandas as pd

from vitalscape.cohort.loading import load

NEEDED = {
    "CHARTEVENTS": "subject_id, icustay_id, itemid, charttime, value, valuenum, error",
    "LABEVENTS": "subject_id, itemid, charttime, value, valuenum",
    "OUTPUTEVENTS": "subject_id, icustay_id, itemid, charttime, value, iserror",
    "INPUTEVENTS_CV": "subject_id, icustay_id, itemid, charttime, rate, rateuom, stopped",
    "INPUTEVENTS_MV": "subject_id, icustay_id, itemid, starttime, endtime, rate, rateuom, statusdescription",
    "PROCEDUREEVENTS_MV": "subject_id, icustay_id, itemid, starttime, endtime, statusdescription",
}
DIALECT = "header = true, delim = ',', quote = '\"', escape = '\"'"


def enlarge(demo: Path, folder: Path, copies: int, suffix: str) -> None:
    """The demo's tables `copies` times over, each copy with patients of its own."""
    db = duckdb.connect().execute("SET enable_progress_bar = false")
    for name in ["PATIENTS", "ADMISSIONS", "ICUSTAYS", *NEEDED]:
        read = f"CREATE OR REPLACE TABLE demo AS FROM read_csv(?, all_varchar = true, {DIALECT})"
        db.execute(read, [str(demo / f"{name}.csv.gz")])
        ids = [
            column for column in ("subject_id", "hadm_id", "icustay_id") if column in db.table("demo").columns
        ]
        shifted = ", ".join(f"{column}::INTEGER + 1000000 * copy AS {column}" for column in ids)
        rows = db.sql(f"SELECT demo.* REPLACE ({shifted}) FROM demo, range({copies}) AS copies(copy)")
        rows.write_csv(str(folder / f"{name}{suffix}"))


def scan(folder: Path) -> str:
    """Have DuckDB parse the needed columns, and keep nothing."""
    db = duckdb.connect().execute("SET enable_progress_bar = false")
    for name, columns in NEEDED.items():
        counts = ", ".join(f"count({column})" for column in columns.split(", "))
        file = next(folder.glob(f"{name}.*"))
        types = "types = {'value': 'VARCHAR'}, " if "value," in columns else ""
        db.execute(f"SELECT {counts} FROM read_csv(?, {types}{DIALECT})", [str(file)]).fetchall()
    return ""


def prepare(source: Path) -> str:
    cohort = load(source)
    return f"{len(cohort.stays):,} stays, {len(cohort.events):,} events"


def timed(job: Callable[[Path], str], source: Path) -> dict:
    wall, cpu = time.perf_counter(), time.process_time()
    result = job(source)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return {"seconds": wall, "CPU seconds": cpu, "peak GB": peak, "result": result}


def in_new_process(job: Callable, *arguments: object) -> dict:
    """So that each measurement has its own peak memory, and nothing is warm but the disk cache."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(job, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--challenge", type=Path, help="the folder of Challenge 2012")
    parser.add_argument("--other", type=Path, nargs="*", default=[], help="any other sources to time")
    parser.add_argument("--mimic", type=Path, help="the folder of the MIMIC-III demo")
    parser.add_argument("--copies", type=int, nargs="+", default=[10])
    parser.add_argument("--gzip", action="store_true", help="compress the enlarged tables")
    parser.add_argument("--scratch", type=Path, help="where the enlarged tables go")
    arguments = parser.parse_args()

    rows = {}
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as scratch:
        os.environ["VITALSCAPE_DATA_DIR"] = scratch
        for source in filter(None, [arguments.challenge, *arguments.other]):
            rows[source.name, "load"] = in_new_process(timed, prepare, source)
            rows[source.name, "load again"] = in_new_process(timed, prepare, source)
        for copies in arguments.copies if arguments.mimic else []:
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                suffix = ".csv.gz" if arguments.gzip else ".csv"
                in_new_process(enlarge, arguments.mimic, Path(folder), copies, suffix)
                for label, job in (("DuckDB scan", scan), ("load", prepare), ("load again", prepare)):
                    rows[f"MIMIC-III demo x {copies}", label] = in_new_process(timed, job, Path(folder))
    print(pd.DataFrame(rows.values(), index=list(rows)).to_string(float_format="{:.2f}".format))


if __name__ == "__main__":
    main()
