"""A finite Markov decision process as a table, and the graph of its transitions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from scipy.sparse import csr_array
from torch import Tensor

from symtorch.graph.adjacency import sparse
from symtorch.graph.control import stochastic
from symtorch.graph.control.ending_edges import ending_at
from symtorch.graph.control.outcomes import checked_shape, recorded, sampled, tabled
from symtorch.graph.inputs import as_numbers
from symtorch.graph.structure.hashing import distinct
from symtorch.graph.successor.walk import can_reach
from symtorch.symmetry.catalogue.wrappers import without_transparent_wrappers

MAX_SWEEPS = 100_000


@dataclass(frozen=True)
class FiniteMDP:
    """Every distinct outcome of every action. States and actions count from 0.

    Attributes:
        outcomes: (rows,) sorted records of ``state``, ``action``, ``next_state``, ``reward`` and
            ``terminated``. An action with no outcome is not allowed in that state.
        probability: (rows,) summing to 1 over each action's outcomes.
        shape: The numbers of states and of actions.
        observations: What the environment shows in each state.
    """

    outcomes: np.ndarray
    probability: np.ndarray
    shape: tuple[int, int]
    observations: Sequence[Any]

    @classmethod
    def from_table(cls, table: Any) -> Self:
        """From ``table[state][action] = [(probability, next_state, reward, terminated), ...]``."""
        return cls._merged(*tabled(table, 0, 0))

    @classmethod
    def from_env(cls, env: gymnasium.Env[Any, Any]) -> Self:
        """From an environment's table ``P``, which Gymnasium's toy-text tasks have."""
        env = without_transparent_wrappers(_checked(env))
        if isinstance(env, gymnasium.Wrapper):
            raise ValueError(
                f"the wrapper {type(env).__name__} may change the task's table P: pass "
                "env.unwrapped if it does not, or else use FiniteMDP.from_samples"
            )
        states, actions = env.observation_space, env.action_space
        if not (
            hasattr(env, "P")
            and isinstance(states, spaces.Discrete)
            and isinstance(actions, spaces.Discrete)
        ):
            raise ValueError(
                f"{type(env).__name__} has no transition table P over Discrete spaces: sample one "
                "with FiniteMDP.from_samples, or `env_steps` in a graph experiment"
            )
        rows, chances = tabled(env.P, int(states.start), int(actions.start))
        shown = range(states.start, states.start + states.n)
        return cls._merged(rows, chances, (int(states.n), int(actions.n)), shown)

    @classmethod
    def from_transitions(cls, transitions: Iterable[tuple[int, int, float, int, bool]]) -> Self:
        """From observed ``(state, action, reward, next_state, terminated)``, by their counts."""
        return cls._merged(recorded(transitions), None)

    @classmethod
    def from_samples(cls, env: gymnasium.Env[Any, Any], steps: int, seed: int = 0) -> Self:
        """From random allowed actions in any finite environment with Discrete actions.

        Discrete observations keep their order, and others are numbered as they first appear.
        """
        actions = _checked(env).action_space
        if not isinstance(actions, spaces.Discrete):
            raise ValueError(f"a finite MDP needs Discrete actions, not {actions}")
        rows, seen = sampled(env, actions, steps, seed)
        return cls._merged(rows, None, (len(seen), int(actions.n)), seen)

    @classmethod
    def _merged(
        cls,
        listed: np.ndarray,
        chances: np.ndarray | None,
        shape: tuple[int, int] | None = None,
        observations: Sequence[Any] | None = None,
    ) -> Self:
        shape = checked_shape(listed, shape)
        outcomes, same = distinct(listed)
        weight = np.bincount(same, chances).astype(float)
        pair = outcomes["state"] * shape[1] + outcomes["action"]
        total = np.bincount(pair, weight)[pair]
        if chances is not None and (wrong := np.flatnonzero(np.abs(total - 1) > 1e-6)).size:
            state, action = divmod(pair[wrong[0]], shape[1])
            raise ValueError(
                f"the probabilities of action {action} in state {state} sum to "
                f"{total[wrong[0]]:g}, not 1"
            )
        kept = weight > 0
        return cls(outcomes[kept], (weight / total)[kept], shape, observations or range(shape[0]))

    @cached_property
    def pair(self) -> np.ndarray:
        """(rows,) each outcome's ``state * actions + action``."""
        return self.outcomes["state"] * self.shape[1] + self.outcomes["action"]

    @property
    def allowed(self) -> np.ndarray:
        """The (states, actions) mask."""
        return self.mean_by_pair(1.0) > 0

    @property
    def idle(self) -> np.ndarray:
        """(states,) whether nothing can happen in a state: every action stays, for no reward."""
        state, target, reward = (self.outcomes[x] for x in ("state", "next_state", "reward"))
        return ~self._among(state[(target != state) | (reward != 0)])

    @property
    def terminal(self) -> np.ndarray:
        """(states,) whether every arrival at a state ends the episode."""
        state, target, ended = (self.outcomes[x] for x in ("state", "next_state", "terminated"))
        # A state that only episodes' starts lead to is none, if anything can happen there.
        entered = self._among(target[target != state]) | (self._among(target) & self.idle)
        return entered & ~self._among(target[~ended])

    def transition_graph(self) -> tuple[Tensor, Tensor]:
        """``edge_index`` (2, edges) and ``edge_weight`` (edges,), whose nodes are the states.

        A weight is a move's probability summed over the actions, so that the graph's random walk
        is the policy that takes each allowed action equally often. If an episode can end at a
        state that is not ``terminal``, those moves lead to one further node, which is.

        Every graph call takes the MDP itself for this graph. Here ``edge_index`` carries
        ``num_nodes`` and ``terminal``, as its copies do on any device. Whatever else is made from
        it needs ``terminal=edge_index.terminal``.
        """
        terminal, target = self.terminal, self.outcomes["next_state"]
        if (ends_elsewhere := self.outcomes["terminated"] & ~terminal[target]).any():
            target = np.where(ends_elsewhere, len(terminal), target)
            terminal = np.append(terminal, True)
        edges = sparse(self.probability, self.outcomes["state"], target, len(terminal)).tocoo()
        edge_index = torch.from_numpy(np.stack(edges.coords)).long()
        return ending_at(edge_index, torch.from_numpy(terminal)), torch.from_numpy(edges.data)

    def reachable(self, starts: Sequence[int]) -> np.ndarray:
        """(states,) whether an episode from one of ``starts`` can have to act there."""
        goes_on = self.outcomes[~self.outcomes["terminated"]]
        return can_reach(goes_on["next_state"], goes_on["state"], self._among(starts))

    def optimal_q(self, gamma: float) -> np.ndarray:
        """Q* by value iteration: (states, actions), and -inf where an action is not allowed."""
        if not 0 <= gamma <= 1:
            raise ValueError(f"gamma must be from 0 to 1, not {gamma}")
        allowed, values = self.allowed, np.zeros(self.shape[0])
        paid = self.mean_by_pair(self.outcomes["reward"])
        paid[~allowed] = -np.inf
        weight = gamma * self.probability * ~self.outcomes["terminated"]
        # Action by action, since NumPy is slow to reduce a short last axis.
        rows = self.outcomes["action"] * self.shape[0] + self.outcomes["state"]
        goes_on = csr_array((weight, (rows, self.outcomes["next_state"])), (paid.size, len(paid)))
        paid, acts = paid.T.copy(), allowed.any(1)
        for _ in range(MAX_SWEEPS):
            q = paid + (goes_on @ values).reshape(paid.shape)
            values, before = np.where(acts, q.max(0), 0), values
            # Relative to each value, since those far from a goal are tiny and still point the way.
            fading = (np.abs(values) <= np.abs(before)) & (np.abs(before) < 1e-30)
            if (fading | (np.abs(values - before) <= 1e-13 * np.abs(before))).all():
                return q.T.copy()
        raise ValueError(f"value iteration has not settled in {MAX_SWEEPS:,} sweeps: lower gamma")

    def optimal_policy(self, gamma: float) -> np.ndarray:
        """(states,) optimal actions, by policy iteration; with gamma = 1, among those that end."""
        return stochastic.optimise(self, gamma)

    def policy_values(self, gamma: float, policy: Any = None) -> np.ndarray:
        """(states,) exact returns of (states,) actions or of (states, actions) probabilities.

        By default the policy takes each allowed action equally often.
        """
        return stochastic.evaluate(self, gamma, self._chances(policy))

    def mean_by_pair(self, values: np.ndarray | float) -> np.ndarray:
        """(states, actions) the expectation of (rows,) values; 0 where an action is not allowed."""
        total = np.bincount(self.pair, self.probability * values, self.shape[0] * self.shape[1])
        return total.reshape(self.shape)

    def _among(self, states: Sequence[int] | np.ndarray) -> np.ndarray:
        mask = np.zeros(self.shape[0], bool)
        mask[np.asarray(states, int)] = True
        return mask

    def _chances(self, policy: Any) -> np.ndarray:
        allowed = self.allowed
        if policy is None:
            return allowed.astype(float)
        given = as_numbers(policy, "a policy").numpy(force=True)
        if given.shape == self.shape[:1]:
            given = given[:, None] == np.arange(self.shape[1])
        if given.shape != self.shape:
            raise ValueError(f"a policy must have shape {self.shape[:1]} or {self.shape}")
        chances = given * allowed.astype(float)
        is_valid = (np.abs(chances.sum(1) - 1) < 1e-4) & (chances.min(1) >= 0)
        for state in np.flatnonzero(allowed.any(1) & ~is_valid)[:1]:
            raise ValueError(f"in state {state} the policy is no choice among the allowed actions")
        return chances


def _checked(env: Any) -> gymnasium.Env[Any, Any]:
    if not isinstance(env, gymnasium.Env):
        raise ValueError(f"expected one environment, such as gymnasium.make(id), not {env!r}")
    return env
