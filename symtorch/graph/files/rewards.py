"""Reward files: a node's id and its reward on each row."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import torch
from torch import Tensor

from symtorch.graph.files.table import Row, Table, plain, read_table
from symtorch.graph.files.text import as_whole, text_of

_NODE = ("node", "nodeid", "vertex", "state", "cell", "name", "id")
_REWARD = ("reward", "rewards", "r", "value")


def read_rewards(
    path: str | PathLike[str], node_id: Sequence[int | str] | Tensor, decimal: str | None = None
) -> Tensor:
    """The (n,) float64 rewards, in the order of a graph's ``node_id``. A node not listed gets 0."""
    ids = node_id.tolist() if isinstance(node_id, Tensor) else node_id
    number = {str(name): index for index, name in enumerate(ids)}
    with text_of(Path(path)) as text:
        table = read_table(text, None, _names_a_reward, number)
        node_column, reward_column = _columns(table)
        line_of: dict[int, int] = {}
        for cell, line in zip(table.column(node_column), table.lines, strict=True):
            name = cell if cell in number else as_whole(cell)
            if name not in number:
                raise ValueError(
                    f"line {line}: the graph has no node {name!r}; use the graph's own ids, in "
                    "their letter case"
                )
            if (first := line_of.setdefault(number[name], line)) != line:
                raise ValueError(f"line {line}: node {name!r} already has a reward on line {first}")
        rewards = torch.zeros(len(ids), dtype=torch.float64)
        rewards[list(line_of)] = torch.from_numpy(table.numbers(reward_column, decimal))
        return rewards


def _names_a_reward(row: Row) -> bool:
    names = set(plain(row))
    return bool(names.intersection(_REWARD) and names.intersection(_NODE))


def _columns(table: Table) -> tuple[int, int]:
    """Those of the node and of the reward: as the titles say, and else in that order."""
    names, count = table.names, len(table.columns)
    known = [
        next((names.index(x) for x in usual if x in names), None) for usual in (_NODE, _REWARD)
    ]
    others = [i for i in range(count) if i not in known and (count == 2 or not names or names[i])]
    if len(others) < known.count(None) or (known[1] is None and len(others) > known.count(None)):
        raise ValueError(
            f"line {table.lines[0]}: expected 2 columns, or the titles `node` and `reward`"
        )
    node, reward = (others.pop(0) if index is None else index for index in known)
    return node, reward
