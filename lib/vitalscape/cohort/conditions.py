"""Conditions on the stays' columns, such as "age > 65 and unit == 'MICU'". They are parsed, never run."""

import ast
import operator
import re
from functools import reduce
from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype

from vitalscape.cohort.catalogue import plain
from vitalscape.errors import VitalscapeError, unknown
from vitalscape.privacy import SMALLEST_GROUP

LONGEST = 2000  # characters
ORDERS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
TYPED = {"=": "==", "<>": "!=", "≥": ">=", "≤": "<=", "≠": "!=", "&": " and ", "|": " or ", "~": " not "}
TOKEN = r"""(?i)'[^']*'|"[^"]*"|`([^`]*)`|<>|[<>=!]=|[=≥≤≠&|~]|\b(and|or|not|in)\b"""
ANSWERS = {"yes": 1, "true": 1, "no": 0, "false": 0}
HOW = (
    "A condition compares the stays' columns with numbers or quoted text, joined by and, or and not: "
    "18 <= age < 65 and unit in ['medical', 'surgical']. A name with spaces goes in `backticks`."
)


def meeting(stays: pd.DataFrame, condition: str) -> pd.Series:
    """Whether each stay meets the condition. An unknown value meets neither it nor its opposite."""
    if len(condition) > LONGEST:
        raise VitalscapeError(f"A condition can have at most {LONGEST:,} characters.")
    quoted: dict[str, str] = {}

    def as_python(token: re.Match) -> str:
        if token[1] is not None:
            quoted[name := f"_{len(quoted)}_"] = token[1]
            return name
        return token[0].lower() if token[2] else TYPED.get(token[0], token[0])

    def column(node: ast.expr) -> pd.Series:
        if not isinstance(node, ast.Name):
            raise VitalscapeError(HOW)
        name = quoted.get(node.id, node.id)
        names = {plain(each): each for each in stays.columns if each != "patient"}
        if "unit" in names:
            names.setdefault("ward", "unit")
        if plain(name) not in names:
            raise unknown("column of the stays", name, names.values())
        return stays[names[plain(name)]]

    def compare(left: ast.expr, sign: ast.cmpop, right: ast.expr) -> pd.Series:
        if type(sign) in ORDERS:
            sides = [column(side) if isinstance(side, ast.Name) else _value(side) for side in (left, right)]
            columns = [side for side in sides if isinstance(side, pd.Series)]
            if not columns or not all(is_numeric_dtype(pd.Series(side)) for side in sides):
                raise VitalscapeError(f"Only numbers can be compared by size. {HOW}")
            known = pd.concat(columns, axis=1).notna().all(axis=1)
            return ORDERS[type(sign)](*sides).astype("boolean").where(known)
        if not isinstance(left, ast.Name):
            left, right = right, left
        listed = right.elts if isinstance(right, ast.List | ast.Tuple | ast.Set) else [right]
        among = _among(column(left), [_value(each) for each in listed])
        return ~among if isinstance(sign, ast.NotEq | ast.NotIn | ast.IsNot) else among

    def truth(node: ast.expr) -> pd.Series:
        match node:
            case ast.BoolOp(op, parts):
                return reduce(operator.and_ if isinstance(op, ast.And) else operator.or_, map(truth, parts))
            case ast.UnaryOp(ast.Not(), part):
                return ~truth(part)
            case ast.Compare(first, signs, others):
                return reduce(operator.and_, map(compare, [first, *others[:-1]], signs, others, strict=True))
        if not column(node).dropna().isin([0, 1]).all():
            raise VitalscapeError(f"{column(node).name} is not yes/no, so compare it with something. {HOW}")
        return _among(column(node), [1])

    text = re.sub(TOKEN, as_python, condition.translate(str.maketrans("‘’“”\n", "''\"\" ")))
    try:
        return truth(ast.parse(text.strip(), mode="eval").body).fillna(False).astype(bool)
    except SyntaxError, RecursionError:
        raise VitalscapeError(f"The condition cannot be read. {HOW}") from None


def _value(node: ast.expr) -> Any:
    """A number or text. A bare word is text, as a shell removes quotes."""
    match node:
        case ast.Name(text) | ast.Constant(str(text)):
            return text
        case ast.Constant(int(number) | float(number)):
            return number
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
            return -number
    raise VitalscapeError(HOW)


def _among(column: pd.Series, values: list[Any]) -> pd.Series:
    if is_numeric_dtype(column):
        values = [ANSWERS.get(str(value).lower(), value) for value in values]
        if any(isinstance(value, str) for value in values):
            raise VitalscapeError(f"{column.name} holds numbers, and cannot be compared with text.")
        return column.astype(float).isin(values).astype("boolean").where(column.notna())
    text = column.astype(object).fillna("unknown").astype(str)
    counts, folded = text.value_counts(), text.str.casefold()
    wanted = [str(value).casefold() for value in values]
    if column.name == "sex":
        wanted = [{"f": "female", "m": "male"}.get(each, each) for each in wanted]
    for value, spelt in zip(values, wanted, strict=True):
        if not (folded == spelt).any():
            shared = counts.index[counts >= SMALLEST_GROUP][:30]  # a rarer value could point to a patient
            hint = f" Its commonest values: {', '.join(shared)}." if len(shared) else ""
            raise VitalscapeError(f"No stay has the {column.name} {value!r}.{hint}")
    among = folded.isin(wanted)
    return among.astype("boolean").where(among | (folded != "unknown"))
