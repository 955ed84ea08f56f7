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
    from symtorch.experiment.config.loading import load_config
    from symtorch.experiment.run import run_experiment

    for each in arguments.settings:
        if "=" not in each:
            _require_config(each)
    run_experiment(load_config(arguments.settings))


def _require_config(name: str) -> None:
    """Refuse what users put in a config file's place, and say where it belongs."""
    from symtorch.experiment.config.loading import is_file
    from symtorch.experiment.runs.folder import CONFIG_FILE
    from symtorch.symmetry.declaration import KINDS
    from symtorch.text import read_yaml

    if is_file(name):
        if isinstance(keys := read_yaml(name), dict) and keys.keys() & KINDS:
            raise ValueError(f"{name} is a symmetry file, not a config: write symmetry={name}")
    elif is_file(f"{name}/{CONFIG_FILE}"):
        raise ValueError(f"{name} is a run folder: to continue it, write out={name} resume=true")
    elif re.search(r"-v\d+$", name):
        raise ValueError(f"there is no config file {name}: for an environment, write env={name}")
