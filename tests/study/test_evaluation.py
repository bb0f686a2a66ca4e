import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import vitalscape as vs
from vitalscape import VitalscapeError
from vitalscape.study.evaluation.evaluation import Evaluation, choose_threshold
from vitalscape.study.evaluation.metrics import Estimate


@pytest.fixture(scope="module")
def known():
    """Outcomes drawn from known log odds."""
    rng = np.random.default_rng(0)
    odds = rng.normal(-1.5, 1.5, 4000)
    y = rng.random(4000) < expit(odds)
    return Evaluation(y, np.arange(4000), resamples=300), odds, expit(odds)


def test_measures_and_net_benefit_worked_by_hand():
    evaluation = Evaluation([1, 1, 1, 0, 0, 0, 0, 0], range(8))
    risk = [0.9, 0.6, 0.5, 0.8, 0.7, 0.3, 0.2, 0.1]
    assert evaluation.confusion(risk).tolist() == [2, 1, 2, 3]
    assert evaluation.measures(risk).tolist()[::3] == [2 / 3, 3 / 5, 2 / 4, 3 / 4]
    benefit = evaluation.net_benefit(risk, [0.25]).iloc[0]
    assert benefit.tolist() == pytest.approx([(3 - 3 / 3) / 8, (3 - 5 / 3) / 8])


def test_the_threshold_is_midway_through_the_best_range():
    assert choose_threshold([0, 0, 1, 1], [0.1, 0.2, 0.4, 0.9]) == 0.3


@pytest.mark.parametrize("stretch", [0.5, 1, 2])
def test_the_slope_sees_stretched_risks(known, stretch):
    evaluation, odds, _ = known
    row = evaluation.calibration(expit(stretch * odds))
    found = {name: Estimate.at(row, name) for name in row.index[::3]}
    assert found["slope"].covers(1 / stretch)
    assert found["slope"].covers(1) == found["observed / expected"].covers(1) == (stretch == 1)
    assert found["brier"].value == pytest.approx(
        metrics.brier_score_loss(evaluation.event, expit(stretch * odds))
    )


def test_the_slopes_interval_equals_that_of_refitting_each_resample(known):
    y, odds = known[0].event[:500], known[1][:500]
    evaluation = Evaluation(y, np.arange(500), resamples=60)
    weights = np.array([evaluation.bootstrap.total(row) for row in np.eye(500)]).T
    slopes = [LogisticRegression(alpha=1e-9).fit(odds[:, None], y, each).coef_.item() for each in weights]
    expected = [slopes[0], *np.percentile(slopes[1:], [2.5, 97.5])]
    assert Estimate.at(evaluation.calibration(expit(odds)), "slope") == pytest.approx(expected, abs=0.04)


def test_a_score_with_gaps_is_compared_on_the_rows_that_have_it(known):
    evaluation, odds, risk = known
    y, has = evaluation.event, np.arange(4000) % 2 == 0
    points = np.where(has, odds.round(), np.nan)
    found = evaluation.compare(pd.DataFrame({"ours": risk, "points": points, "absent": np.nan}))
    assert list(found.index) == ["ours", "points"]
    lead = metrics.roc_auc_score(y[has], risk[has]) - metrics.roc_auc_score(y[has], points[has])
    assert found["lead"]["points"] == pytest.approx(lead)
    assert found["brier"].isna().tolist() == [False, True]


def test_exact_curves_lie_on_scikit_learns(known):
    evaluation, _, risk = known
    false, true, _ = metrics.roc_curve(evaluation.event, risk, drop_intermediate=False)
    precision, recall, _ = metrics.precision_recall_curve(evaluation.event, risk)
    with vs.exact_counts():
        curves, benefit = evaluation.curves(risk), evaluation.net_benefit(risk)
    assert len(curves) == 100
    for point in curves.itertuples():
        assert np.hypot(false - point.false_positive_rate, true - point.sensitivity).min() < 1e-12
        assert np.hypot(precision - point.precision, recall - point.sensitivity).min() < 1e-12
    exact = evaluation.net_benefit(risk, benefit.index)
    assert benefit.to_numpy() == pytest.approx(exact.to_numpy(), abs=0.002)


