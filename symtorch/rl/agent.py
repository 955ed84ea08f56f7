"""The loop that every learner runs in."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from symtorch.rl.collecting.collector import Collector
from symtorch.rl.collecting.episode import Episode, Ongoing, Step


class Agent(ABC):
    """One seed's learning: it chooses actions, and is shown each step that follows."""

    collector: Collector
    seed: int

    @property
    @abstractmethod
    def steps(self) -> int:
        """The environment steps that it has been shown."""

    @property
    @abstractmethod
    def updates(self) -> int:
        """The updates that it has made."""

    @abstractmethod
    def explore(self, episodes: Sequence[Ongoing]) -> Sequence[Any]:
        """An action to train with, for each episode."""

    @abstractmethod
    def exploit(self, episodes: Sequence[Ongoing]) -> Sequence[Any]:
        """The best action for each episode. This leaves training as it is."""

    @abstractmethod
    def observe(self, step: Step) -> None:
        """Learn from a step, now or later."""

    @abstractmethod
    def scalars(self) -> dict[str, float]:
        """Figures for the log, by their tags, since they were last asked for."""

    @abstractmethod
    def policy_record(self) -> dict[str, Any]:
        """A copy of what `exploit` needs, in tensors and primitives."""

    @abstractmethod
    def state_dict(self) -> dict[str, Any]:
        """What it needs to go on, in tensors and primitives that may share its memory."""

    @abstractmethod
    def load_state_dict(self, state: dict[str, Any]) -> bool:
        """Returns whether the episodes under way were restored too; if not, new ones begin."""

    def run(self, steps: float = math.inf, episodes: float = math.inf) -> list[Episode]:
        """Train for so many more steps or episodes, and list the episodes that ended.

        How the steps are divided among calls makes no difference to what is learned.
        """
        collector, explore, observe = self.collector, self.explore, self.observe
        finished = collector.finished = []
        try:
            while steps > 0 and len(finished) < episodes:
                observe(collector.step(explore))
                steps -= 1
        except BaseException:
            collector.abandon()  # The environment may have stopped half-way through a step.
            raise
        return finished

    def threads(self) -> AbstractContextManager[Any]:
        """The limit on threads under which it works."""
        return nullcontext()

    def close(self) -> None:
        for env in self.collector.envs:
            env.close()
