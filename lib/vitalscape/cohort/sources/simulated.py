"""A made-up cohort with a known answer.

Four hidden states (brain, kidney, heart, acid) drift through each stay and show in GCS, BUN, HR and
lactate. Death depends on where they stand at hour 48, so later hours predict better than earlier ones.
Apart from that, episodes of shock and of lung failure build up over some hours, and bring treatment.
"""

from numbers import Integral

import numpy as np
import pandas as pd

from vitalscape.cohort.audit import Audit
from vitalscape.cohort.cleaning import Raw
from vitalscape.errors import VitalscapeError

PLANTED = {"brain": 1.9, "kidney": 1.8, "heart": 1.2, "acid": 0.7}  # log odds of death per SD
MEMORY = 40  # hours over which a hidden state forgets all but 1/e of its past
LONGEST = 168  # hours
MOST_STAYS = 100_000


def read(_: None, catalogue: pd.DataFrame, size: int = 2000, seed: int = 0) -> Raw:
    if not isinstance(size, Integral) or not 1 <= size <= MOST_STAYS:
        raise VitalscapeError(f"The simulated cohort's size must be from 1 to {MOST_STAYS:,}, not {size}.")
    if not isinstance(seed, Integral) or seed < 0:
        raise VitalscapeError(f"The seed must be a whole number, 0 or more, not {seed}.")
    rng = np.random.default_rng(seed)
    stays = _admissions(rng, size)
    state = {name: _drift(rng, size) for name in PLANTED}
    decisive_hour = np.minimum(stays["hours"].to_numpy().astype(int), 47)
    risk = sum(weight * state[name][np.arange(size), decisive_hour] for name, weight in PLANTED.items())
    stays["died"] = risk + 0.02 * (stays["age"] - 64) + rng.logistic(size=size) > 2.9

    # From here on, arrays hold only the hours that lie within a stay, one stay after another.
    within = np.arange(LONGEST) < stays["hours"].to_numpy()[:, None]
    stay, hour = np.nonzero(within)
    brain, kidney, heart, acid = (state[name][within] for name in PLANTED)
    shock, shock_ahead = _episodes(rng, stay, hour, size, 0.55)
    lung, lung_ahead = _episodes(rng, stay, hour, size, 0.3)
    ventilated = (rng.random(size) < 0.3)[stay] & (hour < rng.uniform(8, 60, size)[stay]) | (lung > 0.45)
    has_line = (rng.random(size) < 0.7)[stay]
    parts = []

    def usual(sd: float) -> np.ndarray:
        """A patient's own constant offset."""
        return rng.normal(0, sd, size)[stay]

    def chart(name: str, when: np.ndarray, level: np.ndarray, noise: float, digits: int = 0) -> None:
        rows = np.flatnonzero(when)
        value = level[rows] + rng.normal(0, noise, len(rows))
        value = value.clip(*catalogue.loc[name, ["min", "max"]]).round(digits)
        value[rng.random(len(rows)) < 0.001 * (name in ("HR", "TEMP", "ASBP"))] = 0  # a loose sensor
        time = np.minimum(hour[rows] + minute[rows] / 60, stays["hours"].to_numpy()[stay[rows]])
        code = pd.Categorical.from_codes(np.full(len(rows), catalogue.index.get_loc(name)), catalogue.index)
        parts.append(pd.DataFrame({"stay": stays.index[stay[rows]], "hours": time, "measurement": code}))
        parts[-1]["value"] = value

    def every(hours: float, share_of_stays: float = 1) -> np.ndarray:
        """Irregular times, `hours` apart on average."""
        return (rng.random(len(hour)) < 1 / hours) & (rng.random(size) < share_of_stays)[stay]

    minute = rng.integers(1, 61, len(hour))
    vitals, cuff, gases = every(1.08), every(2) & ~has_line | every(8), every(4) & (has_line | ventilated)
    bloods = (every(11) | (hour == 1)) & (rng.random(size) < 0.97)[stay]
    pressure = 86 + usual(6) - 24 * shock - 6 * shock_ahead
    oxygen = np.where(ventilated, 0.4 + 0.4 * lung, 0.25 + 0.1 * lung_ahead)
    oxygenation = (370 + usual(45)) * (1 - 0.62 * lung - 0.15 * lung_ahead)

    chart("HR", vitals, 86 + 13 * heart + 14 * shock_ahead, 5)
    chart("MAP", vitals, pressure, 4)
    chart("ASBP", vitals & has_line, 1.45 * pressure + usual(8) - 3 * heart, 7)
    chart("ADBP", vitals & has_line, 0.75 * pressure + usual(5), 5)
    chart("NISBP", cuff, 1.42 * pressure + usual(8), 9)
    chart("NIDBP", cuff, 0.73 * pressure + usual(5), 7)
    chart("RR", every(2), 18 + usual(2.5) + 8 * lung_ahead + acid, 2.5)
    chart("SpO2", every(2), 97 + usual(1) - 5 * lung_ahead, 1.2)
    chart("TEMP", every(4), 37 + usual(0.45) + 0.5 * shock_ahead, 0.3, 1)
    chart("GCS", every(3.5, 0.99), 12 - 3.2 * brain, 0.8)
    chart("urine", every(2.2, 0.96), 110 * np.exp(usual(0.4) - 0.25 * kidney - 0.6 * shock), 25)
    chart("BUN", bloods, 21 * np.exp(0.6 * kidney), 1.5)
    chart("creatinine", bloods, np.exp(0.35 * kidney + usual(0.35)), 0.08, 1)
    chart("HCO3", bloods, 24 - 2.5 * acid + usual(2.5), 1)
    chart("Na", bloods, 139 + usual(4), 1.5)
    chart("K", bloods, 4.1 + usual(0.4), 0.3, 1)
    chart("glucose", bloods, 130 * np.exp(usual(0.22)), 18)
    chart("HCT", bloods, 31 + usual(4), 1.5, 1)
    chart("WBC", bloods, 11 * np.exp(usual(0.4)), 1, 1)
    chart("platelets", bloods, 190 * np.exp(usual(0.45)), 12)
    chart("Mg", every(14, 0.9), 2 + usual(0.25), 0.15, 1)
    chart("lactate", every(9, 0.6), 1.8 * np.exp(0.45 * acid + 0.4 * shock), 0.2, 1)
    chart("bilirubin", every(30, 0.45), 0.9 * np.exp(usual(0.8)), 0.1, 1)
    chart("albumin", every(40, 0.4), 3 + usual(0.5), 0.15, 1)
    chart("pH", gases, 7.39 - 0.03 * acid + usual(0.03), 0.02, 2)
    chart("PaCO2", gases, 40 + usual(5) + 6 * lung, 3)
    chart("PaO2", gases, oxygenation * oxygen, 8)
    chart("FiO2", gases | (every(4) & ventilated), oxygen, 0, 2)
    chart("weight", hour == 0, 80 * np.exp(usual(0.2)), 0, 1)
    chart("ventilation", ventilated | _just_after(ventilated, hour), ventilated.astype(float), 0)
    choice = rng.choice(4, size, p=[0.5, 0.15, 0.05, 0.3])[stay]  # the last is no drug
    for number, (drug, dose) in enumerate(
        {"norepinephrine": 0.2, "dopamine": 12, "epinephrine": 0.1}.items()
    ):
        running = (shock > 0.8) & (choice == number)
        chart(drug, running | _just_after(running, hour), running * shock * dose * np.exp(usual(0.5)), 0, 3)

    events = pd.concat(parts, ignore_index=True)
    audit = Audit(
        notes=["Planted signal: death depends on GCS, BUN, HR and lactate, as they stand at hour 48."]
    )
    audit.add("found", "simulated stays", size)
    audit.add("read", "simulated chart", len(events))
    credit = f"Simulated from seed {seed}. It describes no real patient."
    return Raw("Simulated cohort", stays, events, audit, credit, simulated=True)


