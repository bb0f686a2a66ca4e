"""What the landscape report says."""

from collections.abc import Mapping

import pandas as pd

from vitalscape.landscape.database import Landscape
from vitalscape.landscape.graph import groups
from vitalscape.landscape.verdict import LOW, Verdict, discovery, verdict
from vitalscape.report.wording.campaign import Words, by_sign, question, with_interval
from vitalscape.report.wording.names import joined, outcome_words, spelled_out
from vitalscape.study.campaign.stages import Campaign
from vitalscape.study.evaluation.metrics import Estimate
from vitalscape.study.landscapes import PanelProblem

LETTERS = "ABCDEFGH"  # for branches; ids would cover one another on a phone
ALIKE = 0.02  # AUCs this close make no practical difference


def cut_short(*landscapes: Landscape) -> str:
    """Empty unless the search of the last of them was interrupted."""
    land = landscapes[-1]
    if not land.interrupted:
        return ""
    return (
        f"The search of the network with {_shape(land)} was cut short, after {land.counts.searches:,} "
        "searches. This page uses what it had found."
    )


def same_landscape(land: Landscape, problem: PanelProblem) -> str:
    return (
        f"The network is that of the landscape report at the same settings: {joined(problem.measurements)}, "
        f"with {_shape(land)}. {_counted(land.counts.searches, 'search', 'searches')} found "
        f"{_counted(land.counts.minima, 'minimum', 'minima')}."
    )


def method(
    land: Landscape, problem: PanelProblem, campaign: Campaign, given: object, ceiling: float | None
) -> str:
    """`given` are the measurements that the settings named, if any."""
    hours = f"hour{'s' if '-' in problem.window else ''} {problem.window.replace('-', ' to ')}"
    shares = "three fifths" if campaign.careful else "half"
    part = (
        f"Whole groups by {campaign.folds} are held out"
        if campaign.folds
        else f"It is fitted to {shares} of the stays"
    )
    chosen = (
        "The measurements were named for this report."
        if given
        else "The measurements are those that the survey report recommends at the same settings. The "
        "held-out patients helped to choose them, so the AUC to quote for them is the survey's."
    )
    return (
        f"The network has {_shape(land)}. Its inputs are from {hours}, counted back from hour "
        f"{campaign.hours} of the stay. {part}, and the held-out stays score it. {chosen} The AUCs here "
        "describe the minima: choosing one by them would flatter it. They and the verdict are of this one "
        "split of the patients, and may differ under another."
        + ("" if ceiling is None else f" The search added nothing that costs over {ceiling:g}.")
    )


def marks(land: Landscape, judged: Verdict) -> Words:
    """What the graph must show for its caption to be checked: keywords of both of its forms."""
    labels = {land.minima.index[0]: "Lowest"}
    if not _is_decided(judged):  # a label would choose the lowest minimum's part, which may yet be an island
        return {"labels": labels if groups(land).mode()[0] in labels else {}, "scale_bar": None}
    hardest = judged.candidates.escape.nlargest(1).index
    labels |= dict(zip(judged.rivals or hardest, LETTERS, strict=False))
    return {"labels": labels, "scale_bar": judged.high_barrier or None}


def tree(judged: Verdict) -> Words:
    bar = f"The bar on the left is what counts as a high barrier, {judged.high_barrier:.3g}."
    bar = bar if judged.high_barrier else ""  # a lone minimum has no barriers
    others = "Any other long branch ends too high to count, or has been searched too little."
    if judged.rivals:
        title = "Several funnels: a fit can be trapped away from the lowest minimum"
        climbs = [
            f"{letter} (minimum {id}) {judged.candidates.escape[id]:.3g}"
            for id, letter in zip(judged.rivals, LETTERS, strict=False)
        ]
        which = (
            "Each trap" if len(climbs) == len(judged.rivals) else f"Each of the {len(climbs)} lowest traps"
        )
        reading = f"{bar} {which} has a letter, and needs a longer climb to reach any lower minimum: "
        reading += f"{joined(climbs)}. {others}"
    elif _is_decided(judged):
        title, reading = "One funnel: no low branch is cut off by a high barrier", bar
        if len(escapes := judged.candidates.escape):
            reading += (
                f" Of the low side branches, the hardest to leave is A (minimum {escapes.idxmax()}). Its "
                f"climb is {escapes.max():.3g}, less than the bar, so it is no trap. {others}"
            )
    else:
        title = "The minima found so far, and the passes between them"
        reading = (
            "The search is unfinished, so a long side branch may only mean that its way out is not yet known."
        )
    return {
        "title": title,
        "alt": "A tree whose branches end at the minima, coloured by held-out AUC.",
        "caption": "Fitting a network is like walking downhill in a range of valleys, where height is the "
        "cost: how badly the network fits the training patients. Each valley floor, or minimum, is one "
        "possible fit. In this disconnectivity graph each branch ends at one minimum, at the height of its "
        "cost, and two branches join at the height of the lowest known pass between them. Left and right "
        f"mean nothing. {reading}",
    }


