"""YAML as people write it, within limits, and hints for misspelt names."""

import difflib
import re
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, cast

import yaml

MAX_YAML_BYTES = 2**21
MAX_YAML_DEPTH = 32
MAX_YAML_VALUES = 500_000
MOST_NAMES_LISTED = 50
_HINTS = {
    "\t": "indent with spaces or with tabs, not both",
    "mapping values": "every line up to here must read `key: value`, and a title must begin with #",
    "undefined alias": "put a pattern that begins with * in quotes",
    "alphabetic or numeric": "put a pattern that begins with * in quotes",
}


class _Loader(yaml.CSafeLoader):
    """The safe loader, except that a repeated key and `{a:1}` are errors, and a date stays text."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise _fault(f"the key {key.value!r} appears twice", key)
                if ":" in key.value and not key.style and value.value == "":
                    raise _fault(f"put a space after the colon in {key.value!r}", key)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _fault(problem: str, node: yaml.Node) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
# YAML 1.1 takes 1e-3 for a string.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"[-+]?(\d[\d_]*\.?[\d_]*|\.\d[\d_]*)[eE][-+]?\d+$"),
    list("-+.0123456789"),
)


def read_yaml(path: str | PathLike[str]) -> Any:
    """Read a YAML file as plain data. Any fault is a `ValueError` that names the file."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_YAML_BYTES + 1)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_YAML_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_YAML_BYTES >> 20} MiB")
    try:
        return parse_yaml(content.decode("utf-8-sig"), str(path))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def parse_yaml(text: str, source: str) -> Any:
    """Parse YAML as plain data; `source` names it in errors."""
    # YAML forbids indenting with tabs, but it is unambiguous where no line begins with a space.
    if not re.search(r"^ +\S", text, re.MULTILINE):
        text = re.sub(r"^\t+", lambda tabs: "    " * len(tabs[0]), text, flags=re.MULTILINE)
    try:
        _check_limits(text)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        index = error.problem_mark.line if error.problem_mark else 0
        line = "".join(text.splitlines()[index : index + 1])
        hint = next(
            (f" ({hint})" for cue, hint in _HINTS.items() if cue in f"{error.problem}{line}"), ""
        )
        raise ValueError(
            f"{source}, line {index + 1}, {line!r:.60}: {error.problem}{hint}"
        ) from None
    except yaml.reader.ReaderError as error:
        raise ValueError(f"{source} is not text: {error.reason}") from None


def _check_limits(text: str) -> None:
    """Measure depth and size with aliases expanded, before anything is built."""
    anchored: dict[str | None, tuple[int, int]] = {}
    parents: list[list[Any]] = []  # anchor, values before it, deepest level within it
    values = 0
    for event in yaml.parse(text, _Loader):
        size, depth = 1, len(parents)
        if isinstance(event, yaml.CollectionStartEvent):
            parents.append([event.anchor, values, depth])
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before, depth = parents.pop()
            anchored[anchor], size = (values - before, depth - len(parents)), 0
        elif isinstance(event, yaml.AliasEvent):
            recursive = any(event.anchor == parent[0] for parent in parents)
            size, levels = (1, MAX_YAML_DEPTH) if recursive else anchored.get(event.anchor, (1, 0))
            depth += levels
        values += size
        if parents:
            parents[-1][2] = max(parents[-1][2], depth)
        if depth > MAX_YAML_DEPTH or values > MAX_YAML_VALUES:
            raise yaml.MarkedYAMLError(
                problem=f"past the limit of {MAX_YAML_DEPTH} levels of nesting or "
                f"{MAX_YAML_VALUES:,} values, aliases expanded",
                problem_mark=cast(yaml.Mark, event.start_mark),
            )


def suggest(name: object, known: Iterable[object]) -> str:
    """The end of an error message: the known name closest to `name`, or else a list of them."""
    names = [str(each) for each in known]
    if close := difflib.get_close_matches(str(name).lower(), names, n=1):
        return f"did you mean {close[0]!r}?"
    if len(names) > MOST_NAMES_LISTED:
        names[MOST_NAMES_LISTED:] = [f"and {len(names) - MOST_NAMES_LISTED:,} more"]
    return f"choose from {', '.join(names)}" if names else "none is declared"
