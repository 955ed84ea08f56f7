"""Timing short calls against each other."""

import statistics
import time
from collections.abc import Callable


def microseconds(*calls: Callable[[], object], rounds: int = 15) -> list[float]:
    """Each call's median CPU time. They take turns of about 5 ms, so that noise hits all alike."""
    for call in calls:
        _seconds(call, 2)
    repeats = max(1, round(5e-3 / _seconds(calls[0], 3)))
    turns = [[_seconds(call, repeats) for call in calls] for _ in range(rounds)]
    return [1e6 * statistics.median(times) for times in zip(*turns, strict=True)]


def _seconds(call: Callable[[], object], repeats: int) -> float:
    start = time.process_time()
    for _ in range(repeats):
        call()
    return (time.process_time() - start) / repeats
