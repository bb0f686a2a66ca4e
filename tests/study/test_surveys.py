from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import PolynomialFeatures

import vitalscape as vs
from vitalscape.landscape.search.hopping import hop
from vitalscape.study import study, surveys
from vitalscape.study.choosing import best_of_each
from vitalscape.study.ledger import Ledger
from vitalscape.study.protocols import split_stays

NAMES = ["GCS", "BUN", "lactate"]
FITTED = ["items", "window", "hidden", "validation_auc", "cost", "minima", "skipped"]


@pytest.fixture(scope="module")
def cohort():
    whole = vs.load("simulated", size=1000)
    return replace(whole, events=whole.events[whole.events["measurement"].isin([*NAMES, "HR"])])


def survey(cohort, names=NAMES, **options):
    settings = {"size": 2, "windows": ["1", "1-2"], "hidden": 2, "steps": 4, "ledger": ":memory:"}
    return vs.survey(cohort, names, **settings | options)


def test_a_row_for_each_fit_and_the_pair_without_gcs_loses(cohort):
    results = survey(cohort, ["gcs", "Bun", "lactate", "GCS"], hidden=[2, 3], penalty=[1e-5, 1e-3])
    assert len(results) == 3 * 2 * 3 * 2
    assert not results.duplicated(["items", "window", "model", "hidden", "penalty"]).any()
    assert best_of_each(results, "validation_auc")["items"].iloc[-1] == "BUN lactate"


@pytest.mark.parametrize(("steps", "minima"), [(5, 10), (20, 10), ((20, 1000), 10), (60, 30)])
def test_careful_steps_buy_minima_to_average(cohort, steps, minima):
    for split in (0, split_stays(cohort)):
        assert (
            survey(cohort, NAMES[:2], windows="1", models="network", steps=steps, split=split)[
                "minima"
            ].item()
            == minima
        )


def test_the_default_penalty_follows_the_rows_under_careful_alone(cohort):
    half = cohort.subset(cohort.stays.index[:500])
    (whole, smaller), paper = (survey(each, windows="1")["penalty"][0] for each in (cohort, half)), "paper"
    assert whole == pytest.approx(2 / (0.6 * cohort.complete().sum()), rel=0.05)
    assert smaller == pytest.approx(2 * whole, rel=0.1)
    assert set(survey(cohort, windows="1", protocol=paper)["penalty"]) == {1e-5}


@pytest.mark.parametrize("protocol", ["careful", "paper"])
def test_the_quadratic_fit_on_one_split_agrees_with_scikit_learn(cohort, protocol):
    split = split_stays(cohort) if protocol == "careful" else 0
    settings = {"windows": "1", "models": "quadratic", "protocol": protocol, "split": split, "penalty": 1e-5}
    row = survey(cohort, NAMES[:2], **settings).iloc[0]
    problem, terms = vs.prepare(cohort, NAMES[:2], protocol=protocol), PolynomialFeatures(2)
    strength = 1e-5 * len(problem.train.y)
    peer = LogisticRegression(alpha=strength, fit_intercept=False, solver="newton-cholesky", tol=1e-12)
    peer.fit(terms.fit_transform(problem.train.X), problem.train.y)
    expected = roc_auc_score(problem.test.y, peer.decision_function(terms.transform(problem.test.X)))
    assert row["test_auc"] == pytest.approx(expected, abs=1e-6)
    assert row["test_low"] < expected < row["test_high"]


def test_the_paper_chooses_the_minimum_with_the_best_test_auc(cohort):
    row = survey(cohort, NAMES[:2], windows="1-2", hidden=4, steps=60, protocol="paper").iloc[0]
    problem = vs.prepare(cohort, ["BUN", "GCS"], "1-2", "paper")
    surface = vs.Network(problem.train.X, problem.train.y, 4, 1e-5)

    def score(weights):
        return roc_auc_score(problem.test.y, surface.logit(weights, problem.test.X))

    minima = hop(surface, 60, 0, score).minima
    aucs = [score(each.weights) for each in minima]
    assert aucs[0] < max(aucs)
    assert row["test_auc"] == pytest.approx(max(aucs))
    assert row["lowest_test_auc"] == pytest.approx(aucs[0], abs=2e-5)  # rounding may part one tied pair
    assert (row["minima"], row["steps"]) == (len(minima), 60)


