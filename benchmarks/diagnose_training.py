"""The training-time check: false stops, faults caught, and its share of a run's time.

python benchmarks/diagnose_training.py [ENV ...]
"""

import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from diagnose_tasks import faulty_maps

from symtorch.diagnose import Monitor
from symtorch.dqn import DQN
from symtorch.experiment.reports.output import print_table
from symtorch.experiment.runs.task import make_env
from symtorch.symmetry import FiniteSymmetry, known_symmetry

# Runs, and the steps of each.
TASKS = {
    "CartPole-v1": (160, 8000),
    "Acrobot-v1": (64, 16_000),
    "symtorch/GridGoal-v0": (48, 8000),
    "LunarLander-v3": (32, 32_000),
}
STACK = 16
FAULTY_RUNS = 8


def schedule(steps: int) -> list[int]:
    """Where `train.py` checks."""
    return sorted({steps} | {1000 * 2**k for k in range(20) if 1000 * 2**k < steps})


def runs(env_id: str, true: FiniteSymmetry) -> Iterator[list[dict[str, Any]]]:
    """For each run, the transitions that each of its checks sees."""
    count, steps = TASKS[env_id]
    for first in range(1000, 1000 + count, STACK):
        agent = DQN(env_id, true, method="random", seeds=range(first, first + STACK))
        agent.learn(steps)
        for member in agent.members:
            played = member.replay.recent(steps)
            yield [{key: rows[:stop] for key, rows in played.items()} for stop in schedule(steps)]


def stops(symmetry: FiniteSymmetry, checks: list[dict[str, Any]]) -> bool:
    return any(Monitor(symmetry).check(each).verdict == "fails" for each in checks)


def time_share(env_id: str, true: FiniteSymmetry) -> float:
    """On one seed with the default method; evaluation would make the share smaller."""
    agent, checking, start = DQN(env_id, true), 0.0, time.process_time()
    for stop in schedule(TASKS[env_id][1]):
        agent.learn(stop - agent.steps)
        checking -= time.process_time()
        Monitor(true).check(agent.members[0].replay.recent(stop))
        checking += time.process_time()
    return checking / (time.process_time() - start)


def measure(env_id: str) -> dict[str, Any]:
    true, false_stops, caught = known_symmetry(make_env(env_id)), [], []
    for seed, checks in enumerate(runs(env_id, true)):
        false_stops.append(stops(true, checks))
        if seed < FAULTY_RUNS:
            obs = checks[-1]["obs"].flatten(1).numpy()
            faults = faulty_maps(true, obs, np.flatnonzero(obs.std(0)), seed)
            caught += [stops(faulty, checks) for faulty in faults.values()]
    return {
        "task": env_id,
        "steps": TASKS[env_id][1],
        "false stops": f"{sum(false_stops)} of {len(false_stops)}",
        "faults caught": f"{sum(caught)} of {len(caught)}",
        "share of time": f"{time_share(env_id, true):.1%}",
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    print_table("the check during training", [measure(each) for each in sys.argv[1:] or TASKS])
