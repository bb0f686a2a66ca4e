"""Fetch Challenge 2012 from PhysioNet, once."""

import errno
import time
from pathlib import Path

lazy import pooch

from vitalscape.errors import VitalscapeError, unknown
from vitalscape.storage import data_dir, replacing

URL = "https://physionet.org/files/challenge-2012/1.0.0/"
HASHES = {
    "Outcomes-a.txt": "2613ea60ccda29f87571a7d6b09ad130858a8ccd66325bd073365925026883c2",
    "Outcomes-b.txt": "1305f29734da374a809483229a99f33a9230aa8d4fa74b1a2d6ad788136423d5",
    "Outcomes-c.txt": "0b32dcb7753c0f18f2f5fde498a28618b8879c5e527ce0dae8ad120dd7e205c9",
    "set-a.tar.gz": "8cb250f179cd0952b4b9ebcf8954b63d70383131670fac1cfee13deaa13ca920",
    "set-b.tar.gz": "b1637a2a423a8e76f8f087896cfc5fdf28f88519e1f4e874fbda69b2a64dac30",
    "set-c.tar.gz": "a4a56b95bcee4d50a3874fe298bf2998f2ed0dd98a676579573dc10419329ee1",
}
PAUSES = (0, 1, 4)  # seconds before each attempt
FINAL = (401, 403, 404, 410)  # answers that asking again will not change


def challenge_2012(sets: str) -> Path:
    """The folder that holds these sets and their outcomes. A file gets its name only once it is checked."""
    folder = data_dir("raw", "challenge-2012")
    for letter in "".join(sets).lower():
        if letter not in "abc":
            raise unknown("set", letter, "abc")
        for name in (f"Outcomes-{letter}.txt", f"set-{letter}.tar.gz"):
            if not (folder / name).exists():
                with replacing(folder / name, private=True) as scratch:
                    _fetch(scratch)
    return folder


def _fetch(file: Path) -> None:
    download = pooch.HTTPDownloader(progressbar=True, chunk_size=1 << 16, timeout=30)
    for pause in PAUSES:
        time.sleep(pause)
        try:
            download(URL + file.name, str(file), None)
            if pooch.file_hash(str(file)) == HASHES[file.name]:
                return
            cause = "it arrived with the wrong checksum"
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            status = getattr(getattr(error, "response", None), "status_code", None)
            cause = f"HTTP status {status}" if status else type(error).__name__
            if status in FINAL:
                break
    raise VitalscapeError(
        f"Could not download {URL}{file.name} ({cause}). Check the connection, or fetch the files "
        "yourself and give their folder as the source."
    )
