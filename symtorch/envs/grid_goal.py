"""A goal-reaching grid world with the eight symmetries of the square."""

from typing import Any

import gymnasium
import numpy as np

MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))  # up, right, down, left


class GridGoal(gymnasium.Env[np.ndarray, Any]):
    """Walk from a uniform start to a distinct uniform goal, which pays 1 and ends the episode.

    The observation is two one-hot planes, `(2, size, size)`: the agent, then the goal. The actions
    are up, right, down and left, and a move stops at the edge.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, size: int = 7, render_mode: str | None = None) -> None:
        if size < 2:
            raise ValueError(f"size must be at least 2, not {size}")
        self.size = size
        self.render_mode = render_mode
        self.observation_space = gymnasium.spaces.Box(0, 1, (2, size, size), np.float32)
        self.action_space = gymnasium.spaces.Discrete(len(MOVES))
        self.agent = self.goal = (0, 0)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        start, goal = self.np_random.choice(self.size**2, 2, replace=False).tolist()
        self.agent, self.goal = divmod(start, self.size), divmod(goal, self.size)
        return self._observe(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        row, column = self.agent[0] + MOVES[action][0], self.agent[1] + MOVES[action][1]
        if 0 <= row < self.size and 0 <= column < self.size:
            self.agent = (row, column)
        arrived = self.agent == self.goal
        return self._observe(), float(arrived), arrived, False, {}

    def render(self) -> Any:
        cells = np.full((self.size, self.size, 3), 240, np.uint8)
        cells[self.goal], cells[self.agent] = (44, 160, 44), (31, 119, 180)
        return cells.repeat(32, axis=0).repeat(32, axis=1)

    def _observe(self) -> np.ndarray:
        planes = np.zeros((2, self.size, self.size), np.float32)
        planes[0, *self.agent] = planes[1, *self.goal] = 1
        return planes
