"""Fit the constants that Matei et al. leave out to their six mean failure counts.

A random search on seeds from 10000 up. The misfit is the root mean square of the six gaps, each in
the paper's standard deviations. The shipped constants join the last round.
"""

import argparse
import math
import random

import numpy as np

from benchmarks.harness import shipped
from benchmarks.tune.halving import Candidate, successive_halving
from symtorch.experiment.kinds.paper_cartpole import PUBLISHED
from symtorch.experiment.reports.output import print_table
from symtorch.experiment.runs.config import dotted
from symtorch.tabular import cartpole_trials, paper_learner

CONFIG, FIRST_SEED = "paper_cartpole_sarsa", 10_000
TRIALS_AT_ONCE, BATCHES_BY_ROUND = 4, (1, 5, 25)
# Drawn evenly in the logarithm.
RANGES = {
    "cartpole.time_step": (0.005, 0.02),
    "cartpole.force": (5, 30),
    "cartpole.failure_reward": (-100, -10_000),
    "cartpole.start_noise": (0.001, 0.05),
    "agent.lr": (0.2, 0.9),
}
CHOICES = {"agent.gamma": (0.9, 0.95, 0.99), "agent.epsilon_decay": (0.5, 0.9, 0.98, 0.999)}


def draw(rng: random.Random) -> Candidate:
    drawn = {key: low * (high / low) ** rng.random() for key, (low, high) in RANGES.items()}
    rounded = {key: float(f"{value:.2g}") for key, value in drawn.items()}
    return rounded | {key: rng.choice(values) for key, values in CHOICES.items()}


def mean_failures(candidate: Candidate, batch: int) -> list[float]:
    config = shipped(CONFIG, *(f"{key}={value}" for key, value in candidate.items()))
    first = FIRST_SEED + TRIALS_AT_ONCE * batch
    learners = (
        paper_learner(space, name != "sarsa", config.agent, config.cartpole, config.episode_steps)
        for name, space in PUBLISHED
    )
    seeds = range(first, first + TRIALS_AT_ONCE)
    return [cartpole_trials(x, seeds, config.episodes).failed.sum(1).mean() for x in learners]


def misfit(batches: list[list[float]]) -> float:
    means, spreads = np.array([*PUBLISHED.values()]).T[:2]
    return math.sqrt(np.square((np.mean(batches, 0) - means) / spreads).mean())


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--candidates", type=int, default=100)


def run(arguments: argparse.Namespace) -> None:
    rng, values = random.Random(0), dotted(shipped(CONFIG).model_dump())
    candidates = [draw(rng) for _ in range(arguments.candidates)]
    ours = {key: values[key] for key in RANGES | CHOICES}
    *_, last = successive_halving(candidates, [ours], mean_failures, misfit, BATCHES_BY_ROUND, 8)
    rows = [{"misfit": gap, "shipped": each is ours} | each for gap, each in last]
    print_table(f"The last round, of {TRIALS_AT_ONCE * BATCHES_BY_ROUND[-1]} trials a cell", rows)
