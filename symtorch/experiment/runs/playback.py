"""Playing a run's saved policies."""

import itertools
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Env
from gymnasium.error import DependencyNotInstalled
from PIL import Image

from symtorch.dqn.actors import SEED_LIMIT
from symtorch.dqn.evaluation import Evaluator
from symtorch.experiment.dqn.config import DQNConfig
from symtorch.experiment.runs.folder import RunFolder, atomic_write
from symtorch.experiment.runs.storage import load_policy, policy_files
from symtorch.experiment.runs.task import DISCOVERED_FILE, find_symmetry, make_env
from symtorch.experiment.studies.statistics import mean_of
from symtorch.integrations.gymnasium import MirrorEnv
from symtorch.symmetry import NoKnownSymmetry

MOST_FRAMES = 1000


def evaluate_run(path: Path, episodes: int, seed: int) -> list[dict[str, Any]]:
    """For each seed's policy, its return on the task, and on the task seen through the group."""
    if episodes < 1 or seed < 0:
        raise ValueError("--episodes must be at least 1, and --seed at least 0")
    files = policy_files(path)
    config = _config_of(files[0])
    tasks = {"return": partial(make_env, config.env, **config.env_kwargs)}
    tasks |= _mirrored(config, tasks["return"], _folder_of(files[0]))
    # Training draws its episodes' seeds from below the limit, so these are new.
    reset_seeds = SEED_LIMIT + np.random.default_rng(seed).integers(SEED_LIMIT, size=(1, episodes))
    rows: list[dict[str, Any]] = [
        {"seed": file.parent.name.removeprefix("seed_")} for file in files
    ]
    policies = [load_policy(file) for file in files]
    for name, make in tasks.items():
        with closing(Evaluator(make)) as evaluator:
            for row, policy in zip(rows, policies, strict=True):
                (returns,) = evaluator.returns(policy, reset_seeds)
                row[name] = f"{mean_of(returns):.4g}"
    return rows


def record_gif(path: Path, gif: Path, seed: int) -> None:
    """Record the first seed's policy for one episode, or for its first `MOST_FRAMES` steps."""
    file = policy_files(path)[0]
    config, policy = _config_of(file), load_policy(file)
    with closing(make_env(config.env, **config.env_kwargs | {"render_mode": "rgb_array"})) as env:
        obs, _ = env.reset(seed=seed)
        frames = [_frame(env)]
        for _ in range(MOST_FRAMES):
            obs, _, terminated, truncated, _ = env.step(int(policy(obs)))
            frames.append(_frame(env))
            if terminated or truncated:
                break
        milliseconds = max(20, round(1000 / env.metadata.get("render_fps", 30)))
    with atomic_write(gif) as out:
        frames[0].save(
            out, "GIF", append_images=frames[1:], duration=milliseconds, loop=0, save_all=True
        )


def _frame(env: Env[Any, Any]) -> Image.Image:
    try:
        pixels = env.render()
    except (DependencyNotInstalled, NotImplementedError) as error:
        cause = str(error) or "it has no render()"
        raise ValueError(f"the environment cannot be drawn: {cause}") from None
    if not isinstance(pixels, np.ndarray):
        raise ValueError("the environment cannot be drawn: render() gives no rgb_array")
    return Image.fromarray(pixels).quantize(64, Image.Quantize.FASTOCTREE)


def _folder_of(policy_file: Path) -> RunFolder:
    return RunFolder(policy_file.absolute().parents[1])


def _config_of(policy_file: Path) -> DQNConfig:
    return DQNConfig.model_validate(_folder_of(policy_file).read_config())


def _mirrored(
    config: DQNConfig, make: Callable[[], Env[Any, Any]], folder: RunFolder
) -> dict[str, Any]:
    if config.symmetry == "discover":
        config = config.model_copy(update={"symmetry": folder.path / DISCOVERED_FILE})
    with closing(make()) as env:
        try:
            symmetry = find_symmetry(config, env, folder)
        except NoKnownSymmetry:
            return {}
    if symmetry.order in (None, 1):
        return {}
    elements = itertools.cycle(range(1, symmetry.order or 0))
    return {"mirrored return": lambda: MirrorEnv(make(), symmetry, next(elements))}
