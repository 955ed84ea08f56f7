"""Test a symmetry against an environment, or against recorded transitions.

The exit status is 0 if it holds, 1 if it fails, 3 if the check is inconclusive, 2 for bad input and
4 if the environment crashes.

examples:
  symtorch verify CartPole-v1
  symtorch verify my_module:MyEnv-v0 mirror.yaml --steps 200000
  symtorch verify LunarLander-v3 mirror.yaml --env-kwargs "{continuous: true}"
  symtorch verify Walker2d-v5 --data transitions.npz
"""

from argparse import ArgumentParser, Namespace
from contextlib import closing
from typing import Any

STEPS = 50_000
MORE_PLAY = "raise --steps, or give --data from a trained policy"
EXIT_STATUS = {"holds": 0, "fails": 1, "inconclusive": 3}


def add_arguments(parser: ArgumentParser) -> None:
    add_play_arguments(parser)
    parser.add_argument("symmetry", nargs="?", help="a symmetry file (default: the catalogue's)")
    parser.add_argument(
        "--seconds", type=float, help="roughly the most time (default: 15, unless --steps is given)"
    )
    parser.add_argument("--tolerance", type=float, help="the violation to accept")
    parser.add_argument(
        "--data",
        metavar="FILE.npz",
        help="arrays obs, action, reward, next_obs, terminated and any masks, in place of play",
    )


def add_play_arguments(parser: ArgumentParser) -> None:
    """The arguments that `discover` takes too."""
    parser.add_argument(
        "env", help="a Gymnasium id, or module:Id for one that your module registers"
    )
    parser.add_argument("--env-kwargs", default="{}", metavar="YAML", help='as in "{size: 5}"')
    parser.add_argument(
        "--steps", type=int, help=f"the most environment steps (default: {STEPS:,})"
    )
    parser.add_argument("--seed", type=int, default=0, help="picks the episodes (default: 0)")
    parser.add_argument(
        "--black-box",
        action="store_true",
        help="use reset and step alone, even where the simulator's state can be set",
    )


def open_env(arguments: Namespace) -> Any:
    from symtorch.experiment.config.task import make_env
    from symtorch.text import parse_yaml

    if "=" in arguments.env or arguments.env.endswith((".yaml", ".yml")):
        raise ValueError(
            "the first argument is the environment's id alone, such as my_module:MyEnv-v0, "
            f"not {arguments.env}"
        )
    kwargs = parse_yaml(arguments.env_kwargs, "--env-kwargs")
    if not isinstance(kwargs, dict):
        raise ValueError(f'--env-kwargs takes a mapping such as "{{size: 5}}", not {kwargs!r}')
    return closing(make_env(arguments.env, **kwargs))


def run(arguments: Namespace) -> int:
    from symtorch.diagnose import verify
    from symtorch.experiment.reports.output import progress_bar, say
    from symtorch.symmetry import known_symmetry, load_symmetry

    with open_env(arguments) as env, progress_bar("steps", arguments.steps or STEPS) as show:
        path = arguments.symmetry
        report = verify(
            env if arguments.data is None else _read_arrays(arguments.data),
            known_symmetry(env) if path is None else load_symmetry(path, env),
            arguments.seed,
            steps=arguments.steps,
            seconds=arguments.seconds,
            tolerance=arguments.tolerance,
            exact=not arguments.black_box,
            progress=show,
        )
        show(arguments.steps or STEPS)
    say(str(report))
    if report.verdict == "inconclusive":
        say(f"To settle it, {MORE_PLAY if arguments.data is None else 'record more transitions'}.")
    return EXIT_STATUS[report.verdict]


def _read_arrays(path: str) -> dict[str, Any]:
    from zipfile import BadZipFile

    import numpy as np

    try:
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)
    except BadZipFile, EOFError, TypeError, ValueError:
        raise ValueError(f"{path} is not a file of numeric arrays, as numpy.savez writes") from None
