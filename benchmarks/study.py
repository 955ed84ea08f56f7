"""Train every task with and without its symmetry, and write one figure and one table.

The tasks are in benchmarks/study.yaml. The same command again does only what is missing.
"""

import argparse
from pathlib import Path

from benchmarks.harness import FIRST_SEED, RESULTS, chosen
from benchmarks.study_report import report
from benchmarks.study_tasks import TASKS_FILE, Task, read_tasks, run_folder
from symtorch.experiment.config.loading import ExperimentConfig
from symtorch.experiment.studies.sweep import raise_failures, run_missing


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
    listed = read_tasks(arguments.list)
    tasks = chosen(listed, arguments.tasks)
    runs = [x for name, task in tasks.items() for x in _runs(name, task, arguments)]
    launch = ExperimentConfig(
        workers=arguments.workers, launcher=arguments.launcher, ray_address=arguments.ray_address
    )
    failed = {} if arguments.no_training else run_missing(runs, launch, arguments.out)
    report(listed, tasks, arguments.out, arguments.report or arguments.out)
    raise_failures(failed, len(runs), arguments.out)


def _runs(name: str, task: Task, arguments: argparse.Namespace) -> list[ExperimentConfig]:
    """Seed by seed, so that a study that is stopped has as many of each method."""
    methods = [each for each in task.methods if each in (arguments.methods or task.methods)]
    pairs = [(seed, x) for x in methods for seed in task.seed_list(x)[: arguments.seeds]]
    runs = []
    for seed, method in sorted(pairs):
        out = str(run_folder(arguments.out, name, method, seed))
        # As in any run, the first seed answers for the symmetry.
        unchecked = {} if seed == FIRST_SEED else {"check": False}
        placed = {"seeds": [seed], "out": out, "resume": True}
        runs.append(task.config_for(method, **placed, **unchecked))
    return runs
