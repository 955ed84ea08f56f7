"""Play a run's best policies on fresh episodes, of the task and of its mirror images.

The mirrored return is earned on the same episodes, shown through an element of the symmetry. An
equivariant policy earns the same in both, so a gap shows how one-sided a policy is.

example:
  symtorch eval runs/acrobot --episodes 100 --gif acrobot.gif
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="RUN", help="a run folder, or one seed's")
    parser.add_argument("--episodes", type=int, default=100, help="for each seed (default: 100)")
    parser.add_argument("--seed", type=int, default=0, help="picks the episodes (default: 0)")
    parser.add_argument("--gif", type=Path, help="record an episode of the first seed here")


def run(arguments: Namespace) -> None:
    from symtorch.experiment.policies.playback import evaluate_run, record_gif
    from symtorch.experiment.reports.output import print_table, say

    if arguments.episodes < 1 or arguments.seed < 0:
        raise ValueError("--episodes must be at least 1, and --seed at least 0")
    if arguments.gif:  # First, so that a task that cannot be drawn says so at once.
        record_gif(arguments.folder, arguments.gif, arguments.seed)
        say(f"Recorded {arguments.gif}")
    rows = evaluate_run(arguments.folder, arguments.episodes, arguments.seed)
    print_table(f"Mean return over {arguments.episodes} episodes, with its 95% interval", rows)
