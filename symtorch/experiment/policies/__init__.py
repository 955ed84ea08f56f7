"""Trained policies: saving, loading, playing and exporting them."""
