"""Gymnasium-Robotics' PointMaze, whose ball is pushed along x and y."""

from itertools import product
from typing import Any

import numpy as np

from symtorch.symmetry.base import Symmetry
from symtorch.symmetry.catalogue.entry import Entry, NoKnownSymmetry, declared

GOALS = ("achieved_goal", "desired_goal")
# The square's group but for the identity: whether x and y trade places, and which then change sign.
_SQUARE = list(product((False, True), ([], [0], [1], [0, 1])))[1:]


def point_maze(env: Any) -> Symmetry:
    """An open arena is taken to have no walls; a maze has the flips and turns that keep it."""
    maze, draws_goals = env.maze, env.continuing_task and env.reset_target
    walls = np.array([[cell == 1 for cell in row] for row in maze.maze_map])
    if not (draws_goals or walls[1:-1, 1:-1].any()):
        return _open_arena(env)
    fixed = [np.array([maze.cell_rowcol_to_xy(cell) for cell in np.argwhere(walls)])]
    if draws_goals:
        fixed.append(np.array(maze.unique_goal_locations))
    kept = [each for each in _SQUARE if all(_keeps(points, *each) for points in fixed)]
    if not kept:
        raise NoKnownSymmetry("PointMazeEnv has no known symmetry: no flip or turn keeps this maze")
    return declared(env, {"generators": [_generator(*each) for each in kept]})


def _open_arena(env: Any) -> Symmetry:
    """Forces and speeds are limited along each axis, so only quarter turns keep them."""
    keys = ("observation", *GOALS)
    declaration = {
        "generators": [_generator(False, [0]), _generator(True, [])],
        "translation": [{"obs": {key: [axis] for key in keys}, "limit": 0.5} for axis in (0, 1)],
        "frame": {"origin": {"achieved_goal": [0, 1]}, "side": {"desired_goal": [0, 1]}},
        "tolerance": 0.4,  # for the bounces off the walls
    }
    return declared(env, declaration)


def _generator(transposed: bool, negated: list[int]) -> dict[str, Any]:
    def on(*starts: int) -> dict[str, Any]:
        return {
            "swap": [[start, start + 1] for start in starts if transposed],
            "negate": [start + axis for start in starts for axis in negated],
        }

    return {"obs": {"observation": on(0, 2)} | dict.fromkeys(GOALS, on(0)), "action": on(0)}


def _keeps(points: np.ndarray, transposed: bool, negated: list[int]) -> bool:
    images = points.reshape(-1, 2)[:, :: -1 if transposed else 1].copy()
    images[:, negated] *= -1
    return set(map(tuple, images)) == set(map(tuple, points))


ENTRIES: dict[str, Entry] = {"gymnasium_robotics.envs.maze.point_maze.PointMazeEnv": point_maze}
