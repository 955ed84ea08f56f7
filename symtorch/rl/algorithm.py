"""What `DQN` and `SAC` offer to Python programs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from gymnasium.vector import VectorEnv

from symtorch.rl.collecting.evaluation import Evaluator, evaluate, fresh_seeds, returns_of
from symtorch.rl.learner import Learner
from symtorch.rl.replay.buffer import check_memory
from symtorch.rl.replay_agent import ReplayAgent
from symtorch.rl.settings import LoopSettings
from symtorch.symmetry import Spaces, Symmetry


class Progress(NamedTuple):
    """What one seed did in a call of `learn`; the means are None if it made no update."""

    returns: list[float]
    loss: float | None
    q_value: float | None


class Algorithm(ABC):
    """Trains one agent for each seed, with learners of the class `learner`."""

    def __init__(
        self,
        env: Any,
        learner: Callable[..., Learner],
        settings: LoopSettings,
        symmetry: Symmetry | None,
        method: str,
        seeds: Sequence[int],
        num_envs: int,
        device: torch.device | str,
    ) -> None:
        self.symmetry, self.method = symmetry, method
        self.settings: Any = settings.for_symmetry(symmetry, method)
        make_env = _env_maker(env, len(seeds) * num_envs)
        envs = [[make_env() for _ in range(num_envs)] for _ in seeds]
        spaces = Spaces.of(envs[0][0])
        check_memory(spaces, settings.buffer_size, len(seeds))
        build = partial(learner, spaces, self.settings, symmetry, method, device=device)
        self.agents = [
            ReplayAgent(own, build, self.settings, symmetry, method, seed, device)
            for own, seed in zip(envs, seeds, strict=True)
        ]
        self._evaluator = Evaluator(make_env)

    @property
    def steps(self) -> int:
        """Environment steps so far, for each seed."""
        return self.agents[0].steps

    @property
    def updates(self) -> int:
        """The first seed's gradient steps so far."""
        return self.agents[0].updates

    def learn(self, steps: int) -> list[Progress]:
        """Take exactly `steps` more environment steps for each seed, and report on each.

        How the steps are divided among calls makes no difference to the result.

        Raises:
            FloatingPointError: A loss, a reward or an observation was not finite.
        """
        reports = []
        for agent in self.agents:
            returns, means = returns_of(agent.run(steps)).tolist(), agent.means()
            reports.append(Progress(returns, means.get("loss"), means.get("q_value")))
        return reports

    def evaluate(self, episodes: int = 10, max_steps: int | None = None) -> np.ndarray:
        """Greedy returns `(seeds, episodes)` on fresh episodes. Training is not affected."""
        if isinstance(self.agents[0].collector.envs[0], VectorEnv):
            raise ValueError("evaluation needs a plain environment: play `policy()` on one")
        played = (
            evaluate(each, self._evaluator, fresh_seeds(episodes, each.seed, each.steps), max_steps)
            for each in self.agents
        )
        return np.stack([*map(returns_of, played)])

    @abstractmethod
    def policy(self, seed_index: int = 0) -> Any:
        """A copy of one seed's present greedy policy."""

    def state_dict(self) -> dict[str, Any]:
        """What every seed needs to go on, in tensors and primitives; it shares replay's memory."""
        return {"seeds": [each.state_dict() for each in self.agents]}

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        """Returns whether the episodes under way were restored too; if not, new ones begin."""
        if len(state["seeds"]) != len(self.agents):
            raise ValueError(f"the state has {len(state['seeds'])} seed(s), not {len(self.agents)}")
        pairs = zip(self.agents, state["seeds"], strict=True)
        restored = [agent.load_state_dict(saved) for agent, saved in pairs]
        return all(restored)

    def close(self) -> None:
        self._evaluator.close()
        for agent in self.agents:
            agent.close()


def _env_maker(env: Any, count: int) -> Callable[[], Any]:
    if isinstance(env, str):
        return partial(gymnasium.make, env)
    if isinstance(env, VectorEnv):
        if count > 1:
            raise ValueError("a vector environment serves one seed: pass a function that makes one")
        return lambda: env
    return partial(deepcopy, env) if isinstance(env, gymnasium.Env) else env
