"""The approximate entries for Fetch and PointMaze: their true error, and the check during training.

The violation comes from building each mapped state in the simulator. A run is 4,000 steps of random
play or of a written-out policy, checked where `train.py` would check it. A wrong map forgets to
move one vector.
"""

import argparse
from typing import Any

import numpy as np

from benchmarks.checks.goal_policies import POLICIES, play
from benchmarks.checks.moved_scenes import twin_steps
from benchmarks.checks.training import schedule, stops
from benchmarks.harness import add_names, chosen, one_thread
from symtorch import Spaces, known_symmetry
from symtorch.batches import map_arrays
from symtorch.experiment.config.task import make_env
from symtorch.experiment.reports.output import print_table
from symtorch.symmetry.composed.affine import entry_name
from symtorch.symmetry.composed.copying import Copying

STEPS, TWIN_STEPS = 4000, 750
EXPLORING = (1, 0.2)  # the share of random actions in each kind of run
# Where each vector begins among the entries of a flat observation and action.
WITH_OBJECT = {
    "action": 31,
    "gripper": 6,
    "offset": 12,
    "object's speed": 20,
    "gripper's speed": 26,
}
SLIPS = {
    "FetchReach-v4": {"action": 16, "gripper's speed": 11},
    "PointMaze_Open-v3": {"action": 8, "speed": 6},
}


def forgetting(symmetry: Any, start: int) -> Any:
    """The map of someone who left out the x and y of one vector."""
    kept = np.delete(np.arange(symmetry.size), [start, start + 1])
    return symmetry._carried(Spaces.of(symmetry), Copying(kept, kept[None], symmetry.size), [])


def violations(env_id: str, exploring: float) -> np.ndarray:
    """For each entry of the flat observation, in the units of a check."""
    env, twin = make_env(env_id), make_env(env_id)
    twins = twin_steps(env, twin, known_symmetry(env), POLICIES[env_id], TWIN_STEPS, exploring)
    obs, following, _, found = np.stack(list(twins), 1)
    unit = np.minimum((following - obs).std(0), following.std(0))
    return np.abs(found - following).mean(0) / np.where(unit > 1e-9, unit, 1)


def measure(env_id: str, seeds: range) -> dict[str, Any]:
    env, errors = make_env(env_id), np.max([violations(env_id, x) for x in EXPLORING], 0)
    true, false_stops, caught = known_symmetry(env), [], []
    wrong = [forgetting(true, start) for start in SLIPS.get(env_id, WITH_OBJECT).values()]
    for seed, exploring in ((seed, share) for seed in seeds for share in EXPLORING):
        played = play(env, POLICIES[env_id], STEPS, seed, exploring)
        checks = [map_arrays(lambda x, stop=stop: x[:stop], played) for stop in schedule(STEPS)]
        false_stops.append(stops(true, checks))
        caught += [stops(each, checks) for each in wrong]
    return {
        "task": env_id,
        "violation": f"{errors.max():.2f}",
        "in": entry_name(Spaces.of(true), int(errors.argmax())),
        "in the place on the table": f"{errors[:2].max():.2f}",
        "tolerance": true.tolerance,
        "false stops": f"{sum(false_stops)} of {len(false_stops)}",
        "wrong maps stopped": f"{sum(caught)} of {len(caught)}",
    }


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_names(parser, POLICIES)
    parser.add_argument("--seeds", type=int, default=2)


def run(arguments: argparse.Namespace) -> None:
    one_thread()
    seeds = range(1000, 1000 + arguments.seeds)
    print_table(
        "Fetch and PointMaze", [measure(x, seeds) for x in chosen(POLICIES, arguments.names)]
    )
