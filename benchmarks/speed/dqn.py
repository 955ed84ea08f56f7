"""DQN's steps a second beside Stable-Baselines3 and SBX.

Every contestant makes the same updates, in a fresh process, and only steps after the warm-up count.
symtorch runs as `train.py` does, with TensorBoard and the check of its symmetry, and its clock
covers the warm-up. Compiling, or loading compiled code, is left out on all sides, except in the
workers of our 16 seeds. Contestants take turns, each gets the median of its rounds, and SB3 gets
the quicker of one thread and all.
"""

import argparse
import os
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box, Dict
from gymnasium.wrappers import TransformObservation

import symtorch
from benchmarks.harness import add_names, chosen, shipped
from symtorch.experiment.reports.output import print_table, quietly
from symtorch.experiment.run import run_experiment

CORES = sorted(os.sched_getaffinity(0))
NARROW = "agent.hidden=[64,64]"


def dict_cartpole() -> gymnasium.Env:
    space = Dict(cart=Box(-np.inf, np.inf, (2,)), pole=Box(-np.inf, np.inf, (2,)))
    return TransformObservation(
        gymnasium.make("CartPole-v1"), lambda x: {"cart": x[:2], "pole": x[2:]}, space
    )


gymnasium.register("DictCartPole-v0", dict_cartpole)


class Case(NamedTuple):
    file: str
    steps: int
    overrides: tuple[str, ...] = ()
    sbx: bool = False
    random: bool = False
    own_module: bool = False

    def config(self, *more: str) -> Any:
        fixed = f"steps={self.steps}", "eval.every=0"
        return shipped(self.file, *fixed, *self.overrides, *more)


PONG = (
    *("agent.warmup=100", "agent.wait_for_reward=false", "agent.buffer_size=5000"),
    *("agent.n_step=1", "agent.epsilon_steps=200"),
)
CASES = {
    "cartpole-64": Case("zoo_cartpole", 25_600, (NARROW,), sbx=True, random=True),
    "cartpole-256": Case("zoo_cartpole", 25_600, sbx=True, random=True),
    "acrobot-64": Case("zoo_acrobot", 8000, (NARROW,), sbx=True, random=True),
    "acrobot-256": Case("zoo_acrobot", 4000, sbx=True, random=True),
    "16-seeds-64": Case("zoo_cartpole", 15_360, (NARROW, "seeds=16"), sbx=True),
    "own-module-64": Case("zoo_cartpole", 10_240, (NARROW,), own_module=True),
    "prioritised-64": Case("zoo_cartpole", 10_240, (NARROW, "agent.prioritised=true")),
    "dict-64": Case("zoo_cartpole", 10_240, (NARROW, "env=DictCartPole-v0")),
    "pong": Case("pong_dqn", 3000, PONG),
    "pong-float32": Case("pong_dqn", 3000, (*PONG, "agent.bfloat16=false")),
}


def steps_per_update(config: Any) -> float:
    return config.agent.train_every / config.agent.updates


def load_compiled_code() -> None:
    symtorch.DQN("CartPole-v1", prioritised=True).learn(300)
    symtorch.DQN("CartPole-v1", network=torch.nn.Linear(4, 2)).learn(300)


def ours(case: Case, *more: str) -> tuple[float, int]:
    """DQN's steps a second over all seeds, and each seed's updates."""
    load_compiled_code()
    with quietly(), TemporaryDirectory() as out:
        config = case.config(f"out={out}", *more)
        seeds = run_experiment(config).read_summary()["seeds"]
    workers = min(len(seeds), len(CORES))
    shares = (sum(each["train_seconds"] for each in seeds[i::workers]) for i in range(workers))
    updates, seconds = seeds[0]["updates"], max(shares)
    return len(seeds) * updates * steps_per_update(config) / seconds, updates


def ours_with_own_module(case: Case) -> tuple[float, int]:
    config, nn = case.config(), torch.nn
    module = nn.Sequential(
        nn.Linear(4, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 2)
    )
    settings = config.agent.model_dump(exclude={"network"})
    agent = symtorch.DQN(config.env, method=config.method, network=module, **settings)
    load_compiled_code()
    start = time.perf_counter()
    agent.learn(config.steps)
    return agent.updates * steps_per_update(config) / (time.perf_counter() - start), agent.updates


