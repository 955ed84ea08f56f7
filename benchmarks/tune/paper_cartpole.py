"""Fit seven of the constants that Matei et al. leave out to their six mean failure counts.

The misfit is the root mean square of the six gaps, each in the paper's standard deviations. The
search, on seeds from 10000 up, draws each generation near the best candidates so far. One trial is
too noisy to rank them, so a smooth surface through all the trials does. Successive halving then
picks one. The shipped constants play no part, until both sets are measured on other seeds.
"""

import argparse
from collections.abc import Sequence

import numpy as np
from scipy.interpolate import RBFInterpolator

from benchmarks.harness import FIRST_SEED, shipped
from benchmarks.tune.halving import Candidate, successive_halving
from symtorch.experiment.kinds.paper_cartpole import PUBLISHED, trials_of
from symtorch.experiment.reports.output import print_table, progress_bar, say

CONFIG, TUNING_SEED = "paper_cartpole_sarsa", 10_000
MEANS, SPREADS = np.array([*PUBLISHED.values()]).T[:2]
# A candidate is a point of the unit cube, whose axes are even in the logarithm of these ranges.
RANGES = {
    "cartpole.time_step": (0.005, 0.02),
    "cartpole.force": (5, 30),
    "cartpole.failure_reward": (-100, -10_000),
    "cartpole.start_noise": (0.001, 0.05),
    "agent.lr": (0.2, 0.9),
    "agent.gamma": (0.1, 0.003),
    "agent.epsilon_decay": (0.5, 0.001),
}
BELOW_ONE = ("agent.gamma", "agent.epsilon_decay")  # their ranges are of the distance from 1
GENERATION, ELITE, SMOOTHING = 250, 40, 1.0
BATCH, BATCHES_BY_ROUND = 8, (1, 4, 16)


def constants_at(point: np.ndarray) -> Candidate:
    low, high = np.array([*RANGES.values()]).T
    values = zip(RANGES, (float(f"{x:.2g}") for x in low * (high / low) ** point), strict=True)
    return {key: 1 - value if key in BELOW_ONE else value for key, value in values}


def gaps(constants: Candidate, seeds: Sequence[int]) -> np.ndarray:
    """`(6,)` the mean failures less the paper's, in its standard deviations."""
    settings = (f"{key}={value}" for key, value in constants.items())
    config = shipped(CONFIG, f"seeds={list(seeds)}", *settings)
    failures = [trials_of(config, *cell).failed.sum(1).mean() for cell in PUBLISHED]
    return (failures - MEANS) / SPREADS


def misfit(gaps: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(gaps).mean(-1))


def evolve(generations: int) -> list[Candidate]:
    """The best candidates, after one trial of each. The first two generations are uniform."""
    rng, found = np.random.default_rng(0), list[np.ndarray]()
    points = elite = np.empty((0, len(RANGES)))
    with progress_bar("generations", generations) as show:
        for generation in range(generations):
            if generation < 2:
                drawn = rng.random((GENERATION, len(RANGES)))
            else:
                steps = rng.multivariate_normal(np.zeros(len(RANGES)), np.cov(elite.T), GENERATION)
                drawn = (rng.choice(elite, GENERATION) + steps / 2).clip(0, 1)
            seeds = enumerate(drawn, TUNING_SEED + len(points))
            found += [gaps(constants_at(point), [seed]) for seed, point in seeds]
            points = np.vstack([points, drawn])
            surface = RBFInterpolator(points, found, kernel="linear", smoothing=SMOOTHING)
            elite = points[misfit(surface(points)).argsort()[:ELITE]]
            show(generation + 1)
    return [constants_at(point) for point in elite]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--generations", type=int, default=10, help=f"of {GENERATION} candidates")
    parser.add_argument("--seeds", type=int, default=200, help="for the last measurement")


def run(arguments: argparse.Namespace) -> None:
    if min(arguments.generations, arguments.seeds) < 1:
        raise ValueError("--generations and --seeds must be at least 1")
    first = TUNING_SEED + arguments.generations * GENERATION
    *_, [(tuned, best), *_] = successive_halving(
        evolve(arguments.generations),
        [],
        lambda constants, batch: gaps(constants, [first + BATCH * batch + i for i in range(BATCH)]),
        lambda batches: misfit(np.mean(batches, 0)),
        BATCHES_BY_ROUND,
        one_in=4,
    )
    say(f"The best, with a misfit of {tuned:.2f} while tuning:")
    say(" ".join(f"{key}={value:g}" for key, value in best.items()))
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.seeds)
    rows = [
        {"constants": name, "misfit": misfit(gaps(constants, seeds))}
        for name, constants in (("found", best), ("shipped", {}))
    ]
    print_table(f"On {len(seeds)} other seeds", rows)
