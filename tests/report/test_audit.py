from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import vitalscape as vs
from vitalscape.cohort.audit import Audit
from vitalscape.report import audit, audit_figures


@pytest.fixture(scope="module")
def cohort():
    return vs.load("simulated", size=300)


def with_stays(cohort, **columns):
    return replace(cohort, stays=cohort.stays.assign(**columns))


def test_the_balance_adds_up(cohort):
    rows = audit.balance(cohort)["Rows"]
    assert rows.iloc[:-1].sum() == rows.iloc[-1] == len(cohort.events) and (rows < 0).any()


def test_the_flow_is_exact_unless_that_would_reveal_a_small_count(cohort):
    cohort = with_stays(cohort, hours=[10] * 43 + [60] * 257)
    assert list(audit.flow(cohort, "died", 48)["Number"]) == ["300", "43", "257"]
    cohort = replace(
        with_stays(cohort, died=[0] * 297 + [np.nan] * 3), audit=Audit([("left out", "young", "", 2)])
    )
    expected = ["about 300", "<11", "300", "43", "257", "<11", "about 250"]
    assert list(audit.flow(cohort, "died", 48)["Number"]) == expected


def test_no_small_cell_of_table_1_can_be_worked_out_from_the_others(cohort):
    sex = ["male"] * 160 + ["female"] * 137 + ["unknown"] * 3
    unit = ["A"] * 4 + ["B"] * 56 + ["A"] * 140 + ["B"] * 100
    table = audit.patients(
        with_stays(cohort, patient=range(300), died=[1] * 60 + [0] * 240, sex=sex, unit=unit), "died"
    )
    assert table.loc["Sex: female or unknown", "All"] == "140 (46.7%)"
    rare = audit.patients(with_stays(cohort, unit=["Zanzibar"] + ["A"] * 99 + ["B"] * 200), "died")
    assert [label for label in rare.index if "Unit" in label] == ["Unit: B", "Unit: A or other"]
    assert list(table.loc["Unit: A"]) == ["144 (48.0%)", "<11", "withheld"]
    assert list(table.loc["Unit: B"]) == ["156 (52.0%)", "withheld", "withheld"]


def test_a_measurement_of_few_patients_shows_no_value():
    rows = [(stay, hour, 60 + stay, 777 if stay < 4 else None) for stay in range(20) for hour in (1, 3, 5)]
    cohort = vs.load(pd.DataFrame(rows, columns=["stay", "hours", "HR", "rare"]))
    events = audit.window_events(cohort, 48)
    table = audit.measurements(audit.summary(events), cohort).set_index("Measurement").iloc[:, -3:]
    assert list(table.loc["HR"]) == ["20 (100.0%)", "69.5 (64.8 to 74.2)", "2 (2 to 2)"]
    assert list(table.loc["rare"]) == ["<11", "–", "–"]
    assert list(audit_figures.shown(audit.summary(events, audit.systems(cohort)))["measurement"]) == ["HR"]


def test_two_scales_of_one_measurement_are_noticed(cohort):
    cohort = with_stays(cohort, system=["Old", "New"] * 150)
    events = cohort.events.query("measurement in ['GCS', 'HR']").copy()
    events.loc[(events["measurement"] == "GCS") & (events["stay"] % 2 == 0), "value"] /= 3
    window = audit.window_events(replace(cohort, events=events), 48)
    rows = audit_figures.shown(audit.summary(window, audit.systems(cohort)))
    assert audit.disagreements(rows) == ["GCS"]
    panels = audit_figures.distributions(window, rows, cohort.catalogue, "").axes
    new, old = (steps.get_data() for steps in panels[1].patches)
    assert panels[1].get_title(loc="left") == "GCS"
    assert new.values[new.edges[:-1] > 5].sum() == 0 and old.values[old.edges[:-1] > 5].sum() > 0.8
