import gymnasium
import mujoco
import numpy as np
import pytest
import torch
from gymnasium.envs.mujoco.mujoco_rendering import MujocoRenderer
from gymnasium.utils.env_checker import check_env

import symtorch
from symtorch.cli import main
from symtorch.symmetry import NoKnownSymmetry
from tests.dog import JOINTS, LEGS, dog

KNEES = "-2.7 -0.5"
MOTORS = "".join(f'<motor joint="{n}" gear="10" ctrlrange="-2 2"/>' for n in sorted(JOINTS))


@pytest.fixture
def make(tmp_path):
    def make(text, name="dog.xml", **kwargs):
        (tmp_path / name).write_text(text)
        return gymnasium.make("symtorch/Quadruped-v0", model=tmp_path / name, **kwargs)

    return make


def urdf():
    """Only a mesh gives its shins a shape, and that file is missing."""
    inertia = '<inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/>'
    body = f'<inertial><mass value="{{}}"/>{inertia}</inertial>'
    mesh = '<collision><geometry><mesh filename="package://shin.stl"/></geometry></collision>'
    parts = [f'<link name="trunk">{body.format(6)}</link>']
    for leg, (x, y) in LEGS.items():
        chain = [("hip", f"{x} {y} 0", "1 0 0"), ("thigh", "0 0 0", "0 1 0")]
        chain += [("calf", "0 0 -0.2", "0 1 0"), ("foot", "0 0 -0.2", None)]
        parent = "trunk"
        for part, place, axis in chain:
            limit = f'<axis xyz="{axis}"/><limit lower="-3" upper="3" effort="30" velocity="9"/>'
            parts.append(
                f'<link name="{leg}_{part}">{body.format(0.3)}{mesh}</link>'
                f'<joint name="{leg}_{part}" type="{"revolute" if axis else "fixed"}">'
                f'<parent link="{parent}"/><child link="{leg}_{part}"/><origin xyz="{place}"/>'
                f"{limit if axis else ''}</joint>"
            )
            parent = f"{leg}_{part}"
    return f'<robot name="dog">{"".join(parts)}</robot>'


@pytest.mark.parametrize(
    "text, name",
    [
        (dog(knee_range=KNEES), "dog.xml"),
        (dog('<geom size="1"/><body pos="3 0 0"><freejoint/><geom size="1"/></body>'), "yard.xml"),
        (urdf(), "dog.urdf"),
    ],
    ids=["knees that bend one way", "a scene", "urdf"],
)
def test_a_model_without_a_home_pose_stands_on_four_bent_legs(make, text, name):
    env = make(text, name, forward=[0, 0], sideways=0, turn=0)
    env.reset(seed=0)
    for _ in range(40):
        _, reward, fell, _, _ = env.step(np.zeros(12))
    data = env.unwrapped.data
    assert (data.ncon, fell) == (4, False)
    assert 0.2 < data.qpos[2] < 0.68 * 0.4 + 0.02
    assert reward > 0.9


@pytest.mark.filterwarnings("ignore:.*Box observation space")
def test_it_passes_gymnasiums_checks(make):
    check_env(make(dog()).unwrapped, skip_render_check=True)


def test_the_reward_is_highest_for_the_speeds_that_the_base_really_has(make):
    robot = make(dog()).unwrapped
    robot.model.opt.gravity = 0

    def reward_for(command):
        robot.set_observation(np.r_[np.zeros(8), -1, command, np.zeros(36)])
        # Aloft, facing along y, and moving along y and -x: forwards and to its own left.
        robot.data.qpos[2:7] = 1, 0.5**0.5, 0, 0, 0.5**0.5
        robot.data.qvel[:2] = -0.2, 0.7
        return robot.step(np.zeros(12))[1]

    assert reward_for([0.7, 0.2, 0]) == pytest.approx(1)
    assert reward_for([0.2, 0.2, 0]) == pytest.approx(np.exp(-1))
    assert reward_for([0.7, 0.2, 1]) == pytest.approx(np.exp(-1))


def test_the_observation_is_what_mujoco_measures_in_the_bases_frame(make):
    robot = make(dog()).unwrapped
    robot.reset(seed=0)
    for action in np.random.default_rng(0).uniform(-1, 1, (5, 12)):
        obs, *_ = robot.step(action)
    mujoco.mj_forward(robot.model, robot.data)
    spin_and_velocity = np.zeros(6)
    mujoco.mj_objectVelocity(
        robot.model, robot.data, mujoco.mjtObj.mjOBJ_XBODY, 1, spin_and_velocity, True
    )
    assert obs[:6] == pytest.approx(np.roll(spin_and_velocity, 3), abs=1e-5)
    robot.set_observation(obs)
    assert robot._observe() == pytest.approx(obs, abs=1e-5)


@pytest.mark.parametrize(
    "actuators", ["", f"<actuator>{MOTORS}</actuator>"], ids=["bare", "motors"]
)
def test_the_file_from_the_robot_command_mirrors_whole_rollouts(make, tmp_path, actuators):
    text, file = dog(knee_range=KNEES, rest=actuators), tmp_path / "dog.yaml"
    env, twin = make(text), make(text)
    main(["robot", str(tmp_path / "dog.xml"), "--out", str(file)])
    mirror = symtorch.load_symmetry(file, env)
    assert mirror.marks() == symtorch.known_symmetry(env).marks()
    obs, _ = env.reset(seed=1)
    twin.reset()
    twin.unwrapped.set_observation(mirror.map_obs(1, torch.tensor(obs)).numpy())
    for action in torch.rand(8, 12, generator=torch.Generator().manual_seed(0)) * 2 - 1:
        obs, reward, *_ = env.step(action.numpy())
        image, twins_reward, *_ = twin.step(mirror.map_action(1, action).numpy())
        assert image == pytest.approx(mirror.map_obs(1, torch.tensor(obs)).numpy(), abs=1e-3)
        assert twins_reward == pytest.approx(reward, abs=1e-4)


def test_the_models_own_home_pose_and_torque_limits_are_kept(make):
    home = [0, -0.7, -1.4, 0, 0.7, -1.4] * 2
    key = f'<key name="home" qpos="0 0 1 1 0 0 0 {" ".join(map(str, home))}" ctrl="{"0 " * 12}"/>'
    text = dog(rest=f"<actuator>{MOTORS}</actuator><keyframe>{key}</keyframe>")
    robot = make(text).unwrapped
    assert robot.home.tolist() == home
    assert robot.model.actuator_forcerange.tolist() == [[-20, 20]] * 12
    with pytest.raises(NoKnownSymmetry, match="home pose"):
        symtorch.known_symmetry(make(text.replace("0 -0.7", "0 -0.9", 1)))


def test_a_model_that_is_no_quadruped_is_refused(make):
    hopper = '<mujoco><worldbody><body><freejoint/><geom size="1"/></body></worldbody></mujoco>'
    with pytest.raises(ValueError, match=r"dog.xml cannot walk: it has 0 legs"):
        make(hopper)
    with pytest.raises(ValueError, match="hinges or slides"):
        make(dog().replace("<freejoint/>", '<joint type="slide"/>'))


def test_a_window_is_drawn_at_each_reset_and_step(make, monkeypatch):
    env, drawn = make(dog(), render_mode="human").unwrapped, []
    monkeypatch.setattr(MujocoRenderer, "render", lambda _, mode: drawn.append(mode))
    env.reset()
    env.step(env.action_space.sample())
    assert drawn == ["human"] * 2
