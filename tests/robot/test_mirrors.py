import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from symtorch.robot import describe, find_mirrors, nearest_mirror
from tests.robot.robots import Bone, X, Y, Z, disguise, left_right, quadruped, rollout_error


def compiled(bodies, rest=""):
    return mujoco.MjModel.from_xml_string(
        f"""<mujoco><compiler angle="radian"/><default><geom contype="0" conaffinity="0"/>
        <joint damping=".1"/></default><worldbody>{bodies}</worldbody>{rest}</mujoco>"""
    )


def test_a_quadruped_has_one_exact_mirror():
    robot = quadruped()
    robot["front_right_hip"].reverse()
    (mirror,) = find_mirrors(robot.model())
    assert mirror.joints == mirror.actuators == left_right(robot, ["front_right_hip"])
    assert (mirror.base, mirror.normal.tolist()) == ("trunk", [0, 1, 0])
    assert (mirror.offsets, mirror.control_offsets, mirror.asymmetries) == ({}, {}, [])
    assert mirror.error < 1e-8
    assert rollout_error(robot.model(), mirror) < 1e-8
    for parts in (mirror.bodies, mirror.sites):
        image, matrix = parts["back_left_calf"]
        assert (image, matrix.tolist()) == ("back_right_calf", np.diag([1, -1, 1]).tolist())


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.booleans(), st.sampled_from(["position", "motor"]))
def test_the_mirror_is_found_through_any_disguise(seed, floating, actuator):
    rng, robot = np.random.default_rng(seed), quadruped()
    expected = disguise(robot, rng)
    robot.turn(Rotation.from_rotvec(Z * rng.uniform(0, 6) * (not floating or seed % 2)))
    model = robot.model(rng, floating, actuator=actuator)
    # MuJoCo sets how soft a contact or a limit is at the rest pose, which is lopsided here.
    model.opt.disableflags = int(mujoco.mjtDisableBit.mjDSBL_CONSTRAINT)
    (mirror,) = find_mirrors(model)
    assert mirror.joints == expected
    assert abs(mirror.normal @ robot.heading.apply(Y)) > 0.999
    assert mirror.asymmetries == []
    assert rollout_error(model, mirror) < 1e-4
    data = mujoco.MjData(model)
    data.qpos = mirror.state(model.qpos0, data.qvel)[0]
    for name, (image, sign) in mirror.joints.items():
        angle = sign * model.joint(name).qpos0[0] + mirror.offsets.get(name, 0)
        assert data.joint(image).qpos[0] == pytest.approx(angle)


def test_a_sites_matrix_takes_its_sensors_to_those_of_its_image():
    sensors = "".join(f'<gyro name="{s}" site="front_{s}_calf"/>' for s in ("left", "right"))
    rng, robot = np.random.default_rng(1), quadruped()
    disguise(robot, rng)
    model = robot.model(rng, extra=f"<sensor>{sensors}</sensor>")
    (mirror,), real, twin = find_mirrors(model), mujoco.MjData(model), mujoco.MjData(model)
    real.qvel = rng.normal(size=model.nv)
    twin.qpos, twin.qvel = mirror.state(real.qpos, real.qvel)
    for data in (real, twin):
        mujoco.mj_forward(model, data)
    spin = -mirror.sites["front_left_calf"][1] @ real.sensor("left").data
    np.testing.assert_allclose(twin.sensor("right").data, spin, atol=1e-6)


@pytest.mark.parametrize("degrees", [0, 90, 30])
def test_left_and_right_come_before_front_and_back(degrees):
    robot = quadruped(back_knee=-1)
    robot.turn(Rotation.from_euler("z", degrees, degrees=True))
    first, second = find_mirrors(robot.model())
    assert first.joints == left_right(robot)
    assert second.joints["front_left_calf"] == ("back_left_calf", -1)


def test_a_robot_may_lie_on_its_side_and_its_origin_may_be_off_the_plane():
    robot = quadruped()
    robot.turn(Rotation.from_euler("x", 90, degrees=True))
    model = robot.model()
    for places in (model.body_ipos[1], model.geom_pos[1]):
        places += 0.1 * Z
    model.body_pos[model.body_parentid == 1] += 0.1 * Z
    model.body_sameframe[:] = model.geom_sameframe[:] = model.body_simple[:] = 0
    model.geom_conaffinity[:] = 0
    (mirror,) = find_mirrors(model)
    assert (mirror.joints, mirror.normal.tolist()) == (left_right(robot), [0, 0, 1])
    assert rollout_error(model, mirror) < 2e-3


def test_a_slightly_lopsided_robot_keeps_its_mirror_and_names_the_worst():
    robot = quadruped()
    robot["front_left_calf"].mass *= 1.15
    robot["back_right_thigh"].limits = (-0.8, 0.85)
    (mirror,) = find_mirrors(robot.model())
    assert (mirror.joints, mirror.offsets) == (left_right(robot), {})
    texts = list(map(str, mirror.asymmetries))
    assert texts[0] == "front_left_calf is 15% heavier than front_right_calf"
    assert "back_left_thigh and back_right_thigh differ in limits by 0.05 rad" in texts
    assert 0.001 < mirror.error < 0.05


