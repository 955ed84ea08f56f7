"""Verdicts on hundreds of wrong maps, in tasks with sparse rewards, goals, masks and noise.

python benchmarks/diagnose_wrong_maps.py [--tuning] [--seed 1000] [--maps 14] [TASK ...]
"""

import argparse
import time
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from diagnose_hard_tasks import HELD_OUT, TUNING
from diagnose_tasks import elements, tally

from symtorch.diagnose.probe import Probe
from symtorch.diagnose.verification import budget_for
from symtorch.experiment.reports.output import print_table
from symtorch.symmetry import FiniteSymmetry, SymmetryError, load_symmetry
from symtorch.symmetry.finite import JointMap
from symtorch.symmetry.maps import SignedPermutation, check_stays_inside, identity
from symtorch.symmetry.spaces import is_categorical, leaves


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


def wrong_maps(true: FiniteSymmetry, seed: int) -> Iterator[FiniteSymmetry]:
    """Distinct maps that are one slip away from a generator, and are not in the true group."""
    rng, seen = np.random.default_rng(seed), [elements(true)]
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
        if not elements(wrong) <= seen[0] and elements(wrong) not in seen:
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
    wrong = list(islice(wrong_maps(true, seed), count))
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*")
    parser.add_argument("--tuning", action="store_true", help="the tasks that were tuned on")
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--maps", type=int, default=16, help="the most slips of each task's map")
    arguments = parser.parse_args()
    tasks = [each for each in TUNING + HELD_OUT if each.__name__ in arguments.tasks]
    tasks = tasks or (TUNING if arguments.tuning else HELD_OUT)
    for title, exact in (("default", True), ("black box", False)):
        rows = [measure(task, arguments.seed, arguments.maps, exact) for task in tasks]
        total = sum((row["wrong maps"] for row in rows), Counter())
        rows = [row | {"wrong maps": tally(row["wrong maps"])} for row in rows]
        print_table(f"{title}: {tally(total)}", rows)


if __name__ == "__main__":
    main()
