"""Tune DQN with and without symmetry by one search: python benchmarks/dqn_tuning.py TASK METHOD.

Every method meets the same random candidates, on the same seeds, at one update a step. Each round
keeps the best third. These seeds are below 100, and reported results use seeds from 1000.
"""

import argparse
import random

import numpy as np
from dqn_protocol import TASKS, solve

COMMON = {
    "hidden": [[64, 64], [128, 128]],
    "n_step": [1, 3, 5],
    "lr": [5e-4, 1e-3, 2e-3],
    "tau": [0.005, 0.02, 0.05],
    "dueling": [True, False],
}
CHOICES = {
    "cartpole": COMMON
    | {"gamma": [0.95, 0.99], "warmup": [100, 200], "epsilon_steps": [300, 1000]},
    "acrobot": COMMON
    | {"n_step": [3, 5, 10], "random_hold": [1, 6], "epsilon_steps": [1000, 2000]},
    "lunarlander": {
        "warmup": [500],
        "epsilon_steps": [2000],
        "epsilon_end": [0.01, 0.05, 0.15],
        "batch_size": [64, 128],
        "prioritised": [False, True],
        "lr": [5e-4, 1e-3],
    },
    "grid": COMMON
    | {"hidden": [[64, 64]], "n_step": [1, 2], "gamma": [0.7, 0.8, 0.9], "epsilon_end": [0.1, 0.3]},
}
CANDIDATES = {"cartpole": 27, "acrobot": 18, "lunarlander": 9, "grid": 9}
SEEDS_PER_UNIT = {"cartpole": 3}  # its runs are short, and vary the most
ROUNDS = [(0, 1), (1, 3), (3, 7)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("method")
    arguments = parser.parse_args()
    task, rng = TASKS[arguments.task], random.Random(0)
    choices = CHOICES[arguments.task]
    field = [
        ({key: rng.choice(values) for key, values in choices.items()}, [])
        for _ in range(CANDIDATES[arguments.task])
    ]
    unit = SEEDS_PER_UNIT.get(arguments.task, 1)
    for seeds in (range(first * unit, stop * unit) for first, stop in ROUNDS):
        for settings, steps in field:
            steps += [
                solve(task, seed, method=arguments.method, **settings).steps for seed in seeds
            ]
        field.sort(key=lambda each: np.log(np.minimum(each[1], 1.5 * task.budget)).mean())
        for settings, steps in field:
            print(steps, settings, flush=True)
        print()
        field = field[: max(2, len(field) // 3)]


if __name__ == "__main__":
    main()
