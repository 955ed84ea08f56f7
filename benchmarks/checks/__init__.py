"""Measure how often symtorch is right, and what its adapters gain."""
