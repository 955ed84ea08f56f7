"""Successive halving: many candidates on few seeds, and then the best of them on more."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

Candidate = dict[str, Any]


def successive_halving(
    candidates: Sequence[Candidate],
    finalists: Sequence[Candidate],
    trial: Callable[[Candidate, int], Any],
    rank: Callable[[list[Any]], Any],
    seeds_by_round: Sequence[int],
    one_in: int,
) -> Iterator[list[tuple[Any, Candidate]]]:
    """Each round's ranks and candidates, the lowest rank first; `finalists` join the last round.

    Args:
        trial: What a candidate gives on its n-th seed.
        rank: Sums up a candidate's trials so far.
        one_in: One in so many goes on to the next round.
    """
    everyone, field = [*candidates, *finalists], list(range(len(candidates)))
    outcome = cache(lambda index, seed: trial(everyone[index], seed))
    for seeds in seeds_by_round:
        if seeds == seeds_by_round[-1]:
            field += range(len(candidates), len(everyone))
        ranked = sorted((rank([outcome(x, seed) for seed in range(seeds)]), x) for x in field)
        yield [(standing, everyone[index]) for standing, index in ranked]
        field = [index for _, index in ranked[: max(2, len(ranked) // one_in)]]