def longer_calf(robot):
    robot["front_left_calf"].end += [0, 0, -0.15]


def longer_thigh(robot):
    robot["front_left_calf"].start += [0, 0, -0.04]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (longer_calf, "front_left_calf and front_right_calf differ in"),
        (longer_thigh, "differ in place by 40.0 mm"),
        (lambda robot: setattr(robot["back_left_thigh"], "mass", 2), "150% heavier"),
        (lambda robot: setattr(robot["back_left_thigh"], "limits", (0, 0.8)), "limits by 0.8 rad"),
        (lambda robot: setattr(robot["back_left_thigh"], "gear", 3), "stronger|control range"),
        (lambda robot: robot["back_left_thigh"].children.clear(), None),
    ],
)
def test_a_robot_with_unlike_sides_has_no_mirror(spoil, cause):
    robot = quadruped()
    spoil(robot)
    assert find_mirrors(model := robot.model()) == []
    if cause is None:
        assert nearest_mirror(model) is None
    else:
        assert any(each in nearest_mirror(model).asymmetries[0].text for each in cause.split("|"))


def test_a_tail_is_its_own_image():
    robot = quadruped()
    tip = Bone("lift", -0.3 * X, -0.4 * X, Y, (-0.2, 0.9))
    robot.limbs.append(Bone("wag", -0.2 * X, -0.3 * X, Z, children=[tip]))
    robot["wag"].bend(0.3)
    (mirror,) = find_mirrors(model := robot.model())
    assert (mirror.joints["wag"], mirror.joints["lift"]) == (("wag", -1), ("lift", 1))
    assert mirror.offsets == {"wag": pytest.approx(-0.6)}
    assert rollout_error(model, mirror) < 1e-4


def tendon(side, second=1):
    return f"""<fixed name="{side}" stiffness="3"><joint joint="front_{side}_thigh" coef="1"/>
      <joint joint="front_{side}_calf" coef="{second}"/></fixed>"""


def couple(first, second):
    return f'<joint joint1="{first}" joint2="{second}" polycoef="0 -1 0 0 0"/>'


def test_actuators_on_tendons_are_paired_and_equalities_may_be_written_either_way():
    extra = f"""<tendon>{tendon("left")}{tendon("right")}</tendon>
      <actuator><motor name="a" tendon="left" ctrlrange="-1 0"/>
        <motor name="b" tendon="right" gear="-1" ctrlrange="0 1"/></actuator>
      <equality>{couple("back_left_thigh", "back_left_calf")}
        {couple("back_right_calf", "back_right_thigh")}</equality>"""
    (mirror,) = find_mirrors(model := quadruped().model(extra=extra))
    assert (mirror.actuators["a"], mirror.asymmetries) == (("b", -1), [])
    assert rollout_error(model, mirror) < 1e-4


@pytest.mark.parametrize(
    "extra",
    [
        f"<tendon>{tendon('left')}{tendon('right', -1)}</tendon>",
        f"<equality>{couple('back_left_thigh', 'back_left_calf')}</equality>",
        '<actuator><motor joint="back_left_calf"/></actuator>',
    ],
)
def test_a_part_on_one_side_rules_the_mirror_out(extra):
    assert find_mirrors(model := quadruped().model(extra=extra)) == []
    assert nearest_mirror(model).asymmetries[0].text.endswith("has no image")


def test_muscles_that_only_pull_trade_places():
    pole = '<body><joint name="j" axis="0 1 0"/><geom pos="0 0 -.3" size=".05"/></body>'
    pulls = "".join(f'<motor name="{g}" joint="j" gear="{g}" ctrlrange="0 1"/>' for g in (1, -1))
    (mirror,) = find_mirrors(compiled(pole, f"<actuator>{pulls}</actuator>"))
    assert (mirror.joints, mirror.actuators["1"]) == ({"j": ("j", -1)}, ("-1", 1))


@pytest.mark.parametrize("rest", ["0 0 0", ".5 -.4 .9"])
def test_ball_joints_are_mirrored_from_any_rest_pose(rest):
    def arm(name, y, euler):
        return f"""<body name="{name}" pos="0 {y} 0" euler="{euler}">
          <joint name="{name}" type="ball"/><geom type="box" pos=".1 {y} 0" size=".1 .2 .03"/>
          <body name="{name}_hand" pos=".2 {2 * y} 0"><joint name="{name}_hand" axis="1 0 0"/>
          <geom pos="0 {y / 2} 0" size=".04"/></body></body>"""

    arms = arm("left", 0.2, "0 0 0") + arm("right", -0.2, rest)
    model = compiled(f'<body><freejoint/><geom type="box" size=".2 .1 .1"/>{arms}</body>')
    mirror = find_mirrors(model)[0]
    assert (mirror.joints["left"], mirror.joints["left_hand"]) == (("right", 1), ("right_hand", -1))
    mirror.bodies.pop("body 1")
    assert rollout_error(model, mirror) < 1e-6


