"""One module for each kind of experiment, which the config key `experiment` names.

A module defines `Config`, a subclass of `ExperimentConfig`, and
`run(config, folder)`, which writes its results into that `RunFolder` and calls `folder.finish`.
It may define `compare(folders, out)`, with which a sweep ends.
"""

import pkgutil
from importlib import import_module
from types import ModuleType

from symtorch.text import suggest


def find_kind(name: str) -> ModuleType:
    names = [found.name for found in pkgutil.iter_modules(__path__)]
    if name not in names:
        raise ValueError(f"unknown experiment {name!r}; {suggest(name, names)}")
    return import_module(f"{__name__}.{name}")
