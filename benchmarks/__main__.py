"""python -m benchmarks COMMAND [TOPIC] [options].

A command is a module here with `run(arguments)` and, if it has options, `add_arguments(parser)`; or
a package of such modules, which are its topics. Only the one that is asked for is imported.
"""

import argparse
import ast
import sys
from importlib import import_module
from pathlib import Path

HERE = Path(__file__).parent


def describe(source: Path) -> str | None:
    """The docstring of a command or of a package of topics, and None for any other module."""
    if source.is_dir():
        inside = source / "__init__.py"
        return ast.get_docstring(ast.parse(inside.read_bytes())) if inside.exists() else None
    module = ast.parse(source.read_bytes()) if source.suffix == ".py" else ast.Module([], [])
    runs = any(getattr(each, "name", None) == "run" for each in module.body)
    return ast.get_docstring(module) if runs else None


def add_commands(parser: argparse.ArgumentParser, folder: Path, words: list[str]) -> None:
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for source in sorted(folder.iterdir()):
        if not (text := describe(source)):
            continue
        own = commands.add_parser(
            source.stem,
            help=text.splitlines()[0].replace("%", "%%"),
            description=text,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        if words[:1] != [source.stem]:
            continue
        if source.is_dir():
            add_commands(own, source, words[1:])
            continue
        module = import_module(".".join(source.with_suffix("").relative_to(HERE.parent).parts))
        own.set_defaults(run=module.run)
        if hasattr(module, "add_arguments"):
            module.add_arguments(own)


def main(words: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=describe(HERE))
    add_commands(parser, HERE, words)
    arguments = parser.parse_args(words)
    try:
        arguments.run(arguments)
    except ValueError as error:
        parser.exit(1, f"error: {error}\n")
    except KeyboardInterrupt:
        parser.exit(130, "Stopped.\n")


if __name__ == "__main__":
    main(sys.argv[1:])
