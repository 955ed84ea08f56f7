"""The training-time check: false stops, faults caught, and the time that it takes."""

import argparse
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.checks.tasks import faulty_maps
from benchmarks.harness import add_names, chosen, one_thread
from symtorch.diagnose import Monitor
from symtorch.dqn import DQN
from symtorch.experiment.config.task import make_env
from symtorch.experiment.reports.output import print_table
from symtorch.symmetry import FiniteSymmetry, known_symmetry

# Runs, and the steps of each.
TASKS = {
    "CartPole-v1": (6, 8000),
    "Acrobot-v1": (3, 16_000),
    "symtorch/GridGoal-v0": (3, 8000),
    "LunarLander-v3": (3, 16_000),
}


def schedule(steps: int) -> list[int]:
    """Where `train.py` checks."""
    return sorted({steps} | {1000 * 2**k for k in range(20) if 1000 * 2**k < steps})


def runs(env_id: str, true: FiniteSymmetry) -> Iterator[list[dict[str, Any]]]:
    """For each run, the transitions that each of its checks sees."""
    count, steps = TASKS[env_id]
    for seed in range(1000, 1000 + count):
        dqn = DQN(env_id, true, seeds=[seed])
        dqn.learn(steps)
        played = dqn.agents[0].replay.recent(steps)
        yield [{key: rows[:stop] for key, rows in played.items()} for stop in schedule(steps)]


def stops(symmetry: FiniteSymmetry, checks: list[dict[str, Any]]) -> bool:
    return any(Monitor(symmetry).check(each).verdict == "fails" for each in checks)


def measure(env_id: str) -> dict[str, Any]:
    true, false_stops, caught = known_symmetry(make_env(env_id)), [], []
    for seed, checks in enumerate(runs(env_id, true)):
        false_stops.append(stops(true, checks))
        obs = checks[-1]["obs"].flatten(1).numpy()
        faults = faulty_maps(true, obs, np.flatnonzero(obs.std(0)), seed)
        caught += [stops(faulty, checks) for faulty in faults.values()]
    start = time.process_time()
    Monitor(true).check(checks[-1])
    return {
        "task": env_id,
        "steps": TASKS[env_id][1],
        "false stops": f"{sum(false_stops)} of {len(false_stops)}",
        "faults caught": f"{sum(caught)} of {len(caught)}",
        "ms for the last check": round(1000 * (time.process_time() - start)),
    }


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_names(parser, TASKS)


def run(arguments: argparse.Namespace) -> None:
    one_thread()
    print_table("the check during training", [*map(measure, chosen(TASKS, arguments.names))])
