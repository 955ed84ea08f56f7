"""A table as a saved policy."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from symtorch.rl.networks.choices import Choices
from symtorch.rl.policy import spaces_of
from symtorch.symmetry import Spaces
from symtorch.symmetry.records import space_record
from symtorch.symmetry.spaces import split
from symtorch.tabular.states import States


def table_record(spaces: Spaces, states: States, q: np.ndarray) -> dict[str, Any]:
    strides = states.count // states.sizes.cumprod()
    tables = {"q": q, "edges": states.edges, "strides": strides}
    state = {name: torch.tensor(each) for name, each in tables.items()}
    return {"kind": "table", "spaces": [*map(space_record, spaces)], "state": state}


class TableActor(nn.Module):
    """`TabularLearner.greedy` for rows of tensors, in a form that can be exported."""

    q: Tensor
    edges: Tensor
    strides: Tensor

    def __init__(self, record: dict[str, Any]) -> None:
        super().__init__()
        self.space, actions = spaces_of(record)
        self.choices = Choices(actions)
        for name, table in record["state"].items():
            self.register_buffer(name, table)

    def act(self, obs: Any, mask: Tensor | None) -> Tensor:
        numbers = torch.cat([x.reshape(x.shape[0], -1).double() for x in split(self.space, obs)], 1)
        states = ((numbers[..., None] > self.edges).sum(2) * self.strides).sum(1)
        return self.choices.greedy(self.q[states], mask)
