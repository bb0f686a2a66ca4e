"""A careful fit: a minimum for each training set of the folds, averaged, and scored where it is blind."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from vitalscape.fitting import quick
from vitalscape.fitting.logistic import Logistic
from vitalscape.fitting.network import Network
from vitalscape.fitting.quadratic import Quadratic
from vitalscape.fitting.surface import sigmoid
from vitalscape.study.evaluation.metrics import Z95, Estimate, auc_influence, outscoring
from vitalscape.study.features import Dataset, Scaled
from vitalscape.study.folds import Folds
from vitalscape.study.inputs import window_hours
from vitalscape.study.jobs import Job, shape_of

MINIMA = 10  # in one round of a network's fit, however few the training sets
# Folds share their training patients, so a cross-validated AUC varies more than its plain standard error
# says (Bates, Hastie & Tibshirani 2023). This is the ratio for a shuffled outcome, where it is largest.
WIDENING = 1.35
_WIDE = 9  # inputs from which the quadratic model is quicker without its Hessian


class Member(NamedTuple):
    """What was fitted to one training set, and its mean risks in each cell that it never saw."""

    weights: list[np.ndarray]  # of each minimum
    cost: float
    risks: dict[int, np.ndarray]


class Scored(NamedTuple):
    """An AUC, with the parts of its error in a form that can be subtracted for a paired comparison."""

    auc: float
    influence: np.ndarray  # of each test patient, as in DeLong's variance
    wobble: np.ndarray  # the same for the training sets: how the AUC in a fold moves from member to member
    widening: float

    @property
    def error(self) -> float:
        """The standard error.

        Two nearly equal models differ mostly by what their training patients happened to be. That counts
        twice: once as noise, and once as the loss that fitting noise brings.
        """
        testing, training = self.influence @ self.influence, np.sum(self.wobble**2)
        return math.sqrt(max(self.widening**2 * testing, testing + 2 * training))

    def minus(self, other: Scored) -> Scored:
        return Scored(
            self.auc - other.auc, self.influence - other.influence, self.wobble - other.wobble, self.widening
        )

    def estimate(self) -> Estimate:
        """A difference of AUCs, with its 95% interval."""
        return Estimate(self.auc, self.auc - Z95 * self.error, self.auc + Z95 * self.error)


@dataclass(frozen=True)
class Fitted:
    """The members of a fit. One that has too little to train on is None."""

    folds: Folds
    members: list[Member | None]

    def risk(self, cell: int, test: tuple[int, ...]) -> np.ndarray:
        """The mean risks in a cell, from the members that saw neither it nor a test fold."""
        blind = [self.members[at] for at in self.folds.blind_to((*test, cell))]
        risks = [member.risks[cell] for member in blind if member]
        if len(risks) < len(blind):
            return np.full(len(self.folds.rows[cell]), np.nan)
        return np.add.reduce(risks) / len(risks)

    def out_of_fold(self) -> np.ndarray:
        """Each stay's mean risk from the members that never saw its test fold."""
        risk = np.full(len(self.folds.cell), np.nan)
        for test in self.folds.tests.values():
            for cell in test:
                risk[self.folds.rows[cell]] = self.risk(cell, test)
        return risk

    def inner_aucs(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Test folds x cells: a cell's AUC by the members that saw neither, and its stays; or 0 and 0."""
        aucs, sizes = np.zeros((2, len(self.folds.tests), len(self.folds.rows)))
        for cell, rows in enumerate(self.folds.rows):
            events, others = np.flatnonzero(y[rows]), np.flatnonzero(y[rows] == 0)
            for fold, test in enumerate(self.folds.tests.values() if events.size and others.size else ()):
                if cell not in test and self.folds.blind_to((*test, cell)):
                    risk, sizes[fold, cell] = self.risk(cell, test), len(rows)
                    fitted = not np.isnan(risk[0])
                    aucs[fold, cell] = outscoring(risk[events], risk[others]) if fitted else math.nan
        return aucs, sizes

    def scores(self, data: Dataset) -> tuple[Scored, np.ndarray]:
        """The whole AUC; and for each test fold, the score on which to choose for it, and its own AUC."""
        (whole, by_fold), (aucs, sizes) = (
            tested(data, self.folds, self.out_of_fold()),
            self.inner_aucs(data.y),
        )
        # A jackknife: each of a cell's members lacks one more fold.
        members = np.count_nonzero(sizes, axis=0).clip(min=1)
        off = np.where(sizes > 0, aucs - aucs.sum(axis=0) / members, 0)
        wobble = off * np.sqrt((members - 1) / members) * sizes.max(axis=0) / len(data.y)
        return whole._replace(wobble=wobble), np.array(
            [list(map(weighted, aucs, sizes, strict=True)), by_fold], "<f8"
        )


def fitted(data: Dataset, job: Job) -> Fitted:
    """Descend inside each training set, on inputs filled and scaled by its own stays alone."""
    folds, inputs = data.folds[job.split], data.scaled(job.items, job.window, job.split)
    width = sum(len(each[0].train) for each in inputs)
    damping = damping_of(job.model, job.window, len(inputs) - 1, width)[:, None].astype(np.float32)
    shape = shape_of(job.model, width, job.hidden)
    starts = job.rounds * math.ceil(MINIMA / len(folds.members))

    def member(at: int, parts: tuple[Scaled, ...]) -> Member:
        train, y = np.concatenate([each.train for each in parts]) * damping, data.y[folds.training[at]]
        if isinstance(shape, Network):
            rng = np.random.default_rng([job.seed, at])
            minima = quick.network_minima(shape, train, y, job.penalty, starts, rng)
        elif job.model == "quadratic" and width >= _WIDE:
            minima = [quick.wide_minimum(train, y, job.penalty)]
        else:
            terms = (Quadratic if job.model == "quadratic" else Logistic).terms(train.T)
            minima = [quick.convex_minimum(terms, y, job.penalty)]
        weights, costs = map(list, zip(*minima, strict=True))
        unseen, cells = np.concatenate([each.unseen for each in parts]) * damping, folds.unseen(at)
        logit = shape.logits_of(unseen.T.astype(float))
        risk = sum(sigmoid(logit(each)) for each in weights) / len(weights)
        by_cell = np.split(risk, np.cumsum([len(folds.rows[cell]) for cell in cells[:-1]]))
        return Member(weights, sum(costs) / len(costs), dict(zip(cells, by_cell, strict=True)))

    by_member = enumerate(zip(*inputs, strict=True))
    return Fitted(
        folds, [None if any(p.shortfall for p in parts) else member(at, parts) for at, parts in by_member]
    )


def tested(data: Dataset, folds: Folds, risk: np.ndarray) -> tuple[Scored, np.ndarray]:
    """The AUC of out-of-fold risks in all the test folds together, and in each.

    Stays are compared only within a fold, so that differences between the members' scales play no part.
    """
    influence, aucs = np.zeros(len(data.y)), []
    shares = fold_shares(folds, data.y)
    for cells, share in zip(folds.tests.values(), shares, strict=True):
        rows, area = folds.rows_of(cells), math.nan
        if share and not np.isnan(risk[rows]).any():
            area, own = auc_influence(data.y[rows], risk[rows])
            influence[rows] = share * own
        aucs.append(area)
    by_patient, widening = np.bincount(data.patients, influence), WIDENING if folds.is_nested else 1
    return Scored(weighted(aucs, shares), by_patient, np.zeros(()), widening), np.array(aucs)


def scored(data: Dataset, job: Job) -> Scored:
    """A job's AUC, patient by patient. It is fitted again for this, as the ledger holds no patient rows."""
    return data.remembered(("scored", job), lambda: fitted(data, job).scores(data)[0])


def shortfall(data: Dataset, job: Job) -> str | None:
    """Why some member of a job cannot be fitted, if so."""
    inputs = data.scaled(job.items, job.window, job.split)
    return next((each.shortfall for by_member in inputs for each in by_member if each.shortfall), None)


def damping_of(model: str, window: str, measurements: int, inputs: int) -> np.ndarray:
    """The factor of each standardised input: a window's hours share about the weight of a single one.

    Neighbouring hours are nearly equal, so without this a long window would mostly fit their noise.
    """
    hours, factors = len(window_hours(window)), np.ones(inputs)
    if model != "logistic":
        factors[: measurements * hours] = hours**-0.75
    return factors


def fit(data: Dataset, job: Job) -> dict[str, Any]:
    """A row for the ledger."""
    found = fitted(data, job)
    score, by_fold = found.scores(data)
    taking_part = found.folds.cell >= 0
    row = {
        "stays": int(taking_part.sum()),
        "events": int(data.y[taking_part].sum()),
        "coverage": data.coverage(job.items, job.window),
        "skipped": shortfall(data, job),
        "by_fold": by_fold.tobytes(),
    }
    if row["skipped"]:
        return row
    members = [member for member in found.members if member]
    row |= {
        "validation_auc": score.auc if found.folds.is_nested else by_fold[0, 0],
        "test_auc": None if found.folds.is_nested else score.auc,  # which depends on what else was tried
        "error": score.error,
        "cost": float(np.mean([member.cost for member in members])),
        "minima": sum(len(member.weights) for member in members),
    }
    if data.base.names:
        alone = job._replace(measurements=(), window=job.window if data.base.measurements else "1")
        gain = score.minus(scored(data, alone))
        row |= {"gain": gain.auc, "gain_error": gain.error}
    return row


def fold_shares(folds: Folds, y: np.ndarray) -> np.ndarray:
    """Each test fold's share of the stays. A fold with only one outcome has no AUC, and so no share."""
    tests = [y[folds.rows_of(cells)] for cells in folds.tests.values()]
    sizes = np.array([len(each) if _has_both(each) else 0 for each in tests])
    return sizes / max(sizes.sum(), 1)


def weighted(values: Any, weights: Any) -> float:
    """The mean of the values that have a weight; NaN if none has."""
    counted = np.flatnonzero(weights)
    return (
        float(np.average(np.take(values, counted), weights=np.take(weights, counted)))
        if len(counted)
        else math.nan
    )


def _has_both(y: np.ndarray) -> bool:
    return bool(0 < y.sum() < len(y))
