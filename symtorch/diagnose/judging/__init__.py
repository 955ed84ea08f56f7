"""From comparisons to a verdict: which elements to try, and what counts as a violation."""
