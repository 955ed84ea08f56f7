"""Draw docs/images/steps_to_solve.png from the runs of dqn_solving.py."""

from pathlib import Path

import numpy as np
from dqn_protocol import RESULTS
from dqn_solving import steps_of
from matplotlib.ticker import NullFormatter

from symtorch.experiment.reports.output import figure
from symtorch.experiment.runs.folder import RunFolder

TITLES = {
    "cartpole": "CartPole: a mirror",
    "acrobot": "Acrobot: a mirror",
    "lunarlander": "LunarLander: a mirror",
    "grid": "grid world: the square's 8",
    "reach": "reaching: shifts, and the square's 8",
    "dispatch": "dispatching: 10! orders",
}
SHOWN = {"shipped": "with symmetry", "none": "without"}

with figure(Path(__file__).parents[1] / "docs/images/steps_to_solve.png", 10, 5) as drawing:
    panels = drawing.subplots(2, 3, sharey=True)
    for panel, (task, title) in zip(panels.flat, TITLES.items(), strict=True):
        for name, label in SHOWN.items():
            run = RunFolder(RESULTS / task / name)
            steps, config = steps_of(run.read_summary()), run.read_config()
            at = np.array(
                [config["eval"]["every"], *np.sort(steps[steps < np.inf]), config["steps"]]
            )
            panel.step(at, (steps <= at[:, None]).mean(1), where="post", label=label)
        panel.set(xscale="log", title=title, ylim=(-0.03, 1.03))
        panel.xaxis.set(major_formatter="{x:,.0f}", minor_formatter=NullFormatter())
    drawing.supxlabel("environment steps", fontsize="medium")
    drawing.supylabel("share of seeds that stay solved from there on", fontsize="medium")
    drawing.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
