"""The methods on a task that nothing was tuned on: python benchmarks/dqn_untuned.py.

MinAtar Breakout at a fixed budget, with the default settings but for one update in 8 steps.
"""

from tempfile import TemporaryDirectory

from dqn_protocol import RESULTS, SEEDS

from symtorch.experiment.reports.comparison import compare
from symtorch.experiment.run import run_experiment
from symtorch.experiment.runs.config import load_config

SHARED = [
    *("env=MinAtar/Breakout-v1", f"seeds={list(SEEDS[:5])}", "steps=20000", "agent.updates=1"),
    *("eval.every=20000", "eval.episodes=50"),
]
CONTESTANTS = [
    ["method=none"],
    ["method=equivariant"],
]

if __name__ == "__main__":
    with TemporaryDirectory() as out:
        runs = [
            run_experiment(load_config([*SHARED, *own, f"out={out}/{index}"]))
            for index, own in enumerate(CONTESTANTS)
        ]
        (RESULTS / "breakout").mkdir(parents=True, exist_ok=True)
        compare(runs, RESULTS / "breakout")
