"""The HTML templates. Whatever they are given is escaped unless they mark it as safe."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(
    loader=PackageLoader("vitalscape.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def document(name: str, **values: Any) -> str:
    """A whole page."""
    return _TEMPLATES.get_template(f"{name}.html").render(values)


def part(name: str, **values: Any) -> str:
    """One of the macros in parts.html."""
    return str(getattr(_TEMPLATES.get_template("parts.html").module, name)(**values))
