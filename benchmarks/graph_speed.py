"""Successor representations and the decomposition beside dense inversion, SuperLU and bliss.

python benchmarks/graph_speed.py files FILE ...   # your own networks
python benchmarks/graph_speed.py large            # trees, paths, stars and grids at two sizes
python benchmarks/graph_speed.py bliss [NODES]    # bliss needs 15 GB for the default of 30,000

Times are CPU milliseconds on one thread, the best of several runs unless one takes many seconds.
Ours start from an edge_index and include finding the symmetry; the peers are handed their matrix,
and their rewards in the layout that they prefer.
"""

import argparse
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import igraph
import numpy as np
import torch
from scipy.sparse import csc_array, eye_array
from scipy.sparse.linalg import splu
from threadpoolctl import threadpool_limits
from torch import Tensor

from symtorch.graph import decompose, successor_representation
from symtorch.graph.adjacency import adjacency, random_walk
from symtorch.graph.files import read_graph_file
from symtorch.graph.successor.solvers import Elimination, Entries
from symtorch.graph.successor.solvers.matrix import take_rows

GAMMA = 0.99
REWARDS = 100
MAX_INVERTED = 8000
LARGE = {"tree": (10**5, 10**6), "path": (10**4, 10**5), "star": (10**5, 10**6), "grid": (95, 300)}


def use_one_thread() -> None:
    torch.set_num_threads(1)
    threadpool_limits(1)


def best_of(repeats: int, work: Callable[[], object]) -> float:
    """The shortest of several runs, in milliseconds."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return 1000 * min(times)


class Task:
    """A graph with 100 rewards, and each way to evaluate them."""

    def __init__(self, edge_index: Tensor, size: int, weight: Tensor | None = None) -> None:
        self.graph = (edge_index, size, weight)
        self.rewards = torch.from_numpy(np.random.default_rng(0).normal(size=(size, REWARDS)))

    def ours(self) -> Any:
        edge_index, size, weight = self.graph
        return successor_representation(edge_index, size, GAMMA, weight)

    def own_solver(self) -> Elimination:
        walk = Entries.of(random_walk(adjacency(*self.graph)), torch.float64, self.rewards.device)
        return Elimination(walk, len(self.rewards), GAMMA)

    def without_symmetry(self) -> Tensor:
        solver = self.own_solver()
        values = solver.solve_(take_rows(self.rewards, solver.order))
        return take_rows(values, solver.order.argsort())

    def system(self) -> csc_array:
        return csc_array(eye_array(len(self.rewards)) - GAMMA * random_walk(adjacency(*self.graph)))


def tuned_splu(system: csc_array) -> Any:
    options = {"SymmetricMode": True}
    return splu(system, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options)


def file_rows(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    file = read_graph_file(path)
    task = Task(file.edge_index, file.num_nodes, file.edge_weight)
    system, rewards, columns = task.system(), task.rewards, np.asfortranarray(task.rewards.numpy())
    sr, lu, symmetry = task.ours(), tuned_splu(system), decompose(*task.graph)
    np.testing.assert_allclose(sr @ rewards, lu.solve(columns), rtol=0, atol=1e-9)
    np.testing.assert_allclose(sr @ rewards, task.without_symmetry(), rtol=0, atol=1e-9)
    dense = torch.from_numpy(system.toarray()) if file.num_nodes <= MAX_INVERTED else None
    sizes = {
        "file": path.name,
        "nodes": file.num_nodes,
        "orbits": symmetry.num_orbits,
        "motifs": symmetry.num_motifs,
        "log10 order": symmetry.log10_order,
        "`decompose`, ms": best_of(5, lambda: decompose(*task.graph)),
        "stored": sr.numel(),
        "stored, no symmetry": task.own_solver().numel(),
        "stored, `splu`": lu.nnz,
    }
    times = {
        "file": path.name,
        "ours": best_of(5, lambda: task.ours() @ rewards),
        "no symmetry": best_of(5, task.without_symmetry),
        "`splu`": best_of(5, lambda: tuned_splu(system).solve(columns)),
        "dense": None if dense is None else best_of(1, lambda: torch.linalg.inv(dense) @ rewards),
        "100 more, ours": best_of(15, lambda: sr @ rewards),
        "100 more, `splu`": best_of(15, lambda: lu.solve(columns)),
    }
    return sizes, times


def generate(family: str, size: int) -> tuple[Tensor, int]:
    if family == "tree":  # Barabási-Albert: each node joins an end of a random earlier edge
        ends = [0, 1]
        for node, draw in enumerate(np.random.default_rng(1).random(size - 2).tolist(), 2):
            ends += [ends[int(draw * len(ends))], node]
        edges = torch.tensor(ends).view(-1, 2).T
    else:
        shape = [size, size] if family == "grid" else [size]
        graph = (
            igraph.Graph.Star(size)
            if family == "star"
            else igraph.Graph.Lattice(shape, circular=False)
        )
        edges = torch.tensor(graph.get_edgelist()).T
    return torch.cat([edges, edges.flip(0)], dim=1), int(edges.max()) + 1


def large_row(family: str, size: int) -> dict[str, Any]:
    """Runs in a process of its own, so that the peaks of memory are this graph's."""
    graph = generate(family, size)
    row = {"graph": family, "nodes": graph[1], "`decompose`": best_of(5, lambda: decompose(*graph))}
    row["its peak, GB"] = peak_gigabytes()
    task = Task(*graph)
    row["ours"] = best_of(5, lambda: task.ours() @ task.rewards)
    row["our peak, GB"] = peak_gigabytes()
    row["no symmetry"] = best_of(5, task.without_symmetry)
    system, columns = task.system(), np.asfortranarray(task.rewards.numpy())
    runs = family != "star"  # where SuperLU's ordering takes quadratic time
    row["`splu`"] = best_of(5, lambda: tuned_splu(system).solve(columns)) if runs else None
    return row


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def bliss_row(size: int) -> dict[str, Any]:
    edge_index, _ = generate("tree", size)
    graph = igraph.Graph(edge_index[:, : size - 1].T.tolist())
    return {
        "nodes": size,
        "`decompose`": best_of(5, lambda: decompose(edge_index)),
        "`automorphism_group`": best_of(1, graph.automorphism_group),
    }


def print_markdown(rows: list[dict[str, Any]]) -> None:
    def cell(value: Any) -> str:
        if isinstance(value, int | float):
            return f"{value:,.1f}" if isinstance(value, float) and value < 100 else f"{value:,.0f}"
        return value or ""

    for cells in (rows[0], ["---"] * len(rows[0]), *(map(cell, row.values()) for row in rows)):
        print("|", " | ".join(cells), "|")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=["files", "large", "bliss"])
    parser.add_argument("inputs", nargs="*")
    arguments = parser.parse_args()
    use_one_thread()
    if arguments.suite == "files":
        for table in zip(*(file_rows(Path(path)) for path in arguments.inputs), strict=True):
            print_markdown(list(table))
    elif arguments.suite == "large":
        cases = [(family, size) for family in arguments.inputs or LARGE for size in LARGE[family]]
        with ProcessPoolExecutor(1, initializer=use_one_thread, max_tasks_per_child=1) as pool:
            print_markdown([pool.submit(large_row, *case).result() for case in cases])
    else:
        print_markdown([bliss_row(int(size)) for size in arguments.inputs or [30_000]])


if __name__ == "__main__":
    main()
