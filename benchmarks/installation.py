"""Install the committed project as a stranger would, each way in a new folder with a space in its name.

python benchmarks/installation.py [make] [wheel] [git] [conda]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
COMPILING = "compiling for this processor"


def run(folder: Path, *command: str | Path, label: str = "") -> str:
    """What a command prints. With a `label`, its times go in the table."""
    # An empty cache, so that nothing compiled by an earlier installation is found.
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / ".user_cache")} if label else None
    started, before = time.monotonic(), os.times()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    if label:
        cpu = sum(os.times()[2:4]) - sum(before[2:4])
        print(f"{label:<52}{time.monotonic() - started:>8.0f}{cpu:>8.0f}", flush=True)
    return done.stdout + done.stderr


def expect_reports(folder: Path, count: int) -> None:
    found = len(list(folder.glob("reports/0*.html")))
    assert found == count and (folder / "reports/index.html").exists(), f"{found} reports, not {count}"


def installed(folder: Path, requirement: str | Path) -> Path:
    """The `vitalscape` command of a new environment."""
    run(folder, sys.executable, "-m", "venv", "env")
    run(folder, folder / "env/bin/python", "-m", "pip", "install", requirement)
    return folder / "env/bin/vitalscape"


def make(folder: Path, clone: Path) -> None:
    run(clone, "make", ".venv/installed")
    run(clone, "make", "report", label="make report in a fresh clone, compilation included")
    expect_reports(clone, 7)
    assert COMPILING not in run(clone, "make", "report", label="make report again")
    assert not run(clone, "git", "status", "--porcelain"), "git sees something that the run made"


def wheel(folder: Path, clone: Path) -> None:
    run(folder, sys.executable, "-m", "pip", "wheel", "--no-deps", clone)
    command = installed(folder, next(folder.glob("*.whl")))
    shutil.rmtree(clone)
    run(folder, "chmod", "-R", "a-w", "env")
    # Root ignores permissions, unless it gives up the right to.
    bound = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.geteuid() == 0)
    assert COMPILING in run(folder, *bound, command, "run", label="wheel, read-only: vitalscape run")
    expect_reports(folder, 7)
    assert not list(folder.glob("env/**/*.nbi")), "the package folder was not read-only"
    again = run(folder, *bound, command, "run", "05", "-p", "seed", "1", label="wheel, read-only: 05 again")
    assert COMPILING not in again
    edited_copy(folder, command, "wheel")


def git(folder: Path, clone: Path) -> None:
    edited_copy(folder, installed(folder, f"git+{clone.as_uri()}"), "pip install git+file")


def edited_copy(folder: Path, command: Path, route: str) -> None:
    run(folder, command, "init", "my study")
    notebook = folder / "my study/notebooks/01_prepare.ipynb"
    notebook.write_bytes(notebook.read_bytes().replace(b'"# ', b'"# Edited: ', 1))
    run(folder / "my study", command, "run", "01", label=f"{route}: init, edit, run 01")
    assert b"Edited: " in (folder / "my study/reports/index.html").read_bytes()


def conda(folder: Path, clone: Path) -> None:
    prefix = folder.parent / "conda"  # conda itself does not support spaces in an environment's path
    run(clone, "micromamba", "create", "--yes", "--prefix", prefix, "--file", "environment.yml")
    run(clone, "micromamba", "run", "--prefix", prefix, "vitalscape", "run", label="conda: vitalscape run")
    expect_reports(clone, 7)


def main() -> None:
    routes = {route.__name__: route for route in (make, wheel, git, conda)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("routes", nargs="*", default=list(routes), help=f"any of {', '.join(routes)}")
    names = parser.parse_args().routes
    print(f"{'':<52}{'wall s':>8}{'CPU s':>8}")
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "with space")
            folder.mkdir()
            run(folder, "git", "clone", ROOT, "clone")
            routes[name](folder, folder / "clone")


if __name__ == "__main__":
    main()
