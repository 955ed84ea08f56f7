"""Write a seed's best policy as a torch.export program, which runs without symtorch.

example:
  symtorch export runs/acrobot/seed_0 acrobot.pt2
  actions = torch.export.load("acrobot.pt2").module()(observations)
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="SEED", help="a seed's folder")
    parser.add_argument("file", type=Path, metavar="OUT.pt2")


def run(arguments: Namespace) -> None:
    from symtorch.experiment.reports.output import say
    from symtorch.experiment.runs.storage import export_policy, load_policy

    if arguments.file.suffix != ".pt2":
        raise ValueError(f"torch expects the name to end in .pt2, and {arguments.file} does not")
    export_policy(load_policy(arguments.folder), arguments.file)
    say(f"Exported {arguments.file}")
