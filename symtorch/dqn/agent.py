"""DQN from Python."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from gymnasium.vector import VectorEnv

from symtorch.dqn.learner import DQNLearner
from symtorch.dqn.networks import Network
from symtorch.dqn.policy import Policy
from symtorch.dqn.settings import DQNSettings
from symtorch.rl.evaluation import Evaluator, evaluate, fresh_seeds, returns_of
from symtorch.rl.methods import choose_method
from symtorch.rl.replay import check_memory
from symtorch.rl.replay_agent import ReplayAgent
from symtorch.symmetry import Spaces, Symmetry


class Progress(NamedTuple):
    """What one seed did in a call of `learn`; the means are None if it made no update."""

    returns: list[float]
    loss: float | None
    q_value: float | None


def dqn_agent(
    envs: Sequence[Any],
    settings: DQNSettings,
    symmetry: Symmetry | None,
    method: str,
    network: Network | None,
    seed: int,
    device: torch.device | str,
) -> ReplayAgent:
    """One seed's DQN."""
    build = partial(DQNLearner, Spaces.of(envs[0]), settings, symmetry, method, network, device)
    return ReplayAgent(envs, build, settings, symmetry, method, seed, device)


class DQN:
    """Deep Q-learning on a task with discrete actions, for one seed or several independent ones.

    Args:
        env: A Gymnasium id, an environment (which is copied), a vector environment, or a function
            that makes either.
        symmetry: The task's symmetry, if it has one.
        method: "none", "random", "orbit", "equivariant" or "quotient"; by default the best.
        network: Your own module from float observations `(rows, ...)` to `(rows, actions)`, which
            is copied; or a function that builds it, which gives each seed its own initial weights.
        seeds: One agent is trained for each.
        num_envs: Plain environments for each seed.
        settings: Fields of `DQNSettings`, such as `lr=1e-3`.
    """

    def __init__(
        self,
        env: Any,
        symmetry: Symmetry | None = None,
        *,
        method: str | None = None,
        network: Network | None = None,
        seeds: Sequence[int] = (0,),
        num_envs: int = 1,
        device: torch.device | str = "cpu",
        **settings: Any,
    ) -> None:
        self.symmetry, self.method, self.network = (
            symmetry,
            choose_method(method, symmetry, network is not None),
            network,
        )
        self.settings = DQNSettings(**settings).for_symmetry(symmetry, self.method)
        make_env = _env_maker(env, len(seeds) * num_envs)
        envs = [[make_env() for _ in range(num_envs)] for _ in seeds]
        check_memory(Spaces.of(envs[0][0]), self.settings.buffer_size, len(seeds))
        self.agents = [
            dqn_agent(own, self.settings, symmetry, self.method, network, seed, device)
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

    def policy(self, seed_index: int = 0) -> Policy:
        """A copy of one seed's present greedy policy."""
        return Policy(self.agents[seed_index].policy_record(), self.network)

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
