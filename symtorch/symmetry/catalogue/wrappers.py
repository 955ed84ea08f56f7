"""Carrying a symmetry through the wrappers whose effect is known. Any other may break it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import Wrapper
from gymnasium.spaces import Dict

from symtorch.symmetry import maps
from symtorch.symmetry.catalogue.entry import NoKnownSymmetry
from symtorch.symmetry.finite import FiniteSymmetry, JointMap
from symtorch.symmetry.maps import LeafMap, SignedPermutation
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


def carry_through(wrapper: Any, inner: FiniteSymmetry) -> FiniteSymmetry:
    """The symmetry outside `wrapper`, given the one inside it."""
    name, outer = wrapper_name(wrapper), Spaces.of(wrapper)
    if name in TRANSPARENT or name in _SYMMETRIC:
        return inner
    if name in _OBSERVATION and Spaces.of(inner)[0] == _without_text(Spaces.of(wrapper.env)[0]):
        carry, space = _OBSERVATION[name], inner.observation_space
        return inner.carried_to(
            Spaces(_without_text(outer.observation_space), inner.action_space),
            lambda each: JointMap(carry(wrapper, space, each.obs), each.action),
        )
    if name in _ACTION:
        carry, space = _ACTION[name], inner.action_space
        return inner.carried_to(
            Spaces(inner.observation_space, outer.action_space),
            lambda each: JointMap(each.obs, carry(wrapper, space, each.action)),
        )
    raise _broken(
        wrapper, _ADVICE.get(name, "declare the map yourself, or run `symtorch discover`")
    )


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
        if not isinstance(part, SignedPermutation) or not np.isfinite([low, high]).all():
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
}
_ACTION: dict[str, Carry] = {"gymnasium.ClipAction": _same, "gymnasium.RescaleAction": _rescale(1)}
