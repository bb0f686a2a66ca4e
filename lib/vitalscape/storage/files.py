"""Files are replaced whole, and what a killed writer leaves is cleared away by the next."""

import os
import platform
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from vitalscape.errors import VitalscapeError

SCRATCH = ".writing-"
IDLE = 24 * 3600  # seconds without a write, after which a folder whose lock proves nothing is abandoned
_LOCKED_HERE = f".locked-on-{platform.node()}"  # some network disks do not share locks between machines


@contextmanager
def writing(path: Path, advice: str = "") -> Iterator[None]:
    """Turn a full disk, or a folder that cannot be written, into an error that names `path`."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else type(error).__name__
        raise VitalscapeError(f"Cannot write {path.name} in {path.parent}: {cause}.{advice}") from error


@contextmanager
def replacing(path: Path, private: bool = False) -> Iterator[Path]:
    """A scratch path that becomes `path` only if the block succeeds, so no reader sees half a file.

    A `private` file, as one with patients' rows must be, can be read by its owner alone.
    """
    with writing(path), scratch_folder(path.parent) as folder:
        scratch = folder / path.name
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())  # or a power cut could leave an empty file under the final name
        if private:
            with suppress(OSError):  # some disks have no permissions
                scratch.chmod(0o600)
        scratch.replace(path)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A private folder in `parent`, removed when the block ends or, after a kill, by the next writer."""
    with ExitStack() as stack:
        with writing(parent):
            parent.mkdir(parents=True, exist_ok=True)
            remove_abandoned(parent)
            folder = Path(tempfile.mkdtemp(dir=parent, prefix=SCRATCH))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        with suppress(OSError, sqlite3.Error):  # a disk without locks
            (folder / ".lock").touch()
            stack.enter_context(_lock(folder))
            (folder / _LOCKED_HERE).touch()
        yield folder


def remove_abandoned(parent: Path, *below: str) -> None:
    """Remove the scratch folders of dead writers from `parent`, and from the patterns `below` it."""
    for folder in [found for depth in ("", *below) for found in parent.glob(f"{depth}{SCRATCH}*")]:
        with suppress(OSError, sqlite3.Error):
            if (folder / _LOCKED_HERE).exists():
                with _lock(folder):  # refused while its writer lives
                    pass
            elif time.time() - max(each.stat().st_mtime for each in (folder, *folder.iterdir())) < IDLE:
                continue
            shutil.rmtree(folder)


@contextmanager
def _lock(folder: Path) -> Iterator[None]:
    """SQLite's lock ends with its process, holds between threads too, and exists on every system."""
    with closing(
        sqlite3.connect(f"{(folder / '.lock').absolute().as_uri()}?mode=rw", timeout=0, uri=True)
    ) as db:
        db.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        yield
