"""Which cells and settings each name in a notebook was made from.

A kernel follows the cells in the order in which they are run, and stamps each output of its page with
that output's lineage. An export follows them from top to bottom. Where the two differ, the output is not
what the notebook now says. Only assignments are followed: a change made in place is not seen.
"""

import ast
import dis
import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType

from IPython.core.inputtransformer2 import TransformerManager

from vitalscape.report.running import parameters

READ_BY_ALL = {"exact_counts"}  # it acts through the page, without being named
TIMING = re.compile(r"(?m)^%%(time|prun|capture)\b.*|%time +")  # magics that would hide the code after them


@dataclass(frozen=True)
class Step:
    """A cell, or one line of the settings. Steps with the same code, comments aside, have the same `mark`."""

    mark: str
    reads: frozenset[str]
    writes: frozenset[str]
    opening: str = field(default="", compare=False)  # the first line, by which a message names the cell
    setting: str = ""

    @classmethod
    def of(cls, source: str) -> Step:
        source = TIMING.sub("", source)
        opening = next((line for line in source.splitlines() if line.strip()), "")[:60]
        try:
            tree = ast.parse(TransformerManager().transform_cell(source))
            code = compile(tree, "cell", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        except SyntaxError:
            return cls("", frozenset(), frozenset(), opening)
        reads, writes = set(READ_BY_ALL), set()
        for operation in _operations(code):
            if operation.opname == "STORE_NAME":
                writes.add(operation.argval)
            elif operation.opname in ("LOAD_NAME", "LOAD_GLOBAL") and operation.argval not in writes:
                reads.add(operation.argval)
        return cls(_mark(tree), frozenset(reads), frozenset(writes), opening)


@dataclass
class Lineage:
    """The steps behind each name. `when` is the count of the last run of a cell, or change of a setting."""

    behind: dict[str, frozenset[Step]] = field(default_factory=dict)
    settings: dict[str, Step] = field(default_factory=dict)
    when: dict[Step, int] = field(default_factory=dict)

    def follow(self, source: str, count: int) -> None:
        """Take note of a cell that has run."""
        if not parameters.is_settings(source):
            step = Step.of(source)
            self.when[step] = count
            self.behind |= dict.fromkeys(step.writes, self.of(step))
            return
        for name, value in parameters.assignments(source):
            step = Step(_mark(ast.Tuple([ast.Constant(name), value])), frozenset(), frozenset(), setting=name)
            if self.settings.get(name) != step:
                self.when[step] = count
            self.settings[name], self.behind[name] = step, frozenset([step])

    def of(self, step: Step) -> frozenset[Step]:
        """`step`, and all that it rests on."""
        return frozenset([step]).union(*(self.behind.get(name, ()) for name in step.reads))

    def outdated(self, step: Step) -> tuple[str, Step] | None:
        """A setting that has changed under `step`'s inputs, and the first cell that used its old value."""
        steps = self.of(step)
        old = {each.setting for each in steps if each.setting and self.settings[each.setting] != each}
        users = [each for each in steps if each.reads & old and each in self.when]
        if not users:
            return None
        first = min(users, key=self.when.__getitem__)
        return min(first.reads & old), first


def _mark(tree: ast.AST) -> str:
    return hashlib.sha256(ast.unparse(tree).encode()).hexdigest()[:10]


def _operations(code: CodeType) -> Iterator[dis.Instruction]:
    """Bytecode has the names in the order of their use, and tells a function's own from the notebook's."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _operations(constant)
