"""A robot's mirror, and how one is worked out from the pairs of its links."""

from dataclasses import dataclass, field

import numpy as np

from symtorch.robot import asymmetries
from symtorch.robot.actuators import Partners, pair_actuators, pair_tendons
from symtorch.robot.asymmetries import Asymmetry
from symtorch.robot.coordinates import StateMap, joint_offset
from symtorch.robot.geometry import Plane, tidy
from symtorch.robot.matching import Pair
from symtorch.robot.parts import Images, pair_bodies, pair_sites
from symtorch.robot.simulation import Simulation
from symtorch.robot.skeleton import BALL, Skeleton

# The error of the accelerations that rules a mirror out.
ERROR = 0.4
# A mirror that exchanges few joints has little but the masses to show for it, so each difference
# counts for more.
FEW, STRICTER = 0.25, 2.5


@dataclass(frozen=True, eq=False)
class Mirror:
    """A reflection that takes a robot onto itself.

    The dictionaries are by name, in the model's order. A part without a name is "joint 3".

    Attributes:
        base: The body that the robot grows from.
        normal: The plane's unit normal, in the frame of the base.
        joints: Each joint's image and sign. A free joint is not listed; a ball joint has sign 1,
            and turns as the axial vectors of its body do.
        offsets: Where it is not 0, `c` in `position of the image = sign * position + c`.
        actuators, control_offsets: The same for the controls.
        bodies, sites: Each one's image, and the matrix `M` that takes a vector from its frame to
            the image's frame; an axial vector takes `-M`. One that has no image is left out.
        error: The mean relative error of the mirrored accelerations, in random states in the air.
        asymmetries: How the two sides differ, worst first.
        state: Maps MuJoCo's `(qpos, qvel)` to their image.
        controls: Maps MuJoCo's `ctrl` to its image.
        skeleton: The robot at rest.
    """

    base: str
    normal: np.ndarray
    joints: dict[str, tuple[str, int]]
    offsets: dict[str, float]
    actuators: dict[str, tuple[str, int]]
    control_offsets: dict[str, float]
    bodies: dict[str, tuple[str, np.ndarray]] = field(repr=False)
    sites: dict[str, tuple[str, np.ndarray]] = field(repr=False)
    error: float
    asymmetries: list[Asymmetry] = field(repr=False)
    state: StateMap = field(repr=False)
    controls: Partners = field(repr=False)
    skeleton: Skeleton = field(repr=False)

    @property
    def lopsidedness(self) -> float:
        """The weight of the worst asymmetry: 0 for a perfect mirror, and at most 1 for any."""
        return max((each.weight for each in self.asymmetries), default=0.0)


def build_mirror(skeleton: Skeleton, plane: Plane, pairs: list[Pair], world: Plane) -> Mirror:
    """`plane` mirrors the robot at rest, and `world` its surroundings."""
    model, name = skeleton.model, skeleton.name
    state, bodies = StateMap(skeleton, pairs, world), pair_bodies(skeleton, pairs)
    simulation = Simulation(skeleton, state)
    controls = pair_actuators(model, simulation, bodies)
    joints = sorted((p for p in pairs if p.link.kind >= BALL), key=lambda pair: pair.link.joint)
    dofs = np.isin(model.dof_jntid, [each.joint for each in skeleton.links])
    error = float(simulation.acceleration_errors(controls)[dofs].mean())
    found = [
        *asymmetries.of_links(skeleton, pairs),
        *asymmetries.of_actuators(skeleton, controls),
        *asymmetries.of_tendons(skeleton, pair_tendons(model, simulation)),
        *asymmetries.of_equalities(skeleton, simulation.unmirrored_equalities()),
    ]
    factor = STRICTER if sum(p.link is not p.image for p in pairs) < FEW * len(joints) else 1
    if not factor * error <= ERROR:
        found.append(Asymmetry(error / ERROR, f"mirrored accelerations are off by {error:.0%}"))
    found = [each._replace(weight=factor * each.weight) for each in found]
    normal = tidy(plane.normal @ skeleton.base_frame)
    driven = np.flatnonzero(controls.image >= 0).tolist()

    def named(kind: str, images: Images) -> dict[str, tuple[str, np.ndarray]]:
        return {name(kind, a): (name(kind, b), matrix) for a, (b, matrix) in images.items()}

    return Mirror(
        base=name("body", skeleton.base),
        normal=normal * np.sign(normal[np.abs(normal).round(6).argmax()]) + 0.0,
        joints={
            name("joint", p.link.joint): (name("joint", p.image.joint), p.sign) for p in joints
        },
        offsets={
            name("joint", each.link.joint): offset
            for each in joints
            if each.link.kind != BALL and (offset := joint_offset(skeleton, each))
        },
        actuators={
            name("actuator", a): (name("actuator", controls.image[a]), int(controls.sign[a]))
            for a in driven
        },
        control_offsets={
            name("actuator", a): float(controls.offset[a]) for a in driven if controls.offset[a]
        },
        bodies=named("body", bodies),
        sites=named("site", pair_sites(skeleton, pairs)),
        error=error,
        asymmetries=asymmetries.worst_first(found),
        state=state,
        controls=controls,
        skeleton=skeleton,
    )