def scores(minima: pd.DataFrame, score: str) -> Words:
    most, low, high = _spread(minima.auc)
    title, caption = {
        "auc": (
            f"{most.capitalize()} of the minima have a held-out AUC of {low:.3f} to {high:.3f}",
            "If a closer fit to the training patients meant better predictions, points further left would "
            "be higher.",
        ),
        "held_out_cost": (
            "The cost of each minimum on the held-out patients",
            "If a closer fit meant better predictions, points further left would be lower.",
        ),
        "risk_gap": (
            "How far each minimum's risks are from the closest fit's",
            "The gap is how far, on average, its predicted risk for a patient is from the closest fit's.",
        ),
    }[score]
    return {
        "title": title,
        "alt": f"{title}, against training cost.",
        "caption": f"Each point is one fitted network, not a patient. {caption}",
    }


def averaging(averages: pd.DataFrame) -> Words:
    gain = Estimate.at(averages.iloc[-1], "gain")
    effect = by_sign(gain, "ranks patients better than", "ranks patients worse than", "cannot be told from")
    return {
        "title": f"The average of all the minima {effect} the closest fit alone",
        "alt": "The held-out AUC gained over the closest fit, against the number of minima averaged.",
        "caption": "Each point averages the risks that so many of the lowest minima give each patient. "
        "The band is the 95% interval of its gain over the closest fit, on the same held-out patients.",
    }


def averages(table: pd.DataFrame) -> Words:
    return {
        "frame": _blank_first(table, ["gain", "gain_low", "gain_high"]),
        "title": "What averaging the minima gains",
        "note": "With 95% intervals. The gain is over the closest fit alone; a lower cost is better.",
        "labels": {
            "minima": "Minima averaged",
            "auc": "Held-out AUC",
            "gain": "Gain",
            "held_out_cost": "Held-out cost",
        },
        "formats": {"gain": "+z.3f", "held_out_cost": ".4f"},
    }


