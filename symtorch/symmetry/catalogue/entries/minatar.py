"""MinAtar, in which one class serves every game. An observation is `(rows, columns, channels)`."""

from typing import Any

import numpy as np

from symtorch.symmetry.catalogue.entry import Entry, NoKnownSymmetry, group
from symtorch.symmetry.finite import FiniteSymmetry

LEFT, RIGHT = 1, 3
SPACE_INVADERS_TOLERANCE = 0.01


def minatar(env: Any) -> FiniteSymmetry:
    game, channels = env.game.env_name, env.game.env.channels
    sideways = [env.action_set.index(move) for move in (LEFT, RIGHT) if move in env.action_set]
    steer = {"swap": [sideways]} if sideways else {}
    if game in ("asterix", "breakout"):
        return group(env, ({"flip": 1}, steer))
    if game == "freeway":  # The chicken crosses in column 4, and cars wrap around.
        return group(env, ({"axis": 1, "permute": [(8 - x) % 10 for x in range(10)]}, steer))
    if game == "seaquest":
        cells = np.arange(np.prod(env.observation_space.shape)).reshape(env.observation_space.shape)
        gauges = np.isin(range(len(channels)), [channels["oxygen_guage"], channels["diver_guage"]])
        images = np.where(gauges, cells, cells[:, ::-1])
        return group(env, ({"axis": "flat", "permute": images.ravel().tolist()}, steer))
    if game == "space_invaders":  # Of two aliens that are equally near, the left one fires.
        obs = {"flip": 1, "swap": [[channels["alien_left"], channels["alien_right"]]]}
        return group(env, (obs, steer), tolerance=SPACE_INVADERS_TOLERANCE)
    raise NoKnownSymmetry(f"the MinAtar game {game} is not in the catalogue")


ENTRIES: dict[str, Entry] = {"minatar.gym.BaseEnv": minatar}
