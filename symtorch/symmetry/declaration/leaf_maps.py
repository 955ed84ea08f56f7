"""One leaf's map, from its declaration: `{swap: [[6, 7]], negate: [0, 2]}` and the like."""

import math
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete

from symtorch.symmetry import maps
from symtorch.symmetry.declaration.notation import Axis, as_list, is_integer, keyed, number
from symtorch.symmetry.maps import LeafMap, SignedPermutation
from symtorch.symmetry.spaces import SymmetryError, bounds, categories

MAX_GRID_RANK = 8
MOVES = ("swap", "cycle", "permute")
GRID = ("grid", "start", "flip", "transpose", "rot90")
LAYOUT = (*GRID, "axis", "frames", *MOVES)


def parse_leaf_map(leaf: Any, declared: Any, names: Any, where: str) -> LeafMap:
    """The map that `declared` describes on `leaf`; `where` names it in errors."""
    declared = {} if declared is None else declared
    if isinstance(leaf, Discrete):
        fields = keyed(declared, where, (*GRID, *MOVES))
        if "grid" not in fields and (turns := fields.keys() & GRID):
            raise SymmetryError(
                f"{where}: `{min(turns)}` on {leaf} needs `grid`, the shape of the board whose "
                "cells the values are"
            )
        layout = Layout((int(leaf.n),), fields, names, where, int(leaf.start))
        return SignedPermutation.taking(layout.source(fields))
    if isinstance(leaf, MultiDiscrete):
        fields = keyed(declared, where, (*LAYOUT, "reflect", "values"))
        return _multi_discrete(leaf, fields, Layout(leaf.shape, fields, names, where))
    fields = keyed(declared, where, (*LAYOUT, "negate", "reflect", "offset", "rotate", "matrix"))
    return _box(leaf, fields, Layout(leaf.shape, fields, names, where))


