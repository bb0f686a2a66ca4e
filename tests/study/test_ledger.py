import random
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pandas as pd
import pytest

import vitalscape as vs
from vitalscape.study import jobs, study
from vitalscape.study.ledger import Ledger

STORED = Path(__file__).parents[1] / "stored"
NAMES = ["GCS", "BUN", "HR"]
SETTINGS = {"size": [1, 2], "windows": ["1", "1-2", "1-3"], "hidden": [2, 3], "steps": 8, "progress": False}
SCRIPT = f"""
import sys, vitalscape as vs, vitalscape.study.ledger
vitalscape.study.ledger._COMMIT_EVERY = 0  # or these quick fits would all come in one commit
vs.survey(vs.load("simulated", size=1000), {NAMES}, ledger=sys.argv[1], **{SETTINGS})
"""


@pytest.fixture(scope="module")
def cohort():
    return vs.load("simulated", size=1000)


@pytest.fixture(scope="module")
def unbroken(cohort):
    return vs.survey(cohort, NAMES, ledger=":memory:", **SETTINGS)


@pytest.fixture
def computed(monkeypatch):
    """The jobs that are really fitted."""
    made, fit = [], study.fit
    monkeypatch.setattr(study, "fit", lambda data, job: made.append(job) or fit(data, job))
    return made


@pytest.fixture
def ledger(tmp_path):
    path = tmp_path / "fits.sqlite"
    Ledger(path)
    return path


