"""The planes in which a robot might be mirrored."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from symtorch.robot.geometry import Plane, across, length
from symtorch.robot.skeleton import SLIDE, Link, Skeleton

# Deeper joints say nothing new, and a lopsided rest pose makes them mislead.
LEVELS = 3
MAX_NORMALS = 96
DISTINCT = np.cos(np.radians(0.5))
# As shares of the robot's size: a length that is none, and a difference between lengths that agree.
NO_LENGTH, SAME_LENGTH = 1e-3, 0.02


def candidate_planes(skeleton: Skeleton) -> Iterator[Plane]:
    """Distinct planes, with those along the base's own axes and through its origin first."""
    root = skeleton.root
    anchors = [each.anchor for each in root.children if each.kind != SLIDE]
    masses = np.array([each.mass for each in skeleton.links]) + 1e-12
    points = [
        skeleton.data.xpos[skeleton.base],
        np.mean(anchors or [root.centre], 0),
        np.average([each.centre for each in skeleton.links], 0, masses),
    ]
    for normal in _distinct(_normals(skeleton)):
        heights = np.array(points) @ normal / skeleton.size
        for index, point in enumerate(points):
            if not (np.abs(heights[:index] - heights[index]) < NO_LENGTH).any():
                yield Plane(normal, point)


def _normals(skeleton: Skeleton) -> Iterator[np.ndarray]:
    """A mirror exchanges two like joints; or it keeps one, whose axis it holds or is square to."""
    root = skeleton.root
    yield from (*skeleton.base_frame.T[[1, 0, 2]], *np.eye(3))
    level, forks = [root], 0
    while (level := [child for link in level for child in link.children]) and forks < LEVELS:
        alike = defaultdict(list)
        for link in level:
            alike[link.outline].append(link)
        forks += len(level) > len(alike)
        for links in alike.values():
            yield from _between(links, skeleton.size)
    if skeleton.floats:
        yield from np.linalg.eigh(root.gyration)[1].T
    for link in skeleton.links[: 2 * LEVELS]:
        yield from (link.axis, np.cross(link.axis, skeleton.up))
        for point in (link.centre, *(child.anchor for child in link.children)):
            yield np.cross(link.axis, point - link.anchor) / skeleton.size


def _between(links: list[Link], size: float) -> Iterator[np.ndarray]:
    """The steps from a few like links to those that lie as far from the middle of them all."""
    for points in ([each.anchor for each in links], [each.centre for each in links]):
        arms = (points - np.mean(points, 0)) / size
        radii = np.linalg.norm(arms, axis=1)
        for each in _spanning(arms):
            yield from arms[each] - arms[np.abs(radii - radii[each]) < SAME_LENGTH]


def _spanning(vectors: np.ndarray) -> Iterator[int]:
    """Up to three long vectors that span the rest, so a mirror that moves any moves one of them."""
    while (lengths := np.linalg.norm(vectors, axis=1)).max() > NO_LENGTH:
        yield (longest := int(lengths.round(6).argmax()))
        vectors = across(vectors, vectors[longest] / lengths[longest])


def _distinct(directions: Iterator[np.ndarray]) -> np.ndarray:
    kept = np.zeros((0, 3))
    for direction in directions:
        size = length(direction)
        if size > NO_LENGTH and (np.abs(kept @ direction) < size * DISTINCT).all():
            kept = np.vstack([kept, direction / size])
            if len(kept) == MAX_NORMALS:
                break
    return kept
