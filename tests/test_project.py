"""The files around the library agree with one another."""

import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml

from vitalscape.cli import main

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_every_way_to_install_asks_for_the_same_python():
    version = (ROOT / ".python-version").read_text().strip()
    assert PROJECT["requires-python"] == f">={version}"
    assert f"python={version}" in yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    assert f"Python {version} or later" in (ROOT / "Makefile").read_text()


def test_the_citation_names_this_release():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))
    assert (citation["version"], citation["license"]) == (PROJECT["version"], PROJECT["license"])


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_make_hands_on_a_path_whole_and_ignores_the_environment(tmp_path, monkeypatch):
    python = tmp_path / "python"
    python.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    python.chmod(0o755)
    monkeypatch.setenv("OUT", "someone else's")
    command = ["make", "-s", "-o", ".venv/installed", "report", f"BIN={tmp_path}", "DATA=../St Mary's; a,b"]
    arguments = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert arguments.splitlines() == ["-m", "vitalscape", "run", "--data", "../St Mary's; a,b"]


def test_init_copies_the_notebooks_and_never_overwrites(tmp_path, capsys):
    (tmp_path / ".gitignore").write_text("mine")
    assert main(["init", str(tmp_path)]) == 0
    copies = sorted((tmp_path / "notebooks").iterdir())
    assert [path.name for path in copies] == sorted(path.name for path in ROOT.glob("notebooks/*.ipynb"))
    assert {"mine", "/data/", "/reports/"} <= set((tmp_path / ".gitignore").read_text().splitlines())

    copies[0].write_text("edited")
    assert main(["init", str(tmp_path)]) == 1
    assert copies[0].read_text() == "edited"
    assert "Nothing was changed" in capsys.readouterr().err
