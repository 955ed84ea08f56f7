"""rsl_rl's PPO with equivariant networks, chosen by one line of a config."""

from typing import Any

from rsl_rl.algorithms import PPO
from rsl_rl.env import VecEnv
from rsl_rl.models import MLPModel, RNNModel
from rsl_rl.utils import resolve_callable
from tensordict import TensorDict

from symtorch.integrations.rsl_rl.models import EquivariantMLPModel, EquivariantRNNModel
from symtorch.symmetry import Symmetry, SymmetryError

TIED = {MLPModel: EquivariantMLPModel, RNNModel: EquivariantRNNModel}


class EquivariantPPO(PPO):
    """PPO that builds the symmetry of its `symmetry_cfg` into the actor and the critic.

    Images and a mirror loss would teach such networks nothing, so neither is computed.
    """

    @staticmethod
    def construct_algorithm(obs: TensorDict, env: VecEnv, cfg: dict, device: str) -> PPO:
        algorithm = cfg["algorithm"]
        symmetry = _symmetry(algorithm.get("symmetry_cfg"), env)
        models = {role: _tied(cfg[role], symmetry) for role in ("actor", "critic")}
        algorithm.setdefault("rnd_cfg", None)  # The runner expects PPO to have filled this in.
        own = cfg | models | {"algorithm": algorithm | {"symmetry_cfg": None}}
        return PPO.construct_algorithm(obs, env, own, device)


def _symmetry(symmetry_cfg: dict[str, Any] | None, env: VecEnv) -> Symmetry:
    callback: Any = symmetry_cfg and resolve_callable(symmetry_cfg["data_augmentation_func"])
    if not hasattr(callback, "augmentation"):
        raise SymmetryError("EquivariantPPO needs a symmetry_cfg from symtorch's symmetry_cfg()")
    return callback.augmentation(env).symmetry


def _tied(model_cfg: dict[str, Any], symmetry: Symmetry) -> dict[str, Any]:
    plain = resolve_callable(model_cfg["class_name"])
    if plain not in TIED:
        raise SymmetryError(f"EquivariantPPO ties an MLPModel or an RNNModel, not {plain.__name__}")
    return model_cfg | {"class_name": TIED[plain], "symmetry": symmetry}
