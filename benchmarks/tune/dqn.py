"""Tune DQN with and without symmetry by one search.

Both methods meet the same random candidates and the defaults, on the same seeds. Each round keeps
the best third, by the steps to solve and stay solved, and then by the late return; the task's two
shipped configs join the last. These seeds are below 100, and the study's start at 4000.
"""

import argparse
import random
from statistics import fmean, geometric_mean
from typing import Any, NamedTuple

import symtorch
from benchmarks.study_tasks import BASELINE, read_tasks
from benchmarks.tune.halving import successive_halving
from symtorch.experiment.reports.output import print_table
from symtorch.experiment.runs.history import when_solved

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
    steps = when_solved(curve, config.eval.threshold_for(env))["steps_to_solve"]
    return steps or 2 * budget, round(fmean(x for _, x in curve[EVALUATIONS // 2 :]), 2)


def rank(trials: list[tuple[float, float]]) -> tuple[int, float]:
    steps, returns = zip(*trials, strict=True)
    return round(geometric_mean(steps)), -fmean(returns)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", choices=SEARCHES)
    parser.add_argument("method")


def run(arguments: argparse.Namespace) -> None:
    search, task, rng = SEARCHES[arguments.task], read_tasks()[arguments.task], random.Random(0)
    configs: list[Any] = [task.config_for(each) for each in (task.default_method, BASELINE)]
    budget, choices = search.budgets[arguments.method == BASELINE], COMMON | search.choices
    drawn = [{k: rng.choice(v) for k, v in choices.items()} for _ in range(search.candidates - 1)]
    for field in successive_halving(
        [{}, *drawn],
        [each.agent.model_dump(exclude_unset=True) for each in configs],
        lambda settings, seed: trial(configs[0], budget, seed, method=arguments.method, **settings),
        rank,
        search.seeds_by_round,
        one_in=3,
    ):
        rows = [{"steps": x, "late return": -y, "settings": each} for (x, y), each in field]
        print_table("A round", rows)
