"""The tables of the data audit. Nothing here describes fewer than 11 patients."""

import numpy as np
import pandas as pd

from vitalscape.cohort.cohort import Cohort
from vitalscape.report.tables import FEWEST_SHOWN, count, is_small

ALL = "All"
MOST_SYSTEMS = 5  # drawn apart; any others are pooled
FEWEST_COMPARED = 30  # patients in a system, below which its quartiles differ by chance


def flow(cohort: Cohort, outcome: str, hours: int) -> pd.DataFrame:
    """From the stays in the source to those that a model of `outcome` can use."""
    left_out = cohort.audit.table.query("step == 'left out'")
    complete = cohort.complete(hours)
    known = cohort.stays[outcome].notna()
    stages = [
        ("In the source", list(zip(left_out["reason"], left_out["count"], strict=True))),
        ("In the cohort", [(f"ended within {hours} hours", (~complete).sum())]),
        (f"Stayed the full {hours} hours", [("outcome not recorded", (complete & ~known).sum())]),
        ("Used to predict the outcome", []),
    ]
    rows, total, blurred = [], len(cohort.stays) + left_out["count"].sum(), False
    for number, (stage, losses) in enumerate(stages):
        if number < len(stages) - 1 and not any(lost for _, lost in losses):
            continue  # the next line has the same total
        # A total is rounded where the difference from its neighbour would give a small count away.
        hides = any(is_small(lost) for _, lost in losses)
        rough = (hides if number == 0 else blurred) and total >= FEWEST_SHOWN
        rows.append((stage, f"about {round(total, -1):,}" if rough else count(total)))
        rows += [(f"Left out: {reason}", count(lost)) for reason, lost in losses if lost]
        total, blurred = total - sum(lost for _, lost in losses), number > 0 and (blurred or hides)
    return pd.DataFrame(rows, columns=["Step", "Number"])


def balance(cohort: Cohort) -> pd.DataFrame:
    """Rows read, derived and dropped, as signed numbers that add up to the last line."""
    table = cohort.audit.table.groupby(["step", "reason"])["count"].sum().sort_values(ascending=False)
    signs = {"read": 1, "derived": 1, "dropped": -1}
    rows = [
        (f"{step.capitalize()}: {reason}", sign * number)
        for step, sign in signs.items()
        for (each, reason), number in table.items()
        if each == step
    ]
    return pd.DataFrame([*rows, ("Kept", len(cohort.events))], columns=["What happened", "Rows"])


def corrections(cohort: Cohort) -> pd.DataFrame:
    """For each measurement, the values that were changed, or dropped as implausible or unreadable."""
    reasons = ["implausible value", "text that is not a number"]
    table = cohort.audit.table
    table = table[(table["step"] == "changed") | table["reason"].isin(reasons)]
    kept = cohort.events["measurement"].value_counts().reindex(table["measurement"]).to_numpy()
    dropped = table["step"] == "dropped"
    columns = {
        "Measurement": table["measurement"],
        "What happened": table["reason"].mask(dropped, "dropped: " + table["reason"]),
        "Rows": table["count"],
        "Share": table["count"] / (kept + table["count"] * dropped).clip(lower=table["count"]),
    }
    result = pd.DataFrame(columns).sort_values("Rows", ascending=False, ignore_index=True)
    return result.assign(Share=result["Share"].mask(is_small(result["Rows"])))


def patients(cohort: Cohort, outcome: str) -> pd.DataFrame:
    """Who the patients are, over all stays and by outcome."""
    stays = cohort.stays
    labels = ("Died", "Survived") if outcome == "died" else (f"{outcome}: yes", f"{outcome}: no")
    groups = {ALL: stays} | {label: stays[stays[outcome] == 1 - n] for n, label in enumerate(labels)}
    enough = {name: group["patient"].nunique() >= FEWEST_SHOWN for name, group in groups.items()}
    groups = groups if all(enough.values()) else {ALL: stays}
    rows = {"Stays": [count(len(group)) for group in groups.values()]}
    numbers = {"age": "Age, years", "hours": "Hours in the ICU", "saps": "SAPS-I", "sofa": "SOFA"}
    for column, label in numbers.items():
        if column in stays and stays[column].nunique() > 1:
            rows[label] = [quartiles(group[column], group["patient"]) for group in groups.values()]
    for column, label in {"sex": "Sex", "unit": "Unit", "system": "Charted in", "set": "Set"}.items():
        if column in stays and stays[column].nunique() > 1:
            pooled = stays[["patient"]].assign(value=_pooled(stays[column], stays["patient"]))
            cells = _shares({name: pooled.loc[group.index] for name, group in groups.items()})
            rows |= {f"{label}: {value}": list(row) for value, row in cells.iterrows()}
    return pd.DataFrame.from_dict(rows, "index", columns=list(groups))


def _pooled(values: pd.Series, patient: pd.Series) -> pd.Series:
    """Categories, with the rarest joined until together they have enough patients to be shown."""
    sizes = patient.groupby(values).nunique().sort_values()
    joined = sizes.index[is_small(sizes) | is_small(sizes.cumsum().shift(fill_value=0))]
    named = [name for name in joined if not is_small(sizes[name])]  # a rare name could itself identify
    rest = "unknown" if set(joined) - set(named) == {"unknown"} else "other"
    return values.mask(values.isin(joined), " or ".join([*named, rest]))


