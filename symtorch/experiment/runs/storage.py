"""Checkpoint and policy files: versioned, atomic, and loaded without running code."""

import pickle
from itertools import repeat
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from symtorch.dqn import Policy
from symtorch.dqn.networks import Network
from symtorch.experiment.runs.folder import atomic_write
from symtorch.symmetry.spaces import join, stack

FORMAT_VERSION = 1
CHECKPOINT_FILE = "checkpoint.pt"
POLICY_FILE = "policy.pt"


def save(path: Path, kind: str, content: dict[str, Any]) -> None:
    with atomic_write(path) as file:
        try:
            torch.save({"format": f"symtorch {kind}", "version": FORMAT_VERSION, **content}, file)
        except RuntimeError as error:
            # torch hides a failed write behind a complaint about its archive.
            raise error.__context__ or error from None


def load(path: Path, kind: str) -> dict[str, Any]:
    if not path.is_file():
        raise ValueError(f"there is no {kind} at {path}")
    try:
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except (RuntimeError, OSError, EOFError, pickle.UnpicklingError):
        raise ValueError(
            f"{path} is cut off, damaged or not a {kind}, and was left as it is: restore a copy, "
            "or delete it to train that seed again"
        ) from None
    if not isinstance(content, dict) or content.pop("format", None) != f"symtorch {kind}":
        raise ValueError(f"{path} is not a symtorch {kind}")
    if (version := content.pop("version", None)) != FORMAT_VERSION:
        raise ValueError(f"{path} has format version {version}: upgrade symtorch to read it")
    return content


def save_policy(policy: Policy, path: str | PathLike[str]) -> None:
    """Write a policy for `load_policy`."""
    save(Path(path), "policy", policy.record)


def load_policy(path: str | PathLike[str], network: Network | None = None) -> Policy:
    """Load the best evaluated policy of a seed. No code is run.

    Args:
        path: A seed's folder such as `runs/acrobot/seed_0`, a run of one seed, or a policy file.
        network: The user's own module, or a function that builds it, if one was trained.
    """
    found = policy_files(Path(path).expanduser())
    if len(found) > 1:
        raise ValueError(f"{path} holds several seeds: choose one, such as {found[0].parent}")
    return Policy(load(found[0], "policy"), network)


def policy_files(path: Path) -> list[Path]:
    """The policies at or just below `path`, in the order of their seeds."""
    if path.is_file():
        return [path]
    found = [*path.glob(POLICY_FILE), *path.glob(f"seed_*/{POLICY_FILE}")]
    if not found:
        raise ValueError(f"there is no policy in {path}: name a DQN run or one of its seed folders")
    return sorted(found, key=lambda each: (len(str(each)), each))


def export_policy(policy: Policy, path: str | PathLike[str]) -> None:
    """Write a `torch.export` program that needs only torch, for batches of any size.

    It takes tensors `(rows, ...)` nested as the observation space is, and returns `(rows,)`.
    """
    example = stack(policy.observation_space, [policy.observation_space.sample() for _ in range(3)])
    rows = torch.export.Dim("rows")
    shapes = join(policy.observation_space, repeat({0: rows}))
    program = torch.export.export(policy, (example,), dynamic_shapes=(shapes,))
    # The weights are views of larger tensors, which the archive would hold whole.
    for name, constant in program.constants.items():
        program.constants[name] = constant.detach().clone()
    with atomic_write(Path(path)) as file:
        torch.export.save(program, file)
