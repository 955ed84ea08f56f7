"""Find a robot's mirrors from its model, draw them, and write them as a symmetry file.

FILE is an MJCF or a URDF, whose meshes are not needed. The exit status is 1 if the robot has no
mirror, and then no symmetry file is written.

examples:
  symtorch robot go2.urdf
  symtorch robot g1.xml --out mirror.yaml
"""

from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from pathlib import Path

from symtorch.commands.discover import add_output_arguments, require_free, write_symmetry


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")
    add_output_arguments(parser)
    parser.add_argument(
        "--all", action="store_true", help="write every mirror, and not just left and right"
    )
    parser.add_argument(
        "--nearest", action="store_true", help="if there is no mirror, take the map that is nearest"
    )
    parser.add_argument(
        "--figure",
        type=Path,
        metavar="FILE.png",
        help="where to draw the skeleton (default: beside --out, or else in runs/)",
    )


def run(arguments: Namespace) -> int:
    if find_spec("mujoco") is None:
        raise ValueError("reading a robot needs MuJoCo: pip install mujoco")
    from symtorch.experiment.reports import robot_report
    from symtorch.experiment.reports.output import say
    from symtorch.experiment.reports.robot_figure import draw_mirrors
    from symtorch.robot import find_mirrors, load_model, nearest_mirror

    out = arguments.out
    require_free(out, arguments.force)
    mirrors = find_mirrors(model := load_model(arguments.file))
    if not mirrors:
        if (nearest := nearest_mirror(model)) is None or not arguments.nearest:
            robot_report.say_why_none(nearest)
            return 1
        say("No mirror was found. This is the nearest.")
        mirrors = [nearest]
    robot_report.print_mirrors(mirrors)
    if out is not None:
        write_symmetry(out, robot_report.symmetry_file(mirrors if arguments.all else mirrors[:1]))
        say(f"{'The mirrors are' if arguments.all else 'Mirror 1 is'} written to {out}")
    beside = Path("runs", arguments.file.name) if out is None else out
    figure = arguments.figure or beside.with_name(f"{beside.stem}-skeleton.png")
    figure.parent.mkdir(parents=True, exist_ok=True)
    draw_mirrors(figure, mirrors)
    say(f"The skeleton is drawn in {figure}")
    return 0
