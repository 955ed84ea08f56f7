"""A finite Markov decision process as a table, and the graph of its transitions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import index
from typing import Any, Self

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from torch import Tensor

from symtorch.graph.adjacency import sparse
from symtorch.graph.control import stochastic
from symtorch.symmetry.catalogue.wrappers import without_transparent_wrappers

MAX_SWEEPS = 100_000
MAX_PAIRS = 2**26
OUTCOME = np.dtype(
    [("state", int), ("action", int), ("next_state", int), ("reward", float), ("terminated", bool)]
)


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
        rows, chances = _rows_of(table, 0, 0)
        return cls._merged(rows, chances)

    @classmethod
    def from_env(cls, env: gymnasium.Env[Any, Any]) -> Self:
        """From an environment's table ``P``, which Gymnasium's toy-text tasks have."""
        env = without_transparent_wrappers(env)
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
        rows, chances = _rows_of(env.P, int(states.start), int(actions.start))
        shown = range(states.start, states.start + states.n)
        return cls._merged(rows, chances, (int(states.n), int(actions.n)), shown)

    @classmethod
    def from_transitions(cls, transitions: Iterable[tuple[int, int, float, int, bool]]) -> Self:
        """From observed ``(state, action, reward, next_state, terminated)``, by their counts."""
        return cls._merged([(s, a, t, r, ended) for s, a, r, t, ended in transitions], None)

    @classmethod
    def from_samples(cls, env: gymnasium.Env[Any, Any], steps: int, seed: int = 0) -> Self:
        """From random allowed actions in any finite environment with Discrete actions.

        Discrete observations keep their order, and others are numbered as they first appear.
        """
        actions, generator = env.action_space, np.random.default_rng(seed)
        if not isinstance(actions, spaces.Discrete):
            raise ValueError(f"a finite MDP needs Discrete actions, not {actions}")
        numbering, rows, every = _Numbering(env.observation_space), [], np.ones(actions.n)
        obs, info = env.reset(seed=seed)
        state = numbering(obs)
        for draw in generator.random(steps):
            allowed = np.flatnonzero(info.get("action_mask", every))
            action = allowed[int(draw * len(allowed))]
            obs, reward, terminated, truncated, info = env.step(actions.start + action)
            rows.append((state, action, state := numbering(obs), reward, terminated))
            if terminated or truncated:
                obs, info = env.reset()
                state = numbering(obs)
        return cls._merged(rows, None, (len(numbering.seen), int(actions.n)), numbering.seen)

    @classmethod
    def _merged(
        cls,
        rows: list[tuple[Any, ...]],
        chances: np.ndarray | None,
        shape: tuple[int, int] | None = None,
        observations: Sequence[Any] | None = None,
    ) -> Self:
        listed = np.array(rows, OUTCOME)
        shape = _checked_shape(listed, shape)
        outcomes, same = np.unique(listed, return_inverse=True)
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
    def terminal(self) -> np.ndarray:
        """(states,) whether every arrival at a state ends the episode."""
        state, target, ended = (self.outcomes[x] for x in ("state", "next_state", "terminated"))

        def anywhere(states: np.ndarray) -> np.ndarray:
            return np.bincount(states, minlength=self.shape[0]) > 0

        # A state that only episodes' starts lead to is none, if anything can happen there.
        eventful = anywhere(state[(target != state) | (self.outcomes["reward"] != 0)])
        entered = anywhere(target[target != state]) | (anywhere(target) & ~eventful)
        return entered & ~anywhere(target[~ended])

    def transition_graph(self) -> tuple[Tensor, Tensor]:
        """``edge_index`` (2, edges) and ``edge_weight`` (edges,), whose nodes are the states.

        A weight is a move's probability summed over the actions, so that the graph's random walk
        is the policy that takes each allowed action equally often. If an episode can end at a
        state that is not ``terminal``, those moves lead to one further node, which is.

        Like a PyG ``Data``, ``edge_index`` has the attributes ``num_nodes`` and ``terminal``, so
        a walk on it ends where an episode does. A copy of the tensor has neither: pass
        ``terminal=edge_index.terminal`` with it.
        """
        terminal, target = self.terminal, self.outcomes["next_state"]
        if (ends_elsewhere := self.outcomes["terminated"] & ~terminal[target]).any():
            target = np.where(ends_elsewhere, len(terminal), target)
            terminal = np.append(terminal, True)
        edges = sparse(self.probability, self.outcomes["state"], target, len(terminal)).tocoo()
        edge_index = torch.from_numpy(np.stack(edges.coords)).long()
        vars(edge_index).update(num_nodes=len(terminal), terminal=torch.from_numpy(terminal))
        return edge_index, torch.from_numpy(edges.data)

    def reachable(self, starts: Sequence[int]) -> np.ndarray:
        """(states,) whether an episode from one of ``starts`` can have to act there."""
        goes_on = self.outcomes[~self.outcomes["terminated"]]
        moves = sparse(
            np.ones(len(goes_on)), goes_on["state"], goes_on["next_state"], self.shape[0]
        )
        return np.isfinite(dijkstra(moves, indices=np.unique(starts), min_only=True))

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

    def _chances(self, policy: Any) -> np.ndarray:
        allowed = self.allowed
        if policy is None:
            return allowed.astype(float)
        given = np.asarray(policy)
        if given.shape == self.shape[:1]:
            given = given[:, None] == np.arange(self.shape[1])
        if given.shape != self.shape:
            raise ValueError(f"a policy must have shape {self.shape[:1]} or {self.shape}")
        chances = given * allowed.astype(float)
        for state in np.flatnonzero(allowed.any(1) & ~(np.abs(chances.sum(1) - 1) < 1e-4))[:1]:
            raise ValueError(f"in state {state} the policy does not always take an allowed action")
        return chances


class _Numbering:
    """Gives equal observations one number."""

    def __init__(self, space: gymnasium.Space[Any]) -> None:
        self.space, self._numbers = space, dict[bytes, int]()
        self.seen: Any = []
        if isinstance(space, spaces.Discrete):
            self.seen = range(space.start, space.start + space.n)

    def __call__(self, obs: Any) -> int:
        if isinstance(self.seen, range):
            return int(obs) - self.seen.start
        flat: Any = spaces.flatten(self.space, obs)
        number = self._numbers.setdefault((flat + 0).tobytes(), len(self.seen))  # -0.0 + 0 is 0.0
        if number == len(self.seen):
            self.seen.append(spaces.unflatten(self.space, flat))
        return number


def _rows_of(table: Any, first_state: int, first_action: int) -> tuple[list[Any], np.ndarray]:
    rows, chances = [], []
    try:
        for state, by_action in _items(table, first_state):
            for action, outcomes in _items(by_action, first_action):
                for chance, next_state, reward, terminated in outcomes:
                    target = index(next_state) - first_state
                    rows.append((state, action, target, float(reward), terminated))
                    chances.append(float(chance))
    except (TypeError, ValueError):
        raise ValueError(
            "a table holds P[state][action] = [(probability, next_state, reward, terminated), ...]"
            ", with whole numbers for states and actions"
        ) from None
    if not all(0 <= chance <= 1 + 1e-6 for chance in chances):
        raise ValueError("the table holds a probability that is not from 0 to 1")
    return rows, np.array(chances)


def _items(entries: Any, first: int) -> Iterable[tuple[int, Any]]:
    if isinstance(entries, Mapping):
        return ((key - first, value) for key, value in entries.items())
    return enumerate(entries)


def _checked_shape(outcomes: np.ndarray, shape: tuple[int, int] | None) -> tuple[int, int]:
    if not len(outcomes):
        raise ValueError("there are no transitions")
    if not np.isfinite(outcomes["reward"]).all():
        raise ValueError("rewards must be finite")
    states, actions = np.append(outcomes["state"], outcomes["next_state"]), outcomes["action"]
    shape = shape or (int(states.max()) + 1, int(actions.max()) + 1)
    for name, ids, count in (("state", states, shape[0]), ("action", actions, shape[1])):
        if (stray := ids[(ids < 0) | (ids >= count)]).size:
            raise ValueError(f"{name}s run from 0 to {count - 1}, and there is a {stray[0]}")
    if shape[0] * shape[1] > MAX_PAIRS:
        raise ValueError(f"a table of shape {shape} is past the limit of {MAX_PAIRS:,} pairs")
    return shape
