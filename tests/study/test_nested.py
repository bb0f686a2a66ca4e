"""The careful protocol, against the same sums done with scikit-learn."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import vitalscape as vs
from vitalscape.cohort.cohort import Cohort
from vitalscape.cohort.description import left_out
from vitalscape.fitting import quick
from vitalscape.study import choosing
from vitalscape.study.folds import Folds, whole_groups
from vitalscape.study.panels import fit_panel
from vitalscape.study.protocols import labels

QUIET = {"ledger": ":memory:", "workers": 1}


def made_up(size=600, seed=0, **effects):
    """One reading of each measurement, with these effects on the log odds; age has 0.7. Some are lost."""
    rng = np.random.default_rng(seed)
    values = pd.DataFrame(rng.normal(size=(size, len(effects))), columns=list(effects)).rename_axis("stay")
    age = rng.normal(size=size)
    died = values @ pd.Series(effects) + 0.7 * age + rng.logistic(size=size) > 1.5
    facts = {"age": 60 + 15 * age, "site": np.arange(size) % 5, "ward": rng.choice(list("xyz"), size)}
    stays = pd.DataFrame({"patient": values.index, "died": died.astype(float), "hours": 72.0, **facts})
    values = (5 + 2 * values).mask(rng.random(values.shape) < 0.1)
    events = values.rename_axis(columns="measurement").stack().dropna().rename("value").reset_index()
    return Cohort("made up", stays, events.assign(hours=40.0)), values


@pytest.fixture(scope="module")
def made():
    return made_up(a=0.5, b=0.45, c=0.4, d=0.0)


def by_hand(X, stays):
    """Out-of-fold risks, each site's AUC, and the score on which to choose for it."""
    y, site, risks = stays["died"], stays["site"], {}
    for pair in combinations(range(5), 2):
        peer = LogisticRegression(alpha=1e-9, solver="newton-cholesky", tol=1e-10)
        model = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), peer)
        risk = model.fit(X[~site.isin(pair)], y[~site.isin(pair)]).predict_proba(X)[:, 1]
        risks[pair] = risks[pair[::-1]] = pd.Series(risk, X.index)
    others = {k: [j for j in range(5) if j != k] for k in range(5)}
    risk = pd.concat([sum(risks[k, j][site == k] for j in others[k]) / 4 for k in range(5)]).sort_index()
    tested = [roc_auc_score(y[site == k], risk[site == k]) for k in range(5)]
    choice = [
        np.mean([roc_auc_score(y[site == j], risks[k, j][site == j]) for j in others[k]]) for k in range(5)
    ]
    return risk, np.array(tested), np.array(choice)


def test_aucs_gains_and_the_optimism_of_choosing(made):
    cohort, values = made_up(a=0.3, b=0.3, c=0.3, d=0.3)
    age = cohort.stays[["age"]]
    fits = vs.survey(cohort, base="age", models="logistic", folds="site", **QUIET).set_index("items")
    _, tested, choice = map(
        np.array, zip(*(by_hand(age.join(values[n]), cohort.stays) for n in fits.index), strict=True)
    )
    optimism = tested.mean(axis=1).max() - tested[choice.argmax(axis=0), range(5)].mean()
    assert optimism > 0.003
    np.testing.assert_allclose(fits["validation_auc"], tested.mean(axis=1), atol=3e-4)
    np.testing.assert_allclose(fits["test_auc"], tested.mean(axis=1) - optimism, atol=3e-4)
    np.testing.assert_allclose(
        fits["gain"], fits["test_auc"] - by_hand(age, cohort.stays)[1].mean(), atol=3e-4
    )
    assert list(fits["gain_low"] < fits["gain"]) == list(fits["gain"] < fits["gain_high"]) == [True] * 4


