"""The searches that chose the shipped settings."""
