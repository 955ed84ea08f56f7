"""Tasks with goals, in Gymnasium-Robotics' convention."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np
from gymnasium import ObservationWrapper, RewardWrapper, Space
from gymnasium.spaces import Dict
from gymnasium.vector import VectorEnv
from gymnasium.wrappers import NormalizeReward

from symtorch.environments import layers
from symtorch.rl.tensors import example_batch
from symtorch.symmetry import Spaces

ACHIEVED, DESIRED = "achieved_goal", "desired_goal"

# From achieved and desired goals `(rows, ...)` to a number for each row.
OfGoals = Callable[[np.ndarray, np.ndarray], np.ndarray]


def has_goals(space: Space[Any]) -> bool:
    return isinstance(space, Dict) and {ACHIEVED, DESIRED} <= space.keys()


class GoalTask:
    """What a task's step would have paid, and whether it would have ended, under another goal.

    Attributes:
        reward: The task's `compute_reward`.
        ends_at_goal: Whether reaching the goal is known to end an episode.
    """

    def __init__(self, env: Any) -> None:
        space: Any = Spaces.of(env).observation_space
        if not has_goals(space):
            raise ValueError(f"the observation is no Dict with {ACHIEVED} and {DESIRED}")
        _require_unchanged(env)
        # An odd number of rows that is not a goal's length, so that no wrong broadcast passes.
        rows = 2 * max(space[ACHIEVED].shape, default=1) + 1
        goals = example_batch(space[ACHIEVED], rows).numpy()
        self.reward = _on_rows(_function(env, "compute_reward"), goals)
        self._ends: OfGoals | None
        try:
            ends = _function(env, "compute_terminated")
            self.ends_at_goal, self._ends = (
                bool(ends(goals[0], goals[0], {})),
                _on_rows(ends, goals),
            )
        except AttributeError, NotImplementedError:
            self.ends_at_goal, self._ends = False, None

    def is_met(self, achieved: np.ndarray, goal: np.ndarray) -> np.ndarray:
        """Whether each row pays as the goal itself would."""
        return self.reward(achieved, goal) >= self.reward(goal, goal)

    def relabel(
        self, achieved: np.ndarray, old: np.ndarray, new: np.ndarray, reward: Any, terminated: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rewards and terminations of steps to `achieved`, had their goal been `new`.

        What is not the goal's doing, such as a crash and its penalty, stays. A task with no
        `compute_terminated` is taken to end at its goals once it has been seen to.
        """
        reward = reward + (self.reward(achieved, new) - self.reward(achieved, old))
        if not (self.ends_at_goal or self._ends) and terminated.any():
            self.ends_at_goal = bool(self.is_met(achieved[terminated], old[terminated]).any())
        if self.ends_at_goal:
            ends = self._ends or self.is_met
            arrived, arrives = (ends(achieved, goal).astype(bool) for goal in (old, new))
            terminated = (terminated & ~arrived) | arrives
        return reward, terminated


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


def _function(env: Any, name: str) -> Any:
    return (
        partial(_of_first, env, name) if isinstance(env, VectorEnv) else env.get_wrapper_attr(name)
    )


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
    except ValueError, TypeError, IndexError:
        return singly
