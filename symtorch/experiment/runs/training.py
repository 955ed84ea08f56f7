"""Training all the seeds of a run, and summing them up."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from symtorch.experiment.reports.curves import draw_learning_curves
from symtorch.experiment.reports.output import print_table, progress_bar, say
from symtorch.experiment.runs import checking
from symtorch.experiment.runs.folder import RunFolder
from symtorch.experiment.runs.recipe import Recipe
from symtorch.experiment.runs.runner import Runner
from symtorch.experiment.runs.signals import stop_requests
from symtorch.experiment.studies.jobs import Job, run_together
from symtorch.symmetry import Spaces, Symmetry

CURVE_FILE = "learning_curve.png"
SHOWN = (
    *("seed", "env_steps", "steps_to_solve", "mean_return"),
    *("best_return", "best_success", "final_return", "train_seconds"),
)


def train_run(
    recipe: Recipe, folder: RunFolder, details: str | None = None, verify_first: bool = False
) -> None:
    """Train the seeds that the folder lacks, and finish it.

    Args:
        details: What to announce beside the method, in place of the group's size.
        verify_first: Check even the catalogue's symmetry before training.
    """
    config, threshold = recipe.config, _threshold(recipe)
    at_the_start, spent = _first_check(recipe, verify_first)
    if details is None:
        details = "" if recipe.method == "none" else f", with {recipe.symmetry.size_in_words}"
    say(f"{config.env}: method={recipe.method}{details}")
    say(f"Watch with: tensorboard --logdir {shlex.quote(str(folder.path))}")
    seeds = [seed for seed in config.seed_list if folder.steps_done(seed) < config.steps]
    workers, job = recipe.workers(len(seeds)), partial(_train_seeds, recipe, folder, threshold)
    jobs: list[Job] = [partial(job, seeds[first::workers]) for first in range(workers)]
    with progress_bar("steps", config.steps * len(seeds)) as show:
        run_together(jobs, workers, show, type(recipe).__module__)

    results = [folder.read_result(seed, threshold) for seed in config.seed_list]
    draw_learning_curves(folder.path / CURVE_FILE, config.env, results, threshold)
    check = None if recipe.method == "none" else checking.overall(at_the_start, results)
    if check and check["verdict"] == "inconclusive" and config.check and at_the_start is None:
        report = checking.quick_check(config, recipe.symmetry)
        check, spent = checking.outcome(report), report.steps
    summary = {
        "env": config.env,
        "method": recipe.method,
        "symmetry_order": _order(recipe.symmetry),
        "symmetry_confirmed": check and check["verdict"] == "holds",
        "symmetry_check": check,
        "discovery_steps": folder.notes().get("discovery_steps", 0),
        "check_steps": spent,
        "threshold": threshold,
        "seeds": [{k: v for k, v in x.items() if k != "training_returns"} for x in results],
    }
    folder.finish(summary)
    shown = [key for key in SHOWN if key != "best_success" or results[0].get("success_rates")]
    print_table(config.env, [{key: seed.get(key) for key in shown} for seed in results])
    if idle := [seed["seed"] for seed in results if not seed["updates"]]:
        say(f"Seeds {idle} made no update: every reward was 0, or the warm-up took all the steps.")
    if check:
        say(_in_words(check))


def _order(symmetry: Any) -> int | str | None:
    """Python refuses to write the thousands of digits that a large permutation group has."""
    order = getattr(symmetry, "order", None) if symmetry is not None else 1
    return symmetry.size_in_words if order and order > 10**300 else order


def _threshold(recipe: Recipe) -> float | None:
    config = recipe.config
    with closing(config.make_env()) as env, closing(config.make_env(evaluation=True)) as judged:
        if Spaces.of(env) != Spaces.of(judged):
            raise ValueError(
                f"the environment to evaluate on has {Spaces.of(judged)}, and the one to train on "
                f"has {Spaces.of(env)}: eval.wrappers must give the same spaces"
            )
        return config.eval.threshold_for(judged)


def _first_check(recipe: Recipe, always: bool) -> tuple[dict[str, str] | None, int]:
    """What is known of the symmetry before training, and the steps that this took to learn."""
    config = recipe.config
    if recipe.method == "none":
        return None, 0
    if not isinstance(recipe.symmetry, Symmetry):
        return {"verdict": "holds", "cause": "its orbits were computed from the task's table"}, 0
    if config.symmetry == "discover":
        return {"verdict": "holds", "cause": "it held when it was discovered"}, 0
    if not config.check or not (always or isinstance(config.symmetry, dict)):
        return None, 0
    report = checking.check_at_the_start(config, recipe.symmetry)
    say(f"The first check of the symmetry says: {report.verdict}")
    return checking.outcome(report), report.steps


def _train_seeds(
    recipe: Recipe,
    folder: RunFolder,
    threshold: float | None,
    seeds: Sequence[int],
    show: Callable[[float], None],
) -> None:
    with stop_requests() as stop:
        for done, seed in enumerate(seeds):
            with closing(Runner(recipe, seed, folder.seed(seed), threshold)) as runner:
                runner.train(stop, lambda steps: show(done * recipe.config.steps + steps))  # noqa: B023
            if stop.is_set():
                raise KeyboardInterrupt


def _in_words(check: dict[str, Any]) -> str:
    if check["verdict"] == "holds":
        return "The symmetry was confirmed."
    lead = " It failed" if check["verdict"] == "fails" else " The reason"
    advice = "For a longer check and a full report, run `symtorch verify`."
    return f"The symmetry was NOT confirmed.{lead}: {check['cause']}. {advice}"
