"""Matrix Market, DIMACS and grid maps."""

import io
import re

import numpy as np
import scipy.io
from scipy.sparse import coo_array

from symtorch.graph.files.graph_file import Listing, Options, check_size

FREE_CELLS = ".GS "
BLOCKED_CELLS = "@OTW#"
# SciPy reads as much of a number as it can, and drops the rest in silence.
_NOT_NUMBERS = re.compile(
    r"(?m)^(?![ \t]*%|(?:[ \t]*+[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?(?!\S))*+[ \t]*$).+"
)


def parse_matrix_market(text: str, options: Options) -> Listing:
    """Entry (i, j) is an edge from i to j, and ids count from 1."""
    banner, _, body = text.lstrip().partition("\n")
    body = body.replace("D", "e").replace("d", "e")  # Fortran's exponents
    text = f"{re.sub('(?i)integer', 'real', banner)}\n{body}\n"
    rows, columns, entries, _, field, symmetry = scipy.io.mminfo(io.StringIO(text))
    if rows != columns or field == "complex":
        raise ValueError(
            f"a graph needs a real square matrix, not a {field} {rows} x {columns} one"
        )
    check_size(rows)
    if entries > len(text):
        raise ValueError(f"the file is too short for the {entries:,} entries that it declares")
    if bad := _NOT_NUMBERS.search(text):
        line = text.count("\n", 0, bad.start()) + 1
        raise ValueError(f"line {line}: Matrix Market has only numbers such as 1.5e3 there")
    matrix = coo_array(scipy.io.mmread(io.StringIO(text), spmatrix=False))
    matrix.eliminate_zeros()
    weights = None if field == "pattern" or options.weight is False else matrix.data
    ids = list(range(1, rows + 1))
    return Listing("Matrix Market", ids, matrix.row, matrix.col, weights, symmetry == "general")


def parse_dimacs(text: str, options: Options) -> Listing:
    """`e` lines are edges and `a` lines arcs. igraph's reader takes only flow problems."""
    if not (problem := re.search(r"(?m)^[ \t]*p\s+(\w+)\s+(\d+)\s+(\d+)", text)):
        raise ValueError("not valid DIMACS: it has no line such as `p edge NODES EDGES`")
    size, count = check_size(int(problem[2])), int(problem[3])
    kind = "a" if re.search(r"(?m)^[ \t]*a\s", text) else "e"
    lines = re.findall(rf"(?m)^[ \t]*{kind}[ \t](.*)", text)
    rows = np.loadtxt(lines, ndmin=2) if lines else np.zeros((0, 2))
    # Files that list each edge both ways count it once or twice.
    if count not in (len(rows), len(rows) / 2, len(rows) * 2):
        raise ValueError(f"the file declares {count} edges, but lists {len(rows)}")
    if rows.shape[1] < 2 or (rows[:, :2] != rows[:, :2].round().clip(1, size)).any():
        raise ValueError(f"an edge's two ends must be nodes from 1 to {size}")
    if rows.shape[1] > 3 and options.weight is not False:
        raise ValueError("an arc has several numbers; pass weight=False (--unweighted)")
    source, target = rows[:, :2].astype(int).T - 1
    weights = rows[:, 2] if rows.shape[1] == 3 and options.weight is not False else None
    return Listing("DIMACS", list(range(1, size + 1)), source, target, weights, kind == "a")


def parse_grid_map(text: str, options: Options) -> Listing:
    """A MovingAI map, with or without its header. Free cells join their four neighbours."""
    lines = text.rstrip("\n").split("\n")
    start = next((row + 1 for row, line in enumerate(lines) if line.strip().lower() == "map"), 0)
    rows = {number: line.rstrip() for number, line in enumerate(lines[start:], start + 1)}
    rows = {number: line for number, line in rows.items() if line}
    declared = dict(re.findall(r"(height|width)\s+(\d+)", " ".join(lines[:start]).lower()))
    width = int(declared.get("width", len(next(iter(rows.values()), ""))))
    for number, line in rows.items():
        if unknown := set(line) - set(FREE_CELLS + BLOCKED_CELLS):
            raise ValueError(f"line {number}: {min(unknown)!r} is neither a free cell nor a wall")
        if len(line) != width:
            raise ValueError(f"line {number}: expected {width} cells, found {len(line)}")
    if len(rows) != int(declared.get("height", len(rows))):
        raise ValueError(f"the header promises {declared['height']} rows, but {len(rows)} follow")
    cells = np.frombuffer("".join(rows.values()).encode(), np.uint8).reshape(len(rows), width)
    return _grid(np.isin(cells, list(FREE_CELLS.encode())))


def _grid(free: np.ndarray) -> Listing:
    number = free.cumsum().reshape(free.shape) - 1
    right, down = free[:, :-1] & free[:, 1:], free[:-1] & free[1:]
    first = np.concatenate([number[:, :-1][right], number[:-1][down]])
    second = np.concatenate([number[:, 1:][right], number[1:][down]])
    pos = np.argwhere(free)[:, ::-1].copy()
    ids = [f"{column}_{row}" for column, row in pos.tolist()]
    source, target = np.concatenate([first, second]), np.concatenate([second, first])
    return Listing("grid map", ids, source, target, None, False, ("4-connected",), pos)
