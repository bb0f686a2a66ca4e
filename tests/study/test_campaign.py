from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import vitalscape as vs
from vitalscape.study import choosing, study
from vitalscape.study.campaign import stages as module
from vitalscape.study.campaign.design import read_design
from vitalscape.study.campaign.stages import Campaign
from vitalscape.study.choosing import best_of_each
from vitalscape.study.ledger import Ledger

DESIGN = """
steps = 2
measurements = ["gcs", "BUN", "HR", "Na", "Mg", "K", "INR"]
[[stage]]
name = "singles"
size = 1
fits = [{ windows = ["1", "1-6"], models = "network", hidden = 1 }]
[[stage]]
name = "pairs"
after = "singles"
keep = 3
size = 2
fits = [{ models = "quadratic" }]
[[stage]]
name = "more"
after = "pairs"
leader = true
leading = [3, 99]
combinations = ["Na INR K", "K Na"]
fits = [{ models = "quadratic", windows = "each 2 hours" }]
[[stage]]
name = "repeats"
after = "pairs"
same = true
fits = [{ models = "quadratic", repeats = 3 }]
"""


@pytest.fixture(scope="module")
def cohort():
    whole = vs.load("simulated")
    return replace(whole, events=whole.events[whole.events["measurement"] != "INR"])


@pytest.fixture
def design(tmp_path):
    path = tmp_path / "design.toml"
    path.write_text(DESIGN)
    return path


def test_the_full_design_has_the_papers_counts():
    stages = read_design("full").stages

    def runs(name, model):
        return sum(job.model == model for job, _ in stages[name].grid(1000, 0, 48).settings)

    assert len(read_design("full").measurements) == 33
    assert 33 * runs("singles", "network") == 13_299
    assert (stages["pairs"].keep, stages["triplets"].keep, stages["quartets"].keep) == (22, 22, 14)
    assert 231 * runs("pairs", "network") == 3465
    assert (1540 * runs("triplets", "network"), runs("triplets", "quadratic")) == (6160, 5)
    assert 1001 * runs("quartets", "network") == 2 * 6006
    assert len(stages["multiplets"].combinations) == 41
    assert len(stages["repeats"].combinations) == 4
    assert (runs("repeats", "network"), runs("repeats", "quadratic")) == (5, 10)
    assert runs("windows", "quadratic") == 48 + 46 + 20  # 1-3 is both a block and a range


def test_stages_narrow_by_the_protocols_score(cohort, design):
    campaign = Campaign(cohort, design, hours=4)
    results = campaign.run()
    stage = dict(tuple(results.groupby("stage")))
    leading = set(best_of_each(stage["singles"], "validation_auc")["items"].head(3))
    assert campaign.absent == ["INR"]
    assert set(stage["singles"]["window"]) == {"1"}  # 1-6 lies beyond four hours
    assert {name for items in stage["pairs"]["measurements"] for name in items} == leading
    leader = choosing.smallest(pd.concat([stage["singles"], stage["pairs"]]))["measurements"].item()
    assert set(map(frozenset, stage["more"]["measurements"])) == set(
        map(frozenset, [leader, leading, ["K", "Na"]])
    )
    assert set(stage["more"]["window"]) == {"1-2", "2-3", "3-4"}
    assert set(stage["repeats"]["items"]) == set(stage["pairs"]["items"])
    assert set(stage["repeats"]["split"]) == {0, 1, 2}
    assert (results.groupby("stage").size() <= campaign.plan().set_index("stage")["fits"].sort_index()).all()


@pytest.mark.parametrize(("margin", "size"), [(0, 4), (0.01, 3), (0.05, 2), (0.5, 1)])
def test_the_smallest_panel_within_the_margin_is_recommended(margin, size):
    fits = pd.DataFrame(
        {"size": [1, 2, 3, 3, 4, 5], "validation_auc": [0.7, 0.8, 0.833, 0.835, 0.84, np.nan]}
    )
    assert choosing.smallest(fits, margin).equals(fits[fits["size"] == size].tail(1))


def test_many_measurements_are_narrowed_and_derived_ones_wait_to_be_named(cohort):
    events = pd.DataFrame({"stay": cohort.stays.index[0], "hours": 1.0, "value": 1.0}, range(500))
    events["measurement"] = [f"test {n}" for n in events.index]
    few = replace(cohort.subset(cohort.stays.index[:200]), events=events)
    assert Campaign(few, "standard").plan()["fits"].sum() < 25_000
    assert "shock_index" not in Campaign(cohort, "quick").measurements
    assert Campaign(cohort, "quick", measurements=["shock index"]).measurements == ["shock_index"]


def test_the_full_design_keeps_the_papers_penalties(cohort):
    campaign = Campaign(cohort, "full", "paper", measurements=["GCS"])
    assert {job.penalty for job in campaign._jobs("quartets", [()])} == {1e-5, 1e-6}


