from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

import vitalscape as vs
from vitalscape.report.wording import validation as say
from vitalscape.study.evaluation import sites
from vitalscape.study.evaluation.calibration import calibration_line, recalibrated


@pytest.fixture(scope="module")
def home():
    return vs.load("simulated", size=400, seed=1)


@pytest.fixture(scope="module")
def model(home):
    return vs.RiskModel(members=10, workers=1, measurements=["GCS", "BUN", "HR", "lactate"]).fit(home)


@pytest.fixture(scope="module")
def away():
    return vs.load("simulated", size=1200, seed=2)


def with_outcomes(cohort, risk):
    """The cohort with deaths drawn from the given risks."""
    died = (np.random.default_rng(0).random(len(risk)) < risk).astype(float)
    return replace(cohort, stays=cohort.stays.assign(died=died))


def joined(first, second):
    """One cohort of both, with the second's stays and patients renumbered."""
    stays = second.stays.assign(patient=second.stays["patient"] + 10**6).rename(lambda stay: stay + 10**6)
    events = second.events.assign(stay=second.events["stay"] + 10**6)
    return replace(first, stays=pd.concat([first.stays, stays]), events=pd.concat([first.events, events]))


def test_training_stays_among_strangers_are_left_out_and_change_nothing(home, model, away, tmp_path):
    model.save(tmp_path / "model.npz")
    mixed = joined(away, home.in_units({"glucose": "mmol/L", "BUN": "mmol/L"}).in_standard_units())
    found, clean = vs.Validation(tmp_path / "model.npz", mixed), vs.Validation(model, away)
    assert found.flow["stays"]["also in the training source"] == home.complete(48).sum()
    assert clean.flow["stays"]["also in the training source"] == 0
    assert found.flow["stays"].iloc[1:].sum() == found.flow["stays"]["all"] == 1600
    pd.testing.assert_series_equal(found.risk, clean.risk)
    assert "not independent" in " ".join(say.cautions(found))
    assert found.compare()["auroc"].item() == pytest.approx(roc_auc_score(clean.y, clean.risk))


def test_a_copy_of_the_training_source_is_no_other_hospital(home, model):
    copy = vs.Validation(model, replace(home, name="Elsewhere"))
    assert not copy.enough
    assert "repeats the stays" in say.too_few(copy)["headline"]
    with pytest.raises(vs.VitalscapeError, match="training source"):
        copy.compare()


def test_a_model_from_another_project_is_unchecked_until_its_source_is_given(
    home, model, tmp_path, monkeypatch
):
    model.save(tmp_path / "model.npz")
    monkeypatch.setenv("VITALSCAPE_DATA_DIR", str(tmp_path / "another project"))
    blind = vs.Validation(tmp_path / "model.npz", home)
    assert not blind.checked
    assert "could not be checked" in " ".join(say.cautions(blind))
    assert len(vs.Validation(tmp_path / "model.npz", home, training=home).y) == 0


def test_a_model_of_format_1_is_validated_without_its_case_mix(away):
    found = vs.Validation(Path(__file__).parents[1] / "stored" / "risk-model-1.npz", away.subset("age > 70"))
    mix = found.case_mix()
    assert not found.checked
    assert mix["training mean"].isna().all()
    assert mix["here mean"]["age"] > 70


def test_the_case_mix_shows_what_differs_and_what_is_absent(home, model, away):
    older = replace(away, events=away.events[away.events["measurement"] != "lactate"]).subset("age > 65")
    found = vs.Validation(model, older)
    mix, ages = found.case_mix(), [each.stays["age"][each.complete(48)] for each in (older, home)]
    expected = (ages[0].mean() - ages[1].mean()) / np.sqrt((ages[0].var() + ages[1].var()) / 2)
    assert mix["difference"]["age"] == pytest.approx(expected, abs=0.02)
    assert mix["difference"].abs().idxmax() == "age"
    assert found.absent == ["lactate"]
    assert mix["here known"]["lactate"] == 0


@pytest.mark.parametrize(("line", "update"), [((-1, 1), "intercept"), ((-0.5, 0.4), "slope")])
def test_recalibration_finds_a_planted_line(model, away, line, update):
    cohort = with_outcomes(away, expit(line[0] + line[1] * logit(model.predict(away))))
    found = vs.Validation(model, cohort)
    table = found.recalibration()
    assert found.choose_update() == update
    row = table.iloc[1 if update == "intercept" else 2]
    assert row[["line intercept", "line slope"]].tolist() == pytest.approx(line, abs=0.2)
    assert row["gain_low"] > 0
    assert table["log loss"].tolist() == pytest.approx(
        [log_loss(found.y, risk) for _, risk in found.risks.items()]
    )
    local = found.recalibrate().predict(found.cohort)
    assert local.sum() == pytest.approx(found.y.sum())
    assert row["log loss"] > log_loss(found.y, local)  # the figure shown is not that of the fit to all


def test_the_line_equals_independent_fits():
    rng = np.random.default_rng(0)
    risk = expit(rng.normal(-2, 2, 500))
    y = rng.random(500) < risk**1.5
    peer = LogisticRegression(alpha=1e-12, tol=1e-10).fit(logit(risk)[:, None], y)
    assert calibration_line(y, risk) == pytest.approx([peer.intercept_[0], peer.coef_[0, 0]], abs=1e-4)
    assert recalibrated(risk, calibration_line(y, risk, slope=False)).sum() == pytest.approx(y.sum())


def test_pooling_equal_sites_has_a_closed_form():
    values = np.array([0.1, 0.9, 0.4, -0.3, 0.6])
    assert sites.pooled(values, np.full(5, 0.05)) == pytest.approx(
        (values.mean(), stats.sem(values), values.var(ddof=1) - 0.05)
    )
    assert sites.pooled(values, np.full(5, 5.0)) == pytest.approx((values.mean(), 1, 0))


def test_the_range_for_a_further_site_matches_the_planted_spread():
    rng = np.random.default_rng(0)
    site = pd.Series(np.append(np.arange(30).repeat(600), np.arange(100, 130).repeat(10)))
    risk = pd.Series(expit(rng.normal(-2.5, 0.7, len(site))))
    factors = np.exp(0.35 * stats.norm.ppf((site % 100 + 0.5) / 30))
    y = pd.Series(rng.random(len(site)) < risk * factors)
    each = sites.by_site(vs.Evaluation(y, y.index, resamples=200), risk, site)
    assert each.index.tolist() == [*map(str, range(30)), "smaller sites together"]
    assert each["patients"].iloc[-1] == 300
    assert each["observed / expected"]["3"] == pytest.approx(y[site == 3].sum() / risk[site == 3].sum())
    ratio = sites.spread(each).loc["Observed / expected"]
    assert np.log(ratio[["further_low", "further_high"]]).tolist() == pytest.approx([-0.72, 0.72], abs=0.12)
    assert ratio["typical_low"] < 1 < ratio["typical_high"]
    assert sites.spread(each[:2]).empty
