"""A simulator's state as one vector that can be read and written."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np
from gymnasium import ObservationWrapper

from symtorch.diagnose.data.columns import Columns, cast
from symtorch.diagnose.data.play import Player
from symtorch.diagnose.state.physics import FloatingBase, Physics
from symtorch.environments import layers
from symtorch.symmetry.catalogue.wrappers import TRANSPARENT, wrapper_name

HOOK = "set_observation"
SPARE_ENTRIES = 512


class StateAccess(Protocol):
    """What the checks need of a state.

    Attributes:
        promised: Whether the task itself vouches that this is the whole of its state.
        floating_bases: The free bodies in the vector.
    """

    promised: bool
    floating_bases: list[FloatingBase]

    def read(self) -> np.ndarray: ...

    def write(self, state: np.ndarray, shown: np.ndarray) -> Any:
        """Set the state, of which the observation shows the entries `shown`; return any `info`."""

    def release(self) -> None:
        """Undo whatever a reset would not."""


@contextmanager
def state_access(player: Player) -> Iterator[StateAccess]:
    """The task's hook if it has one, or else its attributes. It can be read inside this block."""
    stack = layers(player.env)
    depth = next((i for i, layer in enumerate(stack) if hasattr(layer, HOOK)), None)
    if depth is None:
        yield attributes_of(player)
        return
    hook = Hook(stack[depth], player)
    if depth == 0:
        yield hook
        return
    # The wrappers may change the observation, and the hook takes it as it was before them.
    stack[depth - 1].env = _Overheard(stack[depth], hook)
    try:
        yield hook
    finally:
        stack[depth - 1].env = stack[depth]


def attributes_of(player: Player) -> Attributes:
    player.reset()  # Some attributes are first set there.
    return Attributes(layers(player.env), 2 * len(Columns(player.spaces[0])) + SPARE_ENTRIES)


class Hook:
    """A task's own `set_observation`, for which the state is what that task observes."""

    promised = True

    def __init__(self, owner: Any, player: Player) -> None:
        self.floating_bases: list[FloatingBase] = []
        self._owner, self._player, self._columns = owner, player, Columns(owner.observation_space)
        self._heard: np.ndarray | None = None

    def overhear(self, obs: Any) -> Any:
        self._heard = self._columns.encode(obs)
        return obs

    def read(self) -> np.ndarray:
        return self._columns.encode(self._player.obs) if self._heard is None else self._heard

    def write(self, state: np.ndarray, shown: np.ndarray) -> Any:
        if self._heard is not None:
            self._heard = state
        return self._owner.set_observation(self._columns.decode(state))

    def release(self) -> None:
        pass


class _Overheard(ObservationWrapper):
    """Gymnasium's `TransformObservation` would deep-copy the hook, and the whole task with it."""

    def __init__(self, env: Any, hook: Hook) -> None:
        super().__init__(env)
        self._hook = hook

    def observation(self, observation: Any) -> Any:
        return self._hook.overhear(observation)


class Attributes:
    """MuJoCo's state, and the numbers that a task and its wrappers hold.

    Only attributes that the observation shows are written. They are replaced, never changed in
    place, as one may be the very array that holds a constant.
    """

    promised = False

    def __init__(self, stack: list[Any], limit: int) -> None:
        self.physics = physics = Physics.inside(stack[-1])
        self._physical_size = end = physics.size if physics else 0
        self.floating_bases = physics.floating_bases if physics else []
        held = [
            (owner, name, numbers.size)
            for owner in _owners(stack)
            for name, value in vars(owner).items()
            if (numbers := _numbers(value)) is not None
        ]
        self._places = []
        for owner, name, size in sorted(held, key=lambda each: each[2]):
            if end + size <= self._physical_size + limit:
                self._places.append((owner, name, slice(end, end := end + size)))
        self._size = end
        self._replaced: dict[int, Any] = {}

    def read(self) -> np.ndarray:
        state = np.full(self._size, np.nan)
        if self.physics is not None:
            state[: self._physical_size] = self.physics.read()
        for owner, name, at in self._places:
            numbers = _numbers(vars(owner).get(name))
            if numbers is not None and numbers.size == at.stop - at.start:
                state[at] = numbers.ravel()
        return state

    def write(self, state: np.ndarray, shown: np.ndarray) -> None:
        if self.physics is not None:
            self.physics.write(state[: self._physical_size])
        for index, (owner, name, at) in enumerate(self._places):
            if shown[at].any():
                self._replaced.setdefault(index, old := vars(owner)[name])
                vars(owner)[name] = _like(old, state[at])

    def release(self) -> None:
        while self._replaced:
            index, old = self._replaced.popitem()
            owner, name, _ = self._places[index]
            vars(owner)[name] = old


def _owners(stack: list[Any]) -> list[Any]:
    """The layers that may hold state, and the parts of the bare task from its own package."""
    package = type(stack[-1]).__module__.partition(".")[0]
    parts = [
        part
        for part in vars(stack[-1]).values()
        if type(part).__module__.partition(".")[0] == package != "gymnasium"
        and hasattr(part, "__dict__")
    ]
    return [layer for layer in stack if wrapper_name(layer) not in TRANSPARENT] + parts


def _numbers(value: Any) -> np.ndarray | None:
    """A number, an array or a short flat sequence of numbers, as an array."""
    if type(value) in (list, tuple):
        flat = len(value) <= SPARE_ENTRIES and all(map(np.isscalar, value))
        value = np.array(value) if flat else None
    elif isinstance(value, int | float | np.generic):
        value = np.array(value)
    numeric = isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.size
    return value if numeric else None


def _like(old: Any, numbers: np.ndarray) -> Any:
    """These numbers in the type of `old`, unless that would cut a fraction off a plain number."""
    if isinstance(old, np.ndarray):
        return cast(numbers, old.dtype, old.shape)
    if isinstance(old, list | tuple):
        return type(old)(map(_like, old, numbers, strict=True))
    number = numbers.item()
    if isinstance(old, float | np.floating):
        return type(old)(number)
    return type(old)(round(number)) if abs(number - round(number)) < 1e-4 else number
