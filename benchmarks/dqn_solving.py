"""Steps to solve and stay solved: python benchmarks/dqn_solving.py TASK [CONTESTANT ...].

`shipped` and `none` are the task's two configs, `defaults` is no config at all, and a method's name
is the shipped config with that method. Each is a `train.py` run in runs/benchmarks/, which a second
call continues, and from which dqn_figure.py draws.
"""

import argparse
import math
from typing import Any

import numpy as np
from dqn_protocol import RESULTS, SEEDS, TASKS, config_file, shipped

from symtorch.experiment.reports.output import console, print_table
from symtorch.experiment.run import run_experiment
from symtorch.experiment.runs.config import load_config
from symtorch.experiment.studies.statistics import mean_of, median_of, speed_up


def train(task: str, contestant: str, seeds: int, more: list[str]) -> tuple[int, dict[str, Any]]:
    source = {
        "shipped": [config_file(task)],
        "none": [config_file(task, symmetric=False)],
        "defaults": [f"env={shipped(task).env}"],
    }.get(contestant, [config_file(task), f"method={contestant}"])
    placed = [f"out={RESULTS / task / contestant}", "resume=true", f"seeds={[*SEEDS[:seeds]]}"]
    config: Any = load_config([*source, *placed, *more])
    return config.steps, run_experiment(config).read_summary()


def steps_of(summary: dict[str, Any], key: str = "steps_to_solve") -> np.ndarray:
    return np.array([seed[key] or math.inf for seed in summary["seeds"]])


def row(budget: int, summary: dict[str, Any], plain: tuple[int, Any] | None) -> dict[str, Any]:
    seeds, threshold, steps = summary["seeds"], summary["threshold"], steps_of(summary)
    return {
        "steps to solve": median_of(steps).as_steps(budget),
        "first solved": median_of(steps_of(summary, "first_solved")).as_steps(budget),
        "gain": plain and f"{speed_up(steps_of(plain[1]), plain[0], steps, budget):.1f}",
        "last evaluation": f"{sum(x['final_return'] >= threshold for x in seeds)}/{len(seeds)}",
        "saved policy": f"{sum(x['best_return'] >= threshold for x in seeds)}/{len(seeds)}",
        "final return": mean_of([x["final_return"] for x in seeds]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("contestants", nargs="*", default=["shipped", "none"])
    parser.add_argument("--seeds", type=int, default=len(SEEDS))
    parser.add_argument("--set", nargs="*", default=[], metavar="KEY=VALUE")
    arguments, console.quiet = parser.parse_args(), True
    task, names = arguments.task, arguments.contestants
    runs = {name: train(task, name, arguments.seeds, arguments.set) for name in names}
    console.quiet = False
    rows = [
        {"run": k} | row(*v, runs.get("none") if k != "none" else None) for k, v in runs.items()
    ]
    print_table(f"{task}: medians and a mean, with 95% intervals", rows)


if __name__ == "__main__":
    main()
