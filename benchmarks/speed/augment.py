"""The augmentation modules beside indexing written by hand for each task."""

import argparse
from collections.abc import Callable
from functools import partial

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from torch import Tensor

import symtorch
from benchmarks.harness import cost_beside, one_thread
from symtorch.experiment.reports.output import print_table
from symtorch.symmetry.maps import Matrix
from symtorch.symmetry.representation import Representation
from symtorch.symmetry.spaces import stack

Batch = dict[str, Tensor]


class Vectors:
    """Index and sign tables, built once, with every step left out that the task does not need."""

    def __init__(self, representation: Representation) -> None:
        maps = representation.flat_maps
        self.source = torch.tensor(np.array([each.source for each in maps]))
        self.sign = torch.tensor(np.array([each.sign for each in maps]), dtype=torch.float32)
        self.moves = bool((self.source != self.source[0]).any())
        self.negates = bool((self.sign < 0).any())
        self.pairs = list(zip(self.source, self.sign, strict=True))[1:]

    def random(self, element: Tensor, *xs: Tensor) -> list[Tensor]:
        if self.moves:
            source = self.source[element]
            xs = [x.flatten(1).gather(1, source).view_as(x) for x in xs]
        if self.negates:
            sign = self.sign[element]
            xs = [x * sign for x in xs]
        return xs

    def orbit(self, x: Tensor) -> Tensor:
        blocks = [x]
        for source, sign in self.pairs:
            image = x.flatten(1)[:, source].view_as(x) if self.moves else x
            blocks.append(image * sign if self.negates else image)
        return torch.cat(blocks)


class Matrices:
    def __init__(self, representation: Representation) -> None:
        self.matrices = representation.matrices().float()

    def random(self, element: Tensor, *xs: Tensor) -> list[Tensor]:
        own = self.matrices[element]
        return [torch.bmm(own, x.unsqueeze(-1)).squeeze(-1) for x in xs]

    def orbit(self, x: Tensor) -> Tensor:
        return (x @ self.matrices.mT).flatten(0, 1)


class Choices:
    def __init__(self, representation: Representation) -> None:
        self.table = torch.tensor(np.array([e.source.argsort() for e in representation.flat_maps]))

    def random(self, element: Tensor, action: Tensor) -> list[Tensor]:
        return [self.table[element, action]]

    def orbit(self, action: Tensor) -> Tensor:
        return self.table[:, action].flatten()


class Pictures:
    """A left-right flip."""

    def random(self, element: Tensor, *xs: Tensor) -> list[Tensor]:
        rows, images = element.nonzero()[:, 0], [x.clone() for x in xs]
        for x in images:
            x[rows] = x[rows].flip(-1)
        return images

    def orbit(self, x: Tensor) -> Tensor:
        return torch.cat([x, x.flip(-1)])


def best_for(representation: Representation) -> Vectors | Matrices | Choices | Pictures:
    if representation.space.dtype == np.uint8:
        return Pictures()
    if isinstance(representation.space, Discrete):
        return Choices(representation)
    return (Matrices if isinstance(representation.flat_maps[1], Matrix) else Vectors)(
        representation
    )


def by_hand(symmetry: symtorch.FiniteSymmetry) -> tuple[Callable, Callable]:
    order, obs, action = symmetry.order, best_for(symmetry.obs), best_for(symmetry.action)

    def random(batch: Batch) -> Batch:
        element = torch.randint(order, (len(batch["obs"]),))
        now, after = obs.random(element, batch["obs"], batch["next_obs"])
        (moved,) = action.random(element, batch["action"])
        return {**batch, "obs": now, "next_obs": after, "action": moved}

    def orbit(batch: Batch) -> Batch:
        return {
            "obs": obs.orbit(batch["obs"]),
            "action": action.orbit(batch["action"]),
            "reward": torch.cat([batch["reward"]] * order),
            "next_obs": obs.orbit(batch["next_obs"]),
            "terminated": torch.cat([batch["terminated"]] * order),
        }

    return random, orbit


def tasks() -> dict[str, symtorch.FiniteSymmetry]:
    ids = ("CartPole-v1", "LunarLander-v3", "symtorch/GridGoal-v0")
    known = {name: symtorch.known_symmetry(gymnasium.make(name)) for name in ids}
    legs = {"swap": [[0, 3], [1, 4], [2, 5], [6, 9], [7, 10], [8, 11]], "negate": [0, 3, 6, 9]}
    robot = symtorch.Spaces(Box(-np.inf, np.inf, (48,)), Box(-1, 1, (12,)))
    pixels = symtorch.Spaces(Box(0, 255, (2, 64, 64), np.uint8), Discrete(3))
    plane = symtorch.Spaces(Box(-np.inf, np.inf, (6,)), Box(-np.inf, np.inf, (2,)))
    third = {
        "obs": {"rotate": {"pairs": [[0, 1], [2, 3], [4, 5]], "degrees": 120}},
        "action": {"rotate": {"pairs": [[0, 1]], "degrees": 120}},
    }
    return known | {
        "thirds of a turn, 6 entries": symtorch.load_symmetry({"generators": [third]}, plane),
        "robot, 48 entries": symtorch.load_symmetry(
            {"generators": [{"obs": {"frames": 4, **legs}, "action": legs}]}, robot
        ),
        "pixels, 2x64x64": symtorch.load_symmetry(
            {"generators": [{"obs": {"flip": -1}, "action": {"swap": [[0, 2]]}}]}, pixels
        ),
    }


def sample(symmetry: symtorch.Symmetry, rows: int) -> Batch:
    def draw(space: gymnasium.Space) -> Tensor:
        return stack(space, [space.sample() for _ in range(64)])[torch.randint(64, (rows,))]

    return {
        "obs": draw(symmetry.observation_space),
        "action": draw(symmetry.action_space),
        "reward": torch.randn(rows),
        "next_obs": draw(symmetry.observation_space),
        "terminated": torch.rand(rows) < 0.1,
    }


def run(arguments: argparse.Namespace) -> None:
    one_thread()
    table = []
    for name, symmetry in tasks().items():
        random, orbit = by_hand(symmetry)
        pairs = {symtorch.RandomAugment(symmetry): random, symtorch.OrbitAugment(symmetry): orbit}
        for rows in (64, 4096) if name.startswith("pixels") else (64, 4096, 20_000):
            batch = sample(symmetry, rows)
            torch.testing.assert_close(symtorch.OrbitAugment(symmetry)(batch), orbit(batch))
            costs = {
                type(ours).__name__: cost_beside(partial(ours, batch), partial(hand, batch))
                for ours, hand in pairs.items()
            }
            table.append({"task": name, "rows": rows} | costs)
    print_table("The time over that of indexing by hand", table)
