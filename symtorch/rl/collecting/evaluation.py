"""Playing a policy, with many episodes side by side."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium import Env

from symtorch.rl.agent import Agent
from symtorch.rl.collecting.collector import Choose
from symtorch.rl.collecting.episode import Episode, Ongoing
from symtorch.rl.collecting.normalisers import freeze, observation_statistics
from symtorch.symmetry import Spaces

EPISODES_AT_ONCE = 16
STEPS_WITHOUT_A_TIME_LIMIT = 1000
LONGER_THAN_IN_TRAINING = 4


class Evaluator:
    """Plays episodes on its own pool of environments.

    Attributes:
        cut: How many episodes of the last call were stopped here, and not by the environment.
    """

    def __init__(
        self, make_env: Callable[[], Env[Any, Any]], at_once: int = EPISODES_AT_ONCE
    ) -> None:
        self.make_env, self.at_once, self.cut = make_env, at_once, 0
        self.pool: list[Env[Any, Any]] = []

    def play(
        self,
        choose: Choose,
        seeds: Sequence[int | None],
        max_steps: int | None = None,
        longest_in_training: int = 0,
        prepare: Callable[[Env[Any, Any]], Env[Any, Any]] = lambda env: env,
    ) -> list[Episode]:
        """One episode from each seed, on environments that have passed through `prepare`."""
        self.pool += [self.make_env() for _ in range(len(self.pool), min(len(seeds), self.at_once))]
        envs, self.cut = [prepare(env) for env in self.pool], 0
        max_steps = max_steps or step_limit(envs[0], longest_in_training)
        rounds = (seeds[at : at + self.at_once] for at in range(0, len(seeds), self.at_once))
        return [episode for each in rounds for episode in self._play(envs, choose, each, max_steps)]

    def close(self) -> None:
        while self.pool:
            self.pool.pop().close()

    def _play(
        self, envs: list[Env[Any, Any]], choose: Choose, seeds: Sequence[int | None], max_steps: int
    ) -> list[Episode]:
        episodes = [Ongoing(Spaces.of(envs[0]), index) for index in range(len(seeds))]
        for episode, env, seed in zip(episodes, envs, seeds, strict=False):
            episode.begin(*env.reset(seed=seed))
        playing = episodes
        for _ in range(max_steps):
            for episode, action in zip(playing, choose(playing), strict=True):
                episode.advance(action, *envs[episode.index].step(action))
            if not (playing := [each for each in playing if not each.over]):
                break
        self.cut += len(playing)
        return [each.summary() for each in episodes]


def evaluate(
    agent: Agent, evaluator: Evaluator, seeds: Sequence[int], max_steps: int | None = None
) -> list[Episode]:
    """Play an agent's best actions, on observations normalised as its training sees them."""
    collector = agent.collector
    prepare = partial(freeze, statistics=observation_statistics(collector.envs[0]))
    with agent.threads():
        return evaluator.play(agent.exploit, seeds, max_steps, collector.longest, prepare)


def step_limit(env: Any, longest_in_training: int = 0) -> int:
    """The task's time limit; with none, enough for episodes of the kind that training has seen."""
    stated = env.spec and env.spec.max_episode_steps
    return stated or max(STEPS_WITHOUT_A_TIME_LIMIT, LONGER_THAN_IN_TRAINING * longest_in_training)


def fresh_seeds(count: int, *entropy: int) -> list[int]:
    """Seeds of episodes that training, which draws from below 2**31, has never seen."""
    return np.random.default_rng(entropy).integers(2**31, 2**32, size=count).tolist()


def successes_of(episodes: Sequence[Episode]) -> np.ndarray | None:
    """1 or 0 for each episode; None if the task reported on none of them."""
    reported = [each.success for each in episodes]
    return (
        None if all(each is None for each in reported) else np.array([*map(bool, reported)], float)
    )


def returns_of(episodes: Sequence[Episode]) -> np.ndarray:
    return np.array([each.reward for each in episodes])