def make_peer(
    library: str, env: gymnasium.Env, seed: int, horizon: int, device: str = "cpu", **settings: Any
) -> Any:
    """A DQN of "stable_baselines3" or "sbx", for a `learn` call of `horizon` steps."""
    space = env.observation_space
    pixels = space.dtype == "uint8"
    policy = "MultiInputPolicy" if space.shape is None else "CnnPolicy" if pixels else "MlpPolicy"
    # SB3's CNN ends in its own layer of 512; SBX does not clip gradients.
    network = {} if pixels else {"net_arch": list(settings["hidden"])}
    clipping = {} if library == "sbx" else {"max_grad_norm": settings["max_grad_norm"]}
    return import_module(library).DQN(
        policy,
        env,
        learning_rate=settings["lr"],
        buffer_size=settings["buffer_size"],
        learning_starts=settings["warmup"],
        batch_size=settings["batch_size"],
        tau=settings["tau"],
        gamma=settings["gamma"],
        n_steps=settings["n_step"],
        train_freq=settings["train_every"],
        gradient_steps=settings["updates"],
        target_update_interval=settings["target_every"],
        exploration_fraction=settings["epsilon_steps"] / horizon,
        exploration_final_eps=settings["epsilon_end"],
        policy_kwargs=network,
        seed=seed,
        device=device,
        **clipping,
    )


def peer(
    library: str, case: Case, seeds: list[int], cores: list[int], threads: int
) -> tuple[float, int]:
    os.sched_setaffinity(0, cores)
    torch.set_num_threads(threads)
    config, seconds, timed = case.config(), 0.0, 0
    for seed in seeds:
        model = make_peer(
            library, config.make_env(), seed, config.steps, **config.agent.model_dump()
        )
        start: list[float] = []

        def start_when_warm(*_: Any, model: Any = model, start: list[float] = start) -> bool:
            if not start and model._n_updates >= 2 * config.agent.updates:
                start += [time.perf_counter(), model._n_updates]
            return True

        model.learn(config.steps, callback=start_when_warm)
        seconds, timed = (
            seconds + time.perf_counter() - start[0],
            timed + model._n_updates - start[1],
        )
    return timed * steps_per_update(config) / seconds, model._n_updates


def at_once(*calls: tuple[Any, ...]) -> tuple[float, int]:
    """Run each call in a fresh process, and add up their speeds."""
    with ProcessPoolExecutor(len(calls), get_context("spawn")) as pool:
        results = [each.result() for each in [pool.submit(*call) for call in calls]]
    return sum(speed for speed, _ in results), results[0][1]


def contestants(case: Case) -> dict[str, list[list[tuple[Any, ...]]]]:
    """Each label's ways to run, of which the quickest counts; a way is some calls made at once."""
    field = {"symtorch": [[(ours_with_own_module if case.own_module else ours, case)]]}
    if case.random:
        field["method=random"] = [[(ours, case, "method=random")]]
    seeds = case.config().seed_list
    for label, library, threads in (
        ("SB3", "stable_baselines3", {1, len(CORES)}),
        ("SBX", "sbx", {1}),
    ):
        if library == "sbx" and not case.sbx:
            continue
        if len(seeds) > 1:
            shares = [(seeds[i :: len(CORES)], [core], 1) for i, core in enumerate(CORES)]
            field[label] = [[(peer, library, case, *each) for each in shares]]
        else:
            field[label] = [[(peer, library, case, seeds, CORES, n)] for n in threads]
    return field


def measure(name: str, case: Case, rounds: int) -> dict[str, Any]:
    field, speeds, updates = contestants(case), defaultdict(list), set()
    for _ in range(rounds):
        for label, ways in field.items():
            speed, made = max(at_once(*calls) for calls in ways)
            speeds[label].append(speed)
            updates.add(made)
    assert len(updates) == 1, f"the contestants made unequal updates: {updates}"
    own, medians = median(speeds["symtorch"]), {key: median(x) for key, x in speeds.items()}
    row = {"case": name, "updates": updates.pop(), "symtorch": round(own)}
    row["method=random"] = f"{medians['method=random'] / own - 1:+.0%}" if case.random else None
    for label in ("SB3", "SBX"):
        theirs = medians.get(label)
        row[label] = theirs and f"{theirs:.0f} ({own / theirs:.2f}x)"
    return row


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_names(parser, CASES)
    parser.add_argument("--rounds", type=int, default=3)


def run(arguments: argparse.Namespace) -> None:
    cases = chosen(CASES, arguments.names)
    print_table("Steps a second", [measure(*each, arguments.rounds) for each in cases.items()])
