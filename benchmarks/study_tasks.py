"""The tasks of the study, and the runs that each stands for. study.yaml describes the format."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveInt, field_validator

from benchmarks.harness import FIRST_SEED, ROOT
from symtorch.experiment.config.loading import ExperimentConfig, config_from
from symtorch.settings import Settings
from symtorch.text import read_yaml

TASKS_FILE = ROOT / "benchmarks" / "study.yaml"
BASELINE = "none"


class Task(Settings):
    title: str
    group: str
    order: float | None = None
    tuned: bool
    ours: bool = False
    measure: Literal["threshold", "curve"] = "threshold"
    seeds: PositiveInt
    config: str | None = None
    set: dict[str, Any] = Field(default_factory=dict)
    methods: dict[str, dict[str, Any] | None]

    @field_validator("methods")
    @classmethod
    def _both_sides(cls, methods: dict[str, Any]) -> dict[str, Any]:
        if BASELINE not in methods or next(iter(methods)) == BASELINE:
            raise ValueError(f"list the default method first, and `{BASELINE}` after it")
        return methods

    @property
    def default_method(self) -> str:
        return next(iter(self.methods))

    def seed_list(self, method: str) -> range:
        return range(FIRST_SEED, FIRST_SEED + (self.methods[method] or {}).get("seeds", self.seeds))

    def config_for(self, method: str, **more: Any) -> ExperimentConfig:
        keys = {"method": method, **self.set, **(self.methods[method] or {}), "sweep": {}, **more}
        file = keys.pop("config", self.config)
        return config_from(file and str(ROOT / file), keys)


def read_tasks(path: Path = TASKS_FILE) -> dict[str, Task]:
    return {name: Task.model_validate(entry) for name, entry in read_yaml(path).items()}


def run_folder(out: Path, task: str, method: str, seed: int) -> Path:
    """Each seed is a run of its own, so that more can be added, and each can go to any worker."""
    return out / task / method / str(seed)