def test_the_legs_of_a_planar_walker_are_exchanged_though_they_lie_in_the_plane():
    def leg(name, mass):
        return f"""<body><joint name="{name}" axis="0 1 0" range="-2 0"/>
          <geom pos="0 0 -.4" size=".1" mass="{mass}"/></body>"""

    root = '<joint name="x" type="slide" axis="1 0 0"/><joint name="pitch" axis="0 1 0"/>'
    walker = f'<body>{root}<geom pos="0 0 .2" size=".1"/>{leg("a", 1)}{{}}</body>'
    (mirror,) = find_mirrors(compiled(walker.format(leg("b", 1.1))))
    assert mirror.joints == {"x": ("x", 1), "pitch": ("pitch", 1), "a": ("b", 1), "b": ("a", 1)}
    assert find_mirrors(compiled(walker.format(""))) == []


def test_two_arms_on_a_table_are_one_robot_and_what_lies_there_is_no_part_of_it():
    def arm(name, x):
        return f"""<body pos="{x} 2 0"><joint name="{name}" axis="0 0 1" range="-1 1"/>
          <geom pos="{-x / 2} .1 0" size=".05"/></body>"""

    things = """<body pos=".1 2.3 0"><freejoint/><geom size=".03"/></body>
      <body pos="3 1 0"><joint name="door" range="0 2"/><geom pos=".3 0 0" size=".1"/></body>"""
    motors = '<actuator><motor joint="a"/><motor joint="b"/></actuator>'
    (mirror,) = find_mirrors(compiled(arm("a", 0.5) + things + arm("b", -0.5), motors))
    assert (mirror.joints, mirror.normal.tolist()) == ({"a": ("b", -1), "b": ("a", -1)}, [1, 0, 0])


def test_a_quadrotor_has_its_rotors_paired():
    rotors = [(x, y) for x in (0.1, -0.1) for y in (0.1, -0.1)]
    sites = "".join(f'<site name="{i}" pos="{x} {y} 0"/>' for i, (x, y) in enumerate(rotors))
    motors = [
        f'<motor name="{i}" site="{i}" gear="0 0 1 0 0 {x * y * 10:.1f}" ctrlrange="0 5"/>'
        for i, (x, y) in enumerate(rotors)
    ]
    frame = f'<body><freejoint/><geom type="box" size=".1 .1 .02"/>{sites}</body>'
    first, second = find_mirrors(compiled(frame, f"<actuator>{''.join(motors)}</actuator>"))
    assert (first.actuators["0"], second.actuators["0"]) == (("1", 1), ("2", 1))


def test_a_model_without_joints_has_no_mirror_and_a_huge_one_is_refused():
    assert find_mirrors(compiled('<geom size="1"/>')) == []
    link = '<body pos=".1 0 0"><joint/><geom size=".1"/>'
    with pytest.raises(ValueError, match="chain of 201 joints is past the limit of 200"):
        find_mirrors(compiled(link * 201 + "</body>" * 201))


@pytest.mark.parametrize("legs", [4, 6, 9])
def test_a_round_robot_has_a_mirror_for_each_leg_and_y_comes_first(legs):
    leg = """<body euler="0 0 {}"><body pos=".3 0 0"><joint axis="0 1 0" range="-.3 1"/>
      <geom pos=".2 0 0" size=".04"/></body></body>"""
    ring = "".join(leg.format(2 * np.pi * each / legs) for each in range(legs))
    mirrors = find_mirrors(compiled(f'<body><freejoint/><geom size=".1"/>{ring}</body>'))
    assert (len(mirrors), mirrors[0].normal.tolist()) == (legs, [0, 1, 0])


def test_a_skewed_plane_is_found_where_the_farthest_limbs_lie_in_it():
    limb = '<body pos="{} {} {}"><joint type="ball"/><geom size=".03"/></body>'
    on_the_spine = [(2, 0, 0), (-1.5, 0, 0.1), (0.1, 0, 0.9)]
    in_pairs = [(x / 10, side * 0.2, 0) for x in range(-4, 6) for side in (1, -1)]
    limbs = "".join(limb.format(*place) for place in on_the_spine + in_pairs)
    trunk = f'<body><freejoint/><geom size=".1"/><body euler="0 0 .5">{limbs}</body></body>'
    (mirror,) = find_mirrors(compiled(trunk))
    assert mirror.normal == pytest.approx([-np.sin(0.5), np.cos(0.5), 0])
    assert sum(name != image for name, (image, _) in mirror.joints.items()) == 20


def test_there_is_nothing_to_describe_without_a_mirror():
    with pytest.raises(ValueError, match="nearest_mirror"):
        describe([])
