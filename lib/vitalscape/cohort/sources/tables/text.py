"""Delimited text, a block at a time, with every line accounted for whatever its quotation marks."""

import codecs
import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vitalscape.errors import VitalscapeError

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50  # lines
BLOCK = 1 << 22  # bytes
LONGEST_LINE = 1 << 23  # bytes
LONGEST_CELL = 200  # lines


@dataclass(frozen=True)
class Header:
    """`line` is the number of the header's last line."""

    cells: list[str]
    separator: str
    line: int


def blocks(file: Path, encoding: str, size: int) -> Iterator[bytes]:
    """The file as UTF-8, about `size` bytes at a time, cut between lines and outside quoted cells."""
    rest, decoder = b"", codecs.getincrementaldecoder(encoding)() if encoding else None
    try:
        with (gzip.open if file.suffix.lower() == ".gz" else open)(file, "rb") as stream:
            while data := stream.read(size) + stream.readline(LONGEST_LINE):
                if not decoder and not data.isascii():
                    from bs4 import UnicodeDammit

                    whole = data + b"\0" * (len(data) % 2)  # a line of UTF-16 ends after its line feed
                    found = UnicodeDammit(whole, user_encodings=["utf-8", "windows-1252"]).original_encoding
                    decoder = codecs.getincrementaldecoder(found or "utf-8")()
                data = rest + (decoder.decode(data).removeprefix("\ufeff").encode() if decoder else data)
                cut = _cut(data) if stream.peek(1) else len(data)
                if len(data) - cut > LONGEST_LINE:
                    raise VitalscapeError(f"{file.name} has a line of over {LONGEST_LINE >> 20} MB.")
                data, rest = data[:cut], data[cut:]
                if data:
                    yield data
    except UnicodeError:
        raise VitalscapeError(
            f"{file.name} is not all in {encoding or 'one of UTF-8, UTF-16 and Windows-1252'}. Save it as "
            'UTF-8, or name its encoding in a mapping file: encoding = "...".'
        ) from None
    except OSError, EOFError, zlib.error:
        raise VitalscapeError(f"{file.name} is missing, cut off or damaged.") from None


def _cut(data: bytes) -> int:
    end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
    cut, quotes = end, b'"' in data and data.count(b'"', 0, end)
    for _ in range(LONGEST_CELL):
        if quotes % 2 == 0:
            return cut
        earlier = data.rfind(b"\n", 0, max(cut - 1, 0)) + 1
        cut, quotes = earlier, quotes - data.count(b'"', earlier, cut)
    return end


def find_header(file: Path, encoding: str, score: Callable[[list[str]], int]) -> Header | None:
    """The first of the opening rows with the best `score`, under whichever separator gives that."""
    found = [(score(each.cells), -each.line, len(each.cells), each) for each in opening(file, encoding)]
    best = max(found, key=lambda each: each[:3], default=None)
    return best[3] if best and best[0] else None


def opening(file: Path, encoding: str) -> Iterator[Header]:
    """Each row that could be the header, under each separator."""
    lines = next(blocks(file, encoding, 1 << 20), b"").splitlines()[: HEADER_WITHIN + LONGEST_CELL]
    texts = [line.decode() for line in lines]
    for separator in SEPARATORS:
        at = 0
        while at < min(len(texts), HEADER_WITHIN):
            cells, at = _row(texts, at, separator, 0)
            yield Header(cells, separator, at)


def body(file: Path, encoding: str, header: Header) -> Iterator[tuple[int, int, bytes]]:
    """The blocks under the header, each after the number of its first line and its count of lines."""
    line, above = 1, header.line
    for data in blocks(file, encoding, BLOCK):
        if b"\n" not in data:
            data = data.replace(b"\r", b"\n")
        while above and data:
            data, above, line = data.partition(b"\n")[2], above - 1, line + 1
        if data:
            count = np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")) + (not data.endswith(b"\n"))
            yield line, int(count), data
            line += int(count)


def rows(file: Path, encoding: str, header: Header) -> Iterator[tuple[int, list[str]]]:
    """Every row of a small file, after its line number."""
    for line, _, data in body(file, encoding, header):
        yield from split(file.name, line, data, header)


def split(name: str, line: int, data: bytes, header: Header) -> Iterator[tuple[int, list[str]]]:
    """A block's rows after their line numbers, each as wide as the header. Slow, but it takes any quoting."""
    lines, width, at = [each.decode() for each in data.splitlines()], len(header.cells), 0
    while at < len(lines):
        cells, after = _row(lines, at, header.separator, width)
        if any(cell.strip() for cell in cells[width:]):
            raise VitalscapeError(
                f"{name}, line {line + at}: there are more cells than the header has. Is a decimal comma "
                "unquoted, or a quotation mark never closed?"
            )
        yield line + at, cells[:width] + [""] * (width - len(cells))
        at = after


def _row(lines: list[str], at: int, separator: str, width: int) -> tuple[list[str], int]:
    """The cells of the row that begins at a line, and where the next row begins.

    A quotation mark is an ordinary character unless it opens a cell and another closes it. Nor does it
    join lines that are whole rows themselves.
    """
    if '"' not in lines[at]:
        return lines[at].split(separator), at + 1
    mark = re.escape(separator)
    closed = rf' *"((?:[^"]|"")*)" *{mark}'
    cell = re.compile(rf"{closed}|([^{mark}\n]*){mark}")

    def parts(end: int) -> list[tuple[str, ...]] | None:
        text = "\n".join(lines[at:end]) + separator
        found = list(cell.finditer(text))
        return (
            [each.groups("") for each in found] if sum(len(each[0]) for each in found) == len(text) else None
        )

    def is_row(line: str) -> bool:
        shapes = [re.sub(r"\d+", "0", each.partition(separator)[0].strip('" ')) for each in (line, lines[at])]
        alike = shapes[0] == shapes[1] or all("0" in shape and " " not in shape for shape in shapes)
        return line.count(separator) >= (max(2, width // 2) if width > 2 else 1) and alike

    found, after = parts(at + 1) or [], at + 1
    if any(bare.lstrip().startswith('"') for _, bare in found):
        for end in range(at + 2, min(at + LONGEST_CELL, len(lines)) + 1):
            if len(found) >= width and is_row(lines[end - 1]):
                break
            joined = parts(end) if '"' in lines[end - 1] else None
            if joined and not any(bare.lstrip().startswith('"') for _, bare in joined):
                found, after = joined, end
                break
    return [quoted.replace('""', '"') + bare for quoted, bare in found], after
