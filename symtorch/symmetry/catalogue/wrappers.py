"""Carrying a symmetry through the wrappers whose effect is known. Any other may break it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from gymnasium import Wrapper
from gymnasium.spaces import Dict, flatdim

from symtorch.symmetry import maps
from symtorch.symmetry.base import Symmetry
from symtorch.symmetry.catalogue.entry import NoKnownSymmetry
from symtorch.symmetry.composed.affine import entry_name
from symtorch.symmetry.composed.group import as_composed
from symtorch.symmetry.finite import JointMap
from symtorch.symmetry.maps import LeafMap, Matrix, SignedPermutation
from symtorch.symmetry.spaces import Spaces, bounds, leaves

# Takes the wrapper, the space inside it, and one generator's maps of that space's leaves.
Carry = Callable[[Any, Any, Sequence[LeafMap]], Sequence[LeafMap]]

# These leave both spaces alone. A function of the reward alone keeps equal rewards equal.
TRANSPARENT = {
    "gymnasium.OrderEnforcing",
    "gymnasium.PassiveEnvChecker",
    "gymnasium.TimeLimit",
    "gymnasium.RecordEpisodeStatistics",
    "gymnasium.RecordVideo",
    "gymnasium.RenderCollection",
    "gymnasium.HumanRendering",
    "gymnasium.DictInfoToList",
    "stable_baselines3.Monitor",
}
_SYMMETRIC = {
    "gymnasium.ClipReward",
    "gymnasium.NormalizeReward",
    "gymnasium.NumpyToTorch",
    "gymnasium.StickyAction",
}
_DROP = "symtorch.DropObservation"
_ADVICE = {
    "gymnasium.NormalizeObservation": "its running mean is not symmetric, so use the symmetric "
    "normaliser of symtorch.nn",
    "minigrid.FullyObsWrapper": "it writes the agent's direction into a cell's value",
}


def wrapper_name(wrapper: Any) -> str:
    """The package and the class, which a subclass or a look-alike does not share."""
    return f"{type(wrapper).__module__.partition('.')[0]}.{type(wrapper).__qualname__}"


def without_transparent_wrappers(env: Any) -> Any:
    """The bare environment, or else the outermost wrapper that may change what it does."""
    while isinstance(env, Wrapper) and wrapper_name(env) in TRANSPARENT:
        env = env.env
    return env


def carry_through(wrapper: Any, inner: Any) -> Symmetry:
    """The symmetry outside `wrapper`, given the declared one inside it."""
    if wrapper_name(wrapper) in TRANSPARENT | _SYMMETRIC:
        return inner
    outer = _carried(wrapper, inner)
    if inner.supergroup is not None:
        with suppress(NoKnownSymmetry):  # The listed part may survive where the whole does not.
            outer.supergroup = _carried(wrapper, inner.supergroup)
    return outer


def _carried(wrapper: Any, inner: Any) -> Symmetry:
    name, outer = wrapper_name(wrapper), Spaces.of(wrapper)
    only_generators = inner.finite_part is inner
    if not only_generators and (name in _ACTION or name == "gymnasium.RescaleObservation"):
        raise _broken(wrapper, "only a finite group is carried through a change of bounds")
    if name in _OBSERVATION and Spaces.of(inner)[0] == _without_text(Spaces.of(wrapper.env)[0]):
        carry = partial(_OBSERVATION[name], wrapper, inner.observation_space)
        spaces = Spaces(_without_text(outer.observation_space), inner.action_space)
        if name == _DROP:
            _require_whole(wrapper, inner)
        if only_generators:
            return inner.carried_to(spaces, lambda each: JointMap(carry(each.obs), each.action))
        return inner.carried_along(spaces, _copies(inner.observation_space, carry))
    if name in _ACTION:
        carry = partial(_ACTION[name], wrapper, inner.action_space)
        spaces = Spaces(inner.observation_space, outer.action_space)
        return inner.carried_to(spaces, lambda each: JointMap(each.obs, carry(each.action)))
    raise _broken(
        wrapper, _ADVICE.get(name, "declare the map yourself, or run `symtorch discover`")
    )


def _require_whole(wrapper: Any, inner: Symmetry) -> None:
    """Entries that the group exchanges or mixes must be dropped together."""
    kept = np.concatenate(_kept(wrapper, inner.observation_space))
    links = as_composed(inner).links[: len(kept)]
    if (parted := ~kept & np.isin(links, links[kept])).any():
        lost = int(parted.argmax())
        partner = np.flatnonzero(kept & (links == links[lost]))[0]
        names = (entry_name(Spaces.of(inner), entry) for entry in (lost, partner))
        raise _broken(wrapper, "it drops {} but keeps {}, which move together".format(*names))


def _kept(wrapper: Any, space: Any) -> list[np.ndarray]:
    """For each leaf, a mask of the entries that `DropObservation` keeps."""
    masks = []
    for name, leaf in leaves(space).items():
        along = wrapper.kept.get(name.partition(".")[2] or None)
        everything = np.ones(flatdim(leaf), bool)
        masks.append(everything if along is None else np.broadcast_to(along, leaf.shape).ravel())
    return masks


def _copies(space: Any, carry: Callable[[Sequence[LeafMap]], Sequence[LeafMap]]) -> np.ndarray:
    """`(frames, entries)`: where a wrapper puts each entry of the flat observation, or -1.

    It is read off a map whose offsets number the entries from 1.
    """
    sizes = [flatdim(leaf) for leaf in leaves(space).values()]
    numbers = np.split(np.arange(1, sum(sizes) + 1), np.cumsum(sizes)[:-1])
    carried = carry([replace(maps.identity(len(each)), offset=each) for each in numbers])
    entry = np.concatenate([each.offset for each in carried]).astype(int) - 1
    places = np.argsort(entry, kind="stable")[np.count_nonzero(entry < 0) :]
    kept = np.unique(entry[places])
    copies = np.full((len(places) // len(kept), sum(sizes)), -1)
    copies[:, kept] = places.reshape(len(kept), -1).T
    return copies


def _broken(wrapper: Any, why: str) -> NoKnownSymmetry:
    return NoKnownSymmetry(f"the wrapper {type(wrapper).__name__} may break the symmetry: {why}")


def _without_text(space: Any) -> Any:
    """MiniGrid's mission is text, which no map acts on; a later wrapper may drop it."""
    if isinstance(space, Dict) and "mission" in space.spaces:
        return Dict([(key, part) for key, part in space.items() if key != "mission"])
    return space


