"""Hindsight replay (Andrychowicz et al., 2017): a step also serves the goals that it led to."""

import warnings
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np
from gymnasium import ObservationWrapper, RewardWrapper
from gymnasium.spaces import Dict
from gymnasium.vector import VectorEnv
from gymnasium.wrappers import NormalizeReward

from symtorch.rl.normalisers import layers
from symtorch.rl.settings import RELABELLED_SHARE
from symtorch.rl.tensors import example_batch
from symtorch.symmetry import Spaces

ACHIEVED, DESIRED = "achieved_goal", "desired_goal"

# From achieved and desired goals `(rows, ...)` to a number for each row.
OfGoals = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Hindsight:
    """What a step would have paid, and whether it would have ended, under another goal.

    Attributes:
        share: Of the sampled rows that are relabelled.
        on_trial: Whether `share` was not the user's choice, and waits for `confirm`.
    """

    def __init__(self, env: Any, share: float | None) -> None:
        space: Any = Spaces.of(env).observation_space
        self.share, self.on_trial = share or RELABELLED_SHARE, share is None
        # An odd number of rows that is not a goal's length, so that no wrong broadcast passes.
        goals = example_batch(
            space[ACHIEVED], 2 * max(space[ACHIEVED].shape, default=1) + 1
        ).numpy()
        self.reward = _on_rows(_method(env, "compute_reward"), goals)
        self.ends: OfGoals = self.is_met
        self.ends_at_goal = False
        if ends := _method(env, "compute_terminated", goals[0]):
            self.ends, self.ends_at_goal = _on_rows(ends, goals), bool(ends(goals[0], goals[0], {}))

    def confirm(self, achieved: np.ndarray, desired: np.ndarray, rewards: np.ndarray) -> None:
        """Stop relabelling if `compute_reward` does not give most of these steps' rewards."""
        self.on_trial = False
        if np.isclose(self.reward(achieved, desired), rewards, 1e-3, 1e-5).mean() < 0.5:
            self.share = 0.0
            _say_off("the task's rewards are not those of its compute_reward")

    def relabel(
        self, achieved: np.ndarray, old: np.ndarray, new: np.ndarray, reward: Any, terminated: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rewards and terminations of steps to `achieved`, had their goal been `new`.

        What is not the goal's doing, such as a crash and its penalty, stays.
        """
        reward = reward + (self.reward(achieved, new) - self.reward(achieved, old))
        if not self.ends_at_goal and self.ends == self.is_met and terminated.any():
            self.ends_at_goal = bool(self.ends(achieved[terminated], old[terminated]).any())
        if self.ends_at_goal:
            arrived, arrives = (self.ends(achieved, goal).astype(bool) for goal in (old, new))
            terminated = (terminated & ~arrived) | arrives
        return reward, terminated

    def state_dict(self) -> list[Any]:
        return [self.share, self.on_trial, self.ends_at_goal]

    def load_state_dict(self, state: list[Any]) -> None:
        self.share, self.on_trial, self.ends_at_goal = state

    def is_met(self, achieved: np.ndarray, goal: np.ndarray) -> np.ndarray:
        """Whether it pays as the goal itself would.

        This stands in for `compute_terminated`, once an episode has been seen to end in this way.
        """
        return self.reward(achieved, goal) >= self.reward(goal, goal)


def hindsight_for(env: Any, share: float | None) -> Hindsight | None:
    """By default, for each task in Gymnasium-Robotics' convention whose rewards can be redone."""
    space = Spaces.of(env).observation_space
    has_goals = isinstance(space, Dict) and {ACHIEVED, DESIRED} <= space.keys()
    if share == 0 or not (share or has_goals):
        return None
    try:
        if not has_goals:
            raise ValueError(f"the observation is no Dict with {ACHIEVED} and {DESIRED}")
        if not isinstance(env, VectorEnv):
            _require_unchanged(env)
        return Hindsight(env, share)
    except Exception as error:  # The task's own functions may raise anything.
        if share:
            raise ValueError(f"hindsight replay cannot relabel this task: {error}") from error
        _say_off(f"{type(error).__name__}: {error}")
        return None


def _require_unchanged(env: Any) -> None:
    """Refuse wrappers that alter rewards or goals, outside whatever has `compute_reward`."""
    for wrapper in takewhile(lambda each: not hasattr(each, "compute_reward"), layers(env)):
        if isinstance(wrapper, RewardWrapper | NormalizeReward):
            raise ValueError(f"{type(wrapper).__name__} changes what compute_reward gives")
        if isinstance(wrapper, ObservationWrapper):
            (space := deepcopy(wrapper.env.observation_space)).seed(0)
            shown = wrapper.observation(deepcopy(obs := space.sample()))
            if not all(np.allclose(obs[key], shown[key]) for key in (ACHIEVED, DESIRED)):
                raise ValueError(f"{type(wrapper).__name__} changes what compute_reward takes")


def _say_off(cause: str) -> None:
    warnings.warn(f"no hindsight replay: {cause}. To accept that, set hindsight=0", stacklevel=1)


def _method(env: Any, name: str, goal: Any = None) -> Any:
    """One of the task's functions. With a `goal` to try it on, None if the task lacks it."""
    found = partial(_of_first, env, name) if isinstance(env, VectorEnv) else None
    try:
        found = found or env.get_wrapper_attr(name)
        if goal is not None:
            found(goal, goal, {})
    except (AttributeError, NotImplementedError):
        if goal is None:
            raise
        return None
    return found


def _of_first(envs: Any, name: str, *arguments: Any) -> Any:
    return envs.unwrapped.call(name, *arguments)[0]


def _on_rows(function: Callable[..., Any], goals: np.ndarray) -> OfGoals:
    """The convention asks for functions that take many rows at once, and not all do."""

    def singly(achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        pairs = zip(achieved, desired, strict=True)
        return np.array([function(*pair, {}) for pair in pairs], float).reshape(-1)

    def together(achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        return np.asarray(function(achieved, desired, {}), float).reshape(len(achieved))

    wanted = singly(goals, others := goals[::-1].copy())
    try:
        return together if np.allclose(together(goals, others), wanted) else singly
    except (ValueError, TypeError, IndexError):
        return singly
