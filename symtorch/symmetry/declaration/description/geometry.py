"""What a mirror does to the terms that no joint or foot owns: vectors, attitudes and scans."""

import math
from typing import Any

import numpy as np

from symtorch.symmetry import maps
from symtorch.symmetry.declaration.description.mirror import AXES, Mirror
from symtorch.symmetry.declaration.notation import as_list, is_integer, number
from symtorch.symmetry.maps import LeafMap, SignedPermutation
from symtorch.symmetry.spaces import SymmetryError

MAX_ENTRIES = 2**20


def scalar(mirror: Mirror, where: str, count: Any = 1) -> LeafMap:
    return maps.identity(*counts(count, 1, where))


def vector(mirror: Mirror, where: str, axes: Any = AXES) -> LeafMap:
    return maps.from_matrix(mirror.along(_axes(axes, where), where))


def axial(mirror: Mirror, where: str, axes: Any = AXES) -> LeafMap:
    """A mirror also reverses the sense of every turn."""
    return maps.from_matrix(-mirror.along(_axes(axes, where), where))


def command(mirror: Mirror, where: str) -> LeafMap:
    return maps.concatenate([vector(mirror, where, "xy"), axial(mirror, where, "z")])


def quaternion(mirror: Mirror, where: str, order: Any = None) -> LeafMap:
    if (order := str(order).lower()) not in ("wxyz", "xyzw"):
        raise SymmetryError(
            f"{where}: write {{quaternion: wxyz}}, as in MuJoCo, mjlab and Isaac Lab 2, "
            "or {quaternion: xyzw}, as in Isaac Lab 3"
        )
    parts = [maps.identity(1), axial(mirror, where)]
    return maps.concatenate(parts if order == "wxyz" else parts[::-1])


def rotation_matrix(mirror: Mirror, where: str, shape: Any = (3, 3)) -> LeafMap:
    """The first rows and columns of an attitude R, which becomes M R M."""
    if max(shape := counts(shape, 2, where)) > 3:
        raise SymmetryError(f"{where}: a rotation has at most 3 rows and 3 columns")
    return maps.from_matrix(np.kron(*(mirror.along(AXES[:n], where) for n in shape)))


def phase(mirror: Mirror, where: str) -> LeafMap:
    return maps.from_matrix(mirror.phase_sign * np.eye(2))


def height_scan(
    mirror: Mirror, where: str, size: Any = None, resolution: Any = None, ordering: Any = "xy"
) -> LeafMap:
    """A grid about the base. `ordering` is Isaac Lab's: with "xy", x varies fastest."""
    if resolution is not None:
        size = [_points(length, resolution, where) for length in as_list(size)]
    along_x, along_y = counts(size, 2, where)
    if (ordering := str(ordering).lower()) not in ("xy", "yx"):
        raise SymmetryError(f"{where}: ordering is xy or yx, not {ordering!r:.80}")
    cells = np.arange(along_x * along_y)
    grid = cells.reshape(along_y, along_x).T if ordering == "xy" else cells.reshape(along_x, -1)
    plane = maps.from_matrix(mirror.along("xy", where))
    if not isinstance(plane, SignedPermutation) or (plane.source[0] and along_x != along_y):
        raise SymmetryError(f"{where}: {mirror.where} takes this grid's points off the grid")
    image = np.flip(grid.transpose(plane.source), tuple(np.flatnonzero(plane.sign < 0)))
    source = np.empty_like(cells)
    source[grid] = image
    return SignedPermutation.taking(source)


def image(mirror: Mirror, where: str, shape: Any = None) -> LeafMap:
    """Rows and columns from a camera on the centre line."""
    rows, columns = counts(shape, 2, where)
    if not mirror.is_left_right:
        raise SymmetryError(f"{where}: only the left-right mirror leaves a camera in place")
    return maps.tile(SignedPermutation.taking(np.arange(columns)[::-1]), rows)


def counts(declared: Any, length: int, where: str) -> list[int]:
    """A shape of `length` positive integers."""
    shape = as_list(declared)
    if len(shape) != length or not all(is_integer(n) and n > 0 for n in shape):
        wanted = "a count" if length == 1 else f"a list of {length} counts"
        raise SymmetryError(f"{where} takes {wanted}, not {declared!r:.80}")
    check_entries(math.prod(shape), where)
    return shape


def check_entries(count: int, where: str) -> None:
    if count > MAX_ENTRIES:
        raise SymmetryError(f"{where} is past the limit of {MAX_ENTRIES:,} entries")


def _axes(declared: Any, where: str) -> str:
    axes = "".join(map(str, as_list(declared))).lower()
    if not axes or len(set(axes) & set(AXES)) < len(axes):
        raise SymmetryError(f"{where} takes components, such as xy or z, not {declared!r:.80}")
    return axes


def _points(length: Any, resolution: Any, where: str) -> int:
    """How many rays Isaac Lab and mjlab cast along a side, from one end of it."""
    length, resolution = number(length, where), number(resolution, f"{where}.resolution")
    steps = length / resolution if resolution > 0 else math.inf
    if not 0 <= steps <= MAX_ENTRIES or abs(steps - round(steps)) > 1e-6:
        raise SymmetryError(
            f"{where}: a side of {length:g} is no multiple of the resolution {resolution:g}, "
            "so the grid lies off centre and has no mirror"
        )
    return round(steps) + 1
