"""`find_mirrors`: try each likely plane, and keep those that the simulator bears out."""

from collections.abc import Iterator
from typing import NamedTuple

import mujoco
import numpy as np

from symtorch.robot.geometry import Plane, across, length
from symtorch.robot.matching import FARTHEST, GOOD, Match, Matcher
from symtorch.robot.mirror import Mirror, build_mirror
from symtorch.robot.models import FilePath, load_model
from symtorch.robot.planes import candidate_planes
from symtorch.robot.skeleton import BALL, HINGE, Skeleton

# The sine of the tilt up to which a plane is upright, and the cosine from which two planes are one.
UPRIGHT, PARALLEL = 0.3, 0.97
# A further mirror may have this error, or twice that of the first. Beyond that the difference is
# by design, as that between a head and a tail is.
SECOND_RATE = 0.1


class _Fit(NamedTuple):
    plane: Plane
    match: Match
    first_miss: float

    @property
    def exchanged(self) -> int:
        return sum(each.link is not each.image for each in self.match.pairs)

    @property
    def moved(self) -> bool:
        return any(each.offset for each in self.match.pairs)

    @property
    def signed_images(self) -> set[tuple[int, int, int]]:
        return {(each.link.joint, each.image.joint, each.sign) for each in self.match.pairs}


def find_mirrors(model: FilePath | mujoco.MjModel) -> list[Mirror]:
    """A robot's mirrors, from its geometry and never from its names.

    Args:
        model: An MJCF or URDF file, or a compiled model.

    Returns:
        The mirrors, left-right first; none if the robot has none.

    Raises:
        ValueError: The file cannot be read, or the model is past a limit of size.
    """
    mirrors = [each for each in _candidates(model, strict=True) if each.lopsidedness <= 1]
    limit = max([SECOND_RATE, *(2 * each.error for each in mirrors[:1])])
    return [each for each in mirrors if each.error <= limit]


def nearest_mirror(model: FilePath | mujoco.MjModel) -> Mirror | None:
    """For a robot without a mirror: a map that fits its joints, whose `asymmetries` say why not."""
    return next(_candidates(model, strict=False), None)


def _candidates(model: FilePath | mujoco.MjModel, strict: bool) -> Iterator[Mirror]:
    skeleton = Skeleton(model if isinstance(model, mujoco.MjModel) else load_model(model))
    if not skeleton.links:
        return
    for plane, match, _ in _left_right_first(skeleton, _fits(skeleton, strict)):
        world, matcher = _world_plane(skeleton, plane), Matcher(skeleton)
        props = [pair for each in skeleton.props for pair in matcher.prop(each, world)]
        mirror = build_mirror(skeleton, plane, match.pairs + props, world)
        # A planar mechanism is its own image in its own plane, which tells nothing.
        if not _stays(match) or any(to != (name, 1) for name, to in mirror.actuators.items()):
            yield mirror


def _fits(skeleton: Skeleton, strict: bool) -> list[_Fit]:
    """Of the planes that give one map, the first, unless a later one fits clearly better."""
    kept: list[_Fit] = []
    for plane in candidate_planes(skeleton):
        parallel = [each for each in kept if abs(plane.normal @ each.plane.normal) > PARALLEL]
        if any(each.match.good for each in parallel):
            continue
        # A plane that the base's own joints fit clearly worse is not worth matching to the tips.
        most = min([FARTHEST, *(each.first_miss + GOOD for each in parallel)])
        if not (fit := _fit(skeleton, plane, strict, most)):
            continue
        # On a fixed base, planes through the first joint differ only in where its zero is.
        same = [e for e in kept if e.signed_images == fit.signed_images and not skeleton.floats]
        if not (rivals := parallel + same):
            kept.append(fit)
        elif fit.match.cost < rivals[0].match.cost / 2 - 0.02:
            kept = [fit if each is rivals[0] else each for each in kept]
    return kept


def _fit(skeleton: Skeleton, plane: Plane, strict: bool, most_miss: float) -> _Fit | None:
    matcher = Matcher(skeleton, strict)
    if (miss := matcher.first_miss(plane)) > most_miss or (match := matcher.robot(plane)) is None:
        return None
    if _stays(match):
        match = Matcher(skeleton, strict, exchange=True).robot(plane) or match
    fit = _Fit(plane, match, miss)
    # A model may lie on its side; but turning a robot upside down is no use to anyone.
    return fit if abs(plane.normal @ skeleton.up) < UPRIGHT or fit.exchanged else None


def _left_right_first(skeleton: Skeleton, fits: list[_Fit]) -> list[_Fit]:
    """Those that exchange whole limbs. Between such, three signs of left and right vote."""
    if not fits:
        return []
    cues, most = np.array([_cues(skeleton, f) for f in fits]), max(f.exchanged for f in fits)
    votes = (cues > cues.max(0) - 0.02).sum(1)
    ranks = [
        (2 * fit.exchanged < most, fit.moved, -votes[i], -cues[i, 0], i)
        for i, fit in enumerate(fits)
    ]
    return [fits[rank[-1]] for rank in sorted(ranks)]


def _cues(skeleton: Skeleton, fit: _Fit) -> tuple[float, float, float]:
    """By custom y is to the left; knees bend in the plane; and bodies are longer than wide."""
    normal, limbs = fit.plane.normal, skeleton.root.children
    hinges = [(each.axis @ normal) ** 2 for each in skeleton.links if each.kind == HINGE]
    width = np.ptp([each.anchor @ normal for each in limbs] or [0]) / skeleton.size
    return abs(normal[1]), float(np.mean(hinges or [0])), -width


def _world_plane(skeleton: Skeleton, plane: Plane) -> Plane:
    """A floating robot may rest in any attitude, but the world's mirror must keep gravity."""
    if not skeleton.floats:
        return plane
    level = across(plane.normal, skeleton.up)
    if length(level) < UPRIGHT:
        level = across(np.array([0.0, 1, 0]), skeleton.up)
    return Plane(level / length(level), plane.point)


def _stays(match: Match) -> bool:
    return all(p.link is p.image and p.sign > 0 and p.link.kind != BALL for p in match.pairs)
