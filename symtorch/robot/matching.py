"""Pairing each link with its image in a plane, from the base outward.

If the rest pose is not symmetric, a link's image is its partner only after the partner's joint has
moved. So each pair has its own isometry: its parents', followed by that move undone.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from symtorch.robot.geometry import Isometry, Plane, across, length, turn
from symtorch.robot.skeleton import BALL, FREE, HINGE, SLIDE, Link, Skeleton

# A miss of 1: as a share of the robot's size, in radians, and as a share of a joint's range.
DISTANCE, ANGLE, RANGE = 0.03, 0.12, 0.2
# Joints that miss by more are not paired at all. Between 1 and this, we can say what is wrong.
FARTHEST = 2.5
# Masses and shapes are less carefully modelled than joints are.
TRUST = 0.3
# Two moves that are closer than this are rival estimates of one.
SAME_MOVE = 0.5
LEAST_MOVE, MOVE_COST = 0.01, 0.03
# A match with this mean miss is not worth improving on.
GOOD = 0.15
# Of more limbs than this on one link, only the nearest are tried as images.
RIVALS = 6
REFLECTIONS = [np.diag(each) for each in ([1, -1, 1], [-1, 1, 1], [1, 1, -1], [-1, -1, -1])]


class Pair(NamedTuple):
    """A link and its image.

    Attributes:
        outer, inner: The isometries that carry the link's parent, and the link, onto their images.
        offset: How far the image's hinge or slide is from rest when the link's is at rest.
    """

    link: Link
    image: Link
    outer: Isometry
    inner: Isometry
    sign: int = 1
    offset: float = 0.0

    def inverse(self) -> Pair:
        isometries = self.outer.inverse(), self.inner.inverse()
        return Pair(self.image, self.link, *isometries, self.sign, -self.sign * self.offset)


class Match(NamedTuple):
    """The pairs of a tree, and the sum of their misses."""

    pairs: list[Pair]
    cost: float

    @property
    def good(self) -> bool:
        return self.cost < GOOD * len(self.pairs)


def pair_up(costs: np.ndarray) -> np.ndarray:
    """The cheapest partner of each item, which may be itself, or -1 where none has a finite cost.

    Partners are mutual, and of equal costs the first wins.
    """
    costs = np.maximum(costs, costs.T)
    partner = np.full(len(costs), -1)
    first, second = np.nonzero(np.triu(np.isfinite(costs)))
    order = np.argsort(costs[first, second], kind="stable")
    for a, b in zip(first[order].tolist(), second[order].tolist(), strict=True):
        if partner[a] < 0 and partner[b] < 0:
            partner[a], partner[b] = b, a
    return partner


def joint_misses(link: Link, image: Link, isometry: Isometry) -> tuple[float, float]:
    """The distance and the angle between a joint's image and another joint."""
    apart = isometry(link.anchor) - image.anchor
    if link.kind == BALL:
        return length(apart), 0.0
    angle = float(np.arccos(min(1.0, abs(image.axis @ isometry.matrix @ link.axis))))
    # A hinge is the same wherever on its axis it lies, and a slide wherever it is.
    return length(across(apart, image.axis)) if link.kind == HINGE else 0.0, angle


def centre_miss(pair: Pair) -> float:
    return length(pair.inner(pair.link.centre) - pair.image.centre) if pair.link.mass else 0.0


def gyration_miss(pair: Pair) -> float:
    """The relative difference between the inertias, apart from the masses."""
    ours, theirs = pair.inner.matrix @ pair.link.gyration @ pair.inner.matrix.T, pair.image.gyration
    return length((ours - theirs).ravel()) / (length((ours + theirs).ravel()) / 2 + 1e-12)


def shape_miss(pair: Pair) -> float:
    """How far the sphere round any shape sticks out of those on the other side."""
    ours, theirs = pair.link.shapes, pair.image.shapes
    if not (len(ours) and len(theirs)):
        return 0.0
    apart = np.linalg.norm(pair.inner(ours[:, :3])[:, None] - theirs[:, :3], axis=2)
    larger = ours[:, 3:] - theirs[:, 3]
    return float(max(0, (apart + larger).min(1).max(), (apart - larger).min(0).max()))


def limit_miss(pair: Pair) -> tuple[float, float]:
    """How far apart the limits are, and that as a share of the range."""
    ranges = [each.limits.tolist() for each in pair[:2] if each.limits is not None]
    width = max((high - low for low, high in ranges), default=0)
    if len(ranges) < 2:  # Limits that are a whole turn apart are hardly any.
        lacking = ranges and not (pair.link.kind == HINGE and width > 6.28)
        return (np.inf, 1.0) if lacking else (0.0, 0.0)
    ends = sorted(pair.sign * each + pair.offset for each in ranges[0])
    miss = max(abs(ours - theirs) for ours, theirs in zip(ends, ranges[1], strict=True))
    # A few degrees are slight, however short the range is.
    return miss, miss / max(width, 1e-9 if pair.link.kind == SLIDE else 1.0)


