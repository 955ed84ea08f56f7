"""Episodes in which a floating robot falls, as random play may never make it."""

from functools import partial

import numpy as np

from symtorch.diagnose.data.columns import Columns
from symtorch.diagnose.state.stage import rarity
from symtorch.diagnose.state.twins import Episode, Theatre
from symtorch.robot.skeleton import Skeleton

TRIPS, TRIP_SPEED = 0.1, 2.0
# Crashes that showed a rare contact are repeated, each a little changed, for this share of steps.
REPEATS, JITTER = 0.25, 0.03


class Falls:
    """Changes the height, attitude and speed of a robot's base in the course of an episode."""

    def __init__(self, theatre: Theatre, skeleton: Skeleton) -> None:
        self._theatre, self._rng, self._size = theatre, theatre.rng, skeleton.size
        model, joint = skeleton.model, skeleton.root.joint
        self._timestep, self._moving = model.opt.timestep, model.nq + model.nv
        self._height = model.jnt_qposadr[joint] + 2
        self._attitude = slice(self._height + 1, self._height + 5)
        self._climb = model.nq + model.jnt_dofadr[joint] + 2

    def trips(self, steps: int, length: int) -> list[Episode]:
        """Play in which the robot is now and then upset, so that episodes terminate."""

        def trip(state: np.ndarray) -> np.ndarray:
            upset = self._rng.random() < TRIPS
            return self._dropped(state, self._size / 2, TRIP_SPEED) if upset else state

        return self._theatre.play_for(steps, length, trip)

    def crashes(self, steps: int) -> list[Episode]:
        """Single steps into the floor, so that even the head and the back feel a force."""
        episodes = self._theatre.play_for(steps, 1, self._crash)
        columns = Columns(self._theatre.player.spaces.observation_space)
        seen = np.array([columns.encode(each.steps[0].next_obs) for each in episodes])
        chances = rarity(seen != np.median(seen, 0)) ** 2 + 1e-30
        for row in self._rng.choice(steps, int(REPEATS * steps), p=chances / chances.sum()):
            episodes.append(self._theatre.play(1, partial(self._near, episodes[row].states[0])))
        return episodes

    def _crash(self, state: np.ndarray) -> np.ndarray:
        # It must still be sinking as the step ends, or it will have bounced off by then.
        height, depth = self._rng.uniform(0, self._size, 2)
        seconds = max(self._theatre.step_time, self._timestep)
        return self._dropped(state, height, (height + depth) / seconds)

    def _dropped(self, state: np.ndarray, height: float, speed: float) -> np.ndarray:
        state, attitude = state.copy(), self._rng.normal(size=4)
        state[self._height], state[self._climb] = height, -speed
        state[self._attitude] = attitude / np.linalg.norm(attitude)
        return state

    def _near(self, earlier: np.ndarray, state: np.ndarray) -> np.ndarray:
        state = np.append(earlier[: self._moving], state[self._moving :])
        attitude = state[self._attitude] + self._rng.normal(0, JITTER, 4)
        state[self._attitude] = attitude / np.linalg.norm(attitude)
        return state
