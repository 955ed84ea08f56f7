"""Messages, progress bars, tables and figures."""

import csv
import io
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table

from symtorch.experiment.runs.folder import atomic_write
from symtorch.experiment.studies.statistics import readable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SECONDS_BETWEEN_LINES = 30

# Markup is off, because messages and cells hold users' text.
console = Console(markup=False, highlight=False, emoji=False)
if not console.is_terminal:
    console.width = 200


def say(message: str) -> None:
    console.print(message, soft_wrap=True)


@contextmanager
def quietly() -> Iterator[None]:
    """Hold back messages, tables and progress bars."""
    before, console.quiet = console.quiet, True
    try:
        yield
    finally:
        console.quiet = before


@contextmanager
def progress_bar(label: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes how much is done: a bar on a terminal, and lines in a log."""
    if console.quiet or not console.is_terminal:
        yield _progress_lines(label, total)
        return
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, refresh_per_second=4) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done: bar.update(task, completed=done)


def _progress_lines(label: str, total: float | None) -> Callable[[float], None]:
    """They go to stderr, since `discover`'s stdout is a symmetry file."""
    shown_at = time.monotonic()

    def show(done: float) -> None:
        nonlocal shown_at
        if not console.quiet and time.monotonic() - shown_at >= SECONDS_BETWEEN_LINES:
            shown_at = time.monotonic()
            print(f"{label}: {done:,.0f}" + (f" of {total:,.0f}" if total else ""), file=sys.stderr)

    return show


def print_table(title: str, rows: Sequence[Mapping[str, Any]]) -> None:
    """Print rows that share their keys, with floats to four digits."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for name in rows[0]:
        table.add_column(name.replace("_", " "), overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row.values()))
    console.print(f"\n{title}", style="bold", soft_wrap=True)
    console.print(table, "")


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return readable(value)
    return "-" if value is None else str(value)


def write_csv(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """Write rows that share their keys. Text that a spreadsheet would run gets a leading quote."""
    text = io.StringIO()
    writer = csv.writer(text)
    for count, row in enumerate(rows):
        if not count:
            writer.writerow(map(_inert, row))
        writer.writerow(map(_inert, row.values()))
    with atomic_write(path) as file:
        file.write(text.getvalue().encode())


def _inert(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


@contextmanager
def figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    """Yield a figure of this size in inches, in the project's style, and then save it as PNG."""
    import matplotlib
    from matplotlib.figure import Figure

    style: Any = {"axes.spines.top": False, "axes.spines.right": False, "text.parse_math": False}
    with matplotlib.rc_context(style | {"legend.frameon": False}):
        drawing = Figure(figsize=(width, height), layout="constrained")
        yield drawing
        with atomic_write(path) as file:
            drawing.savefig(file, format="png", dpi=130)
