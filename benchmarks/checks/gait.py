"""How lopsided the gaits of the study's quadruped are, with and without the mirror.

Each finished run of `study go2` walks straight ahead. An imbalance is the left legs' total less the
right legs', over the mean of the two: of the time on the ground, or of the servos' work. Its size
in each episode shows a limp; its mean over episodes shows a limp that keeps to one side.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import RESULTS, chosen, one_thread
from benchmarks.study_tasks import read_tasks, run_folder
from symtorch import load_policy
from symtorch.experiment.reports.output import print_table
from symtorch.experiment.runs.folder import RunFolder

SPEEDS = np.linspace(0.4, 0.9, 20)
SETTLING_STEPS = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", nargs="?", default="go2", help="a name in study.yaml")
    parser.add_argument("--out", type=Path, default=RESULTS, help="the folder of the runs")


def leg_loads(robot: Any) -> np.ndarray:
    """`(2, legs)`: whether each leg's shin touches the floor, and the power of its servos."""
    model, data = robot.model, robot.data
    limbs = model.body_weldid[model.geom_bodyid]
    touching = limbs[data.contact.geom]
    power = np.abs(data.qfrc_actuator * data.qvel)
    return np.transpose(
        [
            (limbs[leg.foot] in touching, power[model.jnt_dofadr[leg.joints]].sum())
            for leg in robot.legs
        ]
    )


def walk(env: Any, policy: Any, speed: float, seed: int) -> list[float]:
    """The imbalances of stance and of work, the turning rate, and whether the robot fell."""
    obs, _ = env.reset(seed=seed, options={"command": (speed, 0, 0)})
    loads, turning, fell, timed_out = [], [], False, False
    while not (fell or timed_out):
        obs, _, fell, timed_out, info = env.step(policy(obs))
        loads.append(leg_loads(env.unwrapped))
        turning.append(info["speeds"][2])
    settled = slice(min(SETTLING_STEPS, len(loads) // 2), None)
    total = np.sum(loads[settled], 0)
    is_left = np.array([leg.is_left for leg in env.unwrapped.legs])
    left, right = total[:, is_left].sum(1), total[:, ~is_left].sum(1)
    return [*(2 * (left - right) / (left + right)), np.mean(turning[settled]), fell]


def measure(env: Any, folder: Path, seed: int) -> dict[str, float]:
    policy = load_policy(folder / f"seed_{seed}")
    walks = [walk(env, policy, speed, episode) for episode, speed in enumerate(SPEEDS)]
    stance, work, turning, fell = np.transpose(walks)
    return {
        "stance %": 100 * np.abs(stance).mean(),
        "stance, one side %": 100 * abs(stance.mean()),
        "work %": 100 * np.abs(work).mean(),
        "work, one side %": 100 * abs(work.mean()),
        "veer rad/s": np.abs(turning).mean(),
        "falls": fell.sum(),
    }


def run(arguments: argparse.Namespace) -> None:
    one_thread()
    name, measured = arguments.task, False
    task = chosen(read_tasks(), [name])[name]
    for method in task.methods:
        folders = {
            seed: run_folder(arguments.out, name, method, seed) for seed in task.seed_list(method)
        }
        if seeds := [seed for seed, folder in folders.items() if RunFolder(folder).finished]:
            env, measured = task.config_for(method).make_env(), True  # type: ignore[attr-defined]
            rows = [measure(env, folders[seed], seed) for seed in seeds]
            rows.append({key: np.mean([row[key] for row in rows]) for key in rows[0]})
            names = [*map(str, seeds), "mean"]
            print_table(method, [{"seed": x, **row} for x, row in zip(names, rows, strict=True)])
    if not measured:
        raise ValueError(
            f"{arguments.out / name} holds no finished run: first run `python -m benchmarks study "
            f"{name}`, or name its folder with --out"
        )
