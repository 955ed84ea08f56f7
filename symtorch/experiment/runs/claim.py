"""Taking a run folder for a config: a new one, or one to resume."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from symtorch.experiment.config.loading import (
    FREE_KEYS,
    ExperimentConfig,
    dotted,
    is_file,
    stored_config,
)
from symtorch.experiment.runs import storage
from symtorch.experiment.runs.folder import (
    CONFIG_FILE,
    DISCOVERED_FILE,
    LOCK_FILE,
    NOTES_FILE,
    RESULT_FILE,
    SUMMARY_FILE,
    RunFolder,
    atomic_write,
    new_folder,
    short_hash,
    slug,
)
from symtorch.text import parse_yaml

RECORDS = (CONFIG_FILE, NOTES_FILE, SUMMARY_FILE)


@contextmanager
def claim_folder(config: ExperimentConfig) -> Iterator[RunFolder]:
    """Hold the config's run folder against other processes. It must be new, or be resumed.

    If an error comes before anything was trained, the folder is left as it was found.
    """
    if config.resume and config.out is None and not config.sweep:
        raise ValueError("resume=true needs out=FOLDER, the run to continue")
    folder = RunFolder(config.out or _default_folder(config))
    check_reuse(folder, config)
    folder.path.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder.path / LOCK_FILE).acquire(blocking=False)
    except Timeout:
        raise ValueError(
            f"another process is writing {folder.path}: wait for it, or choose another `out`"
        ) from None
    with held:
        more_work, progress = check_reuse(folder, config), _progress(folder)
        paths = (folder.path / name for name in RECORDS)
        records = {path: path.read_bytes() for path in paths if path.exists()}
        try:
            _begin(folder, config, more_work)
            yield folder
        except Exception:
            if _progress(folder) == progress:
                _put_back(folder, records)
            raise


def check_reuse(folder: RunFolder, config: ExperimentConfig) -> bool:
    """Refuse a folder that this config may not write, and say whether it adds work there."""
    if not folder.path.exists() or _holds_only(folder, LOCK_FILE, f"{CONFIG_FILE}.partial"):
        return True
    if not (config.resume or config.sweep):
        raise ValueError(f"{folder.path} exists: choose another `out`, or add resume=true")
    stored = stored_config(folder.read_config())
    if bool(stored.sweep) != bool(config.sweep):
        raise ValueError(
            f"{folder.path} holds {'one run' if config.sweep else 'a sweep'}: choose another `out`"
        )
    old, new = _settings(stored), _settings(config)
    changed = [key for key in old | new if old.get(key) != new.get(key)]
    refused = [f"{key} was {old.get(key)} and is now {new.get(key)}" for key in changed]
    if "steps" in changed and new["steps"] >= (
        done := _steps_run(folder, old["steps"], new["steps"])
    ):
        refused.pop(changed.index("steps"))
    elif "steps" in changed:
        refused[changed.index("steps")] += f", but {done:,} have run"
    files = _digests(config)
    refused += [
        f"the file of {key}, {new.get(key)}, has changed (to accept that, delete {NOTES_FILE})"
        for key, digest in folder.notes().get("files", {}).items()
        if files.get(key, digest) != digest and key not in changed
    ]
    if refused:
        raise ValueError(
            f"cannot continue {folder.path} with another config: {'; '.join(refused)}. Leave those "
            "as they were, or start afresh in another `out`"
        )
    return bool(changed or config.sweep)


def _begin(folder: RunFolder, config: ExperimentConfig, more_work: bool) -> None:
    if more_work:
        (folder.path / SUMMARY_FILE).unlink(missing_ok=True)
    values = config.model_dump() | {"out": None, "resume": False}
    with atomic_write(folder.path / CONFIG_FILE) as file:
        yaml.safe_dump(values, file, encoding="utf-8", sort_keys=False, allow_unicode=True)
    if files := _digests(config):
        folder.note(files=folder.notes().get("files", {}) | files)


def _put_back(folder: RunFolder, records: dict[Path, bytes]) -> None:
    for path, content in records.items():
        with atomic_write(path) as file:
            file.write(content)
    written = {each.name for each in folder.path.rglob("*") if not each.is_dir()}
    if not records and written <= {*RECORDS, LOCK_FILE, DISCOVERED_FILE}:
        # A run that was refused before it began must not block its corrected self.
        shutil.rmtree(folder.path, ignore_errors=True)


def _progress(folder: RunFolder) -> dict[Path, int]:
    """When each file that holds trained work was written."""
    names = (storage.CHECKPOINT_FILE, RESULT_FILE, "events.out.tfevents.*")
    return {path: path.stat().st_mtime_ns for name in names for path in folder.path.rglob(name)}


def _steps_run(folder: RunFolder, planned: int, wanted: int) -> int:
    """The most steps that a seed has taken, as far as it matters for taking `wanted`."""
    if wanted > planned or folder.finished or any(folder.path.glob(f"*/{RESULT_FILE}")):
        return planned
    checkpoints = folder.path.glob(f"seed_*/{storage.CHECKPOINT_FILE}")
    return max((storage.load(path, "checkpoint")["env_steps"] for path in checkpoints), default=0)


def _settings(config: ExperimentConfig) -> dict[str, Any]:
    """The keys that bear on what is learned, as they read back from a file."""
    values = config.model_dump(exclude=FREE_KEYS | {"format"})
    return dotted(parse_yaml(yaml.safe_dump(values), "the config"))


def _digests(config: ExperimentConfig) -> dict[str, str]:
    """A hash of each file of data that the config names, such as a graph or its rewards."""
    digests = {}
    for key, value in _settings(config).items():
        if isinstance(value, str) and is_file(value):
            with Path(value).expanduser().open("rb") as file:
                digests[key] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests


def _holds_only(folder: RunFolder, *names: str) -> bool:
    return all(each.name in names for each in folder.path.iterdir())


def _default_folder(config: ExperimentConfig) -> Path:
    """A new folder for a run; for a sweep, the same folder each time, so that it is continued."""
    name = str(getattr(config, "env", config.experiment))
    if not config.sweep:
        return new_folder(name)
    settings = config.model_dump_json(exclude=FREE_KEYS - {"sweep"})
    return Path("runs", f"{slug(name)}-sweep-{short_hash(settings)}")
