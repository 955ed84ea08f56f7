"""Text files, plain or gzipped, and the delimited tables in them."""

import csv
import gzip
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

MAX_CHARACTERS = 256 * 2**20

Row = tuple[str, ...]

_NUMBER = re.compile(r"[-+]?(\d[\d_]*([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_COMMENT = re.compile(r"\s*[#%](?!N/A|[A-Z/0]+[!?][,;\t])")  # but not a spreadsheet's #REF!
_WHOLE_FLOAT = re.compile(r"-?\d{1,15}\.0+|-?\d(\.\d+)?[eE]\+(0?\d|1[0-4])")
_SPACED_IDS = re.compile(r"\s*\d+\s+\d+(\s|$)")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")


@contextmanager
def text_of(path: Path) -> Iterator[str]:
    """A file's text. Any fault in reading or parsing it becomes a ValueError that names it."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
        if len(text) > MAX_CHARACTERS:
            raise ValueError(f"it holds more than the limit of {MAX_CHARACTERS // 2**20} MiB")
        yield unicodedata.normalize("NFC", text)
    except UnicodeDecodeError as error:
        raise ValueError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except (ValueError, OSError, EOFError, zlib.error, csv.Error) as error:
        raise ValueError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


@dataclass(frozen=True)
class Table:
    """The rows of a delimited file, without empty rows and empty trailing cells.

    Attributes:
        lines: The line number of each row.
        comments: The ``#`` and ``%`` lines, by line number.
    """

    rows: list[Row]
    lines: list[int]
    comments: dict[int, str]

    @classmethod
    def parse(cls, text: str) -> Self:
        """Split at tabs, semicolons, commas, bars or spaces, whichever the file uses."""
        content, comments = {}, {}
        for number, line in enumerate(text.split("\n"), 1):
            if _COMMENT.match(line):
                comments[number] = line.strip()
            elif line.strip(' \t,;|"') and not line.startswith("sep="):
                content[number] = line.partition(" # ")[0] if '"' not in line else line
        if not content:
            raise ValueError("the file holds no rows")
        delimiter = _delimiter(list(content.values()))
        rows = [_split(line, delimiter) for line in content.values()]
        return cls(_without_empty_columns(rows), list(content), comments)

    @property
    def width(self) -> int:
        """The commonest number of cells; of equally common ones, that of the last row."""
        return Counter(map(len, self.rows[:-1001:-1])).most_common(1)[0][0]

    def after(self, count: int) -> Self:
        """The table without its first rows."""
        if count >= len(self.rows):
            raise ValueError("the file holds a header and nothing else")
        return replace(self, rows=self.rows[count:], lines=self.lines[count:])

    def require_width(self, least: int, most: int) -> None:
        """Refuse a row with too few or too many cells."""
        for row, line in zip(self.rows, self.lines, strict=True):
            if not least <= len(row) <= most:
                expected = least if len(row) < least else most
                raise ValueError(f"line {line}: expected {expected} columns, found {len(row)}")

    def refuse_comments_that_may_be_rows(self) -> None:
        """Where nodes have names, ``#ai`` below the first row may well be one."""
        for line, comment in self.comments.items():
            if line > self.lines[0] and re.match(r"[#%]\w", comment):
                raise ValueError(
                    f"line {line}: {comment!r} could be a comment or start with a name; "
                    f"quote the name, or put a space after the {comment[0]}"
                )

    def column(self, index: int) -> list[str]:
        """One cell of each row; none may be empty."""
        cells = [row[index] for row in self.rows]
        if "" in cells:
            raise ValueError(f"line {self.lines[cells.index('')]}: column {index + 1} is empty")
        return cells

    def numbers(self, index: int) -> NDArray[np.float64]:
        """A column of finite numbers, with a decimal point or a decimal comma."""
        cells = self.column(index)
        values = {cell: _number(cell) for cell in set(cells)}
        numbers = np.array([values[cell] for cell in cells])
        for bad in np.flatnonzero(~np.isfinite(numbers))[:1]:
            raise ValueError(f"line {self.lines[bad]}: {cells[bad]!r} is not a finite number")
        # A comma is a decimal one if a cell such as 0,5 proves it, and no cell has a point.
        commas = [cell for cell in values if "," in cell]
        if commas and (all(map(_THOUSANDS.fullmatch, commas)) or any("." in x for x in values)):
            bad = min(map(cells.index, commas[:100]))
            raise ValueError(
                f"line {self.lines[bad]}: the comma in {cells[bad]!r} is ambiguous; write numbers "
                "with a decimal point and no thousands separator"
            )
        return numbers


def is_number(cell: str) -> bool:
    """Whether a cell is written as a number."""
    return _NUMBER.fullmatch(cell) is not None


def as_whole(cell: str) -> str:
    """A whole number that pandas or NumPy wrote as a float, 7.0 or 7e+00, as 7; else the cell."""
    is_whole = _WHOLE_FLOAT.fullmatch(cell) and float(cell).is_integer()
    return str(int(float(cell))) if is_whole else cell


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return np.nan


def _delimiter(lines: list[str]) -> str:
    """Judge by the end of the file, which is past any title."""
    sample = lines[len(lines) // 4 :][-100:]
    if all(map(_SPACED_IDS.match, sample)):
        return "\t" if "\t" in lines[0] and " " not in "".join(sample) else " "
    for delimiter in "\t;,|":
        if 2 * sum(len(_cells(line, delimiter)) > 1 for line in sample) > len(sample):
            return delimiter
    return " "


def _without_empty_columns(rows: list[Row]) -> list[Row]:
    for index in reversed([index for index, cell in enumerate(rows[-1][:100]) if not cell]):
        if not any(row[index] for row in rows if len(row) > index + 1):
            rows = [row[:index] + row[index + 1 :] if len(row) > index + 1 else row for row in rows]
    return rows


def _split(line: str, delimiter: str) -> Row:
    if delimiter == " " or (delimiter == "\t" and "\t" not in line):
        return _cells(line.replace("\t", " ").strip(), " ") if '"' in line else tuple(line.split())
    return _cells(line, delimiter)


def _cells(line: str, delimiter: str) -> Row:
    if '"' in line:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = line.split(delimiter)
    while cells and not cells[-1].strip():
        cells.pop()
    return tuple(map(str.strip, cells))