def _shares(groups: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Counts and shares of each value. Small ones are hidden, and so is any that would give one away."""
    stays = pd.DataFrame({name: group["value"].value_counts() for name, group in groups.items()}).fillna(0)
    people = pd.DataFrame(
        {name: group.groupby("value")["patient"].nunique() for name, group in groups.items()}
    )
    numbers, hidden = stays.to_numpy(), is_small(people.reindex(stays.index)).to_numpy(copy=True)
    for _ in range(2):
        for values, mask in (*zip(numbers, hidden, strict=True), *zip(numbers.T, hidden.T, strict=True)):
            if mask.sum() == 1:
                mask[np.argmin(np.where(mask | (values == 0), np.inf, values))] = True
    shown = stays.apply(lambda counts: counts.map(lambda n: count(n, of=counts.sum())))
    return shown.mask(hidden & ~is_small(numbers), "withheld")


def quartiles(values: pd.Series, patient: pd.Series) -> str:
    """ "67 (53 to 78)", or a dash for too few patients."""
    if patient[values.notna()].nunique() < FEWEST_SHOWN:
        return "–"
    return _spread(*values.quantile([0.5, 0.25, 0.75]))


def _spread(*quartiles: float, digits: int = 3) -> str:
    """Three digits at most, since a quartile can be one patient's own value."""
    if np.isnan(quartiles[0]):
        return "–"
    return "{} ({} to {})".format(*(f"{float(f'{number:.{digits}g}'):,g}" for number in quartiles))


def systems(cohort: Cohort) -> pd.Series:
    """What each stay is compared by: its charting system, or else its set, where there are several."""
    for column, label in (("system", "{}"), ("set", "Set {}")):
        if column in cohort.stays and cohort.stays[column].nunique() > 1:
            names = cohort.stays[column].dropna().map(label.format).reindex(cohort.stays.index)
            return names.where(names.isin(names.value_counts().index[:MOST_SYSTEMS]), "Other")
    return pd.Series(ALL, cohort.stays.index)


def window_events(cohort: Cohort, hours: int) -> pd.DataFrame:
    """The window's events, each with its `patient`, `system`, and `interval` since the last like it."""
    events = cohort.events[cohort.events["hours"] <= hours]
    row = cohort.stays.index.get_indexer(events["stay"])
    interval = events["hours"].groupby([row, events["measurement"]], observed=True, sort=False).diff()
    return events.assign(
        stay=row,
        patient=pd.factorize(cohort.stays["patient"])[0][row],
        system=pd.Categorical(systems(cohort)).take(row),
        interval=interval.where(interval > 0),
    )


def summary(events: pd.DataFrame, system: pd.Series | None = None) -> pd.DataFrame:
    """For each measurement (and system): stays, patients, and quartiles of the value and the interval."""
    keys = ["measurement"] if system is None else ["measurement", "system"]
    rows = []
    for key, group in events.groupby(keys, observed=True):
        row = [*key, group["stay"].nunique(), group["patient"].nunique()]
        for column in ("value", "interval"):
            known = group[["patient", column]].dropna()
            enough = known["patient"].nunique() >= FEWEST_SHOWN
            row += list(np.quantile(known[column], [0.5, 0.25, 0.75])) if enough else [np.nan] * 3
        rows.append(row)
    numeric = [
        "stays",
        "patients",
        *(f"{a}{b}" for a in ("value", "interval") for b in ("", "_low", "_high")),
    ]
    table = pd.DataFrame(rows, columns=[*keys, *numeric])
    if system is not None:
        total = table["system"].map(system.value_counts())
        table["rough"] = is_small(total - table["stays"])  # then the middle of the hidden range stands in
        table["share"] = table["stays"].mask(table["rough"], total - FEWEST_SHOWN // 2) / total
    return table


def measurements(table: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    """A `summary` as it is read, the most widely measured first."""
    table = table.sort_values("stays", ascending=False, kind="stable", ignore_index=True)
    entries = cohort.catalogue.reindex(table["measurement"]).reset_index()
    few = is_small(table["patients"])
    values, intervals = (
        table.filter(like="value").mask(entries["unit"] == "yes/no"),
        table.filter(like="interval"),
    )
    columns = {
        "Measurement": table["measurement"],
        "Description": entries["description"],
        "Unit": entries["unit"],
        "Stays with a value": table["stays"].mask(few, 1).map(lambda n: count(n, of=len(cohort.stays))),
        "Median (quartiles)": values.apply(lambda row: _spread(*row), axis=1),
        "Hours between values": intervals.apply(lambda row: _spread(*row, digits=2), axis=1),
    }
    return pd.DataFrame(columns)


def disagreements(by_system: pd.DataFrame) -> list[str]:
    """The measurements for which the middle halves of two systems' values do not even overlap."""
    each = by_system[by_system["patients"] >= FEWEST_COMPARED].groupby("measurement", sort=False)
    apart = each["value_low"].max() > each["value_high"].min()
    return list(apart.index[apart])
