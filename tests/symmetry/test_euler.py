import pickle

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from scipy.spatial.transform import Rotation
from torch.testing import assert_close

from symtorch import Quotient, Spaces, SymmetryError, load_symmetry
from symtorch.symmetry.records import symmetry_from_record, symmetry_record
from tests.composed_cases import reals, sample
from tests.symmetry.test_quotient import Policy

SPACES = Spaces(reals(5), Box(-1, 1, (2,)))
BODY = {"vectors": [[0, 1]], "euler": [[2, 3, 4]]}


def turning(obs, spaces=SPACES):
    return load_symmetry({"rotation": {"obs": obs, "action": [[0, 1]]}}, spaces)


def test_any_attitude_turns_about_z_even_in_gimbal_lock():
    obs, turn = 2 * sample(reals(5), 64).double(), torch.linspace(-3, 3, 64).double()[:, None]
    obs[::4, 3], obs[::8, 2], turn[::16] = np.pi / 2, 0, 0
    found = Rotation.from_euler("XYZ", turning(BODY).map_obs(turn, obs)[:, 2:])
    expected = Rotation.from_euler("z", turn) * Rotation.from_euler("XYZ", obs[:, 2:])
    np.testing.assert_allclose(found.as_matrix(), expected.as_matrix(), atol=1e-9)


@pytest.mark.parametrize("body", ["any", "cube"])
def test_a_quotient_can_be_stored_pickled_and_exported(body):
    symmetry = turning(BODY | {"body": body})
    policy, inputs = Policy(Quotient(symmetry)), tuple(sample(space, 9) for space in SPACES)
    stored = Policy(Quotient(symmetry_from_record(symmetry_record(symmetry))))
    for same in (
        stored,
        pickle.loads(pickle.dumps(policy)),
        torch.export.export(policy, inputs).module(),
    ):
        assert_close(same(*inputs), policy(*inputs))


@pytest.mark.parametrize(
    ("obs", "spaces", "cause"),
    [
        (BODY | {"body": "ball"}, SPACES, "one of any, cube, cylinder"),
        ({"vectors": [[0, 1]], "body": "cube"}, SPACES, "needs `euler`"),
        ({"euler": [[2, 3, 4]]}, Spaces(Box(-1, 1, (5,)), SPACES[1]), "leaves the space"),
        ({"euler": [[2, 3, 4]]}, SPACES, "only Euler angles"),
    ],
)
def test_a_mistake_is_named(obs, spaces, cause):
    with pytest.raises(SymmetryError, match=cause):
        Quotient(turning(obs, spaces))
