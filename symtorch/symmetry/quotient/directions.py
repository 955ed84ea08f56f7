"""The frame of a rotation."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from symtorch.symmetry.composed import quaternions
from symtorch.symmetry.composed.turns import PlaneTurn, Tuples, Turn
from symtorch.symmetry.spaces import SymmetryError
from symtorch.symmetry.table import Table

# A vector this much shorter than the longest one is passed over: its direction may be rounding.
NEGLIGIBLE = 1e-4


class Direction:
    """Turns the first usable direction onto the x axis, and in space the next into the xy plane.

    Those named come first; then those that no element exchanges with another; and among equals,
    angles and attitudes, which always point somewhere, then positions, then other vectors.

    Args:
        turn: The rotation.
        named: Entries of the vectors, angles or quaternions to try first.
        shifted: A mask of the entries that are positions.
        links: Labels that are shared by entries which the group exchanges or mixes.
        leaders: Frames that sort rows in a way that no rotation changes.
        rounding: The relative error of the observations.
    """

    def __init__(
        self,
        turn: Turn,
        named: np.ndarray,
        shifted: np.ndarray,
        links: np.ndarray,
        leaders: Sequence[Callable[[Tensor], tuple[Tensor, Tensor]]],
        rounding: float,
    ) -> None:
        self._turn, self._leaders, self.rounding = turn, leaders, rounding
        angles, self._unwrapped = np.zeros(0, int), []
        self.eulers, self.bodies = np.zeros((0, 3), int), np.zeros(0, int)
        if isinstance(turn, PlaneTurn):
            angles, self._unwrapped = turn.angles, turn.angles[np.isnan(turn.wraps)].tolist()
            self.eulers, self.bodies = turn.eulers, turn.bodies
        if len(turn.moved) == self.eulers.size:
            raise SymmetryError(
                f"{turn.name} turns only Euler angles, which give it no frame: add a vector, an "
                "angle or a quaternion that turns with them"
            )
        self._vectors, self._attitudes = Tuples(turn.vectors), Tuples(turn.quaternions)
        self._angles, self._dimensions = Tuples(angles[:, None]), turn.vectors.shape[1]
        self._order = _preferred(
            [turn.vectors, angles[:, None], turn.quaternions], named, shifted, links
        )
        # In space the three axes come last, for when nothing else fixes the frame.
        order = np.append(self._order, len(self._order) + np.arange(3 * (self._dimensions - 2)))
        self._rank = Table(len(order) - order.argsort())

    @property
    def is_of_plane_vectors(self) -> bool:
        return self._dimensions == 2 and not (self._angles.count or self._attitudes.count)

    def ranked_vectors(self) -> np.ndarray:
        """The entries of a turn of plane vectors alone, the best direction first."""
        return self._turn.vectors[self._order]

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        ordered = x
        for leader in self._leaders:
            ordered = leader(ordered)[0]
        choose = self._angle if self._dimensions == 2 else self._quaternion
        parameters = choose(ordered, self._candidates(ordered))
        x = self._without_rounding(self._turn.apply(parameters, x))
        return self._turn.upright(x) if isinstance(self._turn, PlaneTurn) else x, parameters

    def _candidates(self, x: Tensor) -> Tensor:
        """`(*batch, dimensions, count)`: the vectors, the angles, and two axes of each attitude."""
        found = [self._vectors.read(x)] if self._vectors.count else []
        if self._angles.count:
            angles = self._angles.read(x)
            found.append(torch.cat([angles.cos(), angles.sin()], -2))
        if self._attitudes.count:
            axes = quaternions.rotation_matrix(self._attitudes.read(x).mT)
            found.append(axes[..., : self._dimensions, :2].transpose(-3, -2).flatten(-2))
        return found[0] if len(found) == 1 else torch.cat(found, -1)

    def _best(self, candidates: Tensor, usable: Tensor) -> Tensor:
        """`(*batch, dimensions, 1)`: the usable candidate of the highest rank."""
        best = (usable * self._rank.on(usable.device, torch.int64)).argmax(-1, keepdim=True)
        return candidates.gather(-1, best.expand(*candidates.shape[:-1], 1))

    def _axis(self, candidates: Tensor, floor: Tensor) -> Tensor:
        best = self._best(candidates, _squared_lengths(candidates) > floor)
        return best * _squared_lengths(best).rsqrt()

    def _angle(self, x: Tensor, candidates: Tensor) -> Tensor:
        lengths = _squared_lengths(candidates)
        along, across = self._best(candidates, lengths > _floor(lengths)).unbind(-2)
        angle = -torch.atan2(across, along)
        # A whole turn leaves vectors alone, but not an unwrapped angle or a quaternion's sign.
        if self._unwrapped:
            turned = x[..., self._unwrapped[0], None] + angle
            return angle - math.tau * (turned / math.tau).round()
        if self._attitudes.count:
            return torch.where(
                self._negates(self._turn.quaternion(angle), x), angle + math.tau, angle
            )
        return angle

    def _quaternion(self, x: Tensor, candidates: Tensor) -> Tensor:
        floor = _floor(_squared_lengths(candidates)) + 1e-200
        axes = 4 * floor.sqrt() * torch.eye(3, dtype=x.dtype, device=x.device)
        candidates = torch.cat([candidates, axes], -1)
        first = self._axis(candidates, floor)
        second = self._axis(candidates - first * (first * candidates).sum(-2, True), floor)
        third = torch.linalg.cross(first, second, dim=-2)
        q = quaternions.from_matrix(torch.cat([first, second, third], -1).mT)
        return torch.where(self._negates(q, x), -q, q) if self._attitudes.count else q

    def _negates(self, q: Tensor, x: Tensor) -> Tensor:
        """Whether turning by `q` leaves the first attitude with a negative w."""
        return (quaternions.inverse(q) * self._attitudes.read(x)[..., 0]).sum(-1, keepdim=True) < 0

    def _without_rounding(self, x: Tensor) -> Tensor:
        """Put vectors that lie along an axis exactly on it, or a normaliser would enlarge noise."""
        if not self._vectors.count:
            return x
        vectors = self._vectors.read(x)
        sizes = vectors.abs()
        noise = sizes <= self.rounding * sizes.amax(-2, keepdim=True)
        return self._vectors.write(x, vectors.masked_fill(noise, 0))


def _preferred(
    kinds: Sequence[np.ndarray], named: np.ndarray, shifted: np.ndarray, links: np.ndarray
) -> np.ndarray:
    """The order in which to try the candidates that vectors, angles and quaternions give."""
    place, keys = {entry: at for at, entry in enumerate(named.tolist())}, []
    for tuples in kinds:
        labels, width = links[tuples[:, 0]], tuples.shape[1]
        for entries, copies in zip(tuples.tolist(), np.bincount(labels)[labels], strict=True):
            first_named = min(place.get(entry, len(place)) for entry in entries)
            key = first_named, copies, width in (2, 3), not shifted[entries[0]]
            keys += [key] * (2 if width == 4 else 1)
    return np.array(sorted(range(len(keys)), key=keys.__getitem__))


def _squared_lengths(vectors: Tensor) -> Tensor:
    return vectors.square().sum(-2, keepdim=True)  # `norm` along this axis is 40 times slower


def _floor(lengths: Tensor) -> Tensor:
    return NEGLIGIBLE**2 * lengths.amax(-1, keepdim=True)
