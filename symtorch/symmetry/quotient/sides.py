"""What becomes of a group's generators in a quotient: they pick a side, or go into the network."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from symtorch.symmetry.composed import affine
from symtorch.symmetry.composed.factors import Shift
from symtorch.symmetry.composed.group import ComposedSymmetry
from symtorch.symmetry.composed.turns import Turn
from symtorch.symmetry.finite import JointMap
from symtorch.symmetry.quotient.frames import Frames, priorities
from symtorch.symmetry.spaces import Spaces, join, split
from symtorch.symmetry.table import Table

# Scores this close, for their size, are those of one image: rounding must not choose between them.
TIE = 1e-14


class Side:
    """Picks the finite group's element whose image, once in its frames, has the highest score.

    The score is led by the named entries, or else by the first that `generators` move. Positions
    come before the others there, since a velocity changes its sign more often.
    """

    def __init__(
        self, group: ComposedSymmetry, frames: Frames, generators: Sequence[JointMap]
    ) -> None:
        self._finite, self._frames, self._linear = group.finite_part, frames, not group.factors
        entries = frames.packing.entries
        moved = affine.moved(group.size, map(affine.from_joint, generators))[entries]
        usable = moved & (_probes(frames).std(0).numpy() > 1e-9)
        # Euler angles are slow to turn, so they have no say, and only the chosen image's need be.
        eulers = [entry for each in frames.directions for entry in each.eulers.flat]
        usable[eulers] = False
        first = [
            *frames.name("side"),
            *np.flatnonzero(usable & frames.shifted),
            *np.flatnonzero(usable),
        ]
        weights = self.weights = priorities(len(entries), first)
        weights[eulers] = 0
        if self._linear:  # One product then scores every image, and none is made.
            whole = np.bincount(entries, weights, group.obs_size + 1)
            maps = (affine.from_joint(JointMap(each, [])) for each in self._finite.obs.maps)
            scores = np.stack([each.T @ whole for each in maps], 1)
            weights, self._offsets = scores[entries], Table(scores[-1])
        self._weights = Table(weights)

    def __call__(self, obs: Any) -> Tensor:
        packing, space = self._frames.packing, self._finite.observation_space
        if self._linear:
            x = packing.pack(obs, torch.float64)
            like = x.device, x.dtype
            return _first_best(x @ self._weights.on(*like) + self._offsets.on(*like), -1)
        images = self._finite.obs.orbit(join(space, [x.unsqueeze(0) for x in split(space, obs)]))
        x = self._frames(packing.pack(images, torch.float64), sort=True)[0]
        return _first_best(x @ self._weights.on(x.device, x.dtype), 0)


def generators_on_representatives(group: ComposedSymmetry, frames: Frames) -> list[JointMap]:
    """Each generator, followed by the shift and turn that bring its images back into the frame.

    A mirror in x becomes one in y, once a direction lies along x. Where no one correction serves
    every representative, the generators stay as they are: they are symmetries all the same.
    """
    declared, entries = list(group.finite_part.generators), frames.packing.entries
    continuous = [each for each in group.factors if isinstance(each, Shift | Turn)]
    if not (declared and continuous):
        return declared
    points, corrected = np.zeros((group.size + 1, 8)), []
    points[entries], points[-1] = _probes(frames).T, 1
    for generator in declared:
        matrix = affine.from_joint(generator)
        settled, found = frames(torch.from_numpy((matrix @ points)[entries].T), sort=False)
        amounts = torch.cat(found, -1)[0].split([len(each.identity()) for each in continuous])
        for factor, amount in zip(continuous, amounts, strict=True):
            matrix = factor.matrix(amount) @ matrix
        if not np.allclose((matrix @ points)[entries].T, settled, atol=1e-5):
            return declared
        corrected.append(affine.to_joint(matrix, Spaces.of(group)))
    return corrected


def _first_best(scores: Tensor, dim: int) -> Tensor:
    enough = scores.amax(dim, keepdim=True) - TIE * scores.abs().amax(dim, keepdim=True)
    return scores.clamp(max=enough).argmax(dim)


def _probes(frames: Frames) -> Tensor:
    """A few representatives in general position, with their rows unsorted."""
    points = np.random.RandomState(0).uniform(-1, 1, (8, len(frames.packing.entries)))
    return frames(torch.from_numpy(points), sort=False)[0]
