import csv
import re

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from vitalscape.report.tables import cell_text, count, suppressed, write_csv


def test_counts_at_the_boundaries():
    assert [count(n) for n in (0, 1, 10, 11, 1122)] == ["0", "<11", "<11", "11", "1,122"]
    assert [count(n, of=100) for n in (5, 89, 90, 100)] == ["<11", "89 (89.0%)", ">89", "100 (100.0%)"]


@given(st.integers(0, 40), st.integers(0, 40))
def test_an_exact_count_never_gives_away_a_small_one(some, rest):
    if re.match(r"[1-9]", count(some, of=some + rest)):
        assert some > 10
        assert not 1 <= rest <= 10


def test_count_columns_are_hidden_with_the_shares_that_would_reveal_them():
    frame = pd.DataFrame(
        {"test_events": [3, 11, np.nan], "Lost": [0, 10, 50], "Hidden": [3, 5, 7], "Share": [0.1, 0.2, 0.3]}
    )
    safe = suppressed(frame, counts=["Lost"], shares=["Share"]).map(cell_text)
    assert safe.to_dict("list") == {
        "test_events": ["<11", "11", "–"],
        "Lost": ["0", "<11", "50"],
        "Hidden": ["3", "5", "7"],
        "Share": ["–", "–", "0.300"],
    }
    assert frame["test_events"][0] == 3


def test_csv_text_is_not_a_formula_and_numbers_stay_numbers(tmp_path):
    texts = ["=1+1", "+1", "-A1", "@SUM(A1)", "\t=1", 'µ,"x"\n']
    write_csv(pd.DataFrame({"=name": texts, "change": -0.5}), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "change"]
    assert [text for text, _ in rows] == [*(f"'{text}" for text in texts[:-1]), texts[-1]]
    assert {number for _, number in rows} == {"-0.5"}
