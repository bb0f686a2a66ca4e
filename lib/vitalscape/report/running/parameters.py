"""A notebook's settings: read from its parameters cell, and checked before any work.

The cell is the only declaration. The comment on each line may hold a rule in square brackets, which
the reader sees and this module enforces:

    size = 2  # measurements in a combination [1 to 10]
"""

import ast
import io
import re
import tokenize
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import PurePath, PureWindowsPath
from typing import Any

import yaml

from vitalscape.errors import VitalscapeError, unknown
from vitalscape.storage import existing
lazy from vitalscape.study import inputs

DECLARED = "# Settings"  # how a parameters cell begins
INJECTED = "# Parameters\n"  # how papermill begins the cell that it adds
PRIVATE_RULES = ("path", "address")
TEXT_RULES = (*PRIVATE_RULES, "text", "measurement", "window")
BOUNDS = r"(-?\d\S*) (?:to (-?\d\S*)|or more)"
CHOICES = r"[^][]+ \| [^][]+"
RULE = re.compile(rf"\[((?:list of )?(?:{BOUNDS}|{CHOICES}|{'|'.join(TEXT_RULES)}))\]")


@dataclass(frozen=True)
class Parameter:
    name: str
    default: Any
    rule: str

    @property
    def kind(self) -> str:
        """The rule for one item."""
        return self.rule.removeprefix("list of ")

    def convert(self, value: Any) -> Any:
        """`value`, which may be text from a command line, as the type that the rule names."""
        if self.default is None and str(value).lower() == "none":
            return None
        try:
            if self.kind == self.rule:
                return _item(value, self.kind)
            return [_item(each, self.kind) for each in _items(value, self.kind)]
        except ValueError, yaml.YAMLError:
            message = f"{self.name} cannot be {_plain(value)!r}: it takes {self._wanted()}."
            raise VitalscapeError(message) from None

    def shown(self, value: Any) -> Any:
        """`value` as it may be shared: without the folders or the hosts of this machine."""
        if value is None or self.kind not in PRIVATE_RULES:
            return _plain(value)
        if self.kind == "address":
            return "a Dask cluster"
        # A Windows path splits at either kind of slash.
        names = [PureWindowsPath(each).name for each in (value if isinstance(value, list) else [value])]
        return names if isinstance(value, list) else names[0]

    def _wanted(self) -> str:
        wanted = self.kind.replace(" | ", " or ")
        if bounds := _bounds(self.kind):
            wanted = f"{'a whole number' if isinstance(bounds[0], int) else 'a number'}, {wanted}"
        return wanted if self.kind == self.rule else f"a list, each {wanted}"


def declared(source: str) -> dict[str, Parameter]:
    """The parameters that a cell assigns. One without a rule must keep the type of its default."""
    found, values = {}, assignments(source)
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    comments = {token.start[0]: token.string for token in tokens if token.type == tokenize.COMMENT}
    for name, value in values:
        try:
            default = ast.literal_eval(value)
        except ValueError:  # an expression, whose value only the kernel knows
            default = None
        lines = range(value.lineno, (value.end_lineno or 0) + 1)
        match = RULE.search(" ".join(comments.get(line, "") for line in lines))
        found[name] = Parameter(name, default, match[1] if match else _rule_for(default))
    return found


