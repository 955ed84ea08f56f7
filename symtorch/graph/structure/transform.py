"""The paper's motif collapse as a PyG transform."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from symtorch.graph.structure.collapse import collapse_motifs


class CollapsedData(Data):
    """A reduced graph whose ``node_map`` still points at the right nodes in a batch."""

    def __inc__(self, key: str, value: Any, *args: Any, **kwargs: Any) -> Any:
        if key == "node_map":
            return self.num_nodes
        return super().__inc__(key, value, *args, **kwargs)


class CollapseMotifs(BaseTransform):
    """Apply ``collapse_motifs`` to a ``Data`` object of n nodes, leaving m.

    Floating-point node attributes, such as ``x`` or a reward, are averaged to (m, ...). Other node
    attributes, such as labels and ids, keep their n rows, and ``out[data.node_map]`` brings a
    model's output back to them. ``edge_weight`` and ``terminal`` are replaced, other edge
    attributes are dropped, and attributes of the whole graph are kept.
    """

    def forward(self, data: Data) -> CollapsedData:
        """The reduced graph, with ``node_map`` (n,)."""
        collapsed = collapse_motifs(data)
        fields = {key: value for key, value in data if not data.is_edge_attr(key)}
        for key in data.node_attrs():
            if isinstance(data[key], Tensor) and data[key].is_floating_point():
                fields[key] = collapsed.mean(data[key])
        weighted = data.edge_weight is not None and data.edge_weight.is_floating_point()
        dtype = data.edge_weight.dtype if weighted else torch.get_default_dtype()
        fields.update(
            edge_index=collapsed.edge_index,
            edge_weight=collapsed.edge_weight.to(dtype),
            num_nodes=collapsed.num_nodes,
            node_map=collapsed.node_map,
        )
        if "terminal" in data:
            fields["terminal"] = collapsed.terminal
        return CollapsedData(**fields)
