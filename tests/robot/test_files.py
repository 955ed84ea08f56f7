import numpy as np
import pytest
import torch
import yaml
from gymnasium.spaces import Box

from symtorch import load_symmetry
from symtorch.cli import main
from symtorch.robot import describe, find_mirrors, load_model
from symtorch.symmetry import Spaces
from tests.robot.robots import disguise, left_right, quadruped


def saved(path, text, encoding="utf-8"):
    path.write_text(text, encoding)
    return path


def test_a_urdf_needs_no_meshes(tmp_path):
    robot = quadruped()
    expected = disguise(robot, np.random.default_rng(0))
    (mirror,) = find_mirrors(saved(tmp_path / "toy.urdf", robot.urdf()))
    assert (mirror.joints, mirror.actuators, mirror.base) == (expected, {}, "trunk")


FIXED = """<link name="{0}">{1}</link><joint name="to_{0}" type="fixed">
  <parent link="{2}"/><child link="{3}"/></joint>"""
IMPOSSIBLE = """<inertial><mass value="1e-3"/>
  <inertia ixx="1e-6" iyy="1e-6" izz="1e-6" ixy="1e-6" ixz="1e-6" iyz="1e-6"/></inertial>"""


@pytest.mark.parametrize(
    ("extra", "floats"),
    [
        (FIXED.format("world", "", "world", "trunk"), False),
        (FIXED.format("world", "", "world", "trunk").replace("fixed", "floating"), True),
        (FIXED.format("odom", "", "odom", "trunk").replace("fixed", "floating"), True),
        (FIXED.format("base", "", "base", "trunk"), True),
        (
            FIXED.format("imu", IMPOSSIBLE, "trunk", "imu") + "<gazebo><a:b>${x}</a:b></gazebo>",
            True,
        ),
    ],
)
def test_a_urdf_may_have_links_that_are_only_frames(tmp_path, extra, floats):
    (mirror,) = find_mirrors(saved(tmp_path / "toy.urdf", quadruped().urdf(extra)))
    assert (mirror.joints, mirror.skeleton.floats) == (left_right(quadruped()), floats)


@pytest.mark.parametrize(("sides", "count"), [(["left", "right"], 1), (["left"], 0)])
def test_a_mimic_joint_needs_an_image(tmp_path, sides, count):
    text = quadruped().urdf()
    for side in sides:
        child = f'<child link="front_{side}_calf"/>'
        text = text.replace(child, f'{child}<mimic joint="front_{side}_thigh" multiplier="-2"/>')
    assert len(find_mirrors(saved(tmp_path / "toy.urdf", text))) == count


@pytest.mark.parametrize("form", ["mjcf", "urdf"])
@pytest.mark.parametrize(
    ("name", "head", "encoding"),
    [
        ("TOY.XML", "", "utf-8"),
        ("toy.xml", "", "utf-8-sig"),
        ("toy.xml", "", "utf-16"),
        ("toy.xml", '\r\n<?xml version="1.0" encoding="latin-1"?><!-- é -->', "latin-1"),
        ("toy", "<!-- a -- b -->", "utf-8"),
    ],
)
def test_a_file_is_read_however_it_was_saved(tmp_path, form, name, head, encoding):
    path = saved(tmp_path / name, head + getattr(quadruped(), form)(), encoding)
    assert find_mirrors(path)[0].joints == left_right(quadruped())


def test_an_mjcf_may_include_another_and_lack_what_is_only_for_looks(tmp_path):
    looks = """<asset><mesh file="gone.stl"/><texture name="t" type="2d" file="gone.png"/>
      <material name="m" texture="t"/></asset>"""
    skin = '<freejoint/><geom type="mesh" mesh="gone" material="m" density="0"/>'
    saved(tmp_path / "toy.xml", quadruped().mjcf(extra=looks).replace("<freejoint/>", skin))
    scene = saved(tmp_path / "scene.xml", '<mujoco><include file="toy.xml"/></mujoco>')
    assert find_mirrors(scene)[0].joints == left_right(quadruped())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "MJCF and URDF are XML"),
        ("<sdf/>", "begins with <sdf>"),
        ("<robot/>", "has no <link>"),
        ('<robot xmlns:xacro="http://ros.org/wiki/xacro"><xacro:leg/></robot>', "xacro macros"),
        ('<robot><link name="a"/><link name="a"/></robot>', "repeated"),
        ('<mujoco><worldbody><geom size="big"/></worldbody></mujoco>', "size"),
        ("<mujoco>" + " " * 2**24, "limit of 16 MiB"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, text, cause):
    with pytest.raises(ValueError, match=f"cannot read .*bad.xml: .*{cause}"):
        load_model(saved(tmp_path / "bad.xml", text))


def spaces(joints, actions):
    return Spaces(Box(-np.inf, np.inf, (12 + 2 * joints + actions,)), Box(-1, 1, (actions,)))


@pytest.mark.parametrize("geared", [False, True])
def test_the_description_maps_joints_and_controls_as_the_mirror_does(geared):
    rng, robot = np.random.default_rng(3), quadruped()
    robot["back_left_hip"].reverse()
    robot["front_left_calf"].gear = -1 if geared else 1
    (mirror,) = find_mirrors(robot.model(rng, actuator="motor"))
    symmetry = load_symmetry(describe([mirror]), spaces(12, 12))
    obs = rng.normal(size=48)
    image = symmetry.map_obs(1, torch.from_numpy(obs)).numpy()
    qvel = mirror.state(mirror.skeleton.model.qpos0, np.r_[np.zeros(6), obs[24:36]])[1]
    np.testing.assert_allclose(image[24:], np.r_[qvel[6:], mirror.controls(obs[36:])])
    assert symmetry.tolerance is None


def test_the_command_prints_writes_and_draws(tmp_path, capsys):
    robot = quadruped(back_knee=-1)
    robot["front_left_calf"].mass *= 1.15
    odd = "$\\frac$ [b]: #x\u009b"
    model = saved(tmp_path / "toy.xml", robot.mjcf().replace("back_left_hip", odd))
    command = ["robot", str(model), "--out", str(out := tmp_path / "new" / "mirror.yaml")]
    assert main(command) == 0
    printed = capsys.readouterr().out
    assert "front_left_calf is 15% heavier than front_right_calf" in printed
    assert "$\\frac$ [b]: #x\\x9b" in printed
    assert [odd, "back_right_hip"] in yaml.safe_load(out.read_text())["mirror"]["swap"]
    symmetry = load_symmetry(out, spaces(12, 12))
    assert symmetry.order == 2 and symmetry.tolerance > 0
    assert (out.parent / "mirror-skeleton.png").read_bytes().startswith(b"\x89PNG")
    assert main(command) == 2
    assert "add --force" in capsys.readouterr().err
    assert main([*command, "--force", "--all"]) == 0
    assert load_symmetry(out, spaces(12, 12)).order == 4


def test_the_command_says_why_there_is_no_mirror_and_writes_nothing(tmp_path, capsys):
    robot = quadruped()
    robot["back_left_thigh"].limits = (0, 0.8)
    model, out = saved(tmp_path / "toy.urdf", robot.urdf()), tmp_path / "mirror.yaml"
    assert main(["robot", str(model), "--out", str(out)]) == 1
    assert "differ in limits by 0.8 rad" in capsys.readouterr().out
    assert list(tmp_path.iterdir()) == [model]
    assert main(["robot", str(model), "--out", str(out), "--nearest"]) == 0
    assert load_symmetry(out, spaces(12, 12)).tolerance == 0.3
