"""Search an environment for symmetries, and write them as a symmetry file.

examples:
  symtorch discover Acrobot-v1
  symtorch discover my_module:MyEnv-v0 --out mirror.yaml
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from symtorch.commands.verify import STEPS, add_play_arguments, open_env


def add_arguments(parser: ArgumentParser) -> None:
    add_play_arguments(parser)
    add_output_arguments(parser)


def add_output_arguments(parser: ArgumentParser) -> None:
    """The arguments that `robot` takes too."""
    parser.add_argument("--out", type=Path, metavar="SYMMETRY.yaml", help="where to write the file")
    parser.add_argument("--force", action="store_true", help="replace a file that is there")


def require_free(out: Path | None, force: bool) -> None:
    if out is not None and out.exists() and out.stat().st_size and not force:
        raise ValueError(f"{out} exists, and may hold your edits: add --force to replace it")


def write_symmetry(out: Path, text: str) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(text, encoding="utf-8")


def run(arguments: Namespace) -> None:
    from symtorch.diagnose import discover
    from symtorch.experiment.reports.output import progress_bar, say

    require_free(out := arguments.out, arguments.force)
    steps = STEPS if arguments.steps is None else arguments.steps
    with open_env(arguments) as env, progress_bar("steps", steps) as show:
        found = discover(
            env, arguments.seed, steps=steps, exact=not arguments.black_box, progress=show
        )
    say(found.to_yaml().rstrip())
    if found.order == 1:
        say("# No symmetry was found.")
    if out is not None:
        write_symmetry(out, found.to_yaml())
        say(f"# Written to {out}")
