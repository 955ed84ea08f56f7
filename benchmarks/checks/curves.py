"""Draw the learning curves of the study's finished runs: each seed, and each method's median."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.harness import RESULTS, chosen
from benchmarks.study_report import sides_of
from benchmarks.study_tasks import BASELINE, read_tasks
from symtorch.experiment.reports.output import figure

COLUMNS = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tasks", nargs="+", help="names in study.yaml")
    parser.add_argument("--out", type=Path, default=RESULTS, help="the folder of the runs")
    parser.add_argument("--figure", type=Path, default=RESULTS / "curves.png")


def run(arguments: argparse.Namespace) -> None:
    tasks = chosen(read_tasks(), arguments.tasks)
    rows = -(-len(tasks) // COLUMNS)
    with figure(arguments.figure, 3.1 * COLUMNS, 2.4 * rows) as drawing:
        for place, (name, task) in enumerate(tasks.items(), 1):
            panel, sides = (
                drawing.add_subplot(rows, COLUMNS, place),
                sides_of(name, task, arguments.out),
            )
            for method, colour in ((BASELINE, "0.45"), (task.default_method, "tab:blue")):
                if side := sides.get(method):
                    panel.plot(side.evaluated_at, side.scores.T, color=colour, alpha=0.25, lw=0.7)
                    panel.plot(
                        side.evaluated_at, np.median(side.scores, 0), color=colour, label=method
                    )
            judged = task.config_for(BASELINE).eval
            panel.set(title=task.title, xlabel="steps", ylabel=judged.measure, xlim=(0, None))
            panel.xaxis.set_major_formatter("{x:,.0f}")
            panel.locator_params("x", nbins=4)
            panel.legend(fontsize="small")
