"""Pairing actuators and tendons by how they move, whatever they are attached through."""

from dataclasses import dataclass

import mujoco
import numpy as np

from symtorch.robot.matching import pair_up
from symtorch.robot.parts import Images
from symtorch.robot.simulation import Simulation

# The least cosine between the velocities of a part and of its image.
ALIGNED = 0.95


@dataclass(frozen=True)
class Partners:
    """Each part's image, or -1, and the map `image's value = sign * value + offset`."""

    image: np.ndarray
    sign: np.ndarray
    offset: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        mapped, paired = np.array(values, float), self.image >= 0
        mapped[self.image[paired]] = (self.sign * values + self.offset)[paired]
        return mapped


def pair_tendons(model: mujoco.MjModel, simulation: Simulation) -> Partners:
    """The partners' values are lengths."""
    cosines = _cosines(simulation.observe("ten_velocity"))
    traits = np.c_[model.tendon_stiffness, model.tendon_damping, np.ptp(model.tendon_range, axis=1)]
    image = _cheapest(cosines, _unlike(traits))
    sign = np.where(cosines[np.arange(len(image)), image] < 0, -1, 1)
    ours, theirs = simulation.observe("ten_length")
    return Partners(image, sign, (theirs[:, image] - sign * ours).mean(0))


def pair_actuators(model: mujoco.MjModel, simulation: Simulation, bodies: Images) -> Partners:
    """The partners' values are controls."""
    if model.nu != len(model.actuator_gear):
        raise ValueError("an actuator with several controls cannot be mirrored")
    cosines = _cosines(simulation.observe("actuator_velocity"))
    sticky = np.flatnonzero(model.actuator_trntype == mujoco.mjtTrn.mjTRN_BODY)
    for each in sticky:  # Adhesion acts on contacts, and moves no joint.
        wanted = bodies.get(model.actuator_trnid[each, 0], (-1,))[0]
        cosines[each, sticky] = model.actuator_trnid[sticky, 0] == wanted
    gain, (bias, pull) = model.actuator_gainprm[:, 0], model.actuator_biasprm[:, :2].T
    along = np.where(cosines < 0, -1, 1)
    signs = along * np.where(np.outer(gain, gain) < 0, -1, 1)
    # A servo's control sets a length, `(gain * control + bias) / -pull`.
    servo = (model.actuator_biastype == mujoco.mjtBias.mjBIAS_AFFINE) & (pull != 0) & (gain != 0)
    shifts = _length_shifts(simulation, cosines)
    rest, scale = np.where(servo, [bias, gain], 0) / -np.where(servo, pull, 1)
    offsets = (along * rest[:, None] + shifts - rest) / np.where(servo, scale, np.inf)
    offsets = np.where(np.abs(offsets) > 1e-6, offsets.round(9), 0)
    kinds = np.c_[model.actuator_dyntype, model.actuator_gaintype, model.actuator_biastype, servo]
    cosines *= (kinds[:, None] == kinds).all(2)
    traits = np.c_[strengths(model), model.actuator_biasprm[:, 1:3]]
    image = _cheapest(cosines, _unlike(traits) + range_misses(model, signs, offsets))
    chosen = np.arange(model.nu), image
    return Partners(image, signs[chosen], offsets[chosen])


def strengths(model: mujoco.MjModel) -> np.ndarray:
    """The force of a unit of control, but for the lever that the actuator pulls on."""
    muscle = model.actuator_gaintype == mujoco.mjtGain.mjGAIN_MUSCLE
    gain = np.where(muscle, model.actuator_gainprm[:, 2], model.actuator_gainprm[:, 0])
    return np.abs(gain) * np.linalg.norm(model.actuator_gear, axis=1)


def range_misses(model: mujoco.MjModel, signs: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """`(actuators, actuators)`: how far one's mapped range is from another's, as a share of it."""
    limited, ranges = model.actuator_ctrllimited.astype(bool), model.actuator_ctrlrange
    ends = np.sort(signs[..., None] * ranges[:, None] + offsets[..., None])
    widths = np.ptp(ranges, axis=1)
    misses = np.abs(ends - ranges).max(2) / (np.maximum.outer(widths, widths) + 1e-12)
    return np.where(np.outer(limited, limited), misses, limited[:, None] != limited)


def _length_shifts(simulation: Simulation, cosines: np.ndarray) -> np.ndarray:
    """`(actuators, actuators)`: what is added to one's length, scaled, to give another's."""
    ours, theirs = simulation.observe("actuator_length").mean(1)
    speeds, image_speeds = np.linalg.norm(simulation.observe("actuator_velocity"), axis=1)
    return theirs - np.sign(cosines) * ours[:, None] * image_speeds / (speeds[:, None] + 1e-12)


def _cosines(velocities: np.ndarray) -> np.ndarray:
    """`(parts, parts)`: between one's velocities in the states and another's in their images."""
    ours, theirs = velocities / (np.linalg.norm(velocities, axis=1, keepdims=True) + 1e-12)
    return ours.T @ theirs


def _unlike(traits: np.ndarray) -> np.ndarray:
    sizes = np.abs(traits[:, None]) + np.abs(traits) + 1e-12
    return (np.abs(traits[:, None] - traits) / sizes).sum(2)


def _cheapest(cosines: np.ndarray, unlike: np.ndarray) -> np.ndarray:
    costs = (1 - np.abs(cosines) + unlike / 100).round(9)
    return pair_up(np.where(np.abs(cosines) >= ALIGNED, costs, np.inf))
