"""Any graph as a Markov decision process, as Sargent et al. build theirs."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import Any

import gymnasium
import networkx as nx
import numpy as np
import torch

from symtorch.graph.adjacency import hold_dead_ends
from symtorch.graph.files import read_graph_file, read_rewards
from symtorch.graph.inputs import Graph, as_graph, node_numbers


class GraphMDP(gymnasium.Env[Any, Any]):
    """The observation is a node's number, and action `a` moves to its `a`-th lowest out-neighbour.

    There are as many actions as the largest degree, and `info["action_mask"]` marks those that a
    node has. Any other stays put and pays nothing. A node with no out-edge has one action: a loop.

    Moves are certain, so weights play no part. `symtorch/Graph-v0` has a limit of 100 steps.

    Args:
        graph: A graph file, or whatever `as_graph` takes. By default one of the paper's trees of
            100 nodes.
        rewards: Paid on arrival: `(n,)` numbers, a dict by node id, or a reward file. By default
            1 at each goal, and with no goals a fixed draw from the standard normal distribution.
        goals: The ids of the nodes at which an episode ends, besides the graph's terminal ones.
        start: The id of the first node; by default any node but a goal.
        directed: How to read a graph file; see `read_graph`.

    Attributes:
        node_id: The graph's own id of each of the n nodes.
        edge_index: `(2, moves)`; every move.
        rewards: `(n,)` float64.
        terminal: `(n,)` whether each node is a goal.
    """

    def __init__(
        self,
        graph: Any = None,
        rewards: Any = None,
        goals: Sequence[Any] = (),
        start: Any = None,
        directed: bool | None = None,
    ) -> None:
        graph = _graph_of(graph, directed)
        self.node_id = list(graph.node_id)
        self._moves = hold_dead_ends(graph.weights()).sorted_indices()
        self._degree = np.diff(self._moves.indptr)
        self.edge_index = torch.from_numpy(np.stack(self._moves.nonzero())).long()
        self._is_goal = graph.terminal.cpu().numpy().copy()
        self._is_goal[node_numbers(self.node_id, goals)] = True
        self._starts = (
            np.flatnonzero(~self._is_goal) if start is None else node_numbers(self.node_id, [start])
        )
        if self._is_goal[self._starts].all():
            raise ValueError("an episode must start at a node that is not a goal")
        self._paid = self._checked_rewards(rewards)
        self.rewards, self.terminal = torch.from_numpy(self._paid), torch.from_numpy(self._is_goal)
        self._actions = np.arange(self._degree.max())
        self.observation_space = gymnasium.spaces.Discrete(len(self.node_id))
        self.action_space = gymnasium.spaces.Discrete(len(self._actions))
        self.node = int(self._starts[0])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.node = int(self._starts[self.np_random.integers(len(self._starts))])
        return self.node, {"action_mask": self.action_masks()}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if not 0 <= action < len(self._actions):
            raise ValueError(f"the action must be from 0 to {self._actions[-1]}, not {action}")
        reward, terminated = 0.0, False
        if action < self._degree[self.node]:
            self.node, reward, terminated = self._outcome(self.node, action)
        return self.node, reward, terminated, False, {"action_mask": self.action_masks()}

    def action_masks(self) -> np.ndarray:
        """The present node's actions, `(actions,)`, in the int8 that `Discrete.sample` takes."""
        return (self._actions < self._degree[self.node]).view(np.int8)

    def action_to(self, node: int) -> int:
        """The action that moves from the present node to the one with this number."""
        row = self._moves.indices[self._moves.indptr[self.node] : self._moves.indptr[self.node + 1]]
        if node not in row:
            raise ValueError(f"no edge leads from node {self.node} to node {node}")
        return int(row.searchsorted(node))

    @cached_property
    def P(self) -> dict[int, dict[int, list[tuple[float, int, float, bool]]]]:
        """The table of Gymnasium's toy-text tasks. Masked actions are absent, as are a goal's."""
        degrees = (self._degree * ~self._is_goal).tolist()
        return {
            node: {action: [(1.0, *self._outcome(node, action))] for action in range(degree)}
            for node, degree in enumerate(degrees)
        }

    def _outcome(self, node: int, action: int) -> tuple[int, float, bool]:
        target = int(self._moves.indices[self._moves.indptr[node] + action])
        return target, float(self._paid[target]), bool(self._is_goal[target])

    def _checked_rewards(self, rewards: Any) -> np.ndarray:
        count = len(self.node_id)
        if rewards is None:
            normal = np.random.default_rng(0).normal(size=count)
            return self._is_goal.astype(float) if self._is_goal.any() else normal
        if isinstance(rewards, str | PathLike):
            return read_rewards(rewards, self.node_id).numpy()
        if isinstance(rewards, Mapping):
            paid = np.zeros(count)
            paid[node_numbers(self.node_id, rewards)] = list(rewards.values())
        else:
            paid = torch.as_tensor(rewards, dtype=torch.float64).numpy(force=True).copy()
        if paid.shape != (count,) or not np.isfinite(paid).all():
            raise ValueError(f"rewards must be {count} finite numbers, one for each node")
        return paid


def _graph_of(graph: Any, directed: bool | None) -> Graph:
    if graph is None:
        graph = nx.barabasi_albert_graph(100, m=1, seed=0)
    if isinstance(graph, str | PathLike):
        graph = read_graph_file(graph, directed)
    return as_graph(graph)
