"""Measuring a saved policy on fresh episodes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from symtorch.rl.collecting.episode import Episode
from symtorch.rl.collecting.evaluation import fresh_seeds, returns_of

ROUND, FEWEST_EPISODES, MOST_EPISODES, MOST_STEPS = 8, 32, 1000, 100_000
STANDARD_ERRORS = 3


def fresh_episodes(
    play: Callable[[list[int]], list[Episode]],
    threshold: float | None,
    seed: int,
    scores_of: Callable[[list[Episode]], Any] = returns_of,
) -> list[Episode]:
    """As many new episodes as it takes to tell their mean score from the threshold, within limits.

    The evaluation that chose the policy was the luckiest of many, so it cannot serve.
    """
    seeds, episodes = fresh_seeds(MOST_EPISODES, seed, 0, 1), list[Episode]()
    while len(episodes) < MOST_EPISODES and sum(each.length for each in episodes) < MOST_STEPS:
        episodes += play(seeds[len(episodes) : len(episodes) + ROUND])
        scores = scores_of(episodes)
        margin = math.inf if threshold is None else abs(scores.mean() - threshold)
        clear = margin * np.sqrt(len(scores)) >= STANDARD_ERRORS * scores.std()
        if clear and len(episodes) >= FEWEST_EPISODES:
            break
    return episodes