@settings(max_examples=10)
@given(size=st.integers(150, 900), seed=st.integers(0, 1000))
def test_figures_step_by_groups_and_stay_near_the_truth(size, seed):
    rng = np.random.default_rng(seed)
    risk = expit(rng.normal(-0.7, 1.2, size))
    y = rng.random(size) < risk
    evaluation, events = Evaluation(y, range(size), resamples=10), round(y.sum() + 0.1, -1)
    curves = evaluation.curves(risk)
    assert np.diff(curves["sensitivity"], prepend=0).min() * events >= 11
    assert curves["sensitivity"].to_numpy() == pytest.approx(
        [(risk[y] > t).mean() for t in curves.index], abs=7 / events
    )
    cuts = [0, *evaluation.histogram(risk, y)["end"]]
    assert np.histogram(risk[y], cuts)[0].min() >= 11
    assert len(evaluation.reliability(risk)) <= y.sum() // 11


def test_one_more_patient_leaves_the_drawn_rates_as_they_were(known):
    y, risk = known[0].event[:303], known[2][:303]
    assert 0 < y.sum() % 10 < 4 or 5 <= y.sum() % 10 < 9  # so that the rounded total stays
    before = Evaluation(y, range(303)).curves(risk)
    after = Evaluation(np.append(y, True), range(304)).curves(np.append(risk, 0.99))
    assert before["sensitivity"].tolist() == after["sensitivity"].tolist()


def test_the_gain_in_net_benefit_is_over_the_better_plain_policy(known):
    evaluation, _, risk = known
    benefit, gain = evaluation.net_benefit(risk, [0.05, 0.5]), evaluation.net_gain(risk, [0.05, 0.5])
    assert gain["gain"].tolist() == pytest.approx((benefit["model"] - benefit["everyone"].clip(0)).tolist())
    assert (evaluation.net_gain(np.roll(risk, 1), [0.1, 0.3])["gain_high"] < 0).all()


def test_no_bin_or_group_has_fewer_than_eleven_patients(known):
    y, risk, patients = known[0].event[:600], known[2][:600], np.arange(600) // 3
    evaluation = Evaluation(y, patients, resamples=50)
    bins = evaluation.histogram(risk, y)
    edges = [0, *bins["end"]]
    assert bins["density"] @ np.diff(edges) == pytest.approx(1)
    assert pd.Series(patients[y]).groupby(np.digitize(risk[y], edges)).nunique().min() >= 11
    assert evaluation.histogram(risk, patients < 10).empty
    bins = evaluation.reliability(risk)
    assert 2 < len(bins) <= 10
    assert bins["predicted"].between(bins["observed_low"], bins["observed_high"]).mean() > 0.8
    facts = pd.DataFrame(
        {"age": np.where(patients < 100, 49.9, 80), "unit": np.where(patients < 10, "rare", "big")}
    )
    groups = evaluation.by_group(risk, facts, 0.2)
    assert groups["patients"].to_dict() == {"age: under 50": 100, "age: 80 or over": 100, "unit: big": 190}
    assert groups["auroc"]["age: under 50"] == pytest.approx(metrics.roc_auc_score(y[:300], risk[:300]))


@pytest.mark.parametrize("risk", [[0.1, np.nan], [0.1, 2]])
def test_what_is_no_probability_is_refused(risk):
    with pytest.raises(VitalscapeError, match="probability"):
        Evaluation([0, 1], [1, 2]).measures(risk)


@pytest.fixture(scope="module")
def labelled(known):
    """The same rows as Series, under ids that are in no order."""
    index = pd.Index(np.random.default_rng(1).permutation(4000)[:400] + 900_000, name="stay")
    return pd.Series(known[0].event[:400], index), pd.Series(known[2][:400], index, name="ours")


@settings(max_examples=5)
@given(seed=st.integers(0, 1000))
def test_the_order_of_a_series_changes_no_result(labelled, seed):
    y, risk = labelled
    patients, facts = y.index.to_series() // 2, pd.DataFrame({"age": y.index % 90}, y.index)
    plain = Evaluation(y[:300].to_numpy(), patients[:300].to_numpy(), resamples=5)
    mixed = Evaluation(y[:300], patients.sample(frac=1, random_state=seed), resamples=5)
    shuffled = risk.sample(frac=1, random_state=seed + 1)
    assert mixed.compare(shuffled).loc["ours"].equals(plain.compare(risk.to_numpy()[:300]).loc["risk"])
    groups = mixed.by_group(shuffled, facts.sort_index(), 0.2)
    assert len(groups) > 0
    assert groups.equals(plain.by_group(risk.to_numpy()[:300], facts[:300].reset_index(), 0.2))


