"""The study's table, from whichever of its runs have finished."""

import csv
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.study_figure import draw
from benchmarks.study_tasks import BASELINE, Task, run_folder
from symtorch.experiment.reports.output import print_table, say, write_csv
from symtorch.experiment.runs.folder import RunFolder
from symtorch.experiment.runs.history import judged_curve
from symtorch.experiment.studies.statistics import (
    Estimate,
    bootstrap,
    curve_speed_up,
    median_of,
    readable,
    speed_up,
)

FEWEST_SEEDS = 3  # for an interval
METHODS = ("equivariant", "quotient", "orbit", "random")


class Side:
    """The finished seeds of one method on one task."""

    def __init__(self, runs: list[RunFolder]) -> None:
        self.learner = runs[0].read_config()["experiment"]
        summaries = [each.read_summary() for each in runs]
        seeds = [each["seeds"][0] for each in summaries]
        self.seeds, self.budget = len(seeds), min(each["env_steps"] for each in seeds)
        self.order = summaries[0]["symmetry_order"]
        self.steps = np.array([each["steps_to_solve"] or math.inf for each in seeds])
        curves = [dict(judged_curve(each)) for each in seeds]
        self.evaluated_at = sorted(set.intersection(*map(set, curves)))
        self.scores = np.array([[each[step] for step in self.evaluated_at] for each in curves])
        self.seconds = np.mean([each["train_seconds"] for each in seeds])


class Result(NamedTuple):
    name: str
    task: Task
    method: str
    side: Side
    baseline: Side
    gain: Estimate

    @property
    def default(self) -> bool:
        return self.method == self.task.default_method

    @property
    def order(self) -> float:
        order = self.task.order or self.side.order
        return order if isinstance(order, int | float) else math.inf

    @property
    def has_interval(self) -> bool:
        return min(self.side.seeds, self.baseline.seeds) >= FEWEST_SEEDS

    @property
    def unsolved(self) -> bool:
        """By most seeds on both sides, so that there is no gain to tell."""
        medians = [np.median(each.steps) for each in (self.side, self.baseline)]
        return self.task.measure == "threshold" and all(map(math.isinf, medians))

    @property
    def ends_lower(self) -> bool:
        """With no threshold, a quick start does not make up for a clearly worse end."""
        last = self.side.scores[:, -1], self.baseline.scores[:, -1]
        lead = bootstrap(lambda ours, theirs: ours.mean(-1) - theirs.mean(-1), *last)
        return (
            self.task.measure == "curve"
            and self.side.budget >= self.baseline.budget
            and lead.high < 0
        )

    @property
    def verdict(self) -> str:
        if self.unsolved:
            return "neither solves"
        if not self.has_interval:
            return "too few seeds"
        if self.ends_lower:
            return "loss"
        return "gain" if self.gain.low > 1 else "loss" if self.gain.high < 1 else "within noise"


def report(tasks: Mapping[str, Task], names: Iterable[str], runs: Path, out: Path) -> None:
    """Write the rows of the named tasks. An earlier table keeps those of the others."""
    results = [each for name in names for each in _results(name, tasks[name], runs)]
    if not results:
        say(f"No task in {runs} has finished a run both with and without its symmetry.")
        return
    results.sort(key=lambda each: each.order)
    others = tasks.keys() - {each.name for each in results}
    rows = [*map(_written, results), *(row for row in _table(out) if row["task"] in others)]
    for row in rows:
        row["default"] = row["method"] == tasks[row["task"]].default_method
    rows.sort(key=lambda row: (float(row["order"]), [*tasks].index(row["task"])))
    out.mkdir(parents=True, exist_ok=True)
    write_csv(out / "study.csv", rows)
    draw(out / "study.png", _table(out), tasks)
    print_table("The gain in steps over no symmetry, with 95% intervals", [*map(_shown, results)])
    if ranked := [*_by_method(results)]:
        print_table("Each method's gain, over the tasks that ran all four", ranked)
    losses = [each.task.title for each in results if each.default and each.verdict == "loss"]
    say(f"The default is clearly worse than no symmetry on: {', '.join(losses) or 'no task'}")
    say(f"The figure and the table: {out / 'study.png'}, {out / 'study.csv'}")


