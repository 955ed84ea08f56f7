"""Tune DQN with and without symmetry by one search: python benchmarks/dqn_tuning.py TASK METHOD.

Both methods meet the same random candidates and the defaults, on the same seeds. Each round keeps
the best third, by the steps to solve and stay solved, and then by the late return; the task's two
shipped configs join the last. These seeds are below 100, and reported results use seeds from 3000.
"""

import argparse
import random
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from dqn_protocol import shipped

import symtorch
from symtorch.experiment.runs.history import curve_summary

EVALUATIONS, EPISODES = 10, 8
COMMON = {
    "hidden": [[64, 64], [128, 128]],
    "lr": [1e-3, 2e-3, 4e-3],
    "tau": [0.02, 0.05],
    "dueling": [False, True],
    "cut_at_random": [False, True],
}


class Search(NamedTuple):
    choices: dict[str, list[Any]]
    budgets: tuple[int, int]  # with symmetry, and without
    candidates: int = 9
    seeds_by_round: tuple[int, ...] = (2, 5)


SHORT_SIGHTED = {"n_step": [1, 3], "policy_tau": [0.002, 0.01], "bins": [21, 51]}
SEARCHES = {
    "cartpole": Search(
        {"n_step": [3, 5], "warmup": [100, 200], "epsilon_steps": [500, 1000]}, (3000, 5000)
    ),
    "acrobot": Search(
        {"n_step": [3, 5, 10], "random_hold": [1, 6], "tau": [0.05, 0.1]}, (6000, 6000)
    ),
    "lunarlander": Search(
        {"hidden": [[128, 128]], "lr": [1e-3, 2e-3], "n_step": [3, 5], "gamma": [0.99, 0.995]},
        (25_000, 25_000),
        candidates=5,
        seeds_by_round=(1, 3),
    ),
    "grid": Search(
        SHORT_SIGHTED | {"hidden": [[64, 64]], "gamma": [0.7, 0.8, 0.9], "epsilon_end": [0.3, 0.6]},
        (3500, 20_000),
        seeds_by_round=(1, 4),
    ),
    "dispatch": Search(
        SHORT_SIGHTED
        | {"gamma": [0.5, 0.8, 0.9], "warmup": [50, 100], "epsilon_steps": [300, 3000]},
        (1000, 60_000),
        seeds_by_round=(1, 2),
    ),
    "reach": Search(
        SHORT_SIGHTED
        | {"gamma": [0.8, 0.9, 0.95], "warmup": [100, 200], "epsilon_end": [0.1, 0.3]},
        (3000, 30_000),
        seeds_by_round=(1, 3),
    ),
}


def trial(config: Any, budget: int, seed: int, **settings: Any) -> tuple[float, float]:
    """The steps to solve and stay solved, and the mean return of the second half."""
    env = config.make_env()
    agent, curve = symtorch.DQN(env, symtorch.known_symmetry(env), seeds=[seed], **settings), []
    for _ in range(EVALUATIONS):
        agent.learn(budget // EVALUATIONS)
        curve.append((agent.steps, agent.evaluate(max(EPISODES, config.eval.episodes // 2)).mean()))
    steps = curve_summary(curve, config.eval.threshold_for(env))["steps_to_solve"]
    return steps or 2 * budget, round(fmean(x for _, x in curve[EVALUATIONS // 2 :]), 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=SEARCHES)
    parser.add_argument("method")
    arguments, rng = parser.parse_args(), random.Random(0)
    search, config = SEARCHES[arguments.task], shipped(arguments.task)
    budget, choices = search.budgets[arguments.method == "none"], COMMON | search.choices
    drawn = [{k: rng.choice(v) for k, v in choices.items()} for _ in range(search.candidates - 1)]
    field: list[tuple[dict[str, Any], list[Any]]] = [(each, []) for each in ({}, *drawn)]
    for seeds in search.seeds_by_round:
        if seeds == search.seeds_by_round[-1]:
            both = (shipped(arguments.task, symmetric).agent for symmetric in (True, False))
            field += [(each.model_dump(exclude_unset=True), []) for each in both]
        for settings, trials in field:
            for seed in range(len(trials), seeds):
                trials.append(trial(config, budget, seed, method=arguments.method, **settings))
        field.sort(key=lambda x: (np.log([t[0] for t in x[1]]).mean(), -fmean(t[1] for t in x[1])))
        print(*(f"{trials} {settings}" for settings, trials in field), "", sep="\n", flush=True)
        field = field[: max(2, len(field) // 3)]


if __name__ == "__main__":
    main()
