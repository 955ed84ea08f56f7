"""Stepping environments, to train and to evaluate."""
