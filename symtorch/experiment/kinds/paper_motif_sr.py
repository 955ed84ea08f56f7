"""Table 1 and Figure 1 of Sargent et al., with the exact method beside theirs."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, Any

import networkx as nx
import numpy as np
from pydantic import Field

from symtorch.experiment.config.graph_task import draw_graph, edge_index_of, normal_rewards
from symtorch.experiment.config.loading import ExperimentConfig
from symtorch.experiment.reports.motif_figures import draw_hierarchy
from symtorch.experiment.reports.output import print_table, progress_bar, write_csv
from symtorch.experiment.runs.board import Board
from symtorch.experiment.runs.folder import RunFolder
from symtorch.graph.successor.accuracy import Accuracy, compare_methods
from symtorch.settings import Discount

# The mean and spread of each measure, as published.
PUBLISHED = {
    "barabasi_albert": ((0.0231, 0.0074), (19.4, 0.8), (0.336, 0.077)),
    "watts_strogatz": ((0.0015, 0.0001), (22.1, 1.2), (0.943, 0.035)),
}
# A core of six nodes, two copies of a motif of one orbit, and a motif of two.
EXAMPLE_EDGES = (
    *((0, 1), (1, 2), (2, 3), (3, 0), (0, 2), (3, 4), (4, 5)),
    *((0, 6), (0, 7), (0, 8), (5, 9), (5, 10), (5, 11)),
    *((1, 12), (1, 13), (12, 14), (13, 15)),
)


class Config(ExperimentConfig):
    """Each seed draws one graph from each generator, and its rewards."""

    seeds: int | list[int] = 100
    nodes: Annotated[int, Field(ge=4, le=5000)] = 100  # the reference solve is dense
    rewards: Annotated[int, Field(ge=1, le=10_000)] = 100
    gamma: Discount = 0.95


def run(config: Config, folder: RunFolder) -> None:
    measured = _measure(config, folder)
    rows = [_row(*key, results) for key, results in measured.items()]
    write_csv(folder.path / "table.csv", rows)
    draw_hierarchy(folder.path / "motifs.png", edge_index_of(nx.Graph(EXAMPLE_EDGES)), config.gamma)
    for generator, published in PUBLISHED.items():
        ours = [_shown(way, _statistics(measured[generator, way])) for way in ("paper", "exact")]
        title = f"{generator}: mean ± s.d. of {len(config.seed_list)} graphs, gamma {config.gamma}"
        print_table(title, [_shown("published", published), *ours])
    folder.finish({"table": rows})


def _measure(config: Config, folder: RunFolder) -> dict[tuple[str, str], list[Accuracy]]:
    measured = defaultdict(list)
    seeds, device = config.seed_list, config.torch_device
    with Board(folder.path) as board, progress_bar("graphs", len(seeds)) as advance:
        for done, seed in enumerate(seeds, 1):
            rewards = normal_rewards(seed, config.nodes, config.rewards).to(device)
            for generator in PUBLISHED:
                edge_index = draw_graph(generator, seed, config.nodes).to(device)
                results = compare_methods(edge_index, rewards, config.gamma)
                for method, result in results.items():
                    measured[generator, method].append(result)
                    scalars = result._asdict().items()
                    board.log(done, {f"{name}/{generator}/{method}": x for name, x in scalars})
            advance(done)
    return measured


def _statistics(results: list[Accuracy]) -> list[tuple[float, float]]:
    return [(float(column.mean()), float(column.std())) for column in np.array(results).T]


def _row(generator: str, method: str, results: list[Accuracy]) -> dict[str, Any]:
    row: dict[str, Any] = {"generator": generator, "method": method}
    for name, (mean, spread) in zip(Accuracy._fields, _statistics(results), strict=True):
        row |= {name: mean, f"{name}_std": spread}
    return row


def _shown(method: str, statistics: Sequence[tuple[float, float]]) -> dict[str, str]:
    tv, error, storage = statistics
    return {
        "method": method,
        "TV": "{:.4f} ± {:.4f}".format(*tv),
        "value error": "{:.3g} ± {:.3g}".format(*error),
        "storage": "{:.1%} ± {:.1%}".format(*storage),
    }
