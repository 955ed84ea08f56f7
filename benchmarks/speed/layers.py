"""The equivariant MLP beside a plain one of the same width."""

import argparse
from collections.abc import Callable
from itertools import product

import gymnasium
import torch
from gymnasium.spaces import flatdim
from torch import Tensor, nn

import symtorch
from benchmarks.harness import cost_beside, one_thread
from symtorch.experiment.reports.output import print_table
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


def run(arguments: argparse.Namespace) -> None:
    one_thread()
    table = []
    for name, width in product(("LunarLander-v3", "symtorch/GridGoal-v0"), (64, 256, 512)):
        symmetry = symtorch.known_symmetry(gymnasium.make(name))
        networks = EquivariantMLP(symmetry, "logits", (width, width)), plain_mlp(symmetry, width)
        row = {"task": name, "order": symmetry.order, "width": width}
        for job, rows in JOBS:
            obs = torch.randn(rows, *symmetry.observation_space.shape)
            with torch.set_grad_enabled(job is training_step):
                row[f"{job.__name__}, {rows:,}"] = cost_beside(*(job(x, obs) for x in networks))
        table.append(row)
    print_table("The time over that of a plain MLP, by the size of the batch", table)
