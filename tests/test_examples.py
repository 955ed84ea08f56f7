"""Each program in examples/ runs to its end, on fewer steps."""

import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
# The steps for each, and something that it must print.
EXPECTED = {
    "own_loop.py": (400, "Mean return of the last 10 episodes"),
    "board_game.py": (220, "method=equivariant: wins"),
    "robot.py": (220, "{'left': ('right', 1), 'right': ('left', 1)}"),
    "navigation.py": (0, "From (2, 2) to (2, 12) in 18 steps"),
}


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.name)
def test_an_example_runs(path, monkeypatch, capsys):
    steps, printed = EXPECTED[path.name]
    monkeypatch.setattr(sys, "argv", [str(path), str(steps)])
    runpy.run_path(str(path))
    output = capsys.readouterr().out
    assert printed in output and "fails" not in output
