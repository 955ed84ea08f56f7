"""Acting on a graph: options over motifs, the flat greedy policy, and policy iteration."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from torch import Tensor

from symtorch.experiment.config.graph_task import GraphConfig, normal_rewards
from symtorch.experiment.reports.output import print_table, progress_bar, write_csv
from symtorch.experiment.runs.board import Board
from symtorch.experiment.runs.folder import RunFolder
from symtorch.experiment.studies.statistics import mean_of
from symtorch.graph import (
    Graph,
    OptionsAgent,
    Plan,
    TwoLevelSR,
    collapse_motifs,
    greedy_policy,
    policy_iteration,
    successor_representation,
)
from symtorch.graph.files import read_rewards

POLICIES = ("options", "flat_greedy", "optimal", "first_optimal")


class Config(GraphConfig):
    """`rewards` is a reward file, or how many normal rewards each seed draws."""

    rewards: Annotated[int, Field(ge=1, le=10_000)] | str = 10


def run(config: Config, folder: RunFolder) -> None:
    seeds = []
    with progress_bar("seeds", len(config.seed_list)) as show:
        for seed in config.seed_list:
            seeds.append({"seed": seed} | _mean_returns(config, seed, folder.seed(seed)))
            show(len(seeds))
    write_csv(folder.path / "table.csv", seeds)
    title = f"Discounted return from a uniform start, gamma {config.gamma}, with 95% intervals"
    print_table(title, [_shown(name, seeds) for name in POLICIES])
    folder.finish({"seeds": seeds})


def _mean_returns(config: Config, seed: int, path: Path) -> dict[str, float]:
    graph, gamma = config.graph_for(seed), config.gamma
    two_level = TwoLevelSR(collapse_motifs(graph), gamma)
    walk = successor_representation(graph, gamma=gamma)
    tasks, rows = _rewards(config, graph, seed), []
    with Board(path) as board:
        for task, rewards in enumerate(tasks.T):
            optimal, course = _improve(graph, rewards, gamma)
            if not task:
                first_optimal = optimal  # one factorisation values it under every reward
                for number, mean in enumerate(course):
                    board.log(number, {"policy_iteration/return": mean})
            options = Plan(graph, OptionsAgent(two_level, rewards).policy, gamma)
            flat = Plan(graph, greedy_policy(graph, walk @ rewards), gamma)
            plans = options, flat, optimal, first_optimal
            returns = [float(plan.values(rewards).mean()) for plan in plans]
            rows.append([*returns, len(course)])
            board.log(task, {f"return/{x}": y for x, y in zip(POLICIES, returns, strict=True)})
    return dict(zip((*POLICIES, "iterations"), np.mean(rows, 0).tolist(), strict=True))


def _improve(graph: Graph, rewards: Tensor, gamma: float) -> tuple[Plan, list[float]]:
    """The optimal plan, and the returns of the plans on the way there."""
    returns: list[float] = []

    def note(plan: Plan) -> None:
        returns.append(float(plan.values(rewards).mean()))

    return policy_iteration(graph, rewards, gamma, progress=note), returns


def _rewards(config: Config, graph: Graph, seed: int) -> Tensor:
    if isinstance(config.rewards, int):
        return normal_rewards(seed, graph.num_nodes, config.rewards)
    return read_rewards(config.rewards, graph.node_id)[:, None]


def _shown(name: str, seeds: list[dict[str, Any]]) -> dict[str, str]:
    returns, flat = (np.array([each[key] for each in seeds]) for key in (name, "flat_greedy"))
    mean, gain = mean_of(returns), mean_of(returns - flat)
    return {"policy": name, "return": f"{mean:.2f}", "over flat_greedy": f"{gain:.2f}"}