def sides_of(name: str, task: Task, runs: Path) -> dict[str, Side]:
    """Each method of which some seed has finished."""
    sides = {}
    for method in task.methods:
        folders = [RunFolder(run_folder(runs, name, method, x)) for x in task.seed_list(method)]
        if finished := [each for each in folders if each.finished]:
            sides[method] = Side(finished)
    return sides


def _table(folder: Path) -> list[dict[str, Any]]:
    path = folder / "study.csv"
    rows = csv.DictReader(path.read_text("utf-8").splitlines()) if path.exists() else ()
    return [{name: _cell(text) for name, text in row.items()} for row in rows]


def _cell(text: str) -> Any:
    try:
        return int(text) if text.isdigit() else float(text)
    except ValueError:
        return {"True": True, "False": False, "": None}.get(text, text)


def _results(name: str, task: Task, runs: Path) -> list[Result]:
    sides = sides_of(name, task, runs)
    if (baseline := sides.pop(BASELINE, None)) is None:
        return []
    return [Result(name, task, k, v, baseline, _gain(task, v, baseline)) for k, v in sides.items()]


def _gain(task: Task, side: Side, baseline: Side) -> Estimate:
    if task.measure == "threshold":
        return speed_up(baseline.steps, baseline.budget, side.steps, side.budget)
    return curve_speed_up(baseline.evaluated_at, baseline.scores, side.evaluated_at, side.scores)


def _written(result: Result) -> dict[str, Any]:
    task, gain = result.task, result.gain
    row = {"task": result.name, "order": f"{result.order:.7g}", "tuned": task.tuned}
    row |= {"measure": task.measure, "method": result.method, "default": result.default}
    ends = (gain.low, gain.high) if result.has_interval else (None, None)
    for name, value in zip(("gain", "low", "high"), (gain.value, *ends), strict=True):
        row[name] = None if value is None or result.unsolved else round(value, 2)
    row["verdict"] = result.verdict
    for prefix, side in (("", result.side), ("baseline_", result.baseline)):
        columns = {
            "seeds": side.seeds,
            "budget": side.budget,
            "steps_to_solve": np.median(side.steps) if task.measure == "threshold" else None,
            "last_score": float(f"{side.scores[:, -1].mean():.4g}"),
        }
        row |= {prefix + name: value for name, value in columns.items()}
    return row


def _shown(result: Result) -> dict[str, Any]:
    sides, solving = (result.side, result.baseline), result.task.measure == "threshold"
    gain = result.gain if result.has_interval else result.gain.value
    steps = [median_of(each.steps).as_steps(each.budget) if solving else None for each in sides]
    return {
        "task": result.name,
        "method": result.method,
        "seeds": ", ".join(str(each.seeds) for each in sides),
        "steps to solve": steps[0],
        "without": steps[1],
        "gain": None if result.unsolved else f"{gain:.2f}",
        "verdict": result.verdict,
        "last score, without": ", ".join(readable(each.scores[:, -1].mean()) for each in sides),
        "s/seed": ", ".join(f"{each.seconds:.0f}" for each in sides),
    }


def _by_method(results: list[Result]) -> Iterator[dict[str, Any]]:
    """What `method=auto` rests on, for a group that is small enough to leave the choice open."""
    ran = Counter(each.name for each in results if each.method in METHODS and each.has_interval)
    for learner, method in product(("dqn", "sac"), METHODS):
        own = [x for x in results if (x.side.learner, x.method) == (learner, method)]
        if own := [each for each in own if ran[each.name] == len(METHODS)]:
            gains = np.array([each.gain.value for each in own])
            yield {
                "learner": learner,
                "method": method,
                "tasks": len(own),
                "geometric mean": f"{gains.prod() ** (1 / len(own)):.2f}",
                "least": f"{gains.min():.2f}",
                "losses": ", ".join(each.name for each in own if each.verdict == "loss"),
            }
