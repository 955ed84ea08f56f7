"""The check that runs during training."""

from typing import Any

from symtorch.diagnose.evidence import statistical_comparer, weigh
from symtorch.diagnose.report import Report
from symtorch.diagnose.sample import Sample
from symtorch.diagnose.transitions import read_transitions, row_limit
from symtorch.symmetry import Spaces, Symmetry

MAX_ROWS = 4096
ANCHORS = 1024
FEATURES = 64
# A run of a billion steps that checks at each doubling makes 20 checks, and so risks 0.2%.
FALSE_FAILS = 1e-4


class Monitor:
    """Tests a symmetry, again and again, on the transitions that a learner collects anyway.

    It is a lighter `verify`: a check takes milliseconds, and gives `fails` for a true symmetry at
    most once in 10,000. It keeps no state and draws on no global generator.
    """

    def __init__(self, symmetry: Symmetry) -> None:
        self.symmetry = symmetry

    def check(self, transitions: Any) -> Report:
        """Judge the latest few thousand of these transitions.

        Args:
            transitions: `obs`, `action`, `reward`, `next_obs` and `terminated`, each `(rows, ...)`,
                in time order, from any policy. There must be at least 64 rows.
        """
        spaces = Spaces.of(self.symmetry)
        limit = min(MAX_ROWS, max(256, row_limit(spaces) // 32))
        real = Sample(spaces, read_transitions(transitions, spaces, limit))
        comparer = statistical_comparer(real, FEATURES, stride=max(1, len(real) // ANCHORS))
        return weigh(comparer, self.symmetry, FALSE_FAILS)