@pytest.mark.parametrize("protocol", ["careful", "paper"])
def test_results_do_not_depend_on_threads_or_processes(cohort, monkeypatch, protocol):
    alone = survey(cohort, workers=1, protocol=protocol)
    pd.testing.assert_frame_equal(alone, survey(cohort, workers=3, protocol=protocol), check_exact=True)
    monkeypatch.setattr(study, "MANY_STEPS", 0)
    pd.testing.assert_frame_equal(alone, survey(cohort, workers=2, protocol=protocol), check_exact=True)


def test_nothing_about_a_given_splits_test_stays_reaches_a_fit_or_a_choice(cohort):
    split, rng = split_stays(cohort), np.random.default_rng(0)
    tested = split.index[split == "test"]
    stays, events = cohort.stays.copy(), cohort.events.copy()
    stays.loc[tested, "died"] = 1 - stays.loc[tested, "died"]
    theirs = events["stay"].isin(tested)
    events.loc[theirs, "value"] *= rng.uniform(1, 50, theirs.sum())
    events = events[~theirs | (rng.random(len(events)) < 0.3)]
    before = survey(cohort, split=split)
    after = survey(replace(cohort, stays=stays, events=events), split=split)
    pd.testing.assert_frame_equal(before[FITTED], after[FITTED], check_exact=True)
    assert (before["test_auc"] != after["test_auc"]).all()

    stays.loc[tested, "died"] = 0
    unscorable = survey(replace(cohort, stays=stays), split=split)
    pd.testing.assert_frame_equal(before[FITTED], unscorable[FITTED], check_exact=True)
    assert unscorable["test_auc"].isna().all()


def test_a_change_of_unit_changes_nothing(cohort):
    events = cohort.events.copy()
    events.loc[events["measurement"] == "BUN", "value"] *= 0.357
    events.loc[events["measurement"] == "GCS", "value"] = events["value"] * 1.8 + 32
    changed = replace(cohort, events=events, stays=cohort.stays.assign(age=cohort.stays["age"] * 365.25))
    pd.testing.assert_frame_equal(survey(cohort, base="age"), survey(changed, base="age"), check_exact=True)


def test_nothing_after_a_windows_latest_hour_reaches_a_careful_fit(cohort):
    early = replace(cohort, events=cohort.events[cohort.events["hours"] <= 6])
    for protocol, same in {"careful": True, "paper": False}.items():
        whole, cut = (survey(each, windows=["43", "43-48"], protocol=protocol) for each in (cohort, early))
        assert whole.equals(cut) == same


