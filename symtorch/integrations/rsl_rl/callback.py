"""rsl_rl's symmetry callback, built from a symmetry file."""

import json
import zlib
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

from rsl_rl.env import VecEnv
from tensordict import TensorDict
from torch import Tensor

from symtorch.integrations.rsl_rl.augmentation import Augmentation
from symtorch.integrations.rsl_rl.simulator import joint_names, shapes_of, spaces_with
from symtorch.symmetry import SymmetryError, load_symmetry
from symtorch.symmetry.declaration import naming, top_level
from symtorch.symmetry.declaration.notation import as_list
from symtorch.text import MAX_YAML_BYTES, read_yaml

PREFIX = "augment_"
MAX_RECIPE_BYTES = 8 * MAX_YAML_BYTES


def symmetry_cfg(
    source: str | PathLike[str] | Mapping[str, Any],
    env: VecEnv | None = None,
    *,
    joints: Sequence[str] | None = None,
    names: Mapping[str, Any] | None = None,
    augment: bool = True,
    mirror_loss: float = 0.0,
    draws: int = 1,
) -> dict[str, Any]:
    """The value for `train_cfg["algorithm"]["symmetry_cfg"]`, or `RslRlSymmetryCfg`'s arguments.

    Images follow the originals in each minibatch. A symmetry that changes rewards is refused, since
    rsl_rl copies each row's return.

    Args:
        source: A symmetry file, or a dict of the same shape, that covers each observation group.
        env: The rsl_rl environment, which gives the groups' sizes. A config that is written before
            there is one leaves it out, and the file then meets it at the first update.
        joints: Takes the place of a description's `joints`. Isaac Lab and mjlab need none: the
            order is read from their scene's "robot".
        names: Takes the place of the file's `names`: `{"action": joints, "obs": {"policy": ...}}`.
        augment: Whether each minibatch gains its images.
        mirror_loss: The weight of rsl_rl's mirror loss.
        draws: How many random images each row gains, if the group is too large to list.
    """
    file = str(source) if isinstance(source, str | PathLike) else None
    with naming(file):
        declared = top_level(source if file is None else read_yaml(file))
    if names is not None:
        declared["names"] = names
    recipe = {"file": file, "declared": declared, "joints": joints, "draws": draws}
    if env is not None:
        recipe = _completed(recipe, env)
    packed = zlib.compress(json.dumps(recipe, default=_as_json).encode())
    callback = Callback(PREFIX + packed.hex())
    if env is not None:
        callback.augmentation(env)
    return {
        "data_augmentation_func": callback,
        "use_data_augmentation": augment,
        "use_mirror_loss": mirror_loss > 0,
        "mirror_loss_coeff": mirror_loss,
    }


class Callback:
    """An `Augmentation` that is stored by name, and built when it is first needed.

    Isaac Lab writes a config's functions as "module:name", and it and rsl_rl import them again, in
    any process. So the name holds the whole declaration, as compressed JSON.
    """

    # Without a `__dict__`, Isaac Lab's check of a config does not walk into the built tensors.
    __slots__ = ("__name__", "__qualname__", "_built", "_env")

    def __init__(self, name: str) -> None:
        self.__name__ = self.__qualname__ = name
        self._built: Augmentation | None = None
        self._env: VecEnv | None = None

    def __call__(
        self, env: Any = None, obs: TensorDict | None = None, actions: Tensor | None = None
    ) -> tuple[TensorDict | None, Tensor | None]:
        return self.augmentation(env)(env, obs, actions)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Callback, (self.__name__,)

    def __repr__(self) -> str:
        return f"<symmetry callback {self.__name__[:24]}...>"

    def augmentation(self, env: VecEnv | None) -> Augmentation:
        """That for the environment given to `symmetry_cfg`, or else for the last one given here."""
        if self._built is None or (env is not None and self._env not in (None, env)):
            packed = bytes.fromhex(self.__name__.removeprefix(PREFIX))
            recipe = json.loads(zlib.decompressobj().decompress(packed, MAX_RECIPE_BYTES))
            if "shapes" in recipe:
                self._built = _build(recipe)
            else:
                self._built, self._env = _build(_completed(recipe, env)), env
        return self._built


def __getattr__(name: str) -> Callback:
    if not name.startswith(PREFIX):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return Callback(name)


def _completed(recipe: dict[str, Any], env: VecEnv | None) -> dict[str, Any]:
    """The recipe, with what only the environment knows."""
    if env is None:
        raise SymmetryError("the callback needs the environment: pass it here or to symmetry_cfg")
    declared, joints = recipe["declared"], recipe["joints"]
    if joints is None and "mirror" in declared and (joints := joint_names(env)):
        listed = [str(name) for name in as_list(declared.get("joints", joints))]
        if listed != joints:
            raise SymmetryError(
                f"the file's `joints` are {listed}, but the simulator has {joints}. Delete "
                "`joints` to use the simulator's order. If your terms follow another, pass that "
                "as symmetry_cfg(..., joints=...)"
            )
    return recipe | {"joints": joints, "shapes": shapes_of(env)}


def _build(recipe: dict[str, Any]) -> Augmentation:
    declared = recipe["declared"] | ({"joints": recipe["joints"]} if recipe["joints"] else {})
    with naming(recipe["file"]):
        symmetry = load_symmetry(declared, spaces_with(recipe["shapes"]))
    return Augmentation(symmetry, recipe["draws"])


def _as_json(value: Any) -> Any:
    """Arrays, ranges and other mappings, as a declaration in Python may hold them."""
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else list(value)