def test_a_small_lucky_combination_does_not_lead(cohort, design):
    campaign = Campaign(cohort, design, "paper")
    results = pd.DataFrame({"items": ["a", "b"], "measurements": [("a",), ("b",)], "stays": [100, 1500]})
    assert campaign.leader(results.assign(test_auc=[0.9, 0.8])) == ("b",)
    assert campaign.leader(results.assign(test_auc=[0.9, np.nan])) == ("a",)
    assert campaign.leader(results.assign(test_auc=np.nan)) == ()


def test_own_measurements_join_the_design(cohort, design):
    events = cohort.events.assign(
        measurement=cohort.events["measurement"].astype(str).replace("pH", "nurse worry")
    )
    assert Campaign(replace(cohort, events=events), design).measurements[-1] == "nurse worry"


@pytest.mark.parametrize("size", [1, 4])
def test_size_cuts_a_design_short_or_carries_it_on(cohort, design, size):
    results = Campaign(cohort, design, size=size, hidden=[2]).run()
    assert sorted(set(results["size"])) == list(range(1, size + 1))
    assert set(results.query("stage == 'singles'")["hidden"]) == {2}


def test_all_stages_share_one_pool_and_a_rerun_needs_none(cohort, design, monkeypatch, tmp_path):
    opened, pool = [], study.pool
    monkeypatch.setattr(study, "pool", lambda *args: opened.append(args) or pool(*args))
    for _ in range(2):
        Campaign(cohort, design, ledger=tmp_path / "fits.sqlite").run()
        assert len(opened) == 1


def test_a_tiny_cohort_skips_everything(cohort, design):
    campaign = Campaign(cohort.subset(cohort.stays.index[:60]), design)
    assert campaign.run()["skipped"].notna().all()
    assert campaign.leader(campaign.surveyed()) == ()


def test_a_long_campaign_estimates_its_time_once(cohort, design, monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(module, "LONG", 10)
    Campaign(cohort, design, ledger=tmp_path / "fits.sqlite").run(["repeats"])
    assert "21 fits to do" in capsys.readouterr().err
    monkeypatch.setattr(Ledger, "fill", None)
    Campaign(cohort, design, ledger=tmp_path / "fits.sqlite").run(["repeats"])
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("keep = 3", "kepe = 3", "Unknown key 'kepe'. Did you mean keep"),
        ("hidden = 1", "hiden = 1", "Unknown key 'hiden'"),
        ('after = "singles"', 'after = "more"', "earlier stage"),
        ("keep = 3", 'keep = "3"', "whole number"),
        ("steps = 2", "steps = ", "design.toml.*line 2"),
        ('"1-6"', '"49"', "no hour 49"),
        ('"BUN"', '"BNU"', "Unknown measurement 'BNU'"),
        ("repeats = 3", "repeats = 200_000", "past the limit"),
    ],
)
def test_a_mistake_in_a_design_is_named(cohort, design, old, new, cause):
    design.write_text(design.read_text().replace(old, new))
    with pytest.raises(vs.VitalscapeError, match=cause):
        Campaign(cohort, design)


def test_a_design_pasted_from_a_web_page_reads_the_same(design):
    clean = read_design(design)
    design.write_text(DESIGN.replace(" ", "\xa0"), encoding="utf-8-sig")
    assert read_design(design) == clean


def test_a_stage_may_set_its_own_steps(cohort, design, tmp_path):
    (tmp_path / "own.toml").write_text(DESIGN.replace('name = "singles"', 'name = "singles"\nsteps = 3'))
    for path, steps in (design, 2), (tmp_path / "own.toml", 3):
        assert set(Campaign(cohort, path, "paper", hours=4).stage("singles")["steps"].dropna()) == {steps}


def test_a_follow_up_fits_only_the_chosen_panel_and_owes_its_choice(cohort, tmp_path):
    path = tmp_path / "follow.toml"
    path.write_text("""
        [[stage]]
        name = "singles"
        size = 1
        fits = [{ models = "quadratic" }]
        [[stage]]
        name = "windows"
        after = "singles"
        leader = true
        fits = [{ models = "quadratic", windows = "1-2" }]
    """)
    died = np.random.default_rng(0).permutation(cohort.stays["died"])
    campaign = Campaign(replace(cohort, stays=cohort.stays.assign(died=died)), path, ledger=":memory:")
    chosen, follow = campaign.recommended().iloc[0], campaign.stage("windows").iloc[0]
    assert campaign.by_fold()["items"].nunique() > 1
    assert len(campaign.study.ledger.table()) == len(campaign.measurements) + 1
    owed = chosen["validation_auc"] - chosen["test_auc"]
    assert owed > 0.01
    assert follow["validation_auc"] - follow["test_auc"] == pytest.approx(owed)
