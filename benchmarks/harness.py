"""What the commands share: places, seeds, options and the clock."""

import argparse
import resource
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from symtorch.experiment.config.loading import load_config
from symtorch.text import suggest

ROOT = Path(__file__).parents[1]
RESULTS = Path("runs", "benchmarks")
# The reported seeds start here. Tune on others.
FIRST_SEED = 4000
TURN_SECONDS, RACE_SECONDS = 5e-3, 3.0


def add_names(parser: argparse.ArgumentParser, named: Iterable[str]) -> None:
    parser.add_argument("names", nargs="*", help=f"of {', '.join(named)}; by default all")


def chosen[T](named: Mapping[str, T], names: Sequence[str]) -> dict[str, T]:
    """The entries that have these names; with no name, all of them."""
    for name in names:
        if name not in named:
            raise ValueError(f"unknown name {name!r}; {suggest(name, named)}")
    return {name: named[name] for name in names or named}


def shipped(name: str, *overrides: str) -> Any:
    """A config from configs/."""
    return load_config([str(ROOT / "configs" / f"{name}.yaml"), *overrides])


def one_thread() -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    threadpool_limits(1)


def cpu_clock() -> float:
    """The CPU time of this process, and of those that it has waited for."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def race(
    *calls: Callable[[], object],
    rounds: int = 15,
    pick: Callable[[Sequence[float]], float] = statistics.median,
    seconds: float = RACE_SECONDS,
    clock: Callable[[], float] = cpu_clock,
) -> list[float]:
    """Each call's seconds. They take turns of about 5 ms or more, so noise hits all alike.

    A first turn warms up. The rest are as many as begin within `seconds`, up to `rounds`.
    """
    turns = [[seconds_of(call, clock=clock) for call in calls]]
    began = clock()
    while len(turns) == 1 or (len(turns) <= rounds and clock() - began < seconds):
        repeats = max(1, round(TURN_SECONDS / turns[-1][0]))
        turns.append([seconds_of(call, repeats, clock) for call in calls])
    return [pick(times) for times in zip(*turns[1:], strict=True)]


def seconds_of(
    call: Callable[[], object], repeats: int = 1, clock: Callable[[], float] = cpu_clock
) -> float:
    start = clock()
    for _ in range(repeats):
        call()
    return (clock() - start) / repeats


def cost_beside(ours: Callable[[], object], plain: Callable[[], object]) -> str:
    """Our time over the plain call's, and in brackets the plain call's own."""
    own, theirs = race(ours, plain)
    return f"{own / theirs:.2f} ({1e6 * theirs:,.0f} µs)"
