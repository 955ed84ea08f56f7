"""The graph that a config names."""

from contextlib import closing
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any

import networkx as nx
import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from symtorch.experiment.config.loading import ExperimentConfig
from symtorch.experiment.config.task import make_env
from symtorch.graph import FiniteMDP, Graph, as_graph
from symtorch.graph.files import read_graph_file
from symtorch.settings import Discount

# The two kinds of graph in Table 1 of Sargent et al.
GENERATORS = {
    "barabasi_albert": partial(nx.barabasi_albert_graph, m=1),
    "watts_strogatz": partial(nx.connected_watts_strogatz_graph, k=2, p=0.33, tries=10_000),
}


class GraphConfig(ExperimentConfig):
    """The keys of an experiment on a graph; docs/reference/config.md describes them."""

    seeds: int | list[int] = 20
    graph: str = "barabasi_albert"
    nodes: Annotated[int, Field(ge=4, le=1_000_000)] = 100
    directed: bool | None = None
    env: str | None = None
    env_kwargs: dict[str, Any] = Field(default_factory=dict)
    env_steps: PositiveInt | None = None
    gamma: Discount = 0.95

    def graph_for(self, seed: int) -> Graph:
        """A generator draws a graph for each seed; a file or an environment has one for all."""
        if self.env is not None or self.graph.lower() not in GENERATORS:
            return self._fixed_graph
        return as_graph(draw_graph(self.graph.lower(), seed, self.nodes), self.nodes)

    @cached_property
    def _fixed_graph(self) -> Graph:
        if self.env is not None:
            with closing(make_env(self.env, **self.env_kwargs)) as env:
                if self.env_steps:
                    return as_graph(FiniteMDP.from_samples(env, self.env_steps))
                return as_graph(FiniteMDP.from_env(env))
        if not Path(self.graph).exists():
            raise ValueError(
                f"graph={self.graph} is no file, and no generator: {' or '.join(GENERATORS)}"
            )
        return as_graph(read_graph_file(self.graph, self.directed))


def draw_graph(generator: str, seed: int, nodes: int) -> Tensor:
    """One of the paper's graphs, as an `edge_index`."""
    return edge_index_of(GENERATORS[generator](nodes, seed=seed))


def edge_index_of(graph: nx.Graph) -> Tensor:
    return as_graph(graph).edge_index


def normal_rewards(seed: int, nodes: int, count: int) -> Tensor:
    """The paper's rewards, `(nodes, count)`."""
    return torch.from_numpy(np.random.default_rng(seed).normal(size=(nodes, count)))
