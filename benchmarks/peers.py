"""Stable-Baselines3's SAC on the continuous tasks, scored by our rule for "reached and kept".

The tasks and settings are in benchmarks/peers.yaml. Each seed's result is kept, and not run again.
"""

import argparse
import json
import math
import time
from contextlib import closing
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array
from pydantic import Field

from benchmarks.harness import FIRST_SEED, RESULTS, ROOT, add_names, chosen, one_thread
from symtorch.experiment.reports.output import print_table
from symtorch.experiment.runs.confirmation import fresh_episodes
from symtorch.experiment.runs.folder import short_hash, write_json
from symtorch.experiment.runs.history import when_solved
from symtorch.experiment.runs.runner import PLAYED
from symtorch.experiment.studies.statistics import mean_of, median_of
from symtorch.rl.collecting.episode import Episode
from symtorch.rl.collecting.evaluation import Evaluator, fresh_seeds
from symtorch.settings import Settings
from symtorch.text import read_yaml

TASKS_FILE = ROOT / "benchmarks" / "peers.yaml"


class PeerTask(Settings):
    env: str
    seeds: int
    steps: int
    every: int
    episodes: int = 10
    level: float | None = None
    measure: Literal["return", "success"] = "return"
    settings: dict[str, Any] = Field(default_factory=dict)

    def score(self, episodes: list[Episode]) -> float:
        return float(PLAYED[self.measure](episodes).mean())


def train(task: PeerTask, seed: int) -> dict[str, Any]:
    from stable_baselines3 import SAC, HerReplayBuffer

    env = gymnasium.make(task.env)
    space, start = env.observation_space, time.process_time()
    goals = isinstance(space, gymnasium.spaces.Dict)
    hindsight: dict[str, Any] = {"replay_buffer_class": HerReplayBuffer} if goals else {}
    policy = "MultiInputPolicy" if goals else "MlpPolicy"
    model = SAC(policy, env, seed=seed, device="cpu", **hindsight, **task.settings)

    def choose(playing: Any) -> Any:
        batch = create_empty_array(space, len(playing))
        batch = concatenate(space, [each.obs for each in playing], batch)
        return model.predict(batch, deterministic=True)[0]

    def play(seeds: list[int]) -> list[Episode]:
        return evaluator.play(choose, seeds)

    evaluations, best_score, best_weights = [], -math.inf, {}
    with closing(Evaluator(partial(gymnasium.make, task.env))) as evaluator:
        for step in range(task.every, task.steps + 1, task.every):
            model.learn(task.every, reset_num_timesteps=False)
            score = task.score(play(fresh_seeds(task.episodes, seed, step)))
            evaluations.append((step, score))
            if score >= best_score:
                best_score, best_weights = score, deepcopy(model.actor.state_dict())
        model.actor.load_state_dict(best_weights)
        fresh = fresh_episodes(play, task.level, seed, PLAYED[task.measure])
    confirmed = task.level is not None and task.score(fresh) >= task.level
    summary = when_solved(evaluations, task.level, confirmed)
    return summary | {"evaluations": evaluations, "seconds": time.process_time() - start}


def result(task: PeerTask, seed: int, folder: Path) -> dict[str, Any]:
    """A seed's result, which is trained only if the folder lacks it."""
    path = folder / f"seed_{seed}-{short_hash(task.model_dump_json(exclude={'seeds'}))}.json"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_json(path, train(task, seed))
    return json.loads(path.read_bytes())


def row(name: str, task: PeerTask, out: Path) -> dict[str, Any]:
    seeds = [result(task, FIRST_SEED + index, out / name) for index in range(task.seeds)]
    steps = np.array([each["steps_to_solve"] or math.inf for each in seeds])
    return {
        "task": name,
        "seeds": task.seeds,
        "budget": task.steps,
        "level": task.level,
        "steps to solve": task.level and median_of(steps).as_steps(task.steps),
        "last evaluation": mean_of([each["evaluations"][-1][1] for each in seeds]),
        "s/seed": round(np.mean([each["seconds"] for each in seeds])),
    }


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_names(parser, read_yaml(TASKS_FILE))
    parser.add_argument("--out", type=Path, default=RESULTS, help="results go into its peers/")


def run(arguments: argparse.Namespace) -> None:
    one_thread()
    tasks = chosen(read_yaml(TASKS_FILE), arguments.names)
    rows = [row(name, PeerTask(**task), arguments.out / "peers") for name, task in tasks.items()]
    print_table("Stable-Baselines3: a median and a mean, with 95% intervals", rows)
