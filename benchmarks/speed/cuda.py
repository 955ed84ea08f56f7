"""Steps a second on a GPU, beside Stable-Baselines3 on the same GPU and our own CPU path.

All make the same updates, and take turns in one process, in wall time, after their warm-up.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

import symtorch
from benchmarks.harness import add_names, chosen, one_thread, race, shipped
from benchmarks.speed import dqn, sac
from symtorch.experiment.reports.output import print_table

Learn = Callable[[int], object]
# Few random steps, so that every step that is timed asks the network for its action.
GREEDY = "agent.warmup=256", "agent.epsilon_steps=256", "agent.wait_for_reward=false"


def dqn_field(file: str, *overrides: str) -> list[Learn]:
    from stable_baselines3.common.logger import Logger

    config = shipped(file, *overrides, *GREEDY)
    settings = config.agent.model_dump(exclude={"network"})
    ours = [symtorch.DQN(config.make_env, device=each, **settings) for each in ("cuda", "cpu")]
    # SB3 spreads its exploration over each call of `learn`; this ends it at once.
    peer = dqn.make_peer("stable_baselines3", config.make_env(), 0, 10**9, "cuda", **settings)
    peer.set_logger(Logger(None, []))
    field = [ours[0].learn, partial(peer.learn, reset_num_timesteps=False), ours[1].learn]
    for learn in field:
        learn(config.agent.warmup)
    return field


def sac_field(width: int, rows: int, burst: int) -> list[Learn]:
    ours = partial(sac.ours, width, rows, train_every=burst, updates=burst, **sac.PLAIN)
    return [ours(device="cuda"), sac.peer("stable_baselines3", width, rows, burst, "cuda"), ours()]


# What builds the contestants, and the steps of a turn.
CASES: dict[str, tuple[Callable[[], list[Learn]], int]] = {
    "dqn-cartpole": (partial(dqn_field, "zoo_cartpole"), 1024),
    "dqn-acrobot": (partial(dqn_field, "zoo_acrobot"), 256),
    "dqn-pong": (partial(dqn_field, "pong_dqn", *dqn.PONG), 256),
    "sac-256": (partial(sac_field, 256, 256, 1), 64),
    "sac-256-bursts": (partial(sac_field, 256, 256, 8), 64),
    "sac-1024": (partial(sac_field, 1024, 512, 1), 8),
}


def measure(name: str, build: Callable[[], list[Learn]], steps: int, rounds: int) -> dict[str, Any]:
    def turn(learn: Learn) -> None:
        learn(steps)
        torch.cuda.synchronize()

    turns = [partial(turn, learn) for learn in build()]
    seconds = race(*turns, rounds=rounds, seconds=600, clock=time.perf_counter)
    own, *others = (steps / each for each in seconds)
    beside = [f"{speed:,.0f} ({own / speed:.2f}x)" for speed in others]
    return {"case": name, "symtorch": round(own), "SB3": beside[0], "ours on one core": beside[1]}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_names(parser, CASES)
    parser.add_argument("--rounds", type=int, default=5)


def run(arguments: argparse.Namespace) -> None:
    if not torch.cuda.is_available():
        raise ValueError("torch finds no CUDA device here: try `speed dqn` or `speed sac`")
    one_thread()
    cases = chosen(CASES, arguments.names)
    rows = [measure(name, *case, arguments.rounds) for name, case in cases.items()]
    print_table(f"Steps a second on {torch.cuda.get_device_name()}", rows)
