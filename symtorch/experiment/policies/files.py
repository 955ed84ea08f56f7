"""Saving and loading the policy of any learner."""

from contextlib import suppress
from copy import deepcopy
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from gymnasium import ObservationWrapper, Wrapper
from gymnasium.wrappers import NormalizeObservation
from torch import nn

from symtorch import dqn, sac
from symtorch.environments import layers
from symtorch.experiment.config.entry_points import EntryPoint
from symtorch.experiment.runs import storage
from symtorch.experiment.runs.migrations import upgrade_policy
from symtorch.experiment.runs.recipe import Recipe, build_module
from symtorch.rl import Agent
from symtorch.rl.collecting.normalisers import observation_statistics
from symtorch.rl.networks.mlp import Network
from symtorch.rl.policy import Policy, require_policy, spaces_of
from symtorch.symmetry import SymmetryError
from symtorch.symmetry.records import symmetry_from_record, symmetry_record
from symtorch.tabular.policy import TableActor

POLICIES = {"dqn": dqn.Policy, "sac": sac.Policy}
# Building these runs nothing but symtorch's own code.
OUR_NETWORKS = ("symtorch.nn:EquivariantMLP", "symtorch.nn:SetNetwork")


def save_policy(policy: Policy, path: str | PathLike[str]) -> None:
    """Write a policy for `load_policy`."""
    require_policy(policy)
    storage.save(Path(path), "policy", policy.record)


def load_policy(path: str | PathLike[str], network: Network | None = None) -> Any:
    """Load the best evaluated policy of a seed. No code is run.

    Args:
        path: A seed's folder such as `runs/acrobot/seed_0`, a run of one seed, or a policy file.
        network: The user's own network or learner, or a function that builds it.
    """
    return policy_from(storage.load(only_policy_file(Path(path).expanduser()), "policy"), network)


def policy_from(
    record: dict[str, Any], network: Network | None = None, named: EntryPoint | None = None
) -> Policy:
    """The policy of a record. Its own module is `network`, or else is built from `named`."""
    if network is None and (module := record.get("module")):
        if named is None and module["entry_point"] not in OUR_NETWORKS:
            raise ValueError(
                f"this policy has a user's own module, {module['entry_point']}, and loading runs "
                "no code: build it, and pass it as network="
            )
        symmetry = record["module_symmetry"] and symmetry_from_record(record["module_symmetry"])
        network = partial(build_module, named or EntryPoint(**module), spaces_of(record), symmetry)
    record = upgrade_policy(record, network)
    if record["kind"] in POLICIES:
        return POLICIES[record["kind"]](record, network)
    if record["kind"] == "table":
        return Policy(record, TableActor(record))
    if network is None:
        raise ValueError("this policy belongs to a user's own learner: pass one as network=")
    return Policy(record, deepcopy(network) if isinstance(network, nn.Module) else network())


def policy_of_run(recipe: Recipe, agent: Agent) -> dict[str, Any]:
    """An agent's present policy, with what the run's config has put round it."""
    record, env = agent.policy_record(), agent.collector.envs[0]
    record["longest_episode"] = agent.collector.longest
    if named := recipe.config.own_module:
        record |= {"module": named.model_dump(), "module_symmetry": None}
        with suppress(SymmetryError):
            record["module_symmetry"] = recipe.symmetry and symmetry_record(recipe.symmetry)
    if statistics := observation_statistics(env):
        # The last thing done to an observation is the one that a policy can do for itself.
        last = next(each for each in layers(env) if _changes_observations(each))
        epsilon = last.epsilon if isinstance(last, NormalizeObservation) else None
        record |= {"normalisers": statistics, "epsilon": epsilon}
    return record


def policy_files(path: Path) -> list[Path]:
    """The policies at or just below `path`, in the order of their seeds."""
    if path.is_file():
        return [path]
    found = [*path.glob(storage.POLICY_FILE), *path.glob(f"seed_*/{storage.POLICY_FILE}")]
    if not found:
        raise ValueError(
            f"there is no policy in {path}: name a run or one of its seed folders. A "
            "sweep has its runs one level down"
        )
    return sorted(found, key=lambda each: (len(str(each)), each))


def only_policy_file(path: Path) -> Path:
    first, *others = policy_files(path)
    if others:
        raise ValueError(f"{path} holds several seeds: choose one, such as {first.parent}")
    return first


def _changes_observations(wrapper: Wrapper[Any, Any, Any, Any]) -> bool:
    changed_space = wrapper.observation_space is not wrapper.env.observation_space
    return changed_space or isinstance(wrapper, ObservationWrapper)
