"""One run's learning curves."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from symtorch.experiment.reports.output import figure
from symtorch.experiment.runs.history import judged_curve

MOST_SEEDS_NAMED = 8


def draw_learning_curves(
    path: Path, title: str, seeds: Sequence[dict[str, Any]], threshold: float | None
) -> None:
    """Each seed's evaluations or, with evaluation off, its returns while exploring."""
    greedy = any(seed["evaluations"] for seed in seeds)
    measure = seeds[0].get("measure", "return").replace("_", " ")
    with figure(path, 6.4, 3.6) as drawing:
        panel, many = drawing.subplots(), len(seeds) > MOST_SEEDS_NAMED
        for seed in seeds:
            points = judged_curve(seed) if greedy else seed.get("training_returns", ())
            steps, scores = np.reshape(points, (-1, 2)).T
            style = (
                {"color": "tab:blue", "alpha": 0.3} if many else {"label": f"seed {seed['seed']}"}
            )
            panel.plot(steps, scores, marker="." if len(steps) < 50 else None, **style)
        if threshold is not None:
            panel.axhline(threshold, color="grey", ls=":", lw=1, label="threshold")
        label = f"the greedy policy's {measure}" if greedy else "the return while exploring"
        panel.set(title=title, xlabel="environment steps", ylabel=label, xlim=(0, None))
        panel.xaxis.set_major_formatter("{x:,.0f}")
        if threshold is not None or not many:
            panel.legend(fontsize="small")
