"""The command and the page, on small notebooks written for the purpose."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import nbformat
import pandas as pd
import pytest

import vitalscape as vs
from vitalscape.cli import main
from vitalscape.cohort import prepared
from vitalscape.report.rendering import linked
from vitalscape.report.running.freshness import Record
from vitalscape.report.running.kernel import masked
from vitalscape.storage import data_dir

pytestmark = pytest.mark.xdist_group("runner")

HOSTILE = "<img src=x onerror=alert(1)>=$A^^1$"
EVERYTHING = f"""
import os, sys, warnings
from vitalscape.report import style
name = {HOSTILE!r}
print("progress: 50%", file=sys.stderr)
print("a stray row", 4 * 1111)
warnings.warn("a warning")
table = pd.DataFrame({{"Name": [name, "b", "c", "d"], "Stays": [1200, 7, 90, None]}})
page.table(table, name, note=name)
figure, ax = style.figure(name)
ax.barh([name], [100], label=name, log=True)
ax.legend()
page.figure(figure, name, name)
page.notice(name)
same_python = sys.executable == os.environ["EXPECTED"]
page.finding(f"{{same_python}} {{size!r}} {{verbose!r}}", name, numbers={{name: name}})
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "my {study} 1"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.delenv("VITALSCAPE_DATA_DIR")
    return folder


def run_module(*arguments, **options):
    return subprocess.run([sys.executable, "-m", *arguments], capture_output=True, text=True, **options)


@pytest.fixture(scope="module")
def finished(tmp_path_factory, write_notebook):
    """The folder and the terminal of a run by a user whose "python3" kernel is broken."""
    folder = tmp_path_factory.mktemp("private place")
    write_notebook(folder / "notebooks" / "01_all.ipynb", EVERYTHING)
    kernel = folder / "jupyter" / "kernels" / "python3"
    kernel.mkdir(parents=True)
    (kernel / "kernel.json").write_text(json.dumps({"argv": ["no-such-python"], "display_name": "Other"}))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUPYTER_PATH", str(folder / "jupyter"))
        patch.setenv("EXPECTED", sys.executable)
        options = ["--data", str(folder / "ward.csv"), "-p", "size", "3", "-p", "verbose", "false"]
        terminal = run_module("vitalscape", "run", *options, cwd=folder)
    assert terminal.returncode == 0, terminal.stderr
    return folder / "reports", terminal


def test_the_running_python_gets_converted_parameters(finished):
    reports, terminal = finished
    assert "True 3 False" in terminal.stdout
    assert "True 3 False" in (reports / "index.html").read_text()


def test_the_finding_is_computed_last_and_shown_first(finished):
    body = (finished[0] / "01_all.html").read_text().partition("<body>")[2]
    order = ["A title", "True 3 False", "The lead.", "<figure", "<table", "Some prose.", "ward.csv", "numpy"]
    assert sorted(order, key=body.index) == order
    assert not re.search("About the code|page.finding", body)


def test_progress_reaches_the_terminal_and_only_the_page_reaches_the_reports(finished):
    reports, terminal = finished
    assert terminal.stderr.strip() == "progress: 50%"
    executed = nbformat.read(reports / "01_all.ipynb", 4)
    assert {out.output_type for cell in executed.cells for out in cell.get("outputs", [])} == {"display_data"}
    for path in reports.iterdir():
        assert not re.search("private place|stray row 4444", path.read_text()), path.name


def test_in_a_browser_text_stays_text_and_tables_sort(finished, browser):
    tab = browser.new_page()
    tab.goto((finished[0] / "01_all.html").as_uri())
    assert tab.locator("img").count() == 1
    assert tab.get_attribute("img", "alt") == tab.inner_text("td") == tab.inner_text(".vs-notice") == HOSTILE
    stays = tab.locator("td:nth-child(2)")
    tab.get_by_role("button", name="Stays").click()
    assert stays.all_inner_texts() == ["<11", "90", "1,200", "–"]
    tab.keyboard.press("Enter")
    assert stays.all_inner_texts() == ["1,200", "90", "<11", "–"]
    with tab.expect_download() as download:
        tab.get_by_text("Download as CSV").click()
    assert download.value.path().read_text("utf-8-sig").splitlines()[2:] == ["b,<11", "c,90", "d,"]


