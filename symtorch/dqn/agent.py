"""The training loop."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from functools import cache, partial
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import flatdim
from gymnasium.vector import VectorEnv
from threadpoolctl import ThreadpoolController
from torch import Tensor
from torch.nn.functional import huber_loss

from symtorch.dqn.actors import SEED_LIMIT
from symtorch.dqn.evaluation import Evaluator
from symtorch.dqn.learner import Learner
from symtorch.dqn.member import Member
from symtorch.dqn.minibatches import Minibatches
from symtorch.dqn.networks import Network, StackedMLP
from symtorch.dqn.policy import Policy, policy_record
from symtorch.dqn.qfunction import QFunction, copy_state
from symtorch.dqn.replay import Replay, allocate, check_memory
from symtorch.dqn.scaling import value_range
from symtorch.dqn.settings import DQNSettings, choose_method
from symtorch.exploration import linear_epsilon
from symtorch.nn import SymmetricNorm
from symtorch.symmetry import FiniteSymmetry, Spaces, Symmetry
from symtorch.symmetry.spaces import join, split

RESCALE_EVERY = 250
SMALL_WORK = 2**18  # weights, or numbers in a minibatch


class Progress(NamedTuple):
    """What one seed did in a call of `learn`; the means are None if it made no update."""

    returns: list[float]
    loss: float | None
    q_value: float | None


class DQN:
    """Deep Q-learning on a task with discrete actions. Seeds train at once and stay independent.

    Args:
        env: A Gymnasium id, an environment (which is copied), a vector environment, or a function
            that makes either.
        symmetry: The task's symmetry, if it has one.
        method: "none", "random", "orbit" or "equivariant"; by default the best that fits.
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
        self.settings = _settings_for(symmetry, settings)
        self.symmetry, self.method = symmetry, choose_method(method, symmetry)
        self.device = torch.device(device)
        make_env = _env_maker(env, len(seeds) * num_envs)
        envs = [[make_env() for _ in range(num_envs)] for _ in seeds]
        spaces = Spaces.of(envs[0][0])
        if symmetry is not None:
            symmetry.require_fit(spaces)
        self.space = spaces.observation_space
        check_memory(self.space, self.settings.buffer_size, len(seeds))
        self.lanes = envs[0][0].num_envs if isinstance(envs[0][0], VectorEnv) else num_envs

        used = symmetry if symmetry and self.method != "none" else FiniteSymmetry(spaces)
        averaged = (
            used if self.method == "equivariant" and isinstance(used, FiniteSymmetry) else None
        )
        weight_seeds = [int(np.random.SeedSequence(seed).generate_state(1)[0]) for seed in seeds]
        self.q = QFunction(spaces, self.settings, averaged, network, weight_seeds, self.device)
        self.learner = Learner(self.q, self.settings)

        obs = allocate(self.space, len(seeds), self.lanes)
        self._obs = join(self.space, map(torch.from_numpy, obs))
        self.members = [
            Member(
                seed,
                envs[index],
                [each[index] for each in obs],
                Replay(self.space, self.settings, self.lanes),
                SymmetricNorm(used),
            )
            for index, seed in enumerate(seeds)
        ]
        self.minibatches = Minibatches(self.members, self.method, used, self.device)
        self.evaluator = Evaluator(make_env)
        self.steps = self._steps_at_burst = self._steps_at_rescale = 0
        self._totals = torch.zeros(2, len(seeds), device=self.device)

    @property
    def updates(self) -> int:
        """Gradient steps so far, for each seed."""
        return int(self.learner.optimiser.steps)

    @property
    def epsilon(self) -> float:
        """The present chance of a random action."""
        settings = self.settings
        if self.steps < settings.warmup:
            return 1.0
        return linear_epsilon(
            self.steps, settings.epsilon_start, settings.epsilon_end, settings.epsilon_steps
        )

    def learn(self, steps: int) -> list[Progress]:
        """Take `steps` more environment steps for each seed, and report on each.

        How the steps are divided among calls makes no difference to the result.

        Raises:
            FloatingPointError: A loss was not finite.
        """
        every, warmup = self.settings.train_every, self.settings.warmup
        stop, updates_before = self.steps + steps, self.updates
        self._totals.zero_()
        with torch.no_grad(), self._threads():
            while self.steps < stop:
                self._step()
                bursts = self.steps // every - (self.steps - self.lanes) // every
                if bursts and self.steps > warmup:
                    self._train(bursts * self.settings.updates)
        return self._progress(self.updates - updates_before)

    def evaluate(self, episodes: int = 10) -> np.ndarray:
        """Greedy returns `(seeds, episodes)` on fresh episodes. Training is not affected."""
        if isinstance(self.members[0].envs[0], VectorEnv):
            raise ValueError("evaluation needs a plain environment: play `policy()` on one")
        streams = [np.random.default_rng([member.seed, self.steps, 1]) for member in self.members]
        with self._threads():
            reset_seeds = np.stack([each.integers(SEED_LIMIT, size=episodes) for each in streams])
            return self.evaluator.returns(self.greedy, reset_seeds)

    def greedy(self, obs: Any) -> Tensor:
        """Each seed's best actions `(seeds, rows)` for tensors `(seeds, rows, ...)`."""
        if self.device.type != "cpu":
            obs = join(self.space, [each.to(self.device) for each in split(self.space, obs)])
        best = self.q.scores(obs).argmax(2)
        return best + self.q.first_action if self.q.first_action else best

    def symmetry_gap(self, rows: int = 64) -> list[float]:
        """Each seed's mean |Q(gs, ga) - η Q(s, a)| on its latest steps."""
        if self.symmetry is None:
            raise ValueError("this agent was given no symmetry")
        symmetry, generator = self.symmetry, torch.Generator().manual_seed(0)
        rows = min(rows, *(len(member.replay) for member in self.members))
        recent = [split(self.space, member.replay.recent(rows)["obs"]) for member in self.members]
        obs = join(
            self.space, [torch.stack(each).to(self.device) for each in zip(*recent, strict=True)]
        )
        element = symmetry.draw((1, rows), generator)
        if symmetry.order:
            element = torch.arange(rows)[None] % max(symmetry.order - 1, 1) + (symmetry.order > 1)
        expected = symmetry.map_reward(
            element, symmetry.map_action_indexed(element, self.q(obs), obs)
        )
        return (self.q(symmetry.map_obs(element, obs)) - expected).abs().mean((1, 2)).tolist()

    def policy(self, seed_index: int = 0) -> Policy:
        """A copy of one seed's present greedy policy."""
        return Policy(policy_record(self.q, seed_index), self.q.network)

    def state_dict(self, seed_index: int = 0) -> dict[str, Any]:
        """What one seed needs to go on, in tensors and primitives; it shares replay's memory."""
        learner = self.learner.state(seed_index)
        return {
            "steps": [self.steps, self._steps_at_burst, self._steps_at_rescale],
            "learner": {name: each.to("cpu", copy=True) for name, each in learner.items()},
            "member": self.members[seed_index].state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any], seed_index: int = 0) -> bool:
        """Restore one seed; all seeds must come from one step.

        Returns:
            Whether its episodes could be restored too. If not, new ones have begun.
        """
        self.steps, self._steps_at_burst, self._steps_at_rescale = state["steps"]
        copy_state(self.learner.state(seed_index), state["learner"])
        return self.members[seed_index].load_state_dict(state["member"])

    def close(self) -> None:
        self.evaluator.close()
        for member in self.members:
            for env in member.envs:
                env.close()

    def _step(self) -> None:
        epsilon, greedy = self.epsilon, None
        for index, member in enumerate(self.members):
            actions = member.explorer.choose(epsilon)
            if None in actions:
                greedy = greedy or self.greedy(self._obs).tolist()
                actions = [
                    best if each is None else each
                    for each, best in zip(actions, greedy[index], strict=True)
                ]
            member.actor.step(actions)
        self.steps += self.lanes

    def _train(self, updates: int) -> None:
        settings = self.settings
        if not self._steps_at_burst and settings.scale_values:
            for index, member in enumerate(self.members):
                rewards = torch.from_numpy(member.replay.reward[: len(member.replay)])
                self.q.to_values.set(index, *value_range(rewards, settings.gamma))
        if not self._steps_at_burst or self.steps - self._steps_at_rescale >= RESCALE_EVERY:
            self._rescale_inputs()
        # The online network has stood still since the last burst, so its moves merge into one.
        moves = self.steps // settings.target_every - self._steps_at_burst // settings.target_every
        if moves:
            self.learner.target.follow(self.q.networks, 1 - (1 - settings.tau) ** moves)
        self._steps_at_burst = self.steps
        longest = self.minibatches.longest_burst
        for done in range(0, updates, longest):
            self._burst(min(longest, updates - done))

    def _burst(self, updates: int) -> None:
        predicted, targets = self.learner.update(self.minibatches.sample(updates))
        both = torch.stack([huber_loss(predicted, targets, reduction="none"), predicted])
        self._totals.add_(both.sum((2, 3)), alpha=1 / predicted.shape[2])
        if self.settings.prioritised:
            self.minibatches.reprioritise(predicted - targets)

    def _rescale_inputs(self) -> None:
        standardisers = {i: e.standardiser for i, e in enumerate(self.q.encoders) if e.standardiser}
        for index, member in enumerate(self.members if standardisers else ()):
            member.norm.update(member.replay.recent(self.steps - self._steps_at_rescale)["obs"])
            for leaf, standardiser in standardisers.items():
                moments = member.norm.moments[str(leaf)]
                standardiser.set(index, moments.scale, moments.shift)
        self._steps_at_rescale = self.steps

    def _progress(self, updates: int) -> list[Progress]:
        reports = []
        losses, scores = self._totals / max(updates, 1)
        q_values = self.q.to_values(scores[:, None, None]).flatten().tolist()
        for member, loss, q_value in zip(self.members, losses.tolist(), q_values, strict=True):
            if not np.isfinite(loss):
                raise FloatingPointError(
                    f"the loss of seed {member.seed} is not finite by step {self.steps:,}: check "
                    "that observations and rewards are finite, or lower agent.lr"
                )
            returns, member.actor.finished = member.actor.finished, []
            means = (loss, q_value) if updates else (None, None)
            reports.append(Progress(returns, *means))
        return reports

    def _threads(self) -> AbstractContextManager[Any]:
        """One thread on the compiled path, which then always rounds alike, and for small work."""
        networks = self.q.networks
        compiled = isinstance(networks, StackedMLP) and networks.compiled
        size = max(networks.weights.shape[1], self.settings.batch_size * flatdim(self.space))
        return _thread_pools().limit(limits=1) if compiled or size < SMALL_WORK else nullcontext()


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg.cython_blas  # noqa: F401  (numba's BLAS must be loaded to be found)

    return ThreadpoolController()


def _settings_for(symmetry: Symmetry | None, given: dict[str, Any]) -> DQNSettings:
    if symmetry is None or symmetry.relabel is None:
        return DQNSettings(**given)
    if given.get("n_step", 1) != 1:
        raise ValueError("a symmetry of the dynamics alone relabels single steps: use n_step=1")
    return DQNSettings.model_validate(given | {"n_step": 1})


def _env_maker(env: Any, count: int) -> Callable[[], Any]:
    if isinstance(env, str):
        return partial(gymnasium.make, env)
    if isinstance(env, VectorEnv):
        if count > 1:
            raise ValueError("a vector environment serves one seed: pass a function that makes one")
        return lambda: env
    return partial(deepcopy, env) if isinstance(env, gymnasium.Env) else env
