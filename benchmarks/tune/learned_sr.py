"""Steps that a learned SR needs to reach several errors, on Barabási-Albert trees of 100 nodes.

For each discount, error and method, the step size's decay is tuned on seeds 1000 to 1019, and then
measured on seeds 0 to 19.
"""

import argparse
from collections.abc import Iterable

import numpy as np

from symtorch.experiment.kinds.learned_sr import SHARINGS, Config, Decays, error_curve, steps_needed
from symtorch.experiment.reports.output import print_table
from symtorch.experiment.studies.statistics import speed_up
from symtorch.graph.successor.learned import Sharing

DECAYS = {0.9: (0.3, 0.4, 0.45, 0.5, 0.55, 0.6), 0.95: (0.2, 0.3, 0.35, 0.4, 0.45, 0.5)}
ERRORS = (0.3, 0.2, 0.1)
STEPS = 50_000


def curves(gamma: float, sharing: Sharing, decay: float, seeds: Iterable[int]) -> np.ndarray:
    config = Config(gamma=gamma, steps=STEPS, lr_decay=Decays(**{sharing: decay}))
    return np.array([error_curve(config, seed, sharing) for seed in seeds])


def run(arguments: argparse.Namespace) -> None:
    rows = []
    for gamma, decays in DECAYS.items():
        tuning = {x: [curves(gamma, x, d, range(1000, 1020)) for d in decays] for x in SHARINGS}
        for error in ERRORS:
            target, needed = Config(steps=STEPS, error=error), {}
            row: dict[str, object] = {"gamma": gamma, "error": error}
            for sharing in SHARINGS:
                medians = np.median(steps_needed(target, np.array(tuning[sharing])), -1)
                decay = decays[medians.argmin()]
                needed[sharing] = steps_needed(target, curves(gamma, sharing, decay, range(20)))
                row[f"{sharing} (decay)"] = f"{np.median(needed[sharing]):.0f} ({decay})"
            for sharing in SHARINGS[1:]:
                gain = speed_up(needed["none"], STEPS, needed[sharing], STEPS)
                row[f"gain of {sharing}"] = f"{gain:.2f}"
            rows.append(row)
    print_table("Median steps, and gains with 95% intervals", rows)
