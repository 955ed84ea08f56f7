"""Delimited tables. The csv module splits the rows; this finds the comments and the header."""

import csv
import math
import re
from collections import Counter
from collections.abc import Callable, Container
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from symtorch.graph.files.text import is_number

Row = tuple[str, ...]
Rows = dict[int, Row]  # by line number

MAX_TITLE_ROWS = 20
HEADER_OPTION = "pass header=True or header=False (--header, --no-header)"
_COMMENT = re.compile(r"\s*[#%](?!N/A|[A-Z/0]+[!?][,;\t])")  # but not a spreadsheet's #REF!
_TUPLE = re.compile(r"\((?:[^()\n]|\([^()\n]*\))*\)")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,]\d{3})+")


class Table(NamedTuple):
    """The cells below any header. `titles` is empty without one, and `lines` numbers the rows."""

    titles: Row
    columns: list[Row]
    lines: list[int]
    comments: list[str]
    delimiter: str

    @property
    def names(self) -> list[str]:
        return plain(self.titles)

    def column(self, index: int) -> Row:
        """One cell of each row; none may be empty."""
        if index >= len(self.columns):
            raise ValueError(f"line {self.lines[0]}: expected {index + 1} columns")
        if "" in (cells := self.columns[index]):
            raise ValueError(f"line {self.lines[cells.index('')]}: column {index + 1} is empty")
        return cells

    def numbers(self, index: int, decimal: str | None) -> NDArray[np.float64]:
        """A column of finite numbers. With `decimal`, the other mark separates thousands."""
        cells = self.column(index)
        if decimal not in (None, ".", ","):
            raise ValueError(f"the decimal mark is '.' or ',', not {decimal!r}")
        grouping = {".": ",", ",": ".", None: "_"}[decimal]
        values = {cell: _number(cell.replace(grouping, "")) for cell in dict.fromkeys(cells)}
        if not decimal and (ambiguous := self._ambiguous(list(values))):
            cell = ambiguous[0]
            raise ValueError(
                f"line {self.lines[cells.index(cell)]}: in {cell!r}, which mark is the decimal one "
                "and which separates thousands? Pass decimal='.' or decimal=',' (--decimal)"
            )
        stray_mark = re.compile(rf"[{grouping}](?!\d\d\d(?!\d))")
        for cell, value in values.items():
            if not math.isfinite(value) or stray_mark.search(cell):
                line = self.lines[cells.index(cell)]
                raise ValueError(f"line {line}: {cell!r} is not a finite number")
        return np.array([values[cell] for cell in cells])

    def _ambiguous(self, cells: list[str]) -> list[str]:
        """A mark is a decimal one if it is the only kind, and a cell such as 0,5 proves it."""
        commas, points = ([cell for cell in cells if mark in cell] for mark in ",.")
        if commas:
            return commas if points or all(map(_GROUPED.fullmatch, commas)) else []
        # A program that writes 1.200 for 1.2 would write 950.000 beside it.
        padded = len(points) < len(cells) and any(cell.endswith("0") for cell in points)
        grouped = all(map(_GROUPED.fullmatch, points)) and (padded or self.delimiter == ";")
        return points if grouped else []


def read_table(
    text: str, header: bool | None, are_titles: Callable[[Row], bool], nodes: Container[str] = ()
) -> Table:
    """Split a table, and skip any title above its header.

    Args:
        header: Whether there is one, if the user has said.
        are_titles: Whether a row holds column titles that the caller knows.
        nodes: Names that are no titles.
    """
    rows, comments, delimiter = _rows(text)
    width = Counter(map(len, list(rows.values())[:-1001:-1])).most_common(1)[0][0]
    unspaced = {n: line.replace('"', "") for n, line in comments.items() if re.match(r".\w", line)}
    alike = {n: row for n, row in _split(unspaced, delimiter).items() if len(row) == width}
    alike = {n: row for n, row in alike.items() if not are_titles(row)}
    if named := _rows_among(alike, rows, delimiter, nodes):
        rows = dict(sorted((rows | named).items()))
    titles, start = ((), 0) if header is False else _header(rows, width, header, are_titles, nodes)
    # Files that were joined end to end repeat their header.
    rows = {line: row for line, row in list(rows.items())[start:] if row != titles}
    if not rows:
        raise ValueError("the file holds a header and nothing else")
    _require_width(rows, 1 if titles else width, len(titles) or width)
    above = tuple(re.findall(r"[^\s#%,;|]+", comments.get(min(rows) - 1, "")))
    if header is not False and not titles and len(above) == width and are_titles(above):
        titles = above  # as SNAP and numpy.savetxt write them
    columns = [
        [row[index] if index < len(row) else "" for row in (titles, *rows.values())]
        for index in range(len(titles) or width)
    ]
    filled = [column for column in columns if any(column)]
    titles = tuple(column[0] for column in filled) if titles else ()
    cells = [tuple(column[1:]) for column in filled]
    return Table(titles, cells, list(rows), list(comments.values()), delimiter)


def plain(titles: Row) -> list[str]:
    return [re.sub(r"[\W_]", "", title.lower()) for title in titles]


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return np.nan


