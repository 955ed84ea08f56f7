"""Train every task with and without its symmetry, and write one figure and one table.

The tasks are in benchmarks/study.yaml. The same command again does only what is missing.
"""

import argparse
from functools import partial
from pathlib import Path

from benchmarks.harness import FIRST_SEED, RESULTS, chosen
from benchmarks.study_report import report
from benchmarks.study_tasks import TASKS_FILE, Task, read_tasks, run_folder
from symtorch.experiment.reports.output import progress_bar, say
from symtorch.experiment.runs.config import ExperimentConfig
from symtorch.experiment.studies.jobs import run_together
from symtorch.experiment.studies.ray_launcher import run_on_ray
from symtorch.experiment.studies.sweep import has_work_left, run_as_job, run_quietly


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("tasks", nargs="*", help="names in the list of tasks; by default all")
    add("--methods", nargs="+", help="train these alone; `none` is the baseline")
    add("--seeds", type=int, help="train no more than so many of each")
    add("--out", type=Path, default=RESULTS, help="the folder of the runs")
    add("--report", type=Path, metavar="FOLDER", help="where the figure and the table go")
    add("--no-training", action="store_true", help="report the runs that have finished")
    add("--list", type=Path, default=TASKS_FILE, metavar="FILE", help="another list of tasks")
    add("--workers", type=int, help="by default, all cores")
    add("--launcher", choices=["local", "ray"], default="local")
    add("--ray-address")


def run(arguments: argparse.Namespace) -> None:
    tasks = chosen(read_tasks(arguments.list), arguments.tasks)
    if not arguments.no_training:
        runs = [x for name, task in tasks.items() for x in _runs(name, task, arguments)]
        missing = [each for each in runs if has_work_left(each)]
        say(f"{len(missing)} of {len(runs)} runs to do, in {arguments.out}")
        _train(missing, arguments)
    report(tasks, arguments.out, arguments.report or arguments.out)


def _runs(name: str, task: Task, arguments: argparse.Namespace) -> list[ExperimentConfig]:
    """Seed by seed, so that a study that is stopped has as many of each method."""
    methods = [each for each in task.methods if each in (arguments.methods or task.methods)]
    pairs = [(seed, x) for x in methods for seed in task.seed_list(x)[: arguments.seeds]]
    runs = []
    for seed, method in sorted(pairs):
        out = str(run_folder(arguments.out, name, method, seed))
        # As in any run, the first seed answers for the symmetry.
        unchecked = {} if seed == FIRST_SEED else {"check": False}
        placed = {"seeds": [seed], "out": out, "resume": True, "workers": 1}
        runs.append(task.config_for(method, **placed, **unchecked))
    return runs


def _train(runs: list[ExperimentConfig], arguments: argparse.Namespace) -> None:
    launch = ExperimentConfig(workers=arguments.workers, ray_address=arguments.ray_address)
    with progress_bar("runs", len(runs)) as show:
        if arguments.launcher == "ray" and runs:
            for error in run_on_ray(run_quietly, runs, launch, show).values():
                raise error
        else:
            jobs = [partial(run_as_job, each) for each in runs]
            run_together(jobs, launch.cores, show, preload=__name__)
