"""A symmetry of every kind on every kind of space, each with its map written out in NumPy."""

import math
from collections.abc import Callable
from copy import deepcopy
from typing import NamedTuple

import numpy as np
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from torch.utils._pytree import tree_map

import symtorch
from symtorch.symmetry.spaces import stack


class Case(NamedTuple):
    """`by_hand(element, obs, action)` maps one observation and one action."""

    symmetry: symtorch.Symmetry
    by_hand: Callable


def reals(*shape):
    return Box(-np.inf, np.inf, shape)


def powers(obs_map, action_map):
    def by_hand(element, obs, action):
        for _ in range(element):
            obs, action = obs_map(obs), action_map(action)
        return obs, action

    return by_hand


def cyclic(obs, action):
    """Each argument is a space, its generator's declaration, and that generator as a function."""
    declared = {"generators": [{"obs": obs[1], "action": action[1]}]}
    symmetry = symtorch.load_symmetry(declared, symtorch.Spaces(obs[0], action[0]))
    return Case(symmetry, powers(obs[2], action[2]))


def turned(angle, x):
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([cos * x[0] - sin * x[1], sin * x[0] + cos * x[1], *x[2:]], x.dtype)


def turns(size, count):
    declared = {"rotate": {"pairs": [[0, 1]], "degrees": 360 / count}}
    return reals(size), declared, lambda x: turned(2 * math.pi / count, x)


def each_part(space, parts):
    """A Dict or Tuple space of `parts`, which are as the arguments of `cyclic`."""
    if space is Tuple:
        spaces, declared, maps = zip(*parts, strict=True)
        return Tuple(spaces), list(declared), lambda x: tuple(f(x[i]) for i, f in enumerate(maps))
    return (
        Dict({key: part[0] for key, part in parts.items()}),
        {key: part[1] for key, part in parts.items()},
        lambda x: {key: part[2](x[key]) for key, part in parts.items()},
    )


def picture(*shape):
    return Box(0, 255, shape, np.uint8)


SIGNS = np.float32([-1, 1, 1, -1, 1])
VECTOR = reals(5), {"swap": [[1, 2]], "negate": [0, 3]}, lambda x: x[[0, 2, 1, 3, 4]] * SIGNS
TORQUES = Box(-2, 2, (3,)), {"swap": [[0, 1]], "negate": [2]}, lambda a: a[[1, 0, 2]] * SIGNS[1:4]
LEFT_RIGHT = Discrete(3), {"swap": [[0, 2]]}, lambda a: 2 - a
COMPASS = Discrete(4), {"cycle": [[0, 3, 2, 1]]}, lambda a: (a - 1) % 4
TRACK = (
    Box(2, 10, (2,), np.float64),
    {"reflect": [0]},
    lambda x: np.array([12 - x[0], x[1]]),
)
BOARD = Box(0, 1, (2, 3, 3)), {"rot90": [1, 2]}, lambda x: np.rot90(x, axes=(1, 2))
BITS = (
    MultiBinary(4),
    {"swap": [[0, 1]], "reflect": [2]},
    lambda x: np.int8([x[1], x[0], 1 - x[2], x[3]]),
)
DIALS = (
    MultiDiscrete([3, 3, 4], start=[1, 1, 0]),
    {"swap": [[0, 1]], "reflect": [2]},
    lambda x: np.array([x[1], x[0], 3 - x[2]]),
)
SIGNED_STEP = Discrete(3, start=-1), {"swap": [[-1, 1]]}, lambda a: -a

