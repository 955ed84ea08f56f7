"""The running statistics of Gymnasium's normalising wrappers."""

import copy
from typing import Any

import numpy as np
import torch
from gymnasium import Env
from gymnasium.wrappers import NormalizeObservation, NormalizeReward

from symtorch.environments import layers

Statistics = list[dict[str, torch.Tensor]]


def normalisers(env: Any) -> list[Any]:
    return [x for x in layers(env) if isinstance(x, NormalizeObservation | NormalizeReward)]


def read_statistics(wrappers: list[Any]) -> Statistics:
    """A copy of what each wrapper has measured."""
    return [
        {name: torch.tensor(np.array(getattr(at, name))) for at, name in _fields(each)}
        for each in wrappers
    ]


def write_statistics(wrappers: list[Any], statistics: Statistics) -> None:
    for wrapper, saved in zip(wrappers, statistics, strict=True):
        for holder, name in _fields(wrapper):
            setattr(
                holder, name, saved[name].numpy().copy() if saved[name].ndim else saved[name].item()
            )


def observation_statistics(env: Any) -> Statistics:
    return read_statistics(_of_observations(env))


def freeze(env: Env[Any, Any], statistics: Statistics) -> Env[Any, Any]:
    """Make `env` fit to evaluate on: it sees as training did, and pays the task's own rewards."""
    if len(wrappers := _of_observations(env)) != len(statistics):
        raise ValueError(
            f"training had {len(statistics)} NormalizeObservation wrapper(s), and the environment "
            f"to evaluate on has {len(wrappers)}: give eval.wrappers as many"
        )
    write_statistics(wrappers, statistics)
    for wrapper in wrappers:
        wrapper.update_running_mean = False
    return without(env, [x for x in layers(env) if isinstance(x, NormalizeReward)])


def without(env: Any, wrappers: list[Any]) -> Any:
    """The same environment with some of its wrappers left out."""
    if not any(each in wrappers for each in layers(env)):
        return env
    if env in wrappers:
        return without(env.env, wrappers)
    outer = copy.copy(env)
    outer.env = without(env.env, wrappers)
    return outer


def _of_observations(env: Any) -> list[Any]:
    return [each for each in layers(env) if isinstance(each, NormalizeObservation)]


def _fields(wrapper: Any) -> list[tuple[Any, str]]:
    of_rewards = isinstance(wrapper, NormalizeReward)
    moments = wrapper.return_rms if of_rewards else wrapper.obs_rms
    fields = [(moments, name) for name in ("mean", "var", "count")]
    return fields + [(wrapper, "discounted_reward")] * of_rewards