def stored(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("SELECT count(*) FROM fits").fetchone()[0]


def test_only_what_is_missing_is_computed(cohort, ledger, computed):
    first = vs.survey(cohort, ["GCS", "BUN"], 2, steps=2, ledger=ledger)
    again = vs.survey(cohort, ["BUN", "GCS"], 2, steps=2, ledger=ledger)
    assert len(computed) == 2
    assert list(first["test_auc"]) == list(again["test_auc"])
    vs.survey(cohort, NAMES, 2, steps=2, ledger=ledger)
    assert len(computed) == 6
    assert all("HR" in job.measurements for job in computed[2:])


@pytest.mark.parametrize(
    "change",
    [{"steps": 21}, {"base": "age"}, {"base": "GCS"}, {"folds": "unit"}, {"models": "logistic"},
     {"hidden": 2}, {"penalty": 1e-4}, {"windows": "2"}, {"split": 1},
     {"seed": 1}, {"hours": 47}, {"protocol": "paper"}],
)  # fmt: skip
def test_every_setting_is_part_of_the_key(cohort, ledger, computed, change):
    settings = {"steps": 2, "split": 0, "models": "network", "ledger": ledger}
    vs.survey(cohort, ["HR"], **settings)
    vs.survey(cohort, ["HR"], **settings | change)
    assert len(computed) == 2


def test_the_papers_steps_and_stopping_threshold_refit_only_networks(cohort, ledger, computed, monkeypatch):
    for steps in (2, 3, (2, 5)):
        vs.survey(cohort, ["HR"], protocol="paper", steps=steps, ledger=ledger)
    monkeypatch.setattr(jobs, "SCORE_GAIN", 1.0)
    vs.survey(cohort, ["HR"], protocol="paper", steps=(2, 5), ledger=ledger)
    assert sorted(job.model for job in computed) == ["network"] * 4 + ["quadratic"]


def test_changed_data_is_never_answered_from_the_ledger(cohort, ledger, computed):
    def refitted(changed):
        computed.clear()
        vs.survey(changed, ["GCS", "HR"], models="quadratic", protocol="paper", ledger=ledger)
        return sorted(job.measurements[0] for job in computed)

    refitted(cohort)
    stay = cohort.stays.index[cohort.complete()][0]
    events, stays = cohort.events.copy(), cohort.stays.copy()
    events.loc[(events["stay"] == stay) & (events["measurement"] == "HR"), "value"] += 0.001
    stays.loc[stay, "died"] = 1 - stays.loc[stay, "died"]
    assert refitted(replace(cohort, events=events)) == ["HR"]
    assert refitted(replace(cohort, stays=stays)) == ["GCS", "HR"]
    assert refitted(replace(cohort, name="renamed")) == []


def test_identical_jobs_run_once(cohort, computed):
    early = replace(cohort, events=cohort.events[cohort.events["hours"] < 20])
    results = vs.survey(early, ["HR"], windows=[1, 2, 3], models="quadratic", ledger=":memory:")
    assert (len(results), len(computed)) == (3, 1)


def test_a_killed_survey_resumes_to_the_same_results(cohort, unbroken, ledger, computed):
    rng = random.Random(0)
    for _ in range(3):
        goal = stored(ledger) + rng.randint(1, 5)
        with subprocess.Popen([sys.executable, "-c", SCRIPT, ledger]) as process:
            while stored(ledger) < goal and process.poll() is None:
                time.sleep(0.005)
            time.sleep(rng.uniform(0, 0.005))
            process.kill()
    kept = stored(ledger)
    assert kept >= 3
    pd.testing.assert_frame_equal(
        vs.survey(cohort, NAMES, ledger=ledger, **SETTINGS), unbroken, check_exact=True
    )
    assert len(computed) == len(unbroken) - kept


def test_two_processes_share_a_new_ledger(cohort, unbroken, tmp_path, computed):
    ledger = tmp_path / "shared.sqlite"
    processes = [subprocess.Popen([sys.executable, "-c", SCRIPT, ledger]) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    pd.testing.assert_frame_equal(
        vs.survey(cohort, NAMES, ledger=ledger, **SETTINGS), unbroken, check_exact=True
    )
    assert not computed


def test_ctrl_c_keeps_finished_fits(cohort, ledger, monkeypatch):
    def interrupted(fits, *arguments, **look):
        yield from islice(fits, 5)
        raise KeyboardInterrupt

    monkeypatch.setattr(study, "tqdm", interrupted)
    with pytest.raises(KeyboardInterrupt):
        vs.survey(cohort, NAMES, ledger=ledger, **SETTINGS)
    assert stored(ledger) == 5


def test_a_full_disk_is_named_and_loses_no_finished_fit(cohort, unbroken, ledger, monkeypatch):
    monkeypatch.setattr("vitalscape.study.ledger._COMMIT_EVERY", 0)
    filling = study.Study(cohort, NAMES, ledger=ledger, progress=False)
    filling.ledger._db.execute("PRAGMA max_page_count = 7")  # SQLite then fails as it does on a full disk
    with pytest.raises(vs.VitalscapeError, match="fits.sqlite: database or disk is full"):
        filling.run(filling.jobs_of(unbroken))
    assert 0 < stored(ledger) < len(unbroken)
    pd.testing.assert_frame_equal(
        vs.survey(cohort, NAMES, ledger=ledger, **SETTINGS), unbroken, check_exact=True
    )


def test_another_kind_of_file_is_left_alone(cohort, tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("These are somebody's notes, and they are not a database.")
    with pytest.raises(vs.VitalscapeError, match="notes.txt as a survey ledger"):
        vs.survey(cohort, ["HR"], ledger=path)
    assert path.read_text().startswith("These")


@pytest.mark.parametrize("version", [1, 2])
def test_stored_formats_open(tmp_path, version):
    table = Ledger(shutil.copy(STORED / f"ledger-{version}.sqlite", tmp_path)).table()
    assert sorted(zip(table["items"], table["model"], strict=True)) == [
        ("GCS BUN", "network"),
        ("GCS BUN", "quadratic"),
    ]
    assert table["validation_auc"].between(0.7, 0.95).all()


def test_the_papers_fits_in_format_1_are_found_and_not_made_again(tmp_path, computed):
    ledger = shutil.copy(STORED / "ledger-1-paper.sqlite", tmp_path)
    settings = {"size": 2, "windows": ["1", "47-48"], "protocol": "paper", "steps": 3}
    cohort = vs.load("simulated", size=400)
    found = vs.survey(cohort, ["GCS", "BUN"], ledger=ledger, **settings)
    assert not computed
    # Three hops meet only some of the minima, so a stored fit is what the search gives under some seed.
    fresh = [
        vs.survey(cohort, ["GCS", "BUN"], ledger=":memory:", split=0, seed=seed, **settings)
        for seed in range(12)
    ]
    for column in "test_auc", "lowest_cost":
        gaps = pd.concat([(each[column] - found[column]).abs() for each in fresh], axis=1)
        assert gaps.min(axis=1).max() < 1e-6
    vs.survey(cohort, ["GCS"], ledger=ledger)
    assert stored(ledger) == 6


def test_a_ledger_holds_nothing_that_grows_with_the_patients(cohort, ledger):
    vs.survey(cohort, ["GCS"], base="age", ledger=ledger)
    with closing(sqlite3.connect(ledger)) as db:
        cells = [cell for row in db.execute("SELECT * FROM fits") for cell in row]
    assert max(len(cell) for cell in cells if isinstance(cell, bytes | str)) == 2 * 5 * 8