def test_intervals_are_those_of_resampled_patients_widened():
    cohort, values = made_up(1500, a=1.2)
    stays, rng = cohort.stays, np.random.default_rng(0)
    fit = vs.survey(cohort, base="age", models="logistic", folds="site", **QUIET).iloc[0]
    y, risks = (
        stays["died"].to_numpy(),
        [by_hand(X, stays)[0].to_numpy() for X in (values.join(stays["age"]), stays[["age"]])],
    )
    draws = np.array(
        [[roc_auc_score(y[at], risk[at]) for risk in risks] for at in rng.integers(1500, size=(200, 1500))]
    )
    assert fit["test_high"] - fit["test_low"] == pytest.approx(1.35 * 3.92 * draws[:, 0].std(), rel=0.12)
    assert fit["gain_high"] - fit["gain_low"] == pytest.approx(1.35 * 3.92 * np.diff(draws).std(), rel=0.12)


def test_shuffled_outcomes_give_chance_and_noise_gains_nothing():
    chosen, gains = [], []
    for seed in range(60):
        cohort = made_up(400, seed, a=0.0, b=0.0, c=0.0, d=0.0)[0]
        chosen.append(choosing.best(vs.survey(cohort, models="network", hidden=2, **QUIET)))
        gains.append(vs.survey(cohort, "a", base="age", models="network", hidden=2, **QUIET))
    chosen, gains = pd.concat(chosen), pd.concat(gains)
    assert chosen["validation_auc"].mean() > 0.525
    assert chosen["test_auc"].mean() == pytest.approx(0.5, abs=0.015)
    assert ((chosen["test_low"] <= 0.5) & (chosen["test_high"] >= 0.5)).mean() >= 0.9
    assert ((gains["gain_low"] <= 0) & (gains["gain_high"] >= 0)).mean() >= 0.9


@pytest.mark.parametrize("sites", [2, 3, 5, 12])
def test_a_fold_changes_no_fit_or_choice_that_it_then_tests(made, sites, tmp_path):
    (tmp_path / "design.toml").write_text(
        '[[stage]]\nname = "singles"\nsize = 1\nfits = [{ hidden = 2 }]\n'
        '[[stage]]\nname = "pairs"\nafter = "singles"\nkeep = 2\nsize = 2\nfits = [{ hidden = 2 }]\n'
    )
    cohort = replace(made[0], stays=made[0].stays.assign(site=np.arange(600) % sites))
    fold = whole_groups(cohort, "site", cohort.stays.index)
    theirs, stays, events = fold.cat.codes == 0, cohort.stays.copy(), cohort.events.copy()
    stays.loc[theirs, "died"] = 1 - stays["died"]
    leaked = events["stay"].map(theirs) & (events["measurement"] == "d")
    events.loc[leaked, "value"] += 50 * events["stay"].map(stays["died"])
    views, risks = [], []
    for each in (cohort, replace(cohort, stays=stays, events=events)):
        campaign = vs.Campaign(each, tmp_path / "design.toml", folds="site", **QUIET)
        campaign.run()
        views.append(pd.concat(campaign._without[0].values(), ignore_index=True))
        risks.append(fit_panel(each, ["a", "b"], folds="site")[1])
    columns = ["items", "model", "validation_auc"]
    pd.testing.assert_frame_equal(views[0][columns], views[1][columns], check_exact=True)
    assert (views[0]["test_auc"] != views[1]["test_auc"]).all()
    assert risks[0][theirs].equals(risks[1][theirs])
    assert not risks[0][~theirs].equals(risks[1][~theirs])


