"""Solving for the turn that goes with an angle or a quaternion, from a simulator's slopes.

A flow `dx = A x + b` is a symmetry of a step `f` only if `J(x) (A x + b) = A f(x) + b`, where J is
the Jacobian. That is linear in A and b, so least squares finds the vectors that turn with an
angle, where trying every set of them could not. The results are proposals, which need a check.
"""

import copy
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from symtorch.diagnose.data.sample import Sample
from symtorch.diagnose.methods.simulator import Simulator
from symtorch.symmetry.composed.quaternions import LEFT

ROWS = 24
# The two entries of a vector lie at most this far apart.
MAX_GAP = 8
# The step of a finite difference, in standard deviations of the entry.
NUDGE = 0.01
# An effect that a nudge moves by more than this many units has jumped, and has no slope.
JUMP = 0.5
RIDGE = 1e-7


class Flow(NamedTuple):
    """Columns of a cause that turn together: `(count, 2)`, `(count,)` and `(count, 4)`.

    Attributes:
        axis: That of the quaternions' turn: 1, 2 or 3 for x, y or z.
    """

    pairs: np.ndarray
    angles: np.ndarray
    quaternions: np.ndarray
    axis: int = 3


def varying_numbers(real: Sample) -> np.ndarray:
    """The columns of a cause that could turn."""
    return np.flatnonzero((real.cause % 1 != 0).any(0) & (np.ptp(real.cause, 0) > 0))


class Flows:
    """The equations of the flows that add to entries, and that turn pairs and quaternions."""

    def __init__(self, simulator: Simulator, played: Sample) -> None:
        real, columns = simulator.real.part(slice(ROWS)), varying_numbers(played)
        self._real, self._unit, self._attitudes = real, played.unit, _attitudes(played)
        self._slopes, self._known = _slopes(simulator, real, played, columns)
        columns = np.setdiff1d(columns, self._attitudes)
        self._pairs, self._angles = _nearby_pairs(played, columns), columns[columns < real.width]

    def proposals(self) -> Iterator[Flow]:
        """For each axis of each reading of the quaternions, and each angle, the likeliest flow."""
        readings = [self._attitudes, np.roll(self._attitudes, 1, 1)]  # w comes first, or last
        for quaternions in readings if len(self._attitudes) else ():
            for axis in (3, 1):
                yield from self._solve(quaternions, axis)
        if not len(self._attitudes):
            yield from self._solve(self._attitudes, 3)

    def _solve(self, quaternions: np.ndarray, axis: int) -> Iterator[Flow]:
        pairs, angles = self._pairs, self._angles
        terms = [self._term(at, LEFT[axis] / 2) for at in quaternions]
        terms += [self._term(at, np.zeros((1, 1)), 1) for at in angles[:, None]]
        terms += [self._term(at, np.array([[0, -1], [1, 0]])) for at in pairs]
        design = (np.stack(terms, -1) / self._unit[:, None])[self._known]
        design /= np.linalg.norm(design, axis=1, keepdims=True) + 1
        gram = design.T @ design
        ridge = RIDGE * gram.diagonal().mean() + 1e-30
        # Column k of the inverse is the flow with the least error of those that hold term k.
        inverse = np.linalg.inv(gram + ridge * np.eye(len(gram)))
        ends = np.cumsum([len(quaternions), len(angles)])
        unbound = pairs[(gram.diagonal() < ridge)[ends[1] :] & (np.diff(pairs)[:, 0] == 1)]
        for anchor in range(ends[0] or ends[1]):
            amounts = (inverse[anchor] / inverse[anchor, anchor]).round()
            of_quaternions, of_angles, of_pairs = np.split(amounts, ends)
            if np.abs(amounts).max() > 1 or amounts[: ends[1]].min() < 0:
                continue
            turned = np.vstack([pairs[of_pairs > 0], pairs[of_pairs < 0, ::-1]])
            flow = Flow(turned, angles[of_angles > 0], quaternions[of_quaternions > 0], axis)
            yield flow
            # No slope ties the goal of a sparse reward to the rest.
            yield _with_pairs(flow, unbound)

    def _term(self, columns: np.ndarray, matrix: np.ndarray, offset: float = 0) -> np.ndarray:
        """`(rows, effects)`: how far the flow `matrix x + offset` of some columns is from one."""
        real = self._real
        moved = real.cause[:, columns].astype(float) @ matrix.T + offset
        error = np.einsum("rec,rc->re", self._slopes[..., columns], moved)
        if columns[0] < real.width:
            error[:, columns] -= real.effect[:, columns].astype(float) @ matrix.T + offset
        return error


def _slopes(
    simulator: Simulator, real: Sample, played: Sample, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The Jacobians `(rows, effects, causes)`, and a mask of the rows and effects that have one."""
    slopes = np.zeros((*real.effect.shape, real.cause.shape[1]))
    known = np.tile(~real.effect_labels, (len(real), 1))
    for column in columns:
        nudge = NUDGE * played.cause[:, column].std()
        (low, before), (high, after) = (
            _nudged(simulator, real, column, x) for x in (-nudge, nudge)
        )
        slope = (after - before) / np.maximum(high - low, 1e-30)[:, None]
        own = np.arange(slope.shape[1]) == (column if column < real.width else -1)
        known &= np.minimum(np.abs(slope - own), np.abs(slope)) * nudge < JUMP * played.unit
        slopes[..., column] = np.nan_to_num(slope)
    return slopes, known


def _nudged(
    simulator: Simulator, real: Sample, column: int, nudge: float
) -> tuple[np.ndarray, np.ndarray]:
    """A column after a nudge, and the effects that then follow, or NaN. The noise is the same."""
    nudged = copy.copy(real)
    nudged.cause = real.cause.copy()
    nudged.cause[:, column] += nudge
    simulator.allowance = len(real)
    comparison, effects = simulator.compare(nudged), np.full(real.effect.shape, np.nan)
    effects[comparison.rows] = real.effect[comparison.rows].astype(float) - comparison.gap
    return nudged.cause[:, column].astype(float), effects


def _attitudes(played: Sample) -> np.ndarray:
    """`(count, 4)`: the runs of four observed entries whose length is always 1."""
    found: list[np.ndarray] = []
    for start in range(played.width - 3):
        run = played.obs[:, start : start + 4]
        apart = not found or start > found[-1][-1]
        if apart and np.allclose(np.square(run).sum(1), 1, atol=1e-3) and (run % 1).any():
            found.append(np.arange(start, start + 4))
    return np.array(found, int).reshape(-1, 4)


def _nearby_pairs(played: Sample, columns: np.ndarray) -> np.ndarray:
    """`(count, 2)`: those of the columns that lie close together in one array."""
    ends = [at.stop for at in played.obs_columns.slices.values()]
    ends += [played.width + at.stop for at in played.action_columns.slices.values()]
    leaf, gap = np.searchsorted(ends, columns, "right"), columns - columns[:, None]
    return columns[np.argwhere((leaf == leaf[:, None]) & (gap > 0) & (gap <= MAX_GAP))]


def _with_pairs(flow: Flow, more: np.ndarray) -> Flow:
    for pair in more:
        if not np.isin(pair, [*flow.pairs.flat, *flow.angles]).any():
            flow = flow._replace(pairs=np.vstack([flow.pairs, pair]))
    return flow
