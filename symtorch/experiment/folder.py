"""The folder that holds one run."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, Any

import yaml
from filelock import FileLock, Timeout

from symtorch.experiment.config import CONFIG_FILE, ExperimentConfig, dotted
from symtorch.text import read_yaml

SUMMARY_FILE = "summary.json"
LOCK_FILE = ".lock"
# These say where and how a run executes, and leave its results as they are.
_FREE_KEYS = {"out", "resume", "device", "workers", "launcher", "ray_address", "checkpoint_seconds"}


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that replaces `path` only once it is whole on disk."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror}; any earlier one is intact") from None
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    with atomic_write(path) as file:
        file.write(json.dumps(content, indent=1).encode())


class RunFolder:
    """A run's `config.yaml`, one `seed_K/` per seed, and `summary.json` once it has finished."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()

    def seed(self, seed: int) -> Path:
        """The folder of one seed, made if need be."""
        path = self.path / f"seed_{seed}"
        path.mkdir(exist_ok=True)
        return path

    def read_config(self) -> dict[str, Any]:
        if not (self.path / CONFIG_FILE).is_file():
            raise ValueError(f"{self.path} is not a run folder: it has no {CONFIG_FILE}")
        return read_yaml(self.path / CONFIG_FILE)

    @property
    def finished(self) -> bool:
        return (self.path / SUMMARY_FILE).is_file()

    def finish(self, summary: dict[str, Any]) -> None:
        """Write `summary.json`, which marks the run as done."""
        write_json(self.path / SUMMARY_FILE, summary)

    def read_summary(self) -> dict[str, Any]:
        if not self.finished:
            raise ValueError(f"{self.path} has not finished: continue it with resume=true")
        return json.loads((self.path / SUMMARY_FILE).read_bytes())


@contextmanager
def claim_folder(config: ExperimentConfig) -> Iterator[RunFolder]:
    """Hold the config's run folder against other processes. It must be new, or be resumed."""
    if config.resume and config.out is None:
        raise ValueError("resume=true needs out=FOLDER, the run to continue")
    folder = RunFolder(config.out or _new_folder(config))
    _check_reuse(folder, config)
    folder.path.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder.path / LOCK_FILE).acquire(blocking=False)
    except Timeout:
        raise ValueError(f"another process is writing {folder.path}") from None
    with held:
        values = config.model_dump(mode="json") | {"out": None, "resume": False}
        if _check_reuse(folder, config):
            (folder.path / SUMMARY_FILE).unlink(missing_ok=True)
        with atomic_write(folder.path / CONFIG_FILE) as file:
            yaml.safe_dump(values, file, encoding="utf-8", sort_keys=False, allow_unicode=True)
        yield folder


def _new_folder(config: ExperimentConfig) -> Path:
    words = str(getattr(config, "env", config.experiment))
    name = "".join(each if each.isalnum() else "-" for each in words.lower())
    path = stem = Path("runs", f"{name}-{datetime.now():%Y%m%d-%H%M%S}")
    copies = 1
    while path.exists():
        copies += 1
        path = Path(f"{stem}-{copies}")
    return path


def _check_reuse(folder: RunFolder, config: ExperimentConfig) -> bool:
    """Refuse a folder that this config may not write, and say whether it has more to do there."""
    ours = {LOCK_FILE, f"{CONFIG_FILE}.partial"}
    if not folder.path.exists() or all(each.name in ours for each in folder.path.iterdir()):
        return True
    if not (config.resume or config.sweep):
        raise ValueError(f"{folder.path} exists: choose another `out`, or add resume=true")
    old, new = dotted(folder.read_config()), dotted(config.model_dump(mode="json"))
    changed = [key for key in old | new if key not in _FREE_KEYS and old.get(key) != new.get(key)]
    refused = [
        f"{key} was {old.get(key)} and is now {new.get(key)}"
        for key in changed
        if not (key == "steps" and new.get(key, 0) > old.get(key, 0))
    ]
    if refused:
        raise ValueError(f"cannot continue {folder.path} with another config: {'; '.join(refused)}")
    return bool(changed)
