import pandas as pd
import pytest

import vitalscape as vs

START = pd.Timestamp("2020-03-01 12:00")


def write(folder, rows):
    table = pd.DataFrame(rows, columns=["subject_id", "time", "code", "numeric_value"])
    table["time"] = START + pd.to_timedelta(table["time"].astype(float), unit="h")
    (folder / "data" / "train").mkdir(parents=True)
    table.astype({"numeric_value": "float32"}).to_parquet(folder / "data" / "train" / "0.parquet")
    return folder


def stay(subject, start, end, went="HOME"):
    times = {"ICU_ADMISSION//MICU": start, "ICU_DISCHARGE//MICU": end, f"HOSPITAL_DISCHARGE//{went}": end + 2}
    return [(subject, time, code, None) for code, time in times.items()]


def test_stays_deaths_and_mimic_codes_by_hand(tmp_path):
    rows = [
        (1, None, "GENDER//F", None),
        (1, -24 * 366 * 50, "MEDS_BIRTH", None),
        (1, 250, "MEDS_DEATH", None),
    ]
    rows += [
        *stay(1, 0, 60),
        *stay(1, 200, 252, "UNK"),
        (1, 201, "LAB//51006//mg/dL", 30),
        (1, 100, "LAB//51006//x", 9),
    ]
    rows += [
        (1, 1, "INFUSION_START//221906", 0.1),
        (1, 2.5, "INFUSION_END//221906", 7),
        (1, 1, "LAB//211//x", 80),
    ]
    rows += [
        *stay(2, 0, 50, "HOSPICE"),
        (2, 36, "MEDS_DEATH", None),
        (2, 1, None, 5),
    ]  # at midnight: only a date
    cohort = vs.load(write(tmp_path, rows))
    assert cohort.stays[["patient", "died", "sex", "hours"]].to_numpy().tolist() == [
        [1, 0, "female", 60],
        [2, 0, "unknown", 50],
        [1, 1, "female", 50],
    ]
    assert cohort.stays["age"][1] == 50
    assert cohort.events.to_numpy().tolist() == [
        [1, 1, "norepinephrine", 0.1],  # exactly, although float32's 0.1 is a little more
        [1, 2, "norepinephrine", 0.1],
        [1, 2.5, "norepinephrine", 0],
        [3, 1, "BUN", 30],
    ]
    assert cohort.audit.total("read") == len(rows)
    assert len(rows) + cohort.audit.total("derived") - cohort.audit.total("dropped") == 4


def test_other_codes_are_mapped_and_held_to_the_rules_on_units(tmp_path):
    write(
        tmp_path, [(1, 0, "IN", None), (1, 70, "OUT", None), (1, 2, "LOINC/'14682-9", 88.4), (1, 3, "X", 4)]
    )
    with pytest.raises(vs.VitalscapeError, match="no code ICU_ADMISSION"):
        vs.load(tmp_path)
    mapping = '[codes]\nadmitted = "IN"\ndischarged = "OUT"\n'
    mapping += '[measurements]\n"LOINC/\'14682-9" = "creatinine"\nX = "CRP"\n'
    (tmp_path / "mapping.toml").write_text(mapping)
    with pytest.raises(vs.VitalscapeError, match="umol/L would fit"):
        vs.load(tmp_path)
    (tmp_path / "mapping.toml").write_text(mapping + '[units]\ncreatinine = "umol/L"')
    assert vs.load(tmp_path).events.to_numpy().tolist() == [[1, 2, "creatinine", 1], [1, 3, "CRP", 4]]


def test_a_cut_off_shard_is_named(tmp_path):
    shard = write(tmp_path, stay(1, 0, 60)) / "data" / "train" / "0.parquet"
    shard.write_bytes(shard.read_bytes()[:-20])
    with pytest.raises(vs.VitalscapeError, match="0.parquet is cut off"):
        vs.load(tmp_path)
