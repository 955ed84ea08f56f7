"""Reaching a goal in the plane, a task that shifts and the square's group leave as it is."""

from typing import Any

import gymnasium
import numpy as np

THRUSTS = np.array([(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1)])  # none, east, north, west, south
ACCELERATION = 0.03
SPEED_KEPT = 0.85
GOAL_RANGE = 2.0


class Reach(gymnasium.Env[np.ndarray, Any]):
    """Fly a puck to a goal and hold it there, paying the distance to it at each step.

    The observation is the puck's place, its velocity and the goal's place, each as x and y. The
    actions coast, or thrust east, north, west or south. The goal lies anywhere within ±2, and the
    puck starts at rest, at a distance of 1 in any direction. There are no walls.

    `symtorch/Reach-v0` has 30 steps and a threshold of -7. That is within a tenth of the return of
    looking two steps ahead, and beyond that of thrusting at the goal.
    """

    def __init__(self) -> None:
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (6,), np.float32)
        self.action_space = gymnasium.spaces.Discrete(len(THRUSTS))
        self.state = np.zeros((3, 2))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        goal = self.np_random.uniform(-GOAL_RANGE, GOAL_RANGE, 2)
        bearing = self.np_random.uniform(-np.pi, np.pi)
        self.state = np.array([goal + np.array([np.cos(bearing), np.sin(bearing)]), (0, 0), goal])
        return self._observe(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        place, velocity, goal = self.state
        velocity[:] = SPEED_KEPT * velocity + ACCELERATION * THRUSTS[action]
        place += velocity
        return self._observe(), -float(np.hypot(*(goal - place))), False, False, {}

    def set_observation(self, obs: np.ndarray) -> None:
        self.state = np.array(obs, float).reshape(3, 2)

    def _observe(self) -> np.ndarray:
        return self.state.astype(np.float32).ravel()