@pytest.mark.parametrize("protocol", ["careful", "paper"])
def test_a_combination_with_too_few_events_is_skipped_and_the_rest_goes_on(cohort, protocol):
    rare = (cohort.events["measurement"] == "lactate") & ~cohort.events["stay"].isin(cohort.stays.index[:40])
    thinned = replace(cohort, events=cohort.events[~rare])
    results = survey(thinned, [*NAMES, "pH", "INR"], size=1, windows="1", protocol=protocol).set_index(
        "items"
    )
    assert results.loc["lactate", "skipped"].str.contains("too few events").all()
    for absent in ("pH", "INR"):  # their numbers are equal, so the ledger holds them as one fit
        assert results.loc[absent, "skipped"].str.contains(f"no stay has {absent}").all()
    assert list(results["test_auc"].isna()) == list(results["skipped"].notna()) == [False] * 4 + [True] * 6


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"names": ["GCS", "BNU"]}, "Unknown measurement 'BNU'.*BUN"),
        ({"names": ["GCS", "age"]}, "'age' is a fact of the stay.*`base`"),
        ({"windows": "49"}, "no hour 49"),
        ({"windows": []}, "at least one window"),
        ({"protocol": "carefull"}, "Did you mean careful"),
        ({"models": "quad"}, "Unknown model"),
        ({"hidden": 0}, "hidden must be a whole number"),
        ({"penalty": 0}, "penalty must be a positive"),
        ({"steps": (50, 20)}, "steps takes"),
        ({"size": 4}, "Combinations of 4"),
        ({"workers": -1}, "workers must be"),
        ({"outcome": "dead"}, "Unknown outcome"),
        ({"base": "agee"}, "Unknown fact or measurement 'agee'.*age"),
        ({"base": "hours"}, "known only later"),
        ({"base": "Died"}, "is the outcome"),
        ({"base": "patient"}, "is no input"),
        ({"base": "pH"}, "has no pH"),
        ({"base": "age", "protocol": "paper"}, "need the careful protocol"),
        ({"folds": "unti"}, "Unknown column of the stays 'unti'.*unit"),
    ],
)
def test_bad_requests_name_their_cause(cohort, options, cause):
    with pytest.raises(vs.VitalscapeError, match=cause):
        survey(cohort, **options)


def test_a_name_serves_as_a_cohort_and_as_a_list():
    assert list(vs.survey("simulated", "gcs", ledger=":memory:")["items"]) == ["GCS", "GCS"]
    assert repr(vs.prepare("simulated", "gcs")).startswith("<Problem: GCS hour 1; stays: ")


def test_a_request_past_the_limit_is_refused_before_any_work(cohort, monkeypatch):
    monkeypatch.setattr(surveys, "Study", None)
    names = list(cohort.catalogue.index[:33])
    with pytest.raises(vs.VitalscapeError, match="92,561,040 fits, past the limit of 500,000"):
        survey(cohort, names, size=10, windows="1", models="network")


def test_a_long_survey_first_estimates_its_time(cohort, monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(surveys, "LONG", 10)
    results = survey(cohort, ledger=tmp_path / "fits.sqlite")
    assert "12 fits to do: roughly 1 min" in capsys.readouterr().err
    assert len(Ledger(tmp_path / "fits.sqlite").table()) == len(results)
    survey(cohort, ledger=tmp_path / "fits.sqlite")
    assert not capsys.readouterr().err


def test_stored_weights_give_back_the_papers_test_scores(cohort, tmp_path):
    fits = survey(
        cohort, protocol="paper", models=["network", "quadratic", "logistic"], ledger=tmp_path / "fits"
    )
    again = study.Study(cohort, NAMES, "paper", ledger=tmp_path / "fits")
    for _, row in fits.iterrows():
        test, scores = again.test_scores(row)
        assert roc_auc_score(test.y, scores) == pytest.approx(row["test_auc"])


def test_challenge_2012_gives_the_expected_aucs(real_data):
    cohort = vs.load(real_data / "challenge-2012")
    expected = {
        "BUN": (7880, 0.690),
        "GCS BUN": (7764, 0.805),
        "HR GCS BUN": (7764, 0.810),
        "HCO3 GCS BUN ASBP": (5497, 0.824),
        "urine GCS BUN ASBP": (5468, 0.824),
    }
    options = {"models": "quadratic", "protocol": "paper", "split": range(10)}
    for items, (stays, auc) in expected.items():
        results = vs.survey(cohort, items.split(), len(items.split()), **options)
        assert results["stays"].mean() == pytest.approx(stays, rel=0.005)
        assert results["test_auc"].mean() == pytest.approx(auc, abs=0.01)
    by_hour = vs.survey(cohort, ["HCO3", "GCS", "BUN", "ASBP"], 4, [1, 6, 12, 24, 36, 48], **options)
    means = by_hour.groupby("window", sort=False)["test_auc"].mean()
    np.testing.assert_allclose(means, [0.824, 0.815, 0.810, 0.782, 0.742, 0.706], atol=0.01)
    assert means.is_monotonic_decreasing
