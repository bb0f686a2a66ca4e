"""Run notebooks with papermill's parameters, and put their reports in a folder."""

import os
import sys
import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from functools import cache
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpec
from nbclient import NotebookClient
from nbclient.exceptions import DeadKernelError
from papermill.parameterize import parameterize_notebook

import vitalscape
from vitalscape.errors import VitalscapeError, unknown
from vitalscape.parallel import KEEP_MEMORY
from vitalscape.report import rendering
from vitalscape.report.running import freshness, parameters
from vitalscape.report.running.project import find_notebooks, packaged_notebooks
from vitalscape.storage import replacing

COMMON = ("data", "effort", "protocol", "scheduler")  # a notebook that has no use for one may ignore it
CLEAR = "from vitalscape.report.running.kernel import clear; clear(get_ipython())"


class ThisPython(AsyncKernelManager):
    """Starts the running interpreter, whatever kernels the user has registered."""

    @property
    def kernel_spec(self) -> KernelSpec:
        launch = ["-m", "ipykernel_launcher", "-f", "{connection_file}", "--log-level=CRITICAL"]
        return KernelSpec(argv=[sys.executable, *launch], language="python")


class Kernel(NotebookClient):
    """Runs notebooks in memory, so that a failed one is never left among the reports."""

    def run(self, name: str, notebook: Any, values: dict[str, Any]) -> Any:
        """The executed `notebook`, with `values` injected as papermill does it."""
        if values:
            notebook = parameterize_notebook(notebook, values, kernel_name="python3", language="python")
        self.nb, section = notebook, ""
        self.reset_execution_trackers()
        numbers = accumulate("injected-parameters" not in cell.metadata.tags for cell in notebook.cells)
        for index, (cell, number) in enumerate(zip(notebook.cells, numbers, strict=True)):
            if cell.cell_type == "markdown" and cell.source.startswith("## "):
                section = f" ({cell.source.splitlines()[0].lstrip('# ')})"
            try:
                self.execute_cell(cell, index)
            except DeadKernelError:
                raise VitalscapeError(
                    f"{name} failed: Python was killed, perhaps for want of memory."
                ) from None
            for error in (output for output in cell.get("outputs", []) if output.output_type == "error"):
                kind = "" if error.ename in ("VitalscapeError", "Refused") else f"{error.ename}: "
                raise VitalscapeError(f"{name} failed in cell {number}{section}:\n{kind}{error.evalue}")
        return notebook

    def clear(self) -> None:
        assert self.kc
        self.wait_for_reply(self.kc.execute(CLEAR, silent=True))  # silent, and so not a cell to the watch

    def process_message(self, msg: dict[str, Any], cell: Any, cell_index: int) -> Any:
        if msg["msg_type"] == "stream" and msg["content"]["name"] == "stderr":  # progress
            print(msg["content"]["text"], end="", file=sys.stderr, flush=True)
        return super().process_message(msg, cell, cell_index)


def run(names: Sequence[str], out: Path, given: Mapping[str, Any]) -> Path:
    """Run the notebooks `names` (or all) with the parameters `given`, and return the index page."""
    paths = find_notebooks(names, given)
    if any(path.parent.resolve() == out.resolve() for path in paths):
        raise VitalscapeError("The reports would overwrite the notebooks. Choose another folder with --out.")
    notebooks = {path.stem: _read(path) for path in paths}
    values, made_from = _checked(notebooks, given)
    out.mkdir(parents=True, exist_ok=True)
    for name in list(notebooks):
        if freshness.Record(out / f"{name}.ipynb", made_from[name]).holds():
            print(f"{name} is up to date. Delete its report to run it again.", flush=True)
            del notebooks[name]
    with closing(_kernels(notebooks)) as kernels:
        for number, (name, kernel) in enumerate(kernels, 1):
            print(f"[{number}/{len(notebooks)}] {name}", flush=True)
            started, record = time.monotonic(), freshness.Record(out / f"{name}.ipynb", made_from[name])
            executed = _shareable(kernel.run(name, notebooks[name], values[name]))
            _write(out / f"{name}.html", rendering.report(executed))
            _write(out / f"{name}.ipynb", nbformat.writes(executed))
            record.keep()
            _link(out)
            headlines = [each["headline"] for each in rendering.contents(executed)["parts"]["finding"]]
            print(f"      {' '.join(headlines)} ({time.monotonic() - started:.0f} s)", flush=True)
    if not notebooks:
        _link(out)
    return out / "index.html"


