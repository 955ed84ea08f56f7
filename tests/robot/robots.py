"""Small robots whose mirrors are known, in as many disguises as a modeller could give them."""

from dataclasses import dataclass, field, replace

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

FLIP = np.array([1.0, -1.0, 1.0])
X, Y, Z = np.eye(3)


@dataclass
class Bone:
    """A hinge and the capsule that it moves, in the world's frame."""

    name: str
    start: np.ndarray
    end: np.ndarray
    axis: np.ndarray
    limits: tuple = (-0.8, 0.8)
    mass: float = 0.5
    children: list = field(default_factory=list)
    ref: float = 0.0
    gear: float = 1.0

    def tree(self):
        return [self, *(bone for child in self.children for bone in child.tree())]

    def mirrored(self):
        """With the axis that makes its angle the same, so that every sign is 1."""
        name = self.name.replace("left", "right")
        moved = {"start": self.start * FLIP, "end": self.end * FLIP, "axis": -self.axis * FLIP}
        return replace(self, name=name, children=[c.mirrored() for c in self.children], **moved)

    def reverse(self):
        self.axis, self.limits = -self.axis, (-self.limits[1], -self.limits[0])

    def turn(self, rotation, about):
        for bone in self.tree():
            bone.start, bone.end = (
                about + rotation.apply(p - about) for p in (bone.start, bone.end)
            )
            bone.axis = rotation.apply(bone.axis)

    def bend(self, angle):
        """Make the pose at this angle the rest pose."""
        self.turn(Rotation.from_rotvec(angle * self.axis), self.start)
        self.limits = (self.limits[0] - angle, self.limits[1] - angle)


def leg(name, x, knee=1):
    hip, thigh = np.array([x, 0.08, 0]), np.array([x, 0.14, 0])
    bend, foot = thigh - 0.1 * knee * X - 0.14 * Z, thigh - 0.28 * Z
    calf = Bone(f"{name}_calf", bend, foot, Y, tuple(sorted((-1.0 * knee, 0.3 * knee))), 0.3)
    upper = Bone(f"{name}_thigh", thigh, bend, Y, mass=0.8, children=[calf])
    return Bone(f"{name}_hip", hip, thigh, X, (-0.4, 0.7), children=[upper])


