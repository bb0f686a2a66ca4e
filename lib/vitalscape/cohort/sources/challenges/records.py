"""The Challenges' sets: one small text file per stay, in a folder or in a tar or zip archive."""

import gzip
import io
import re
import tarfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath

import numpy as np
import pyarrow as pa
from pyarrow import csv

from vitalscape.errors import VitalscapeError

ARCHIVE = r"(\.tar\.gz|\.tgz|\.tar|\.zip)?"


def find_sets(path: Path, pattern: str, wanted: str | None) -> dict[str, Path]:
    """The sets at or inside `path`, by the letter that `pattern` captures. An archive beats a folder."""
    sets = _sets_in(path, pattern)
    letters = sorted(set("".join(wanted).lower())) if wanted and sets else sorted(sets)
    if missing := [letter for letter in letters if letter not in sets]:
        raise VitalscapeError(f"{path.name} has no set {missing[0]}.")
    return {letter: sets[letter] for letter in letters}


def set_letter(place: Path, pattern: str) -> str | None:
    """The letter in a set's name. Set A of 2019 has none once unpacked: it is plain `training`."""
    match = re.fullmatch(pattern + ARCHIVE, place.name, re.IGNORECASE)
    return match and (match[1] or "a").lower()


def _sets_in(folder: Path, pattern: str) -> dict[str, Path]:
    """Unpacking often wraps a set in a folder of a like name, so the innermost counts."""
    sets: dict[str, Path] = {}
    for place in sorted(folder.glob("*")):
        if set_letter(place, pattern):
            sets |= _sets_in(place, pattern)
    letter = set_letter(folder, pattern)
    unlettered = folder.name.lower().partition(".")[0] == "training"  # users have such folders too
    if letter and (any(folder.glob("p*.psv")) if unlettered else not sets):
        sets.setdefault(letter, folder)
    return sets


def files_of(place: Path, suffix: str) -> list[Path]:
    return sorted(place.rglob(f"*{suffix}")) if place.is_dir() else [place]


def read_records(place: Path, suffix: str) -> dict[int, bytes]:
    """The text of each record, by the number in its file's name."""
    try:
        if place.is_dir():
            texts = {file.name: file.read_bytes() for file in files_of(place, suffix)}
        elif place.suffix.lower() == ".zip":
            with zipfile.ZipFile(place) as archive:
                texts = {name: archive.read(name) for name in archive.namelist()}
        else:
            # Unpacking the whole stream first checks its checksum, which tarfile alone never reaches.
            data = place.read_bytes()
            data = data if place.suffix.lower() == ".tar" else gzip.decompress(data)
            with tarfile.open(fileobj=io.BytesIO(data)) as tar:
                texts = {m.name: data[m.offset_data : m.offset_data + m.size] for m in tar if m.isfile()}
    except OSError, EOFError, zlib.error, tarfile.TarError, zipfile.BadZipFile:
        raise VitalscapeError(f"{place.name} is cut off, damaged or unreadable. Fetch it again.") from None
    numbered = ((re.fullmatch(rf"p?(\d+)\{suffix}", PurePosixPath(name).name), name) for name in texts)
    records = {int(match[1]): texts[name] for match, name in numbered if match}
    if not records:
        raise VitalscapeError(f"{place.name} holds no records (numbered {suffix} files).")
    return dict(sorted(records.items()))


def parse_records(
    records: dict[int, bytes], place: Path, delimiter: str, types: dict[str, pa.DataType]
) -> tuple[np.ndarray, pa.Table]:
    """All records as one table, with the record of each row. One parse of the lot is far faster than many."""
    parts = [text.strip().partition(b"\n") for text in records.values()]
    headers = {header.decode("utf-8-sig", "replace").strip() for header, _, _ in parts}
    names = headers.pop().split(delimiter)
    if headers or not set(types) <= set(names):
        raise VitalscapeError(f"A record in {place.name} is empty, or lacks the expected header.")
    rows = [body.count(delimiter.encode()) // (len(names) - 1) for _, _, body in parts]
    try:
        table = csv.read_csv(
            pa.BufferReader(b"\n".join(body for _, _, body in parts)),
            csv.ReadOptions(column_names=names, block_size=1 << 23),
            csv.ParseOptions(delimiter=delimiter, quote_char=False),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.float64()) | types),
        )
    except pa.ArrowInvalid:
        raise VitalscapeError(f"A record in {place.name} is cut off, or has text for a number.") from None
    return np.repeat(list(records), rows), table
