"""The catalogue's entries for Fetch and PointMaze, and Reacher's full rotation."""

from functools import cache

import numpy as np
import pytest
import torch
from gymnasium import wrappers
from scipy.spatial.transform import Rotation
from torch.testing import assert_close
from torch.utils._pytree import tree_map

from benchmarks.checks.goal_policies import POLICIES, play
from benchmarks.checks.moved_scenes import twin_steps
from benchmarks.checks.robotics import WITH_OBJECT, forgetting
from symtorch import Quotient, known_symmetry, verify
from symtorch.diagnose import Monitor
from symtorch.envs.drop_observation import DropObservation
from symtorch.experiment.config.task import make_env
from symtorch.symmetry import NoKnownSymmetry
from symtorch.symmetry.records import symmetry_from_record, symmetry_record
from tests.composed_cases import sample

pytestmark = pytest.mark.filterwarnings("ignore:.*out of date")
shared_env = cache(make_env)
EULER, ANGLES_AND_SPIN = slice(11, 14), [11, 12, 13, 17, 18, 19]


def scenes(env, rows=64):
    obs = sample(env.observation_space, rows)
    if obs["observation"].shape[1] > 10:
        obs["achieved_goal"] = obs["observation"][:, 3:6]
    return obs


@pytest.mark.parametrize("env_id", POLICIES)
def test_the_mapped_state_shows_the_mapped_observation_and_goes_nearly_the_same_way(env_id):
    env = shared_env(env_id)
    twins = twin_steps(env, make_env(env_id), known_symmetry(env), POLICIES[env_id], 50, 0.2)
    obs, following, image, after = np.stack(list(twins), 1)
    assert len(obs) > 25
    np.testing.assert_allclose(image, obs, atol=1e-6)
    moved, error = (np.abs(x - following)[:, :2].mean() for x in (obs, after))
    assert error < 0.25 * moved


@pytest.mark.parametrize("keep", [(), ("generators",)])
@pytest.mark.parametrize("env_id", [*POLICIES, "Reacher-v4", "Reacher-v5"])
def test_each_quotient_is_compiled_and_agrees_with_torch(env_id, keep, monkeypatch):
    symmetry = known_symmetry(shared_env(env_id))
    quotient, whole = Quotient(symmetry, keep), symmetry.widest
    obs, action = sample(whole.observation_space, 64), sample(whole.action_space, 64)
    shown, element = quotient(obs)
    if not keep:
        images = whole.map_obs(whole.draw((64,), torch.Generator().manual_seed(0)), obs)
        assert_close(quotient(images)[0], shown)
    assert quotient._action_kernel(element, action, False) is not None
    assert_close(
        quotient.action_to_frame(element, action), quotient.folded.map_action(element, action)
    )
    assert quotient._kernel is not None
    monkeypatch.setattr(quotient, "_kernel", None)
    assert_close(quotient(obs), (shown, element))


def test_pushing_is_seen_from_the_cube_towards_the_goal_or_else_the_gripper():
    env = shared_env("FetchPushDense-v4")
    obs = scenes(env)
    obs["desired_goal"][32:] = obs["achieved_goal"][32:]
    shown = Quotient(known_symmetry(env))(obs)[0]
    gripper, goal = shown["observation"][:, :2], shown["desired_goal"][:, :2]
    assert not shown["observation"][:, 3:5].any() and not goal[:, 1].any()
    assert (goal[:32, 0] > 0).all() and (gripper[:32, 1] > 0).all()
    assert (gripper[32:, 0] > 0).all() and not gripper[32:, 1].any()


def test_picking_is_seen_from_the_cube_with_the_gripper_in_one_quadrant():
    env = shared_env("FetchPickAndPlace-v4")
    obs = scenes(env)
    offset = (obs["observation"][:, :2] - obs["achieved_goal"][:, :2]).abs()
    assert_close(Quotient(known_symmetry(env))(obs)[0]["observation"][:, :2], offset)


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(
    ("env_id", "same"),
    [
        ("FetchPush-v4", Rotation.create_group("O")),
        ("FetchSlide-v4", Rotation.create_group("D12")),
    ],
)
@pytest.mark.filterwarnings("ignore:Gimbal lock")
def test_an_object_looks_the_same_in_each_of_its_equal_attitudes(env_id, same, compiled):
    env = shared_env(env_id)
    quotient = Quotient(known_symmetry(env))
    quotient._kernel = quotient._kernel if compiled else None
    for attitude in Rotation.from_euler("XYZ", [[0, 0, 3.1], [0.2, -0.1, 1.0]]):
        obs = tree_map(lambda x: x.repeat(len(same), 1), scenes(env, 1))
        obs["observation"][:, EULER] = torch.from_numpy((attitude * same).as_euler("XYZ"))
        angles = quotient(obs)[0]["observation"][:, EULER]
        assert_close(angles, angles[:1].expand_as(angles))
        assert angles.abs().max() <= np.pi / 4
        tilt = Rotation.from_euler("XYZ", angles[0].numpy()).as_matrix()[2, 2]
        assert tilt == pytest.approx(attitude.as_matrix()[2, 2])


@pytest.mark.parametrize("env_id", ["FetchPush-v4", "FetchPickAndPlace-v4"])
def test_the_group_and_its_frame_are_carried_past_dropped_entries(env_id):
    env = shared_env(env_id)
    narrow, obs = DropObservation(env, {"observation": ANGLES_AND_SPIN}), scenes(env)

    def dropped(obs):
        return tree_map(torch.from_numpy, narrow.observation(tree_map(torch.Tensor.numpy, obs)))

    expected, element = Quotient(known_symmetry(env))(obs)
    assert_close(Quotient(known_symmetry(narrow))(dropped(obs)), (dropped(expected), element))


