"""Finding the generators of a finite group."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from symtorch.diagnose.data.sample import Sample
from symtorch.diagnose.discovery.candidates import candidates
from symtorch.diagnose.discovery.search import Search
from symtorch.diagnose.discovery.variables import pinnings, too_large
from symtorch.symmetry import FiniteSymmetry
from symtorch.symmetry.finite import JointMap

MAX_TRIED = 48


def find_generators(search: Search, sets: list[np.ndarray]) -> None:
    """Add the maps that hold, other than those that reorder the rows of `sets`."""
    for name in too_large(search.real.spaces):
        search.warn(f"{name} is past the limit of size for maps of single entries: none was tried.")
    rounds = [(search.real, pinned) for pinned in pinnings(search.real.spaces)]
    tried: list[dict[str, Any]] = []
    for real, pinned in [*rounds, (_spread_out(search), rounds[-1][1])]:
        _consider(search, candidates(real, pinned, sets), tried)


def _spread_out(search: Search) -> Sample:
    """Steps that show less of a lopsided start: those explored, or the later ones of episodes."""
    if (simulator := search.probe.simulator) is not None:
        return simulator.stage.sample
    episode = search.real.episode
    age = np.arange(len(episode)) - np.searchsorted(episode, episode)
    return search.real.part(np.flatnonzero(age >= np.bincount(episode)[episode] // 2))


def _consider(search: Search, generators: Iterable[dict[str, Any]], tried: list[Any]) -> None:
    limit, hopeful = len(tried) + MAX_TRIED, False
    search.start_afresh()
    for generator in generators:
        if generator in tried:
            continue
        single: Any = search.load({"generators": [generator]})
        known: Any = search.group.finite_part
        if single is None or set(single.marks()) <= set(known.marks()):
            continue
        if _changes_nothing(single, search.real):
            continue
        if len(tried) == limit or search.is_stuck:
            # The likeliest come first, so a long run of plain failures leaves nothing worth trying.
            if hopeful or search.is_stuck:
                search.warn(
                    "The search stopped at its limit of maps, and left others untried. If you "
                    "expect another, declare it and run verify."
                )
            return
        tried.append(generator)
        if search.plausible(single, closely=True):
            hopeful = len(tried) > limit - MAX_TRIED / 2
            declaration = search.with_part("generators", generator)
            # A flip of the rows is one of their reorderings.
            if (whole := search.load(declaration)) is None or whole.order != search.group.order:
                search.admit(single, declaration)


def _changes_nothing(single: FiniteSymmetry, real: Sample) -> bool:
    """A map that only exchanges copies of one number holds, and says nothing."""
    some = real.part(slice(None, None, len(real) // 1024 + 1))
    return np.allclose(some.mapped(single, 1).cause, some.cause, rtol=1e-5, atol=1e-7)


def prune_generators(search: Search, turns: list[JointMap]) -> None:
    """Drop each generator that follows from the others and from the rotations' quarter turns."""
    spaces = search.real.spaces

    def order(generators: list[dict[str, Any]]) -> int:
        declared: Any = search.load({"generators": generators})
        return FiniteSymmetry(spaces, [*declared.generators, *turns]).order

    generators = sorted(search.declaration["generators"], key=lambda each: len(str(each)))
    whole = order(generators)
    for generator in generators[::-1]:
        others = [each for each in generators if each is not generator]
        generators = others if order(others) == whole else generators
    search.declaration["generators"] = generators
