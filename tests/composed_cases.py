"""Groups that are never listed, each with a toy task that is written without them.

A task takes batched float64 tensors `(obs, action)` to the next observation and the reward.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete
from scipy.spatial.transform import Rotation
from torch.nn.functional import one_hot

from symtorch import Spaces, load_symmetry
from tests import symmetry_cases


def reals(*shape):
    return Box(-np.inf, np.inf, shape, np.float64)


class Case(NamedTuple):
    spaces: Callable  # of the number of rows
    declared: dict
    task: Callable
    order: int | None = None

    def load(self, rows=4):
        return load_symmetry(self.declared, Spaces(*self.spaces(rows)))


def sample(space, *shape, seed=0):
    return symmetry_cases.sample(space, *shape, seed=seed)


def queues(rows, job):
    """`job` is `(batch, rows)`, the share of a job that each row gets."""
    backlog = rows[..., 0] + job - rows[..., 1].softmax(-1)
    return torch.stack([backlog, rows[..., 1]], -1), -(backlog * job).sum(-1)


def servers(obs, action):
    return queues(obs, one_hot(action, obs.shape[-2]))


def blocks(obs, action):
    """A clock, the rows, and another clock. The last action does nothing."""
    rows = obs[:, 1:-1].unflatten(-1, (-1, 2))
    rows, reward = queues(rows, obs[:, :1] * one_hot(action, rows.shape[1] + 1)[:, :-1])
    return torch.cat([obs[:, :1] + 1, rows.flatten(1), 2 * obs[:, -1:]], 1), reward


def columns(obs, action):
    rows, reward = servers(obs.unflatten(-1, (2, -1)).mT, action - 1)
    return rows.mT.flatten(1), reward


def traffic(obs, action):
    """Row 0 is the ego car, and column 1 is sideways. The actions are left, stay and right."""
    moved = obs.clone()
    moved[:, 0, 1] += action - 1
    gaps = moved[:, 1:] - moved[:, :1]
    return moved, (gaps[..., 0] * gaps[..., 1].abs()).amin(1)


def transfers(obs, action):
    """Work moves from the busy row to one row, and on to another."""
    count = obs["load"].shape[1]
    shares = one_hot(obs["busy"], count) - 3 * one_hot(action[:, 0], count)
    load = obs["load"] + shares + 2 * one_hot(action[:, 1], count)
    following = {"busy": action[:, 1], "load": load, "on": 1 - obs["on"], "time": obs["time"]}
    return following, (load * obs["on"]).sum(1)


def teams(obs, action):
    """Two teams that may also trade places; each member picks one of three speeds."""
    red, blue = (obs + action.unsqueeze(-1)).chunk(2, 1)
    return torch.cat([red - blue.mean(1, True), blue - red.mean(1, True)], 1), torch.cdist(
        red, blue
    ).sum((1, 2))


def pusher(obs, action):
    place, speed = obs["body"].chunk(2, -1)
    body = torch.cat([place + speed, speed / 2 + action], -1)
    return {"body": body, "goal": obs["goal"]}, -(place - obs["goal"]).norm(dim=-1)


def swarm(obs, action):
    place, speed = obs.chunk(2, -1)
    pull = place.mean(1, True) - place
    return torch.cat([place + speed, speed + pull + action], -1), -pull.norm(dim=-1).amax(1)


def car(obs, action):
    """x, y, the heading, and a goal. The actions steer right, straight and left."""
    place, heading, goal = obs.split([2, 1, 2], -1)
    place = place + torch.cat([heading.cos(), heading.sin()], -1)
    heading = (heading + action[:, None] - 1 + math.pi) % math.tau - math.pi
    return torch.cat([place, heading, goal], -1), -(place - goal).norm(dim=-1)


def dials(obs, action):
    return obs + action, (obs[:, 0] - obs[:, 1]).cos()


def drone(obs, action, gravity=0):
    """A place, an attitude and a goal. The thrust is along the body's z, and the push is not."""
    place, attitude, goal = obs.split([3, 4, 3], -1)
    body = Rotation.from_quat(attitude.numpy(), scalar_first=True)
    place = place + torch.from_numpy(body.apply([0, 0, 1])) + action
    place[:, 2] -= gravity
    spun = body * Rotation.from_rotvec([0, 0, 0.3])
    attitude = torch.from_numpy(spun.as_quat(scalar_first=True)) * attitude.norm(
        dim=-1, keepdim=True
    )
    return torch.cat([place, attitude, goal], -1), -(place - goal).norm(dim=-1)


def arms(obs, action):
    return obs + action, obs[:, :2].norm(dim=-1) * obs[:, 2:].norm(dim=-1)


def walker(obs, action):
    """A place and a goal. The actions are east, north, west and south."""
    place = obs[:, :2] + torch.tensor([[1, 0], [0, 1], [-1, 0], [0, -1]])[action]
    return torch.cat([place, obs[:, 2:]], -1), -(place - obs[:, 2:]).abs().sum(-1)


def _car_space(rows):
    high = np.array([np.inf, np.inf, np.pi, np.inf, np.inf])
    return Box(-high, high, dtype=np.float64), Discrete(3)


def _transfer_spaces(rows):
    parts = {"busy": Discrete(rows), "load": reals(rows), "on": MultiBinary(rows), "time": reals(1)}
    return Dict(parts), MultiDiscrete([rows, rows])


