"""A model at rest, as a tree with one link for each joint. Everything is in the world's frame."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field

import mujoco
import numpy as np

FREE, BALL, SLIDE, HINGE = range(4)  # mujoco.mjtJoint
MAX_JOINTS, MAX_DEPTH = 1000, 200


@dataclass(eq=False)
class Link:
    """A joint, and the rigid part that it moves. Between two joints of one body that part is empty.

    Attributes:
        limits: The joint's range, less its position at rest; None if it has none.
        frame: The axes of the joint's body.
        bodies: The joint's body first, and then those welded to it.
        gyration: The inertia about the centre of mass, for a mass of 1.
        geoms, shapes: What can collide, and the centre and radius of each, `(geoms, 4)`.
        outline: Equal for links whose trees have the same form.
    """

    joint: int
    kind: int
    anchor: np.ndarray
    axis: np.ndarray
    limits: np.ndarray | None
    frame: np.ndarray
    children: list[Link] = field(default_factory=list)
    bodies: list[int] = field(default_factory=list)
    mass: float = 0.0
    centre: np.ndarray = field(default_factory=lambda: np.zeros(3))
    gyration: np.ndarray = field(default_factory=lambda: np.zeros((3, 3)))
    geoms: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    shapes: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))
    outline: int = 0

    @property
    def load(self) -> float:
        """The mass of its tree."""
        return sum(each.mass for each in self.tree())

    def tree(self) -> Iterator[Link]:
        yield self
        for child in self.children:
            yield from child.tree()


class Skeleton:
    """The robot in a model: the largest driven tree if that floats, or else all the fixed ones.

    Attributes:
        model, data: A copy of the model without contacts or limits, and its state at rest.
        root: The floating base, or a link without a joint that stands for the ground.
        base: The body that the robot grows from.
        links: The robot's links.
        props: The other trees, such as a ball or a target.
        size: Roughly the diagonal of a box round the robot.
    """

    def __init__(self, model: mujoco.MjModel) -> None:
        if model.njnt > MAX_JOINTS:
            raise ValueError(f"{model.njnt:,} joints are past the limit of {MAX_JOINTS:,}")
        self.model = model = copy(model)
        # A limit that differs slightly would be a large force on one side and none on the other.
        for flag in (mujoco.mjtDisableBit.mjDSBL_CONTACT, mujoco.mjtDisableBit.mjDSBL_LIMIT):
            model.opt.disableflags |= int(flag)
        self.data = mujoco.MjData(model)
        mujoco.mj_fwdPosition(model, self.data)
        self.ground = self._grow()
        trees = self.ground.children
        robots = [each for each in trees if model.nu and self._is_driven(each)] or trees
        largest = max(robots, key=lambda each: (len([*each.tree()]), each.mass), default=None)
        if largest is not None and largest.kind == FREE:
            self.root, self.base, robots = largest, largest.bodies[0], [largest]
        else:
            robots = [each for each in robots if each.kind != FREE]
            mounts = {int(model.body_rootid[self._mount(each)]) for each in robots}
            self.root, self.base = self.ground, mounts.pop() if len(mounts) == 1 else 0
        self.props = [each for each in trees if each not in robots]
        self.ground.children = robots
        self.links = [link for each in robots for link in each.tree()]
        self.size = _size(self.links)

    @property
    def floats(self) -> bool:
        return self.root.kind == FREE

    @property
    def base_frame(self) -> np.ndarray:
        return self.data.xmat[self.base].reshape(3, 3)

    @property
    def up(self) -> np.ndarray:
        gravity = self.model.opt.gravity
        return -gravity / np.linalg.norm(gravity) if gravity.any() else np.array([0.0, 0, 1])

    def name(self, kind: str, index: int) -> str:
        """The name of a "joint", "body" and so on, or its kind and number if it has none."""
        return getattr(self.model, kind)(index).name or f"{kind} {index}"

    def _mount(self, link: Link) -> int:
        return self.model.body_parentid[self.model.jnt_bodyid[link.joint]]

    def _grow(self) -> Link:
        model = self.model
        ground = Link(-1, -1, np.zeros(3), np.zeros(3), None, np.eye(3), bodies=[0])
        carriers, depths, links = [ground], [0], []
        for body in range(1, model.nbody):
            parent, first = model.body_parentid[body], model.body_jntadr[body]
            link = carriers[parent]
            for joint in range(first, first + model.body_jntnum[body]):
                link.children.append(link := self._link(joint))
                links.append(link)
            link.bodies.append(body)
            carriers.append(link)
            depths.append(depths[parent] + model.body_jntnum[body])
        if max(depths) > MAX_DEPTH:
            raise ValueError(f"a chain of {max(depths)} joints is past the limit of {MAX_DEPTH}")
        for link in reversed(links):
            link.outline = hash((link.kind, *sorted(each.outline for each in link.children)))
            self._fill(link)
        return ground

    def _link(self, joint: int) -> Link:
        model, data, kind = self.model, self.data, int(self.model.jnt_type[joint])
        rest = model.qpos0[model.jnt_qposadr[joint]] * (kind != BALL)
        limits = model.jnt_range[joint] - rest if model.jnt_limited[joint] else None
        frame = data.xmat[model.jnt_bodyid[joint]].reshape(3, 3)
        return Link(joint, kind, data.xanchor[joint], data.xaxis[joint], limits, frame)

    def _fill(self, link: Link) -> None:
        model, data, bodies = self.model, self.data, link.bodies
        solid = (model.geom_contype | model.geom_conaffinity) != 0
        link.geoms = np.flatnonzero(solid & np.isin(model.geom_bodyid, bodies))
        link.shapes = np.c_[data.geom_xpos[link.geoms], model.geom_rbound[link.geoms]]
        masses = model.body_mass[bodies]
        link.mass, link.centre = float(masses.sum()), link.anchor
        if link.mass > 0:
            link.centre = masses @ data.xipos[bodies] / link.mass
            axes, arms = data.ximat[bodies].reshape(-1, 3, 3), data.xipos[bodies] - link.centre
            own = np.einsum("bij,bj,bkj->ik", axes, model.body_inertia[bodies], axes)
            spread = arms.T * masses @ arms
            link.gyration = (own + np.trace(spread) * np.eye(3) - spread) / link.mass

    def _is_driven(self, tree: Link) -> bool:
        model, data = self.model, self.data
        inside = model.dof_treeid == model.body_treeid[model.jnt_bodyid[tree.joint]]
        data.qvel = inside * np.random.default_rng(0).normal(size=model.nv)
        mujoco.mj_fwdVelocity(model, data)
        return bool(data.actuator_velocity.any())


def _size(links: list[Link]) -> float:
    """Inertias are often made up, so they count only for a robot that is a single point."""
    points = [each.centre for each in links if each.mass]
    points += [each.anchor for each in links if each.kind != SLIDE]
    diagonal = float(np.linalg.norm(np.ptp(points, axis=0))) if points else 0.0
    girth = max((2 * np.trace(each.gyration) ** 0.5 for each in links), default=1.0)
    return diagonal + min(girth, diagonal / 4) if diagonal > 1e-6 else girth + 1e-6
