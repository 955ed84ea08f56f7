"""Draw docs/images/steps_to_solve.png from the results of dqn_solving.py on every task."""

import json
from pathlib import Path

import numpy as np
from dqn_protocol import RESULTS, TASKS
from matplotlib.ticker import NullFormatter

from symtorch.experiment.reports.output import figure

SHOWN = {"equivariant": "tab:blue", "random": "tab:green", "none": "tab:orange", "SB3, zoo": "grey"}

with figure(Path(__file__).parents[1] / "docs/images/steps_to_solve.png", 10, 2.7) as drawing:
    panels = drawing.subplots(1, len(TASKS), sharey=True)
    for panel, (name, task) in zip(panels, TASKS.items(), strict=True):
        results = json.loads((RESULTS / f"{name}.json").read_text())
        for label in filter(results.__contains__, SHOWN):
            steps = np.array(results[label]["steps"])
            at = np.array(
                [task.every, *np.sort(steps[np.isfinite(steps)]), results[label]["budget"]]
            )
            share = (steps <= at[:, None]).mean(1)
            panel.step(at, share, where="post", color=SHOWN[label], label=label)
        panel.set(xscale="log", title=task.env.split("/")[-1], xlabel="environment steps")
        panel.xaxis.set(major_formatter="{x:,.0f}", minor_formatter=NullFormatter())
    panels[0].set_ylabel("share of seeds solved")
    lines = {line.get_label(): line for line in panels[0].lines}
    names = [label if "SB3" in label else f"method={label}" for label in SHOWN]
    drawing.legend([lines[each] for each in SHOWN], names, loc="outside upper center", ncols=4)
