"""Euler angles `(*batch, 3)` as MuJoCo has them: turns about x, the new y, and the new z."""

import torch
from torch import Tensor

# The shapes of a body, of which all but the first look the same in several attitudes.
BODIES = ("any", "cube", "cylinder")
ANY, CUBE, CYLINDER = range(3)


def turned(angles: Tensor, turn: Tensor) -> Tensor:
    """The angles of a body after it is turned about the world's z by `turn`, `(*batch, 1)`."""
    (x, y, z), cos, sin = _axes(angles).unbind(-1), turn.cos(), turn.sin()
    return _angles(*torch.stack([cos * x - sin * y, sin * x + cos * y, z], -1).unbind(-2))


def upright(angles: Tensor, body: Tensor) -> Tensor:
    """Of the attitudes in which each body looks the same, the one that is nearest to no turn.

    A cube's yaw then lies within an eighth of a turn, and a cylinder's is 0.
    """
    axes, index = _axes(angles), torch.arange(3, device=angles.device)
    z, is_z = _nearest(axes, 2, (body == CUBE).unsqueeze(-1) | (index == 2))
    x, _ = _nearest(axes, 0, ~is_z)
    found = _angles(x, torch.linalg.cross(z, x), z)
    found = found.masked_fill((body == CYLINDER).unsqueeze(-1) & (index == 2), 0)
    return angles.where((body == ANY).unsqueeze(-1), found)


def _nearest(axes: Tensor, towards: int, allowed: Tensor) -> tuple[Tensor, Tensor]:
    """The allowed axis, or its opposite, that is nearest to one of the world's; and its mask."""
    along = axes[..., towards]
    best = along.abs().masked_fill(~allowed, -1).argmax(-1, keepdim=True)
    chosen = best == torch.arange(3, device=axes.device)
    return (axes * (chosen * (1 - 2 * (along < 0))).unsqueeze(-1)).sum(-2), chosen


def _axes(angles: Tensor) -> Tensor:
    """`(*batch, 3, 3)`, whose rows are the body's x, y and z axes in the world."""
    (ca, cb, cc), (sa, sb, sc) = angles.cos().unbind(-1), angles.sin().unbind(-1)
    x = cb * cc, ca * sc + sa * sb * cc, sa * sc - ca * sb * cc
    y = -cb * sc, ca * cc - sa * sb * sc, sa * cc + ca * sb * sc
    return torch.stack([*x, *y, sb, -sa * cb, ca * cb], -1).unflatten(-1, (3, 3))


def _angles(x: Tensor, y: Tensor, z: Tensor) -> Tensor:
    zx, zy, zz = z.unbind(-1)
    # The yaw is read after undoing the roll, so the two still agree in gimbal lock.
    sin, cos = (zz * axis[..., 1] - zy * axis[..., 2] for axis in (x, y))
    level = (zy * zy + zz * zz).sqrt()
    return torch.stack([(-zy).atan2(zz), zx.atan2(level), sin.atan2(cos)], -1)
