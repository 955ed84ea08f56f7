"""Writing a policy as a program that runs without symtorch."""

from functools import partial
from importlib.util import find_spec
from itertools import repeat
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from gymnasium.spaces import Dict, flatdim

from symtorch.experiment.runs.folder import atomic_write
from symtorch.masks import MASK_KEY
from symtorch.rl.policy import Policy, require_policy
from symtorch.rl.tensors import example_batch
from symtorch.symmetry.spaces import join, leaves

EXAMPLE_ROWS = 3
# ONNX Runtime lacks these for float64, in which frames and actions may be worked out.
ONLY_IN_FLOAT32 = [
    getattr(torch.ops.aten, name).default for name in ("atan2", "asin", "acos", "tan")
]


def export_policy(policy: Policy, path: str | PathLike[str]) -> None:
    """Write an ONNX model if the name ends in `.onnx`, and else a `torch.export` program.

    It takes batches of any size: observations `(rows, ...)` in their space's own types and nesting,
    and then a boolean mask `(rows, actions)` if training read one from `info`.

    It includes the symmetry and the input scaling. ONNX names the inputs `obs` (or `obs.KEY`) and
    `action_mask`, and the output `action`.
    """
    require_policy(policy)
    path, space, rows = Path(path), policy.observation_space, {0: torch.export.Dim("rows")}
    example, shapes, names = (
        [example_batch(space, EXAMPLE_ROWS)],
        [join(space, repeat(rows))],
        [*leaves(space)],
    )
    if policy.record.get("masked") and not (isinstance(space, Dict) and MASK_KEY in space.spaces):
        example.append(torch.ones(EXAMPLE_ROWS, flatdim(policy.action_space), dtype=torch.bool))
        shapes, names = [*shapes, rows], [*names, MASK_KEY]
    # Or the program would switch autograd off itself, and leave it off after an error.
    with torch.no_grad():
        program = torch.export.export(policy, tuple(example), dynamic_shapes=tuple(shapes))
    with atomic_write(path) as file:
        if path.suffix.lower() == ".onnx":
            file.write(_as_onnx(program, names))
        else:
            torch.export.save(program, file)


def _as_onnx(program: torch.export.ExportedProgram, inputs: list[str]) -> bytes:
    if find_spec("onnxscript") is None:
        raise ValueError('ONNX needs the extra: pip install ".[onnx]"')
    program = program.run_decompositions({op: partial(_in_float32, op) for op in ONLY_IN_FLOAT32})
    model: Any = torch.onnx.export(
        program, input_names=inputs, output_names=["action"], verbose=False
    )
    return model.model_proto.SerializeToString()


def _in_float32(op: Any, *arguments: torch.Tensor) -> Any:
    if arguments[0].dtype != torch.float64:
        return NotImplemented
    return op(*(each.float() for each in arguments)).double()
