"""Pairing the bodies and sites of paired links."""

import numpy as np

from symtorch.robot.geometry import tidy
from symtorch.robot.matching import DISTANCE, Pair, pair_up
from symtorch.robot.skeleton import Skeleton

# For each part that has an image: that image, and the map from its own frame to the image's.
Images = dict[int, tuple[int, np.ndarray]]


def pair_bodies(skeleton: Skeleton, pairs: list[Pair]) -> Images:
    data, reach = skeleton.data, DISTANCE * skeleton.size
    images: Images = {}
    for pair in pairs:
        ours, theirs, places = pair.link.bodies, pair.image.bodies, (data.xpos, data.xipos)
        # The body of a joint goes with the joint, wherever its origin is.
        images |= _pair(pair, ours[:1], theirs[:1], places, data.xmat, np.inf)
        images |= _pair(pair, ours[1:], theirs[1:], places, data.xmat, reach)
    images.pop(0, None)
    return dict(sorted(images.items()))


def pair_sites(skeleton: Skeleton, pairs: list[Pair]) -> Images:
    data, owners, reach = skeleton.data, skeleton.model.site_bodyid, DISTANCE * skeleton.size
    images: Images = {}
    for pair in pairs:
        ours, theirs = (np.flatnonzero(np.isin(owners, each.bodies)).tolist() for each in pair[:2])
        images |= _pair(pair, ours, theirs, (data.site_xpos,), data.site_xmat, reach)
    return dict(sorted(images.items()))


def _pair(
    pair: Pair,
    ours: list[int],
    theirs: list[int],
    places: tuple[np.ndarray, ...],
    frames: np.ndarray,
    reach: float,
) -> Images:
    """Pair the parts of two links by their `places`, of which at least one must be within reach."""
    if not (ours and theirs):
        return {}
    both, frames = sorted({*ours, *theirs}), frames.reshape(-1, 3, 3)
    misses = [np.linalg.norm(pair.inner(at[ours])[:, None] - at[theirs], axis=2) for at in places]
    costs = np.full((len(both), len(both)), np.inf)
    block = np.ix_(np.searchsorted(both, ours), np.searchsorted(both, theirs))
    costs[block] = np.where(np.min(misses, 0) <= reach, np.sum(misses, 0).round(6), np.inf)
    if pair.link is pair.image:  # Of several frames in one place, each is its own image.
        costs += 1e-7 * (1 - np.eye(len(both)))
    partners = dict(zip(both, pair_up(np.minimum(costs, costs.T)).tolist(), strict=True))
    found = {part: both[partners[part]] for part in ours if partners[part] >= 0}
    return {a: (b, tidy(frames[b].T @ pair.inner.matrix @ frames[a])) for a, b in found.items()}
