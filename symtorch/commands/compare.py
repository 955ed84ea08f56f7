"""Compare runs: learning curves, steps to solve, and the speed-up over method=none.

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
    from symtorch.experiment.kinds import find_kind
    from symtorch.experiment.runs.folder import RunFolder

    runs = [each for path in arguments.runs for each in RunFolder(path).runs()]
    kinds = sorted({each.read_config()["experiment"] for each in runs})
    ways = {getattr(find_kind(kind), "compare", None) for kind in kinds}
    if len(ways) != 1 or None in ways:
        raise ValueError(f"compare takes runs of learners, such as dqn or tabular, not {kinds}")
    arguments.out.mkdir(parents=True, exist_ok=True)
    find_kind(kinds[0]).compare(runs, arguments.out)
