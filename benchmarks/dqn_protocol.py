"""The one protocol by which every DQN contestant is tuned and measured."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch

import symtorch
from symtorch.experiment.runs.config import load_config

CONFIGS = Path(__file__).parents[1] / "configs"
RESULTS = Path("runs", "benchmarks")
SEEDS = range(2000, 2020)
EPISODES = 10


class Task(NamedTuple):
    env: str
    every: int  # steps between evaluations
    budget: int
    best_episode: float  # no episode earns more, which lets a hopeless evaluation end early

    @property
    def threshold(self) -> float:
        return gymnasium.spec(self.env).reward_threshold


TASKS = {
    "cartpole": Task("CartPole-v1", 250, 10_000, 500),
    "acrobot": Task("Acrobot-v1", 250, 10_000, -50),
    "lunarlander": Task("LunarLander-v3", 1000, 40_000, 330),
    "grid": Task("symtorch/GridGoal-v0", 250, 30_000, 1),
}


class Outcome(NamedTuple):
    """Steps and CPU seconds up to the first solving evaluation; steps are inf if none."""

    steps: float
    seconds: float


def shipped(name: str) -> dict[str, Any]:
    """The arguments of `symtorch.DQN` that a file in configs/ stands for."""
    config = load_config([str(CONFIGS / f"{name}.yaml")])
    return config.agent.model_dump() | {
        "method": None if config.method == "auto" else config.method
    }


def solves(
    task: Task, env: gymnasium.Env, act: Callable[[Any], Any], rng: np.random.Generator
) -> bool:
    """Whether the mean greedy return of 10 fresh episodes reaches the threshold."""
    total, needed = 0.0, EPISODES * task.threshold
    for left, seed in zip(
        range(EPISODES - 1, -1, -1), rng.integers(2**31, size=EPISODES), strict=True
    ):
        (obs, _), over = env.reset(seed=int(seed)), False
        while not over:
            obs, reward, terminated, truncated, _ = env.step(act(obs))
            total, over = total + reward, terminated or truncated
        if total + left * task.best_episode < needed:
            return False
    return True


def solve(task: Task, seed: int, budget: float | None = None, **settings: Any) -> Outcome:
    """Train symtorch until it solves the task. The clock includes set-up, and not evaluation."""
    env, rng = gymnasium.make(task.env), np.random.default_rng(seed)
    start = time.process_time()
    agent = symtorch.DQN(task.env, symtorch.known_symmetry(env), seeds=[seed], **settings)
    seconds = time.process_time() - start
    while agent.steps < (budget or task.budget):
        start = time.process_time()
        agent.learn(task.every)
        seconds += time.process_time() - start
        if solves(task, env, lambda obs: int(agent.greedy(torch.from_numpy(obs)[None, None])), rng):
            return Outcome(agent.steps, seconds)
    return Outcome(math.inf, seconds)
