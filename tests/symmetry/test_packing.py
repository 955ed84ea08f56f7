import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, flatten

from symtorch.symmetry.packing import Packing
from symtorch.symmetry.spaces import stack

BOARD = MultiDiscrete([[2, 3], [4, 2]], start=[[0, -1], [5, 0]])


def test_values_are_laid_out_as_gymnasium_lays_them_out():
    space = Dict(board=BOARD, turn=Discrete(3, start=-1), clock=Box(0, 1, (2, 2)), seed=0)
    values = [space.sample() for _ in range(20)]
    flat = Packing(space).pack(stack(space, values), torch.float64)
    np.testing.assert_array_equal(flat, [flatten(space, each) for each in values])


def test_a_value_never_lands_in_another_components_slot():
    with pytest.raises(ValueError, match="outside MultiDiscrete"):
        Packing(BOARD).pack(torch.tensor([[2, 0], [5, 0]]), torch.float32)