GENERATED = {
    "vector": cyclic(VECTOR, LEFT_RIGHT),
    "continuous": cyclic(VECTOR, TORQUES),
    "off-centre": cyclic(TRACK, TRACK),
    "quarter turn": cyclic(BOARD, COMPASS),
    "third of a turn": cyclic(turns(3, 3), turns(2, 3)),
    "eighteenth of a turn": cyclic(turns(2, 18), turns(2, 18)),
    "skewed": cyclic(
        (reals(2), {"matrix": [[1, 2], [0, -1]]}, lambda x: np.float32([x[0] + 2 * x[1], -x[1]])),
        LEFT_RIGHT,
    ),
    "frames": cyclic((reals(3, 5), VECTOR[1], lambda x: x[:, [0, 2, 1, 3, 4]] * SIGNS), LEFT_RIGHT),
    "discrete": cyclic(
        (Discrete(5, start=2), {"swap": [[2, 6], [3, 5]]}, lambda x: 8 - x), SIGNED_STEP
    ),
    "multi-discrete": cyclic(DIALS, DIALS),
    "multi-binary": cyclic(BITS, BITS),
    "nested": cyclic(
        each_part(Dict, {"board": BOARD, "more": each_part(Dict, {"at": COMPASS, "v": VECTOR})}),
        COMPASS,
    ),
    "tuple": cyclic(each_part(Tuple, [VECTOR, SIGNED_STEP]), each_part(Tuple, [TORQUES, BITS])),
}
IMAGES = {
    "small negative": cyclic(
        (picture(2, 3, 1), {"flip": 1, "reflect": "all"}, lambda x: 255 - x[:, ::-1]), LEFT_RIGHT
    ),
    "image turn": cyclic((picture(20, 20, 3), {"rot90": [0, 1]}, np.rot90), COMPASS),
    "image channels": cyclic(
        (
            picture(3, 20, 24),
            {"flip": 2, "axis": 0, "swap": [[0, 1]], "reflect": [2]},
            lambda x: np.stack([x[1], x[0], 255 - x[2]])[..., ::-1],
        ),
        LEFT_RIGHT,
    ),
}


def _shifted(element, obs, action):
    return (-obs, action + 2 * obs[:1]) if element else (obs, action)


PLANE = symtorch.Spaces(reals(3), reals(2))
FUNCTIONS = {
    "state-dependent": Case(
        symtorch.CallableSymmetry(PLANE, torch.neg, lambda x, a: a + 2 * x[..., :1], order=2),
        _shifted,
    ),
    "callable": Case(
        symtorch.CallableSymmetry(
            symtorch.Spaces(BOARD[0], COMPASS[0]),
            lambda x: x.rot90(1, (-2, -1)),
            lambda x, a: (a - 1) % 4,
            order=4,
        ),
        powers(BOARD[2], COMPASS[2]),
    ),
}
FAMILIES = {
    "rotation": Case(
        symtorch.load_symmetry({"rotation": {"obs": [[0, 1]], "action": [[0, 1]]}}, PLANE),
        lambda angle, obs, action: (turned(angle[0], obs), turned(angle[0], action)),
    ),
    "scaling": Case(
        symtorch.load_symmetry(
            {"scaling": {"obs": "all", "action": "all", "limit": 2, "eta_power": 2}}, PLANE
        ),
        lambda log, obs, action: (obs * math.exp(log[0]), action * math.exp(log[0])),
    ),
}
FINITE = GENERATED | IMAGES | FUNCTIONS
CASES = FINITE | FAMILIES


def sample(space, *shape, seed=0):
    """Random values of `space`, as tensors `(*shape, ...)`."""
    space = deepcopy(space)
    space.seed(seed)
    values = stack(space, [space.sample() for _ in range(math.prod(shape))])
    return tree_map(lambda x: x.unflatten(0, shape), values)


def transitions(symmetry, *shape):
    rewards = torch.linspace(-1, 2, math.prod(shape)).view(shape)
    return {
        "obs": sample(symmetry.observation_space, *shape, seed=0),
        "action": sample(symmetry.action_space, *shape, seed=1),
        "reward": rewards,
        "next_obs": sample(symmetry.observation_space, *shape, seed=2),
        "terminated": rewards > 1,
    }
