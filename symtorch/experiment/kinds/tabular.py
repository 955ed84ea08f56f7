"""Q-learning or SARSA with symmetric updates, on any task with discrete or gridded observations."""

import json
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
from gymnasium import Env

from symtorch.diagnose import verify
from symtorch.experiment.reports.comparison import compare as compare
from symtorch.experiment.reports.output import print_table, progress_bar, say
from symtorch.experiment.runs.folder import RunFolder
from symtorch.experiment.runs.tabular_seeds import (
    RESULT_FILE,
    TabularConfig,
    build_learner,
    train_seeds,
)
from symtorch.experiment.runs.task import announce, discovery_steps, make_env, symmetry_for
from symtorch.experiment.studies.jobs import Job, run_together
from symtorch.graph import FiniteMDP, mdp_orbits
from symtorch.symmetry import Symmetry, SymmetryError

Config = TabularConfig

# Fewer steps than this are done before a worker process has started.
STEPS_PER_WORKER = 1_000_000
CHECK_STEPS = 10_000
SHOWN = ("seed", "env_steps", "steps_to_solve", "final_return", "train_seconds")


def run(config: Config, folder: RunFolder) -> None:
    with closing(make_env(config.env, **config.env_kwargs)) as env:
        symmetry = _symmetry(config, env, folder)
        learner = build_learner(config, env, symmetry)
        spent = _check(config, learner.symmetry, env)
        threshold = config.eval.threshold_for(env)
    states, actions = learner.shape
    announce(config, folder, f"method={learner.method}, {states:,} states and {actions} actions")
    _train(config, symmetry, folder, [x for x in config.seed_list if not _done(config, folder, x)])
    seeds = [_result(folder, seed) for seed in config.seed_list]
    summary = {"env": config.env, "method": learner.method, "threshold": threshold}
    folder.finish(summary | spent | {"seeds": seeds})
    print_table(config.env, [{key: seed[key] for key in SHOWN} for seed in seeds])


def _symmetry(
    config: Config, env: Env[Any, Any], folder: RunFolder
) -> Symmetry | np.ndarray | None:
    if config.method == "none":
        return None
    if config.symmetry == "orbits":
        found = mdp_orbits(FiniteMDP.from_env(env))
        pairs, orbits = int((found.pair >= 0).sum()), int(found.pair.max()) + 1
        say(f"{pairs:,} pairs, {orbits:,} orbits, a group of order 10^{found.log10_order:.1f}")
        return found.pair.numpy()
    hint = ". symmetry=orbits reads one from the table P" * hasattr(env.unwrapped, "P")
    return symmetry_for(config, config.method, env, folder, hint)


def _check(config: Config, symmetry: Any, env: Env[Any, Any]) -> dict[str, int]:
    """Refuse a symmetry that fails, and count the steps that it took to find and to test."""
    if not isinstance(symmetry, Symmetry):
        return {}
    spent = {"discovery_steps": discovery_steps(symmetry)}
    if not config.check:
        return spent
    report = verify(env, symmetry, steps=CHECK_STEPS, tolerance=config.tolerance)
    if report.verdict == "fails":
        raise SymmetryError(
            f"the symmetry fails, so nothing was trained.\n{report}\n"
            "Correct the symmetry; or, if it is nearly exact, add tolerance=NUMBER."
        )
    say(f"The check of the symmetry says: {report.verdict}")
    return spent | {"check_steps": report.steps}


def _train(config: Config, symmetry: Any, folder: RunFolder, seeds: list[int]) -> None:
    wanted = min(config.cores, len(seeds), len(seeds) * config.steps // STEPS_PER_WORKER)
    workers, job = max(1, wanted), partial(train_seeds, config, symmetry, folder)
    jobs: list[Job] = [partial(job, seeds[first::workers]) for first in range(workers)]
    with progress_bar("steps", config.steps * len(seeds)) as show:
        run_together(jobs, workers, show, __name__)


def _result(folder: RunFolder, seed: int) -> dict[str, Any]:
    return json.loads((folder.seed(seed) / RESULT_FILE).read_bytes())


def _done(config: Config, folder: RunFolder, seed: int) -> bool:
    written = (folder.seed(seed) / RESULT_FILE).is_file()
    return written and _result(folder, seed)["env_steps"] == config.steps
