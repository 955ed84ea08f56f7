"""Sending jobs to servers, a task that every reordering of the servers leaves as it is."""

from typing import Any

import gymnasium
import numpy as np

BACKLOG, SPEED, FETCH, SIZE = range(4)
SPEEDS = (0.5, 2.0)
SIZES = (0.2, 1.8)
LONGEST_FETCH = 1.5
# The work that arrives, as a share of what the servers could do if they never waited for data.
LOAD = 0.5


class Dispatch(gymnasium.Env[np.ndarray, Any]):
    """Send each arriving job to a server, and pay the time until it is done.

    A row of the observation `(servers, 4)` holds the time until that server is free, its speed,
    the time that this job's data needs to reach it, and the job's size. A job starts when both the
    server and the data are ready, and takes its size over the speed. Jobs arrive as a Poisson
    process, and each episode draws new speeds.

    `symtorch/Dispatch-v0` has 50 steps and a threshold of -60. That is within a tenth of the return
    of picking the earliest finish, and beyond that of the shortest queue.
    """

    def __init__(self, servers: int = 10) -> None:
        if servers < 2:
            raise ValueError(f"servers must be at least 2, not {servers}")
        self.observation_space = gymnasium.spaces.Box(0, np.inf, (servers, 4), np.float32)
        self.action_space = gymnasium.spaces.Discrete(servers)
        self.rows = np.zeros((servers, 4), np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.rows[:, SPEED] = self.np_random.uniform(*SPEEDS, len(self.rows))
        self.rows[:, BACKLOG] = self.np_random.uniform(0, 2, len(self.rows))
        return self._next_job(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        done_in = self.rows[action, BACKLOG] = finish_times(self.rows[action])
        mean_gap = sum(SIZES) / 2 / (LOAD * self.rows[:, SPEED].sum())
        backlog = self.rows[:, BACKLOG] - self.np_random.exponential(mean_gap)
        self.rows[:, BACKLOG] = np.maximum(backlog, 0)
        return self._next_job(), -float(done_in), False, False, {}

    def set_observation(self, obs: np.ndarray) -> None:
        self.rows[:] = obs

    def _next_job(self) -> np.ndarray:
        self.rows[:, FETCH] = self.np_random.uniform(0, LONGEST_FETCH, len(self.rows))
        self.rows[:, SIZE] = self.np_random.uniform(*SIZES)
        return self.rows.copy()


def finish_times(rows: np.ndarray) -> np.ndarray:
    """When each server would finish the job."""
    return np.maximum(rows[..., BACKLOG], rows[..., FETCH]) + rows[..., SIZE] / rows[..., SPEED]
