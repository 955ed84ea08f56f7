"""Playing a run's saved policies."""

import itertools
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import Env
from gymnasium.error import DependencyNotInstalled
from PIL import Image

from symtorch.experiment.config.loading import stored_config
from symtorch.experiment.config.task import find_symmetry
from symtorch.experiment.policies.files import policy_files, policy_from
from symtorch.experiment.runs import storage
from symtorch.experiment.runs.folder import RunFolder, atomic_write
from symtorch.experiment.studies.statistics import mean_of
from symtorch.integrations.gymnasium import MirrorEnv
from symtorch.rl.collecting.episode import Ongoing
from symtorch.rl.collecting.evaluation import Evaluator, fresh_seeds, returns_of, successes_of
from symtorch.rl.collecting.normalisers import normalisers
from symtorch.rl.policy import Policy
from symtorch.symmetry import NoKnownSymmetry, Spaces

MOST_FRAMES = 1000
MIRRORS_DRAWN = 16

Wrap = Callable[[Env[Any, Any]], Env[Any, Any]]


def policy_in_run(file: Path) -> Policy:
    """A saved policy. For a user's own module, the class that the config names is imported."""
    record = storage.load(file, "policy")
    return policy_from(record, named=_config_of(file).own_module if "module" in record else None)


def evaluate_run(path: Path, episodes: int, seed: int) -> list[dict[str, Any]]:
    """For each seed's policy, its return on the task, and on the task seen through the group."""
    files, seeds = policy_files(path), fresh_seeds(episodes, seed)
    policies, config = [*map(policy_in_run, files)], _config_of(files[0])
    views: dict[str, Wrap] = {"return": lambda env: env} | _mirrored(config, _folder_of(files[0]))
    rows = []
    with closing(Evaluator(lambda: config.make_env(evaluation=True))) as evaluator:
        for file, policy in zip(files, policies, strict=True):
            row = {"seed": file.parent.name.removeprefix("seed_")}
            limits = config.eval.max_steps, policy.record.get("longest_episode", 0)
            for name, view in views.items():
                played = evaluator.play(
                    policy.choose,
                    seeds,
                    *limits,
                    lambda env: view(policy.prepare(env)),  # noqa: B023
                )
                row[name] = str(mean_of(returns_of(played)))
                if (successes := successes_of(played)) is not None:
                    row[name.replace("return", "success")] = f"{successes.mean():.0%}"
            rows.append(row)
    return rows


def record_gif(path: Path, gif: Path, seed: int) -> None:
    """Record the first seed's policy for one episode, or for its first `MOST_FRAMES` steps."""
    file = policy_files(path)[0]
    config, policy = _config_of(file), policy_in_run(file)
    try:
        drawn = config.make_env(evaluation=True, render_mode="rgb_array")
    except ValueError as error:
        raise ValueError(
            f"--gif needs a task that takes render_mode='rgb_array': {error}"
        ) from None
    with closing(policy.prepare(drawn)) as env:
        episode = Ongoing(Spaces.of(env))
        episode.begin(*env.reset(seed=seed))
        frames = [_frame(env)]
        while not episode.over and len(frames) <= MOST_FRAMES:
            (action,) = policy.choose([episode])
            episode.advance(action, *env.step(action))
            frames.append(_frame(env))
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


def _config_of(policy_file: Path) -> Any:
    return stored_config(_folder_of(policy_file).read_config())


def _mirrored(config: Any, folder: RunFolder) -> dict[str, Wrap]:
    if config.symmetry == "orbits":
        return {}
    with closing(config.make_env()) as env:
        try:
            symmetry = find_symmetry(config, env, folder)
        except NoKnownSymmetry:
            return {}
    if symmetry.order == 1 or normalisers(env):
        return {}
    drawn = symmetry.draw((MIRRORS_DRAWN,), torch.Generator().manual_seed(0))
    elements = itertools.cycle(symmetry.elements()[1:] if symmetry.can_list else drawn)
    return {"mirrored return": lambda env: MirrorEnv(env, symmetry, next(elements))}
