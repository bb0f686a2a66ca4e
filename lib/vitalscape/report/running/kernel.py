"""A page's watch over its kernel: settings stay checked, results stay current, and errors stay short."""

import ast
import gc
import re
import traceback
import warnings
from contextlib import suppress
from functools import cache
from typing import Any

from IPython.core.error import InputRejected

from vitalscape import privacy
from vitalscape.errors import VitalscapeError
from vitalscape.report.running import parameters
from vitalscape.report.running.lineage import Lineage, Step
from vitalscape.storage import data_dir, replacing


class Stopped(Exception):
    """The notebook has said why it cannot go on. This is an end, and not a failure."""


class Refused(VitalscapeError, InputRejected):
    """A cell that is not run. Only an `InputRejected` can keep IPython from running one."""


class Watch:
    """Follows every cell that an IPython `shell` runs."""

    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.forget()
        *history, source = shell.history_manager.input_hist_raw
        for count, each in enumerate(history):
            with suppress(VitalscapeError):  # settings that were mistyped, and so never ran
                self.lineage.follow(each, count)
        self.cell: Step | None = Step.of(source)
        shell.events.register("pre_run_cell", self._before)
        shell.events.register("post_run_cell", self._after)
        shell.ast_transformers.append(self)
        shell.set_custom_exc((Exception, KeyboardInterrupt), lambda _, *error, **__: self._explain(*error))
        if self.unattended:
            warnings.simplefilter("ignore")  # they name local files

    def forget(self) -> None:
        self.lineage = Lineage()
        self.settings: dict[str, Any] = {}  # as they may be shared
        self.settled = self.stopped = False
        self.earlier: set[Step] = set()  # the cells that had run when the settings last did

    @property
    def unattended(self) -> bool:
        """Whether nobody is at the keyboard, so that the output will be saved and passed on."""
        return not self.shell.get_parent().get("content", {}).get("allow_stdin")

    def settle(self) -> None:
        """Check and convert the settings, if their cell has run since that was last done."""
        if not self.settled:
            self.settings, self.settled = parameters.settle(self.shell.user_ns), True
            privacy.policy.exact = self.settings.get("exact_counts") is True

    def provenance(self) -> dict[str, Any]:
        """What an output of the running cell was made from: the settings, and a stamp for the export."""
        lineage, settings = self.lineage, dict(self.settings)
        for name, step in lineage.settings.items():
            if name in settings and lineage.behind[name] != {step}:
                settings[name] = f"{settings[name]}, then changed by the notebook's code"
        marks = sorted(step.mark for step in lineage.of(self.cell)) if self.cell else []
        changed = {step.mark: lineage.when[step] for step in lineage.settings.values()}
        pairs = list(settings.items())  # a notebook's file would sort a mapping
        return {"settings": pairs, "stamp": {"marks": marks, "changed": changed}}

    def visit(self, tree: ast.Module) -> ast.Module:
        """IPython passes each cell through here before it runs it."""
        if not self.cell:
            return tree
        if self.stopped and self.unattended:
            return ast.Module([], [])
        try:
            self.settle()
        except VitalscapeError as error:
            raise Refused(f"{error} Correct the settings, and run their cell again.") from None
        # A new cell may well compare old results with new. A step of the analysis must not mix them.
        is_step = self.cell in self.earlier or "page" in self.cell.reads
        if is_step and (outdated := self.lineage.outdated(self.cell)):
            setting, first = outdated
            start = "the top" if first == self.cell else f"the cell that begins “{first.opening}”"
            raise Refused(f"This cell uses results from before {setting} changed. Run again from {start}.")
        return tree

    def _before(self, info: Any) -> None:
        self.cell = None if parameters.is_settings(info.raw_cell) else Step.of(info.raw_cell)

    def _after(self, result: Any) -> None:
        self.cell = None
        if not result:
            return
        source, stopped = result.info.raw_cell, isinstance(result.error_in_exec, Stopped)
        if result.success or stopped:
            self.lineage.follow(source, result.execution_count)
        if stopped and self.unattended:  # papermill goes on, through cells that do nothing
            self.stopped, result.error_in_exec = True, None
        if parameters.is_settings(source) and not result.error_before_exec:
            self.settled, self.stopped, self.earlier = False, False, set(self.lineage.when)
            try:
                self.settle()
            except VitalscapeError as error:
                result.error_in_exec = error
                self.shell.showtraceback()

    def _explain(self, kind: type, error: BaseException, trace: Any) -> None:
        if isinstance(error, Stopped):
            return
        if isinstance(error, KeyboardInterrupt):
            line = "Interrupted. Finished work is kept: run this cell again to go on."
            self.shell._showtraceback(kind, line, [line])
        elif isinstance(error, VitalscapeError) or not self.unattended:
            self.shell.showtraceback((kind, error, trace), running_compiled_code=True)
        else:
            details = "".join(traceback.format_exception(error))
            with replacing(data_dir("failures") / "traceback.txt", private=True) as scratch:
                scratch.write_text(details, encoding="utf-8")
            message = masked(str(error), known=self.shell.user_ns["In"][-1])
            message += "\nThe traceback may hold patients' values, so it is in data/failures/traceback.txt."
            self.shell._showtraceback(kind, message, [f"{kind.__name__}: {message}"])


@cache
def watch(shell: Any) -> Watch:
    """The one watch over `shell`, however often its notebook makes a page."""
    if shell is None:
        raise VitalscapeError(
            "A Page works only in a notebook. In a script, use the results and plots alone."
        )
    return Watch(shell)


def clear(shell: Any) -> None:
    """Make a `shell` in which a page's notebook has run ready for the next."""
    watch(shell).forget()
    shell.reset()
    gc.collect()
    gc.freeze()  # what is left is libraries, which later collections need not search


def masked(message: str, known: str) -> str:
    """The first line of another library's error, less the quotations, numbers and paths not in `known`."""
    risky = r"""'[^']*'|"[^"]*"|\[.*\]|\S*[\d/\\]\S*"""
    first_line = message.strip().partition("\n")[0][:300]
    return re.sub(risky, lambda found: found[0] if found[0].strip("'\"") in known else "…", first_line)
