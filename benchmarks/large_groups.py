"""What a set network and a quotient cost, beside a plain MLP of the same width.

A step is one of Q-learning in plain torch: act on one observation, then update on a minibatch with
a target network and Adam. A quotient maps the observation and its action, and replay stores
those; or else replay stores raw rows, as hindsight needs, and each minibatch is mapped as well.

python benchmarks/large_groups.py
"""

import copy
from collections.abc import Callable, Collection
from itertools import product
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box, Discrete, flatdim
from side_by_side import microseconds
from torch import nn

import symtorch
from symtorch import Quotient, Spaces, Symmetry
from symtorch.nn import SetNetwork

BATCH, WIDTH, ROWS = 64, 64, (10, 100, 1000)
STORES = {False: "mapped replay", True: "raw replay"}
SWARM = {
    "permutation": {"obs": {"axis": 0}, "action": "all"},
    "rotation": {"obs": [[0, 1], [2, 3]], "action": []},
    "translation": [{"obs": [0]}, {"obs": [1]}],
}


def plain_mlp(symmetry: Symmetry) -> nn.Module:
    inputs, actions = map(flatdim, Spaces.of(symmetry))
    layers = nn.Linear(inputs, WIDTH), nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, actions)
    return nn.Sequential(nn.Flatten(), layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])


def step(
    symmetry: Symmetry,
    network: nn.Module,
    quotient: Quotient | None = None,
    raw_replay: bool = False,
) -> Callable[[], None]:
    target, optimiser = copy.deepcopy(network), torch.optim.Adam(network.parameters(), 1e-5)
    now, both = torch.randn(1 + 2 * BATCH, *symmetry.observation_space.shape).tensor_split([1])
    actions = torch.randint(flatdim(symmetry.action_space), (BATCH,))

    def run() -> None:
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

    return run


def cost(symmetry: Symmetry, ours: Callable[[], None]) -> str:
    time, plain = microseconds(ours, step(symmetry, plain_mlp(symmetry)), rounds=11)
    return f"{time / plain:.2f} ({plain:,.0f} µs)"


def set_network_cost(rows: int, pooling: Any) -> str:
    group = servers(rows)
    return cost(group, step(group, SetNetwork(group, "logits", (WIDTH, WIDTH), pooling=pooling)))


def quotient_cost(group: Symmetry, raw_replay: bool, keep: Collection[str] = ()) -> str:
    return cost(group, step(group, plain_mlp(group), Quotient(group, keep), raw_replay))


def servers(rows: int) -> Symmetry:
    return symtorch.known_symmetry(gymnasium.make("symtorch/Dispatch-v0", servers=rows))


def swarm(rows: int) -> Symmetry:
    return symtorch.load_symmetry(SWARM, Spaces(Box(-np.inf, np.inf, (rows, 4)), Discrete(rows)))


def show(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    show("method", *(f"{rows:,} rows" for rows in ROWS))
    show(*["---"] * (1 + len(ROWS)))
    show("set network, mean", *(set_network_cost(rows, "mean") for rows in ROWS))
    show(
        "set network, attention",
        *(set_network_cost(rows, "attention") for rows in ROWS[:2]),
        "not timed",
    )
    for (name, group), raw in product((("sort", servers), ("shift, turn, sort", swarm)), STORES):
        show(
            f"quotient: {name}; {STORES[raw]}", *(quotient_cost(group(rows), raw) for rows in ROWS)
        )
    print()
    show("quotient of Reach", *STORES.values())
    show(*["---"] * (1 + len(STORES)))
    reach = symtorch.known_symmetry(gymnasium.make("symtorch/Reach-v0"))
    for name, keep in (("shift", ["generators"]), ("shift, side", [])):
        show(name, *(quotient_cost(reach, raw, keep) for raw in STORES))


if __name__ == "__main__":
    main()
