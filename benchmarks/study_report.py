"""The study's table and figure, from whichever of its runs have finished."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.study_tasks import BASELINE, Task, run_folder
from symtorch.experiment.reports.output import figure, print_table, say, write_csv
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
LEFT_EDGE = 0.2
COLOURS = {True: "tab:blue", False: "tab:orange"}  # by whether anything was tuned on the task
GREY = "0.35"
LEGEND = {
    "tuned on, with a 95% interval": {"marker": "o", "color": COLOURS[True]},
    "nothing tuned on it": {"marker": "o", "color": COLOURS[False]},
    "at least: unsolved without": {"marker": ">", "color": GREY, "ls": ""},
    "other methods": {"marker": "|", "color": GREY, "ls": ""},
}
BANDS = {
    2: "Up to 2 elements",
    8: "3 to 8 elements",
    1000: "9 to 1,000 elements",
    math.inf: "More, or infinitely many",
}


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
    def at_least(self) -> bool:
        """Most of the baseline's seeds never solved, so its budget stands for their steps."""
        return self.task.measure == "threshold" and math.isinf(np.median(self.baseline.steps))

    @property
    def unsolved(self) -> bool:
        """On both sides, so that there is no gain to tell."""
        return self.at_least and math.isinf(np.median(self.side.steps))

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


def report(tasks: Mapping[str, Task], runs: Path, out: Path) -> None:
    results = [each for name, task in tasks.items() for each in _results(name, task, runs)]
    if not results:
        say(f"No task in {runs} has finished a run both with and without its symmetry.")
        return
    results.sort(key=lambda each: each.order)
    out.mkdir(parents=True, exist_ok=True)
    write_csv(out / "study.csv", map(_written, results))
    _draw(out / "study.png", results)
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


def _draw(path: Path, results: list[Result]) -> None:
    """One row for each task, under a heading for the size of its group."""
    rows: dict[str, str] = {}
    for each in (each for each in results if each.default):
        heading = next(words for most, words in BANDS.items() if each.order <= most)
        rows |= {heading: heading, each.name: f"{each.task.title}: {each.task.group}"}
    right = 2.5 * max(1, *(each.gain.value for each in results))
    with figure(path, 9.5, 1.2 + 0.25 * len(rows)) as drawing:
        panel = drawing.subplots()
        for each in (each for each in results if each.name in rows and not each.unsolved):
            _draw_gain(panel, each, [*rows].index(each.name))
        _label_axes(panel, [*rows.values()], right)
        keys = [panel.plot([], [], **style)[0] for style in LEGEND.values()]
        drawing.legend(keys, LEGEND, loc="outside upper center", ncols=4, fontsize="small")


def _draw_gain(panel: Any, result: Result, row: int) -> None:
    value, low, high = np.maximum(result.gain, LEFT_EDGE)
    if not result.default:
        panel.plot(value, row, "|", color=GREY, clip_on=False, zorder=4)
        return
    colour = COLOURS[result.task.tuned]
    if result.has_interval:
        panel.hlines(row, low, value if math.isinf(high) else high, colour, lw=3, alpha=0.4)
    if result.has_interval and math.isinf(high):
        panel.hlines(row, value, 2 * value, colour, ls=":", alpha=0.6)
    panel.plot(value, row, ">" if result.at_least else "o", color=colour, clip_on=False, zorder=3)
    label = f"{'≥ ' * result.at_least}{result.gain.value:.{int(value < 10)}f}x"
    panel.annotate(label, (1.01, row), xycoords=("axes fraction", "data"), va="center")


def _label_axes(panel: Any, labels: list[str], right: float) -> None:
    panel.axvline(1, color="0.2", lw=1)
    panel.set(xscale="log", xlim=(LEFT_EDGE, right), ylim=(len(labels) - 0.5, -0.5))
    panel.set_xlabel("gain: the steps needed without symmetry, over the steps with it")
    ticks = [each for each in (0.5, 1, 2, 5, 10, 30, 100, 300, 1000) if each < right]
    panel.set_xticks(ticks, [f"{each:g}x" for each in ticks])
    panel.set_yticks(range(len(labels)), labels)
    panel.minorticks_off()
    panel.tick_params("y", length=0)
    panel.grid(axis="x", color="0.92")
    for row, label in enumerate(panel.get_yticklabels()):
        if label.get_text() in BANDS.values():
            label.set_fontweight("bold")
            panel.axhspan(row - 0.4, row + 0.4, color="0.94", lw=0)
