"""What `symtorch graph` prints and writes."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from torch import Tensor

from symtorch.experiment.reports.map_figures import (
    draw_eigenvectors,
    draw_place_fields,
    draw_values,
)
from symtorch.experiment.reports.motif_figures import MAX_PLOTTED, draw_motifs
from symtorch.experiment.reports.output import say, write_csv
from symtorch.experiment.runs.folder import new_folder
from symtorch.graph import (
    Graph,
    SuccessorRepresentation,
    as_graph,
    collapse_motifs,
    greedy_policy,
    successor_representation,
)
from symtorch.graph.files import GraphFile, read_rewards
from symtorch.graph.inputs import node_numbers
from symtorch.graph.structure.search import SearchLimitError


def report_graph(
    read: GraphFile,
    file: Path,
    reward_file: Path | None,
    gamma: float,
    out: Path | None,
    terminal: Sequence[str] = (),
    decimal: str | None = None,
) -> None:
    """Print a summary and save the pictures, and before all else ``values.csv``, given rewards."""
    out = out or new_folder(file.stem)
    table = out / "values.csv"
    if reward_file and table.resolve() in (file.resolve(), reward_file.resolve()):
        raise ValueError(f"{table} is an input and would be overwritten: choose another --out")
    rewards = read_rewards(reward_file, read.node_id, decimal) if reward_file else None
    ends = np.isin(np.arange(read.num_nodes), node_numbers(read.node_id, terminal))
    graph = as_graph(read, terminal=ends)
    sr = successor_representation(graph, gamma=gamma)
    _show(_sizes(read, sr))
    out.mkdir(parents=True, exist_ok=True)
    pos = read.pos if read.num_nodes <= MAX_PLOTTED else None
    if rewards is not None:
        values = sr @ rewards
        policy = greedy_policy(graph, values)
        _write_values(table, read, rewards, values, policy)
        _show({"values": f"{table} (gamma {gamma}; rewarded nodes: {rewards.count_nonzero():,})"})
        if pos is not None:
            _draw(out / "values.png", draw_values, pos, values, policy)
    if pos is not None:
        _draw(out / "place_fields.png", draw_place_fields, pos, sr)
        _draw(out / "eigenvectors.png", draw_eigenvectors, pos, sr)
    _report_symmetry(graph, read.pos, out / "motifs.png")


def _show(lines: dict[str, object]) -> None:
    for name, value in lines.items():
        say(f"{name:<15}{value}")


def _draw(path: Path, draw: Callable[..., None], *arguments: object) -> None:
    draw(path, *arguments)
    _show({"picture": path})


def _sizes(read: GraphFile, sr: SuccessorRepresentation) -> dict[str, object]:
    size, (source, target) = read.num_nodes, read.edge_index
    edges = len(source) if read.directed else int((source <= target).sum())
    return {
        "read as": read.read_as,
        "nodes": f"{size:,}",
        "edges": f"{edges:,} (loops: {int((source == target).sum()):,})",
        "dense SR": f"{size**2:,} numbers",
        "exact SR": f"{100 * sr.numel() / size**2:.3g}% of that ({sr.numel():,})",
    }


def _report_symmetry(graph: Graph, pos: Tensor | None, picture: Path) -> None:
    try:
        collapsed = collapse_motifs(graph)
    except SearchLimitError as error:
        _show({"symmetry": f"not found: {error}"})
        return
    symmetry, log10_order = collapsed.decomposition, collapsed.decomposition.log10_order
    kinds, moved = len(symmetry.motif_kind.unique()), int((symmetry.motif >= 0).sum())
    lines: dict[str, object] = {
        "paper's SR": f"{collapsed.storage:.1%} of the dense one, approximate",
        "orbits": f"{symmetry.num_orbits:,}",
        "motifs": f"{symmetry.num_motifs:,} (kinds: {kinds:,}; nodes in them: {moved:,})",
        "group order": f"{10**log10_order:,.0f}" if log10_order < 9 else f"10^{log10_order:.4f}",
    }
    _show(lines)
    _draw(picture, draw_motifs, graph.edge_index, symmetry, pos)


def _write_values(
    path: Path, graph: GraphFile, rewards: Tensor, values: Tensor, policy: Tensor
) -> None:
    ids = graph.node_id
    columns = zip(ids, rewards.tolist(), values.tolist(), policy.tolist(), strict=True)
    rows = (
        {"node": node, "reward": reward, "value": value, "next_node": ids[move]}
        for node, reward, value, move in columns
    )
    write_csv(path, rows)
