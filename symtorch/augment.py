"""Modules that turn a batch of transitions into symmetric ones."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor, nn
from torch.compiler import is_compiling

from symtorch.batches import (
    Key,
    describe,
    first_array,
    lookup,
    map_arrays,
    named_parts,
    repeat,
    replace,
)
from symtorch.episodes import episodes_of, holds_episodes, is_episode
from symtorch.field_names import USUAL_NAMES
from symtorch.fields import FieldNames, Fields, Keys
from symtorch.symmetry.base import Element, Symmetry, align
from symtorch.symmetry.representation import Representation
from symtorch.symmetry.spaces import SymmetryError, to_tensor

MAX_PLANS = 64


class _Plan(NamedTuple):
    """How to map every batch with the same keys, shapes and dtypes.

    Attributes:
        shape: The batch shape of the observations.
        keys: The keys of each role.
        tables: Sets of alike fields that a finite group's tables map directly.
        rules: Each other field, with its map and the observations that the map may depend on.
        arrays: The fields with a role that are NumPy arrays. Stored replay buffers lack this one.
    """

    shape: tuple[int, ...]
    keys: Keys
    tables: list[tuple[Representation, list[Key]]]
    rules: list[tuple[Key, Callable[..., Any], list[Key]]]
    arrays: Sequence[Key] = ()


class _Augment(nn.Module):
    def __init__(self, symmetry: Symmetry, fields: FieldNames | None, row_dim: int) -> None:
        super().__init__()
        if row_dim < 0:
            raise SymmetryError(f"row_dim counts batch dimensions from 0, so it is not {row_dim}")
        self.symmetry, self.fields, self.row_dim = symmetry, Fields(symmetry, fields), row_dim
        self._plans: dict[Any, _Plan] = {}

    def _plan_for(self, batch: Any) -> _Plan | None:
        """None for episodes, which have no rows."""
        if (data := named_parts(batch)) is None:
            if holds_episodes(batch):
                return None
            raise SymmetryError(
                "a batch is a dict, named tuple or TensorDict, or episodes in Minari's layout, "
                f"not {type(batch).__name__}"
            )
        if is_compiling():
            return self._plan(data, self.row_dim)
        if (plan := self._plans.get(description := describe(data))) is None:
            if is_episode(data):
                return None
            if len(self._plans) == MAX_PLANS:
                self._plans.clear()
            plan = self._plans[description] = self._plan(data, self.row_dim)
        return plan

    def _plan(self, data: Any, row_dim: int | None) -> _Plan:
        symmetry, (keys, shape) = self.symmetry, self.fields.find(data, row_dim)
        moving = [key for role, each in keys.items() if role != "unchanged" for key in each]
        arrays = [key for key in moving if isinstance(first_array(lookup(data, key)), np.ndarray)]
        plan = _Plan(shape, keys, [], [], arrays)
        obs, state, next_state = keys["obs"] + keys["next_obs"], keys["obs"], keys["next_obs"]
        rules: list[tuple[list[Key], Callable[..., Any], list[Key]]] = [
            (keys["action_indexed"], symmetry.map_action_indexed, state),
            (keys["next_action_indexed"], symmetry.map_action_indexed, next_state),
        ]
        if (tables := symmetry.finite_part) is symmetry:
            actions = keys["action"] + keys["next_action"]
            plan.tables.extend((tables.obs, each) for each in _alike(data, obs))
            plan.tables.extend((tables.action, each) for each in _alike(data, actions))
        else:
            rules += [
                (obs, symmetry.map_obs, []),
                (keys["action"], symmetry.map_action, state),
                (keys["next_action"], symmetry.map_action, next_state),
                (keys["reward"], symmetry.map_reward, []),
            ]
        plan.rules.extend((key, rule, seen[:1]) for each, rule, seen in rules for key in each)
        return plan

    def _map_episode(self, episode: Any, element: Element) -> Any:
        plan = self._plan(named_parts(episode), row_dim=None)
        return self._map(episode, plan, torch.as_tensor(element))

    def _map(self, batch: Any, plan: _Plan, element: Tensor) -> Any:
        batch = _convert(batch, plan, to_tensor)
        data = named_parts(batch)
        changes: dict[Key, Any] = {}
        for table, keys in plan.tables:
            images = table.together(element, [lookup(data, key) for key in keys])
            changes.update(zip(keys, images, strict=True))
        return _convert(self._finish(element, batch, plan, changes), plan, Tensor.numpy)

    def _finish(self, element: Tensor, batch: Any, plan: _Plan, changes: dict[Key, Any]) -> Any:
        """Apply the plan's rules to `batch`, and return it with those and the given changes."""
        for key, rule, seen in plan.rules:
            value, *obs = [lookup(named_parts(batch), each) for each in (key, *seen)]
            changes[key] = rule(element, value, *[_acted_in(x, value, plan) for x in obs])
        batch = replace(batch, changes)
        if self.symmetry.relabel is None:
            return batch
        return replace(batch, _relabelled(self.symmetry, element, named_parts(batch), plan.keys))


