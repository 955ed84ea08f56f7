"""The ways in which a model differs from its mirror image, in words and by weight."""

from collections.abc import Iterator
from typing import NamedTuple

import mujoco
import numpy as np

from symtorch.robot import matching
from symtorch.robot.actuators import Partners, range_misses, strengths
from symtorch.robot.matching import ANGLE, DISTANCE, FARTHEST, RANGE, Pair
from symtorch.robot.skeleton import FREE, SLIDE, Skeleton

# The differences that rule a mirror out. Lengths are shares of the robot's size.
MASS, CENTRE, SHAPE, STRENGTH = 0.6, 0.1, 0.15, 0.6
# A link with less than this share of the robot's mass counts for less.
LIGHT = 0.03
# Some traits never rule it out by themselves, and have at most this weight.
MINOR = 0.3
NEGLIGIBLE = 0.002

Names = tuple[str, str]


class Asymmetry(NamedTuple):
    """One difference between the two sides.

    Attributes:
        weight: How much it matters. More than 1 rules the mirror out.
    """

    weight: float
    text: str

    def __str__(self) -> str:
        return self.text


def worst_first(asymmetries: list[Asymmetry]) -> list[Asymmetry]:
    return sorted((each for each in asymmetries if each.weight > NEGLIGIBLE), reverse=True)


def of_links(skeleton: Skeleton, pairs: list[Pair]) -> Iterator[Asymmetry]:
    robot, light = set(skeleton.links), _light(skeleton)
    for pair in pairs:
        link, image = pair[:2]
        if link in robot and link.joint <= image.joint:
            if link.kind != FREE:
                yield from _of_joint(skeleton, pair, np.clip(link.load / light, 1 / FARTHEST, 1))
            if link.bodies and image.bodies:
                heft = np.clip(max(link.mass, image.mass) / light, 1e-6, 1)
                yield from _of_body(skeleton, pair, heft)


def of_actuators(skeleton: Skeleton, partners: Partners) -> Iterator[Asymmetry]:
    model = skeleton.model
    misses = range_misses(model, partners.sign[:, None], partners.offset[:, None])
    force, limit = strengths(model), np.ptp(model.actuator_forcerange, axis=1)
    for a, b in enumerate(partners.image.tolist()):
        if b < 0:
            yield _lone("actuator", skeleton.name("actuator", a))
        elif a <= b:
            names = skeleton.name("actuator", a), skeleton.name("actuator", b)
            yield _excess(names, force[[a, b]], "stronger", STRENGTH)
            yield _more(names, limit[[a, b]], "peak force")
            yield _differ(misses[a, b] / RANGE, names, "control range", f"{misses[a, b]:.0%}")


def of_tendons(skeleton: Skeleton, partners: Partners) -> Iterator[Asymmetry]:
    model, limited = skeleton.model, skeleton.model.tendon_limited.astype(bool)
    acting = limited | (model.tendon_stiffness > 0) | (model.tendon_damping > 0)
    for a, b in enumerate(partners.image.tolist()):
        if b < 0 and acting[a]:
            yield _lone("tendon", skeleton.name("tendon", a))
        elif a <= b:
            names = skeleton.name("tendon", a), skeleton.name("tendon", b)
            yield _more(names, model.tendon_stiffness[[a, b]], "stiffness")
            if limited[a] or limited[b]:
                ours, theirs = model.tendon_range[[a, b]]
                ends = np.sort(partners.sign[a] * ours + partners.offset[a])
                miss = np.abs(ends - theirs).max() / max(np.ptp(ours), np.ptp(theirs))
                yield _differ(miss / RANGE, names, "range", f"{miss:.0%}")


def of_equalities(skeleton: Skeleton, unmirrored: list[int]) -> Iterator[Asymmetry]:
    """One that drives a light part, as within a gripper, does not rule a mirror out."""
    model, loads = skeleton.model, {each.joint: each.load for each in skeleton.links}
    for each in unmirrored:
        weight = np.inf
        if model.eq_type[each] == mujoco.mjtEq.mjEQ_JOINT:
            weight = MINOR + 10 * loads.get(model.eq_obj1id[each], 0) / _light(skeleton)
        yield _lone("constraint", skeleton.name("equality", each), weight)


