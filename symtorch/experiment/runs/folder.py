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

from symtorch.experiment.runs.history import mean_score, when_solved
from symtorch.text import read_yaml

CONFIG_FILE = "config.yaml"
SUMMARY_FILE = "summary.json"
LOCK_FILE = ".lock"
RESULT_FILE = "result.json"
NOTES_FILE = "notes.json"
DISCOVERED_FILE = "symmetry.yaml"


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
            raise ValueError(
                f"{self.path} is not a run folder: it has no {CONFIG_FILE}. Name the `out` folder "
                "of a run or a sweep"
            )
        return read_yaml(self.path / CONFIG_FILE)

    def runs(self) -> list[RunFolder]:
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
        return _read_json(self.path / SUMMARY_FILE)

    def steps_done(self, seed: int) -> int:
        """The steps of a seed's result, or 0 if it has none."""
        path = self.path / f"seed_{seed}" / RESULT_FILE
        return _read_json(path)["env_steps"] if path.is_file() else 0

    def read_result(self, seed: int, threshold: float | None) -> dict[str, Any]:
        return with_todays_keys(_read_json(self.seed(seed) / RESULT_FILE), threshold)

    def notes(self) -> dict[str, Any]:
        """What a resumed run must know, besides its config."""
        return _read_json(path) if (path := self.path / NOTES_FILE).is_file() else {}

    def note(self, **facts: Any) -> None:
        write_json(self.path / NOTES_FILE, self.notes() | facts)


def with_todays_keys(result: dict[str, Any], threshold: float | None) -> dict[str, Any]:
    """A seed's result; in format 1, `steps_to_solve` was the first evaluation that solved."""
    if "first_solved" in result:
        return result
    curve = result["evaluations"]
    return result | when_solved(curve, threshold) | {"mean_return": mean_score(curve)}


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is damaged, and was left as it is: {error}") from None


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def new_folder(name: str) -> Path:
    """An unused path in `runs/`, from a name and the time."""
    stem = f"{slug(name)}-{datetime.now():%Y%m%d-%H%M%S}"
    paths = (Path("runs", f"{stem}-{n}" if n > 1 else stem) for n in itertools.count(1))
    return next(path for path in paths if not path.exists())


def slug(name: str) -> str:
    return "".join(each if each.isalnum() else "-" for each in name.lower())
