"""Stable-Baselines3 and SBX, set up from symtorch's settings as far as they have them."""

from importlib import import_module
from typing import Any

import gymnasium


def make_peer(library: str, env: gymnasium.Env, seed: int, horizon: int, **settings: Any) -> Any:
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
        device="cpu",
        **clipping,
    )
