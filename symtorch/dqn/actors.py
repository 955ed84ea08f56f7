"""Stepping one seed's environments, its *lanes*, and storing what they do."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import Env
from gymnasium.vector import AutoresetMode, VectorEnv

from symtorch.dqn.replay import Replay
from symtorch.symmetry.spaces import split

SEED_LIMIT = 2**31


class Actor(ABC):
    """Keeps each lane's current observation in `obs`, an array `(lanes, ...)` for each leaf."""

    def __init__(self, obs: list[np.ndarray], replay: Replay, rng: np.random.Generator) -> None:
        self.obs, self.replay, self.rng = obs, replay, rng
        self._views = [[each[lane, ...] for each in obs] for lane in range(len(obs[0]))]
        self.returns = [0.0] * len(self._views)
        self.finished: list[float] = []

    @abstractmethod
    def step(self, actions: Sequence[int]) -> None:
        """Take one action in each lane."""

    @abstractmethod
    def state_dict(self) -> dict[str, Any]:
        """The progress of the episodes under way."""

    @abstractmethod
    def load_state_dict(self, state: dict[str, Any]) -> bool:
        """Go back to saved episodes and return True, or else begin new ones and return False."""

    def _record(
        self, lane: int, action: int, reward: Any, next_obs: Sequence[Any], terminated: bool
    ) -> None:
        self.replay.add(lane, self._views[lane], action, reward, next_obs, terminated)
        self.returns[lane] += float(reward)
        self._observe(lane, next_obs)

    def _observe(self, lane: int, obs: Sequence[Any]) -> None:
        for leaf, view in enumerate(self._views[lane]):
            view[...] = obs[leaf]

    def _begin(self, lane: int, obs: Sequence[Any]) -> None:
        self.replay.end_episode(lane)
        self.returns[lane] = 0.0
        self._observe(lane, obs)


class EnvActor(Actor):
    """Plain environments. Each episode has its own seed, so its actions can restore it."""

    def __init__(self, envs: Sequence[Env[Any, Any]], *shared: Any) -> None:
        super().__init__(*shared)
        self.envs, self.space = envs, self.replay.space
        self.episodes = [(0, array("i"))] * len(envs)
        for lane in range(len(envs)):
            self._reset(lane)

    def step(self, actions: Sequence[int]) -> None:
        for lane, action in enumerate(actions):
            obs, reward, terminated, truncated, _ = self.envs[lane].step(action)
            self.episodes[lane][1].append(action)
            self._record(lane, action, reward, split(self.space, obs), terminated)
            if terminated or truncated:
                self.finished.append(self.returns[lane])
                self._reset(lane)

    def state_dict(self) -> dict[str, Any]:
        return {
            "episodes": [(seed, torch.tensor(actions.tolist())) for seed, actions in self.episodes],
            "obs": [torch.tensor(each) for each in self.obs],
            "returns": self.returns[:],
        }

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        restored = True
        for lane, (seed, actions) in enumerate(state["episodes"]):
            self.episodes[lane] = (seed, array("i", actions.tolist()))
            self.returns[lane] = state["returns"][lane]
            saved = [each[lane].numpy() for each in state["obs"]]
            if not (self._rerun(lane) and all(map(np.array_equal, self._views[lane], saved))):
                restored = False
                self._reset(lane)
        return restored

    def _reset(self, lane: int) -> None:
        seed = int(self.rng.integers(SEED_LIMIT))
        self.episodes[lane] = (seed, array("i"))
        self._begin(lane, split(self.space, self.envs[lane].reset(seed=seed)[0]))

    def _rerun(self, lane: int) -> bool:
        seed, actions = self.episodes[lane]
        obs, _ = self.envs[lane].reset(seed=seed)
        for action in actions:
            obs, _, terminated, truncated, _ = self.envs[lane].step(action)
            if terminated or truncated:
                return False
        self._observe(lane, split(self.space, obs))
        return True


class VectorActor(Actor):
    """A Gymnasium vector environment in any autoreset mode; no stored step spans two episodes."""

    _resetting: np.ndarray

    def __init__(self, envs: VectorEnv[Any, Any, Any], *shared: Any) -> None:
        super().__init__(*shared)
        self.envs, self.space = envs, self.replay.space
        self.mode = AutoresetMode(envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._reset()

    def step(self, actions: Sequence[int]) -> None:
        batch, rewards, terminated, truncated, info = self.envs.step(np.array(actions))
        ended = terminated | truncated
        for lane, (action, obs) in enumerate(zip(actions, self._lanes(batch), strict=True)):
            if self._resetting[lane]:
                self._begin(lane, obs)
                continue
            was_reset = ended[lane] and self.mode is AutoresetMode.SAME_STEP
            last = split(self.space, info["final_obs"][lane]) if was_reset else obs
            self._record(lane, action, rewards[lane], last, terminated[lane])
            if ended[lane]:
                self.finished.append(self.returns[lane])
                self._begin(lane, obs)
        if self.mode is AutoresetMode.NEXT_STEP:
            self._resetting = ended
        elif self.mode is AutoresetMode.DISABLED and ended.any():
            fresh = self._lanes(self.envs.reset(options={"reset_mask": ended})[0])
            for lane in np.flatnonzero(ended).tolist():
                self._begin(lane, fresh[lane])

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        self._reset()
        return False

    def _reset(self) -> None:
        self._resetting = np.zeros(self.envs.num_envs, bool)
        batch, _ = self.envs.reset(seed=int(self.rng.integers(SEED_LIMIT)))
        for lane, obs in enumerate(self._lanes(batch)):
            self._begin(lane, obs)

    def _lanes(self, batch: Any) -> list[tuple[Any, ...]]:
        return list(zip(*split(self.space, batch), strict=True))
