"""Who trains, who chooses and who tests under the careful protocol."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from vitalscape.cohort.cohort import Cohort
from vitalscape.errors import VitalscapeError
from vitalscape.study.inputs import stay_column
from vitalscape.study.protocols import deal_folds

FOLDS = 5
Cells = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Folds:
    """Stays dealt into cells, the cells that each member of a fit trains on, and those of each test fold.

    A test fold is scored by the members that never saw it. The same members choose for it, on the other
    cells that they never saw. So no stay helps to fit or to choose a model that it then tests.
    """

    cell: np.ndarray  # of each stay; -1 if it takes no part
    members: list[Cells]
    tests: dict[str, Cells]

    @classmethod
    def nested(cls, cell: np.ndarray, names: list[str]) -> Folds:
        """Each cell is a test fold, and each pair of them is left out by one member."""
        members = list(combinations(range(len(names)), len(names) - 2))
        return cls(cell, members, {name: (at,) for at, name in enumerate(names)})

    @classmethod
    def random(cls, y: np.ndarray, patients: np.ndarray, seed: int) -> Folds:
        return cls.nested(deal_folds(y, patients, FOLDS, seed), [f"fold {n + 1}" for n in range(FOLDS)])

    @classmethod
    def held_out(cls, parts: np.ndarray) -> Folds:
        """One fixed split, given as 0, 1 and 2 for training, validation and test."""
        return cls(parts, [(0,)], {"test": (2,)})

    @classmethod
    def grouped(cls, fold: pd.Series, y: np.ndarray, patients: np.ndarray, seed: int) -> Folds:
        """The folds of `whole_groups`. Of only two, each is dealt again, to choose for the other."""
        cell, names = fold.cat.codes.to_numpy(), list(fold.cat.categories)
        if len(names) > 2:
            return cls.nested(cell, names)
        inner = FOLDS * cell
        for own in (cell == 0, cell == 1):
            inner[own] += deal_folds(y[own], patients[own], FOLDS, seed)
        tests = {name: tuple(range(FOLDS * at, FOLDS * (at + 1))) for at, name in enumerate(names)}
        return cls(
            inner, [each for cells in tests.values() for each in combinations(cells, FOLDS - 1)], tests
        )

    @property
    def is_nested(self) -> bool:
        return len(self.tests) > 1

    @cached_property
    def rows(self) -> list[np.ndarray]:
        """The stays of each cell, as positions."""
        cells = 1 + max(max(each) for each in self.tests.values())
        return [np.flatnonzero(self.cell == at) for at in range(cells)]

    def rows_of(self, cells: Cells) -> np.ndarray:
        return np.concatenate([self.rows[at] for at in cells])

    @cached_property
    def training(self) -> list[np.ndarray]:
        """The stays that each member trains on."""
        return [self.rows_of(cells) for cells in self.members]

    def unseen(self, member: int) -> Cells:
        return tuple(at for at in range(len(self.rows)) if at not in self.members[member])

    def blind_to(self, cells: Cells) -> list[int]:
        """The members that train on none of these cells."""
        return [at for at, member in enumerate(self.members) if set(cells).isdisjoint(member)]

    def parts(self) -> dict[str, np.ndarray]:
        """The first member's stays, as one split into training, validation and test."""
        member = self.members[0]
        test = [cells for cells in self.tests.values() if not set(cells) & set(member)][-1]
        validation = tuple(at for at in self.unseen(0) if at not in test)
        named = {"train": member, "validation": validation, "test": test}
        return {name: np.sort(self.rows_of(cells)) for name, cells in named.items()}


def whole_groups(cohort: Cohort, column: str, stays: pd.Index) -> pd.Series:
    """The fold of each of `stays`, when no value of `column`, such as a site or a year, is divided.

    More than five values are joined, in their own order, into five runs of about equal size. A patient with
    stays in several folds keeps only those in the first, and the others are left out of the result.
    """
    values = stay_column(cohort, column)[stays]
    if values.isna().any():
        raise VitalscapeError(
            f"Some stays have no {column}, so it cannot make the folds. Fill it in, or keep the others with "
            "`where` or cohort.subset."
        )
    code, distinct = pd.factorize(values, sort=True)
    if len(distinct) < 2:
        raise VitalscapeError(f"Every stay has the same {column}, so it cannot make the folds.")
    run = np.arange(len(distinct))
    if len(distinct) > FOLDS:
        sizes = np.bincount(code)
        run = pd.factorize(((np.cumsum(sizes) - sizes / 2) / len(code) * FOLDS).astype(int))[0]
    # Single values are not quoted for a run, as a column of dates would give one patient's away.
    names = [
        f"{column} {distinct[at]}".removesuffix(".0")
        if len(distinct) <= FOLDS
        else f"{column} group {at + 1}"
        for at in range(run.max() + 1)
    ]
    fold = pd.Series(run[code], stays)
    fold = fold[fold == fold.groupby(cohort.stays["patient"][stays]).transform("min")]
    named = pd.Series(pd.Categorical.from_codes(fold, names), fold.index).cat.remove_unused_categories()
    if len(named.cat.categories) < 2:
        raise VitalscapeError(f"Every patient has a stay with the first {column}, so none can be held out.")
    return named
