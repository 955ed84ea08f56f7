"""Collecting from a Gymnasium vector environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import iterate

from symtorch.masks import MASK_KEY
from symtorch.rl.collecting.collector import Choose, Collector, Seeds
from symtorch.rl.collecting.episode import SUCCESS_KEYS, Ongoing, Step


class VectorCollector(Collector):
    """In any autoreset mode, no step spans two episodes."""

    def __init__(self, envs: VectorEnv[Any, Any, Any], seeds: Seeds) -> None:
        super().__init__([envs], envs.num_envs, seeds)
        # Before Gymnasium 1.4, all vector environments of one task share their `metadata`.
        stated = envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self.mode = AutoresetMode(getattr(envs.unwrapped, "autoreset_mode", stated))
        self._started = False

    def step(self, choose: Choose) -> Step:
        while not self._waiting:
            if not self._started:
                self._begin(self.episodes, *self.envs[0].reset(seed=self.seeds()))
                self._started = True
            self._step_all(choose)
        step, finished = self._waiting.popleft()
        if finished:
            self._finish(finished)
        return step

    def abandon(self) -> None:
        super().abandon()
        self._started = False

    def _step_all(self, choose: Choose) -> None:
        envs, playing = self.envs[0], [each for each in self.episodes if not each.over]
        # An environment that resets on this step ignores its action.
        actions = np.zeros_like(envs.action_space.sample())
        if playing:
            actions[[each.index for each in playing]] = choose(playing)
        resetting = [each for each in self.episodes if each.over]
        batch, rewards, terminated, truncated, info = envs.step(actions)
        observations = list(iterate(envs.observation_space, batch))
        for episode in playing:
            index = episode.index
            obs, own = observations[index], _info_of(info, index)
            if self.mode is AutoresetMode.SAME_STEP and (terminated[index] or truncated[index]):
                obs, own = own["final_obs"], own.get("final_info", {})
            outcome = rewards[index], terminated[index], truncated[index]
            step = episode.advance(actions[index], obs, *outcome, own)
            self._waiting.append((step, episode.summary() if episode.over else None))
        if self.mode is not AutoresetMode.NEXT_STEP:
            resetting = [each for each in playing if each.over]
        if resetting and self.mode is AutoresetMode.DISABLED:
            batch, info = envs.reset(options={"reset_mask": terminated | truncated})
        if resetting:
            self._begin(resetting, batch, info)

    def _begin(self, episodes: Sequence[Ongoing], batch: Any, info: Any) -> None:
        observations = list(iterate(self.envs[0].observation_space, batch))
        for episode in episodes:
            episode.begin(observations[episode.index], _info_of(info, episode.index))


def _info_of(info: Any, index: int) -> dict[str, Any]:
    """One environment's part of a vector's info, which `DictInfoToList` may have split already."""
    if not isinstance(info, dict):
        return info[index]
    wanted = (key for key in (MASK_KEY, *SUCCESS_KEYS, "final_obs", "final_info") if key in info)
    return {
        key: _info_of(info[key], index) if key == "final_info" else info[key][index]
        for key in wanted
        if f"_{key}" not in info or info[f"_{key}"][index]
    }
