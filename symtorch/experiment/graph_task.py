"""The graph that a config names."""

from contextlib import closing
from functools import cached_property
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from symtorch.experiment.config import ExperimentConfig
from symtorch.experiment.kinds.paper_motif_sr import PUBLISHED, draw_task
from symtorch.experiment.task import make_env
from symtorch.graph import FiniteMDP
from symtorch.graph.files.reader import read_graph_file


class Graph(NamedTuple):
    edge_index: Tensor
    edge_weight: Tensor | None
    node_id: list[Any]


class GraphConfig(ExperimentConfig):
    """The keys of an experiment on a graph; docs/acting-on-graphs.md describes them."""

    seeds: int | list[int] = 20
    graph: str = "barabasi_albert"
    nodes: Annotated[int, Field(ge=4, le=1_000_000)] = 100
    directed: bool | None = None
    env: str | None = None
    env_kwargs: dict[str, Any] = Field(default_factory=dict)
    env_steps: PositiveInt | None = None
    gamma: Annotated[float, Field(ge=0, lt=1)] = 0.95

    def graph_for(self, seed: int) -> Graph:
        """A generator draws a graph for each seed; a file or an environment has one for all."""
        if self.env is not None or self.graph.lower() not in PUBLISHED:
            return self._fixed_graph
        edge_index, _ = draw_task(self.graph.lower(), seed, self.nodes, rewards=0)
        return Graph(edge_index, None, list(range(self.nodes)))

    @cached_property
    def _fixed_graph(self) -> Graph:
        if self.env is None:
            read = read_graph_file(self.graph, self.directed)
            return Graph(read.edge_index, read.edge_weight, read.node_id)
        with closing(make_env(self.env, **self.env_kwargs)) as env:
            steps = self.env_steps
            mdp = FiniteMDP.from_samples(env, steps) if steps else FiniteMDP.from_env(env)
        return Graph(*mdp.transition_graph(), list(range(mdp.shape[0])))


def normal_rewards(graph: Graph, seed: int, count: int) -> Tensor:
    """The paper's rewards, `(n, count)`."""
    return torch.from_numpy(np.random.default_rng(seed).normal(size=(len(graph.node_id), count)))
