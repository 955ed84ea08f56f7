"""Putting a simulator into the state that shows a given observation.

Only the state is touched. Every step goes through all the wrappers, and how the state shows in the
wrapped observation is learnt from data and then tested, so nothing is assumed about them.
"""