def checked(parameters: Mapping[str, Parameter], given: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `given` that are `parameters`, converted."""
    values = {name: each.convert(given[name]) for name, each in parameters.items() if name in given}
    hours = values.get("hours", parameters["hours"].default if "hours" in parameters else None)
    for window in _items_of_kind("window", parameters, values):
        inputs.window_hours(window, hours or 48)
    return values


def check_names(parameters: Mapping[str, Parameter], values: Mapping[str, Any], load: Callable) -> None:
    """Refuse `values` that name a file, or something in the cohort that `load` gives, which is not there."""
    for path in _items_of_kind("path", parameters, values):
        if path.endswith((".npz", ".toml")):  # a model or a design; a source may be a name
            existing(path)
    settings = {name: each.default for name, each in parameters.items()} | dict(values)
    measurements = _items_of_kind("measurement", parameters, values)
    if settings.get("data") and (measurements or values.get("base") or values.get("folds")):
        cohort = load(settings["data"])
        inputs.measurements_named(cohort, measurements)
        inputs.Base.of(cohort, values.get("base"), settings.get("outcome") or "died")
        if isinstance(values.get("folds"), str):
            inputs.stay_column(cohort, values["folds"])


def _items_of_kind(kind: str, parameters: Mapping[str, Parameter], values: Mapping[str, Any]) -> list[Any]:
    """Every window, say, among `values`."""
    chosen = [value for name, value in values.items() if value and parameters[name].kind == kind]
    return [item for value in chosen for item in (value if isinstance(value, list) else [value])]


def settle(namespace: dict[str, Any]) -> dict[str, Any]:
    """Check and convert a running notebook's parameters in place, and return them fit for sharing.

    papermill hands the kernel nothing but cells, so the declaration is found in the kernel's history.
    """
    history = namespace.get("In", [])
    starts = [number for number, source in enumerate(history) if source.startswith(DECLARED)]
    if not starts:
        raise VitalscapeError(f"Run the parameters cell first. Its first line must begin {DECLARED!r}.")
    parameters = declared(history[starts[-1]])
    for source in history[starts[-1] :]:
        if source.startswith(INJECTED):
            for name in declared(source).keys() - parameters.keys():
                raise unknown("parameter", name, parameters)
    namespace.update(checked(parameters, namespace))
    return {name: each.shown(namespace[name]) for name, each in parameters.items()}


def scrubbed(source: str, parameters: Mapping[str, Parameter]) -> str:
    """A cell of settings, with each path and address as it may be shared."""
    result = source
    for name, value in assignments(source):
        for node in ast.walk(value) if parameters[name].kind in PRIVATE_RULES else ():
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                written = str(ast.get_source_segment(source, node))
                result = result.replace(written, repr(parameters[name].shown(node.value)))
    return result


def is_settings(source: str) -> bool:
    return source.lstrip().startswith((DECLARED, INJECTED))


def assignments(source: str) -> list[tuple[str, ast.expr]]:
    """Each name that a cell of settings assigns, with the expression for its value."""
    try:
        nodes = [node for node in ast.parse(source).body if isinstance(node, ast.Assign)]
    except SyntaxError as error:
        raise VitalscapeError(f"Line {error.lineno} of the settings is not Python: {error.msg}.") from None
    return [(node.targets[0].id, node.value) for node in nodes if isinstance(node.targets[0], ast.Name)]


def _plain(value: Any) -> Any:
    """Only the type of anything but text and numbers, since a table would show its rows."""
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value if isinstance(value, str | int | float | None) else f"a {type(value).__name__}"


def _rule_for(default: Any) -> str:
    if isinstance(default, list) and default:
        return f"list of {_rule_for(default[0])}" if not isinstance(default[0], list) else "anything"
    rules = {bool: "true | false", int: "integer", float: "number", str: "text"}
    return rules.get(type(default), "anything")


def _bounds(kind: str) -> tuple[float, float] | None:
    """The limits of a numeric rule. The type of the first is the type of the parameter."""
    match = re.fullmatch(BOUNDS, kind)
    return (ast.literal_eval(match[1]), float(match[2] or "inf")) if match else None


def _items(value: Any, kind: str) -> list[Any]:
    if isinstance(value, str) and value.startswith("["):
        value = yaml.load(value, yaml.BaseLoader)  # leaves every item as text: "NO" is not false
    elif isinstance(value, str):
        separator = "," if "," in value or kind == "path" else None
        value = [each.strip() for each in value.split(separator) if each.strip()]
    items = list(value) if isinstance(value, list | tuple | range) else [value]
    if not items:
        raise ValueError
    return items


def _item(value: Any, kind: str) -> Any:
    text = str(value)
    if kind == "true | false":
        return bool(["false", "true"].index(text.lower()))
    if " | " in kind:
        choices = kind.split(" | ")
        return choices[[each.lower() for each in choices].index(text.lower())]
    if bounds := _bounds(kind):
        number = type(bounds[0])(text)
        if not bounds[0] <= number <= bounds[1] or number == float("inf"):
            raise ValueError
        return number
    if kind in TEXT_RULES and not (text and isinstance(value, str | int | float | PurePath)):
        raise ValueError
    converters: dict[str, type] = {"integer": int, "number": float, **dict.fromkeys(TEXT_RULES, str)}
    return converters[kind](text) if kind in converters else value
