"""Steps and time to solve, by method and beside SB3: python benchmarks/dqn_solving.py TASK.

Every contestant has one thread, and its time is CPU time without evaluation. Results go to
runs/benchmarks/, from which dqn_figure.py draws.
"""

import argparse
import json
import math
import time
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from dqn_peers import make_peer
from dqn_protocol import RESULTS, SEEDS, TASKS, Outcome, Task, shipped, solve, solves

import symtorch
from symtorch.experiment.reports.output import print_table
from symtorch.experiment.studies.statistics import median_of, speed_up

SLOW_SEEDS = SEEDS[:5]
ZOO = {"cartpole": "zoo_cartpole", "acrobot": "zoo_acrobot", "lunarlander": "zoo_acrobot"}
ZOO_BUDGET = {"cartpole": 50_000, "acrobot": 100_000, "lunarlander": 100_000}


def solve_with_sb3(task: Task, seed: int, budget: int, **settings: Any) -> Outcome:
    env, rng = gymnasium.make(task.env), np.random.default_rng(seed)
    start, solved = time.process_time(), False
    model = make_peer("stable_baselines3", gymnasium.make(task.env), seed, budget, **settings)

    def act(obs: np.ndarray) -> int:
        with torch.no_grad():
            return int(model.q_net(torch.from_numpy(obs)[None]).argmax())

    def evaluate(*_: Any) -> bool:
        nonlocal start, solved
        if model.num_timesteps % task.every == 0:
            paused = time.process_time()
            solved = solves(task, env, act, rng)
            start += time.process_time() - paused
        return not solved

    model.learn(budget, callback=evaluate)
    return Outcome(model.num_timesteps if solved else math.inf, time.process_time() - start)


def contestants(name: str) -> dict[str, tuple[Any, range, int]]:
    """Each label's way to solve from a seed, its seeds, and its budget of steps."""
    task, ours, plain = TASKS[name], shipped(f"{name}_dqn"), shipped(f"baselines/{name}_none")
    assert ours["updates"] / ours["train_every"] == plain["updates"] / plain["train_every"]
    order = symtorch.known_symmetry(gymnasium.make(task.env)).order
    settings = {
        "none": plain,
        "none, orbit's batch": plain | {"batch_size": order * plain["batch_size"]},
        **{method: ours | {"method": method} for method in ("random", "orbit", "equivariant")},
    }
    field = {
        label: (partial(solve, task, **each), SEEDS, task.budget)
        for label, each in settings.items()
    }
    if name in ZOO:
        seeds, budget = SEEDS[:10] if name == "cartpole" else SLOW_SEEDS, ZOO_BUDGET[name]
        field["SB3, zoo"] = (
            partial(solve_with_sb3, task, budget=budget, **shipped(ZOO[name])),
            seeds,
            budget,
        )
    field["SB3, our settings"] = (
        partial(solve_with_sb3, task, budget=task.budget, **ours),
        SLOW_SEEDS,
        task.budget,
    )
    return field


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    name = parser.parse_args().task
    torch.set_num_threads(1)
    solve(TASKS[name], 0, budget=1000)  # loads the compiled code
    rows, results = [], {}
    for label, (run, seeds, budget) in contestants(name).items():
        steps, seconds = np.array([run(seed) for seed in seeds]).T
        results[label] = {"steps": steps.tolist(), "seconds": seconds.tolist(), "budget": budget}
        gain = speed_up(results["none"]["steps"], results["none"]["budget"], steps, budget)
        median = median_of(steps)
        rows.append(
            {
                "contestant": label,
                "solved": f"{np.isfinite(steps).sum()}/{len(seeds)}",
                "steps": median.as_steps(budget),
                "fewer than none": f"{gain:.1f}" if label != "none" and gain.value else None,
                "seconds": f"{'>' * math.isinf(median.value)}{np.median(seconds):.2f}",
            }
        )
        print(rows[-1], flush=True)
    RESULTS.mkdir(parents=True, exist_ok=True)
    Path(RESULTS, f"{name}.json").write_text(json.dumps(results))
    print_table(f"{TASKS[name].env}: medians, with 95% intervals", rows)


if __name__ == "__main__":
    main()