def _lone(kind: str, name: str, weight: float = np.inf) -> Asymmetry:
    return Asymmetry(weight, f"the {kind} {name} has no image")


def _light(skeleton: Skeleton) -> float:
    return LIGHT * sum(each.mass for each in skeleton.links) + 1e-12


def _of_joint(skeleton: Skeleton, pair: Pair, heft: float) -> Iterator[Asymmetry]:
    model, joints = skeleton.model, [pair.link.joint, pair.image.joint]
    names = skeleton.name("joint", joints[0]), skeleton.name("joint", joints[1])
    distance, angle = matching.joint_misses(*pair[:3])
    yield _differ(heft * distance / (DISTANCE * skeleton.size), names, "place", _mm(distance))
    yield _differ(heft * angle / ANGLE, names, "direction", f"{np.degrees(angle):.2g} degrees")
    miss, share = matching.limit_miss(pair)
    if miss == np.inf:
        yield Asymmetry(np.inf, f"only one of {names[0]} and {names[1]} has limits")
    else:
        amount = _mm(miss) if pair.link.kind == SLIDE else f"{miss:.2g} rad"
        yield _differ(share / RANGE, names, "limits", amount)
    dofs = model.jnt_dofadr[joints]
    yield _more(names, model.dof_damping[dofs], "damping")
    yield _more(names, model.dof_armature[dofs], "armature")
    yield _more(names, model.dof_frictionloss[dofs], "friction")
    yield _more(names, model.jnt_stiffness[joints], "stiffness")
    yield _more(names, np.ptp(model.jnt_actfrcrange[joints], axis=1), "peak effort")


def _of_body(skeleton: Skeleton, pair: Pair, heft: float) -> Iterator[Asymmetry]:
    link, image, size = pair.link, pair.image, skeleton.size
    names = skeleton.name("body", link.bodies[0]), skeleton.name("body", image.bodies[0])
    yield _excess(names, np.array([link.mass, image.mass]), "heavier", MASS / heft)
    centre, shape = matching.centre_miss(pair), matching.shape_miss(pair)
    yield _differ(heft * centre / (CENTRE * size), names, "centre of mass", _mm(centre))
    gyration = matching.gyration_miss(pair)
    yield _differ(min(MINOR, heft * gyration / 2), names, "inertia", f"{gyration:.0%}")
    yield _differ(shape / (SHAPE * size), names, "collision shape", _mm(shape))
    if len(link.geoms) and len(image.geoms):
        grips = [skeleton.model.geom_friction[each.geoms, 0].max() for each in (link, image)]
        yield _more(names, np.array(grips), "friction")


def _differ(weight: float, names: Names, trait: str, amount: str) -> Asymmetry:
    subject = (
        f"{names[0]} is lopsided" if names[0] == names[1] else "{} and {} differ".format(*names)
    )
    return Asymmetry(float(weight), f"{subject} in {trait} by {amount}")


def _excess(names: Names, values: np.ndarray, comparative: str, limit: float) -> Asymmetry:
    less, more = np.argsort(values)
    excess = float((values[more] - values[less]) / max(values[less], 1e-12))
    amount = f"{excess:.{int(excess < 0.05)}%}" if excess < 9 else "far"
    return Asymmetry(excess / limit, f"{names[more]} is {amount} {comparative} than {names[less]}")


def _more(names: Names, values: np.ndarray, trait: str) -> Asymmetry:
    weight = MINOR * np.ptp(values) / (np.abs(values).max() + 1e-12)
    text = f"the {trait} of {names[0]} is {values[0]:.3g}, and of {names[1]} {values[1]:.3g}"
    return Asymmetry(float(weight), text)


def _mm(distance: float) -> str:
    return f"{1000 * distance:.1f} mm"
