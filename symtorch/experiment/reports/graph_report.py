"""What `symtorch graph` prints and writes."""

from pathlib import Path

from torch import Tensor

from symtorch.experiment.reports.motif_figures import draw_motifs
from symtorch.experiment.reports.output import say, write_csv
from symtorch.experiment.runs.folder import new_folder
from symtorch.graph import CollapsedGraph, collapse_motifs, greedy_policy, successor_representation
from symtorch.graph.files import GraphFile, read_rewards


def report_graph(
    graph: GraphFile, file: Path, reward_file: Path | None, gamma: float, out: Path | None
) -> None:
    """Print the summary, save ``motifs.png`` and, given rewards, ``values.csv``."""
    out = out or new_folder(file.stem)
    picture, table = out / "motifs.png", out / "values.csv"
    if reward_file and table.resolve() in (file.resolve(), reward_file.resolve()):
        raise ValueError(f"{table} is an input and would be overwritten: choose another --out")
    rewards = read_rewards(reward_file, graph.node_id) if reward_file else None
    sr = successor_representation(graph.edge_index, graph.num_nodes, gamma, graph.edge_weight)
    collapsed = collapse_motifs(graph.edge_index, graph.num_nodes, graph.edge_weight)
    for name, value in _summary(graph, collapsed, sr.numel()).items():
        say(f"{name:<15}{value}")
    out.mkdir(parents=True, exist_ok=True)
    if rewards is not None:
        _write_values(table, graph, rewards, sr @ rewards)
        say(f"{'values':<15}{table} (gamma {gamma}; rewarded nodes: {rewards.count_nonzero():,})")
    draw_motifs(picture, graph.edge_index, collapsed.decomposition, graph.pos)
    say(f"{'picture':<15}{picture}")


def _summary(graph: GraphFile, collapsed: CollapsedGraph, stored: int) -> dict[str, str]:
    symmetry, size = collapsed.decomposition, graph.num_nodes
    source, target = graph.edge_index
    edges = len(source) if graph.directed else int((source <= target).sum())
    kinds, moved = len(symmetry.motif_kind.unique()), int((symmetry.motif >= 0).sum())
    log10_order = symmetry.log10_order
    return {
        "read as": graph.read_as,
        "nodes": f"{size:,}",
        "edges": f"{edges:,} (loops: {int((source == target).sum()):,})",
        "orbits": f"{symmetry.num_orbits:,}",
        "motifs": f"{symmetry.num_motifs:,} (kinds: {kinds:,}; nodes in them: {moved:,})",
        "group order": f"{10**log10_order:,.0f}" if log10_order < 9 else f"10^{log10_order:.4f}",
        "dense SR": f"{size**2:,} numbers",
        "paper's SR": f"{collapsed.storage:.1%} of that, approximate",
        "exact SR": f"{100 * stored / size**2:.3g}% of that ({stored:,}), by symmetry and sparsity",
    }


def _write_values(path: Path, graph: GraphFile, rewards: Tensor, values: Tensor) -> None:
    ids, policy = graph.node_id, greedy_policy(graph.edge_index, values).tolist()
    columns = zip(ids, rewards.tolist(), values.tolist(), policy, strict=True)
    rows = (
        {"node": node, "reward": reward, "value": value, "next_node": ids[move]}
        for node, reward, value, move in columns
    )
    write_csv(path, rows)
