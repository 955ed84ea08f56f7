"""Typed configs: the command line over the file, over the defaults."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from copy import deepcopy
from pathlib import Path
from typing import Annotated, Any, Literal

import torch
from gymnasium.spaces import Box
from pydantic import Field, PositiveInt, ValidationError, field_validator

from symtorch.experiment.kinds import find_kind
from symtorch.experiment.runs.folder import CONFIG_FILE
from symtorch.settings import AnyCase, Settings, Word
from symtorch.text import parse_yaml, read_yaml

MAX_SEEDS = 10_000
# Below these, a key may be a name of the user's, whose letter case counts.
USERS_OWN_KEYS = {"env_kwargs", "symmetry", "kwargs"}
# These say where, when and whether training executes, and leave what it learns as it is.
FREE_KEYS = {
    *("out", "resume", "device", "workers", "launcher", "ray_address", "sweep"),
    *("checkpoint_seconds", "check", "tolerance"),
}


class ExperimentConfig(Settings):
    """The keys that every kind of experiment has."""

    experiment: Word = "dqn"
    format: Literal[1, 2] = 2  # whose defaults fill the keys that are not given
    seeds: int | list[int] = 1
    out: str | None = None
    resume: bool = False
    device: Annotated[Literal["auto", "cpu", "cuda"], AnyCase] = "auto"
    workers: PositiveInt | None = None
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    launcher: Annotated[Literal["local", "ray"], AnyCase] = "local"
    ray_address: str | None = None

    @field_validator("seeds", mode="before")
    @classmethod
    def _check_seeds(cls, seeds: Any) -> Any:
        listed = isinstance(seeds, list)
        if any(
            type(each) is not int or not 0 <= each < 2**32
            for each in (seeds if listed else [seeds])
        ):
            raise ValueError("give a count, or a list of whole numbers from 0, such as [1000,1001]")
        if not 1 <= (len(seeds) if listed else seeds) <= MAX_SEEDS:
            raise ValueError(f"give from 1 to {MAX_SEEDS:,} seeds; for seed 0 alone, write [0]")
        if listed and len(set(seeds)) < len(seeds):
            raise ValueError("a seed is listed twice")
        return seeds

    @field_validator("sweep", mode="before")
    @classmethod
    def _flatten_sweep(cls, sweep: Any) -> Any:
        return dotted(sweep) if isinstance(sweep, dict) else sweep

    @property
    def seed_list(self) -> list[int]:
        return self.seeds if isinstance(self.seeds, list) else list(range(self.seeds))

    @property
    def cores(self) -> int:
        """How many processes or threads this run may use."""
        usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
        return self.workers or (len(usable) if usable else os.cpu_count() or 1)

    @property
    def torch_device(self) -> torch.device:
        """`auto` is the CPU, the one device on which training is known to work and be quick."""
        if self.device == "cuda" and not torch.cuda.is_available():
            raise ValueError("device=cuda, but torch finds no CUDA device here: use device=cpu")
        return torch.device("cuda" if self.device == "cuda" else "cpu")


def is_file(name: str) -> bool:
    """`Path.is_file` raises for a name that is too long to be one."""
    return os.path.isfile(os.path.expanduser(name))  # noqa: PTH111, PTH113


def load_config(arguments: Sequence[str]) -> ExperimentConfig:
    """The config that `[CONFIG.yaml] [key=value ...]` describes.

    With `resume=true` and no file, the file is the one in the run folder.
    """
    files = [each for each in arguments if "=" not in each or is_file(each)]
    if len(files) > 1:
        raise ValueError(f"give one config file, and settings as key=value, not {' '.join(files)}")
    overrides = dict(_parse_override(each) for each in arguments if each not in files)
    return config_from(files[0] if files else None, overrides)


def config_from(file: str | None, overrides: Mapping[str, Any]) -> ExperimentConfig:
    overrides = {key: _plain(value) for key, value in overrides.items()}
    given = with_overrides({}, overrides)
    if file is None and given.get("resume") is True and given.get("out") is not None:
        if stored := _stored_in(given):
            return stored_config(with_overrides(stored, overrides))
        if not given.keys() & {"env", "experiment", "sweep"}:
            raise ValueError(
                f"there is no run in {given['out']} to resume: check `out`; or, to start one "
                "there, give a config file or env=ID"
            )
    values = with_overrides(_read(file) if file else {}, overrides)
    return _of_format_1(values) or build_config(values)


def _plain(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def build_config(values: Mapping[str, Any]) -> ExperimentConfig:
    """Validate nested plain values as the config of the experiment that they name."""
    values = {"experiment": values.get("experiment") or _default_experiment(values)} | dict(values)
    kind = find_kind(str(values["experiment"]).lower())
    if values.get("format") == 1:
        given = {key.lower() for key in dotted(values)}
        then = getattr(kind, "FORMAT_1_DEFAULTS", {})
        values = with_overrides(values, {k: v for k, v in then.items() if k not in given})
    try:
        return kind.Config.model_validate(values)
    except ValidationError as error:
        raise ValueError("; ".join(map(_describe, error.errors()[:3]))) from None


def _default_experiment(values: Mapping[str, Any]) -> str:
    """SAC for a Box of actions. What is wrong with a task is left for its run to say."""
    from symtorch.experiment.config.task import TaskConfig  # It extends this module's class.

    task = {key: values[key] for key in ("env", "env_kwargs", "wrappers") if key in values}
    swept = dotted(values["sweep"]) if isinstance(values.get("sweep"), dict) else {}
    with suppress(Exception):
        first = {key: each[0] for key, each in swept.items() if key.startswith(("env", "wrappers"))}
        with closing(TaskConfig(**with_overrides(task, first)).make_env()) as env:
            return "sac" if isinstance(env.action_space, Box) else "dqn"
    # The task cannot be made. So that this is the error, and not an unknown key, go by the keys.
    sac, dqn = (find_kind(name).AgentSettings.model_fields.keys() for name in ("sac", "dqn"))
    agent = values.get("agent")
    return "sac" if isinstance(agent, dict) and agent.keys() & (sac - dqn) else "dqn"


def stored_config(values: Mapping[str, Any]) -> ExperimentConfig:
    """The config of a run folder, with the keys that have been added since it was written."""
    return build_config({"format": 1, **values})


def _stored_in(values: Mapping[str, Any]) -> dict[str, Any]:
    path = f"{values.get('out')}/{CONFIG_FILE}"
    return _read(str(Path(path).expanduser())) if is_file(path) else {}


def _of_format_1(values: Mapping[str, Any]) -> ExperimentConfig | None:
    """The config that continues a run or a sweep of format 1, if these values name one."""
    if values.get("out") is not None:
        stored = _stored_in(values)
        return stored_config(values) if stored and stored.get("format", 1) == 1 else None
    # A sweep's own folder is named by a hash of all its keys, to which some have been added.
    for path in (
        sorted(Path("runs").glob(f"*-sweep-*/{CONFIG_FILE}")) if values.get("sweep") else ()
    ):
        with suppress(ValueError):
            old, new = stored_config(_read(str(path))), stored_config(values)
            if old.format == 1 and _same_sweep(old, new):
                return new.model_copy(update={"out": str(path.parent)})
    return None


def _same_sweep(*configs: ExperimentConfig) -> bool:
    return len({each.model_dump_json(exclude=FREE_KEYS - {"sweep"}) for each in configs}) == 1


def with_overrides(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of nested `values` with dotted keys set."""
    merged = deepcopy(dict(values))
    for key, value in overrides.items():
        first, *rest = key.split(".")
        *path, last = first.lower(), *rest
        section, own = merged, USERS_OWN_KEYS & {name.lower() for name in path}
        for name in path:
            if not isinstance(section.get(name), dict):
                section[name] = {}
            section = section[name]
        if not own:
            last = next((key for key in section if str(key).lower() == last.lower()), last)
        section[last] = value
    return merged


def dotted(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested values under flat keys, such as `agent.lr`."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, Mapping) and value:
            flat |= dotted(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def _read(path: str) -> dict[str, Any]:
    values = read_yaml(path)
    if not isinstance(values, dict):
        raise ValueError(f"{path} holds no `key: value` lines")
    return with_overrides({}, {str(key): value for key, value in values.items()})


def _parse_override(argument: str) -> tuple[str, Any]:
    key, text = argument.split("=", 1)
    # A folder may be called 007 or 1e3.
    return key, text if key == "out" else parse_yaml(text, f"the value of {key}")


def _describe(error: Any) -> str:
    message = error["msg"].removeprefix("Value error, ")
    key = ".".join(str(part) for part in error["loc"])
    if error["type"] in ("tuple_type", "list_type"):
        message = "give a list in brackets, as in [a,b]"
    if error["type"] == "model_type":
        named = error["ctx"]["class_name"] == "EntryPoint"
        message = "give keys, as in " + (
            '{entry_point: "module:Class"}' if named else f"{key}.KEY=VALUE"
        )
    if error["type"] != "value_error":
        message = f"{message[0].lower()}{message[1:]}, not {error['input']!r:.60}"
    return f"{key}: {message}" if key else message
