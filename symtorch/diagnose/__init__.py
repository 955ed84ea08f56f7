"""Checking a symmetry against an environment, and discovering one from transitions."""

from symtorch.diagnose.data.play import EnvironmentCrash
from symtorch.diagnose.discovery import Discovered, DiscoveredSymmetry, discover
from symtorch.diagnose.monitor import Monitor
from symtorch.diagnose.report import Example, Finding, Report
from symtorch.diagnose.verification import verify

__all__ = [
    "Discovered",
    "DiscoveredSymmetry",
    "EnvironmentCrash",
    "Example",
    "Finding",
    "Monitor",
    "Report",
    "discover",
    "verify",
]
