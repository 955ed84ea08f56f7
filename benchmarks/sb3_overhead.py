"""What `augment_replay` adds to one gradient step of Stable-Baselines3, with no environment steps.

python benchmarks/sb3_overhead.py
"""

from copy import copy
from functools import partial
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box
from gymnasium.wrappers import TransformObservation
from side_by_side import microseconds
from stable_baselines3 import DQN, SAC, TD3

import symtorch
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


def two_steps(model: Any, buffer: Any) -> None:
    """Two, since TD3 updates its actor on every other step."""
    model.replay_buffer = buffer
    model.train(2, model.batch_size)


def main() -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    print("| SB3's default settings | plain, µs | augmented, µs | added |\n" + "| --- " * 4 + "|")
    for name, (algorithm, policy, make) in SETUPS.items():
        env, symmetry = make()
        options = {"buffer_size": 500, "learning_starts": 500, "seed": 0, "device": "cpu"}
        model = algorithm(policy, env, **options).learn(500)
        buffers = copy(model.replay_buffer), augment_replay(model, symmetry).replay_buffer
        steps = (partial(two_steps, model, buffer) for buffer in buffers)
        plain, ours = (each / 2 for each in microseconds(*steps, rounds=40))
        print(f"| {name} | {plain:,.0f} | {ours:,.0f} | {ours / plain - 1:+.1%} |", flush=True)


if __name__ == "__main__":
    main()
