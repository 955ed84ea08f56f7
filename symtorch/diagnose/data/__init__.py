"""Transitions as the checks see them: played or recorded, as rows of numbers."""
