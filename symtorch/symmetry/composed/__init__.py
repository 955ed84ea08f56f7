"""Groups that are never listed: permutations, rotations, shifts and scalings, with a finite part.

Every part acts on *entries*: positions in the flat encoding of an observation followed by that of
an action, in which discrete values are one-hot.
"""
