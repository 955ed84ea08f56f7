"""A URDF, cut down to what MuJoCo can read without any other file."""

from xml.etree.ElementTree import Element, SubElement, tostring

import mujoco
import numpy as np

# Links that only mark a frame often have no mass, or an inertia that no body could have.
COMPILER = {
    "fusestatic": "false",
    "balanceinertia": "true",
    "boundmass": "1e-6",
    "boundinertia": "1e-9",
}
MOMENTS = (("ixx", "ixy", "ixz"), ("ixy", "iyy", "iyz"), ("ixz", "iyz", "izz"))


def urdf_spec(robot: Element) -> mujoco.MjSpec:
    """The links, joints and simple collision shapes of a `<robot>` element, which is changed."""
    if any("xacro" in each.tag or "${" in str(each.attrib) for each in _physical(robot)):
        raise ValueError("it holds xacro macros: expand them first, with `xacro FILE > robot.urdf`")
    if robot.find("link") is None:
        raise ValueError("its <robot> has no <link>")
    robot[:] = robot.findall("link") + robot.findall("joint")
    for link in robot.iter("link"):
        shapes = [each for each in link.findall("collision") if each.find("*/mesh") is None]
        link[:] = link.findall("inertial") + shapes
    for collision in robot.iter("collision"):
        collision.attrib.clear()  # MuJoCo warns of a name that two of them share.
    for inertia in robot.iter("inertia"):
        _make_positive(inertia)
    for limit in robot.iterfind("joint[@type='continuous']/limit"):
        limit.attrib.update(lower="0", upper="0")  # URDF ignores these, and MuJoCo would not.
    for joint in robot.iterfind("joint[@type='floating']"):
        if joint.find("parent[@link='world']") is None:  # MuJoCo lets only a tree's root float.
            joint.set("type", "fixed")
    mimics = [(joint, joint.find("mimic")) for joint in robot.findall("joint")]
    SubElement(SubElement(robot, "mujoco"), "compiler", COMPILER)
    spec = mujoco.MjSpec.from_string(tostring(robot, encoding="unicode"))
    moving = {joint.name for joint in spec.joints}
    for joint, mimic in mimics:
        if mimic is not None and {joint.get("name"), mimic.get("joint")} <= moving:
            _couple(spec, joint.attrib["name"], mimic)
    return spec


def _physical(robot: Element) -> list[Element]:
    """The elements that shape the robot. A finished URDF may keep a macro in a mesh's path."""
    paths = ("*", "joint/*", "link/inertial/*")
    return [each for path in paths for each in robot.findall(path) if each.tag != "gazebo"]


def _make_positive(inertia: Element) -> None:
    tensor = np.array([[float(inertia.get(key, 0)) for key in row] for row in MOMENTS])
    moments, axes = np.linalg.eigh(tensor)
    tensor = axes * moments.clip(max(1e-9, 1e-6 * moments[-1])) @ axes.T
    inertia.attrib.update(zip(np.ravel(MOMENTS).tolist(), map(str, tensor.flat), strict=True))


def _couple(spec: mujoco.MjSpec, follower: str, mimic: Element) -> None:
    equality = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, objtype=mujoco.mjtObj.mjOBJ_JOINT)
    equality.name = equality.name1 = follower
    equality.name2 = mimic.get("joint")
    equality.data[:5] = [float(mimic.get("offset", 0)), float(mimic.get("multiplier", 1)), 0, 0, 0]
