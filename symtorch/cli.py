"""The `symtorch` command."""

import argparse
import gc
import pkgutil
import re
import site
import sys
import sysconfig
import traceback
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from symtorch import commands

# Statuses 1 and 3 are left to commands, for the answers "no" and "cannot tell".
USAGE_ERROR = 2
CRASHED = 4
INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """A command's examples say what to type, better than its usage does."""
        examples = re.search(r"^examples?:\n(  .*\n)+", self.description or "", re.MULTILINE)
        advice = f"{examples[0]}See {self.prog} --help.\n" if examples else self.format_help()
        self.exit(USAGE_ERROR, f"error: {message}\n\n{advice}")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    parsed = _parse(sys.argv[1:] if arguments is None else arguments)
    # As under `python train.py`, `module:Id` may name a module in the working directory.
    sys.path.append("")
    # At the default of 700, collecting among torch's many objects is a tenth of a short command.
    gc.set_threshold(10_000)
    try:
        return parsed.run(parsed) or 0
    except KeyboardInterrupt as interruption:
        print(str(interruption) or "interrupted", file=sys.stderr)
        return INTERRUPTED
    except Exception as error:  # Python's own status for these would be 1.
        return _report(error)


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="symtorch", description="Reinforcement learning that exploits symmetry.")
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
        subparser.set_defaults(run=command.run)
    # Only a command's own parser can take an option between two positional arguments.
    if arguments and arguments[0] in choices.choices:
        return choices.choices[arguments[0]].parse_intermixed_args(arguments[1:])
    return parser.parse_args(arguments)


def _report(error: Exception) -> int:
    """Print the user's own frames, or a message for bad input, or else the whole traceback."""
    trace = "".join(traceback.format_exception(error))
    if frames := _from_users_code(trace):
        print(f"error within your code:\n{frames}{type(error).__name__}: {error}", file=sys.stderr)
    elif isinstance(error, ValueError | OSError | FloatingPointError):
        print(f"error: {error}", file=sys.stderr)
        return USAGE_ERROR
    else:
        print(trace, end="", file=sys.stderr)
    return CRASHED


def _from_users_code(trace: str) -> str:
    """The frames from the user's first one on, in the last traceback of a chain that has any."""
    libraries = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    libraries.append(str(Path(__file__).parent))
    for frames in reversed(re.findall(r"(?:^  .*\n)+", trace, re.MULTILINE)):
        for frame in re.finditer(r'^  File "(.+\.py)", line', frames, re.MULTILINE):
            path = Path(frame[1])
            if path.is_file() and not any(map(path.is_relative_to, libraries)):
                return frames[frame.start() :]
    return ""