def test_the_index_keeps_a_warning_and_names_only_the_source_of_the_finding(project, write_notebook):
    first = "import dataclasses\nhome = page.load('simulated', size=20)"
    second = "page.credit(dataclasses.replace(home, name='Elsewhere', simulated=False, credit=''))"
    notices = "page.notice('Optimistic.')\npage.notice('A detail.', index=False)"
    write_notebook(project / "notebooks/01_two.ipynb", first, second, notices, "page.finding('AUC 0.89')")
    assert main(["run"]) == 0
    entry = (project / "reports/index.html").read_text().partition("AUC 0.89")[2].partition("</li>")[0]
    assert "Optimistic." in entry and "Simulated cohort" in entry
    assert not re.search("Elsewhere|A detail", entry)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("base", "agee", "Did you mean age"),
        ("folds", "unti", "Did you mean unit"),
        ("model", "no.npz", "no.npz"),
    ],
)
def test_a_name_that_only_a_later_notebook_needs_is_checked_first(
    project, write_notebook, capsys, name, value, cause
):
    settings = (
        '# Settings\ndata = "simulated"\nbase = None  # [list of text]\nfolds = None\nmodel = None  # [path]'
    )
    write_notebook(project / "notebooks/01_first.ipynb", "open('worked', 'w')")
    write_notebook(project / "notebooks/02_later.ipynb", settings=settings)
    assert main(["run", "-p", name, value]) == 1
    assert cause in capsys.readouterr().err
    assert not (project / "worked").exists()


def test_nbconvert_makes_the_same_report(finished):
    exported = run_module("nbconvert", "--to", "vitalscape", "--stdout", "01_all.ipynb", cwd=finished[0])
    assert linked(exported.stdout, None, None).strip() == (finished[0] / "01_all.html").read_text().strip()


def test_a_notebook_may_end_early_and_a_failure_leaves_earlier_reports_whole(project, write_notebook, capsys):
    write_notebook(project / "notebooks/01_short.ipynb", "page.stop('Too few.')", "1 / 0")
    write_notebook(project / "notebooks/02_broken.ipynb", "page.notice('Half')", "{}[f'ICU-{9 * 8171}']")
    write_notebook(project / "notebooks/03_never.ipynb")
    (project / "reports").mkdir()
    (project / "reports/02_broken.html").write_text("earlier")

    assert main(["run"]) == 1
    message = capsys.readouterr().err
    assert re.search(r"02_broken failed in cell 5:\nKeyError", message)
    assert len(message.splitlines()) <= 4
    assert "73539" not in message
    assert "ICU-73539" in (project / "data/failures/traceback.txt").read_text()
    reports = {path.name: path.read_text() for path in (project / "reports").iterdir()}
    assert set(reports) == {"01_short.html", "01_short.ipynb", "02_broken.html", "index.html"}
    assert reports["02_broken.html"] == "earlier"
    assert "Too few." in reports["index.html"]
    assert not re.search("The lead|Some prose", reports["01_short.html"]), "none of that was done"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-p", "sise", "3"], "Did you mean size?"),
        (["-p", "size", "11"], "1 to 10"),
        (["frist"], "Did you mean 01_first?"),
        (["--out", "notebooks"], "overwrite the notebooks"),
        (["cut.ipynb"], "cut.ipynb is not a notebook"),
    ],
)
def test_a_mistake_stops_the_run_before_any_work(project, write_notebook, capsys, arguments, cause):
    notebook = write_notebook(project / "notebooks/01_first.ipynb", "open('worked', 'w')")
    (project / "cut.ipynb").write_text(notebook.read_text()[:200])
    assert main(["run", *arguments]) == 1
    assert cause in capsys.readouterr().err
    assert {path.name for path in project.iterdir()} == {"notebooks", "cut.ipynb"}


