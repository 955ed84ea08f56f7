"""What `symtorch robot` prints, and the symmetry file that it writes."""

from collections.abc import Sequence

import numpy as np
import yaml

from symtorch.experiment.reports.output import print_table, say
from symtorch.robot import Mirror, describe

WORST = 5
WIDTH = 96
COMMENTS = {
    "joints": "In the model's order. Reorder them if your simulator does.",
    "mirror": "Joints that trade places, and joints that change sign.",
    "action": "The terms of the action.",
    "obs": "The terms of the observation, to edit for your task (see docs/legged-robots.md):\n"
    "# velocity, spin, gravity, the command, joint offsets, joint speeds and the last action.",
    "tolerance": "An estimate, as the model is a little lopsided. `symtorch verify` measures it.",
}


def print_mirrors(mirrors: Sequence[Mirror]) -> None:
    for number, mirror in enumerate(mirrors, 1):
        title = f"Mirror {number}: {plane_in_words(mirror)}"
        if number == 1:
            _print_pairs(title, mirror)
        else:
            exchanged = sum(name != image for name, (image, _) in mirror.joints.items())
            say(f"\n{title}, which exchanges {exchanged} of {len(mirror.joints)} joints.")
        if mirror.asymmetries or mirror.error > 1e-4:
            say(f"In the simulator, mirrored accelerations are off by {mirror.error:.1%}.")
            _list_worst(mirror)
        else:
            say("In the simulator, it is exact.")
    say("")


def say_why_none(nearest: Mirror | None) -> None:
    if nearest is None:
        say("No mirror was found: no plane takes the robot's joints onto each other.")
    else:
        say(f"No mirror was found. The joints fit {plane_in_words(nearest)}, but:")
        _list_worst(nearest)
        say("Mend the model, or add --nearest to take that plane anyway.")


def symmetry_file(mirrors: Sequence[Mirror]) -> str:
    """The text of `describe(mirrors)`, with a comment above each key."""
    sections = []
    for key, value in describe(mirrors).items():
        style = None if isinstance(value, list | dict) else False
        text = yaml.safe_dump({key: value}, default_flow_style=style, sort_keys=False, width=WIDTH)
        sections.append(f"# {COMMENTS[key]}\n{text}")
    return "\n".join(sections)


def plane_in_words(mirror: Mirror) -> str:
    along = np.flatnonzero(mirror.normal)
    normal = "xyz"[along[0]] if len(along) == 1 else str((mirror.normal.round(2) + 0).tolist())
    return f"the plane across {normal} of {shown(mirror.base)}"


def shown(name: str) -> str:
    """A name from a model, in which a control character cannot act on a terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in name)


def _print_pairs(title: str, mirror: Mirror) -> None:
    kinds = [("joint", title, mirror.joints, mirror.offsets)]
    if mirror.actuators != mirror.joints or mirror.control_offsets != mirror.offsets:
        kinds.append(("actuator", "Actuators", mirror.actuators, mirror.control_offsets))
    if not mirror.joints:
        say(title)
    for kind, heading, images, offsets in kinds:
        order = {name: position for position, name in enumerate(images)}
        rows = [
            {kind: shown(name), "image": "itself" if image == name else shown(image)}
            | {"sign": f"{sign:+d}"}
            | ({"offset": offsets.get(name)} if offsets else {})
            for name, (image, sign) in images.items()
            if order[name] <= order[image]
        ]
        if rows:
            print_table(heading, rows)


def _list_worst(mirror: Mirror) -> None:
    for each in mirror.asymmetries[:WORST]:
        say(f"  {shown(each.text)}")
    if (more := len(mirror.asymmetries) - WORST) > 0:
        say(f"  and {more} smaller")
