"""An ``edge_index`` that knows where its walks end, and whose copies do."""

from typing import Any

import torch
from torch import Tensor

_COPIES = {"clone", "contiguous", "cpu", "cuda", "detach", "int", "long", "to", "type"}


class EndingEdges(Tensor):
    """Any operation but a copy may renumber the nodes, and so gives a plain tensor."""

    num_nodes: int
    terminal: Tensor

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # Like a Parameter, and unlike other subclasses, it does not pass its type on.
        result = torch.nn.Parameter.__torch_function__(func, types, args, kwargs or {})
        is_copy = func.__name__ in _COPIES and args and isinstance(args[0], cls)
        if is_copy and isinstance(result, Tensor):
            return ending_at(result, args[0].terminal.to(result.device))
        return result

    def __deepcopy__(self, memo: Any) -> Tensor:
        return self.clone()

    def __reduce_ex__(self, protocol: Any) -> Any:
        """As a plain tensor with the same attributes, which ``torch.load`` accepts anywhere."""
        plain = self.as_subclass(Tensor)
        vars(plain).update(vars(self))
        return plain.__reduce_ex__(protocol)


def ending_at(edge_index: Tensor, terminal: Tensor) -> Tensor:
    """These edges, among as many nodes as the mask `terminal` has."""
    edges = edge_index.as_subclass(EndingEdges)
    edges.num_nodes, edges.terminal = len(terminal), terminal
    return edges
