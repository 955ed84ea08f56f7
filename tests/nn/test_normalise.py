import pytest
import torch
from torch.testing import assert_close
from torch.utils._pytree import tree_map

from symtorch.nn import SymmetricNorm
from tests.symmetry_cases import CASES, GENERATED, sample

MIRROR = CASES["vector"].symmetry


def lopsided(*shape):
    scales = torch.arange(1.0, shape[-1] + 1)
    return scales * (torch.randn(shape, generator=torch.Generator().manual_seed(0)) + 3)


def test_the_statistics_are_those_of_the_data_with_its_images():
    norm, obs = SymmetricNorm(MIRROR), lopsided(300, 5)
    for part in obs.split([1, 0, 99, 200]):
        norm.update(part)
    both = torch.cat([obs, obs[:, [0, 2, 1, 3, 4]] * torch.tensor([-1, 1, 1, -1, 1])])
    assert_close(norm(obs), (obs - both.mean(0)) / both.std(0, correction=0))


@pytest.mark.parametrize("name", GENERATED)
def test_normalising_commutes_with_the_group_before_and_after_an_update(name):
    symmetry = GENERATED[name].symmetry
    norm, obs = SymmetricNorm(symmetry), sample(symmetry.observation_space, 6)
    obs = tree_map(lambda x: x * lopsided(*x.shape) if x.is_floating_point() else x, obs)
    for _ in range(2):
        assert_close(norm(symmetry.map_obs(1, obs)), norm.output_symmetry().map_obs(1, norm(obs)))
        norm.update(obs)


def test_a_family_of_rotations_gives_its_plane_nearly_one_scale():
    norm = SymmetricNorm(CASES["rotation"].symmetry)
    norm.update(lopsided(500, 3))
    scale, shift = norm.moments["0"].scale, norm.moments["0"].shift
    assert scale[0].item() == pytest.approx(scale[1].item(), rel=0.05)
    assert shift[:2].abs().max() < 0.05


def test_a_constant_entry_is_divided_by_the_least_std():
    norm = SymmetricNorm(MIRROR, min_std=0.5)
    norm.update(torch.zeros(0, 5))
    assert_close(norm(torch.ones(5)), torch.ones(5))
    norm.update(torch.zeros(4, 5))
    assert_close(norm(torch.ones(5)), torch.full((5,), 2.0))


def test_a_state_dict_carries_the_statistics_on():
    ours, theirs, obs = SymmetricNorm(MIRROR), SymmetricNorm(MIRROR), lopsided(20, 5)
    ours.update(obs[:10])
    theirs.load_state_dict(ours.state_dict())
    for norm in ours, theirs:
        norm.update(obs[10:])
    assert_close(ours(obs), theirs(obs))
