"""What Sargent et al.'s TV and value error come to under each reading that their text allows.

The graphs are not those of configs/paper_motif_sr.yaml, so a reading is not chosen on its results.
"""

import argparse
from dataclasses import replace
from itertools import product

import numpy as np
import torch

from symtorch.experiment.config.graph_task import draw_graph, normal_rewards
from symtorch.experiment.kinds.paper_motif_sr import PUBLISHED
from symtorch.experiment.reports.output import print_table
from symtorch.graph import TwoLevelSR, collapse_motifs, greedy_policy
from symtorch.graph.successor.accuracy import dense_values

SEEDS = range(1000, 1100)
MEASURES = ["TV", "TV, core only", "squared norm", "mean square", "norm"]


def measure(generator: str, seed: int, gamma: float, merged: str) -> list[float]:
    edge_index, rewards = draw_graph(generator, seed, 100), normal_rewards(seed, 100, 100)
    collapsed = collapse_motifs(edge_index)
    if merged == "count once":
        collapsed = replace(collapsed, edge_weight=torch.ones_like(collapsed.edge_weight))
    sr, true_values = TwoLevelSR(collapsed, gamma), dense_values(edge_index, rewards, gamma)
    differs = sr.greedy_policy(rewards) != greedy_policy(edge_index, true_values)
    in_core = (collapsed.size == 1)[collapsed.node_map, None]
    squares = (sr @ rewards - true_values).square()
    measures = (differs, differs & in_core, squares.sum(0), squares, squares.sum(0).sqrt())
    return [float(each.double().mean()) for each in measures]


def run(arguments: argparse.Namespace) -> None:
    for generator, (tv, error, _) in PUBLISHED.items():
        rows = []
        for merged, gamma in product(("add", "count once"), (0.9, 0.95, 0.99)):
            means = np.mean([measure(generator, seed, gamma, merged) for seed in SEEDS], axis=0)
            rows.append(
                {"edges": merged, "gamma": gamma, **dict(zip(MEASURES, means, strict=True))}
            )
        print_table(f"{generator}: published TV {tv[0]}, value error {error[0]}", rows)
