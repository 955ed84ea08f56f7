"""Tune DQN with and without symmetry by one search: python benchmarks/dqn_tuning.py TASK METHOD.

Every method meets the same random candidates, on the same seeds, at one update a step. Each round
keeps the best third, and the task's two shipped configs join the last. These seeds are below 100,
and reported results use seeds from 2000.
"""

import argparse
import random

import numpy as np
from dqn_protocol import TASKS, shipped, solve

COMMON = {
    "hidden": [[64, 64], [128, 128]],
    "n_step": [1, 3, 5],
    "lr": [5e-4, 1e-3, 2e-3],
    "tau": [0.005, 0.02, 0.05],
    "dueling": [True, False],
}
CHOICES = {
    "cartpole": {
        "hidden": [[128, 128], [256, 256]],
        "dueling": [True, False],
        "gamma": [0.9, 0.95, 0.98],
        "n_step": [1, 2, 3],
        "lr": [5e-4, 1e-3, 2e-3, 4e-3],
        "tau": [0.005, 0.02, 0.05],
        "batch_size": [64, 128],
        "warmup": [100, 200],
        "epsilon_steps": [300, 600, 1000],
        "epsilon_end": [0.05, 0.15],
    },
    "acrobot": COMMON
    | {"n_step": [3, 5, 10], "random_hold": [1, 6], "epsilon_steps": [1000, 2000]},
    "lunarlander": {
        "hidden": [[128, 128], [128, 128, 128]],
        "dueling": [True, False],
        "scale_inputs": [False],
        "scale_values": [False],
        "n_step": [3, 5],
        "lr": [5e-4, 1e-3, 2e-3],
        "batch_size": [32, 64],
        "target_every": [100, 250],
        "tau": [1],
        "warmup": [500],
        "epsilon_steps": [3000, 6000],
        "epsilon_end": [0.05, 0.1],
    },
    "grid": COMMON
    | {"hidden": [[64, 64]], "n_step": [1, 2], "gamma": [0.7, 0.8, 0.9], "epsilon_end": [0.1, 0.3]},
}
CANDIDATES = {"cartpole": 45, "acrobot": 18, "lunarlander": 27, "grid": 9}
SEEDS_PER_UNIT = {"cartpole": 3, "lunarlander": 2}  # their runs vary the most
BUDGETS = {"cartpole": 5000}
UNITS_BY_ROUND = (1, 3, 7)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("method")
    arguments = parser.parse_args()
    name, method, rng = arguments.task, arguments.method, random.Random(0)
    budget = BUDGETS.get(name, TASKS[name].budget)
    field = [
        ({key: rng.choice(values) for key, values in CHOICES[name].items()}, [])
        for _ in range(CANDIDATES[name])
    ]
    for units in UNITS_BY_ROUND:
        if units == UNITS_BY_ROUND[-1]:
            field += [(shipped(each), []) for each in (f"{name}_dqn", f"baselines/{name}_none")]
        for settings, steps in field:
            for seed in range(len(steps), units * SEEDS_PER_UNIT.get(name, 1)):
                steps.append(
                    solve(TASKS[name], seed, budget, **settings | {"method": method}).steps
                )
        field.sort(key=lambda each: np.log(np.minimum(each[1], 1.5 * budget)).mean())
        for settings, steps in field:
            print(steps, settings, flush=True)
        print()
        field = field[: max(2, len(field) // 3)]


if __name__ == "__main__":
    main()
