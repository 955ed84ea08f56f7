"""What `discover` finds on scrambled observations, against the catalogue."""

import argparse
import time
from typing import Any

import numpy as np

from benchmarks.checks.tasks import Scrambled, elements
from symtorch.diagnose import discover
from symtorch.experiment.config.task import make_env
from symtorch.experiment.reports.output import print_table
from symtorch.symmetry import FiniteSymmetry

SYMMETRIC = (
    *("CartPole-v1", "Acrobot-v1", "Pendulum-v1", "LunarLander-v3"),
    *("Swimmer-v5", "Reacher-v5", "Walker2d-v5", "symtorch/GridGoal-v0"),
)
ASYMMETRIC = ("MountainCar-v0", "Hopper-v5", "HalfCheetah-v5")


def measure(env_id: str, seeds: range, exact: bool) -> dict[str, Any]:
    missed = false = 0
    orders, steps, seconds = [], [], []
    for seed in seeds:
        env, start = Scrambled(make_env(env_id), seed), time.process_time()
        found = discover(env, seed, exact=exact)
        seconds.append(time.process_time() - start)
        true = FiniteSymmetry(env) if env_id in ASYMMETRIC else env.true_symmetry()
        # A rotation holds its quarter turns, so the file does not list them.
        turns = 4 if "rotation" in found.declaration else 1
        listed = elements(found.finite_part)
        missed += true.order - turns * len(listed & elements(true))
        false += len(listed - elements(true))
        orders.append(found.order or "infinite")
        steps.append(found.steps)
    cost = {"most steps": max(steps), "seconds": np.median(seconds)}
    return {"task": env_id, "orders": orders, "missed": missed, "false": false, **cost}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("envs", nargs="*", default=SYMMETRIC + ASYMMETRIC)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--black-box", action="store_true", help="never set the simulator's state")


def run(arguments: argparse.Namespace) -> None:
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    print_table(
        "discover", [measure(each, seeds, not arguments.black_box) for each in arguments.envs]
    )
