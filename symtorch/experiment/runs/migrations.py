"""Bringing what format 1 stored into today's form."""

from typing import Any

import torch
from torch import Tensor

from symtorch.dqn.policy import untrained_q
from symtorch.dqn.qfunction import QFunction
from symtorch.rl.networks.mlp import MLP, Network
from symtorch.rl.replay.buffer import NO_ROW
from symtorch.rl.replay.observations import store_for
from symtorch.symmetry.spaces import leaves

# What DQN did then, where its defaults have changed since.
FORMAT_1_AGENT = {
    "hidden": [64, 64],
    "dueling": True,
    "cut_at_random": False,
    "bins": 1,
    "bfloat16": False,
    "layer_norm": False,
    "robust_inputs": False,
    "channel_axis": "shorter",
    "policy_tau": 1.0,
    "wait_for_reward": False,
    "hindsight": 0,
}


def upgrade_policy(record: dict[str, Any], network: Network | None) -> dict[str, Any]:
    if "kind" in record:
        return record
    record = _described(record)
    return record | {"state": _q_state(record["state"], untrained_q(record, network))}


def upgrade_checkpoint(saved: dict[str, Any], agent: Any) -> dict[str, Any]:
    """The checkpoint of `agent`, which is untrained and lends the parts that format 1 lacked."""
    if saved["version"] > 1:
        return saved
    old, member, state = saved["agent"], saved["agent"]["member"], agent.state_dict()
    resets, exploration, sampling = member["streams"]
    held = [None if each is None else torch.tensor(each) for each in member["held_actions"]]
    state |= {
        "learner": state["learner"] | _learner(old, agent.learner, saved["updates"]),
        "counts": [0, saved["updates"]],
        "replay": _replay(member["replay"], agent.replay),
        "explorer": {"held": held, "generator": exploration},
        "minibatches": {"rows": sampling, "elements": member["augmentation"]},
        "resets": resets,
    }
    state["collector"]["episodes"] = _episodes(member["actor"])
    return saved | {"agent": state, "history": _history(saved["history"], agent.learner.online)}


def _described(record: dict[str, Any]) -> dict[str, Any]:
    group = {"spaces": record["spaces"], "generators": record["averaged"] or []}
    return record | {
        "kind": "dqn",
        "settings": FORMAT_1_AGENT | record["settings"],
        "symmetry": group | {"factors": [], "frame": {}, "tolerance": None},
        "method": "equivariant",
    }


def _q_state(old: dict[str, Tensor], q: QFunction, prefix: str = "") -> dict[str, Tensor]:
    """The weights were one padded vector."""
    state, flat = {"units": old["values"].flatten()}, old[f"{prefix}weights"]
    trained = {name: each for name, each in q.network.named_parameters() if each.requires_grad}
    sizes = [each.numel() for each in trained.values()]
    if not 0 <= len(flat) - sum(sizes) < 64:
        raise ValueError("the saved weights do not fit this network: pass the one that was trained")
    for (name, like), part in zip(trained.items(), flat[: sum(sizes)].split(sizes), strict=True):
        state[f"network.{name}"] = part.view_as(like)
    for name in q.network.state_dict():
        if f"{prefix}{name}" in old and not isinstance(q.network, MLP):
            state[f"network.{name}"] = old[f"{prefix}{name}"]
    for index in q.encoder.vectors:
        like = q.state_dict()[f"encoder.norm.moments.{index}.scale"]
        scale, shift = old[f"inputs.{index}"].double().reshape(2, *like.shape)
        state |= {
            f"encoder.norm.moments.{index}.{k}": v for k, v in (("scale", scale), ("shift", shift))
        }
    return q.state_dict() | state


def _learner(old: dict[str, Any], learner: Any, updates: int) -> dict[str, Any]:
    saved, (_, burst, rescale) = old["learner"], old["steps"]
    norm = old["member"]["norm"] if learner.online.encoder.vectors else {}
    state: dict[str, Any] = {}
    sums = {f"encoder.norm.{name}": each for name, each in norm.items()}
    for role, prefix in (("online", ""), ("average", ""), ("target", "target.")):
        own = _q_state(saved, learner.online, prefix) | sums
        state |= {f"{role}.{name}": each for name, each in own.items()}
    clock = {"burst": burst, "rescale": rescale, "updates": updates, "settling": 0}
    return state | {
        "adam.moments": saved["adam.moments"][:, : len(learner.adam.weights)],
        "adam.steps": saved["adam.steps"].long(),
        "_extra_state": learner.get_extra_state() | {"clock": clock},
    }


def _replay(old: dict[str, Any], replay: Any) -> dict[str, Any]:
    """Each observation was stored whole, and each environment's latest row by its place."""
    columns, added, parts = old["columns"], old["added"], leaves(replay.space).values()
    observations, filled = [], min(added, replay.capacity)
    for index, leaf in enumerate(parts):
        store, sides = store_for(leaf, filled), (columns[index], columns[len(parts) + index])
        for row, pair in enumerate(zip(*(each.numpy() for each in sides), strict=True)):
            store.put(row, row % len(old["latest"]), *pair)
        observations.append(store.state(filled))
    rest = columns[2 * len(parts) :]
    latest = [
        x if x == NO_ROW else added - 1 - (added - 1 - x) % replay.capacity for x in old["latest"]
    ]
    return {
        "counts": [added, old["admitted"], *latest],
        "columns": dict(zip(("action", "reward", "terminated", "following"), rest, strict=False)),
        "observations": observations,
        "priorities": rest[4] if len(rest) > 4 else None,
    }


def _episodes(old: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {
            "start": {"seed": seed, "generator": None, "statistics": []},
            "actions": actions.long(),
            "obs": [each[index] for each in old["obs"]],
            "reward": old["returns"][index],
        }
        for index, (seed, actions) in enumerate(old["episodes"])
    ]


def _history(old: dict[str, Any], q: QFunction) -> dict[str, Any]:
    kept = {key: old[key] for key in ("scalars", "latest_returns", "next_check")}
    if best := old["best_policy"]:
        best = _described(best) | {"state": _q_state(best["state"], q)}
    renamed = {"best_score": old["best_return"], "train_seconds": old["seconds_per_seed"]}
    return kept | renamed | {"best_policy": best}
