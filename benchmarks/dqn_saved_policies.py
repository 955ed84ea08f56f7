"""Do saved policies hold up on 100 new episodes? python benchmarks/dqn_saved_policies.py TASK.

Trains the shipped config, or with --defaults no config at all, as `train.py` does.
"""

import argparse
from functools import partial
from tempfile import TemporaryDirectory

import gymnasium
import numpy as np
from dqn_protocol import CONFIGS, SEEDS, TASKS

import symtorch
from symtorch.dqn.evaluation import Evaluator
from symtorch.experiment.run import run_experiment
from symtorch.experiment.runs.config import load_config

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("task", choices=TASKS)
parser.add_argument("--defaults", action="store_true")
parser.add_argument("--seeds", type=int, default=len(SEEDS))

if __name__ == "__main__":
    arguments = parser.parse_args()
    task, seeds = TASKS[arguments.task], list(SEEDS[: arguments.seeds])
    source = (
        f"env={task.env}" if arguments.defaults else str(CONFIGS / f"{arguments.task}_dqn.yaml")
    )
    evaluator, episodes = Evaluator(partial(gymnasium.make, task.env)), 2**31 + np.arange(100)[None]
    with TemporaryDirectory() as out:
        folder = run_experiment(load_config([source, f"seeds={seeds}", f"out={out}"]))
        means = [
            evaluator.returns(symtorch.load_policy(folder.seed(s)), episodes).mean() for s in seeds
        ]
    print("Mean returns:", np.sort(means).round(2))
    print(f"{np.sum(np.array(means) >= task.threshold)} of {len(seeds)} reach {task.threshold}")
