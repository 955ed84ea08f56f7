"""CPU time to the first solving evaluation, beside SB3: python benchmarks/dqn_time.py TASK.

Both have one thread, and their clocks include set-up and leave evaluation out. Stable-Baselines3
has rl-zoo's settings. It need not stay solved, so the measure is generous to it.
"""

import argparse
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from dqn_peers import make_peer
from dqn_protocol import CONFIGS, SEEDS, agent_settings, shipped

import symtorch
from symtorch.experiment.reports.output import print_table
from symtorch.experiment.runs.config import load_config
from symtorch.rl.evaluation import Evaluator, fresh_seeds, returns_of

ZOO = {"cartpole": "zoo_cartpole", "acrobot": "zoo_acrobot", "lunarlander": "zoo_acrobot"}


class Race:
    """A clock that stops for evaluations."""

    def __init__(self, config: Any, seed: int) -> None:
        self.config, self.seed, self.evaluator = config, seed, Evaluator(config.make_env)
        self.threshold, self.steps = config.eval.threshold_for(config.make_env()), math.inf
        self.start = time.process_time()

    def solved(self, choose: Callable[..., Any], steps: int) -> bool:
        paused, seeds = (
            time.process_time(),
            fresh_seeds(self.config.eval.episodes, self.seed, steps),
        )
        if returns_of(self.evaluator.play(choose, seeds)).mean() >= self.threshold:
            self.steps = steps
        self.start += time.process_time() - paused
        return self.steps == steps

    def result(self) -> tuple[float, float]:
        return self.steps, time.process_time() - self.start


def ours(task: str, seed: int) -> tuple[float, float]:
    race, env = Race(config := shipped(task), seed), config.make_env()
    dqn = symtorch.DQN(env, symtorch.known_symmetry(env), seeds=[seed], **agent_settings(config))
    while dqn.steps < config.steps:
        dqn.learn(config.eval.every)
        if race.solved(dqn.agents[0].exploit, dqn.steps):
            break
    return race.result()


def sb3(task: str, seed: int) -> tuple[float, float]:
    zoo: Any = load_config([str(CONFIGS / f"{ZOO[task]}.yaml")])
    race = Race(config := shipped(task), seed)
    model = make_peer("stable_baselines3", config.make_env(), seed, zoo.steps, **dict(zoo.agent))

    def choose(episodes: Any) -> list[int]:
        return model.predict(np.array([x.obs for x in episodes]), deterministic=True)[0].tolist()

    def go_on(*_: Any) -> bool:
        steps = model.num_timesteps
        return bool(steps % config.eval.every) or not race.solved(choose, steps)

    model.learn(zoo.steps, callback=go_on)
    return race.result()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=ZOO)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    symtorch.DQN("CartPole-v1").learn(300)  # loads the compiled code
    results = [[run(arguments.task, s) for run in (ours, sb3)] for s in SEEDS[: arguments.seeds]]
    medians = zip(("symtorch", "SB3"), np.median(results, 0), strict=True)
    print_table(arguments.task, [{"": k, "steps": v[0], "CPU seconds": v[1]} for k, v in medians])
