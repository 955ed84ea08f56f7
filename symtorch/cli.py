"""The `symtorch` command."""

import argparse
import gc
import pkgutil
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module

from symtorch import commands

# Statuses 1 and 3 are left to commands, for the answers "no" and "cannot tell".
USAGE_ERROR = 2
CRASHED = 4
INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    parser = argparse.ArgumentParser(
        prog="symtorch", description="Reinforcement learning that exploits symmetry."
    )
    choices = parser.add_subparsers(required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(commands.__path__):
        command = import_module(f"{commands.__name__}.{found.name}")
        subparser = choices.add_parser(
            found.name,
            help=(command.__doc__ or "").splitlines()[0],
            description=command.__doc__,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run, parser=subparser)
    parsed, unknown = parser.parse_known_args(arguments)
    if unknown:  # The command's own usage says more than the top level's.
        parsed.parser.error(f"unrecognised arguments: {' '.join(unknown)}")
    # As under `python train.py`, `module:Id` may name a module in the working directory.
    sys.path.append("")
    # At the default of 700, collecting among torch's many objects is a tenth of a short command.
    gc.set_threshold(10_000)
    try:
        return parsed.run(parsed) or 0
    except (ValueError, OSError, FloatingPointError) as error:
        print(f"error: {error}", file=sys.stderr)
        return USAGE_ERROR
    except KeyboardInterrupt as interruption:
        print(str(interruption) or "interrupted", file=sys.stderr)
        return INTERRUPTED
    except Exception:  # Python's own status for these would be 1.
        traceback.print_exc()
        return CRASHED
