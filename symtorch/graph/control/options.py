"""Motifs as options (Sutton, Precup and Singh), as Sargent et al. propose."""

from dataclasses import dataclass

from symtorch.graph.inputs import Numbers, as_numbers
from symtorch.graph.successor.two_level import TwoLevelSR


@dataclass(frozen=True)
class Option:
    """Acting inside one motif. It ends on the first node outside.

    Attributes:
        node: The motif's node in the reduced graph; arriving there starts the option.
        policy: The next node from each of the motif's own nodes, greedy on the local SR.
    """

    node: int
    policy: dict[int, int]

    def ends_at(self, node: int) -> bool:
        """Whether this original node lies outside the motif."""
        return node not in self.policy


class OptionsAgent:
    """Follows the reduced SR in the core, and a motif's option from when it enters to when it ends.

    Args:
        sr: ``successor_representation(..., method="paper")``.
        rewards: (n,) paid on arrival.

    Attributes:
        options: Each collapsed motif's option, by its reduced node.
        running: The option that chose the last move, or None in the core.
        policy: (n,) the next node from each node, over both levels, for a ``Plan`` to evaluate.
    """

    def __init__(self, sr: TwoLevelSR, rewards: Numbers) -> None:
        if not isinstance(sr, TwoLevelSR):
            raise ValueError('options need two levels: build the SR with method="paper"')
        if as_numbers(rewards, "rewards").ndim != 1:
            raise ValueError("rewards must be one number for each node")
        self.policy = sr.greedy_policy(rewards)
        self._reduced_node = sr.collapsed.node_map.tolist()
        moves: list[dict[int, int]] = [{} for _ in range(sr.collapsed.num_nodes)]
        for node, target in enumerate(self.policy.tolist()):
            moves[self._reduced_node[node]][node] = target
        self.options = {at: Option(at, each) for at, each in enumerate(moves) if len(each) > 1}
        self._core = {node: to for each in moves if len(each) == 1 for node, to in each.items()}
        self.running: Option | None = None

    def act(self, node: int) -> int:
        """The node to move to."""
        if not 0 <= node < len(self._reduced_node):
            raise ValueError(f"nodes run from 0 to {len(self._reduced_node) - 1}, not to {node}")
        if self.running is None or self.running.ends_at(node):
            self.running = self.options.get(self._reduced_node[node])
        return (self._core if self.running is None else self.running.policy)[node]
