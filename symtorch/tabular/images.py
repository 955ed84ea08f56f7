"""Where a symmetry takes each state-action pair of a table."""

from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from symtorch.symmetry import CallableSymmetry, Element, Symmetry, SymmetryError
from symtorch.tabular.states import States

MAX_IMAGES = 2**26
OFF_TABLE = -1


class Images(NamedTuple):
    """The distinct images of each pair: the rows `links[start[pair] : stop[pair]]`.

    Attributes:
        start, stop: `(pairs,)`.
        links: `(links, 2)`; an image, and an element that leads there. Where no group is listed
            the element is 0: the image learns from the next state that was really reached.
        maps: `(elements - 1, pairs)`; what each element but the identity does to every pair.
        eta: An image's value over its original's.
    """

    start: np.ndarray
    stop: np.ndarray
    links: np.ndarray
    maps: np.ndarray
    eta: float = 1.0


def no_images(pairs: int) -> Images:
    """For plain learning."""
    return _listed(np.empty((0, pairs), np.int32), 1.0)


def orbit_images(orbits: Any, shape: tuple[int, int]) -> Images:
    """From `(states, actions)` orbit ids, in which a negative id is a pair that stands alone."""
    ids = np.asarray(getattr(orbits, "pair", orbits))  # or all that `mdp_orbits` gives
    if ids.shape != shape or ids.dtype.kind not in "iu":
        raise SymmetryError(
            f"a table's symmetry is a Symmetry, or orbit ids of shape {shape} as mdp_orbits gives, "
            f"not {ids.dtype} of shape {ids.shape}"
        )
    ids = ids.ravel()
    members = np.argsort(ids, kind="stable")
    start = np.searchsorted(ids[members], ids, "left")
    stop = np.where(ids < 0, start, np.searchsorted(ids[members], ids, "right"))
    links = np.column_stack([members, np.zeros_like(members)]).astype(np.int32)
    return Images(start, stop, links, np.empty((0, len(ids)), np.int32))


def symmetry_images(symmetry: Symmetry, states: States, actions: States) -> Images:
    """From a finite group or a single map, which must take the table onto itself."""
    eta, pairs = 1.0, states.count * actions.count
    if isinstance(symmetry, CallableSymmetry):
        others, eta = torch.arange(1, symmetry.order or 2), float(symmetry.eta)
    else:
        symmetry.require_listed("a tabular learner")
        others = symmetry.elements()[1:]
    if len(others) * pairs > MAX_IMAGES:
        raise SymmetryError(
            f"{len(others) + 1} maps of {pairs:,} state-action pairs are past the limit of "
            f"{MAX_IMAGES:,} images: use a smaller grid or group, or pass orbits"
        )
    # Only a map that leaves the table can scale rewards.
    may_leave = eta != 1 and not states.gridded
    maps = np.empty((len(others), pairs), np.int32)
    for element, row in zip(others, maps, strict=True):
        row[:] = _map_pairs(symmetry, element, states, actions, may_leave)
        _check_invertible(row, eta)
    return _listed(maps, eta)


def _listed(maps: np.ndarray, eta: float) -> Images:
    order = np.argsort(maps.T, axis=1, kind="stable")
    images = np.take_along_axis(maps.T, order, 1)
    distinct = np.diff(images, axis=1, prepend=OFF_TABLE) != 0
    links = np.column_stack([images[distinct], order[distinct] + 1]).astype(np.int32)
    stop = distinct.sum(1).cumsum()
    return Images(stop - distinct.sum(1), stop, links, maps, eta)


def _map_pairs(
    symmetry: Symmetry, element: Element, states: States, actions: States, may_leave: bool
) -> np.ndarray:
    points = states.points()
    obs = states.to_observations(points)
    state = _on_table(states, points, symmetry.map_obs(element, obs), may_leave)
    if states.gridded:
        _check_cells(symmetry, element, states, state)
    columns = []
    for point in actions.points():
        repeated = np.tile(point, (states.count, 1))
        mapped = symmetry.map_action(element, actions.to_observations(repeated), obs)
        action = _on_table(actions, repeated, mapped, may_leave=False)
        columns.append(np.where(state == OFF_TABLE, OFF_TABLE, state * actions.count + action))
    return np.column_stack(columns).ravel()


def _on_table(table: States, before: np.ndarray, mapped: Any, may_leave: bool) -> np.ndarray:
    """The rows of `table` that hold the mapped points."""
    after = table.to_numbers(mapped)
    rows = table.nearest(after)
    spacing = [np.diff(points).min(initial=1.0) for points in table.axes.values()]
    missed = ~(np.abs(after - table.points()[rows]) <= 1e-3 * np.array(spacing))
    if missed.any() and not may_leave:
        row, axis = np.argwhere(missed)[0]
        what, part = ("grid", "point") if table.gridded else ("table", "value")
        raise SymmetryError(
            f"the symmetry does not map the {what} onto itself: it takes {_show(before[row])} to "
            f"{_show(after[row])}, and {list(table.axes)[axis]} has no {part} "
            f"{after[row, axis] + 0:g}"
        )
    return np.where(missed.any(1), OFF_TABLE, rows)


def _check_cells(symmetry: Symmetry, element: Element, states: States, image: np.ndarray) -> None:
    """A shear or a curved map can keep the points of a grid, and still cut its cells."""
    generator = np.random.default_rng(0)
    columns = [generator.uniform(axis[0], axis[-1], 1024) for axis in states.axes.values()]
    obs = states.to_observations(np.column_stack(columns))
    before, after = states.to_numbers(obs), states.to_numbers(symmetry.map_obs(element, obs))
    cut = states.nearest(after) != image[states.nearest(before)]
    on_edge = np.isclose(before[:, :, None], states.edges, rtol=1e-5).any((1, 2))
    for row in np.flatnonzero(cut & ~on_edge)[:1]:
        raise SymmetryError(
            f"the symmetry keeps the grid's points but not its cells: it takes {_show(before[row])}"
            f" to {_show(after[row])}, which is not in the cell where its nearest point goes"
        )


def _check_invertible(image: np.ndarray, eta: float) -> None:
    moved = np.flatnonzero(image != OFF_TABLE)
    if not len(moved):
        raise SymmetryError("the symmetry takes every state off the table")
    if np.bincount(image[moved]).max() > 1:
        raise SymmetryError("the symmetry is not invertible: it takes two pairs to the same one")
    if eta == 1:
        return
    arrows = coo_array((np.ones(len(moved)), (moved, image[moved])), (len(image),) * 2)
    has_cycle = connected_components(arrows, connection="strong")[0] < len(image)
    if has_cycle or len(moved) == len(image):
        raise SymmetryError(
            f"eta must be 1, not {eta:g}, for a map that permutes a finite table: repeating it "
            "returns to the first pair, whose value is unscaled"
        )


def _show(point: np.ndarray) -> str:
    return "(" + ", ".join(f"{number + 0:g}" for number in point) + ")"
