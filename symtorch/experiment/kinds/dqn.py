"""DQN with symmetric minibatches on a Gymnasium task: the default experiment."""

import math
from collections import defaultdict
from contextlib import closing
from functools import partial
from typing import Any

from symtorch.dqn.qfunction import discrete_actions
from symtorch.dqn.replay import check_memory
from symtorch.dqn.settings import choose_method
from symtorch.experiment.dqn.config import DQNConfig
from symtorch.experiment.dqn.training import train_stack
from symtorch.experiment.reports.comparison import compare as compare
from symtorch.experiment.reports.output import print_table, progress_bar
from symtorch.experiment.runs import storage
from symtorch.experiment.runs.folder import RunFolder
from symtorch.experiment.runs.history import History
from symtorch.experiment.runs.task import announce, discovery_steps, make_env, symmetry_for
from symtorch.experiment.studies.jobs import Job, run_together

Config = DQNConfig

# Larger stacks are no quicker for each seed on the CPU, and hold more replay at once.
STACK_ON_CPU, STACK_ON_GPU = 16, 128
SHOWN = ("seed", "env_steps", "steps_to_solve", "best_return", "final_return", "train_seconds")


def run(config: Config, folder: RunFolder) -> None:
    cores = config.cores if config.torch_device.type == "cpu" else 1
    stacks = _unfinished_stacks(config, folder, cores)
    with closing(make_env(config.env, **config.env_kwargs)) as env:
        discrete_actions(env.action_space)
        at_once = sum(sorted(map(len, stacks))[-cores:])
        check_memory(env.observation_space, config.agent.buffer_size, at_once)
        symmetry = symmetry_for(config, config.method, env, folder)
        threshold = config.eval.threshold_for(env)
    method = choose_method(None if config.method == "auto" else config.method, symmetry)
    order = symmetry.order if symmetry else 1
    group = "" if method == "none" else f", with a group of order {order or 'infinity'}"
    announce(config, folder, f"method={method}{group}")
    jobs: list[Job] = [
        partial(train_stack, config, symmetry, method, folder, each) for each in stacks
    ]
    with progress_bar("steps", config.steps * sum(map(len, stacks))) as show:
        run_together(jobs, cores, show, __name__)
    seeds = [_seed_summary(folder, seed, threshold) for seed in config.seed_list]
    folder.finish(
        {
            "env": config.env,
            "method": method,
            "symmetry_order": order,
            "discovery_steps": discovery_steps(symmetry),
            "threshold": threshold,
            "seeds": seeds,
        }
    )
    print_table(config.env, [{key: seed[key] for key in SHOWN} for seed in seeds])


def _unfinished_stacks(config: Config, folder: RunFolder, cores: int) -> list[list[int]]:
    """Seeds that stand at one step can share a stack; a kill may leave them at several."""
    at_step = defaultdict(list)
    for seed in config.seed_list:
        path = folder.path / f"seed_{seed}" / storage.CHECKPOINT_FILE
        at_step[storage.load(path, "checkpoint")["env_steps"] if path.exists() else 0].append(seed)
    largest = STACK_ON_CPU if config.torch_device.type == "cpu" else STACK_ON_GPU
    stacks = []
    for seeds in (seeds for step, seeds in at_step.items() if step < config.steps):
        count = min(len(seeds), cores * math.ceil(len(seeds) / (cores * largest)))
        stacks += [seeds[start::count] for start in range(count)]
    return stacks


def _seed_summary(folder: RunFolder, seed: int, threshold: float | None) -> dict[str, Any]:
    checkpoint = storage.load(folder.seed(seed) / storage.CHECKPOINT_FILE, "checkpoint")
    counts = {"seed": seed} | {key: checkpoint[key] for key in ("env_steps", "updates")}
    return counts | History(**checkpoint["history"]).summary(threshold)