def search(land: Landscape) -> Words:
    known = discovery(land)
    late = 1 - known.iloc[len(known) // 2] / known.iloc[-1].clip(lower=1)
    return {
        "title": f"The second half of the search found {late.minima:.0%} of the minima, and "
        f"{late.lowest:.0%} of the lowest {known.lowest.iloc[-1]}",
        "alt": "Shares of the minima and transition states known, against searches made.",
        "caption": "A curve that has gone flat means that little is left to find. The verdict rests on the "
        "lowest minima; poor fits usually go on turning up long after those are known.",
    }


def verdict_sentence(judged: Verdict) -> str:
    if judged.is_close:
        return (
            f"The verdict is “{judged.name}”, but it is a close call: the hardest low branch needs about "
            "the climb that counts as a high barrier. Another search may give the other verdict."
        )
    if judged.name == "single funnel":
        return (
            "The landscape is a single funnel: no low minimum is cut off from the lowest by a high barrier."
        )
    if judged.name == "several funnels":
        count = len(judged.rivals)
        rivals = "another low minimum lies" if count == 1 else f"{count} other low minima lie"
        return f"The landscape has several funnels: {rivals} behind a high barrier, and could trap a fit."
    return "The search has not gone far enough to tell whether the landscape is one funnel or several."


def evidence(judged: Verdict) -> Words:
    checks = {  # what is checked, and the form of its numbers
        "searches": ("Searches made", ",.0f"),
        "connected": (f"Of the {LOW} lowest minima, connected to the lowest", ".0%"),
        "mapped": ("Of all minima, connected to the lowest", ".0%"),
        "early": (f"Of the {LOW} lowest minima, found in the first half of the search", ".0%"),
        "margin": ("Distance of the highest barrier from the limit in the last row", ".3g"),
        "attacks": ("Searches for a lower way out of a possible trap", ",.0f"),
        "links": ("Transition states of the median low minimum", "g"),
        "escape": ("Highest barrier out of a low minimum, for a single funnel", ".3g"),
    }
    rows = []
    for check in judged.evidence.itertuples():
        name, form = checks[check.Index]
        needed = f"{'under' if check.Index == 'escape' else 'at least'} {check.needed:{form}}"
        rows.append((name, format(check.found, form), needed, check.met))
    table = pd.DataFrame(rows, columns=["Check", "Found", "Needed", "Met"])
    note = (
        "The last row decides between one funnel and several, once all those above it are met. The distance "
        "from its limit must be at least as far as that limit moved in the second half of the search."
    )
    return {"frame": table, "title": f"Evidence for the verdict: {judged.name}", "note": note}


def pathway(path: pd.DataFrame) -> Words:
    climb = path.cost.max() - path.cost.iloc[0]
    return {
        "title": f"From minimum {path.id.iloc[0]} to minimum {path.id.iloc[-1]} takes "
        f"{_counted(len(path) // 2, 'step')} and a climb of {climb:.3g}",
        "alt": "Cost along the pathway from the low minimum that is hardest to leave to the closest fit.",
        "caption": "The easiest known route to the closest fit, from the low minimum that is hardest to "
        "leave. The points are computed; the line between them only guides the eye.",
    }


def lowest(table: pd.DataFrame, temperature: float) -> Words:
    return {
        "frame": _blank_first(table, ["risk_gap", "barrier", "time"]),
        "title": "The lowest minima",
        "note": "The gap in risk, the barrier and the passage time are to the closest fit; ∞ means no known "
        f"route. Passage times are at temperature {temperature:.2g}, about one over the number of "
        "training stays.",
        "labels": {
            "id": "Minimum",
            "cost": "Training cost",
            "held_out_cost": "Held-out cost",
            "auc": "Held-out AUC",
            "risk_gap": "Gap in risk",
            "barrier": "Barrier",
            "time": "Passage time",
        },
        "formats": {
            "id": "d",
            "cost": ".6f",
            "held_out_cost": ".4f",
            "risk_gap": ".1%",
            "barrier": ".3g",
            "time": ".1e",
        },
        "rows": 10,
    }


def heat_capacity(peaks: pd.DataFrame) -> Words:
    return {
        "title": f"The heat capacity has {_counted(len(peaks), 'peak')}, where one set of minima gives way "
        "to another",
        "alt": "Heat capacity against temperature.",
        "caption": "For landscape specialists. The table names the minima behind each numbered peak.",
    }


def frustration() -> Words:
    return {
        "title": "The barriers of the occupied minima, as multiples of their heights",
        "alt": "Frustration against temperature.",
        "caption": "For landscape specialists. A minimum that is nearly level with the lowest scores high "
        "even behind a small barrier, so the verdict does not rest on this.",
    }


def peaks(table: pd.DataFrame) -> Words:
    def few(ids: list[int]) -> str:
        return ", ".join(map(str, ids[:5])) + (f", and {len(ids) - 5:,} more" if len(ids) > 5 else "")

    table = table.assign(emptying=table.emptying.map(few), filling=table.filling.map(few))
    return {
        "frame": table.set_axis(pd.RangeIndex(1, len(table) + 1, name="Peak")),
        "title": "Peaks in the heat capacity",
        "labels": {
            "temperature": "Temperature",
            "heat_capacity": "Heat capacity",
            "emptying": "Minima that empty",
            "filling": "Minima that fill",
        },
        "formats": {"temperature": ".2g"},
    }


def traps(landscapes: Mapping[str, Landscape]) -> dict[str, dict[int, str]]:
    """Labels for `plot_landscapes`, so that each graph shows why its verdict is what it is."""
    return {name: dict(zip(verdict(land).rivals, LETTERS, strict=False)) for name, land in landscapes.items()}


def other_trees(landscapes: Mapping[str, Landscape]) -> Words:
    sizes = [len(land.minima) for land in landscapes.values()]
    found = f"runs from {min(sizes):,} to {max(sizes):,}, depending on the network"
    found = found if len(set(sizes)) > 1 else f"is {sizes[0]:,} for each network"
    return {
        "title": f"The number of minima found {found}",
        "alt": "Disconnectivity graphs for other numbers of nodes and penalties.",
        "caption": "Each graph has its own scale of cost, so compare their shapes. Letters mark traps.",
    }


def other_networks() -> Words:
    return {
        "title": "Landscapes by size of network and penalty",
        "labels": {
            "network": "Network",
            "searches": "Searches",
            "minima": "Minima",
            "transition_states": "Transition states",
            "cost": "Lowest cost",
            "auc": "Its held-out AUC",
            "verdict": "Verdict",
        },
        "formats": {"cost": ".5f"},
    }


def finding(
    land: Landscape,
    minima: pd.DataFrame,
    averaged: pd.DataFrame,
    judged: Verdict,
    problem: PanelProblem,
    campaign: Campaign,
) -> Words:
    score, outcome = Estimate.at(averaged.iloc[0], "auc"), outcome_words(campaign.outcome)
    numbers: Words = {"Held-out AUC of the closest fit": score}
    details = [
        f"Each fit predicts {question(campaign)}{',' if campaign.base else ''} from "
        f"{spelled_out(campaign.cohort, problem.measurements)}. The closest fit is the one that matches the "
        "training patients best. The AUC is the chance that a patient with the outcome is given a higher "
        "risk than one without: 0.5 is a coin toss, and 1 is perfect."
    ]
    if len(minima) == 1:
        headline = (
            f"The search found only one way to fit this network. It predicts {outcome} with a held-out AUC "
            f"of {with_interval(score, '.3f')}."
        )
    else:
        most, low, high = _spread(minima.auc)
        ranking = f"for ranking patients by their risk of {outcome}"
        if high - low <= ALIKE:
            answer, beside = f"It hardly matters {ranking}", f"by no more than {ALIKE}"
        elif high - low > score.high - score.low:
            answer, beside = f"It matters {ranking}", "by more than the uncertainty of a single fit"
        else:
            answer = f"These data cannot tell whether it matters {ranking}"
            beside = f"by more than {ALIKE}, but by less than the uncertainty of a single fit"
        headline = f"{answer}: {most} of {len(minima):,} fits have a held-out AUC of {low:.3f} to {high:.3f}."
        details.insert(0, f"Those AUCs differ {beside}. The closest fit's is {with_interval(score, '.3f')}.")
        gain = numbers["AUC gained by averaging all fits"] = Estimate.at(averaged.iloc[-1], "gain")
        meaning = by_sign(
            gain,
            "so the average ranks patients better",
            "so the average ranks patients worse",
            "so these patients cannot tell whether it helps",
        )
        details += [
            "A typical fit's predicted risk for a patient differs from the closest fit's by "
            f"{100 * minima.risk_gap.iloc[1:].median():.1f} percentage points on average. Averaging the "
            f"risks of all the fits changes the AUC by {with_interval(gain, '+z.3f')}, {meaning}."
        ]
    numbers |= {"Different fits (minima)": len(minima), "Passes between them": land.counts.transition_states}
    return {"headline": headline, "details": [*details, verdict_sentence(judged)], "numbers": numbers}


def _blank_first(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """These columns compare each row with the first, which is not compared with itself."""
    return table.assign(**{name: table[name].iloc[1:] for name in columns})


def _is_decided(judged: Verdict) -> bool:
    return judged.name != "not sampled enough"


def _shape(land: Landscape) -> str:
    return f"{_counted(land.surface.hidden, 'hidden node')} and a penalty of {land.surface.penalty:g}"


def _spread(values: pd.Series) -> tuple[str, float, float]:
    """How many lie between which two values."""
    most, tail = ("all", 0) if len(values) < 20 else ("nine in ten", 0.05)
    return most, values.quantile(tail), values.quantile(1 - tail)


def _counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