class Matcher:
    """Finds the pairs of a skeleton.

    Args:
        strict: Whether limits must agree. If not, the rest pose is taken to be symmetric.
        exchange: Whether to exchange two limbs even if each is a better image of itself.
    """

    def __init__(self, skeleton: Skeleton, strict: bool = True, exchange: bool = False) -> None:
        self._exchange, self._strict, self._root = exchange, strict, skeleton.root
        self._unit = DISTANCE * skeleton.size
        self._known: dict[tuple[Link | float, ...], Match | None] = {}

    def first_miss(self, plane: Plane) -> float:
        """The worst miss of a joint on the base, which is known long before the whole match."""
        return self._reach(_onto_itself(self._root, plane.reflection))

    def robot(self, plane: Plane) -> Match | None:
        return self._grown(_onto_itself(self._root, plane.reflection))

    def prop(self, root: Link, plane: Plane) -> list[Pair]:
        """The pairs of another tree, if it is its own image. A loose one may lie anywhere."""
        if root.kind != FREE:
            match = self._match(root, root, plane.reflection)
        else:
            match = self._grown(_onto_itself(root, Plane(plane.normal, root.anchor).reflection))
        return match.pairs if match else []

    def _match(self, link: Link, image: Link, outer: Isometry) -> Match | None:
        if self._joint_cost(link, image, outer) > FARTHEST:
            return None
        # Joints that turn freely can each be matched in two ways, which soon lead to one isometry.
        roughly = np.append(outer.matrix, outer.shift / self._unit).round(1)
        if (key := (link, image, *roughly.tolist())) not in self._known:
            matches = []
            for match in filter(None, map(self._grown, self._poses(link, image, outer))):
                matches.append(match)
                if match.good:
                    break
            self._known[key] = min(matches, key=lambda each: each.cost, default=None)
        return self._known[key]

    def _grown(self, pair: Pair) -> Match | None:
        """This pair, with the best pairing of all that hangs from it."""
        ours, theirs, own = pair.link.children, pair.image.children, pair.link is pair.image
        matches, costs = {}, np.full((len(ours), len(ours)), np.inf)
        for a, rivals in enumerate(_rivals(pair)):
            for b in rivals:
                at = (min(a, b), max(a, b)) if own else (a, b)
                if match := self._match(ours[at[0]], theirs[at[1]], pair.inner):
                    matches[at], costs[at] = match, match.cost
                    if match.good and len(ours) > RIVALS:
                        break
            if np.isinf(costs[a]).all() and not (own and np.isfinite(costs[:, a]).any()):
                return None
        if own:
            # Limbs that lie in the plane, as a planar walker's do, fit both ways.
            staying = np.eye(len(ours)) * (1e6 if self._exchange else 1e-6)
            partner = pair_up(np.minimum(costs, costs.T) + staying)
        else:
            apart = np.full_like(costs, np.inf)
            partner = pair_up(np.block([[apart, costs], [costs.T, apart]]))[: len(ours)] - len(ours)
        if (partner < 0).any():
            return None
        pairs, cost = [pair], self._link_cost(pair)
        for a, b in enumerate(partner.tolist()):
            match = matches[(min(a, b), max(a, b)) if own else (a, b)]
            pairs += map(Pair.inverse, match.pairs) if own and b < a else match.pairs
            cost += match.cost + self._joint_cost(ours[a], theirs[b], pair.inner)
        return Match(pairs, cost)

    def _poses(self, link: Link, image: Link, outer: Isometry) -> Iterator[Pair]:
        """The positions of the image's joint in which the links might be alike, likeliest first."""
        agreement = image.axis @ outer.matrix @ link.axis * (-1 if link.kind == HINGE else 1)
        rest = Pair(link, image, outer, outer, -1 if agreement < 0 and link.kind != BALL else 1)
        tried, cost = [], self._pose_cost(rest)
        if cost < (MOVE_COST if self._strict else np.inf):
            tried.append(rest)
            yield rest
        rated = [(cost, rest), *((self._pose_cost(p), p) for p in _moved(rest) if self._strict)]
        for cost, pair in sorted(rated, key=lambda each: each[0]):
            if cost < np.inf and not any(self._near(pair, each) for each in tried):
                tried.append(pair)
                yield pair

    def _pose_cost(self, pair: Pair) -> float:
        if self._strict and limit_miss(pair)[1] > RANGE:
            return np.inf
        reach = self._reach(pair)
        return reach + self._link_cost(pair) if reach <= FARTHEST else np.inf

    def _near(self, first: Pair, second: Pair) -> bool:
        turned = np.abs(first.inner.matrix - second.inner.matrix).max()
        return first.link.kind == SLIDE or turned < SAME_MOVE

    def _joint_cost(self, link: Link, image: Link, isometry: Isometry) -> float:
        if link.outline != image.outline:
            return np.inf
        distance, angle = joint_misses(link, image, isometry)
        return max(distance / self._unit, angle / ANGLE)

    def _reach(self, pair: Pair) -> float:
        """The worst miss of a next joint, each with the partner that suits it best."""
        worst = 0.0
        for child, rivals in zip(pair.link.children, _rivals(pair), strict=True):
            costs = (self._joint_cost(child, pair.image.children[b], pair.inner) for b in rivals)
            if (worst := max(worst, min(costs))) > FARTHEST:
                break
        return worst

    def _link_cost(self, pair: Pair) -> float:
        link, image = pair.link, pair.image
        radius = np.sqrt(np.trace(link.gyration) / 2)
        distance = centre_miss(pair) + shape_miss(pair) + gyration_miss(pair) * radius / 2
        weight = abs(link.mass - image.mass) / (link.mass + image.mass + 1e-12)
        cost = TRUST * (distance / self._unit + weight) + limit_miss(pair)[1] / RANGE
        # A move must explain most of the miss, and not just the noise in a centre of mass.
        return cost if pair.inner is pair.outer else 2 * cost + MOVE_COST


