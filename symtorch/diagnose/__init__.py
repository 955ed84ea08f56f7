"""Checking a symmetry against an environment, and discovering one from transitions."""

from symtorch.diagnose.discovery import DiscoveredSymmetry, discover
from symtorch.diagnose.monitor import Monitor
from symtorch.diagnose.report import Example, Finding, Report
from symtorch.diagnose.verification import verify

__all__ = ["DiscoveredSymmetry", "Example", "Finding", "Monitor", "Report", "discover", "verify"]