def test_facts_of_a_stay_are_matched_to_each_of_its_hours():
    y = pd.Series([0, 1, 0, 1], pd.MultiIndex.from_product([[7, 3], [1, 2]], names=["stay", "hour"]))
    patients = pd.Series(["b", "a"], pd.Index([3, 7], name="stay"))
    assert Evaluation(y, patients).patients.tolist() == ["a", "a", "b", "b"]


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda y, risk: Evaluation(y, y.index).compare(risk.reset_index(drop=True)), "index"),
        (lambda y, risk: Evaluation(y, y.index).compare(risk[:-1]), "index"),
        (lambda y, risk: Evaluation(y, y.index).compare(pd.concat([risk, risk])), "index"),
        (lambda y, risk: Evaluation(y.to_numpy(), y.index).compare(risk.sort_values()), "out of order"),
        (lambda y, risk: Evaluation(y, y.index).measures(risk.to_numpy()[1:]), "shape"),
        (lambda y, risk: Evaluation(y, y.index).measures(risk, threshold=20), "20% as 0.2"),
        (lambda y, risk: Evaluation(y, y.index).net_benefit(risk, [0.1, 20]), "20% as 0.2"),
        (lambda y, risk: Evaluation(y, y.index).calibration(risk.to_frame()), "one column"),
        (lambda y, risk: Evaluation(y, y.index).compare(risk.map("{:.0%}".format)), "numbers"),
        (lambda y, risk: Evaluation(y.mask(risk > 0.5), y.index), "none missing"),
        (lambda y, risk: Evaluation(y, risk.mask(risk > 0.5)), "none missing"),
        (lambda y, risk: vs.plot_roc(y, risk), "vs.Evaluation"),
        (lambda y, risk: vs.plot_models(risk), "compare"),
    ],
)
def test_a_mistake_is_named_without_any_id(labelled, mistake, words):
    with pytest.raises(VitalscapeError, match=words) as error:
        mistake(*labelled)
    assert "90" not in str(error.value)


def test_results_are_plain_numbers_and_the_display_holds_no_row(labelled):
    y, risk = labelled
    evaluation = Evaluation(y, y.index, resamples=20)
    assert repr(evaluation) == "<Evaluation: 400 rows of 400 patients>"
    for method in ("compare", "confusion", "measures", "alerts", "calibration", "reliability", "curves"):
        assert getattr(evaluation, method)(risk).to_numpy().dtype.kind in "if"


def test_the_metrics_import_no_model():
    code = "import sys, vitalscape.study.evaluation.metrics; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sklearn", "vitalscape.study.risk", "vitalscape.study.protocols"} & set(loaded)


@pytest.mark.parametrize("caught", [0, 1, 7, 14])
def test_a_share_of_independent_rows_has_wilsons_interval(caught):
    y, risk = np.arange(40) < 14, np.arange(40) < caught
    expected = binomtest(caught, 14).proportion_ci(method="wilson")
    found = Estimate.at(Evaluation(y, range(40), resamples=10).measures(risk), "sensitivity")
    assert found == pytest.approx((caught / 14, *expected), abs=1e-6)


def test_repeating_each_patients_row_does_not_narrow_a_share(known):
    y, risk = known[0].event[:500], known[2][:500]
    once = Evaluation(y, range(500)).measures(risk, 0.2)
    often = Evaluation(y.repeat(9), np.arange(500).repeat(9)).measures(risk.repeat(9), 0.2)
    assert often.to_numpy() == pytest.approx(once.to_numpy(), abs=0.005)


def test_a_folds_threshold_is_chosen_without_it(labelled):
    y, risk = labelled
    evaluation, folds = Evaluation(y, y.index, resamples=10), y.index.to_series() % 3
    own = evaluation.cross_thresholds(risk, folds.sort_index())
    for fold in range(3):
        assert set(own[folds == fold]) == {choose_threshold(y[folds != fold], risk[folds != fold])}
    alerts = evaluation.alerts(risk, [0.5, own.sort_values()])
    assert alerts["true positive"].tolist() == [(y & (risk > 0.5)).sum(), (y & (risk > own)).sum()]
