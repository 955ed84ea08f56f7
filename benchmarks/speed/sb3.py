"""What `augment_replay` adds to a training step of Stable-Baselines3."""

import argparse
from copy import deepcopy
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.wrappers import TransformObservation
from stable_baselines3 import DQN, SAC, TD3
from stable_baselines3.common.logger import Logger

import symtorch
from benchmarks.harness import one_thread, race
from symtorch.experiment.reports.output import print_table
from symtorch.integrations.sb3 import augment_replay


def known(name: str) -> tuple[gymnasium.Env, symtorch.Symmetry]:
    env = gymnasium.make(name)
    return env, symtorch.known_symmetry(env)


def pixels() -> tuple[gymnasium.Env, symtorch.Symmetry]:
    """The grid world, drawn as channel-last frames of Atari's size."""
    env = TransformObservation(
        gymnasium.make("symtorch/GridGoal-v0"),
        lambda planes: (
            np.tile(255 * planes.transpose(1, 2, 0), 2).repeat(12, 0).repeat(12, 1).astype(np.uint8)
        ),
        Box(0, 255, (84, 84, 4), np.uint8),
    )
    mirror = {"obs": {"flip": 1}, "action": {"swap": [[1, 3]]}}
    return env, symtorch.load_symmetry({"generators": [mirror]}, env)


SETUPS: dict[str, tuple[Any, str, Any]] = {
    "DQN, CartPole-v1": (DQN, "MlpPolicy", partial(known, "CartPole-v1")),
    "DQN, LunarLander-v3": (DQN, "MlpPolicy", partial(known, "LunarLander-v3")),
    "DQN, 84x84x4 pixels": (DQN, "CnnPolicy", pixels),
    "SAC, Pendulum-v1": (SAC, "MlpPolicy", partial(known, "Pendulum-v1")),
    "TD3, Reacher-v5": (TD3, "MlpPolicy", partial(known, "Reacher-v5")),
}


def updates(model: Any, buffer: Any) -> None:
    """Two, since TD3 updates its actor on every other one."""
    model.replay_buffer = buffer
    model.train(2, model.batch_size)


def training_steps(model: Any, buffer: Any) -> None:
    """The same two updates, each with the environment steps that SB3 takes for it."""
    model.replay_buffer = buffer
    model.learn(2 * model.train_freq.frequency, reset_num_timesteps=False, log_interval=None)


def run(arguments: argparse.Namespace) -> None:
    one_thread()
    table = []
    for name, (algorithm, policy, make) in SETUPS.items():
        env, symmetry = make()
        options = {"buffer_size": 500, "learning_starts": 500, "seed": 0, "device": "cpu"}
        model, row = algorithm(policy, env, **options).learn(500), {"setup": name}
        model.set_logger(Logger(None, []))
        buffers = deepcopy(model.replay_buffer), augment_replay(model, symmetry).replay_buffer
        for job in training_steps, updates:
            plain, ours = race(*(partial(job, model, each) for each in buffers), rounds=200)
            row[job.__name__] = f"{ours / plain - 1:+.1%} ({1e6 * plain / 2:,.0f} µs)"
        table.append(row)
    print_table("The time that is added, with SB3's default settings", table)
