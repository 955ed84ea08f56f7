import numpy as np
import pytest
import torch
import yaml
from gymnasium.spaces import Box, Discrete

from symtorch import Spaces, SymmetryError, load_symmetry

# Whose turn it is, 64 cells, and the count of passes. Action 64 passes.
OTHELLO = Spaces(Box(-1, 1, (66,), np.int8), Discrete(65))
DECLARED = yaml.safe_load("""
generators:
  - obs: {grid: [8, 8], start: 1, rot90: [0, 1]}
    action: {grid: [8, 8], rot90: [0, 1]}
  - obs: {grid: [8, 8], start: 1, flip: [1]}
    action: {grid: [8, 8], flip: [1]}
""")


def test_a_move_and_its_mask_land_on_the_cell_where_its_stone_does():
    symmetry = load_symmetry(DECLARED, OTHELLO)
    moves = torch.arange(65)
    legal = torch.eye(65, dtype=torch.int8)
    obs = torch.cat([-torch.ones(65, 1, dtype=torch.int8), legal], 1)
    assert symmetry.order == 8
    for element in range(8):
        mapped = symmetry.map_obs(element, obs)
        assert mapped[:, 1:].argmax(1).tolist() == symmetry.map_action(element, moves).tolist()
        assert mapped[:, 1:].equal(symmetry.map_action_indexed(element, legal))
        assert mapped[64].equal(obs[64])
    board = torch.arange(66)
    assert symmetry.map_obs(1, board)[1:65].view(8, 8).equal(board[1:65].view(8, 8).rot90())


def test_planes_of_a_board_turn_together_and_a_start_counts_values():
    generator = {
        "obs": {"grid": [2, 2, 3], "flip": [-1]},
        "action": {"grid": [2, 3], "start": 0, "flip": [-1]},
    }
    spaces = Spaces(Box(0, 12, (4, 13)), Discrete(7, start=-1))
    symmetry = load_symmetry({"generators": [generator]}, spaces)
    mapped = symmetry.map_obs(1, torch.arange(13).expand(4, 13))
    assert mapped.tolist() == [[2, 1, 0, 5, 4, 3, 8, 7, 6, 11, 10, 9, 12]] * 4
    assert symmetry.map_action(1, torch.arange(-1, 6)).tolist() == [-1, 2, 1, 0, 5, 4, 3]


@pytest.mark.parametrize(
    ("obs", "action", "cause"),
    [
        ({}, {"rot90": [0, 1]}, "needs `grid`"),
        ({"start": 1, "flip": 0}, {}, "needs `grid`"),
        ({"grid": [8, 8], "start": 3, "flip": 0}, {}, "does not fit the 63 entries"),
        ({"grid": [4, 16], "rot90": [0, 1]}, {}, "needs a square"),
        ({"grid": "8x8", "flip": 0}, {}, "takes a shape"),
    ],
)
def test_a_grid_that_does_not_fit_is_refused(obs, action, cause):
    with pytest.raises(SymmetryError, match=cause):
        load_symmetry({"generators": [{"obs": obs, "action": action}]}, OTHELLO)
