"""Loading a user's large tables, against DuckDB's parse of the same file, under a cap on memory.

    python benchmarks/tables.py SCRATCH [--stays 80000] [--cap 3] [--only long.csv minutes.csv]

The files are made up, and are written to SCRATCH once (about 3.5 GB). Each figure is from a new process.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

# A name, its usual value, its spread and its decimal places. The frequent ones come first.
CHART = [
    *[("HR", 85, 30, 0), ("MAP", 80, 25, 0), ("SBP", 125, 35, 0), ("DBP", 62, 20, 0), ("RR", 19, 8, 0)],
    *[("SpO2", 95, 5, 0), ("TEMP", 37.1, 1.5, 1), ("GCS", 10, 5, 0), ("urine", 120, 110, 0)],
    *[("glucose", 140, 70, 0), ("K", 4.2, 1, 1), ("Na", 139, 7, 0), ("BUN", 30, 24, 0), ("pH", 7.38, 0.1, 2)],
    *[("creatinine", 1.5, 1, 2), ("lactate", 2.5, 2, 1), ("PaO2", 120, 60, 0), ("FiO2", 0.55, 0.3, 2)],
]
ADMITTED = "TIMESTAMP '2020-01-01' + to_minutes((stay * 37)::BIGINT)"
FILES = ("long.csv", "long.parquet", "minutes.csv", "minutes-long.csv")


def queries(name: str, stays: int) -> tuple[str, str]:
    """The measurements and the stays of one made-up export."""

    def value(usual: object, spread: object, places: object, salt: str) -> str:
        return f"round({usual} + {spread} * (hash(i, {salt}) % 2001 / 1000 - 1), {places})"

    if name.startswith("long"):  # 463 values a stay, nine in ten of them vital signs
        lists = [f"{[each[at] for each in CHART]}[m]" for at in range(4)]
        events = f"""SELECT stay, {ADMITTED} + to_minutes((i % 463 // 9 * 55 + stay % 7)::BIGINT) AS time,
            {lists[0]} AS measurement, {value(lists[1] + "::DOUBLE", lists[2], lists[3], "0")} AS value
            FROM (SELECT i, 100000 + i // 463 AS stay,
                1 + CASE WHEN i % 463 % 9 < 8 THEN i % 463 % 9 ELSE 8 + i % 463 // 9 % 10 END AS m
            FROM range({stays * 463}) AS rows(i))"""
    else:  # monitors, each minute of 48 hours
        stays, width = (stays // 10, 1) if name == "minutes.csv" else (stays // 40, 6)
        rows = (
            f"(SELECT i, 100000 + i // {2880 * width} AS stay FROM range({stays * 2880 * width}) AS rows(i))"
        )
        lists = [f"{[each[at] for each in CHART[:6]]}[1 + i % 6]" for at in range(3)]
        columns = [f"{value(*each[1:], repr(each[0]))}::INTEGER AS {each[0]}" for each in CHART[:6]]
        if width > 1:
            columns = [f"{lists[0]} AS measurement", f"{value(*lists[1:], 0, '0')}::INTEGER AS value"]
        moment = f"{ADMITTED} + to_minutes(i // {width} % 2880 + 1)"
        events = f"SELECT stay, {moment} AS time, {', '.join(columns)} FROM {rows}"
    facts = f"""SELECT stay, {ADMITTED} AS admitted, {ADMITTED} + to_hours(49 + stay % 100) AS discharged,
        (stay % 7 = 0)::INTEGER AS died FROM range(100000, {100000 + stays}) AS rows(stay)"""
    return events, facts


def measure(job: str, file: Path, cap: float) -> dict[str, float]:
    """Run in a process of its own. Imports are not timed."""
    if job == "load":
        resource.setrlimit(resource.RLIMIT_AS, (int(cap * 1e9),) * 2)
        import vitalscape as vs

        vs.load(size=5)
        import vitalscape.cohort.sources.mimic.meds
        import vitalscape.cohort.sources.mimic.reader
        import vitalscape.cohort.sources.tables.reader
    else:
        import duckdb
    cpu, wall, size = time.process_time(), time.perf_counter(), 0
    if job == "load":
        size = len(vs.load(file.parent).events)
    elif job == "table":
        duckdb.execute("CREATE TABLE parsed AS FROM query_table($1)", [str(file)])
    else:
        duckdb.execute(
            "SELECT max(COLUMNS(*)), sum(hash(*COLUMNS(*))) FROM query_table($1)", [str(file)]
        ).fetchall()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return {
        "cpu": time.process_time() - cpu,
        "wall": time.perf_counter() - wall,
        "peak": peak,
        "events": size,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--stays", type=int, default=80_000)
    parser.add_argument("--cap", type=float, default=3, help="GB of address space")
    parser.add_argument("--only", nargs="+", default=FILES, choices=FILES)
    parser.add_argument("--job", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        print(json.dumps(measure(options.job, options.scratch, options.cap)))
        return
    import duckdb

    for name in options.only:
        file = options.scratch / f"{name.replace('.', '-')}-{options.stays}" / name
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            for query, target in zip(
                queries(name, options.stays), (file, file.with_name("stays.csv")), strict=True
            ):
                duckdb.execute(f"COPY ({query}) TO $1", [str(target)])
        results = {}
        for job in ("scan", "table", "load"):
            command = [sys.executable, __file__, str(file), "--job", job, "--cap", str(options.cap)]
            environment = os.environ | {"VITALSCAPE_DATA_DIR": str(options.scratch / "data")}
            printed = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
            results[job] = json.loads(printed.splitlines()[-1])
        shutil.rmtree(options.scratch / "data")
        load = results.pop("load")
        ratios = "; ".join(
            f"DuckDB's {job} {each['cpu']:.1f} s ({load['cpu'] / each['cpu']:.2f}x, by the clock "
            f"{load['wall'] / each['wall']:.2f}x)"
            for job, each in results.items()
        )
        print(
            f"{name}: {file.stat().st_size / 1e9:.2f} GB, {load['events']:,} events, "
            f"{load['cpu']:.1f} CPU s, peak {load['peak']:.2f} GB; {ratios}",
            flush=True,
        )


if __name__ == "__main__":
    main()