def _onto_itself(link: Link, reflection: Isometry) -> Pair:
    return Pair(link, link, reflection, reflection)


def _rivals(pair: Pair) -> Iterator[Iterable[int]]:
    """For each of a link's children, those of its image that are worth trying, nearest first."""
    ours, theirs = pair.link.children, pair.image.children
    if len(ours) <= RIVALS:
        yield from [range(len(theirs))] * len(ours)
        return
    places = np.array([(each.anchor, each.centre) for each in theirs])
    outlines = np.array([each.outline for each in theirs])
    for each in ours:
        apart = np.linalg.norm(pair.inner(np.array([each.anchor, each.centre])) - places, axis=2)
        yield np.lexsort((apart.sum(1), outlines != each.outline))[:RIVALS].tolist()


def _moved(rest: Pair) -> Iterator[Pair]:
    """The pair with the image's joint moved so that some feature of the two links agrees."""
    link, image, outer = rest[:3]
    if link.kind == BALL:
        frames = [(link.frame, image.frame)]
        frames.append((np.linalg.eigh(link.gyration)[1], np.linalg.eigh(image.gyration)[1]))
        for ours, theirs in frames:
            handed = np.linalg.det(ours @ theirs)
            for matrix in (handed * theirs @ each @ ours.T for each in REFLECTIONS):
                move = Isometry.about(image.anchor, matrix @ outer.matrix.T)
                yield rest._replace(inner=move.after(outer))
        return
    for offset in sorted({round(each, 9) for each in _offsets(rest)}):
        if abs(offset) < (1e-4 if link.kind == SLIDE else LEAST_MOVE):
            continue
        if link.kind == SLIDE:
            move = Isometry(np.eye(3), -offset * image.axis)
        else:
            move = Isometry.about(image.anchor, turn(image.axis, -offset))
        yield rest._replace(inner=move.after(outer), offset=offset)


def _offsets(rest: Pair) -> Iterator[float]:
    link, image, outer = rest[:3]
    # A joint that is its own image with its own sign cannot be moved twice and come back.
    if link is image and rest.sign > 0:
        return
    centred = 0.0
    if link.limits is not None and image.limits is not None:
        yield (centred := float(image.limits.mean() - rest.sign * link.limits.mean()))
    points = [(link.centre, image.centre)]
    if len(link.shapes) and len(image.shapes):
        points.append((link.shapes[:, :3].mean(0), image.shapes[:, :3].mean(0)))
    children = [(a, b) for a in link.children[:1] for b in image.children if a.outline == b.outline]
    points += [(a.anchor, b.anchor) for a, b in children]
    arms = [(outer(ours) - image.anchor, theirs - image.anchor) for ours, theirs in points]
    if link.kind == SLIDE:
        yield from (float((ours - theirs) @ image.axis) for ours, theirs in arms)
        return
    arms += [(outer.matrix @ a.axis, sign * b.axis) for a, b in children for sign in (1, -1)]
    for ours, theirs in (across(np.array(each), image.axis) for each in arms):
        if min(length(ours), length(theirs)) > 1e-6:
            angle = np.arctan2(np.cross(theirs, ours) @ image.axis, theirs @ ours)
            yield float((angle - centred + np.pi) % (2 * np.pi) - np.pi + centred)
