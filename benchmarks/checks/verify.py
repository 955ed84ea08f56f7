"""How often `verify` accepts true maps and rejects faulty ones, on scrambled observations."""

import argparse
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from benchmarks.checks.tasks import FavourRight, Scrambled, Wind, faulty_maps, tally
from symtorch.diagnose import verify
from symtorch.diagnose.probe import Probe
from symtorch.diagnose.verification import budget_for
from symtorch.experiment.config.task import make_env
from symtorch.experiment.reports.output import print_table
from symtorch.symmetry import known_symmetry

SETTABLE = (
    *("CartPole-v1", "Acrobot-v1", "Pendulum-v1"),
    *("Reacher-v5", "Swimmer-v5", "Walker2d-v5", "Ant-v5"),
)
CLOSED = (
    *("symtorch/GridGoal-v0", "MinAtar/Breakout-v1", "MiniGrid-Empty-8x8-v0"),
    *("MiniGrid-FourRooms-v0", "MiniGrid-LavaCrossingS9N1-v0", "MiniGrid-Dynamic-Obstacles-6x6-v0"),
)
APPROXIMATE = ("LunarLander-v3", "InvertedPendulum-v5", "InvertedDoublePendulum-v5", "Humanoid-v5")
BROKEN: dict[str, Callable[[Any], Any]] = {
    "CartPole, 10% wind": lambda env: Wind(env, 0.1),
    "CartPole, 1% more reward on the right": FavourRight,
}


def measure(env_id: str, seeds: range, exact: bool, steps: int | None) -> dict[str, Any]:
    """What `verify` does, except that the maps of one seed share its random play."""
    true_verdicts, faulty_verdicts, seconds = [], [], []
    for seed in seeds:
        env = Scrambled(make_env(env_id), seed)
        true, start = env.true_symmetry(), time.process_time()
        probe = Probe(env, seed, budget_for(steps), exact)
        report = probe.check(true)
        seconds.append(time.process_time() - start)
        true_verdicts.append(report.verdict)
        obs = probe.played.transitions["next_obs"].numpy()
        exercised = [i for i in range(obs.shape[1]) if f"obs[{i}]" not in report.unexercised]
        for faulty in faulty_maps(true, obs, np.array(exercised), seed).values():
            faulty_verdicts.append(probe.check(faulty).verdict)
    verdicts = {"true map": tally(true_verdicts), "faulty maps": tally(faulty_verdicts)}
    return {"task": env_id, "method": report.method, **verdicts, "seconds": np.median(seconds)}


def measure_broken(name: str, seeds: range, exact: bool) -> dict[str, Any]:
    reports = []
    for seed in seeds:
        mirror = Scrambled(gymnasium.make("CartPole-v1"), seed).true_symmetry()
        env = Scrambled(BROKEN[name](gymnasium.make("CartPole-v1")), seed)
        reports.append(verify(env, mirror, seed, exact=exact))
    violation = np.median([each.violation for each in reports])
    return {
        "task": name,
        "mirror": tally([each.verdict for each in reports]),
        "violation": violation,
    }


def measure_approximate(env_id: str, seeds: range) -> dict[str, Any]:
    env = make_env(env_id)
    symmetry = known_symmetry(env)
    reports = [verify(env, symmetry, seed) for seed in seeds]
    return {
        "task": env_id,
        "verdicts": tally([each.verdict for each in reports]),
        "largest violation": max(each.violation for each in reports),
        "tolerance": symmetry.tolerance,
    }


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("envs", nargs="*")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--black-box", action="store_true", help="never set the simulator's state")
    parser.add_argument("--steps", type=int, help="with no limit of time, so that results repeat")
    parser.add_argument("--approximate", action="store_true", help="measure the inexact entries")


def run(arguments: argparse.Namespace) -> None:
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    exact = not arguments.black_box
    if arguments.approximate:
        envs = arguments.envs or APPROXIMATE
        print_table("nearly exact", [measure_approximate(each, seeds) for each in envs])
        return
    envs = arguments.envs or (SETTABLE + CLOSED if exact else (*SETTABLE, "LunarLander-v3"))
    print_table("verify", [measure(each, seeds, exact, arguments.steps) for each in envs])
    if not arguments.envs:
        print_table("broken tasks", [measure_broken(name, seeds, exact) for name in BROKEN])
