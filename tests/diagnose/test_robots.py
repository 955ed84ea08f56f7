"""Discovering a MuJoCo task's mirrors from its model, and checking them in a robot's own frame."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from gymnasium.spaces import Box, Dict, Discrete

from symtorch import discover, known_symmetry, verify
from symtorch.diagnose.data.columns import Columns
from symtorch.diagnose.discovery.pairing import fit_entry_map
from symtorch.symmetry import Spaces, load_symmetry
from tests.diagnose.walking import USUAL, Walking
from tests.robot.robots import quadruped

STEPS = 6000
SETTING, TWINS = "setting the simulator's state", "mirrored episodes"


def image(mapping, size):
    return mapping(1, torch.arange(1.0, size + 1, dtype=torch.float64)).numpy()


def assert_is_left_right(found, task, frames=1):
    assert found.order == 2
    size = task.observation_space.shape[0]
    expected = map(task.mirrored_obs, np.arange(1.0, frames * size + 1).reshape(frames, size))
    np.testing.assert_allclose(image(found.map_obs, frames * size), np.ravel([*expected]))
    np.testing.assert_allclose(image(found.map_action, 12), task.mirrored_action(np.arange(1, 13)))


@pytest.mark.parametrize(
    ("terms", "method"),
    [
        ((*USUAL, "contacts"), SETTING),
        (("height", "attitude", "velocity", "spin", "angles", "speeds", "goal", "clock"), TWINS),
    ],
)
def test_every_term_of_an_observation_is_worked_out(terms, method):
    found = discover(task := Walking(terms), steps=STEPS)
    assert_is_left_right(found, task)
    assert ([each.method for each in found.reports], found.caveats) == ([method], [])
    assert "tolerance" not in found.declaration


def test_a_stack_of_frames_that_hide_the_velocity_is_confirmed_by_twins():
    task = Walking(("spin", "gravity", "command", "angles", "last"))
    env = wrappers.FlattenObservation(wrappers.FrameStackObservation(task, 3))
    assert_is_left_right(discover(env, steps=2 * STEPS), task, frames=3)


def test_a_reward_that_leans_to_one_side_leaves_no_mirror():
    found = discover(Walking(lean=0.03), steps=STEPS)
    assert found.order == 1
    assert "rewards or terminations do not keep to it" in found.caveats[0]


def test_a_lopsided_robot_gets_a_tolerance_within_which_its_mirror_holds():
    robot = quadruped()
    robot["front_left_calf"].mass *= 1.15
    found = discover(task := Walking(robot=robot), steps=STEPS)
    assert_is_left_right(found, task)
    assert 0.01 < found.tolerance < 0.2
    report = verify(task, found, seed=1, steps=3000)
    assert (report.verdict, report.method) == ("holds", SETTING)


def test_a_reference_angle_becomes_an_offset():
    robot = quadruped()
    robot["front_left_calf"].ref = 0.4
    (generator,) = discover(Walking(robot=robot), steps=STEPS).declaration["generators"]
    assert generator["obs"]["offset"] == {12: pytest.approx(0.4), 15: pytest.approx(-0.4)}


def test_ant_has_the_catalogues_group_though_its_body_has_four_mirrors():
    env = gymnasium.make("Ant-v5")
    found, known = discover(env, steps=20_000), known_symmetry(env)
    assert found.order == 2
    assert image(found.map_obs, 105).tolist() == image(known.map_obs, 105).tolist()
    assert image(found.map_action, 8).tolist() == image(known.map_action, 8).tolist()


def test_discrete_actions_are_paired_by_what_they_do():
    task = gymnasium.make("InvertedDoublePendulum-v5")
    pushes = np.float32([[0.3], [0], [-0.3]])
    env = wrappers.TransformAction(task, lambda action: pushes[action - 1], Discrete(3, start=1))
    assert discover(env, steps=STEPS).declaration["generators"][0]["action"] == {"swap": [[1, 3]]}


def test_a_fit_declares_reflections_and_askew_frames_within_each_key():
    space = Dict(a=Box(0, 4, (2,), np.float64), b=Box(-np.inf, np.inf, (3,), np.float64))
    real = np.random.default_rng(0).uniform(0, 4, (200, 5))
    askew = np.array([[0.6, 0.8], [0.8, -0.6]])
    twin = np.c_[4 - real[:, 1::-1], real[:, 2:4] @ askew, 1 - real[:, 4]]
    declared = fit_entry_map(real, twin, Columns(space)).declare(space)
    assert declared["a"] == {"swap": [[0, 1]], "reflect": [0, 1]}
    group = load_symmetry(
        {"generators": [{"obs": declared, "action": {}}]}, Spaces(space, Discrete(2))
    )
    mapped = group.map_obs(1, {"a": torch.tensor(real[:, :2]), "b": torch.tensor(real[:, 2:])})
    np.testing.assert_allclose(mapped["b"], twin[:, 2:], atol=1e-6)
