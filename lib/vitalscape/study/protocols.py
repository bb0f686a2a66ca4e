"""The two study protocols, and the outcomes and splits that they work on."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from vitalscape.cohort.cohort import Cohort
from vitalscape.cohort.description import left_out
from vitalscape.errors import VitalscapeError, unknown
from vitalscape.storage import data_dir, replacing

PARTS = ("train", "validation", "test")
SPLIT_FORMAT = 1


@dataclass(frozen=True)
class Protocol:
    """How a study splits its patients, and fits and chooses its models: docs/methods.md compares the two."""

    name: str
    score: str  # the column of a survey's results on which choices are made
    # The start of every ledger key. Raise its number when a change to scaling, search or scoring would
    # make results differ by more than another seed does. That sets aside every fit that users have stored.
    method: tuple

    @property
    def careful(self) -> bool:
        return self.name == "careful"


PROTOCOLS = {
    "careful": Protocol("careful", "validation_auc", (2, "careful")),
    "paper": Protocol("paper", "test_auc", (1, "paper", False, False, False, False, "test")),
}


def protocol_named(protocol: str | Protocol) -> Protocol:
    if isinstance(protocol, Protocol):
        return protocol
    if str(protocol).lower() not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)
    return PROTOCOLS[protocol.lower()]


def labels(cohort: Cohort, outcome: str = "died", hours: int = 48) -> pd.Series:
    """1 for the event and 0 otherwise, over the stays whose outcome is known and that outlast the window.

    A stay that ends inside the window is left out, because the ending itself reveals the outcome. So is
    one in which the outcome had begun by then.
    """
    cohort.check_window(hours)
    y = cohort.outcome(outcome)
    y = y[left_out(cohort, outcome, hours)[y.index].isna()]
    if y.empty:
        raise VitalscapeError(f"No stay with a known outcome lasts {hours} hours. Try fewer `hours`.")
    if y.nunique() < 2:
        raise VitalscapeError(
            f"Only one outcome class: {outcome!r} is the same for every stay of at least {hours} hours."
        )
    return y.astype(np.int8)


def _places(y: ArrayLike, patients: ArrayLike, seed: int) -> np.ndarray:
    """Each row's patient's place, from 0 to 1, in a shuffle of those who ever have the event, or never do."""
    patient = pd.factorize(np.asarray(patients), sort=True)[0]
    has_event = np.bincount(patient, np.asarray(y, dtype=float)) > 0
    rng = np.random.default_rng(seed)
    place = np.empty(len(has_event))
    for stratum in (has_event, ~has_event):
        members = rng.permutation(np.flatnonzero(stratum))
        place[members] = (np.arange(len(members)) + 0.5) / max(len(members), 1)
    return place[patient]


def deal_folds(y: ArrayLike, patients: ArrayLike, folds: int = 5, seed: int = 0) -> np.ndarray:
    """Each row's fold, from 0. A patient's rows stay together, and each fold gets its share of the events."""
    return (_places(y, patients, seed) * folds).astype(np.int8)


def split_patients(y: ArrayLike, patients: ArrayLike, seed: int = 0) -> np.ndarray:
    """Each row's part: 60/20/20 of the patients who ever have the event, and of those who never do."""
    return np.array(PARTS)[np.digitize(_places(y, patients, seed), [0.6, 0.8])]


def split_stays(cohort: Cohort, outcome: str = "died", seed: int = 0, hours: int = 48) -> pd.Series:
    """One 60/20/20 split by patient. It is stored, so that it outlives a change in NumPy's random streams."""
    y = labels(cohort, outcome, hours)
    patients = cohort.stays["patient"][y.index]
    rows = pd.util.hash_pandas_object(pd.DataFrame({"y": y, "patient": patients}))
    path = data_dir("splits") / f"{hashlib.sha256(rows.to_numpy()).hexdigest()[:20]}-{seed}.parquet"
    if not path.exists():
        split = pd.DataFrame({"part": split_patients(y, patients, seed)}, index=y.index)
        split.attrs["format"] = SPLIT_FORMAT
        with replacing(path, private=True) as scratch:
            split.to_parquet(scratch)
    try:
        split = pd.read_parquet(path)
    except (OSError, ValueError) as error:
        raise VitalscapeError(
            f"The stored split {path.name} is damaged. Delete it to deal it again."
        ) from error
    if split.attrs.get("format") != SPLIT_FORMAT:
        raise VitalscapeError(f"{path.name} is not a split of format {SPLIT_FORMAT}.")
    return split["part"]


def part_numbers(split: pd.Series, patients: pd.Series, by_patient: bool) -> np.ndarray:
    """A split as positions in `PARTS`, for the stays of `patients`; -1 for a stay that it does not name."""
    if not split.index.is_unique or not split.dropna().isin(PARTS).all():
        raise VitalscapeError("A split must give each stay, once, as 'train', 'validation' or 'test'.")
    split = split.reindex(patients.index)
    if split.isna().all():
        raise VitalscapeError("The split names none of this cohort's stays. Index it by stay.")
    if by_patient and (split.groupby(patients).nunique() > 1).any():
        raise VitalscapeError("The split puts stays of one patient in different parts.")
    return pd.Index(PARTS).get_indexer(split).astype(np.int8)