def _rows(text: str) -> tuple[Rows, dict[int, str], str]:
    """The rows that are not empty, the comments, and the delimiter."""
    if re.search(r"(?m)^\([^)\n]*,", text[:10_000]):  # networkx writes a grid's nodes as (0, 1)
        text = _TUPLE.sub(r'"\g<0>"', text)
    lines, comments = {}, {}
    for number, line in enumerate(text.split("\n"), 1):
        if _COMMENT.match(line):
            comments[number] = line.strip()
        elif line.strip(' \t,;|"'):
            lines[number] = line if '"' in line else line.partition(" # ")[0]
    if not lines:
        advice = " but comments; for a maze, pass format='map' (--format map)" if comments else ""
        raise ValueError(f"the file holds no rows{advice}")
    delimiter = _delimiter(list(lines.values()))
    return _split(lines, delimiter), comments, delimiter


def _delimiter(lines: list[str]) -> str:
    """Judge by the end of the file, which is past any title."""
    sample = [re.sub(r'"[^"]*"', "x", line).strip() for line in lines[len(lines) // 4 :][-100:]]
    if all(re.match(r"\d+\s+\d+(\s|$)", line) for line in sample):
        return "\t" if all(re.match(r"\d+\t\d+(\t|$)", line) for line in sample) else " "
    return next((d for d in "\t;,|" if 2 * sum(d in line for line in sample) > len(sample)), " ")


def _split(lines: dict[int, str], delimiter: str) -> Rows:
    texts = list(lines.values())
    if delimiter == " ":
        texts = [text.replace("\t", " ") for text in texts]
    elif delimiter == "\t":
        texts = [text if "\t" in text else "\t".join(text.split()) for text in texts]
    rows, reader = dict[int, Row](), csv.reader(texts, delimiter=delimiter, skipinitialspace=True)
    for line, cells in zip(lines, reader, strict=False):
        if reader.line_num > len(rows) + 1:
            raise ValueError(f"line {line}: a quotation mark is not closed on its line")
        while cells and not cells[-1].strip():
            cells.pop()
        rows[line] = tuple(map(str.strip, cells))
    return rows


def _rows_among(alike: Rows, rows: Rows, delimiter: str, nodes: Container[str]) -> Rows:
    """Where nodes have names, `#cat,ant` is a row if `#cat` recurs and `cat` does not."""
    if not alike or is_number(rows[max(rows)][0]):
        return {}
    seen = Counter(cell for row in (rows | alike).values() for cell in row[:2])
    for line, (name, *_) in alike.items():
        if name not in nodes and (delimiter == " " or seen[name] == 1 or seen[name[1:]]):
            raise ValueError(
                f"line {line}: {name!r} could start a comment or be a name; "
                f"quote the name, or put a space after the {name[0]}"
            )
    return alike


def _header(
    numbered: Rows,
    width: int,
    header: bool | None,
    are_titles: Callable[[Row], bool],
    nodes: Container[str],
) -> tuple[Row, int]:
    """The titles of the columns, if any, and the number of rows above the data."""
    rows, full, top = list(numbered.values()), [], 0
    for row in rows[:MAX_TITLE_ROWS]:
        if len(row) == width > 2 and not row[0] and rows[-1][0] and _under_an_index(row, rows):
            return row, top + 1
        words = {cell for cell in [*filter(None, row)][:2] if not is_number(cell)}
        if not words or any(word in nodes for word in words) or _is_data(row, rows[-1], width):
            break
        if not all(words.isdisjoint(other[:2]) for other in rows[top + 1 :] if other != row):
            break
        if are_titles(row):
            return row, top + 1
        full += [top] * (len(row) == width)
        top += 1
    for index in reversed(full):
        if any(map(is_number, rows[-1])) and not any(map(is_number, rows[index])):
            return rows[index], index + 1
    start = min([*full, top, len(rows) - 1])
    if header:
        return rows[start] if len(rows[start]) == width else (), start + 1
    if full and len(rows) > start + 1:
        line, cells = list(numbered)[start], " ".join(rows[start])
        raise ValueError(f"line {line}: {cells!r} could be a header or an edge; {HEADER_OPTION}")
    return (), start


def _under_an_index(row: Row, rows: list[Row]) -> bool:
    """Whether this is a header whose first title is empty, as pandas and R write it."""
    titles = list(row[1:])
    numbers = [str(index) for index in range(len(titles))]
    row_names = [each[0] for each in rows[-len(titles) :]]
    return titles in (numbers, row_names) or not any(map(is_number, titles))


def _is_data(row: Row, last: Row, width: int) -> bool:
    """Whether a row has numbers, and in just the columns where the last row does."""
    numbers = [is_number(cell) for cell in row]
    return len(row) == width and any(numbers) and numbers == [is_number(cell) for cell in last]


def _require_width(rows: Rows, least: int, most: int) -> None:
    for line, row in rows.items():
        if not least <= len(row) <= most:
            advice = f"; if it is no edge, {HEADER_OPTION}" * (line == min(rows) and least > 1)
            raise ValueError(f"line {line}: expected {most} columns, found {len(row)}{advice}")
