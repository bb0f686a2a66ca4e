"""A campaign's design: stages read from a TOML file. `designs/full.toml` explains each key."""

import re
import tomllib
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from vitalscape.checks import listed, whole_number, whole_numbers
from vitalscape.errors import VitalscapeError, unknown
from vitalscape.storage import existing
from vitalscape.study.inputs import window_hours
from vitalscape.study.settings import EFFORTS, USUAL_MODELS, Grid

_FIT_DEFAULTS = {
    "windows": "1",
    "hidden": 3,
    "models": USUAL_MODELS,
    "penalty": None,
    "penalty_factor": 1,
    "repeats": 1,
}


@dataclass(frozen=True)
class Stage:
    name: str
    fits: list[dict[str, Any]]
    after: str = ""
    size: int = 0
    keep: int = 0
    coverage: float = 0.5
    leading: list[int] = field(default_factory=list)
    leader: bool = False
    same: bool = False
    combinations: list[Any] = field(default_factory=list)
    steps: Any = None  # in place of the design's

    def grid(self, steps: Any, seed: int, hours: int) -> Grid:
        steps = steps if self.steps is None else self.steps
        settings: list[Any] = []
        for given in self.fits:
            each = _FIT_DEFAULTS | given
            windows = [name for window in listed(each.pop("windows")) for name in _windows(window, hours)]
            splits = range(seed, seed + whole_number(each.pop("repeats"), "repeats", 1))
            settings += Grid.of(
                windows=windows, **each, splits=splits, steps=steps, seed=seed, hours=hours
            ).settings
        return Grid(tuple(listed(settings)))


@dataclass(frozen=True)
class Design:
    name: str
    stages: dict[str, Stage]
    steps: Any = (20, 1000)
    measurements: list[str] = field(default_factory=list)

    def adjusted(self, size: int | None = None, **settings: Any) -> Design:
        """Cut short or carried on to combinations of `size`, with `settings` (such as `hidden=[7]`) in the
        stages of all combinations. None leaves a thing as it is."""
        given = {name: value for name, value in settings.items() if value is not None}
        stages = [
            replace(stage, fits=[each | given for each in stage.fits]) if stage.size else stage
            for stage in self.stages.values()
        ]
        if size is not None:
            stages = _up_to(stages, whole_number(size, "size", 1))
        return replace(self, stages={stage.name: stage for stage in stages})


def _up_to(stages: list[Stage], size: int) -> list[Stage]:
    sized = [stage for stage in stages if 0 < stage.size <= size]
    if not sized:
        raise VitalscapeError(f"The design has no stage with combinations of at most {size}.")
    for n in range(sized[-1].size + 1, size + 1):
        sized.append(replace(sized[-1], name=f"sets of {n}", after=sized[-1].name, size=n, keep=n + 1))
    others = {stage.name: stage for stage in stages if not stage.size}
    return sized + [
        replace(
            stage,
            after=stage.after if stage.after in others else sized[-1].name,
            leading=[n for n in stage.leading if n <= size],
            combinations=[names for names in stage.combinations if len(names) <= size],
        )
        for stage in others.values()
    ]


def read_design(source: str | Path) -> Design:
    """The design of an effort ("quick", "standard" or "full"), or the one in a TOML file."""
    if source in EFFORTS:
        path = Path(__file__).with_name("designs") / f"{source}.toml"
    elif isinstance(source, str) and source.isalpha():
        raise unknown("effort", source, EFFORTS)
    else:
        path = existing(source, "design")
    try:
        table = tomllib.loads(
            path.read_text(encoding="utf-8-sig").replace("\xa0", " ")
        )  # as a web page pastes it
        _check_keys(table, ["steps", "measurements", "stage"])
        stages: dict[str, Stage] = {}
        for entry in table.pop("stage", []):
            stage = _stage(entry, stages)
            stages[stage.name] = stage
        if not stages:
            raise VitalscapeError("It has no [[stage]].")
    except (OSError, ValueError, TypeError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise VitalscapeError(f"Cannot use the design {path.name}: {cause}") from error
    return Design(path.stem, stages, **table)


def _stage(entry: dict[str, Any], earlier: dict[str, Stage]) -> Stage:
    _check_keys(entry, [each.name for each in fields(Stage)])
    if not entry.get("name") or not entry.get("fits") or entry["name"] in earlier:
        raise VitalscapeError("Each stage needs a `name` of its own and `fits`.")
    stage = Stage(**entry)
    for each in stage.fits:
        _check_keys(each, list(_FIT_DEFAULTS))
    whole_numbers("Each of size, keep and leading", [stage.size, stage.keep, *listed(stage.leading)], 0)
    if not (stage.size or stage.leading or stage.leader or stage.same or stage.combinations):
        raise VitalscapeError(f"Stage {stage.name!r} needs size, leading, leader, same or combinations.")
    if (
        stage.after or stage.keep or stage.leading or stage.leader or stage.same
    ) and stage.after not in earlier:
        raise VitalscapeError(f"Stage {stage.name!r} needs `after` to name an earlier stage.")
    named = [each.split() if isinstance(each, str) else list(each) for each in stage.combinations]
    return replace(stage, leading=listed(stage.leading), combinations=named)


def _check_keys(table: dict[str, Any], known: list[str]) -> None:
    for key in table:
        if key not in known:
            raise unknown("key", key, known)


def _windows(window: Any, hours: int) -> list[str]:
    """Spell out "each hour" and "each 3 hours", and leave out what lies beyond a shorter study's hours."""
    if match := re.fullmatch(r"each (?:hour|(\d+) hours)", str(window)):
        length = int(match[1] or 1)
        return [f"{first}-{first + length - 1}" for first in range(1, hours - length + 2)]
    return [window] if window_hours(window, max(hours, 48))[-1] <= hours else []