class Layout:
    """An array's shape, and the axis of it that a map's indices refer to."""

    def __init__(
        self, shape: tuple[int, ...], fields: dict, names: Any, where: str, start: int = 0
    ) -> None:
        self.shape, self.where = shape or (1,), where
        if fields.get("axis") == "flat":
            self.outer, length, self.inner = 1, math.prod(shape), 1
        else:
            (at,) = self._axes(self.shape, fields.get("axis", -1), "axis", 1)
            self.outer, self.inner = math.prod(shape[:at]), math.prod(shape[at + 1 :])
            length = self.shape[at]
        frames = fields.get("frames", 1)
        if not is_integer(frames) or frames < 1 or length % frames:
            raise SymmetryError(f"{where}: {length} entries do not split into {frames!r} frames")
        self.outer *= frames
        self.axis = Axis(length // frames, names, where, start)

    def spread(self, along_axis: LeafMap) -> LeafMap:
        return maps.tile(along_axis, self.outer, self.inner)

    def mask(self, items: Any) -> np.ndarray:
        """Which entries of the flattened array `items` select."""
        chosen = np.zeros((self.outer, self.axis.size, self.inner), bool)
        chosen[:, self.axis.entries(items)] = True
        return chosen.ravel()

    def tuples(self, along_axis: np.ndarray) -> np.ndarray:
        """Tuples of positions along the axis, as tuples of entries of the flattened array."""
        entries = np.arange(math.prod(self.shape)).reshape(self.outer, -1, self.inner)
        return entries[:, along_axis].swapaxes(2, 3).reshape(-1, along_axis.shape[1])

    def source(self, fields: dict) -> np.ndarray:
        """Where each entry of the flattened array comes from."""
        image = np.arange(math.prod(self.shape))
        if "grid" in fields:
            cells = self._cells(fields)
            along_axis = image.reshape(self.outer, -1, self.inner)
            along_axis[:, cells] = along_axis[:, self._turned(cells, fields)]
        elif "start" in fields:
            raise SymmetryError(
                f"{self.where}: `start` says where a grid begins, so it needs `grid`"
            )
        else:
            image = self._turned(image.reshape(self.shape), fields)
        return image.reshape(self.outer, -1, self.inner)[:, self.axis.permutation(fields)].ravel()

    def _cells(self, fields: dict) -> np.ndarray:
        """The positions along the axis that form a grid, in its shape."""
        shape, start = as_list(fields["grid"]), self.axis.first(fields)
        if not 0 < len(shape) <= MAX_GRID_RANK or not all(is_integer(n) and n > 0 for n in shape):
            raise SymmetryError(
                f"{self.where}: grid takes a shape, such as [8, 8], not {shape!r:.80}"
            )
        if start + math.prod(shape) > self.axis.size:
            raise SymmetryError(
                f"{self.where}: a grid of {shape} does not fit the {self.axis.size - start} "
                f"entries from {start + self.axis.start} on"
            )
        return start + np.arange(math.prod(shape)).reshape(shape)

    def _turned(self, image: np.ndarray, fields: dict) -> np.ndarray:
        if "flip" in fields:
            image = np.flip(image, self._axes(image.shape, fields["flip"], "flip"))
        if "transpose" in fields:
            image = np.swapaxes(image, *self._square(image.shape, fields["transpose"], "transpose"))
        if "rot90" in fields:
            image = np.rot90(image, axes=self._square(image.shape, fields["rot90"], "rot90"))
        return image

    def _axes(
        self, shape: tuple[int, ...], value: Any, key: str, count: int | None = None
    ) -> tuple[int, ...]:
        rank, listed = len(shape), as_list(value)
        axes = tuple(each % rank for each in listed if is_integer(each) and -rank <= each < rank)
        if len(set(axes)) != len(listed) or count not in (None, len(axes)):
            raise SymmetryError(
                f"{self.where}: {key} takes {count or 'some'} of the axes of the shape "
                f"{shape}, each once, not {value!r}"
            )
        return axes

    def _square(self, shape: tuple[int, ...], value: Any, key: str) -> tuple[int, int]:
        first, second = self._axes(shape, value, key, 2)
        if shape[first] != shape[second]:
            raise SymmetryError(
                f"{self.where}: {key} needs a square, but axes {value} of {shape} are not one"
            )
        return first, second


def _box(leaf: Any, fields: dict, layout: Layout) -> LeafMap:
    negated, reflected = (layout.mask(fields.get(key, [])) for key in ("negate", "reflect"))
    low, high = (np.where(reflected, end, 0) for end in bounds(leaf))
    if (negated & reflected).any() or not np.isfinite([low, high]).all():
        raise SymmetryError(f"{layout.where}: reflect needs bounded entries that are not negated")
    sign = np.where(negated | reflected, -1.0, 1.0)
    offset = low + high + _offset(fields.get("offset", {}), layout)
    steps: list[LeafMap] = [SignedPermutation(layout.source(fields), sign, offset)]
    if "rotate" in fields:
        steps.append(layout.spread(maps.from_matrix(_rotation(fields["rotate"], layout))))
    if "matrix" in fields:
        steps.append(layout.spread(maps.from_matrix(_matrix(fields["matrix"], layout))))
    leaf_map = reduce(lambda first, second: maps.compose(second, first), steps)
    if not np.issubdtype(leaf.dtype, np.floating):
        for key, unfit in (("matrix", isinstance(leaf_map, maps.Matrix)), ("offset", offset % 1)):
            if np.any(unfit):
                raise SymmetryError(
                    f"{layout.where}: this {key} leaves a space of {leaf.dtype} values"
                )
    return leaf_map


def _offset(declared: Any, layout: Layout) -> np.ndarray:
    where = f"{layout.where}.offset"
    if not isinstance(declared, Mapping):
        raise SymmetryError(f"{where} must give a number for each of some entries, as {{7: 0.3}}")
    offset = np.zeros(math.prod(layout.shape))
    for entry, amount in declared.items():
        offset[layout.mask(entry)] = number(amount, where)
    return offset


def _rotation(declared: Any, layout: Layout) -> np.ndarray:
    keys = ("pairs", "degrees")
    fields = keyed(declared, f"{layout.where}.rotate", keys, keys)
    angle = math.radians(number(fields["degrees"], f"{layout.where}.rotate.degrees"))
    maps.check_matrix_size(layout.axis.size)
    matrix, cos, sin = np.eye(layout.axis.size), math.cos(angle), math.sin(angle)
    for pair in layout.axis.groups(fields["pairs"], 2):
        matrix[np.ix_(pair, pair)] = [[cos, -sin], [sin, cos]]
    return matrix


def _matrix(rows: Any, layout: Layout) -> np.ndarray:
    size, where = layout.axis.size, f"{layout.where}.matrix"
    if [len(as_list(row)) for row in as_list(rows)] != [size] * size:
        raise SymmetryError(f"{where} does not fit the space: it needs {size} rows of {size}")
    matrix = np.array([[number(each, where) for each in as_list(row)] for row in as_list(rows)])
    if np.linalg.matrix_rank(matrix) < size:
        raise SymmetryError(f"{where} is not invertible")
    return matrix


def _multi_discrete(leaf: MultiDiscrete, fields: dict, layout: Layout) -> LeafMap:
    starts, counts = categories(leaf)
    source = layout.source(fields)
    if not (np.array_equal(counts[source], counts) and np.array_equal(starts[source], starts)):
        raise SymmetryError(f"{layout.where} leaves the space: it exchanges unlike components")
    slots = np.split(np.arange(counts.sum()), np.cumsum(counts)[:-1])
    slots = [slots[each] for each in source]
    for component in np.flatnonzero(layout.mask(fields.get("reflect", []))):
        slots[component] = slots[component][::-1]
    values = fields.get("values", {})
    if not isinstance(values, Mapping):
        raise SymmetryError(f"{layout.where}.values must give a map for components, or for `all`")
    for key, declared in values.items():
        where = f"{layout.where}.values.{key}"
        for component in np.flatnonzero(layout.mask(key)):
            axis = Axis(counts[component], None, where, starts[component])
            slots[component] = slots[component][axis.permutation(keyed(declared, where, MOVES))]
    return SignedPermutation.taking(np.concatenate(slots))
