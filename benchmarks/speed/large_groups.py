"""What a set network and a quotient cost, beside a plain MLP.

First in DQN with its default settings, in which a set network is half as wide. Then in a step of
Q-learning in plain torch: act on one observation, and update on a minibatch with a target network
and Adam. There a quotient maps the observation and its action, and replay stores those; or else
replay stores raw rows, as hindsight needs, and each minibatch is mapped as well.
"""

import argparse
import copy
from collections.abc import Callable, Collection
from functools import partial
from itertools import product
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box, Discrete, flatdim
from torch import nn

import symtorch
from benchmarks.harness import cost_beside, one_thread, race
from benchmarks.speed.layers import plain_mlp
from symtorch import Quotient, Spaces, Symmetry
from symtorch.experiment.reports.output import print_table
from symtorch.nn import SetNetwork

BATCH, WIDTH, ROWS = 64, 64, (10, 100, 1000)
STORES = {False: "mapped replay", True: "raw replay"}
SHIFTS = {"translation": [{"obs": [0, 4]}, {"obs": [1, 5]}]}
SWARM = {
    "permutation": {"obs": {"axis": 0}, "action": "all"},
    "rotation": {"obs": [[0, 1], [2, 3]], "action": []},
    "translation": [{"obs": [0]}, {"obs": [1]}],
}


def step(
    symmetry: Symmetry,
    network: nn.Module,
    quotient: Quotient | None = None,
    raw_replay: bool = False,
) -> Callable[[], None]:
    target, optimiser = copy.deepcopy(network), torch.optim.Adam(network.parameters(), 1e-5)
    now, both = torch.randn(1 + 2 * BATCH, *symmetry.observation_space.shape).tensor_split([1])
    actions = torch.randint(flatdim(symmetry.action_space), (BATCH,))

    def act_and_update() -> None:
        with torch.no_grad():
            shown, taken = both, actions
            if quotient is None:
                network(now).argmax(1)
            else:
                seen, element = quotient(now)
                quotient.action_from_frame(element, network(seen).argmax(1))
            if quotient is not None and raw_replay:
                shown, elements = quotient(both)
                taken = quotient.action_to_frame(elements[:BATCH], actions)
            goal = 1 + 0.9 * target(shown[BATCH:]).amax(1)
        optimiser.zero_grad()
        values = network(shown[:BATCH]).gather(1, taken[:, None])[:, 0]
        nn.functional.smooth_l1_loss(values, goal).backward()
        optimiser.step()

    return act_and_update


def cost(symmetry: Symmetry, ours: Callable[[], None]) -> str:
    return cost_beside(ours, step(symmetry, plain_mlp(symmetry, WIDTH)))


def set_network_cost(pooling: Any, rows: int) -> str | None:
    if pooling == "attention" and rows == ROWS[-1]:  # It grows with the square of the rows.
        return None
    group = servers(rows)
    return cost(group, step(group, SetNetwork(group, "logits", (WIDTH, WIDTH), pooling=pooling)))


def quotient_cost(group: Symmetry, raw_replay: bool, keep: Collection[str] = ()) -> str:
    return cost(group, step(group, plain_mlp(group, WIDTH), Quotient(group, keep), raw_replay))


def servers(rows: int) -> Symmetry:
    return symtorch.known_symmetry(gymnasium.make("symtorch/Dispatch-v0", servers=rows))


def swarm(rows: int) -> Symmetry:
    return symtorch.load_symmetry(SWARM, Spaces(Box(-np.inf, np.inf, (rows, 4)), Discrete(rows)))


def in_dqn(name: str, env: Any, group: Symmetry, methods: list[str], steps: int) -> dict[str, Any]:
    agents = [symtorch.DQN(env, group, method=x, buffer_size=2000) for x in ("none", *methods)]
    for agent in agents:
        agent.learn(208)
    plain, *others = race(*(partial(x.learn, steps) for x in agents), rounds=5, seconds=30)
    ratios = dict(zip(methods, np.divide(others, plain), strict=True))
    return {"task": name, "none, ms": 1e3 * plain / steps, "equivariant": None} | ratios


def run(arguments: argparse.Namespace) -> None:
    one_thread()
    reach = gymnasium.make("symtorch/Reach-v0")
    table = [in_dqn("Reach", reach, symtorch.load_symmetry(SHIFTS, reach), ["quotient"], 200)]
    for rows, steps in zip(ROWS, (200, 24, 8), strict=True):
        env, both = (
            gymnasium.make("symtorch/Dispatch-v0", servers=rows),
            ["equivariant", "quotient"],
        )
        table.append(in_dqn(f"{rows:,} servers", env, servers(rows), both, steps))
    print_table("A step of DQN, over that of method=none", table)

    costs = {f"set network, {x}": partial(set_network_cost, x) for x in ("mean", "attention")}
    for (name, group), raw in product((("sort", servers), ("shift, turn, sort", swarm)), STORES):
        costs[f"{name}; {STORES[raw]}"] = lambda n, g=group, raw=raw: quotient_cost(g(n), raw)
    table = [{"method": k} | {f"{n:,} rows": cost(n) for n in ROWS} for k, cost in costs.items()]
    print_table("A step in plain torch, over that of a plain MLP", table)

    group, kept = symtorch.known_symmetry(reach), {"shift": ["generators"], "shift, side": []}
    table = [
        {"quotient": name} | {x: quotient_cost(group, raw, keep) for raw, x in STORES.items()}
        for name, keep in kept.items()
    ]
    print_table("The same on Reach", table)
