"""Run an experiment from a config file, key=value settings, or both.

examples:
  symtorch train env=Acrobot-v1 seeds=8 steps=20000 agent.lr=1e-3 out=runs/acrobot
  symtorch train env=my_module:MyEnv-v0 symmetry=mirror.yaml
  symtorch train configs/cartpole_dqn.yaml method=none
  symtorch train out=runs/acrobot resume=true

docs/reference/config.md lists the keys, as does the config.yaml of any run.
"""

import re
from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("settings", nargs="*", metavar="[CONFIG.yaml] key=value")


def run(arguments: Namespace) -> None:
    from symtorch.experiment.run import run_experiment
    from symtorch.experiment.runs.config import is_file, load_config

    for each in arguments.settings:
        if re.fullmatch(r"[^=]+-v\d+", each) and not is_file(each):
            raise ValueError(
                f"there is no config file {each}: for an environment, write env={each}"
            )
    run_experiment(load_config(arguments.settings))
