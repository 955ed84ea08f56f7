"""Reflections and turns of space."""

from typing import NamedTuple

import mujoco
import numpy as np

# URDF files write a right angle as 1.57.
SLOPPY = 0.02


class Isometry(NamedTuple):
    """`x -> matrix @ x + shift`."""

    matrix: np.ndarray
    shift: np.ndarray

    @staticmethod
    def about(point: np.ndarray, matrix: np.ndarray) -> Isometry:
        return Isometry(matrix, point - matrix @ point)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return points @ self.matrix.T + self.shift

    def after(self, first: Isometry) -> Isometry:
        return Isometry(self.matrix @ first.matrix, self(first.shift))

    def inverse(self) -> Isometry:
        return Isometry(self.matrix.T, -self.shift @ self.matrix)


class Plane(NamedTuple):
    """A plane with a unit normal."""

    normal: np.ndarray
    point: np.ndarray

    @property
    def reflection(self) -> Isometry:
        return Isometry.about(self.point, np.eye(3) - 2 * np.outer(self.normal, self.normal))


def length(vector: np.ndarray) -> float:
    return float(vector @ vector) ** 0.5


def across(vectors: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """The part of each vector that is square to a unit axis."""
    return vectors - (vectors @ axis)[..., None] * axis


def turn(axis: np.ndarray, angle: float) -> np.ndarray:
    unit, matrix = np.zeros(4), np.zeros(9)
    mujoco.mju_axisAngle2Quat(unit, axis, angle)
    mujoco.mju_quat2Mat(matrix, unit)
    return matrix.reshape(3, 3)


def quaternion(rotation: np.ndarray) -> np.ndarray:
    unit = np.zeros(4)
    mujoco.mju_mat2Quat(unit, rotation.ravel())
    return unit


def product(*quaternions: np.ndarray) -> np.ndarray:
    total = np.array([1.0, 0, 0, 0])
    for each in quaternions:
        mujoco.mju_mulQuat(total, total.copy(), each)
    return total


def rotated(unit: np.ndarray, vector: np.ndarray) -> np.ndarray:
    image = np.zeros(3)
    mujoco.mju_rotVecQuat(image, vector, unit / length(unit))
    return image


def tidy(values: np.ndarray) -> np.ndarray:
    """A unit vector or an orthogonal matrix, rounded if it nearly lies along the axes."""
    whole = values.round() + 0.0
    return whole if np.abs(values - whole).max() < SLOPPY else values