def _convert(batch: Any, plan: _Plan, convert: Callable[[Any], Any]) -> Any:
    if not plan.arrays:
        return batch
    data = named_parts(batch)
    return replace(batch, {key: map_arrays(convert, lookup(data, key)) for key in plan.arrays})


def _acted_in(obs: Any, actions: Any, plan: _Plan) -> Any:
    """The observations without the last of a sequence, if they run one step longer."""
    for dim in range(len(plan.shape)):
        if first_array(actions).shape[dim : dim + 1] == (first_array(obs).shape[dim] - 1,):
            return map_arrays(lambda x: x.narrow(dim, 0, x.shape[dim] - 1), obs)  # noqa: B023
    return obs


def _alike(data: Any, keys: list[Key]) -> list[list[Key]]:
    descriptions = [describe(lookup(data, key)) for key in keys]
    if keys and all(each == descriptions[0] for each in descriptions):
        return [keys]
    return [[key] for key in keys]


def _relabelled(symmetry: Symmetry, element: Tensor, data: Any, keys: Keys) -> dict[Key, Tensor]:
    """The reward and the episode's end, as the user's functions give them for mapped rows."""
    assert symmetry.relabel is not None
    keys = {**keys, "terminated": keys["terminated"] or keys["done"]}
    needed = ("obs", "action", "next_obs", "reward", "terminated")
    if missing := [role for role in needed if not keys[role]]:
        raise SymmetryError(f"relabelling needs fields for {missing}: name them in `fields`")
    old = {
        role: lookup(data, each[0]) for role, each in keys.items() if each and role in USUAL_NAMES
    }
    new = {}
    for role, function in zip(("reward", "terminated"), symmetry.relabel, strict=True):
        label = function(old["obs"], old["action"], old["next_obs"])
        new[role] = label.reshape(old[role].shape).to(old[role].dtype)
        if symmetry.can_list:  # The identity's rows keep the labels that the task gave them.
            identity = symmetry.elements()[0].to(element.device)
            moved = (element != identity).any(-1) if identity.ndim else element != identity
            moved = moved.to(label.device)
            new[role] = new[role].where(align(moved, old[role].ndim), old[role])
    if keys["done"] and keys["done"] != keys["terminated"]:
        cut_short = old.get("truncated", old["done"].bool() & ~old["terminated"].bool())
        new["done"] = new["terminated"].logical_or(cut_short).to(old["done"].dtype)
    return {keys[role][0]: value for role, value in new.items()}


