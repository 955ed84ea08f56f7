"""The tasks on which DQN is tuned and measured, with and without symmetry."""

from pathlib import Path
from typing import Any

from symtorch.experiment.runs.config import load_config

CONFIGS = Path(__file__).parents[1] / "configs"
RESULTS = Path("runs", "benchmarks")
# Tuning uses seeds below 100.
SEEDS = range(3000, 3020)
TASKS = ("cartpole", "acrobot", "lunarlander", "grid", "dispatch", "reach")


def config_file(task: str, symmetric: bool = True) -> str:
    return str(CONFIGS / (f"{task}_dqn.yaml" if symmetric else f"baselines/{task}_none.yaml"))


def agent_settings(config: Any) -> dict[str, Any]:
    """The arguments of `symtorch.DQN` that a config stands for."""
    return config.agent.model_dump(exclude={"network"}) | {"method": config.method}


def shipped(task: str, symmetric: bool = True) -> Any:
    return load_config([config_file(task, symmetric)])