def _kernels(notebooks: Mapping[str, Any]) -> Generator[tuple[str, Kernel]]:
    """Each name, with a running kernel that holds no other notebook's variables.

    The package's own notebooks take turns in one, which saves seconds of imports for each. Any other
    could leave a library changed, and so has its own.
    """
    for _, together in groupby(notebooks, key=lambda name: _is_packaged(name, notebooks[name]) or name):
        kernel = Kernel(
            nbformat.v4.new_notebook(),
            kernel_manager_class=ThisPython,
            allow_errors=True,
            record_timing=False,
        )
        with kernel.setup_kernel(env=KEEP_MEMORY | dict(os.environ)):
            for turn, name in enumerate(together):
                if turn:
                    kernel.clear()
                yield name, kernel


def _is_packaged(name: str, notebook: Any) -> bool:
    path = packaged_notebooks() / f"{name}.ipynb"
    return path.exists() and [cell.source for cell in _read(path).cells] == [
        cell.source for cell in notebook.cells
    ]


def _read(path: Path) -> Any:
    try:
        notebook = nbformat.read(path, 4)
    except ValueError, AttributeError, nbformat.ValidationError:
        raise VitalscapeError(f"{path.name} is not a notebook that Jupyter can read.") from None
    for cell in notebook.cells:
        cell.metadata.setdefault("tags", [])
    notebook.metadata["papermill"] = {}
    return notebook


def _source(notebook: Any, tag: str) -> str:
    return "\n".join(cell.source for cell in notebook.cells if tag in cell.metadata.tags)


def _checked(
    notebooks: Mapping[str, Any], given: Mapping[str, Any]
) -> tuple[dict[str, dict[str, Any]], dict[str, str | None]]:
    """Each notebook's share of `given`, converted, and its `freshness.ingredients`.

    A mistake meant for the last stops the first.
    """
    declared = {}
    for name, notebook in notebooks.items():
        try:
            declared[name] = parameters.declared(_source(notebook, "parameters"))
        except VitalscapeError as error:
            raise VitalscapeError(f"{name}: {error}") from None
    known = dict.fromkeys([*COMMON, *(key for each in declared.values() for key in each)])
    for key in given.keys() - known:
        raise unknown("parameter", key, known)
    values = {name: parameters.checked(each, given) for name, each in declared.items()}
    load = cache(vitalscape.load)  # the notebooks reuse what it prepares
    for name, each in declared.items():
        parameters.check_names(each, values[name], load)
    made_from = {
        name: freshness.ingredients(notebook, declared[name], values[name])
        if _is_packaged(name, notebook)
        else None
        for name, notebook in notebooks.items()
    }
    return values, made_from


def _shareable(notebook: Any) -> Any:
    """Drop local paths, and every output that a `Page` did not make."""
    declared = parameters.declared(_source(notebook, "parameters"))
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = list(filter(rendering.is_for_readers, cell.outputs))
            for output in cell.outputs:  # it ran in order, and the marks of the settings would not survive
                del output.metadata["vitalscape"]["stamp"]
        if {"parameters", "injected-parameters"} & set(cell.metadata.tags):
            cell.source = parameters.scrubbed(cell.source, declared)
    del notebook.metadata["papermill"]
    return notebook


def _link(out: Path) -> None:
    """Write the index, and point each report at it and at its neighbours."""
    pages = rendering.entries(out)
    for before, page, after in zip([None, *pages], pages, [*pages[1:], None], strict=False):
        html = (out / page["file"]).read_text(encoding="utf-8")
        if (linked := rendering.linked(html, before, after)) != html:
            _write(out / page["file"], linked)
    _write(out / "index.html", rendering.index(pages))


def _write(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
