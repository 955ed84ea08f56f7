"""Write a seed's best policy for torch.export (.pt2) or ONNX (.onnx), to run without symtorch.

The policy takes a batch of observations, in the dtype and nesting of their space. If training read
an action mask from `info`, it takes a batch of boolean masks second.

example:
  symtorch export runs/acrobot/seed_0 acrobot.pt2
  actions = torch.export.load("acrobot.pt2").module()(observations)
"""

import logging
import warnings
from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="RUN", help="a seed's folder, or a run of one seed"
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="a name that ends in .pt2 or .onnx")


def run(arguments: Namespace) -> None:
    from symtorch.experiment.policies.export import export_policy
    from symtorch.experiment.policies.files import only_policy_file
    from symtorch.experiment.policies.playback import policy_in_run
    from symtorch.experiment.reports.output import say

    if arguments.file.suffix not in (".pt2", ".onnx"):
        raise ValueError(f"the name must end in .pt2 or .onnx, and {arguments.file} does not")
    policy = policy_in_run(only_policy_file(arguments.folder))
    # torch's ONNX exporter remarks on torchvision and on its own deprecations.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        export_policy(policy, arguments.file)
    say(f"Exported {arguments.file}")