class RandomAugment(_Augment):
    """Map each row of a batch by its own random element; the shapes stay as they are.

    A batch is a dict, a named tuple, a dataclass or a TensorDict of tensors or NumPy arrays
    `(rows, ...)`. It is never changed. Further batch dimensions, such as time, share their row's
    element, as do the steps of an episode in Minari's layout. A field with no role is refused until
    `fields` says what it is, unless it is text or a number such as a weight. The module acts the
    same in training and evaluation mode.

    It keeps each field's dtype and device. On tensors it passes gradients, and compiles to one
    graph under `torch.compile(fullgraph=True)`. A sequence's observations may run one step longer
    than its actions.

    Args:
        symmetry: Any symmetry, finite or not.
        fields: The batch's key, or list of keys, for each role whose key is not a usual one, as in
            `{"obs": "s", "next_obs": ("next", "s"), "unchanged": ["hidden"]}`.
        row_dim: The batch dimension that counts rows: 1 for time-first sequences.
        generator: The source of randomness; by default a new one, seeded from torch's. Its state
            is part of the module's `state_dict`.
    """

    def __init__(
        self,
        symmetry: Symmetry,
        fields: FieldNames | None = None,
        *,
        row_dim: int = 0,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(symmetry, fields, row_dim)
        self.generator = generator or torch.Generator().manual_seed(int(torch.randint(2**62, ())))
        self._no_elements = symmetry.draw((0,), self.generator)
        _DRAWERS[id(self)] = self

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        _DRAWERS[id(self)] = self

    def forward(self, batch: Any, element: Element | None = None) -> Any:
        """Augment `batch`, by the given elements `(rows,)` or else by a new draw.

        An episode comes back as an episode, and several as a list.
        """
        if (plan := self._plan_for(batch)) is None:
            images = [
                self._map_episode(each, self._draw(()) if element is None else element)
                for each in episodes_of(batch)
            ]
            return images[0] if is_episode(batch) else images
        if element is None and is_compiling():
            rows = plan.shape[self.row_dim]
            element = self._no_elements.new_empty(rows, *self._no_elements.shape[1:])
            _draw_into(element, id(self))
        elif element is None:
            element = self._draw((plan.shape[self.row_dim],))
        elif not isinstance(element, Tensor):
            element = torch.tensor(element)
        return self._map(batch, plan, element[(None,) * self.row_dim] if self.row_dim else element)

    def _draw(self, shape: tuple[int, ...]) -> Tensor:
        return self.symmetry.draw(shape, self.generator)

    def get_extra_state(self) -> Tensor:
        return self.generator.get_state()

    def set_extra_state(self, state: Tensor) -> None:
        self.generator.set_state(state.cpu())


_DRAWERS: WeakValueDictionary[int, RandomAugment] = WeakValueDictionary()


@torch.library.custom_op("symtorch::draw_into", mutates_args=["elements"])
def _draw_into(elements: Tensor, module: int) -> None:
    """A compiled graph cannot hold a generator, but it can call this to reach one."""
    elements.copy_(_DRAWERS[module]._draw((len(elements),)))


class OrbitAugment(_Augment):
    """Map a batch by every element: `order` blocks of rows, with the originals first.

    Block `g` holds element `g`'s image of every row. The arguments are those of `RandomAugment`,
    and the group must be small enough to list.
    """

    def __init__(
        self, symmetry: Symmetry, fields: FieldNames | None = None, *, row_dim: int = 0
    ) -> None:
        super().__init__(symmetry, fields, row_dim)
        self.order = symmetry.require_listed("OrbitAugment")
        self._elements = symmetry.elements()

    def forward(self, batch: Any) -> Any:
        """Augment `batch`, from `(rows, ...)` to `(order * rows, ...)`.

        One episode or several become a list, `order` times as long.
        """
        elements, dim = self._elements, self.row_dim
        if (plan := self._plan_for(batch)) is None:
            episodes = list(episodes_of(batch))
            return [self._map_episode(each, element) for element in elements for each in episodes]
        batch, rows = _convert(batch, plan, to_tensor), plan.shape[dim]
        data = named_parts(batch)
        changes = {
            key: table.orbit(lookup(data, key), dim) for table, keys in plan.tables for key in keys
        }
        batch = repeat(batch, self.order, dim, rows, changes)
        if plan.rules or self.symmetry.relabel is not None:
            per_row = elements.repeat_interleave(rows, 0)[(None,) * dim]
            batch = self._finish(per_row, batch, plan, {})
        return _convert(batch, plan, Tensor.numpy)
