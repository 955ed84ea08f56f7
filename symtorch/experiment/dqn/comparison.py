"""Comparing DQN runs with each other, and with their runs without symmetry."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from symtorch.experiment.config import dotted
from symtorch.experiment.folder import FREE_KEYS, RunFolder
from symtorch.experiment.report import figure, print_table, say, write_csv
from symtorch.experiment.statistics import (
    Estimate,
    bootstrap,
    interquartile_mean,
    median_of,
    speed_up,
)

FEWEST_SEEDS = 5
POINTS_PER_CURVE = 200


class _Run:
    def __init__(self, folder: RunFolder) -> None:
        config = folder.read_config()
        summary = folder.read_summary()
        self.seeds, self.threshold = summary["seeds"], summary["threshold"]
        self.task = (config["env"], config["env_kwargs"], self.threshold)
        self.method, self.budget, self.name = summary["method"], config["steps"], str(folder.path)
        self.keys = dotted(config) | {"method": self.method}
        self.steps = np.array([each["steps_to_solve"] or math.inf for each in self.seeds])
        self.returns = np.array([each["final_return"] for each in self.seeds], float)

    def differences(self, other: "_Run") -> list[str]:
        keys = [key for key in self.keys | other.keys if key not in {*FREE_KEYS, "seeds"}]
        return [key for key in keys if self.keys.get(key) != other.keys.get(key)]


def compare(folders: Sequence[RunFolder], out: Path) -> None:
    """Print a comparison of finished runs, and write it to `out` as PNG and CSV."""
    runs = [_Run(folder) for folder in folders]
    _name(runs)
    rows = [_row(run, _baseline(run, runs)) for run in runs]
    write_csv(out / "comparison.csv", rows)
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
        "Medians and interquartile means (IQM), with 95% intervals", [*map(_shown, runs, rows)]
    )
    for row in rows:
        if row["baseline"]:
            say(f"{row['run']} against {row['baseline']}: {row['verdict']}")
    say(f"Curves and figures: {out / 'comparison.png'}, {out / 'comparison.csv'}")


def _name(runs: list[_Run]) -> None:
    """Name runs by the keys in which they differ, where that is short and tells them apart."""
    differing = {key for run in runs for key in run.differences(runs[0])}
    keys = sorted(differing, key=lambda key: (key != "method", key))
    names = [
        " ".join(run.method if key == "method" else f"{key}={run.keys.get(key)}" for key in keys)
        for run in runs
    ]
    if 0 < len(keys) <= 3 and len(set(names)) == len(runs):
        for run, name in zip(runs, names, strict=True):
            run.name = name


def _baseline(run: _Run, runs: list[_Run]) -> _Run | None:
    """The most similar run of the same task with `method=none`."""
    plain = [each for each in runs if each.method == "none" != run.method and each.task == run.task]
    return min(plain, key=lambda each: len(each.differences(run)), default=None)


def _row(run: _Run, baseline: _Run | None) -> dict[str, Any]:
    row: dict[str, Any] = {"run": run.name, "method": run.method, "seeds": len(run.seeds)}
    row |= {"budget": run.budget, "solved": int(np.isfinite(run.steps).sum())}
    estimates: dict[str, Any] = {
        "steps_to_solve": median_of(run.steps),
        "final_return": bootstrap(interquartile_mean, run.returns),
        "speed_up": baseline and speed_up(baseline.steps, baseline.budget, run.steps, run.budget),
    }
    for name, estimate in estimates.items():
        row |= dict(zip((name, f"{name}_low", f"{name}_high"), estimate or [None] * 3, strict=True))
    row["seconds_per_seed"] = float(np.mean([each["seconds_per_seed"] for each in run.seeds]))
    row["updates"] = run.seeds[0]["updates"]
    verdict = baseline and _verdict(run, baseline)
    return row | {"baseline": baseline and baseline.name, "verdict": verdict}


def _verdict(run: _Run, baseline: _Run) -> str:
    if min(len(run.seeds), len(baseline.seeds)) < FEWEST_SEEDS:
        return f"too few seeds to tell a difference from noise; run at least {FEWEST_SEEDS}."
    steps = "" if run.threshold is None else f"{_on_steps(run, baseline)}; "
    return f"{steps}{_on_returns(run, baseline)}."


def _on_steps(run: _Run, baseline: _Run) -> str:
    ratio = speed_up(baseline.steps, baseline.budget, run.steps, run.budget)
    ours_unsolved, theirs_unsolved = np.isinf([np.median(run.steps), np.median(baseline.steps)])
    if ratio.low > 1:
        return f"solves in {'at least ' if theirs_unsolved else ''}{ratio.value:.1f}x fewer steps"
    if ratio.high < 1:
        return "needs more steps to solve"
    if ours_unsolved and theirs_unsolved:
        return "neither solves on most seeds"
    return "the difference in steps to solve is within noise"


def _on_returns(run: _Run, baseline: _Run) -> str:
    def difference(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        return interquartile_mean(ours) - interquartile_mean(theirs)

    gain = bootstrap(difference, run.returns, baseline.returns)
    if gain.low > 0 or gain.high < 0:
        return f"the final return differs by {gain:+.3g}"
    return "the difference in final return is within noise"


def _shown(run: _Run, row: dict[str, Any]) -> dict[str, Any]:
    def estimate(name: str) -> Estimate:
        return Estimate(row[name], row[f"{name}_low"], row[f"{name}_high"])

    timed = run.threshold is not None
    steps = estimate("steps_to_solve").as_steps(run.budget)
    return {
        "run": run.name,
        "solved": f"{row['solved']}/{row['seeds']}" if timed else None,
        "steps to solve": steps if timed else None,
        "speed-up": f"{estimate('speed_up'):.1f}" if timed and row["speed_up"] else None,
        "final return": f"{estimate('final_return'):.3g}",
        "s/seed": round(row["seconds_per_seed"], 1),
    }


def _curve(run: _Run) -> dict[int, Estimate]:
    by_seed = [dict(each["evaluations"]) for each in run.seeds]
    steps = sorted(set.intersection(*map(set, by_seed)))
    steps = steps[::-1][:: max(1, len(steps) // POINTS_PER_CURVE)][::-1]
    return {step: bootstrap(interquartile_mean, [each[step] for each in by_seed]) for step in steps}


def _draw(path: Path, runs: list[_Run], curves: list[dict[int, Estimate]]) -> None:
    tasks = [
        run.task
        for index, run in enumerate(runs)
        if all(run.task != each.task for each in runs[:index])
    ]
    with figure(path, 10, 3.8 * len(tasks)) as drawing:
        panels = drawing.subplots(len(tasks), 2, squeeze=False)
        for run, curve in zip(runs, curves, strict=True):
            returns, solved = panels[tasks.index(run.task)]
            value, low, high = np.array([*curve.values()]).reshape(-1, 3).T
            (line,) = returns.plot([*curve], value, label=f"{run.name} ({len(run.seeds)} seeds)")
            returns.fill_between([*curve], low, high, color=line.get_color(), alpha=0.15, lw=0)
            steps = np.array([0, *np.sort(run.steps[np.isfinite(run.steps)]), run.budget])
            solved.step(steps, (run.steps <= steps[:, None]).mean(1), where="post")
        for (env, _, threshold), (returns, solved) in zip(tasks, panels, strict=True):
            if threshold is not None:
                returns.axhline(threshold, color="grey", ls=":", lw=1)
            returns.set(
                title=f"{env}: greedy return",
                xlabel="environment steps",
                ylabel="IQM, with its 95% interval",
            )
            solved.set(
                title="Seeds that have solved it",
                xlabel="environment steps",
                ylabel="share",
                ylim=(-0.02, 1.02),
            )
            solved.legend(*returns.get_legend_handles_labels(), fontsize="small", loc="best")