STEER = {"swap": [[0, 2]]}
SETS = {
    "servers": Case(
        lambda n: (reals(n, 2), Discrete(n)),
        {"permutation": {"obs": {"axis": 0}, "action": "all"}},
        servers,
        24,
    ),
    "blocks": Case(
        lambda n: (reals(2 * n + 2), Discrete(n + 1)),
        {"permutation": {"obs": {"start": 1, "size": 2, "count": 4}, "action": {"fixed": [4]}}},
        blocks,
        24,
    ),
    "columns": Case(
        lambda n: (reals(2 * n), Discrete(n, start=1)),
        {"permutation": {"obs": [{"count": 4}, {"start": 4}], "action": "all"}},
        columns,
        24,
    ),
    "traffic": Case(
        lambda n: (reals(n + 1, 2), Discrete(3)),
        {
            "permutation": {"obs": {"axis": 0, "fixed": [0]}, "action": {}},
            "generators": [{"obs": {"negate": [1]}, "action": STEER}],
        },
        traffic,
        48,
    ),
    "transfers": Case(
        _transfer_spaces,
        {
            "permutation": {
                "obs": {"busy": "all", "load": "all", "on": "all", "time": {}},
                "action": {"values": "all"},
            }
        },
        transfers,
        24,
    ),
    "teams": Case(
        lambda n: (reals(6, 2), MultiDiscrete([3] * 6)),
        {
            "permutation": [
                {"obs": {"axis": 0, "rows": rows}, "action": {"rows": rows}}
                for rows in ([0, 1, 2], [3, 4, 5])
            ],
            "generators": [{"obs": {"flip": 0}, "action": {"flip": 0}}],
        },
        teams,
        72,
    ),
}
CONTINUOUS = {
    "pusher": Case(
        lambda n: (Dict(body=reals(4), goal=reals(2)), Box(-1, 1, (2,), np.float64)),
        {
            "generators": [
                {
                    "obs": {"body": {"negate": [0, 2]}, "goal": {"negate": [0]}},
                    "action": {"negate": [0]},
                }
            ],
            "rotation": {"obs": {"body": [[0, 1], [2, 3]], "goal": [[0, 1]]}, "action": [[0, 1]]},
            "translation": [{"obs": {"body": [axis], "goal": [axis]}} for axis in (0, 1)],
        },
        pusher,
    ),
    "swarm": Case(
        lambda n: (reals(n, 4), reals(n, 2)),
        {
            "permutation": {"obs": {"axis": 0}, "action": "all"},
            "generators": [{"obs": {"negate": [1, 3]}, "action": {"negate": [1]}}],
            "rotation": {"obs": [[0, 1], [2, 3]], "action": [[0, 1]]},
            "translation": {"obs": [0]},
        },
        swarm,
    ),
    "swarm in space": Case(
        lambda n: (reals(n, 6), reals(n, 3)),
        {
            "permutation": {"obs": {"axis": 0}, "action": "all"},
            "generators": [{"obs": {"negate": "all"}, "action": {"negate": "all"}}],
            "rotation": {"obs": [[0, 1, 2], [3, 4, 5]], "action": [[0, 1, 2]]},
            "translation": {"obs": [0]},
        },
        swarm,
    ),
    "car": Case(
        _car_space,
        {
            "generators": [{"obs": {"negate": [1, 2, 4]}, "action": STEER}],
            "rotation": {"obs": {"vectors": [[0, 1], [3, 4]], "angles": [2]}, "action": []},
            "translation": [{"obs": [0, 3]}, {"obs": [1, 4], "limit": 5}],
        },
        car,
    ),
    "dials": Case(
        lambda n: (reals(2), reals(2)),
        {"rotation": {"obs": {"angles": "all"}, "action": []}},
        dials,
    ),
    "spacecraft": Case(
        lambda n: (reals(10), reals(3)),
        {
            "rotation": {
                "obs": {"vectors": [[0, 1, 2], [7, 8, 9]], "quaternions": [[3, 4, 5, 6]]},
                "action": [[0, 1, 2]],
            },
            "translation": {"obs": [0, 7]},
        },
        drone,
    ),
    "drone": Case(
        lambda n: (reals(10), reals(3)),
        {
            "rotation": {
                "obs": {"vectors": [[0, 1], [7, 8]], "quaternions": [[3, 4, 5, 6]]},
                "action": [[0, 1]],
            },
            "translation": [{"obs": [0, 7]}, {"obs": [2, 9]}],
        },
        lambda obs, action: drone(obs, action, gravity=1),
    ),
    "arms": Case(
        lambda n: (reals(4), reals(4)),
        {"rotation": [{"obs": [pair], "action": [pair]} for pair in ([0, 1], [2, 3])]},
        arms,
    ),
    "walker": Case(
        lambda n: (reals(4), Discrete(4)),
        {
            "generators": [
                {"obs": {"negate": [0, 2]}, "action": {"swap": [[0, 2]]}},
                {"obs": {"swap": [[0, 1], [2, 3]]}, "action": {"swap": [[0, 1], [2, 3]]}},
            ],
            "translation": {"obs": [0, 2]},
        },
        walker,
    ),
}
COMPOSED = SETS | CONTINUOUS
RESIZABLE = ["servers", "blocks", "columns", "traffic", "transfers", "swarm", "swarm in space"]