@given(st.integers(2, 30), st.integers(0, 99))
def test_no_site_or_patient_is_divided_and_every_stay_is_tested_blind(sites, seed):
    rng = np.random.default_rng(seed)
    site = np.append(np.arange(sites), rng.integers(sites, size=300 - sites))
    patient = np.append(np.arange(280), rng.integers(sites, 280, size=20))
    stays = pd.DataFrame({"patient": patient, "site": site, "died": rng.random(300) < 0.3})
    fold = whole_groups(Cohort("sites", stays, pd.DataFrame()), "Site", stays.index)
    stays = stays.loc[fold.index]
    assert len(stays) >= 280 and fold.nunique() <= 5
    assert fold.groupby(stays["site"]).nunique().max() == fold.groupby(stays["patient"]).nunique().max() == 1
    folds = Folds.grouped(fold, stays["died"].to_numpy(), stays["patient"].to_numpy(), seed)
    assert sorted(np.concatenate([folds.rows_of(cells) for cells in folds.tests.values()])) == list(
        range(len(stays))
    )
    for cells in folds.tests.values():
        assert folds.blind_to(cells)
        assert not any(
            np.isin(folds.training[at], folds.rows_of(cells)).any() for at in folds.blind_to(cells)
        )


@pytest.mark.parametrize(
    ("site", "cause"), [(1, "same site"), ([1, 2, None] * 200, "Some stays have no site")]
)
def test_a_column_that_cannot_make_folds_is_refused(made, site, cause):
    with pytest.raises(vs.VitalscapeError, match=cause):
        vs.survey(replace(made[0], stays=made[0].stays.assign(site=site)), folds="site", **QUIET)


def test_a_panel_is_the_surveys_model(made):
    cohort, values = made
    panel, risk = fit_panel(cohort, "a", base=["age", "b"], model="logistic", folds="site")
    np.testing.assert_allclose(
        risk, by_hand(values[["a", "b"]].join(cohort.stays["age"]), cohort.stays)[0], atol=1e-3
    )
    panel, risk = fit_panel(cohort, ["b", "a"], "1-3", ["ward", "age"], folds="site")
    blind = [at for at, member in enumerate(combinations(range(5), 3)) if 0 not in member]
    first = (cohort.stays["site"] == 0).to_numpy()
    np.testing.assert_allclose(panel.risks(panel.values(cohort))[first][:, blind].mean(axis=1), risk[first])
    fit = vs.survey(
        cohort, ["a", "b"], 2, "1-3", base=["age", "ward"], models="network", folds="site", **QUIET
    )
    aucs = [roc_auc_score(rows["died"], risk[rows.index]) for _, rows in cohort.stays.groupby("site")]
    assert fit["validation_auc"].item() == pytest.approx(np.mean(aucs))


def test_an_unknown_category_is_the_average_mix_and_not_the_first(made):
    cohort = made[0]
    stays = cohort.stays.assign(
        ward=np.where(cohort.stays["age"] > 70, "z", cohort.stays["ward"].replace("z", "y"))
    )
    panel = fit_panel(replace(cohort, stays=stays), "a", base="ward", model="logistic")[0]
    x, new, z = (
        panel.risks(panel.values(replace(cohort, stays=stays.assign(ward=ward)))).mean()
        for ward in ("x", "new", "z")
    )
    assert x + 0.01 < new < z - 0.01


def test_any_two_rows_can_be_compared(made):
    cohort = made[0]
    plain, adjusted = (vs.survey(cohort, base=base, models="logistic", **QUIET) for base in (None, "age"))
    found = vs.compare_fits(cohort, adjusted.loc[0], plain.loc[3])
    assert found["difference"] == pytest.approx(adjusted["validation_auc"][0] - plain["validation_auc"][3])
    assert 0 < found["difference_low"] < found["difference"] < found["difference_high"]
    assert not vs.compare_fits(cohort, plain.loc[0], plain.loc[0]).any()
    with pytest.raises(vs.VitalscapeError, match="another cohort"):
        vs.compare_fits(cohort.subset("age > 50"), plain.loc[0], plain.loc[1])