def _admissions(rng: np.random.Generator, size: int) -> pd.DataFrame:
    patient = np.cumsum(rng.random(size) < 0.9)  # one stay in ten is a readmission
    short = rng.random(size) < 0.1
    hours = np.where(short, rng.uniform(6, 48, size), 48.1 + rng.exponential(22, size))
    columns = {
        "patient": 500_000 + patient,
        "age": rng.normal(64, 16, size + 1).clip(18, 90).round()[patient],
        "sex": rng.choice(["female", "male"], size + 1, p=[0.44, 0.56])[patient],
        "unit": rng.choice(["medical", "surgical", "coronary care"], size, p=[0.45, 0.35, 0.2]),
        "hours": hours.clip(max=LONGEST).round(1),
    }
    return pd.DataFrame(columns, index=700_001 + np.arange(size))


def _drift(rng: np.random.Generator, size: int) -> np.ndarray:
    """Stays x hours of a stationary autoregressive process with unit variance."""
    kept = np.exp(-1 / MEMORY)
    path = rng.standard_normal((LONGEST, size))
    for hour in range(1, LONGEST):
        path[hour] = kept * path[hour - 1] + np.sqrt(1 - kept**2) * path[hour]
    return path.T


def _episodes(
    rng: np.random.Generator, stay: np.ndarray, hour: np.ndarray, size: int, share: float
) -> tuple[np.ndarray, np.ndarray]:
    """The depth, from 0 to 1, of an episode in a `share` of stays, and of its warning signs 4 h ahead."""
    peak, width = rng.uniform(8, 70, size)[stay], rng.uniform(3, 7, size)[stay]
    affected = (rng.random(size) < share)[stay]
    now, ahead = (affected * np.exp(-0.5 * ((hour + lead - peak) / width) ** 2) for lead in (0, 4))
    return now, ahead


def _just_after(on: np.ndarray, hour: np.ndarray) -> np.ndarray:
    return np.roll(on, 1) & (hour > 0)
