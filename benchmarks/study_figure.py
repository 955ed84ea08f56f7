"""The study's figure, drawn from its table."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.study_tasks import Task
from symtorch.experiment.reports.output import figure

Row = Mapping[str, Any]

LEFT_EDGE = 0.2
COLOURS = {True: "tab:blue", False: "tab:orange"}  # by whether anything was tuned on the task
GREY = "0.35"
LEGEND = {
    "tuned on, with a 95% interval": {"marker": "o", "color": COLOURS[True]},
    "nothing tuned on it": {"marker": "o", "color": COLOURS[False]},
    "at least: unsolved without": {"marker": ">", "color": GREY, "ls": ""},
    "other methods": {"marker": "|", "color": GREY, "ls": ""},
}
BANDS = {
    2: "Up to 2 elements",
    8: "3 to 8 elements",
    1000: "9 to 1,000 elements",
    math.inf: "More, or infinitely many",
}


def draw(path: Path, table: Sequence[Row], tasks: Mapping[str, Task]) -> None:
    """One line for each task, under a heading for the size of its group."""
    lines: dict[str, str] = {}
    for row in (row for row in table if row["default"]):
        heading = next(words for most, words in BANDS.items() if row["order"] <= most)
        task = tasks[row["task"]]
        lines |= {heading: heading, row["task"]: f"{task.title}: {task.group}"}
    shown = [row for row in table if row["task"] in lines and row["gain"] is not None]
    right = 2.5 * max([1, *(row["gain"] for row in shown)])
    with figure(path, 9.5, 1.2 + 0.25 * len(lines)) as drawing:
        panel = drawing.subplots()
        for row in shown:
            _draw_gain(panel, row, [*lines].index(row["task"]))
        _label_axes(panel, [*lines.values()], right)
        keys = [panel.plot([], [], **style)[0] for style in LEGEND.values()]
        drawing.legend(keys, LEGEND, loc="outside upper center", ncols=4, fontsize="small")


def _draw_gain(panel: Any, row: Row, line: int) -> None:
    gain = row["gain"]
    ends = (gain, gain) if row["low"] is None else (row["low"], row["high"])
    value, low, high = (max(each, LEFT_EDGE) for each in (gain, *ends))
    if not row["default"]:
        panel.plot(value, line, "|", color=GREY, clip_on=False, zorder=4)
        return
    colour, at_least = COLOURS[row["tuned"]], row["baseline_steps_to_solve"] == math.inf
    panel.hlines(line, low, value if math.isinf(high) else high, colour, lw=3, alpha=0.4)
    if math.isinf(high):
        panel.hlines(line, value, 2 * value, colour, ls=":", alpha=0.6)
    panel.plot(value, line, ">" if at_least else "o", color=colour, clip_on=False, zorder=3)
    label = f"{'≥ ' * at_least}{gain:.{int(gain < 10)}f}x"
    panel.annotate(label, (1.01, line), xycoords=("axes fraction", "data"), va="center")


def _label_axes(panel: Any, labels: list[str], right: float) -> None:
    panel.axvline(1, color="0.2", lw=1)
    panel.set(xscale="log", xlim=(LEFT_EDGE, right), ylim=(len(labels) - 0.5, -0.5))
    panel.set_xlabel("gain: the steps needed without symmetry, over the steps with it")
    ticks = [each for each in (0.5, 1, 2, 5, 10, 30, 100, 300, 1000) if each < right]
    panel.set_xticks(ticks, [f"{each:g}x" for each in ticks])
    panel.set_yticks(range(len(labels)), labels)
    panel.minorticks_off()
    panel.tick_params("y", length=0)
    panel.grid(axis="x", color="0.92")
    for line, label in enumerate(panel.get_yticklabels()):
        if label.get_text() in BANDS.values():
            label.set_fontweight("bold")
            panel.axhspan(line - 0.4, line + 0.4, color="0.94", lw=0)
