"""Comparing the runs of a learner with each other, and with its runs without symmetry."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from symtorch.experiment.config.loading import FREE_KEYS, dotted, stored_config
from symtorch.experiment.reports.output import figure, print_table, say, write_csv
from symtorch.experiment.runs.folder import RunFolder, with_todays_keys
from symtorch.experiment.runs.history import judged_curve
from symtorch.experiment.studies.statistics import (
    Estimate,
    bootstrap,
    interquartile_mean,
    median_of,
    readable,
    speed_up,
)

FEWEST_SEEDS = 5
POINTS_PER_CURVE = 200
LONGEST_NAME = 60
# Runs are of one task if they agree in every key that begins like one of these.
TASK_KEYS = ("env", "wrappers", "eval.env", "eval.wrappers", "eval.max_steps", "eval.measure")


class _Run:
    def __init__(self, folder: RunFolder) -> None:
        config, summary = stored_config(folder.read_config()).model_dump(), folder.read_summary()
        self.threshold = summary.get("threshold", config["eval"]["threshold"])
        self.seeds = [with_todays_keys(each, self.threshold) for each in summary["seeds"]]
        self.method, self.budget, self.name = summary["method"], config["steps"], str(folder.path)
        self.keys = dotted(config) | {"method": self.method}
        self.env, self.measure = config["env"], self.keys.get("eval.measure", "return")
        self.task = {key: value for key, value in self.keys.items() if key.startswith(TASK_KEYS)}
        self.steps = np.array([each["steps_to_solve"] or math.inf for each in self.seeds])
        self.solved = int(np.isfinite(self.steps).sum())
        self.mostly_unsolved = bool(np.isinf(np.median(self.steps)))
        self.evaluated_at = [step for step, _ in self.seeds[0]["evaluations"]]
        # With evaluation off, the final return is that of exploring.
        self.greedy = bool(self.evaluated_at)
        self.solvable = self.greedy and self.threshold is not None
        # In format 1, seeds that trained together each reported the time of all.
        self.seconds = fmean(x.get("seconds_per_seed") or x["train_seconds"] for x in self.seeds)

    def values(self, key: str) -> list[float]:
        return [each[key] for each in self.seeds if each[key] is not None]

    def estimate(self, key: str) -> Estimate | None:
        return bootstrap(interquartile_mean, values) if (values := self.values(key)) else None

    def differences(self, other: _Run) -> list[str]:
        keys = [key for key in self.keys | other.keys if key not in {*FREE_KEYS, "seeds", "format"}]
        return [key for key in keys if self.keys.get(key) != other.keys.get(key)]


class _Result(NamedTuple):
    """What the seeds of a run show, alone and beside its baseline."""

    run: _Run
    baseline: _Run | None
    steps_to_solve: Estimate | None
    mean_return: Estimate | None
    final_return: Estimate | None
    speed_up: Estimate | None
    verdict: str | None


def compare(folders: Sequence[RunFolder], out: Path) -> None:
    """Print a comparison of finished runs, and write it to `out` as PNG and CSV."""
    runs = [_Run(folder) for folder in folders]
    _name(runs)
    results = [_result(run, _baseline(run, runs)) for run in runs]
    write_csv(out / "comparison.csv", map(_written, results))
    curves = [_curve(run) for run in runs]
    write_csv(
        out / "curves.csv",
        (
            {"run": run.name, "step": step, "iqm": at.value, "low": at.low, "high": at.high}
            for run, curve in zip(runs, curves, strict=True)
            for step, at in curve.items()
        ),
    )
    _draw(out / "comparison.png", runs, curves)
    print_table(
        "Medians and interquartile means (IQM), with 95% intervals", [*map(_shown, results)]
    )
    for each in results:
        if each.baseline:
            say(f"{each.run.name} against {each.baseline.name}: {each.verdict}")
        elif each.run.method != "none":
            say(f"{each.run.name} has no speed-up: {_why_no_baseline(each.run, runs)}")
    if any(run.greedy and run.threshold is None for run in runs):
        say("Steps to solve need a threshold: train with eval.threshold or eval.measure=success.")
    say(f"Curves and figures: {out / 'comparison.png'}, {out / 'comparison.csv'}")


def _name(runs: list[_Run]) -> None:
    """Name runs by the keys in which they differ, where that is short and tells them apart."""
    differing = {key for run in runs for key in run.differences(runs[0])}
    keys = sorted(differing, key=lambda key: (key != "method", key))
    names = [
        " ".join(run.method if key == "method" else f"{key}={run.keys.get(key)}" for key in keys)
        for run in runs
    ]
    short = 0 < len(keys) <= 3 and max(map(len, names)) <= LONGEST_NAME
    if short and len(set(names)) == len(runs):
        for run, name in zip(runs, names, strict=True):
            run.name = name


def _baseline(run: _Run, runs: list[_Run]) -> _Run | None:
    """The most similar run of the same task with `method=none`."""
    plain = [each for each in runs if each.method == "none" != run.method and each.task == run.task]
    return min(plain, key=lambda x: (x.greedy != run.greedy, len(x.differences(run))), default=None)


def _why_no_baseline(run: _Run, runs: list[_Run]) -> str:
    for plain in runs:
        if plain.method == "none" and plain.env == run.env:
            keys = [key for key in plain.differences(run) if key.startswith(TASK_KEYS)]
            return f"{plain.name} is another task, since they differ in {', '.join(keys)}."
    return f"compare it with a run of {run.env} that has method=none."


def _result(run: _Run, baseline: _Run | None) -> _Result:
    steps = median_of(run.steps) if run.solvable else None
    alone = steps, run.estimate("mean_return"), run.estimate("final_return")
    if baseline is None:
        return _Result(run, None, *alone, None, None)
    ratio = None
    if run.solvable and baseline.solvable and run.threshold == baseline.threshold:
        ratio = speed_up(baseline.steps, baseline.budget, run.steps, run.budget)
    return _Result(run, baseline, *alone, ratio, _verdict(run, baseline, ratio))


def _verdict(run: _Run, baseline: _Run, ratio: Estimate | None) -> str:
    if run.greedy != baseline.greedy:
        return "one run has evaluation off, and exploring returns are not set against greedy ones."
    if min(len(run.seeds), len(baseline.seeds)) < FEWEST_SEEDS:
        return f"too few seeds to tell a difference from noise; run at least {FEWEST_SEEDS}."
    findings = [_on_steps(run, baseline, ratio)] if ratio else []
    if run.greedy and run.evaluated_at == baseline.evaluated_at:
        findings.append(_on_returns(run, baseline, "mean_return"))
    return "; ".join([*findings, _on_returns(run, baseline, "final_return")]) + "."


def _on_steps(run: _Run, baseline: _Run, ratio: Estimate) -> str:
    if ratio.low > 1:
        at_least = "at least " if baseline.mostly_unsolved else ""
        return f"solves in {at_least}{ratio.value:.1f}x fewer steps"
    if ratio.high < 1:
        return "needs more steps to solve"
    if run.mostly_unsolved and baseline.mostly_unsolved:
        return "neither solves on most seeds"
    return "the difference in steps to solve is within noise"


def _on_returns(run: _Run, baseline: _Run, key: str) -> str:
    def difference(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        return interquartile_mean(ours) - interquartile_mean(theirs)

    name, samples = key.replace("_", " "), (run.values(key), baseline.values(key))
    if min(map(len, samples)) < FEWEST_SEEDS:
        return f"too few seeds have a {name} to compare"
    gain = bootstrap(difference, *samples)
    if gain.low > 0 or gain.high < 0:
        return f"the {name} differs by {'+' * (gain.value > 0)}{readable(gain.value, 3)}"
    return f"the difference in {name} is within noise"


def _written(result: _Result) -> dict[str, Any]:
    run = result.run
    row = {"run": run.name, "method": run.method, "seeds": len(run.seeds)}
    row |= {
        "budget": run.budget,
        "solved": run.solved if run.solvable else None,
        "greedy": run.greedy,
    }
    for name in ("steps_to_solve", "mean_return", "final_return", "speed_up"):
        estimate = getattr(result, name) or [None] * 3
        row |= dict(zip((name, f"{name}_low", f"{name}_high"), estimate, strict=True))
    row |= {"seconds_per_seed": run.seconds, "updates": run.seeds[0]["updates"]}
    return row | {"baseline": result.baseline and result.baseline.name, "verdict": result.verdict}


def _shown(result: _Result) -> dict[str, Any]:
    run, steps, ratio = result.run, result.steps_to_solve, result.speed_up
    final = result.final_return and f"{result.final_return}{'' if run.greedy else ' exploring'}"
    at_least = ">" if result.baseline and result.baseline.mostly_unsolved else ""
    row: dict[str, Any] = {
        "solved": steps and f"{run.solved}/{len(run.seeds)}",
        "steps to solve": steps and steps.as_steps(run.budget),
        "speed-up": f"{at_least}{ratio:.1f}" if ratio and ratio.value else None,
        "mean return": result.mean_return and str(result.mean_return),
        "final return": final,
    }
    if len(run.seeds) == 1:  # Its intervals have no width, which would pass for certainty.
        row = {key: cell and re.sub(r" \[.*\]", "", cell) for key, cell in row.items()}
    return {"run": run.name, **row, "s/seed": round(run.seconds, 1)}


def _curve(run: _Run) -> dict[int, Estimate]:
    by_seed = [dict(judged_curve(each)) for each in run.seeds]
    steps = sorted(set.intersection(*map(set, by_seed)))
    steps = steps[::-1][:: max(1, len(steps) // POINTS_PER_CURVE)][::-1]
    return {step: bootstrap(interquartile_mean, [each[step] for each in by_seed]) for step in steps}


def _draw(path: Path, runs: list[_Run], curves: list[dict[int, Estimate]]) -> None:
    """A row for each task: its curves and, if it has a threshold, when its seeds solve it."""
    tasks = [run.task for run in runs]
    tasks = [task for index, task in enumerate(tasks) if tasks.index(task) == index]
    with figure(path, 10, 3.8 * len(tasks)) as drawing:
        rows = drawing.subfigures(len(tasks), squeeze=False).flat
        for task, row in zip(tasks, rows, strict=True):
            own = {run: curve for run, curve in zip(runs, curves, strict=True) if run.task == task}
            panels = row.subplots(1, 2 if any(run.solvable for run in own) else 1, squeeze=False)[0]
            _draw_curves(panels[0], own)
            if len(panels) > 1:
                _draw_solved(panels[1], [*own])
            for panel in panels:
                panel.set_xlabel("environment steps")
                panel.xaxis.set_major_formatter("{x:,.0f}")
            panels[-1].legend(*panels[0].get_legend_handles_labels(), fontsize="small", loc="best")


def _draw_curves(panel: Any, curves: dict[_Run, dict[int, Estimate]]) -> None:
    for index, (run, curve) in enumerate(curves.items()):
        value, low, high = np.array([*curve.values()]).reshape(-1, 3).T
        label = f"{run.name} ({len(run.seeds)} seed{'s' * (len(run.seeds) > 1)})"
        panel.plot([*curve], value, "o" if len(curve) == 1 else "-", color=f"C{index}", label=label)
        panel.fill_between([*curve], low, high, color=f"C{index}", alpha=0.15, lw=0)
    first = next(iter(curves))
    if first.threshold is not None:
        panel.axhline(first.threshold, color="grey", ls=":", lw=1)
    title = f"{first.env}: the greedy policy's {first.measure.replace('_', ' ')}"
    panel.set(title=title, ylabel="IQM, with its 95% interval")


def _draw_solved(panel: Any, runs: list[_Run]) -> None:
    for index, run in enumerate(runs):
        if run.solvable:
            steps = np.array([0, *np.sort(run.steps[np.isfinite(run.steps)]), run.budget])
            shares = (run.steps <= steps[:, None]).mean(1)
            panel.step(steps, shares, color=f"C{index}", where="post")
    panel.set(title="Seeds that have solved it", ylabel="share", ylim=(-0.02, 1.02))
