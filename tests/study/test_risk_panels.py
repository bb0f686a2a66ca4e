"""A model to keep: panels, units, recalibration, cross-validation and the file."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

import vitalscape as vs
from vitalscape.cli import main
from vitalscape.cohort import prepared
from vitalscape.cohort.catalogue import including
from vitalscape.cohort.cohort import Cohort
from vitalscape.study.evaluation.metrics import auc
from vitalscape.study.panels import fit_panel

pytestmark = pytest.mark.xdist_group("risk")
STORED = Path(__file__).parents[1] / "stored"
SETTINGS = {"measurements": ["gcs", "BUN"], "base": ["age", "sex"], "members": 10, "workers": 1}


def few_measurements(size, seed):
    cohort = vs.load("simulated", size=size, seed=seed)
    return replace(cohort, events=cohort.events[cohort.events["measurement"].isin(["GCS", "BUN", "HR"])])


@pytest.fixture(scope="module")
def home():
    return few_measurements(1200, 1)


@pytest.fixture(scope="module")
def away():
    return few_measurements(800, 2)


@pytest.fixture(scope="module", params=["1-2", None])
def panel(request, home):
    return vs.RiskModel(window=request.param, **SETTINGS).fit(home)


def with_crp(cohort, unit, factor=1, name="CRP"):
    """The cohort with its BUN, times `factor`, as a measurement that the catalogue does not know."""
    events = cohort.events[cohort.events["measurement"] == "BUN"]
    catalogue = including(cohort.catalogue, [name])
    catalogue.loc[name, "unit"] = unit
    return replace(
        cohort, events=events.assign(measurement=name, value=events["value"] * factor), catalogue=catalogue
    )


def test_a_panel_reads_only_what_was_named_and_is_calibrated(panel, away):
    risk = panel.predict(away).dropna()
    died = away.stays["died"][risk.index]
    assert auc(died, risk) > 0.75
    assert risk.mean() == pytest.approx(died.mean(), abs=0.03)
    events = away.events[away.events["measurement"] != "HR"]
    assert (
        panel.predict(replace(away, events=events, stays=away.stays.assign(unit="x"))).dropna().equals(risk)
    )
    assert "BUN, GCS, age, sex" in repr(panel)
    with pytest.warns(UserWarning, match="No scored stay has age"):
        panel.predict(replace(away, stays=away.stays.drop(columns="age")))


def test_with_a_window_it_is_the_surveys_model(home, away):
    ours = vs.RiskModel(window="1-2", **SETTINGS).fit(home).predict(away).dropna()
    theirs, _ = fit_panel(home, ["GCS", "BUN"], "1-2", ["age", "sex"])
    mean = theirs.risks(theirs.values(away).loc[ours.index]).mean(axis=1)
    assert np.corrcoef(logit(ours), logit(mean))[0, 1] == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize("slope", [False, True])
def test_recalibration_is_the_most_likely_line_and_leaves_the_model_alone(panel, away, slope):
    stays = away.stays.assign(died=away.stays["died"].where(np.arange(800) % 2 == 0, 0))
    healthier, before = replace(away, stays=stays, name="Elsewhere"), panel.predict(away).dropna()
    local = panel.recalibrate(healthier, slope=slope)
    after, died = local.predict(away).dropna(), stays["died"][before.index]
    assert after.mean() == pytest.approx(died.mean(), abs=1e-5)
    x = logit(before.to_numpy())[:, None]
    expected = LogisticRegression(alpha=1e-9, tol=1e-9).fit(x, died).coef_.item() if slope else 1
    assert np.polyfit(x[:, 0], logit(after), 1)[0] == pytest.approx(expected, abs=1e-3)
    assert (local.recalibrated_on, panel.recalibrated_on, local.training) == ("Elsewhere", "", panel.training)
    assert panel.predict(away).dropna().equals(before)


def test_other_units_are_converted_or_refused(home, away):
    model = vs.RiskModel(measurements="CRP", window=1).fit(with_crp(home, "mg/L"))
    expected = model.predict(with_crp(away, "mg/L"))
    for unit, factor, name in [("mg/dL", 0.1, "CRP"), ("µg/mL", 1, "crp"), ("g/l", 1e-3, "CRP")]:
        np.testing.assert_allclose(model.predict(with_crp(away, unit, factor, name)), expected, atol=1e-4)
    for unit, cause in {"nmol/L": "mg/L, and it is given in nmol/L", "": "does not state its unit"}.items():
        with pytest.raises(vs.VitalscapeError, match=cause):
            model.predict(with_crp(away, unit))


def test_a_catalogued_measurement_is_converted_by_its_factor(panel, away):
    np.testing.assert_allclose(
        panel.predict(away.in_units({"BUN": "mmol/L"})), panel.predict(away), atol=1e-4
    )


def test_line_and_cuff_pressures_are_pooled_in_one_unit():
    cohort = vs.load("simulated", size=300)
    model = vs.RiskModel(measurements="SBP", members=10).fit(cohort.in_units({"NISBP": "kPa"}))
    expected = vs.RiskModel(measurements="SBP").training_table(cohort)[0]["SBP", "mean"]
    for units in ({}, {"ASBP": "kPa"}, dict.fromkeys(["SBP", "ASBP", "NISBP"], "kPa")):
        np.testing.assert_allclose(model.inputs(cohort.in_units(units))["SBP", "mean"], expected, rtol=1e-5)


def test_format_1_is_taken_to_have_the_usual_unit_only_if_its_values_fit_that(tmp_path):
    stored = dict(np.load(STORED / "risk-model-1.npz"))
    own = [name == "glucose" for name, _ in json.loads(stored["header"].item())["columns"]]
    stored["knots"][own] /= 18.016
    np.savez(tmp_path / "si.npz", **stored)
    assert vs.RiskModel.load(STORED / "risk-model-1.npz").units["glucose"] == "mg/dL"
    assert vs.RiskModel.load(tmp_path / "si.npz").units["glucose"] == ""


def test_without_any_unit_values_of_another_size_are_refused(home, away):
    model = vs.RiskModel(measurements="CRP", window=1).fit(with_crp(home, ""))
    assert model.predict(with_crp(away, "")).notna().any()
    with pytest.raises(vs.VitalscapeError, match="5 times lower"):
        model.predict(with_crp(away, "", 0.1))
    with pytest.warns(UserWarning, match="does not record the unit"):
        model.predict(with_crp(away, "mg/L"))


def test_the_risk_is_drawn_in_units_and_only_where_there_were_patients(panel, home):
    ax = vs.plot_risk(panel, "GCS", "bun", ax=Figure().subplots())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("GCS (points)", "BUN (mg/dL)")
    table = panel.training_table(home)[0]
    table = table[~home.stays["patient"][table.index].duplicated()]
    level = {name: table[name].filter(regex=r"^mean|hour \d").mean(axis=1) for name in ("GCS", "BUN")}
    edges = [panel.learnt.support.edges[panel.graded.index(name)] for name in level]
    patients = np.histogram2d(*level.values(), edges)[0]
    risk = panel.response("GCS", "BUN", steps=1)["risk"].unstack()
    assert 0 < (patients < 11).sum() < patients.size
    np.testing.assert_array_equal(risk.isna(), patients < 11)
    curve = vs.plot_risk(panel, "GCS", ax=Figure().subplots()).lines[0].get_ydata()
    assert curve[np.isfinite(curve)][0] > 2 * curve[-1]
    with pytest.raises(vs.VitalscapeError, match="Unknown graded input"):
        vs.plot_risk(panel, "HR")


def test_the_case_mix_in_the_file_describes_no_small_group(home):
    stays = home.stays.assign(sex=np.where(np.arange(1200) < 7, "male", "female"))
    stays["age"] = stays["age"].where(np.arange(1200) < 9)
    with vs.exact_counts():
        model = vs.RiskModel(measurements="BUN", window=1).fit(replace(home, stays=stays))
    mix = model.case_mix
    assert mix.loc["age"].drop("unit").isna().all() and np.isnan(mix.loc["male", "mean"])
    assert model.patients % 10 == 0 and not (mix["patients"].dropna() % 10).any()
    means = home.hourly("BUN")[home.complete()].mean(axis=1)
    assert mix.loc["BUN", ["mean", "median"]].tolist() == pytest.approx(
        [means.mean(), means.median()], rel=0.03
    )


@pytest.mark.parametrize("window", ["1", None])
def test_a_folds_outcomes_play_no_part_in_its_risks(home, window):
    model = vs.RiskModel(window=window, **SETTINGS)
    tested = vs.cross_validate(model, home)
    assert tested.fold.groupby(tested.patients).nunique().max() == 1
    assert auc(tested.y, tested.risk) > 0.75
    first = tested.fold.index[tested.fold == 1]
    stays = home.stays.copy()
    stays.loc[first, "died"] = 1 - stays.loc[first, "died"]
    again = vs.cross_validate(model, replace(home, stays=stays), tested.fold)
    assert again.risk[first].equals(tested.risk[first]) and not again.risk.equals(tested.risk)
    assert list(tested.drivers().index[:2]) == list(tested.panels().index[:2]) == ["GCS", "BUN"]


def test_sites_are_held_out_whole_and_named_scores_compared(home):
    site = np.where(home.stays["patient"] % 2, "north", "south")
    cohort = replace(home, stays=home.stays.assign(site=site, apache=home.stays["age"] / 3))
    model = vs.RiskModel(measurements="GCS", window=1)
    tested = vs.cross_validate(model, cohort, "site", scores="APACHE")
    assert tested.fold.astype(str).equals("site " + cohort.stays["site"][tested.y.index])
    assert tested.scores["apache"].equals(cohort.stays["apache"][tested.y.index])
    for name, cause in {"site": "must be a number", "apach": "Did you mean"}.items():
        with pytest.raises(vs.VitalscapeError, match=cause):
            vs.cross_validate(model, cohort, scores=name)


def test_a_saved_model_is_the_same_model(panel, away, tmp_path):
    local = panel.recalibrate(away)
    local.save(tmp_path / "new folder" / "risk.model")
    opened = vs.RiskModel.load(tmp_path / "new folder" / "risk.model")
    assert opened.disagreement(away).equals(local.disagreement(away))
    assert opened.response("BUN").equals(local.response("BUN"))
    pd.testing.assert_frame_equal(opened.case_mix, local.case_mix)
    assert opened.identity == local.identity != panel.identity
    assert repr(opened) == repr(local)


def test_keeping_a_model_replaces_no_other(home, away):
    first, second = (vs.RiskModel(measurements="GCS", window=1).fit(cohort) for cohort in (home, away))
    paths = [model.keep("twice") for model in (first, second, first, second)]
    assert paths[:2] == paths[2:] and paths[0] != paths[1]
    assert [vs.RiskModel.load(path).identity for path in paths[:2]] == [first.identity, second.identity]


def test_the_command_gives_a_panels_risks_and_disagreement(panel, away, tmp_path):
    panel.save(model := tmp_path / "panel.npz")
    prepared.save(away.in_units({"BUN": "mmol/L"}), ward := tmp_path / "ward")
    out = tmp_path / "risks.csv"
    assert main(["predict", str(model), "--data", str(ward), "--out", str(out), "--disagreement"]) == 0
    np.testing.assert_allclose(pd.read_csv(out, index_col="stay"), panel.disagreement(away), atol=1e-4)


def three_stays():
    """Worked out from nothing random, so that stored models must give the same risks for ever."""
    stays = pd.DataFrame({"patient": [1, 2, 3], "age": [45.0, 68, 84], "sex": ["male", "female", "male"]})
    courses = {"GCS": ([15, 11, 6], -0.02), "BUN": ([12, 30, 70], 0.1), "HR": ([72, 95, 118], 0.2)}
    rows = [
        (stay, hour, name, starts[stay] + trend * stay * hour)
        for stay in stays.index
        for hour in np.arange(0.5, 48, 5)
        for name, (starts, trend) in courses.items()
    ]
    events = pd.DataFrame(rows, columns=["stay", "hours", "measurement", "value"])
    return Cohort("Three", stays.assign(hours=60.0, unit="medical"), events, simulated=True)


@pytest.mark.filterwarnings("ignore:No scored stay")
@pytest.mark.parametrize(
    ("name", "risks"),
    [
        ("risk-model-1.npz", [0.0169435351, 0.596462274, 0.946250874]),
        ("risk-model-2.npz", [0.0946992609, 0.242313972, 0.423366522]),
        ("risk-panel-2.npz", [0.0334606057, 0.332919629, 0.839974831]),
    ],
)
def test_stored_models_give_the_risks_that_they_gave_when_written(name, risks, tmp_path):
    model = vs.RiskModel.load(STORED / name)
    assert model.predict(three_stays()).tolist() == pytest.approx(risks, rel=1e-6)
    model.save(tmp_path / name)
    converted = vs.RiskModel.load(tmp_path / name).predict(three_stays().in_units({"BUN": "mmol/L"}))
    assert converted.tolist() == pytest.approx(risks, rel=1e-4)


def test_other_files_are_refused_by_name(panel, tmp_path):
    panel.save(tmp_path / "whole")
    (tmp_path / "cut").write_bytes((tmp_path / "whole").read_bytes()[:2000])
    (tmp_path / "pickle").write_bytes(pickle.dumps({"format": 1}))
    np.savez(tmp_path / "objects.npz", header=np.array([{}]))
    np.savez(tmp_path / "newer.npz", header=json.dumps({"format": ["risk model", 3]}))
    np.savez(tmp_path / "mixed.npz", **dict(np.load(tmp_path / "whole")) | {"weights": np.ones((10, 3))})
    causes = dict.fromkeys(["cut", "pickle", "objects.npz", "mixed.npz"], "not a saved")
    for name, cause in (causes | {"newer.npz": "this release reads", "nothing": "sought in"}).items():
        with pytest.raises(vs.VitalscapeError, match=f"{name}.*{cause}"):
            vs.RiskModel.load(tmp_path / name)
