"""A picture of a robot's skeleton, in which a joint and its image share a colour and a number."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from symtorch.experiment.reports.output import figure
from symtorch.experiment.reports.robot_report import plane_in_words, shown
from symtorch.robot import Mirror
from symtorch.robot.skeleton import FREE, SLIDE, Link

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_MIRRORS, MAX_LISTED, MAX_NAME = 4, 24, 26
BONE, PLANE, UNMOVED = "#b5b5b5", "#444444", "#555555"
# Seen from in front, a little above and a little to one side: rows are rightward and upward.
OBLIQUE = np.array([[1, 0.45, 0], [0, 0.35, 1]])


def draw_mirrors(path: Path, mirrors: Sequence[Mirror]) -> None:
    """Save a row for each mirror: a view along its plane, an oblique one, and the key."""
    mirrors = mirrors[:MAX_MIRRORS]
    with figure(path, 13, 5.2 * len(mirrors)) as drawing:
        rows = drawing.subplots(len(mirrors), 3, squeeze=False, width_ratios=[1, 1, 1.05])
        for number, (mirror, (along, oblique, key)) in enumerate(
            zip(mirrors, rows, strict=True), 1
        ):
            axes, numbers = _axes(mirror), _numbers(mirror)
            _draw_skeleton(along, mirror, axes[[0, 2]], numbers)
            along.axvline(axes[0] @ mirror.state.plane.point, color=PLANE, ls="--", lw=1, zorder=0)
            along.set_title(f"Mirror {number}: {plane_in_words(mirror):.60}", loc="left")
            _draw_skeleton(oblique, mirror, OBLIQUE @ axes, numbers)
            _draw_key(key, mirror, numbers)


def _axes(mirror: Mirror) -> np.ndarray:
    """The plane's normal, and its two axes, of which the second is the nearer to upright."""
    skeleton = mirror.skeleton
    normal = skeleton.base_frame @ mirror.normal
    depth = np.cross(skeleton.up, normal)
    depth = depth if depth @ depth > 0.1 else np.cross([0, 1, 0], normal)
    depth /= np.linalg.norm(depth)
    return np.array([normal, depth, np.cross(normal, depth)])


def _numbers(mirror: Mirror) -> dict[str, int]:
    numbers: dict[str, int] = {}
    count = 0
    for name, (image, _) in mirror.joints.items():
        if name not in numbers:
            numbers[name] = numbers[image] = count = count + 1
    return numbers


def _draw_skeleton(axes: Axes, mirror: Mirror, view: np.ndarray, numbers: dict[str, int]) -> None:
    skeleton = mirror.skeleton
    places = {link: view @ _place(link) for link in skeleton.links}
    places.setdefault(skeleton.root, view @ skeleton.data.xpos[skeleton.base])
    labels: dict[tuple[int, ...], list[Link]] = {}
    for link, place in places.items():
        ends = [places[each] for each in link.children]
        for end in ends or [2 * view @ link.centre - place]:
            axes.plot(*np.c_[place, end], color=BONE, lw=3, solid_capstyle="round", zorder=1)
        if link.kind > FREE:  # Joints in one place share a label.
            labels.setdefault(tuple((place / skeleton.size * 30).round()), []).append(link)
    for links in labels.values():
        names = [skeleton.name("joint", each.joint) for each in links]
        for link, name in zip(links, names, strict=True):
            axes.plot(*places[link], **_marker(mirror, name, numbers[name]))
        text = ",".join(map(str, sorted({numbers[name] for name in names})))
        axes.annotate(text, places[links[0]], xytext=(7, 2), textcoords="offset points", size=8)
    axes.set_aspect("equal", "datalim")
    axes.margins(0.12)
    axes.set_axis_off()


def _draw_key(axes: Axes, mirror: Mirror, numbers: dict[str, int]) -> None:
    firsts = {number: name for name, number in reversed(numbers.items())}
    for number in sorted(firsts)[:MAX_LISTED]:
        name = firsts[number]
        names = dict.fromkeys((name, mirror.joints[name][0]))
        label = f"{number}  " + " ↔ ".join(f"{shown(each):.{MAX_NAME}}" for each in names)
        axes.plot([], [], label=label, **_marker(mirror, name, number))
    more = f"; the first {MAX_LISTED} of {len(firsts)}" if len(firsts) > MAX_LISTED else ""
    if firsts:
        axes.legend(loc="center left", fontsize=8, title=f"A diamond changes sign{more}")
    axes.set_axis_off()


def _marker(mirror: Mirror, name: str, number: int) -> dict[str, Any]:
    image, sign = mirror.joints[name]
    colour = UNMOVED if image == name else f"C{number % 10}"
    return {"marker": "D" if sign < 0 else "o", "color": colour, "ls": "", "ms": 7, "zorder": 2}


def _place(link: Link) -> np.ndarray:
    """A slide's anchor means nothing, so it is drawn at the part that it carries."""
    carried = (each.centre for each in link.tree() if each.mass and link.kind == SLIDE)
    return next(carried, link.anchor)
