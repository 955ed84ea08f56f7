"""Run an experiment from a config file, key=value settings, or both.

examples:
  symtorch train env=Acrobot-v1 seeds=8 steps=20000 agent.lr=1e-3 out=runs/acrobot
  symtorch train configs/cartpole_dqn.yaml method=none
  symtorch train out=runs/acrobot resume=true
"""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("settings", nargs="*", metavar="[CONFIG.yaml] key=value")


def run(arguments: Namespace) -> None:
    from symtorch.experiment.run import run_experiment
    from symtorch.experiment.runs.config import load_config

    run_experiment(load_config(arguments.settings))