def test_plain_papermill_stops_at_a_wrong_name(project, write_notebook):
    write_notebook(project / "in.ipynb", "open('worked', 'w')")
    result = run_module("papermill", "in.ipynb", "out.ipynb", "-p", "sise", "3")
    assert result.returncode != 0
    assert "Did you mean size?" in result.stderr
    assert not (project / "worked").exists()


def test_plain_papermill_reads_false_as_false_and_saves_no_value_when_it_fails(project, write_notebook):
    write_notebook(project / "in.ipynb", "page.notice(f'is {verbose!r}')", "float(f'{9 * 8171} mg')")
    result = run_module("papermill", "in.ipynb", "out.ipynb", "-p", "verbose", "false")
    saved = (project / "out.ipynb").read_text()
    assert "is False" in saved
    assert "could not convert string to float" in saved
    assert "73539" not in saved + result.stderr


def test_plain_papermill_ends_a_stopped_notebook_without_any_error(project, write_notebook):
    write_notebook(project / "in.ipynb", "page.stop('Too few.')\n1 / 0", "open('worked', 'w')")
    assert run_module("papermill", "in.ipynb", "out.ipynb").returncode == 0
    cells = nbformat.read(project / "out.ipynb", 4).cells
    assert {out.output_type for cell in cells for out in cell.get("outputs", [])} == {"display_data"}
    assert not (project / "worked").exists()


def test_masking_keeps_the_names_that_the_cell_itself_holds():
    assert masked("name 'colour' is not defined", "plot(colour)") == "name 'colour' is not defined"
    assert masked("bad 'Smith' 7.25 in /home/me/a.csv\nrow 2", "load(x)") == "bad … … in …"


def test_predict_writes_the_models_risks_under_data_and_overwrites_nothing(project, planted, capsys):
    model = vs.RiskModel(members=10).fit(planted.subset(planted.stays.index[:600]))
    model.save("model.npz")
    others = planted.subset(planted.stays.index[600:700])
    others = replace(others, simulated=False, events=others.events.query("measurement != 'BUN'"))
    prepared.save(others, project / "ward")

    assert main(["predict", "model.npz", "--data", "ward"]) == 0
    assert "BUN" in capsys.readouterr().err
    (written,) = project.glob("data/predictions/*.csv")
    with pytest.warns(UserWarning):
        expected = model.predict(others)
    pd.testing.assert_series_equal(
        pd.read_csv(written, index_col="stay")["risk"], expected, check_dtype=False
    )

    assert main(["predict", "model.npz", "--data", "ward", "--out", "ward/stays.parquet"]) == 1
    assert "already exists" in capsys.readouterr().err


def test_a_report_is_made_again_only_when_something_behind_it_changes(project, capsys):
    def ran(*more):
        assert main(["run", "01", "--data", "cohort", *more]) == 0
        return "[1/1]" in capsys.readouterr().out

    cohort = vs.load("simulated", size=300)
    prepared.save(cohort, project / "cohort")
    assert ran() and not ran()
    assert ran("-p", "hours", "24")
    prepared.save(
        replace(cohort, stays=cohort.stays.assign(died=1 - cohort.stays["died"])), project / "cohort"
    )
    assert ran("-p", "hours", "24") and not ran("-p", "hours", "24")
    (project / "reports" / "01_prepare.html").unlink()
    assert ran("-p", "hours", "24")


def test_a_report_is_out_of_date_once_the_model_that_it_saved_is_gone(project):
    record = Record(executed := project / "06.ipynb", "the same")
    model = data_dir("models") / "model.npz"
    for file in executed, executed.with_suffix(".html"), model:
        file.write_text("made")
    record.keep()
    assert Record(executed, "the same").holds()
    model.unlink()
    assert not Record(executed, "the same").holds()