@dataclass
class Robot:
    """A trunk with limbs, whose left-right mirror is across y until it is turned."""

    limbs: list
    heading: Rotation = field(default_factory=Rotation.identity)

    def __getitem__(self, name):
        return next(bone for bone in self.bones if bone.name == name)

    @property
    def bones(self):
        return [bone for limb in self.limbs for bone in limb.tree()]

    def turn(self, rotation):
        self.heading = rotation * self.heading
        for limb in self.limbs:
            limb.turn(rotation, np.zeros(3))

    def mjcf(self, rng=None, floating=True, extra="", actuator="position"):
        """With `rng`, the limbs and actuators are shuffled and each body's frame is random."""
        order = rng.permutation if rng else list

        def body(bone, origin, frame):
            own = Rotation.random(rng=rng) if rng else Rotation.identity()
            local = own.inv().apply
            return f"""<body name="{bone.name}"
                pos="{_text(frame.inv().apply(bone.start - origin))}"
                quat="{_text((frame.inv() * own).as_quat(scalar_first=True))}">
              <joint name="{bone.name}" axis="{_text(local(bone.axis))}" ref="{bone.ref}"
                range="{_text(np.add(bone.limits, bone.ref))}"/>
              <geom type="capsule" fromto="0 0 0 {_text(local(bone.end - bone.start))}" size=".02"
                mass="{bone.mass}"/>
              <geom pos="{_text(local(bone.end - bone.start))}" size=".025" mass="0"/>
              <site name="{bone.name}" pos="{_text(local(bone.end - bone.start))}"/>
              {"".join(body(child, bone.start, own) for child in bone.children)}</body>"""

        def motor(bone):
            ends = np.add(bone.limits, bone.ref) if actuator == "position" else (-1, 1)
            return f"""<{actuator} name="{bone.name}" joint="{bone.name}" gear="{bone.gear}"
              ctrlrange="{_text(np.sort(np.multiply(ends, bone.gear)))}"/>"""

        limbs = [body(limb, np.zeros(3), Rotation.identity()) for limb in order(self.limbs)]
        return f"""<mujoco><compiler angle="radian"/><option timestep=".005"/>
          <default><joint damping="1" armature=".02"/><geom conaffinity="0"/>
            <position kp="20"/></default>
          <worldbody><geom type="plane" size="9 9 1" conaffinity="1"/>
            <body name="trunk" pos="0 0 .32">{"<freejoint/>" * floating}
              <geom type="box" size=".2 .07 .04" mass="4"
                quat="{_text(self.heading.as_quat(scalar_first=True))}"/>
              {"".join(limbs)}</body></worldbody>
          <actuator>{"".join(map(motor, order(self.bones)))}</actuator>{extra}</mujoco>"""

    def model(self, *arguments, **options):
        return mujoco.MjModel.from_xml_string(self.mjcf(*arguments, **options))

    def urdf(self, extra=""):
        def link(name, mass, centre):
            return f"""<link name="{name}"><inertial><origin xyz="{_text(centre)}"/>
              <mass value="{mass}"/>
              <inertia ixx=".002" iyy=".002" izz=".002" ixy="0" ixz="0" iyz="0"/>
              </inertial><visual><geometry><mesh filename="package://gone/{name}.dae"/></geometry>
              </visual><collision><geometry><mesh filename="package://gone/{name}.stl"/></geometry>
              </collision></link>"""

        def limb(bone, parent, origin):
            return f"""{link(bone.name, bone.mass, (bone.end - bone.start) / 2)}
              <joint name="{bone.name}" type="revolute"><parent link="{parent}"/>
              <child link="{bone.name}"/><origin xyz="{_text(bone.start - origin)}"/>
              <axis xyz="{_text(bone.axis)}"/>
              <limit lower="{bone.limits[0]}" upper="{bone.limits[1]}" effort="9" velocity="9"/>
              </joint>{"".join(limb(child, bone.name, bone.start) for child in bone.children)}"""

        limbs = "".join(limb(each, "trunk", np.zeros(3)) for each in self.limbs)
        return f'<robot name="toy">{link("trunk", 4, np.zeros(3))}{limbs}{extra}</robot>'


def quadruped(back_knee=1):
    """With `back_knee=-1` the knees point inward, and front and back are alike too."""
    left = [leg("front_left", 0.18), leg("back_left", -0.18, back_knee)]
    return Robot([limb for each in left for limb in (each, each.mirrored())])


def left_right(robot, reversed_bones=()):
    """Each joint's image and sign, after the axes of some were reversed."""
    images = {}
    for bone in robot.bones:
        sides = ("left", "right") if "left" in bone.name else ("right", "left")
        image = bone.name.replace(*sides)
        images[bone.name] = (
            image,
            (-1) ** ((bone.name in reversed_bones) + (image in reversed_bones)),
        )
    return images


def disguise(robot, rng):
    """Reverse, bend and gear the joints at random; return the left-right mirror."""
    flipped = [bone.name for bone in robot.bones if rng.random() < 0.5]
    for bone in robot.bones:
        if bone.name in flipped:
            bone.reverse()
        bone.bend(rng.choice([0, 0, -0.3, 0.25]))
        bone.ref, bone.gear = rng.choice([0, 0, 0.4]), rng.choice([-1, 1])
    return left_right(robot, flipped)


def rollout_error(model, mirror, steps=60):
    """The farthest, in metres, that a body in a mirrored rollout is from its partner's image."""
    rng, real, twin = np.random.default_rng(0), mujoco.MjData(model), mujoco.MjData(model)
    mujoco.mj_integratePos(model, real.qpos, rng.normal(0, 0.05, model.nv), 1)
    real.qvel = rng.normal(0, 0.5, model.nv)
    twin.qpos, twin.qvel = mirror.state(real.qpos, real.qvel)
    for _ in range(steps):
        real.ctrl = rng.uniform(*model.actuator_ctrlrange.T)
        twin.ctrl = mirror.controls(real.ctrl)
        mujoco.mj_step(model, real)
        mujoco.mj_step(model, twin)
    reflect = mirror.state.plane.reflection
    return max(
        np.abs(reflect(real.body(name).xipos) - twin.body(image).xipos).max()
        for name, (image, _) in mirror.bodies.items()
    )


def _text(numbers):
    return " ".join(f"{each:.12g}" for each in numbers)
