"""Any graph as a Markov decision process, as Sargent et al. build theirs."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import Any

import gymnasium
import networkx as nx
import numpy as np
import torch
from scipy.sparse import csr_array

from symtorch.graph.adjacency import adjacency, hold_dead_ends
from symtorch.graph.files.reader import read_graph_file
from symtorch.graph.files.rewards import read_rewards


class GraphMDP(gymnasium.Env[Any, Any]):
    """The observation is a node's number, and action `a` moves to its `a`-th lowest out-neighbour.

    There are as many actions as the largest degree, and `info["action_mask"]` marks those that a
    node has. Any other stays put and pays nothing. A node with no out-edge has one action: a loop.

    Args:
        graph: A graph file, a NetworkX graph, a PyG `Data` or an `edge_index`. By default one of
            the paper's trees of 100 nodes.
        rewards: Paid on arrival: `(n,)` numbers, a dict by node id, or a reward file. By default
            1 at each goal, and with no goals a fixed draw from the standard normal distribution.
        goals: The ids of the nodes at which an episode ends.
        start: The id of the first node; by default any node but a goal.
        directed: How to read a graph file; see `read_graph`.

    Attributes:
        node_id: The graph's own id of each of the n nodes.
        edge_index: `(2, moves)`; every move.
        rewards: `(n,)` float64.
    """

    def __init__(
        self,
        graph: Any = None,
        rewards: Any = None,
        goals: Sequence[Any] = (),
        start: Any = None,
        directed: bool | None = None,
    ) -> None:
        weights, self.node_id = _weights_and_ids(graph, directed)
        self._moves = hold_dead_ends(weights).sorted_indices()
        self._degree = np.diff(self._moves.indptr)
        self.edge_index = torch.from_numpy(np.stack(self._moves.nonzero())).long()
        self._is_goal = np.zeros(len(self.node_id), bool)
        self._is_goal[self._numbers(goals)] = True
        self._starts = np.flatnonzero(~self._is_goal) if start is None else self._numbers([start])
        if self._is_goal[self._starts].all():
            raise ValueError("an episode must start at a node that is not a goal")
        self._paid = self._checked_rewards(rewards)
        self.rewards = torch.from_numpy(self._paid)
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

    def _numbers(self, ids: Any) -> np.ndarray:
        if isinstance(ids, str) or not hasattr(ids, "__len__"):
            raise ValueError(f"expected a list of node ids, not {ids!r}")
        # A config cannot say whether 7 is a number or a name, so ids compare as text.
        number = {str(name): index for index, name in enumerate(self.node_id)} if len(ids) else {}
        names = [str(each) for each in (ids.tolist() if hasattr(ids, "tolist") else ids)]
        if unknown := [name for name in names if name not in number]:
            raise ValueError(f"the graph has no node {unknown[0]}")
        return np.array([number[name] for name in names], int)

    def _checked_rewards(self, rewards: Any) -> np.ndarray:
        count = len(self.node_id)
        if rewards is None:
            normal = np.random.default_rng(0).normal(size=count)
            return self._is_goal.astype(float) if self._is_goal.any() else normal
        if isinstance(rewards, str | PathLike):
            return read_rewards(rewards, self.node_id).numpy()
        if isinstance(rewards, Mapping):
            paid = np.zeros(count)
            paid[self._numbers(rewards)] = list(rewards.values())
        else:
            paid = torch.as_tensor(rewards, dtype=torch.float64).numpy(force=True).copy()
        if paid.shape != (count,) or not np.isfinite(paid).all():
            raise ValueError(f"rewards must be {count} finite numbers, one for each node")
        return paid


def _weights_and_ids(graph: Any, directed: bool | None) -> tuple[csr_array, list[Any]]:
    if graph is None:
        graph = nx.barabasi_albert_graph(100, m=1, seed=0)
    if isinstance(graph, str | PathLike):
        graph = read_graph_file(graph, directed)
    if isinstance(graph, nx.Graph):
        if not len(graph):
            raise ValueError("the graph has no nodes")
        # Nodes that are 0 to n - 1 keep their numbers, in whatever order they were added.
        ids = sorted(graph) if set(graph) == set(range(len(graph))) else list(graph)
        edges = nx.to_scipy_sparse_array(graph, ids, dtype=float, format="coo")
        ends = torch.from_numpy(np.stack(edges.coords))
        return adjacency(ends, len(ids), torch.from_numpy(edges.data)), ids
    edge_index = getattr(graph, "edge_index", graph)
    weights = adjacency(
        edge_index, *(getattr(graph, x, None) for x in ("num_nodes", "edge_weight"))
    )
    named: Any = getattr(graph, "node_id", range(weights.shape[0]))
    return weights, named.tolist() if isinstance(named, torch.Tensor) else list(named)
