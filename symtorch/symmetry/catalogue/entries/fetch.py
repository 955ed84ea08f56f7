"""Gymnasium-Robotics' Fetch tasks, version 4.

The gripper is driven in the table's coordinates, so the scene on the table can be moved about. The
arm behind the gripper, the square fingers and the table's edges stay, which makes that approximate.
"""

from typing import Any

from symtorch.symmetry.base import Symmetry
from symtorch.symmetry.catalogue.entry import Entry, declared

X, Y = 0, 1
GOALS = ("achieved_goal", "desired_goal")
# Shifts are drawn within this many metres, which keeps the scene on the table.
SHIFT_LIMIT = 0.1


class Scene:
    """Where each quantity begins in the key `observation`, and the maps of them all."""

    def __init__(self, has_object: bool) -> None:
        if has_object:
            self.places, self.vectors, self.fingers = [0, 3], [6, 14, 20], [9, 23]
            self.attitudes, self.spins = [11], [17]
        else:
            self.places, self.vectors, self.fingers = [0], [5], [3, 8]
            self.attitudes, self.spins = [], []

    def mirror(self, axis: int) -> dict[str, Any]:
        """Angles and spins change sign about the other two axes. The fingers open along y."""
        polar = [start + axis for start in self.places + self.vectors]
        axial = [start + i for start in self.attitudes + self.spins for i in range(3) if i != axis]
        fingers = [[start, start + 1] for start in self.fingers if axis == Y]
        flip = {"negate": [axis]}
        obs = {"observation": {"swap": fingers, "negate": polar + axial}}
        return {"obs": obs | dict.fromkeys(GOALS, flip), "action": flip}

    def shift(self, axis: int) -> dict[str, Any]:
        obs = {"observation": [start + axis for start in self.places]}
        return {"obs": obs | {key: [axis] for key in GOALS}, "limit": SHIFT_LIMIT}

    def rotation(self, body: str | None) -> dict[str, Any]:
        starts = self.places + self.vectors + self.spins
        turned: dict[str, Any] = {"vectors": [[start, start + 1] for start in starts]}
        if body:
            turned |= {"euler": [[at, at + 1, at + 2] for at in self.attitudes], "body": body}
        obs = {"observation": turned} | {key: [[X, Y]] for key in GOALS}
        return {"obs": obs, "action": [[X, Y]]}


def reach(env: Any) -> Symmetry:
    """The frame is centred on the gripper, with the goal on the x axis."""
    return _whole_plane(env, body=None, side=[6])


def push(env: Any) -> Symmetry:
    """The frame is centred on the cube, with the goal on the x axis and the gripper at y >= 0."""
    return _whole_plane(env, body="cube", side=[1])


def slide(env: Any) -> Symmetry:
    return _whole_plane(env, body="cylinder", side=[1])


def pick_and_place(env: Any) -> Symmetry:
    """The fingers cannot turn. The frame is centred on the cube, with the gripper at x, y >= 0."""
    scene = Scene(has_object=True)
    declaration = {
        "generators": [scene.mirror(Y), scene.mirror(X)],
        "translation": [scene.shift(X), scene.shift(Y)],
        "frame": {"origin": {"achieved_goal": [X, Y]}, "side": {"observation": [X, Y]}},
        "tolerance": 0.3,
    }
    return declared(env, declaration)


def _whole_plane(env: Any, body: str | None, side: list[int]) -> Symmetry:
    scene = Scene(has_object=body is not None)
    declaration = {
        "generators": [scene.mirror(Y)],
        "rotation": scene.rotation(body),
        "translation": [scene.shift(X), scene.shift(Y)],
        "frame": {
            "origin": {"achieved_goal": [X, Y]},
            # Hindsight often puts the goal on the object, and then the gripper gives the direction.
            "direction": {"desired_goal": [X, Y], "observation": [X, Y]},
            "side": {"observation": side},
        },
        "tolerance": 0.4,
    }
    return declared(env, declaration)


_HOME = "gymnasium_robotics.envs.fetch"
ENTRIES: dict[str, Entry] = {
    f"{_HOME}.reach.MujocoFetchReachEnv": reach,
    f"{_HOME}.push.MujocoFetchPushEnv": push,
    f"{_HOME}.slide.MujocoFetchSlideEnv": slide,
    f"{_HOME}.pick_and_place.MujocoFetchPickAndPlaceEnv": pick_and_place,
}
