"""The check that runs during training."""

from typing import Any

from symtorch.diagnose.data.sample import Sample
from symtorch.diagnose.data.transitions import MIN_ROWS, read_transitions, row_limit
from symtorch.diagnose.judging.evidence import Effort, Evidence
from symtorch.diagnose.report import Finding, Report
from symtorch.symmetry import Spaces, Symmetry

EFFORT = Effort(rows=4096, anchors=512, features=64, events=160)
MAX_ROWS = 32_768
# A run of a billion steps that checks at each doubling makes 20 checks, and so risks 0.2%.
FALSE_FAILS = 1e-4


class Monitor:
    """Tests a symmetry, again and again, on the transitions that a learner collects anyway.

    It is a lighter `verify`: a check takes milliseconds, and gives `fails` for a true symmetry at
    most once in 10,000. It keeps no state and draws on no global generator.

    It reads few rows, so it can miss a fault that touches few steps, and needs about a hundred of a
    rare reward to refute a map. `inconclusive` is usual until a reward has been seen, and once a
    policy keeps to one side.
    """

    def __init__(self, symmetry: Symmetry) -> None:
        self.symmetry = symmetry

    def check(self, transitions: Any) -> Report:
        """Judge the last 4,096 transitions, and the rewards, ends and switches of up to 32,768.

        Args:
            transitions: `obs`, `action`, `reward`, `next_obs` and `terminated`, each `(rows, ...)`,
                in time order, from any policy; `action_mask` and `next_action_mask` too, if the
                task has masks. Fewer than 64 rows are inconclusive, as are any that never paid.
        """
        if (rows := len(transitions["reward"])) < MIN_ROWS:
            unknown = Finding.unknown("obs", "there are too few transitions")
            return Report(
                unknown, unknown, unknown, "no test", self.symmetry.tolerance or 0, 0, 0, (), rows
            )
        spaces = Spaces.of(self.symmetry)
        limit = max(256, min(MAX_ROWS, row_limit(spaces) // 64))
        real = Sample(spaces, read_transitions(transitions, spaces, limit))
        return Evidence.in_transitions(real, EFFORT).weigh(self.symmetry, FALSE_FAILS)
