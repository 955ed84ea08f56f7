"""Reward files: a node's id and its reward on each row."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import torch
from torch import Tensor

from symtorch.graph.files.text import Table, as_whole, is_number, text_of


def read_rewards(path: str | PathLike[str], node_id: Sequence[int | str] | Tensor) -> Tensor:
    """The (n,) float64 rewards, in the order of a graph's ``node_id``. A node not listed gets 0."""
    ids = node_id.tolist() if isinstance(node_id, Tensor) else node_id
    number = {str(name): index for index, name in enumerate(ids)}
    with text_of(Path(path)) as text:
        table, node_column, reward_column = _body(Table.parse(text), number)
        line_of: dict[int, int] = {}
        if isinstance(ids[0], str):
            table.refuse_comments_that_may_be_rows()
        for cell, line in zip(table.column(node_column), table.lines, strict=True):
            name = cell if cell in number else as_whole(cell)
            if name not in number:
                raise ValueError(f"line {line}: the graph has no node {name!r}")
            if (first := line_of.setdefault(number[name], line)) != line:
                raise ValueError(f"line {line}: node {name!r} already has a reward on line {first}")
        rewards = torch.zeros(len(ids), dtype=torch.float64)
        rewards[list(line_of)] = torch.from_numpy(table.numbers(reward_column))
        return rewards


def _body(table: Table, nodes: dict[str, int]) -> tuple[Table, int, int]:
    """The rows below any title and header, and the columns of the node and of the reward."""
    start, width = 0, max(table.width, 2)
    for row in table.rows:
        if row[0] in nodes or is_number(row[0]) or (len(row) == width and is_number(row[-1])):
            break
        start += 1
    titles = [title.lower() for title in table.rows[start - 1]] if start else []
    table = table.after(start)
    if "reward" not in titles or len(titles) != width:
        table.require_width(2, 2)
        return table, 0, 1
    others = [index for index, title in enumerate(titles) if title not in ("", "reward")] or [0]
    node = titles.index("node") if "node" in titles else others[0]
    table.require_width(max(node, titles.index("reward")) + 1, width)
    return table, node, titles.index("reward")
