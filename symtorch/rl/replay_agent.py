"""The agent that trains a `Learner` from replay."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import flatdim
from gymnasium.vector import VectorEnv
from torch import Tensor

from symtorch.exploration import linear_epsilon
from symtorch.rl.agent import Agent
from symtorch.rl.collecting.collector import SEED_LIMIT, EnvCollector
from symtorch.rl.collecting.episode import Episode, Ongoing, Step, as_actions
from symtorch.rl.collecting.explorer import Explorer
from symtorch.rl.collecting.vector import VectorCollector
from symtorch.rl.isolation import OwnRandomness, one_thread
from symtorch.rl.learner import Learner
from symtorch.rl.means import Means
from symtorch.rl.replay.buffer import Replay
from symtorch.rl.replay.hindsight import hindsight_for
from symtorch.rl.replay.minibatches import Minibatches
from symtorch.rl.settings import LoopSettings
from symtorch.rl.tensors import Batcher, host_copy
from symtorch.symmetry import Spaces, Symmetry

SMALL_WORK = 2**18  # weights, or numbers in a minibatch


class Diverged(FloatingPointError):
    """A learner's own numbers are no longer finite."""


class ReplayAgent(Agent):
    """Explores, fills replay, and hands a learner bursts of symmetric minibatches.

    Args:
        envs: Plain environments, or one vector environment.
        build: Makes the learner; what it draws from torch's generator depends on the seed alone.
        method: "random" and "orbit" map the minibatches. Any other is the learner's own affair.
    """

    def __init__(
        self,
        envs: Sequence[Any],
        build: Callable[[], Learner],
        settings: LoopSettings,
        symmetry: Symmetry | None = None,
        method: str = "none",
        seed: int = 0,
        device: torch.device | str = "cpu",
    ) -> None:
        self.settings, self.symmetry, self.method, self.seed = settings, symmetry, method, seed
        self.spaces, device = Spaces.of(envs[0]), torch.device(device)
        if symmetry is not None:
            symmetry.require_fit(self.spaces)
        # Apart, so that methods compared on one seed meet the same episodes' starts.
        self._resets, drawing, sampling = np.random.default_rng(seed).spawn(3)
        self.collector = (
            VectorCollector(envs[0], self._next_seed)
            if isinstance(envs[0], VectorEnv)
            else EnvCollector(envs, self._next_seed)
        )
        count, seeds = len(self.collector.episodes), drawing.integers(SEED_LIMIT, size=2).tolist()
        self.explorer = Explorer(self.spaces.action_space, settings.random_hold, count, seeds[0])
        self.replay = Replay(self.spaces, settings, count)
        self.replay.hindsight = hindsight = hindsight_for(envs[0], self.replay)
        self.minibatches = Minibatches(self.replay, method, symmetry, sampling, device)
        self._randomness = OwnRandomness(seeds[1], device)
        with self._randomness.in_use():
            self.learner = build()
        self._batch = Batcher(self.spaces.observation_space, device)
        weights = max((each.numel() for each in self.learner.parameters()), default=0)
        self._small = max(weights, settings.batch_size * flatdim(self.replay.space)) < SMALL_WORK
        # The step at which the schedules start; None until there has been a reward to learn from.
        self.start: int | None = None if settings.wait_for_reward and not hindsight else 0
        self._updates, self._means = 0, Means()

    @property
    def steps(self) -> int:
        return self.replay.added

    @property
    def updates(self) -> int:
        return self._updates

    @property
    def epsilon(self) -> float:
        """The present chance of a random action."""
        settings = self.settings
        if self.start is None or (steps := self.replay.added - self.start) < settings.warmup:
            return 1.0
        return linear_epsilon(
            steps, settings.epsilon_start, settings.epsilon_end, settings.epsilon_steps
        )

    def run(self, steps: float = math.inf, episodes: float = math.inf) -> list[Episode]:
        with torch.no_grad(), self.threads(), self._randomness.in_use():
            finished = super().run(steps, episodes)
        if not all(map(math.isfinite, self._means.read().values())):
            raise Diverged(
                f"the loss of seed {self.seed} is not finite by step {self.steps:,}: lower agent.lr"
            )
        return finished

    def explore(self, episodes: Sequence[Ongoing]) -> Sequence[Any]:
        actions = self.explorer.choose(episodes, self.epsilon)
        quick, episode = self.learner.explore_one, episodes[0]
        if quick and len(actions) == 1 and actions[0] is None and episode.mask is None:
            return (quick(episode.obs),)
        if not (missing := [each is None for each in actions].count(True)):
            return actions
        chosen = as_actions(self.learner.explore(*self._batch(episodes)))
        if missing == len(actions):
            return chosen
        return [own if each is None else each for each, own in zip(actions, chosen, strict=True)]

    @torch.no_grad()
    def exploit(self, episodes: Sequence[Ongoing]) -> Sequence[Any]:
        return as_actions(self.learner.act(*self._batch(episodes)))

    def observe(self, step: Step) -> None:
        self.replay.add(step, self.explorer.held[step.env] is not None)
        settings, steps = self.settings, self.replay.added
        if self.start is None:
            if not step.reward:
                return
            self.start = max(0, steps - settings.warmup)
        if steps % settings.train_every == 0 and steps - self.start > settings.warmup:
            self.learner.prepare(self.replay)
            longest = self.minibatches.longest_burst
            for done in range(0, settings.updates, longest):
                self._burst(min(longest, settings.updates - done))

    def threads(self) -> AbstractContextManager[Any]:
        return one_thread() if self._small else super().threads()

    def means(self) -> dict[str, float]:
        """The means of what the learner's updates have returned since this was last called."""
        means, self._means = self._means.read(), Means()
        return means

    def scalars(self) -> dict[str, float]:
        means = self.means() | {"epsilon": self.epsilon}
        return {f"train/{k}": v for k, v in means.items()} | self.learner.diagnostics(self.replay)

    def policy_record(self) -> dict[str, Any]:
        return self.learner.policy_record(self.spaces) | {"masked": self.replay.masked}

    def state_dict(self) -> dict[str, Any]:
        return {
            "learner": host_copy(self.learner.state_dict()),
            "counts": [self.start, self._updates],
            "replay": self.replay.state_dict(),
            "collector": self.collector.state_dict(),
            "explorer": self.explorer.state_dict(),
            "minibatches": self.minibatches.state_dict(),
            "resets": self._resets.bit_generator.state,
            "torch": self._randomness.state,
            "torch_devices": dict(self._randomness.device_states),
        }

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        self.learner.load_state_dict(state["learner"])
        self.start, self._updates = state["counts"]
        self._means = Means()
        self.replay.load_state_dict(state["replay"])
        self.explorer.load_state_dict(state["explorer"])
        self.minibatches.load_state_dict(state["minibatches"])
        self._resets.bit_generator.state = state["resets"]
        self._randomness.state = state["torch"]
        self._randomness.device_states |= state.get("torch_devices", {})
        return self.collector.load_state_dict(state["collector"])

    def take_over(self, other: ReplayAgent) -> None:
        """Go on from another agent's data, with an untrained learner that explores anew."""
        state = other.state_dict() | {"learner": self.learner.state_dict()}
        self.load_state_dict(state | {"counts": [other.steps, other.updates]})

    def _next_seed(self) -> int:
        return int(self._resets.integers(SEED_LIMIT))

    def _burst(self, updates: int) -> None:
        results: dict[str, Tensor] = {**self.learner.update_burst(self.minibatches.sample(updates))}
        self._updates += updates
        errors = results.pop("error", None)
        if self.replay.priorities is not None:
            if errors is None:
                raise ValueError("prioritised replay needs `update` to return each row's 'error'")
            self.minibatches.reprioritise(errors)
        self._means.add(results)
