"""One funnel or several? A plain answer, and the numbers that it follows from."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vitalscape.landscape.arguments import checked
from vitalscape.landscape.database import Landscape
from vitalscape.landscape.graph import LOW, groups, possible_funnels

HIGH = 1.1  # a high barrier, over the median height of the passes out of the low minima,
LEVEL = 10  # or over the spread of their costs: minima that are all but level lead nowhere
CLOSE = 0.25  # a barrier within this share of a high one can fall on its other side in another search
SEARCHES_EACH = 50  # for each known minimum, but within these limits:
FEWEST_SEARCHES, ENOUGH_SEARCHES = 100, 1000
FEWEST_LINKS = 3  # transition states of the median low minimum; a chain has 2
CONNECTED = 0.9  # the share of the low minima that must be joined to the lowest,
EARLY = 0.9  # and that must have been found in the first half of the search
MAPPED = 0.7  # the share of all minima that must be joined to the lowest
ATTACKS = (
    100  # searches from its basin that a rival must withstand, and `ATTACKS_EACH` for each minimum there
)
ATTACKS_EACH = 5


@dataclass(frozen=True, eq=False)
class Verdict:
    """What `verdict` found.

    Attributes
    ----------
    name : "single funnel", "several funnels" or "not sampled enough".
    evidence : a row per check, with the number `found`, the one `needed`, and whether that is `met`.
    rivals : the ids of the bottoms of other funnels, lowest first.
    high_barrier : the yardstick. A possible funnel whose `escape` reaches it is a rival, if that holds.
    candidates : a row for each minimum that was judged: `height`, `escape`, `basin`, and `rival`.
    """

    name: str
    evidence: pd.DataFrame
    rivals: list[int]
    high_barrier: float
    candidates: pd.DataFrame

    @property
    def is_close(self) -> bool:
        """Whether it is decided by so little that another search may well decide otherwise."""
        gap = abs(self.evidence.found["escape"] - self.high_barrier)
        return self.name != "not sampled enough" and bool(gap < CLOSE * self.high_barrier)

    @property
    def sentence(self) -> str:
        """The name and the numbers in one line."""
        numbers = ", ".join(f"{check} {found:.4g}" for check, found in self.evidence.found.items())
        close = ", by a margin so close that it may not repeat" * self.is_close
        return f"{self.name.capitalize()}{close} ({numbers}; a high barrier is {self.high_barrier:.4g})."

    def __repr__(self) -> str:
        return f"<Verdict: {self.sentence}>"


def verdict(land: Landscape) -> Verdict:
    """Judge whether a low minimum lies behind a high barrier, once the search has gone far enough to tell.

    A barrier is high if it clearly exceeds the median height, above the global minimum, of the passes out
    of the 20 lowest minima. That yardstick settles as they do, however many higher minima turn up.

    Parameters
    ----------
    land : a landscape from `explore`, or an imported one, which is judged without a record of its search.

    Examples
    --------
    >>> verdict(vs.explore(network, searches=2000)).evidence
    """
    searches = checked(land).counts.searches
    candidates, high = _barriers(land)
    low, joined = land.minima.head(LOW), groups(land).eq(land.minima.index[0] if len(land.minima) else 0)
    highest = np.max(candidates.escape.to_numpy(), initial=0)
    suspects = candidates[candidates.escape >= high - land.resolution]

    # Each check is the number found, and the least that will do.
    checks = {
        "connected": (joined.head(LOW).mean(), CONNECTED if len(suspects) else 1.0),
        "mapped": (joined.mean(), MAPPED),
    }
    rivals = suspects.index
    if searches == 0 and land.counts.transition_states:
        checks["links"] = _links(land)[low.index].median(), FEWEST_LINKS
    else:
        high_earlier = _barriers(land.as_of(searches // 2))[1]
        fewest = np.clip(SEARCHES_EACH * land.counts.minima, FEWEST_SEARCHES, ENOUGH_SEARCHES)
        checks = {"searches": (searches, fewest), **checks}
        checks["early"] = (low.search <= searches / 2).mean(), EARLY
        checks["margin"] = abs(highest - high) + land.resolution, abs(high - high_earlier)
        if len(suspects):
            # Barriers only fall, so one that is barely high must withstand up to five times as many.
            doubt = (0.2 * high / (suspects.escape - high + land.resolution)).clip(1, 5)
            attacks, needed = (
                _attacks(land, suspects),
                np.ceil(doubt * (ATTACKS + ATTACKS_EACH * suspects.basin)),
            )
            best = (attacks / needed).idxmax()
            checks["attacks"] = attacks[best], needed[best]
            rivals = rivals[attacks >= needed]

    rows = {check: (found, needed, bool(found >= needed)) for check, (found, needed) in checks.items()}
    if not all(met for _, _, met in rows.values()):
        name, rivals = "not sampled enough", rivals[:0]
    else:
        name = "several funnels" if len(rivals) else "single funnel"
    rows["escape"] = highest, high, suspects.empty
    evidence = pd.DataFrame(rows.values(), pd.Index(rows, name="check"), ["found", "needed", "met"])
    return Verdict(
        name, evidence, rivals.tolist(), high, candidates.assign(rival=candidates.index.isin(rivals))
    )


def _barriers(land: Landscape) -> tuple[pd.DataFrame, float]:
    """The possible funnels that are joined to the global minimum, and the barrier that counts as high."""
    table = possible_funnels(land)
    table = table[np.isfinite(table.barrier)].iloc[1:]
    low = table[table.index.isin(land.minima.index[:LOW])]
    usual = np.median([0, *(low.height + low.escape)])  # the global minimum needs no way out
    spread = max([0, *low.height])
    return table[["height", "escape", "basin"]], float(min(HIGH * usual, LEVEL * spread))


def _links(land: Landscape) -> pd.Series:
    ends = land.transition_states[["minimum_1", "minimum_2"]].to_numpy().ravel()
    return pd.Series(np.bincount(ends, minlength=land.counts.minima + 1))


def _attacks(land: Landscape, suspects: pd.DataFrame) -> pd.Series:
    """How many searches for a saddle have left, or been aimed at, each suspect's basin."""
    made = land.saddle_searches
    counts = {}
    for id, escape in suspects.escape.items():
        group = groups(land, land.minima.cost[id] + escape * (1 - 1e-6))
        inside = group.index[group == id]
        counts[id] = (made.origin.isin(inside) | made.target.isin(inside)).sum()
    return pd.Series(counts)


def discovery(land: Landscape, points: int = 200) -> pd.DataFrame:
    """How many minima and transition states were known after each number of searches."""
    made = np.unique(np.linspace(0, land.counts.searches, points).round().astype(int))
    found = {
        "minima": land.minima,
        "transition_states": land.transition_states,
        "lowest": land.minima.head(LOW),
    }
    counts = {name: np.searchsorted(np.sort(table.search), made, "right") for name, table in found.items()}
    return pd.DataFrame(counts, pd.Index(made, name="searches"))