@pytest.mark.parametrize(("entries", "partner"), [([0], 1), ([11, 12], 13), ([9], 10)])
def test_entries_that_move_together_cannot_be_dropped_apart(entries, partner):
    env = DropObservation(shared_env("FetchPush-v4"), {"observation": entries})
    with pytest.raises(NoKnownSymmetry, match=rf"keeps obs.observation\[{partner}\]"):
        known_symmetry(env)


@pytest.mark.parametrize("exploring", [1, 0.2])
def test_training_goes_on_with_the_true_map_and_stops_with_a_wrong_one(exploring):
    env = shared_env("FetchPush-v4")
    true, played = known_symmetry(env), play(env, POLICIES["FetchPush-v4"], 1000, 0, exploring)
    assert Monitor(true).check(played).verdict != "fails"
    if exploring == 1:
        assert Monitor(forgetting(true, WITH_OBJECT["action"])).check(played).verdict == "fails"


@pytest.mark.parametrize("lanes", [1, 4])
def test_an_episode_that_is_paid_throughout_is_one_piece_of_evidence(lanes):
    env = shared_env("FetchPush-v4")
    played = play(env, POLICIES["FetchPush-v4"], 600, 3, exploring=1)
    for side in "obs", "next_obs":  # The cube of one episode starts on its goal.
        played[side]["desired_goal"][:50] = played["obs"]["achieved_goal"][0] + [0.02, 0.03, 0]
    arrived = played["next_obs"]
    played["reward"] = env.unwrapped.compute_reward(
        arrived["achieved_goal"], arrived["desired_goal"], {}
    )
    rows = np.arange(600).reshape(lanes, -1).T.ravel()
    assert (played["reward"] == 0).sum() >= 30
    assert (
        Monitor(known_symmetry(env)).check(tree_map(lambda x: x[rows], played)).verdict != "fails"
    )


def test_a_forgotten_goal_fails_the_check_before_training():
    env = shared_env("FetchReach-v4")
    report = verify(env, forgetting(known_symmetry(env), 3), steps=1000)
    assert (report.verdict, report.component) == ("fails", "reward")


@pytest.mark.parametrize(
    ("env_id", "kwargs", "order"),
    [("PointMaze_UMaze-v3", {}, 2), ("PointMaze_Open-v3", {"reset_target": True}, 4)],
)
def test_a_maze_has_the_flips_that_keep_its_walls_and_goals(env_id, kwargs, order):
    env, twin = (make_env(env_id, **kwargs).unwrapped for _ in range(2))
    symmetry, obs = known_symmetry(env), env.reset(seed=0)[0]
    assert (symmetry.order, symmetry.tolerance) == (order, None)
    twin.reset(seed=0)
    image, touched = symmetry.map_obs(order - 1, tree_map(torch.from_numpy, obs)), False
    twin.point_env.set_state(*image["observation"].numpy().reshape(2, 2))
    for action in torch.tensor([[1.0, 0.6], [-0.5, -1.0]]).repeat_interleave(100, 0):
        ours = env.step(action.numpy())[0]
        theirs = twin.step(symmetry.map_action(order - 1, action).numpy())[0]
        touched |= env.data.ncon > 0
    mapped = symmetry.map_obs(order - 1, tree_map(torch.from_numpy, ours))
    np.testing.assert_allclose(mapped["observation"], theirs["observation"], atol=1e-4)
    assert touched


@pytest.mark.parametrize("env_id", ["PointMaze_Open-v3", "PointMaze_OpenDense-v3"])
def test_an_open_arena_is_not_judged_behind_its_walls(env_id):
    env = make_env(env_id)
    symmetry = known_symmetry(env)
    assert verify(env, symmetry, steps=5000).verdict == "holds"
    for vector in (2, 6, 8):  # the goal, the speed and the action
        assert verify(env, forgetting(symmetry, vector), steps=2000).verdict == "fails"
    symmetry.tolerance = None
    assert verify(env, symmetry, steps=5000).verdict == "fails"


def test_a_lopsided_maze_is_refused():
    with pytest.raises(NoKnownSymmetry, match="no flip or turn"):
        known_symmetry(make_env("PointMaze_Medium-v3"))


@pytest.mark.parametrize("version", [4, 5])
def test_reacher_can_be_listed_and_lies_within_every_turn(version):
    env = shared_env(f"Reacher-v{version}")
    symmetry = known_symmetry(env)
    assert (symmetry.order, symmetry.widest.order) == (8, None)
    report = verify(env, symmetry, steps=3000)
    assert (report.verdict, report.confidence) == ("holds", 1)
    stored = symmetry_from_record(symmetry_record(symmetry))
    shown = Quotient(stored)(sample(env.observation_space, 32))[0]
    assert (shown[:, [0, 3]] > 0).all() and not shown[:, 2].any()


def test_reachers_turns_are_carried_through_the_wrappers_that_keep_them():
    env = shared_env("Reacher-v5")
    narrow = known_symmetry(wrappers.FrameStackObservation(DropObservation(env, [4, 5]), 2))
    assert (narrow.order, narrow.widest.order, narrow.widest.observation_space.shape) == (
        8,
        None,
        (2, 8),
    )
    assert known_symmetry(wrappers.RescaleAction(env, *np.float32([-2, 2]))).widest.order == 8
