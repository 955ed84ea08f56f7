"""The folder that holds one run."""

import hashlib
import itertools
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, Any

import yaml
from filelock import FileLock, Timeout

from symtorch.experiment.runs.config import CONFIG_FILE, ExperimentConfig, dotted
from symtorch.text import parse_yaml, read_yaml

SUMMARY_FILE = "summary.json"
LOCK_FILE = ".lock"
# These say where, when and whether training executes, and leave what it learns as it is.
FREE_KEYS = {
    *("out", "resume", "device", "workers", "launcher", "ray_address", "sweep"),
    *("checkpoint_seconds", "check", "tolerance"),
}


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

    def runs(self) -> list["RunFolder"]:
        """This run, or the runs of this sweep."""
        if not self.read_config().get("sweep"):
            return [self]
        return [RunFolder(each.parent) for each in sorted(self.path.glob(f"*/{CONFIG_FILE}"))]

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
    if config.resume and config.out is None and not config.sweep:
        raise ValueError("resume=true needs out=FOLDER, the run to continue")
    folder = RunFolder(config.out or _default_folder(config))
    check_reuse(folder, config)
    folder.path.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder.path / LOCK_FILE).acquire(blocking=False)
    except Timeout:
        raise ValueError(f"another process is writing {folder.path}") from None
    with held:
        if check_reuse(folder, config):
            (folder.path / SUMMARY_FILE).unlink(missing_ok=True)
        values = config.model_dump() | {"out": None, "resume": False}
        with atomic_write(folder.path / CONFIG_FILE) as file:
            yaml.safe_dump(values, file, encoding="utf-8", sort_keys=False, allow_unicode=True)
        try:
            yield folder
        except Exception:
            # A run that was refused before it began must not block its corrected self.
            if _holds_only(folder, LOCK_FILE, CONFIG_FILE):
                (folder.path / CONFIG_FILE).unlink()
                (folder.path / LOCK_FILE).unlink(missing_ok=True)
                folder.path.rmdir()
            raise


def check_reuse(folder: RunFolder, config: ExperimentConfig) -> bool:
    """Refuse a folder that this config may not write, and say whether it adds work there."""
    if not folder.path.exists() or _holds_only(folder, LOCK_FILE, f"{CONFIG_FILE}.partial"):
        return True
    if not (config.resume or config.sweep):
        raise ValueError(f"{folder.path} exists: choose another `out`, or add resume=true")
    stored = folder.read_config()
    if bool(stored.get("sweep")) != bool(config.sweep):
        raise ValueError(
            f"{folder.path} holds {'one run' if config.sweep else 'a sweep'}: choose another `out`"
        )
    old, new = (
        dotted({key: value for key, value in values.items() if key not in FREE_KEYS})
        for values in (stored, parse_yaml(yaml.safe_dump(config.model_dump()), "the config"))
    )
    changed = [key for key in old | new if old.get(key) != new.get(key)]
    refused = [
        f"{key} was {old.get(key)} and is now {new.get(key)}"
        for key in changed
        if not (key == "steps" and new.get(key, 0) > old.get(key, 0))
    ]
    if refused:
        raise ValueError(f"cannot continue {folder.path} with another config: {'; '.join(refused)}")
    return bool(changed or config.sweep)


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _holds_only(folder: RunFolder, *names: str) -> bool:
    return all(each.name in names for each in folder.path.iterdir())


def _default_folder(config: ExperimentConfig) -> Path:
    """A new folder for a run; for a sweep, the same folder each time, so that it is continued."""
    name = str(getattr(config, "env", config.experiment))
    if not config.sweep:
        return new_folder(name)
    settings = config.model_dump_json(exclude=FREE_KEYS - {"sweep"})
    return Path("runs", f"{_slug(name)}-sweep-{short_hash(settings)}")


def new_folder(name: str) -> Path:
    """An unused path in `runs/`, from a name and the time."""
    stem = f"{_slug(name)}-{datetime.now():%Y%m%d-%H%M%S}"
    paths = (Path("runs", f"{stem}-{n}" if n > 1 else stem) for n in itertools.count(1))
    return next(path for path in paths if not path.exists())


def _slug(name: str) -> str:
    return "".join(each if each.isalnum() else "-" for each in name.lower())
