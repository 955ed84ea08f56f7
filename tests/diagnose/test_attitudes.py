"""Discovering the rotations of raw angles and of quaternions."""

import numpy as np
import pytest
from gymnasium.spaces import Box
from scipy.spatial.transform import Rotation

from benchmarks.checks.hard_tasks import Task, reals
from symtorch.diagnose.data.play import Budget
from symtorch.diagnose.discovery import PLAN
from symtorch.diagnose.discovery.generators import prune_generators
from symtorch.diagnose.discovery.rotations import find_rotations
from symtorch.diagnose.discovery.search import Search
from symtorch.diagnose.probe import Probe


class Boat(Task):
    """Its place, heading, velocity, rate of turn, the goal, and a current in its own frame."""

    def __init__(self, **flaw):
        super().__init__(**flaw)
        self.observation_space, self.action_space = reals(10), Box(-1, 1, (2,))

    def start(self, rng):
        self.state = rng.normal(size=10) * [1, 1, 0.5, 0.3, 0.3, 0.5, 1, 1, 0.3, 0.3]

    def observe(self):
        return np.float32(self.state)

    def set_observation(self, obs):
        self.state = obs.astype(float)

    def advance(self, action, rng):
        place, heading, speed, spin, goal, current = np.split(self.state.copy(), [2, 3, 5, 6, 8])
        push = np.exp(1j * heading[0]) * (action[0] + complex(*current)) + self.flaw.get("wind", 0)
        speed = 0.9 * speed + 0.3 * np.array([push.real, push.imag])
        spin = 0.8 * spin + 0.5 * action[1] + rng.normal() * self.flaw.get("noise", 0)
        place, heading = place + 0.1 * speed, heading + 0.2 * spin
        if self.flaw.get("wraps"):
            heading = (heading + np.pi) % (2 * np.pi) - np.pi
        self.state = np.concatenate([place, heading, speed, spin, goal, current])
        distance = np.linalg.norm(goal - place)
        return float(distance < 0.7) if self.flaw.get("sparse") else -distance, False


class Flyer(Task):
    """Its offset from the goal, attitude and velocity. It thrusts and turns in its own frame."""

    def __init__(self, **flaw):
        super().__init__(**flaw)
        self.observation_space, self.action_space = reals(10), Box(-1, 1, (3,))

    def start(self, rng):
        self.state = np.r_[rng.normal(size=3), Rotation.random(rng=rng).as_quat(), np.zeros(3)]

    def observe(self):
        return np.float32(self.state)

    def set_observation(self, obs):
        self.state = obs.astype(float)

    def advance(self, action, rng):
        place, attitude, speed = np.split(self.state, [3, 7])
        order = {"scalar_first": not self.flaw.get("w_last")}
        turned = Rotation.from_quat(attitude, **order) * Rotation.from_rotvec(
            action * [0.1, 0.2, 0.3]
        )
        thrust = turned.apply([0.1, 0.2, 0.3]) - [0, 0, self.flaw.get("gravity", 0)]
        speed = 0.9 * speed + thrust
        self.state = np.r_[place + 0.1 * speed, turned.as_quat(**order), speed]
        return -np.linalg.norm(self.state[:3]), False


def rotations_of(env, generators=()):
    """What `discover` declares, if its search for generators has found these."""
    search = Search(Probe(env, 0, Budget(5000), plan=PLAN._replace(first_play=0.25)))
    search.declaration["generators"] = list(generators)
    prune_generators(search, find_rotations(search))
    return search.result().declaration


@pytest.mark.parametrize("flaw", [{}, {"wraps": True, "sparse": True}, {"noise": 0.1}])
def test_a_heading_turns_with_the_vectors_of_the_world_and_not_those_of_the_body(flaw):
    found = rotations_of(Boat(**flaw))
    turned = {"vectors": [[0, 1], [3, 4], [6, 7]], "angles": [2]}
    wrap = {"wrap": True} if flaw.get("wraps") else {}
    assert found["rotation"] == {"obs": turned | wrap, "action": []}


def test_a_wind_leaves_no_rotation():
    assert "rotation" not in rotations_of(Boat(wind=0.02))


@pytest.mark.parametrize(
    ("flaw", "vectors", "quaternion"),
    [
        ({}, [[0, 1, 2], [7, 8, 9]], [3, 4, 5, 6]),
        ({"gravity": 0.2, "w_last": True}, [[0, 1], [7, 8]], [6, 3, 4, 5]),
    ],
)
def test_a_quaternion_turns_every_way_or_with_gravity_about_z(flaw, vectors, quaternion):
    same_attitude = {"obs": {"negate": quaternion}, "action": {}}
    turned = {"vectors": vectors, "quaternions": [quaternion]}
    found = rotations_of(Flyer(**flaw), [same_attitude])
    assert found == {"rotation": {"obs": turned, "action": []}}
