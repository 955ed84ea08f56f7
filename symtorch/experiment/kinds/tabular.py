"""Q-learning or SARSA with symmetric updates, on any task with discrete or gridded observations."""

import json
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Env

from symtorch.diagnose import verify
from symtorch.experiment.folder import RunFolder
from symtorch.experiment.jobs import Job, run_together
from symtorch.experiment.report import figure, print_table, progress_bar, say, write_csv
from symtorch.experiment.statistics import median_of, speed_up
from symtorch.experiment.tabular_seeds import RESULT_FILE, TabularConfig, build_learner, train_seeds
from symtorch.experiment.task import announce, discovery_steps, make_env, symmetry_for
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
    states, actions = learner.shape
    announce(config, folder, f"method={learner.method}, {states:,} states and {actions} actions")
    _train(config, symmetry, folder, [x for x in config.seed_list if not _done(config, folder, x)])
    seeds = [_result(folder, seed) for seed in config.seed_list]
    folder.finish({"env": config.env, "method": learner.method, **spent, "seeds": seeds})
    print_table(config.env, [{key: seed[key] for key in SHOWN} for seed in seeds])


def compare(folders: Sequence[RunFolder], out: Path) -> None:
    """Each run's steps to solve, and its gain over the best run with `method=none`."""
    distinct = len({each.path.name for each in folders}) == len(folders)
    runs = {each.path.name if distinct else str(each.path): each.read_summary() for each in folders}
    steps = {
        name: np.array([seed["steps_to_solve"] or np.inf for seed in run["seeds"]])
        for name, run in runs.items()
    }
    budget = {name: run["seeds"][0]["env_steps"] for name, run in runs.items()}
    plain = [name for name, run in runs.items() if run["method"] == "none"]
    baseline = min(plain, key=lambda name: np.median(steps[name]), default=None)
    rows = []
    for name, own in steps.items():
        gain = None
        if baseline and name not in plain:
            gain = f"{speed_up(steps[baseline], budget[baseline], own, budget[name]):.1f}"
        solved = f"{np.isfinite(own).sum()} of {len(own)}"
        shown = median_of(own).as_steps(budget[name])
        rows.append({"run": name, "solved": solved, "steps_to_solve": shown, "gain": gain})
    write_csv(out / "comparison.csv", rows)
    print_table("Medians, with 95% intervals", rows)
    _draw(out / "comparison.png", runs)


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


def _draw(path: Path, runs: dict[str, Any]) -> None:
    with figure(path, 6, 3.8) as drawing:
        panel = drawing.subplots()
        for name, run in runs.items():
            curves = np.array([seed["evaluations"] for seed in run["seeds"]])
            if curves.size:
                low, middle, high = np.quantile(curves[..., 1], [0.25, 0.5, 0.75], axis=0)
                panel.plot(curves[0, :, 0], middle, label=name)
                panel.fill_between(curves[0, :, 0], low, high, alpha=0.2)
                panel.set_ylabel(f"{run['seeds'][0]['measure']}: median and quartiles")
                panel.legend()
        panel.set_xlabel("steps")
