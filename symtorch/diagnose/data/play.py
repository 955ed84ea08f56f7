"""Random play that obeys a task's masks, within a budget of steps and seconds."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from itertools import cycle
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from symtorch.diagnose.data.columns import Columns
from symtorch.diagnose.data.sample import Sample
from symtorch.diagnose.data.transitions import Step, mask_size, stack_steps
from symtorch.environments import check_observation, layers
from symtorch.masks import legal_actions
from symtorch.symmetry.spaces import Spaces, SymmetryError, categories, slot_offsets

Progress = Callable[[float], None]

MAX_EPISODE = 1000
# The chance of repeating the last action, in each episode in turn. Independent actions cancel out,
# and stay near the start; held ones reach distant rewards.
PERSISTENCE = (0.0, 0.8, 0.6, 0.75)
REDRAWS = 4


class EnvironmentCrash(RuntimeError):
    """The environment raised an error during a check; that error is the `__cause__`."""


def guarded(method: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """Call a method of the environment, so that its errors cannot be taken for a verdict."""
    try:
        return method(*arguments, **keywords)
    except Exception as error:
        raise EnvironmentCrash(
            f"the environment crashed in {method.__name__}: {type(error).__name__}: {error}"
        ) from error


class Budget:
    """The steps and seconds that a check may take, and the steps that it has taken."""

    def __init__(
        self, steps: int, seconds: float = math.inf, progress: Progress | None = None
    ) -> None:
        self.steps, self.seconds, self.taken = steps, seconds, 0
        self._progress, self._start = progress, (time.thread_time(), time.perf_counter())

    def count_step(self) -> None:
        self.taken += 1
        if self._progress is not None and self.taken % 250 == 0:
            self._progress(self.taken)

    @property
    def spent(self) -> float:
        """The share that is gone, of the steps or of the seconds."""
        return max(self.taken / self.steps, self._elapsed() / self.seconds)

    @property
    def steps_left(self) -> int:
        """How many more steps fit, at the pace so far."""
        pace = self.taken / max(self._elapsed(), 1e-9)
        return int(max(0, min(self.steps - self.taken, pace * self.seconds - self.taken)))

    def _elapsed(self) -> float:
        """CPU time keeps a result the same on a busy machine; the clock bounds a remote task."""
        return max(time.thread_time() - self._start[0], (time.perf_counter() - self._start[1]) / 4)


class Player:
    """Steps an environment with a policy that every symmetry leaves as it is.

    Attributes:
        obs, mask: What the environment shows now; the mask is None if it gives none.
        over: Whether it needs a reset.
        masked: Whether it has ever given a mask.
        generators: The sources of noise that it and its wrappers held after the last reset.
    """

    def __init__(self, env: Any, seed: int, budget: Budget) -> None:
        self.env, self.spaces, self.budget = env, Spaces.of(env), budget
        self.obs: Any = None
        self.mask: np.ndarray | None = None
        self.over, self.masked = True, False
        self._mask_size, self._columns = mask_size(self.spaces[1]), Columns(self.spaces[0])
        self._actions, self._persistence = deepcopy(self.spaces.action_space), cycle(PERSISTENCE)
        self.generators: list[np.random.BitGenerator] = []
        self._dead_ends: set[int] = set()
        self.reseed(seed)

    def reseed(self, seed: int) -> None:
        """Make what follows, from the next reset on, depend on this seed alone."""
        self._seed: int | None = seed
        # With one seed for both, the actions would repeat the environment's own random numbers.
        self._rng = np.random.default_rng([seed, 1])
        self._actions.seed(int(self._rng.integers(2**31)))
        self.over = True

    def reset(self, seed: int | None = None) -> None:
        if seed is None:
            seed, self._seed = self._seed, None
        self.show(*guarded(self.env.reset, seed=seed))
        if not self.budget.taken:
            check_observation(self.spaces.observation_space, self.obs)
        held = (each for layer in layers(self.env) for each in vars(layer).values())
        self.generators = [x.bit_generator for x in held if isinstance(x, np.random.Generator)]
        if self.over:
            raise SymmetryError(
                "the action mask allows nothing at the start of an episode: it must be true for "
                "each legal action"
            )

    def show(self, obs: Any, info: Any) -> None:
        """Take note of the state that the environment is now in."""
        self.obs, self.mask = _copy(obs), legal_actions(obs, info) if self._mask_size else None
        self.over = False
        if self.mask is not None:
            if self.mask.size != self._mask_size:
                raise SymmetryError(
                    f"the action mask has {self.mask.size} entries, and {self.spaces[1]} needs "
                    f"{self._mask_size}"
                )
            self.mask, self.masked = self.mask.ravel(), True
            self.over = not all(part.any() for part in self._mask_parts())

    def allows(self, action: Any) -> bool:
        return self.mask is None or self.mask[np.ravel(action) + slot_offsets(self.spaces[1])].all()

    def step(self, action: Any) -> Step:
        obs, mask = self.obs, self.mask
        next_obs, reward, terminated, truncated, info = guarded(self.env.step, _copy(action))
        self.budget.count_step()
        self.show(next_obs, info)
        self.over |= bool(terminated or truncated)
        return Step(obs, action, float(reward), self.obs, bool(terminated), mask, self.mask)

    def wander(self, length: int, before_step: Callable[[], None] | None = None) -> Iterator[Step]:
        """Up to so many random steps from the present state, until the episode is over."""
        persistence, action = next(self._persistence), None
        for _ in range(length):
            if self.over:
                return
            if before_step is not None:
                before_step()
            if action is None or self._rng.random() >= persistence or not self.allows(action):
                action = self._draw()
            if persistence and isinstance(self._actions, Discrete):
                step = self._step_past_dead_ends(action)
            else:
                step = self.step(action)
            action = step.action
            yield step

    def play(
        self,
        until: float,
        length: int = MAX_EPISODE,
        before_step: Callable[[], None] | None = None,
        at_least: int = 0,
    ) -> list[Step]:
        """Play new episodes of at most `length`, until this share of the budget is spent."""
        steps: list[Step] = []
        while self.budget.spent < until or len(steps) < at_least:
            self.reset()
            for step in self.wander(length, before_step):
                steps.append(step)
                if self.budget.spent >= until and len(steps) >= at_least:
                    break
        return steps

    def sample(self, steps: Sequence[Step], like: Sample | None = None) -> Sample:
        masked = self.masked if like is None else like.masked
        return Sample(self.spaces, stack_steps(self.spaces, steps, masked), like)

    def _step_past_dead_ends(self, action: Any) -> Step:
        """Mostly avoid what, in this state, paid nothing and either stayed put or ended play."""
        state = self._columns.encode(self.obs).tobytes()
        for _ in range(REDRAWS):
            if hash((state, int(action))) in self._dead_ends:
                action = self._draw()
        step = self.step(action)
        stuck = step.terminated or self._columns.encode(self.obs).tobytes() == state
        # Avoiding a penalty once it has been met would hide how often it comes.
        if stuck and step.reward == 0:
            self._dead_ends.add(hash((state, int(action))))
        return step

    def _draw(self) -> Any:
        if self.mask is None:
            return self._actions.sample()
        legal = [np.flatnonzero(part) for part in self._mask_parts()]
        chosen = categories(self._actions)[0] + [at[self._rng.integers(len(at))] for at in legal]
        return chosen.astype(self._actions.dtype).reshape(self._actions.shape or ())[()]

    def _mask_parts(self) -> list[np.ndarray]:
        """The mask of each component of the action."""
        assert self.mask is not None
        if isinstance(self._actions, Discrete):
            return [self.mask]
        return np.split(self.mask, categories(self._actions)[1].cumsum()[:-1])


def _copy(value: Any) -> Any:
    """An environment may reuse its arrays, or change those that it is given."""
    if isinstance(value, dict):
        return {key: _copy(part) for key, part in value.items()}
    if isinstance(value, np.ndarray):
        return value.copy()
    return value if isinstance(value, int | np.generic) else deepcopy(value)
