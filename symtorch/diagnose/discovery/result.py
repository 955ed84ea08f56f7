"""What `discover` returns: an ordinary group, which also tells how it was found."""

import textwrap
from typing import Any

import yaml

from symtorch.diagnose.report import Report
from symtorch.symmetry import FiniteSymmetry, Spaces, Symmetry, load_symmetry
from symtorch.symmetry.composed.group import ComposedSymmetry

WIDTH = 96


class Discovered(Symmetry):
    """A group that `discover` found.

    Attributes:
        declaration: The group as the contents of a symmetry file.
        reports: The checks that its parts passed.
        undecided: How many other candidates the data could neither confirm nor refute.
        caveats: Sentences that say where the search stopped short, so that there may be more.
        steps: The environment steps that the search took.
    """

    declaration: dict[str, Any]
    reports: list[Report]
    undecided: int
    caveats: list[str]
    steps: int

    @staticmethod
    def declared(spaces: Spaces, declaration: dict[str, Any], **findings: Any) -> Discovered:
        loaded = load_symmetry(declaration, spaces)
        kinds = DiscoveredSymmetry, DiscoveredComposition
        found = object.__new__(next(each for each in kinds if issubclass(each, type(loaded))))
        vars(found).update(vars(loaded), declaration=declaration, **findings)
        return found

    def to_yaml(self) -> str:
        """The text of a symmetry file for this group, under a comment with the caveats."""
        notes = [
            f"{self.size_in_words.capitalize()}, discovered from {self.steps:,} steps.",
            *self.caveats,
        ]
        comment = "".join(f"# {line}\n" for note in notes for line in textwrap.wrap(note, WIDTH))
        return comment + yaml.dump(self.declaration, Dumper=_Dumper, sort_keys=False, width=WIDTH)


class DiscoveredSymmetry(Discovered, FiniteSymmetry):
    """A discovered group of generators alone."""


class DiscoveredComposition(Discovered, ComposedSymmetry):
    """A discovered group with a permutation, a rotation or a shift."""


class _Dumper(yaml.SafeDumper):
    """Writes lists of indices and short maps on one line, as a person would, and no aliases."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_data(self, data: Any) -> yaml.Node:
        node, text = super().represent_data(data), str(data)
        if isinstance(node, yaml.CollectionNode) and data:
            short = len(text) < WIDTH and "'obs':" not in text and "'generators':" not in text
            node.flow_style = short or "{" not in text
        return node
