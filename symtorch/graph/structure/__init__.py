"""Orbits and motifs of a graph."""
