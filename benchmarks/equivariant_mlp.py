"""The equivariant MLP beside a plain one of the same width.

python benchmarks/equivariant_mlp.py
"""

from collections.abc import Callable
from itertools import product

import gymnasium
import torch
from gymnasium.spaces import flatdim
from side_by_side import microseconds
from torch import Tensor, nn

import symtorch
from symtorch.nn import EquivariantMLP


def plain_mlp(symmetry: symtorch.Symmetry, width: int) -> nn.Module:
    space = symmetry.observation_space
    return nn.Sequential(
        *[nn.Flatten()] * (len(space.shape) > 1),
        nn.Linear(flatdim(space), width),
        nn.ReLU(),
        nn.Linear(width, width),
        nn.ReLU(),
        nn.Linear(width, flatdim(symmetry.action_space)),
    )


def inference(network: nn.Module, obs: Tensor) -> Callable[[], object]:
    return lambda: network(obs)


def training_step(network: nn.Module, obs: Tensor) -> Callable[[], object]:
    optimiser = torch.optim.Adam(network.parameters(), 1e-5)
    target = torch.randn_like(network(obs))

    def step() -> None:
        optimiser.zero_grad()
        nn.functional.mse_loss(network(obs), target).backward()
        optimiser.step()

    return step


JOBS = (
    (inference, 1),
    (inference, 64),
    (inference, 1024),
    (training_step, 64),
    (training_step, 1024),
)


def main() -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    titles = [f"{job.__name__.replace('_', ' ')}, batch {rows:,}" for job, rows in JOBS]
    print(f"| task (order) | width | {' | '.join(titles)} |\n" + "| --- " * (2 + len(JOBS)) + "|")
    for name, width in product(("LunarLander-v3", "symtorch/GridGoal-v0"), (64, 256, 512)):
        symmetry, cells = symtorch.known_symmetry(gymnasium.make(name)), []
        networks = EquivariantMLP(symmetry, "logits", (width, width)), plain_mlp(symmetry, width)
        for job, rows in JOBS:
            obs = torch.randn(rows, *symmetry.observation_space.shape)
            with torch.set_grad_enabled(job is training_step):
                ours, plain = microseconds(*(job(network, obs) for network in networks))
            cells.append(f"{ours / plain:.2f} ({plain:,.0f} µs)")
        print(f"| {name} ({symmetry.order}) | {width} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
