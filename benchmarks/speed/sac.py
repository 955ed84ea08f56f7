"""SAC's steps a CPU second on Pendulum, beside SBX and Stable-Baselines3.

All have two hidden layers and two critics, and update critics, actor and temperature once a step.
They take turns on one core, after their warm-up and compiling. The burst of updates has the length
at which SBX is quickest, except for SB3, and for the column with our defaults: bursts of 8, layer
normalisation and a categorical critic.
"""

import argparse
import os
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import symtorch
from benchmarks.harness import add_names, chosen, one_thread, race
from symtorch.experiment.reports.output import print_table

TASK, WARMUP, BURSTS = "Pendulum-v1", 256, (32, 128)
# The width, the rows of a minibatch, and the steps of a turn.
CASES = {"64": (64, 100, 512), "256": (256, 256, 128)}
AS_THE_PEERS = {"n_step": 1, "policy_delay": 1, "policy_tau": 1}
PLAIN = {"bins": 1, "layer_norm": False}


def ours(width: int, rows: int, **settings: Any) -> Callable[[int], object]:
    sizes = {"hidden": (width, width), "batch_size": rows, "warmup": WARMUP}
    agent = symtorch.SAC(TASK, critics=2, **sizes, **AS_THE_PEERS, **settings)
    agent.learn(WARMUP)
    return agent.learn


def peer(
    library: str, width: int, rows: int, burst: int, device: str = "cpu"
) -> Callable[[int], object]:
    from stable_baselines3.common.logger import Logger

    model = import_module(library).SAC(
        "MlpPolicy",
        TASK,
        learning_starts=WARMUP,
        batch_size=rows,
        train_freq=burst,
        gradient_steps=burst,
        policy_kwargs={"net_arch": [width, width]},
        seed=0,
        device=device,
    )
    model.set_logger(Logger(None, []))
    model.learn(WARMUP)
    return partial(model.learn, reset_num_timesteps=False, log_interval=None)


def measure(width: int, rows: int, steps: int, rounds: int) -> dict[str, Any]:
    field: dict[Any, Any] = {"defaults": ours(width, rows)}
    field["SB3"] = peer("stable_baselines3", width, rows, 1)
    for burst in BURSTS:
        field["ours", burst] = ours(width, rows, train_every=burst, updates=burst, **PLAIN)
        field["SBX", burst] = peer("sbx", width, rows, burst)
    seconds = race(*(partial(learn, steps) for learn in field.values()), rounds=rounds, seconds=600)
    speeds = {name: steps / each for name, each in zip(field, seconds, strict=True)}
    burst = max(BURSTS, key=lambda each: speeds["SBX", each])
    own, peers = speeds["ours", burst], {"SBX": speeds["SBX", burst], "SB3": speeds["SB3"]}
    row = {"width": width, "batch": rows, "burst": burst, "symtorch": round(own)}
    row |= {name: f"{speed:,.0f} ({own / speed:.2f}x)" for name, speed in peers.items()}
    return row | {"our defaults": round(speeds["defaults"])}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_names(parser, CASES)
    parser.add_argument("--rounds", type=int, default=3)


def run(arguments: argparse.Namespace) -> None:
    one_thread()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # JAX has no setting for its threads.
    cases = chosen(CASES, arguments.names).values()
    print_table("Steps a CPU second", [measure(*case, arguments.rounds) for case in cases])