@pytest.mark.parametrize("copies", [1, 2])
def test_odds_ratios_agree_with_a_two_by_two_table(copies):
    """Woolf's interval. Listing each patient's stay twice must not narrow it."""
    exposed, died = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [30, 70, 20, 180], axis=1)
    stays = pd.concat(
        [pd.DataFrame({"patient": range(300), "died": died, "hours": 72.0})] * copies, ignore_index=True
    )
    events = pd.DataFrame(
        {
            "stay": stays.index,
            "hours": 5.0,
            "measurement": "BUN",
            "value": np.tile(20.0 + 10 * exposed, copies),
        }
    )
    found = vs.odds_ratios(Cohort("table", stays, events), "bun", per={"BUN": 10}).loc["BUN"]
    reach = 1.959964 * np.sqrt(1 / 30 + 1 / 70 + 1 / 20 + 1 / 180)
    expected = 30 * 180 / (70 * 20) * np.exp([0, -reach, reach])
    np.testing.assert_allclose(
        found[["odds_ratio", "odds_ratio_low", "odds_ratio_high"]].astype(float), expected, rtol=1e-4
    )
    assert found["unit"] == "mg/dL"


def test_adjusted_odds_ratios_agree_with_scikit_learn(made):
    cohort, values = made
    X = (
        values[["a"]]
        .fillna(values.median())
        .join(cohort.stays["age"])
        .join(pd.get_dummies(cohort.stays["ward"])[["y", "z"]])
    )
    peer = LogisticRegression(alpha=1e-12, solver="newton-cholesky", tol=1e-12).fit(X, cohort.stays["died"])
    found = vs.odds_ratios(cohort, "a", base=["ward", "age"])
    assert list(found.index) == ["a", "age", "ward: y", "ward: z"]
    np.testing.assert_allclose(found["odds_ratio"], np.exp(peer.coef_[0]), rtol=1e-4)
    assert list(vs.odds_ratios(cohort, "a", base=["ward", "age"], per="typical")["per"]) == [1, 10, 1, 1]
    with pytest.raises(vs.VitalscapeError, match="no odds ratio for a, twin"):
        vs.odds_ratios(replace(cohort, stays=cohort.stays.assign(twin=2 * values["a"])), "a", base="twin")


def test_stays_whose_outcome_began_inside_the_window_are_left_out_and_counted(made):
    onset = pd.Series([5, 48, 48.5, 60] * 25 + [np.nan] * 500)
    cohort = replace(
        made[0], stays=made[0].stays.assign(sepsis=onset.notna().astype(float), sepsis_onset=onset)
    )
    assert (len(labels(cohort, "sepsis")), labels(cohort, "sepsis").sum()) == (550, 50)
    assert left_out(cohort, "sepsis").value_counts()["outcome began inside the window"] == 50
    for later in ("sepsis", "sepsis_onset"):
        with pytest.raises(vs.VitalscapeError, match="known only later"):
            vs.survey(cohort, base=later, **QUIET)


def test_quick_minima_are_the_models_own():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 12)) + rng.normal(size=(400, 1))
    y = (X[:, 0] * X[:, 1] + X[:, 2] + rng.logistic(size=400) > 1).astype(float)
    network, quadratic = vs.Network(X, y, 3, 0.005), vs.Quadratic(X, y, 0.005)
    for weights, cost in quick.network_minima(vs.Network(X, y, 3), X.T, y, 0.005, 3, rng):
        assert network.cost(weights) == pytest.approx(cost)
        assert np.sqrt(np.mean(network.gradient(weights) ** 2)) < 1e-4
    for weights, cost in (
        quick.wide_minimum(X.T, y, 0.005),
        quick.convex_minimum(quadratic.terms(X), y, 0.005),
    ):
        assert quadratic.cost(weights) == pytest.approx(cost, abs=1e-6)
        assert cost == pytest.approx(vs.minimize(quadratic).cost, abs=1e-4)


def test_on_the_simulated_cohort_the_planted_measurements_lead():
    cohort = vs.load("simulated")
    names = ["GCS", "BUN", "HR", "Mg", "Na", "K", "glucose", "platelets"]
    gains = vs.survey(cohort, names, base=["age", "sex"], models="logistic", **QUIET).set_index("items")
    assert set(gains.index[gains["gain_low"] > 0]) == {"GCS", "BUN", "HR"}