def _same(wrapper: Any, space: Any, parts: Sequence[LeafMap]) -> Sequence[LeafMap]:
    return parts


def _flatten(wrapper: Any, space: Any, parts: Sequence[LeafMap]) -> Sequence[LeafMap]:
    return [maps.concatenate(parts)]


def _stack(wrapper: Any, space: Any, parts: Sequence[LeafMap]) -> Sequence[LeafMap]:
    return _reorder(wrapper, space, [maps.tile(part, wrapper.stack_size) for part in parts])


def _reorder(wrapper: Any, space: Any, parts: Sequence[LeafMap]) -> Sequence[LeafMap]:
    """The maps of the keys that the wrapper keeps, in its order."""
    if not isinstance(space, Dict) and len(parts) > 1:
        raise _broken(wrapper, "it rearranges a Tuple")
    by_name = dict(zip(leaves(space), parts, strict=True))
    return [by_name[name] for name in leaves(_without_text(Spaces.of(wrapper)[0]))]


def _image(wrapper: Any, space: Any, parts: Sequence[LeafMap]) -> Sequence[LeafMap]:
    return [parts[list(leaves(space)).index("obs.image")]]


def _drop(wrapper: Any, space: Any, parts: Sequence[LeafMap]) -> Sequence[LeafMap]:
    return [
        Matrix(x.matrix[kept][:, kept], x.offset[kept])
        if isinstance(x, Matrix)
        else SignedPermutation((kept.cumsum() - 1)[x.source[kept]], x.sign[kept], x.offset[kept])
        for x, kept in zip(parts, _kept(wrapper, space), strict=True)
    ]


def _cast(wrapper: Any, space: Any, parts: Sequence[LeafMap]) -> Sequence[LeafMap]:
    dtype = Spaces.of(wrapper).observation_space.dtype
    if len(parts[0].offset) != np.prod(space.shape) or not np.issubdtype(dtype, np.floating):
        raise _broken(wrapper, "only a cast of a Box to floating point is known to keep it")
    return parts


def _append_time(wrapper: Any, space: Any, parts: Sequence[LeafMap]) -> Sequence[LeafMap]:
    if not wrapper.flatten or isinstance(space, Dict):
        raise _broken(wrapper, "only a Box with flatten=True is known to keep it")
    return [maps.concatenate([*parts, maps.identity(1)])]


def _rescale(role: int) -> Carry:
    def carry(wrapper: Any, space: Any, parts: Sequence[LeafMap]) -> Sequence[LeafMap]:
        (part,), (low, high) = parts, bounds(space)
        new_low, new_high = bounds(Spaces.of(wrapper)[role])
        if not isinstance(part, SignedPermutation):
            raise _broken(wrapper, "it rescales entries that a matrix mixes")
        if not np.isfinite([low, high]).all():
            raise _broken(wrapper, "it rescales a space that has no bounds")
        gain = (new_high - new_low) / (high - low)
        if not np.allclose(gain, gain[part.source]):
            raise _broken(wrapper, "it stretches entries that trade places unequally")
        shift = new_low - gain * low
        offset = gain * part.offset + shift - part.sign * shift[part.source]
        return [SignedPermutation(part.source, part.sign, offset.round(9))]

    return carry


_OBSERVATION: dict[str, Carry] = {
    "gymnasium.DtypeObservation": _cast,
    "gymnasium.FilterObservation": _reorder,
    "gymnasium.FlattenObservation": _flatten,
    "gymnasium.FrameStackObservation": _stack,
    "gymnasium.RescaleObservation": _rescale(0),
    "gymnasium.ReshapeObservation": _same,
    "gymnasium.TimeAwareObservation": _append_time,
    "minigrid.ImgObsWrapper": _image,
    _DROP: _drop,
}
_ACTION: dict[str, Carry] = {"gymnasium.ClipAction": _same, "gymnasium.RescaleAction": _rescale(1)}
