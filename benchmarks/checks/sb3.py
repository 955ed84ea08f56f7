"""Stable-Baselines3 with and without symmetry, at equal steps and updates."""

import argparse
from collections.abc import Callable
from typing import NamedTuple

import gymnasium
import numpy as np
from scipy import stats
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import symtorch
from benchmarks.harness import add_names, chosen, one_thread
from symtorch.experiment.reports.output import print_table
from symtorch.integrations import sb3

FIRST_SEED = 100
EVALUATIONS = 10
EPISODES = 10
REACHER_MIRROR = {
    "generators": [{"obs": {"negate": [2, 3, 5, 6, 7, 9]}, "action": {"negate": "all"}}]
}


def sac(env_id: str, seed: int, symmetry: symtorch.Symmetry | None) -> BaseAlgorithm:
    model = SAC(
        "MlpPolicy",
        env_id,
        learning_rate=1e-3,
        batch_size=128,
        policy_kwargs={"net_arch": [64, 64]},
        seed=seed,
        device="cpu",
    )
    return sb3.augment_replay(model, symmetry) if symmetry else model


def ppo(env_id: str, seed: int, symmetry: symtorch.Symmetry | None) -> BaseAlgorithm:
    return PPO(
        sb3.EquivariantPolicy if symmetry else "MlpPolicy",
        make_vec_env(env_id, 8, seed),
        learning_rate=1e-3,
        n_steps=32,
        batch_size=256,
        n_epochs=20,
        gamma=0.98,
        gae_lambda=0.8,
        policy_kwargs={"symmetry": symmetry} if symmetry else {},
        seed=seed,
        device="cpu",
    )


class Task(NamedTuple):
    env_id: str
    build: Callable[[str, int, symtorch.Symmetry | None], BaseAlgorithm]
    steps: int
    declared: dict | None = None  # By default, the catalogue's symmetry.


TASKS = {
    "pendulum": Task("Pendulum-v1", sac, 6_000),
    "reacher": Task("Reacher-v5", sac, 15_000),
    "reacher-mirror": Task("Reacher-v5", sac, 15_000, REACHER_MIRROR),
    "cartpole": Task("CartPole-v1", ppo, 15_360),
    "dispatch": Task("symtorch/Dispatch-v0", ppo, 15_360),
}


def learning_curve(task: Task, seed: int, symmetry: symtorch.Symmetry | None) -> list[float]:
    """The deterministic policy's mean return, at even intervals, always from the same starts."""
    model = task.build(task.env_id, seed, symmetry)
    judge, curve = make_vec_env(task.env_id, EPISODES), []
    for _ in range(EVALUATIONS):
        model.learn(task.steps // EVALUATIONS, reset_num_timesteps=False)
        judge.seed(1000 * seed)
        curve.append(evaluate_policy(model, judge, EPISODES)[0])
    return curve


def interval(values: np.ndarray) -> str:
    """The mean, with Student's 95% interval."""
    half = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{values.mean():.2f} ± {half:.2f}"


def report(task: Task, seeds: range) -> None:
    env = gymnasium.make(task.env_id)
    symmetry = (
        symtorch.load_symmetry(task.declared, env)
        if task.declared
        else symtorch.known_symmetry(env)
    )
    plain, ours = (
        np.array([learning_curve(task, seed, used) for seed in seeds]) for used in (None, symmetry)
    )
    rows = {
        f"at {task.steps * (i + 1) // EVALUATIONS} steps": (plain[:, i], ours[:, i])
        for i in range(EVALUATIONS)
    }
    rows["mean over training"] = plain.mean(1), ours.mean(1)
    table = [
        {"return": name, "plain": interval(without), "symmetric": interval(with_it)}
        | {"difference, paired by seed": interval(with_it - without)}
        for name, (without, with_it) in rows.items()
    ]
    print_table(f"{task.env_id}, {symmetry.size_in_words}, {len(seeds)} seeds", table)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_names(parser, TASKS)
    parser.add_argument("--seeds", type=int, default=8)


def run(arguments: argparse.Namespace) -> None:
    if arguments.seeds < 2:
        raise ValueError("an interval needs at least --seeds 2")
    one_thread()
    for task in chosen(TASKS, arguments.names).values():
        report(task, range(FIRST_SEED, FIRST_SEED + arguments.seeds))
