"""Successor representations, planning and the decomposition beside SciPy and bliss.

  files FILE ...     your own networks, beside splu
  families           grids, paths, trees and others, beside splu
  rooms              a building, with and without sharing its rooms
  mazes              policy_iteration beside dijkstra
  eigenvectors       beside eigsh in shift-invert mode
  revaluation        with_edges beside building afresh
  orbits FILE ...    decompose
  bliss [NODES]      bliss needs 15 GB for the default of 30,000

Times are CPU milliseconds on one thread: the best of several turns, which the rivals take one after
the other. Ours start from an edge_index. SciPy is handed its matrix, and its rewards in the layout
that it prefers.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any
from unittest.mock import patch

import igraph
import numpy as np
import torch
from scipy.sparse import csc_array, csr_array, diags_array, eye_array
from scipy.sparse.csgraph import dijkstra, minimum_spanning_tree
from scipy.sparse.linalg import eigsh, splu
from torch import Tensor

from benchmarks.harness import one_thread, race, seconds_of
from symtorch.experiment.reports.output import print_table, say
from symtorch.graph import Graph, as_graph, decompose, policy_iteration, successor_representation
from symtorch.graph.adjacency import adjacency, random_walk
from symtorch.graph.files import read_graph_file
from symtorch.graph.successor.solvers import rooms as room_sharing

REWARDS = 100

Row = dict[str, Any]


def best_milliseconds(*rivals: Callable[[], object]) -> list[float]:
    return [1000 * each for each in race(*rivals, rounds=25, pick=min)]


def both_ways(edges: Any) -> Tensor:
    edges = torch.as_tensor(np.asarray(edges)).long()
    return torch.cat([edges, edges.flip(0)], dim=1)


def lattice(*shape: int) -> Tensor:
    return both_ways(np.array(igraph.Graph.Lattice(shape, circular=False).get_edgelist()).T)


def tree(size: int) -> Tensor:
    """Barabási-Albert: each node joins an end of a random earlier edge."""
    ends = [0, 1]
    for node, draw in enumerate(np.random.default_rng(1).random(size - 2).tolist(), 2):
        ends += [ends[int(draw * len(ends))], node]
    return both_ways(np.reshape(ends, (-1, 2)).T)


def with_shortcuts(side: int, count: int) -> Tensor:
    shortcuts = np.random.default_rng(0).integers(side**2, size=(2, count))
    return torch.cat([lattice(side, side), both_ways(shortcuts)], dim=1)


def building(across: int, side: int) -> Tensor:
    """A square of square rooms, with a door cell in each wall between two."""
    free = np.tile(np.pad(np.ones((side, side), bool), (0, 1)), (across, across))[:-1, :-1]
    free[side :: side + 1, 2 :: side + 1] = free[2 :: side + 1, side :: side + 1] = True
    cells = np.flatnonzero(free)
    return torch.tensor(np.stack(adjacency(lattice(*free.shape))[cells][:, cells].nonzero())).long()


def maze(side: int) -> Tensor:
    """A random spanning tree of the grid."""
    edges = lattice(side, side).numpy()
    lengths = csr_array((1 + np.random.default_rng(0).random(edges.shape[1]), tuple(edges)))
    return both_ways(minimum_spanning_tree(lengths).nonzero())


def tuned_splu(system: csc_array) -> Any:
    options = {"SymmetricMode": True}
    return splu(system, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options)


def beside_splu(name: str, graph: Graph, gamma: float = 0.99) -> Row:
    """Building, and evaluating 100 rewards."""
    size = graph.num_nodes
    system = csc_array(eye_array(size) - gamma * random_walk(graph.weights()))
    rewards = torch.from_numpy(np.random.default_rng(0).random((size, REWARDS)))
    columns, built = np.asfortranarray(rewards.numpy()), {}

    def ours() -> Tensor:
        built["sr"] = successor_representation(graph.edge_index, size, gamma, graph.edge_weight)
        return built["sr"] @ rewards

    def theirs() -> np.ndarray:
        built["lu"] = tuned_splu(system)
        return built["lu"].solve(columns)

    times = best_milliseconds(ours, theirs)
    np.testing.assert_allclose(built["sr"] @ columns[:, 0], built["lu"].solve(columns[:, 0]), 1e-9)
    row = {"graph": name, "nodes": size, "ours": times[0], "`splu`": times[1]}
    return row | {
        "gain": times[1] / times[0],
        "stored": built["sr"].numel(),
        "by `splu`": built["lu"].nnz,
    }


def files(*paths: Path) -> Iterator[Row]:
    for path in paths:
        yield beside_splu(path.name, as_graph(read_graph_file(path)))


def families() -> Iterator[Row]:
    for side in (10, 32, 100, 316):
        yield beside_splu("grid", as_graph(lattice(side, side)))
    for size in (10**3, 10**4, 10**5):
        yield beside_splu("path", as_graph(lattice(size)))
    for size in (10**3, 10**5, 10**6):
        yield beside_splu("tree", as_graph(tree(size)))
    yield beside_splu("cubic lattice", as_graph(lattice(20, 20, 20)))
    yield beside_splu("grid, 300 shortcuts, γ = 0.9999", as_graph(with_shortcuts(120, 300)), 0.9999)


def rooms() -> Iterator[Row]:
    edges = building(16, 24)
    shuffled = torch.from_numpy(np.random.default_rng(0).permutation(int(edges.max()) + 1))[edges]
    for name, graph in (("by rows", as_graph(edges)), ("at random", as_graph(shuffled))):
        yield beside_splu(f"numbered {name}", graph)
        with patch.object(room_sharing, "MIN_SPARED", np.inf):
            yield beside_splu("the same, not shared", graph)


def mazes() -> Iterator[Row]:
    grid = lattice(1000, 1000)
    for name, edges in (("maze", maze(1000)), ("open grid", grid), ("corridor", lattice(10**6))):
        yield _maze_row(f"{name}, a goal at γ = 0.99", edges, 0.99, None)
    costs = torch.from_numpy(np.random.default_rng(0).uniform(1, 10, grid.shape[1]))
    yield _maze_row("open grid, costs from 1 to 10 at γ = 1", grid, 1, costs)


def _maze_row(name: str, edges: Tensor, gamma: float, costs: Tensor | None) -> Row:
    back, is_goal = adjacency(edges.flip(0), None, costs), torch.arange(int(edges.max()) + 1) == 0
    paid = None if costs is None else -costs

    def ours() -> Tensor:
        return policy_iteration(edges, is_goal, gamma, terminal=is_goal, edge_reward=paid).policy

    distance, following = dijkstra(back, indices=0), ours()[1:].numpy().copy()
    steps = back[following, np.arange(1, len(is_goal))]
    np.testing.assert_allclose(distance[following] + steps, distance[1:])
    times = best_milliseconds(ours, lambda: dijkstra(back, indices=0, return_predecessors=True))
    return {"a million cells": name, "ours": times[0], "`dijkstra`": times[1]}


def eigenvectors() -> Iterator[Row]:
    graphs = {"grid": lattice(30, 30), "large grid": lattice(200, 200), "building": building(8, 20)}
    for name, edges in (graphs | {"tree": tree(50_000)}).items():
        yield _eigenvector_row(name, edges)


def _eigenvector_row(name: str, edges: Tensor, k: int = 10) -> Row:
    weights = adjacency(edges)
    root = diags_array(weights.sum(1) ** -0.5)
    normalised = csc_array(root @ weights @ root)

    def ours() -> Tensor:
        return successor_representation(edges, gamma=0.99).eigenvectors(k)[0]

    def theirs() -> np.ndarray:
        return eigsh(normalised, k, sigma=1 + 1e-7)[0]

    np.testing.assert_allclose(ours(), 1 / (1 - 0.99 * np.sort(theirs())[::-1]), 1e-8)
    times = best_milliseconds(ours, theirs)
    return {"graph": name, "nodes": weights.shape[0], "ours": times[0], "`eigsh`": times[1]}


def revaluation() -> Iterator[Row]:
    for side in (100, 316, 1000):
        yield _revaluation_row("grid", lattice(side, side))
    yield _revaluation_row("tree", tree(10**6))


def _revaluation_row(name: str, edges: Tensor) -> Row:
    """Three undirected edges close, and one goal is valued again."""
    sr = successor_representation(edges)
    closing = np.random.default_rng(0).choice(edges.shape[1] // 2, 3, replace=False)
    closed = both_ways(edges[:, closing])
    left = torch.from_numpy(
        np.delete(edges.numpy(), [*closing, *(closing + edges.shape[1] // 2)], 1)
    )
    ways = {
        "`with_edges`": lambda: sr.with_edges(closed, 0),
        "building": lambda: successor_representation(left, sr.num_nodes),
    }
    valued = {f"{way}, and values": lambda f=f: f().columns(0) for way, f in ways.items()}
    np.testing.assert_allclose(*(way() for way in valued.values()), rtol=1e-9, atol=1e-290)
    times = best_milliseconds(*ways.values(), *valued.values())
    return {"graph": name, "nodes": sr.num_nodes} | dict(zip(ways | valued, times, strict=True))


def orbits(*paths: Path) -> Iterator[Row]:
    for path in paths:
        found = decompose(graph := as_graph(read_graph_file(path)))
        row = {"graph": path.name, "orbits": found.num_orbits, "motifs": found.num_motifs}
        (took,) = best_milliseconds(partial(decompose, graph))
        yield row | {"log10 order": found.log10_order, "`decompose`": took}


def bliss(size: int = 30_000) -> Iterator[Row]:
    edges = tree(size)
    graph = igraph.Graph(edges[:, : size - 1].T.tolist())
    (ours,) = best_milliseconds(lambda: decompose(edges))
    theirs = 1000 * seconds_of(graph.automorphism_group)
    yield {"nodes": size, "`decompose`": ours, "`automorphism_group`": theirs}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parts = parser.add_subparsers(required=True, metavar="PART")
    for part in (files, families, rooms, mazes, eigenvectors, revaluation, orbits, bliss):
        own = parts.add_parser(part.__name__)
        own.set_defaults(part=part, inputs=[])
        if part in (files, orbits):
            own.add_argument("inputs", nargs="+", metavar="FILE", type=Path)
        elif part is bliss:
            own.add_argument("inputs", nargs="?", metavar="NODES", type=lambda x: [int(x)])


def run(arguments: argparse.Namespace) -> None:
    one_thread()
    rows = list(arguments.part(*arguments.inputs))
    print_table("CPU milliseconds", rows)
    if "gain" in rows[0]:
        say(f"The gains' geometric mean: {geometric_mean(row['gain'] for row in rows):.2f}")
