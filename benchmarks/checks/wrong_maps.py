"""Verdicts on hundreds of wrong maps, in tasks with sparse rewards, goals, masks and noise."""

import argparse
import time
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from benchmarks.checks.hard_tasks import HELD_OUT, TUNING
from benchmarks.checks.tasks import elements, tally
from benchmarks.harness import chosen
from symtorch.diagnose.data.play import Budget, Player
from symtorch.diagnose.probe import Probe
from symtorch.diagnose.verification import budget_for
from symtorch.experiment.reports.output import print_table
from symtorch.symmetry import FiniteSymmetry, SymmetryError, load_symmetry
from symtorch.symmetry.finite import JointMap
from symtorch.symmetry.maps import SignedPermutation, check_stays_inside, identity
from symtorch.symmetry.spaces import is_categorical, leaves

TASKS = {each.__name__: each for each in TUNING + HELD_OUT}


def spoil(right: SignedPermutation, leaf: Any, rng: np.random.Generator) -> SignedPermutation:
    """One leaf's map forgotten, or with one entry or pair forgotten, negated or misplaced."""
    source, sign = right.source.copy(), right.sign.copy()
    # A MultiDiscrete is spoilt within one component, so that its values stay values.
    span = int(leaf.nvec[0]) if hasattr(leaf, "nvec") else len(source)
    entry = rng.integers(len(source))
    pair = np.array([entry, entry // span * span + rng.integers(span)])
    match rng.choice(["leaf", "entry", "sign", "index"], p=[0.1, 0.3, 0.3, 0.3]):
        case "leaf":
            return identity(len(source))
        case "entry" if span == len(source):
            pair = np.array([entry, np.flatnonzero(source == entry)[0]])
            source[pair], sign[entry] = source[pair[::-1]], 1
        case "sign" if not is_categorical(leaf):
            sign[entry] *= -1
        case _:
            source[pair], sign[pair] = source[pair[::-1]], sign[pair[::-1]]
    wrong = SignedPermutation(source, sign, right.offset)
    if not is_categorical(leaf):
        check_stays_inside(wrong, leaf, "the leaf")
    return wrong


def wrong_maps(env: Any, true: FiniteSymmetry, seed: int) -> Iterator[FiniteSymmetry]:
    """Distinct maps, one slip away from a generator, that differ in play from every true one."""
    player = Player(env, seed, Budget(5000))
    played = player.sample(player.play(1))
    right = [played.mapped(true, element) for element in range(true.order)]

    def is_right(wrong: FiniteSymmetry) -> bool:
        """Exchanging two pixels that are never lit, say, is no fault."""
        image = played.mapped(wrong, 1)
        return any(
            np.array_equal(image.cause, each.cause) and np.array_equal(image.effect, each.effect)
            for each in right
        )

    rng, seen = np.random.default_rng(seed), []
    spaces = [*leaves(true.observation_space).values(), *leaves(true.action_space).values()]
    for _ in range(2000):
        obs, action = true.generators[rng.integers(len(true.generators))]
        maps = [*obs, *action]
        sizes = np.array([len(each.offset) for each in maps]) ** 0.5
        leaf = rng.choice(len(maps), p=sizes / sizes.sum())
        try:
            maps[leaf] = spoil(maps[leaf], spaces[leaf], rng)
            wrong = FiniteSymmetry(true, [JointMap(maps[: len(obs)], maps[len(obs) :])])
        except SymmetryError:
            continue
        if wrong.order > 1 and elements(wrong) not in seen and not is_right(wrong):
            seen.append(elements(wrong))
            yield wrong


def verdicts(env: Any, maps: list[FiniteSymmetry], seed: int, exact: bool) -> Iterator[tuple]:
    """What `verify` reports of each map, and its time. Its play is the same for all."""
    start = time.process_time()
    probe = Probe(env, seed, budget_for(), exact)
    playing = time.process_time() - start
    for each in maps:
        start = time.process_time()
        yield probe.check(each), playing + time.process_time() - start


def measure(task: Any, seed: int, count: int, exact: bool) -> dict[str, Any]:
    true = load_symmetry({"generators": task.GROUP}, task())
    wrong = list(islice(wrong_maps(task(), true, seed), count))
    (report, longest), *others = verdicts(task(), [true, *wrong], seed, exact)
    first = FiniteSymmetry(true, true.generators[:1])
    for flaw in task.LOPSIDED:
        others += verdicts(task(**flaw), [first], seed, exact)
    return {
        "task": task.__name__,
        "method": report.method,
        "true map": report.verdict,
        "wrong maps": Counter(each.verdict for each, _ in others),
        "most seconds": round(max(longest, *(seconds for _, seconds in others)), 1),
    }


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tasks", nargs="*", help=f"of {', '.join(TASKS)}; by default the last ten")
    parser.add_argument("--tuning", action="store_true", help="the tasks that were tuned on")
    parser.add_argument("--seed", type=int, default=2000)
    parser.add_argument("--maps", type=int, default=36, help="the most slips of each task's map")
    parser.add_argument("--black-box", action="store_true", help="never set the simulator's state")


def run(arguments: argparse.Namespace) -> None:
    usual = [each.__name__ for each in (TUNING if arguments.tuning else HELD_OUT)]
    tasks = chosen(TASKS, arguments.tasks or usual).values()
    rows = [
        measure(task, arguments.seed, arguments.maps, not arguments.black_box) for task in tasks
    ]
    total = sum((row["wrong maps"] for row in rows), Counter())
    print_table(tally(total), [row | {"wrong maps": tally(row["wrong maps"])} for row in rows])
