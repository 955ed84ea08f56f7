"""Find the way to any goal from one successor representation, and round a door that closes."""

import networkx as nx
import torch

from symtorch.graph import Plan, greedy_policy, successor_representation

MAP = [
    "###############",
    "#......#......#",
    "#.............#",
    "#......#......#",
    "###.#######.###",
    "#......#......#",
    "#.............#",
    "###############",
]

maze = nx.grid_2d_graph(len(MAP), len(MAP[0]))
maze.remove_nodes_from([(row, column) for row, column in maze if MAP[row][column] == "#"])
cells = list(maze)


def show_route(values: torch.Tensor, start: int, goal: int) -> None:
    policy = greedy_policy(maze, values)
    route = Plan(maze, policy, terminal=torch.arange(len(cells)) == goal).route(start)
    visited = {cells[node] for node in route}
    print(f"From {cells[start]} to {cells[route[-1]]} in {len(route) - 1} steps:")
    for row, line in enumerate(MAP):
        print("".join("o" if (row, column) in visited else x for column, x in enumerate(line)))


# The SR is built once. Its column for a cell is the value of a goal there.
sr = successor_representation(maze, gamma=0.9)
start = cells.index((2, 2))
for goal in map(cells.index, [(6, 12), (2, 12)]):
    show_route(sr.columns(goal), start, goal)

# Closing a door corrects the SR, and does not build it again.
door, beyond = cells.index((2, 7)), cells.index((2, 8))
closed = sr.with_edges([[door, beyond], [beyond, door]], 0.0)
maze.remove_edge(cells[door], cells[beyond])
show_route(closed.columns(goal), start, goal)
