"""One module for each environment or family.

A module defines `ENTRIES`, which maps a class, by its module and name, to an `Entry`. It imports no
simulator: an entry reads what it needs from the environment that it is given.
"""
