"""Learning the successor representation from a random walk, with and without shared experience."""

from pathlib import Path
from typing import Annotated, Any, get_args

import numpy as np
from matplotlib.ticker import LogLocator
from pydantic import Field

from symtorch.experiment.config.graph_task import GraphConfig
from symtorch.experiment.reports.output import figure, print_table, progress_bar, write_csv
from symtorch.experiment.runs.board import Board
from symtorch.experiment.runs.folder import RunFolder
from symtorch.experiment.studies.statistics import speed_up
from symtorch.graph import LearnedSR, sample_walk, successor_representation
from symtorch.graph.successor.learned import Sharing
from symtorch.settings import Discount, Settings, Share

SHARINGS: tuple[Sharing, ...] = get_args(Sharing)


class Decays(Settings):
    """Each method's `lr_decay`, tuned for the default graphs, discount and error."""

    none: Share = 0.5
    motifs: Share = 0.5
    branches: Share = 0.55


class Config(GraphConfig):
    """An error is the Frobenius distance from the analytic SR, over that SR's norm."""

    gamma: Discount = 0.9
    steps: Annotated[int, Field(ge=1, le=10_000_000)] = 40_000
    error: Annotated[float, Field(gt=0)] = 0.1
    lr_decay: Decays = Field(default_factory=Decays)

    @property
    def checks(self) -> np.ndarray:
        """The steps at which the error is measured: 5% apart over the last two decades."""
        return np.unique(np.geomspace(self.steps / 100, self.steps, 95).round().clip(1)).astype(int)


def run(config: Config, folder: RunFolder) -> None:
    errors: dict[str, list[np.ndarray]] = {sharing: [] for sharing in SHARINGS}
    with progress_bar("seeds", len(config.seed_list)) as show:
        for done, seed in enumerate(config.seed_list, 1):
            with Board(folder.seed(seed)) as board:
                for sharing in SHARINGS:
                    errors[sharing].append(curve := error_curve(config, seed, sharing))
                    for step, error in zip(config.checks.tolist(), curve, strict=True):
                        board.log(step, {f"error/{sharing}": error})
            show(done)
    needed = {sharing: steps_needed(config, np.array(each)) for sharing, each in errors.items()}
    rows = [_row(config, sharing, needed) for sharing in SHARINGS]
    write_csv(folder.path / "table.csv", rows)
    _draw(folder.path / "error.png", config, errors)
    print_table(f"Steps to an error of {config.error:g}, and the gain with its 95% interval", rows)
    folder.finish({"table": rows})


def error_curve(config: Config, seed: int, sharing: Sharing) -> np.ndarray:
    """The error at each of `config.checks`. A seed gives every method the same walk."""
    graph, decay = config.graph_for(seed), getattr(config.lr_decay, sharing)
    learned = LearnedSR(graph, gamma=config.gamma, sharing=sharing, lr_decay=decay)
    exact = successor_representation(graph, gamma=config.gamma).to_dense()
    walk, errors = sample_walk(graph, config.steps, seed=seed), []
    for stretch in walk.tensor_split(config.checks[:-1].tolist(), dim=1):
        learned.update(stretch)
        errors.append(float((learned.to_dense() - exact).norm() / exact.norm()))
    return np.array(errors)


def steps_needed(config: Config, errors: np.ndarray) -> np.ndarray:
    """For each row of errors, the first check that is within `config.error`, or infinity."""
    return np.where(errors <= config.error, config.checks, np.inf).min(-1)


def _row(config: Config, sharing: str, needed: dict[str, np.ndarray]) -> dict[str, Any]:
    steps = np.median(needed[sharing])
    gain = speed_up(needed["none"], config.steps, needed[sharing], config.steps)
    compared = sharing != "none" and np.isfinite(steps)
    known = [round(each, 2) if compared and np.isfinite(each) else None for each in gain]
    return {
        "sharing": sharing,
        "seeds_there": int(np.isfinite(needed[sharing]).sum()),
        "median_steps": int(steps) if np.isfinite(steps) else None,
    } | dict(zip(("gain", "low", "high"), known, strict=True))


def _draw(path: Path, config: Config, errors: dict[str, list[np.ndarray]]) -> None:
    with figure(path, 6, 3.8) as drawing:
        panel = drawing.subplots()
        for sharing, curves in errors.items():
            low, middle, high = np.quantile(curves, [0.25, 0.5, 0.75], axis=0)
            panel.loglog(config.checks, middle, label=f"sharing={sharing}")
            panel.fill_between(config.checks, low, high, alpha=0.2)
        panel.axhline(config.error, color="0.6", linestyle=":")
        panel.set(xlabel="steps", ylabel="relative error: median and quartiles")
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")
        panel.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        panel.legend()
