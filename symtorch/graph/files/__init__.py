"""Readers for graph and reward files."""

from symtorch.graph.files.graph_file import GraphFile
from symtorch.graph.files.reader import read_graph, read_graph_file
from symtorch.graph.files.rewards import read_rewards

__all__ = ["GraphFile", "read_graph", "read_graph_file", "read_rewards"]
