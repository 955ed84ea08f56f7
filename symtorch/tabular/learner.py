"""Q-learning and SARSA on a Gymnasium environment, with symmetric updates."""

import copy
import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, Self, get_args

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Discrete
from numba import typeof

from symtorch.masks import legal_actions
from symtorch.rl.agent import Agent
from symtorch.rl.collecting.collector import EnvCollector
from symtorch.rl.collecting.episode import Episode, Ongoing, Step
from symtorch.rl.collecting.evaluation import Evaluator, returns_of
from symtorch.symmetry import Spaces, Symmetry
from symtorch.symmetry.spaces import stack
from symtorch.tabular.images import no_images, orbit_images, symmetry_images
from symtorch.tabular.policy import table_record
from symtorch.tabular.rule import Memory, Rule, choose, epsilon, learn, learn_and_choose
from symtorch.tabular.settings import Method, TabularSettings
from symtorch.tabular.states import Grid, States

MAX_PAIRS = 2**26


class TabularLearner(Agent):
    """A Q-table and the rule that fills it.

    A table has at most 2^24 states and 2^26 entries. A grid whose points or cells the symmetry does
    not map onto each other is refused. So is an η other than 1 for a map that permutes the table,
    since repeating it returns to an unscaled value. Such an η needs a map of discrete states that
    leaves the table in the end; images off the table are skipped. With orbit ids and `"orbit"`,
    each member moves towards the target of the transition that was made.

    Args:
        env: Has Discrete actions, and observations that are discrete or get a `grid`. Where its
            `info` or observation holds an `action_mask`, only allowed actions are taken or
            bootstrapped from.
        settings: The algorithm, step size, discount and exploration.
        symmetry: A finite group, a single map, or `(states, actions)` orbit ids.
        method: `"none"` is Algorithm 1 of Matei et al. `"orbit"` is Algorithm 2, which also
            learns from each mapped transition. `"copy"` is Algorithm 3, Q(Γ(x, u)) = η Q(x, u).
            The default is the last that the symmetry allows.
        grid: The points of each number in a Box; by default the environment's `tabular_grid`.
        seed: Fixes exploration and the environment's first reset.
    """

    memory: Memory
    _was_reset: bool

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        settings: TabularSettings | None = None,
        symmetry: Symmetry | np.ndarray | torch.Tensor | None = None,
        *,
        method: Method | None = None,
        grid: Grid | None = None,
        seed: int = 0,
    ) -> None:
        self.settings = TabularSettings.model_validate(settings or {})
        self.states, self.actions = _table_of(env, grid)
        self.shape = (self.states.count, self.actions.count)
        self.symmetry, self.method = symmetry, _checked_method(method, symmetry)
        self._relabelling: Symmetry | None = None
        if self.method == "none":
            self.images = no_images(math.prod(self.shape))
        elif isinstance(symmetry, Symmetry):
            symmetry.require_fit(env)
            self.images = symmetry_images(symmetry, self.states, self.actions)
            self._relabelling = symmetry if symmetry.relabel else None
        else:
            self.images = orbit_images(symmetry, self.shape)
        self.rule = self._rule()
        self._first_action = int(self.actions.points()[0, 0])
        self._begin(env, seed)

    def restarted(self, seed: int, env: gymnasium.Env[Any, Any] | None = None) -> Self:
        """An untrained learner with another seed, which shares the work done on the symmetry."""
        learner = copy.copy(self)
        learner._begin(env or self.env, seed)
        return learner

    @property
    def q(self) -> np.ndarray:
        """The live table, `(states, actions)`; `states.index(obs)` is an observation's row."""
        return self.memory.q.reshape(self.shape)

    @property
    def steps(self) -> int:
        """How many transitions have been learned from."""
        return int(self.memory.steps[0])

    @property
    def updates(self) -> int:
        return self.steps

    @property
    def epsilon(self) -> float:
        """The present chance of a random action."""
        return epsilon(self.rule, self.steps)

    def train(self, steps: int | None = None, episodes: int | None = None) -> list[Episode]:
        """Learn for so many more steps or episodes, whichever end first, and list the episodes.

        The next call goes on from the same step, so pauses do not change what is learned.
        """
        if steps is None and episodes is None:
            raise ValueError("say how long to train: give steps, episodes or both")
        return self.run(*(math.inf if limit is None else limit for limit in (steps, episodes)))

    def explore(self, episodes: Sequence[Ongoing]) -> Sequence[int]:
        """Each update has already chosen the next action, in the order that the paper prints."""
        if not episodes[0].length:
            self._state = self.states.index(episodes[0].obs)
            if episodes[0].mask is not None:
                self._note_mask(self._state, episodes[0].mask)
            self._action = choose(self.rule, self.memory, self._state)
        return (self._first_action + self._action,)

    def exploit(self, episodes: Sequence[Ongoing]) -> Sequence[int]:
        return [self.greedy(each.obs, each.mask) for each in episodes]

    def observe(self, step: Step) -> None:
        pair = self._state * self.shape[1] + self._action
        self._state = self.states.index(step.next_obs)
        if step.next_mask is not None:
            self._note_mask(self._state, step.next_mask)
        if self._relabelling:
            self._relabel(self._relabelling, step.obs, step.action, step.next_obs)
        self._action = self._learn_and_choose(pair, step.reward, self._state, step.terminated)

    def scalars(self) -> dict[str, float]:
        return {"train/epsilon": self.epsilon}

    def policy_record(self) -> dict[str, Any]:
        record = table_record(Spaces.of(self.env), self.states, self.q)
        return record | {"masked": not self.memory.allowed.all()}

    def state_dict(self) -> dict[str, Any]:
        return {
            "memory": [torch.from_numpy(each) for each in self.memory],
            "position": [self._state, self._action, self._was_reset],
            "collector": self.collector.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        for ours, saved in zip(self.memory, state["memory"], strict=True):
            ours[...] = saved.numpy()
        self._state, self._action, self._was_reset = state["position"]
        return self.collector.load_state_dict(state["collector"])

    def greedy(self, obs: Any, mask: Any = None) -> int:
        """The first of the best actions for one observation, within a mask `(actions,)`.

        The mask is by default the observation's own `action_mask`, if it has one.
        """
        values = self.q[self.states.index(obs)]
        mask = legal_actions(obs) if mask is None else mask
        if mask is not None:
            values = np.where(self._checked_mask(mask), values, -np.inf)
        return self._first_action + int(values.argmax())

    def best_actions(self) -> np.ndarray:
        """`(states, actions)`; true for each allowed action that ties for the best in its state."""
        values = np.where(self.memory.allowed.reshape(self.shape), self.q, -np.inf)
        return values == values.max(1, keepdims=True)

    def evaluate(
        self, env: gymnasium.Env[Any, Any], episodes: int = 10, seed: int = 0, max_steps: int = 1000
    ) -> float:
        """The greedy policy's mean return, in another copy of the environment.

        `max_steps` ends an episode where the environment has no time limit.
        """
        if env is self.env:
            self.collector.abandon()
        seeds, limit = [seed, *[None] * (episodes - 1)], env.spec and env.spec.max_episode_steps
        played = Evaluator(lambda: env, at_once=1).play(self.exploit, seeds, limit or max_steps)
        return float(returns_of(played).mean())

    def update(
        self,
        obs: Any,
        action: int,
        reward: float,
        next_obs: Any,
        terminated: bool,
        next_action: int | None = None,
        next_mask: Any = None,
    ) -> None:
        """Learn from one transition of your own. SARSA needs the `next_action`."""
        if next_action is None and self.rule.sarsa and (self._relabelling or not terminated):
            raise ValueError("SARSA needs next_action, the action that follows this transition")
        pair = self.states.index(obs) * self.actions.count + self.actions.index(action)
        following = 0 if next_action is None else self.actions.index(next_action)
        next_state = self.states.index(next_obs)
        next_mask = legal_actions(next_obs) if next_mask is None else next_mask
        if next_mask is not None:
            self._note_mask(next_state, self._checked_mask(next_mask, may_be_empty=terminated))
        if self._relabelling:
            self._relabel(self._relabelling, obs, action, next_obs)
        self._learn(pair, _finite(reward), next_state, following, bool(terminated))
        self.memory.steps[0] += 1

    def __getstate__(self) -> dict[str, Any]:
        """Compiled calls cannot be pickled, and are bound to this table: a copy binds its own."""
        return {name: x for name, x in vars(self).items() if not isinstance(x, partial)}

    @cached_property
    def _learn(self) -> Callable[[int, float, int, int, bool], None]:
        return self._bound(learn, 0, 0.0, 0, 0, False)

    @cached_property
    def _learn_and_choose(self) -> Callable[[int, float, int, bool], int]:
        return self._bound(learn_and_choose, 0, 0.0, 0, False)

    def _bound(self, kernel: Any, *example: Any) -> Callable[..., Any]:
        """Calling the compiled entry point spares numba a look at every array on every step."""
        parts = (self.rule, self.memory, self.images)
        return partial(kernel.compile(tuple(map(typeof, (*parts, *example)))), *parts)

    def _next_seed(self) -> int | None:
        seed, self._was_reset = None if self._was_reset else self.seed, True
        return seed

    def _note_mask(self, state: int, allowed: np.ndarray) -> None:
        # The image of a last step need not be the last, and then bootstraps from every action.
        self.memory.allowed.reshape(self.shape)[state] = allowed if allowed.any() else True

    def _checked_mask(self, mask: Any, may_be_empty: bool = False) -> np.ndarray:
        allowed = np.asarray(mask, bool)
        if allowed.shape != self.shape[1:] or not (may_be_empty or allowed.any()):
            raise ValueError(
                f"an action mask must have {self.shape[1]} entries and allow an action, not {mask}"
            )
        return allowed

    def _relabel(self, symmetry: Symmetry, obs: Any, action: int, next_obs: Any) -> None:
        """Evaluate the reward and the termination of each mapped transition."""
        elements = torch.arange(len(self.memory.relabelled))
        before, after = (stack(self.states.space, [x] * len(elements)) for x in (obs, next_obs))
        mapped = (
            symmetry.map_obs(elements, before),
            symmetry.map_action(elements, torch.full_like(elements, action), before),
            symmetry.map_obs(elements, after),
        )
        for column, function in enumerate(symmetry.relabel or ()):
            self.memory.relabelled[:, column] = np.asarray(function(*mapped)).ravel()
        _finite(self.memory.relabelled.sum())

    def _rule(self) -> Rule:
        settings = self.settings
        return Rule(
            actions=self.actions.count,
            sarsa=settings.algorithm == "sarsa",
            mapped_updates=self.method == "orbit",
            relabelled=self._relabelling is not None,
            random_ties=settings.ties == "random",
            lr=settings.lr,
            lr_decay=settings.lr_decay,
            gamma=settings.gamma,
            epsilon_start=settings.epsilon_start,
            epsilon_end=settings.epsilon_end,
            epsilon_steps=settings.settling_steps,
            epsilon_decay=settings.epsilon_decay or 0.0,
        )

    def _begin(self, env: gymnasium.Env[Any, Any], seed: int) -> None:
        pairs = math.prod(self.shape)
        self.env, self.seed, self._was_reset = env, seed, False
        self.collector, self._state, self._action = EnvCollector([env], self._next_seed), 0, 0
        self.memory = Memory(
            q=np.full(pairs, self.settings.initial_q),
            visits=np.zeros(pairs, np.int64),
            allowed=np.ones(pairs, bool),
            steps=np.zeros(1, np.int64),
            random_state=np.random.SeedSequence(seed).generate_state(1, np.uint64) | np.uint64(1),
            relabelled=np.zeros((len(self.images.maps) + 1, 2)),
        )


def _table_of(env: gymnasium.Env[Any, Any], grid: Grid | None) -> tuple[States, States]:
    if not isinstance(env, gymnasium.Env):
        raise ValueError(f"expected one environment, such as gymnasium.make(id), not {env!r}")
    observations, actions = Spaces.of(env)
    if not isinstance(actions, Discrete):
        raise ValueError(
            f"a table needs Discrete actions, not {actions}: wrap the task in "
            "gymnasium.wrappers.DiscretizeAction, or use SAC"
        )
    if grid is None and observations == env.unwrapped.observation_space:
        grid = getattr(env.unwrapped, "tabular_grid", None)
    states = States(observations, grid)
    if states.count * int(actions.n) > MAX_PAIRS:
        raise ValueError(
            f"the table would have more than the limit of {MAX_PAIRS:,} entries: use a coarser "
            "grid, or DQN"
        )
    return states, States(actions, name="action")


def _checked_method(method: Method | None, symmetry: Any) -> Method:
    if method is None:
        dynamics_only = getattr(symmetry, "relabel", None) is not None
        return "none" if symmetry is None else "orbit" if dynamics_only else "copy"
    if method not in get_args(Method):
        raise ValueError(f"method must be one of {', '.join(get_args(Method))}, not {method!r}")
    if method != "none" and symmetry is None:
        raise ValueError(f"method={method} needs a symmetry: pass one, or use method=none")
    if method == "copy" and isinstance(symmetry, Symmetry):
        symmetry.require_symmetric_rewards("method=copy")
    return method


def _finite(reward: Any) -> float:
    if not math.isfinite(reward):
        raise ValueError(f"a reward must be finite, not {reward}")
    return float(reward)
