"""Gymnasium's toy text tasks, none of which is symmetric as it ships."""

from symtorch.symmetry.catalogue.entry import Entry

_HOME = "gymnasium.envs.toy_text"
ENTRIES: dict[str, Entry] = {
    f"{_HOME}.cliffwalking.CliffWalkingEnv": "a mirror would exchange the start and the goal",
    f"{_HOME}.taxi.TaxiEnv": "no flip or turn keeps its walls and stands in place",
    f"{_HOME}.frozen_lake.FrozenLakeEnv": "no flip or turn keeps the holes of the default maps in "
    "place. For a symmetric map of your own, declare the map and run `symtorch verify`",
}
