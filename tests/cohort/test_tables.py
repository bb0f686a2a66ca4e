import io
import re
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vitalscape as vs

EVENTS = """stay,time,measurement,value,unit
7,2024-03-02 09:30,HR,80,
7,2024-03-02 10:00,creatinine,132.6,µmol/L
7,2024-03-02 10:00,Na,140,mEq/L
8,2024-03-14 01:00,TEMP,98.6,°F
8,2024-03-14 02:15,troponin,<0.01,ng/mL
8,2024-03-14 02:15,K,haemolysed,
"""
STAYS = """stay,patient,admitted,discharged,died,age,sex
7,1,2024-03-02 08:00,2024-03-05 08:00,no,61.5,F
8,1,2024-03-13 23:00,2024-03-14 11:00,yes,62,F
"""
EXPECTED = [
    [7, 1.5, "HR", 80],
    [7, 2, "creatinine", 1.5],
    [7, 2, "Na", 140],
    [8, 2, "TEMP", 37],
    [8, 3.25, "troponin", 0.01],
]
ISO = r"(\d{4})-(\d\d)-(\d\d) (\d\d:\d\d)"


def load(folder, events=EVENTS, stays=STAYS, mapping="", encoding="utf-8"):
    for name, text in {"events.csv": events, "stays.csv": stays}.items():
        if text:
            (folder / name).write_bytes(text.encode(encoding))
    (folder / "mapping.toml").write_text(mapping, "utf-8")
    return vs.load(folder)


def check(cohort):
    assert cohort.events.to_numpy().tolist() == EXPECTED
    facts = cohort.stays[["patient", "died", "age", "sex", "hours"]]
    assert facts.to_numpy().tolist() == [[1, 0, 61.5, "female", 72], [1, 1, 62, "female", 12]]


def frames():
    options = {"keep_default_na": False}
    events = pd.read_csv(io.StringIO(EVENTS), parse_dates=["time"], **options)
    return events, pd.read_csv(io.StringIO(STAYS), parse_dates=["admitted", "discharged"], **options)


def dates(form):
    return lambda text: re.sub(ISO, lambda match: pd.Timestamp(match[0]).strftime(form), text)


SPELLINGS = {
    "as it is": lambda text: text,
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "upper case": str.upper,
    "empty rows": lambda text: text.replace("\n", "\n\n,,\n"),
    "title and footnote": lambda text: f'Export by "patient, ward 3\n\n{text}\nPrinted today\n',
    "padding": lambda text: text.replace(",", " , "),
    "separator ends each row": lambda text: text.replace("\n", ",\n"),
    "day first": dates("%d/%m/%Y %H:%M"),
    "month first, 12-hour clock": dates("%m/%d/%y %I:%M %p"),
    "dots": dates("%d.%m.%Y %H:%M:%S"),
    "month names": dates("%d-%b-%Y %H:%M"),
    "year first with slashes": dates("%Y/%m/%d %H:%M"),
    "time zone": dates("%Y-%m-%dT%H:%M:00+01:00"),
}


@pytest.mark.parametrize("respell", SPELLINGS.values(), ids=SPELLINGS)
def test_a_file_as_people_save_it(tmp_path, respell):
    check(load(tmp_path, respell(EVENTS), respell(STAYS)))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_spreadsheets_encodings(tmp_path, encoding):
    check(load(tmp_path, encoding=encoding))


def test_dataframes_parquet_and_excel_give_the_same_and_are_left_unchanged(tmp_path):
    events, stays = frames()
    check(vs.load(events, stays.set_index("stay")))
    check(vs.load([events.convert_dtypes(), stays.convert_dtypes(dtype_backend="pyarrow")]))
    pd.testing.assert_frame_equal(events, frames()[0])
    events.to_parquet(tmp_path / "a.parquet")
    stays.to_parquet(tmp_path / "b.parquet")
    check(vs.load(tmp_path / "a.parquet", outcomes=tmp_path / "b.parquet"))
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"Read me": ["first"]}).to_excel(book, sheet_name="About")
        events.to_excel(book, sheet_name="Values", startrow=2, startcol=1)
        stays.to_excel(book, sheet_name="Stays", index=False)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    check(vs.load(tmp_path / "book.xlsx"))
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_odd_values_are_counted(tmp_path):
    counts = load(tmp_path).audit.table.set_index(["reason", "measurement"])["count"]
    assert counts["beyond a limit, and taken as the limit", "troponin"] == 1
    assert counts["text that is not a number", "K"] == counts["converted from umol/L", "creatinine"] == 1


