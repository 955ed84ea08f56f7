"""Compare DQN runs: learning curves, steps to solve, and the speed-up over method=none.

example:
  symtorch compare runs/plain runs/symmetric --out runs/comparison
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="a run folder, or a sweep's")
    parser.add_argument(
        "--out", type=Path, default=Path(), help="the folder for the PNG and CSV files (default: .)"
    )


def run(arguments: Namespace) -> None:
    from symtorch.experiment.dqn.comparison import compare
    from symtorch.experiment.folder import RunFolder

    compare([each for path in arguments.runs for each in RunFolder(path).runs()], arguments.out)