@pytest.mark.parametrize(
    ("heading", "times"),
    [("hours", "1.5 2"), ("Time (min)", "90 120"), ("hours", "01:30 02:00"), ("time", "1.5 2")],
)
def test_a_wide_table_with_elapsed_time_and_its_own_outcome(tmp_path, heading, times):
    first, second = times.split()
    text = (
        f"ID,{heading},Heart rate,glucose [mmol/l],NGAL,AKI\nA,{first},80,,150,yes\nA,{second},n/a,5,,yes\n"
    )
    cohort = load(tmp_path, text, stays="")
    assert cohort.events.to_numpy().tolist() == [
        ["A", 1.5, "HR", 80],
        ["A", 1.5, "NGAL", 150],
        ["A", 2, "glucose", 90.08],
    ]
    assert cohort.outcomes == ["AKI"] and cohort.outcome("aki").to_dict() == {"A": 1}
    assert cohort.hourly("ngal", hours=2).loc["A", 1] == 150
    assert vs.load(tmp_path).fingerprint == cohort.fingerprint


def test_dates_and_clock_times_in_two_columns(tmp_path):
    check(load(tmp_path, re.sub(ISO, r"\1-\2-\3,\4", EVENTS).replace("time", "date,time")))


def test_the_clock_change_does_not_add_an_hour(tmp_path):
    cohort = load(tmp_path, "stay,time,HR\n1,2024-03-31T01:00+01:00,70\n1,2024-03-31T04:00+02:00,80\n", "")
    assert list(cohort.events["hours"]) == [0, 2]


def test_without_discharge_times_a_stay_that_falls_silent_is_not_complete():
    hours = {1: range(0, 48, 4), 2: range(0, 21, 4)}
    events = pd.DataFrame(
        [(stay, hour, 80) for stay in hours for hour in hours[stay]], columns=["stay", "hours", "HR"]
    )
    assert list(vs.load(events).complete()) == [True, False]
    assert list(vs.load(events, mapping={"stays_last": 48}).complete()) == [True, True]
    assert list(vs.load(events.query("hours != 4").replace(44, 50)).stays["hours"]) == [50, 20]


def test_a_stay_without_an_outcome_is_kept_and_leading_zeros_match(tmp_path):
    cohort = load(tmp_path, "stay,hours,HR\n007,1,80\n008,1,90\n", "stay,hours,died\n7,60,1\n9,70,0\n")
    assert cohort.outcome().to_dict() == {7: 1, 9: 0} and list(cohort.stays["hours"]) == [60, 1, 70]


def test_the_example_and_its_mapping():
    cohort = vs.load(Path(__file__).parents[2] / "examples" / "own-tables" / "mapping.toml")
    assert cohort.measurements == ["BUN", "creatinine", "TEMP", "GCS", "HR", "MAP", "BUN/creatinine", "CRP"]
    assert cohort.outcomes == ["died", "Dialysis"] and cohort.catalogue.loc["CRP", "unit"] == "mg/L"
    assert cohort.hourly("creatinine", fill=True).loc["E101", 48] == 0.5


def wide(name, values):
    return f"stay;hours;{name}\n" + "".join(f"1;{hour};{value}\n" for hour, value in enumerate(values))


AMBIGUOUS = {"events": "stay,time,HR\n7,01/02/2024 10:00,80\n7,02/02/2024 10:00,90\n", "stays": ""}
REFUSED = {
    "events.csv, line 2: the dates are ambiguous": AMBIGUOUS,
    "events.csv, line 5: 'time' is not a date": {"events": EVENTS.replace("03-14 01", "14-03 01")},
    "events.csv: there is no value column": {"events": EVENTS.replace("value", "amount")},
    "events.csv: there is no time column": {"events": EVENTS.replace("time", "when")},
    "stays.csv has no header with a stay column": {"stays": STAYS.replace("stay,patient", "a,b")},
    "stays.csv, line 4: 'died' conflicts with stays.csv, line 2": {"stays": STAYS + "7,1,,,yes,,\n"},
    "stays.csv, line 2: 'died' is not yes or no": {"stays": STAYS.replace("no,", "2,")},
    "stays.csv: none of its stay ids": {"stays": STAYS.replace("\n7", "\n17").replace("\n8", "\n18")},
    "events.csv, line 3: there are more cells": {"events": EVENTS.replace("132.6", "132,6")},
    "time zone": {"events": SPELLINGS["time zone"](EVENTS)},
    "has the unit 'mg/mL'": {"events": EVENTS.replace("µmol/L", "mg/mL")},
    "'creatinine' is evidently not in mg/dL: umol/L": {"events": EVENTS.replace("µmol/L", "")},
    "'creatinine' is evidently not in mg/dL": {"events": EVENTS.replace("µmol/L", "mg/dL")},
    "not all in mg/dL": {"events": wide("creatinine", [1] * 20 + [80, 90, 100]), "stays": ""},
    "'lactate' is evidently not in mmol/L": {"events": wide("lactate", [12, 15, 18, 20, 30]), "stays": ""},
    "'FiO2' is evidently not in fraction: %": {"events": wide("FiO2", [40, 50]), "stays": ""},
    "most of its values lie outside": {"events": wide("HR", [900] * 5), "stays": ""},
    "line 3: a number in 'urine' is ambiguous": {"events": wide("urine", [80, "1,200"]), "stays": ""},
    "may be the time of day": {"events": "stay,time,HR\n1,23:00,80\n1,01:00,70\n", "stays": ""},
    "line 2: the dates are ambiguous": {"events": "stay,time,HR\n1,24-01-13 10:00,80\n", "stays": ""},
    "stays.csv: there is no died column": {"stays": "stay,age\n7,60\n", "mapping": 'outcomes = "stays.csv"'},
    "evidently not hours": {"events": "stay,time,HR\n1,2880,80\n", "stays": ""},
    "scientific notation": {"events": "stay,hours,HR\n1.23457E+11,1,80\n", "stays": ""},
    "two columns called": {"events": "stay,hours,HR,hr\n1,1,80,90\n", "stays": ""},
    "Did you mean dates": {"mapping": 'date = "day-first"'},
    "No table has the column 'Fall'": {"mapping": '[columns]\nstay = "Fall"'},
    "Cannot read mapping.toml": {"mapping": "dates = day-first"},
    "columns in mapping.toml must be a": {"mapping": "columns = 3"},
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_read_safely_is_refused_with_its_cause(tmp_path, message):
    with pytest.raises(vs.VitalscapeError, match=re.escape(message)) as caught:
        load(tmp_path, **REFUSED[message])
    assert "132" not in str(caught.value)


@pytest.mark.parametrize(("order", "hours"), [("day-first", 24), ("month-first", 31 * 24)])
def test_the_mapping_settles_ambiguous_dates(tmp_path, order, hours):
    assert load(tmp_path, **AMBIGUOUS, mapping=f'dates = "{order}"').events["hours"].max() == hours


def test_a_stray_value_is_dropped_and_does_not_stop_the_load(tmp_path):
    cohort = load(tmp_path, wide("creatinine", [1.1] * 9 + [90]), "")
    assert len(cohort.events) == 9 and cohort.audit.total("dropped") == 1


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=8), st.sampled_from([",.", ".,", " ,", "'."])
)
def test_numbers_survive_any_grouping_and_decimal_mark(cents, marks):
    cells = [f"{amount / 100:,.2f}".translate(str.maketrans(",.", marks)) for amount in cents]
    cells.append(f"1{marks[0]}234")
    cohort = vs.load(pd.DataFrame({"stay": 1, "hours": range(len(cells)), "X": cells}))
    assert list(cohort.events["value"]) == pytest.approx(
        [amount / 100 for amount in cents] + [1234], rel=1e-14
    )


@pytest.mark.parametrize("name", ["<script>alert(1)</script>", "x'); DROP TABLE events; --", "=SUM(A1:A9)"])
def test_a_name_that_looks_like_code_stays_a_name(tmp_path, name):
    file = tmp_path / (name.replace("/", "").replace(":", "") + ".csv")
    pd.DataFrame({"stay": [1], "hours": 1, name: 5.5}).to_csv(file, index=False)
    assert vs.load(file).measurements == vs.load(file).measurements == [name]


def test_a_project_folder_can_hold_the_tables_themselves(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("VITALSCAPE_DATA_DIR")
    Path("catalogue.csv").write_text("name,unit\nCRP,mg/L\n")
    numbered = "".join(f"{number or 'id'},{line}\n" for number, line in enumerate(EVENTS.splitlines()))
    check(load(tmp_path, numbered))
    check(vs.load("."))


def test_sex_as_a_number_is_not_guessed():
    events = pd.DataFrame({"stay": [1, 2], "hours": [1.0, 2.0], "HR": [80, 90]})
    stays = pd.DataFrame({"stay": [1, 2], "died": [0, 1], "sex": [0, 1]})
    with pytest.raises(vs.VitalscapeError, match="either could mean female"):
        vs.load(events, stays)
    assert set(vs.load(events, stays, mapping={"ignore": ["sex"]}).stays["sex"]) == {"unknown"}


def test_an_accent_is_the_same_as_one_character_or_as_two():
    names = ["prot\u00e9ine", "prote\u0301ine"]
    events = pd.DataFrame({"stay": [1, 1, 2], "hours": [1, 2, 1], "measurement": [*names, names[1]]})
    cohort = vs.load(events.assign(value=[3.0, 4, 5]))
    assert cohort.measurements == names[:1] and len(cohort.events) == 3
