import pytest
import torch
from torch.testing import assert_close
from torch.utils._pytree import tree_map

from symtorch import FiniteSymmetry, Spaces
from symtorch.nn import SymmetricNorm
from tests.composed_cases import COMPOSED, SETS, reals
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


@pytest.mark.parametrize("name", [*SETS, "arms", "spacecraft", "car", "swarm"])
def test_normalising_commutes_with_permutations_and_rotations(name):
    symmetry = COMPOSED[name].load()
    norm, obs = SymmetricNorm(symmetry), sample(symmetry.observation_space, 6)
    norm.update(tree_map(lambda x: x * lopsided(*x.shape) if x.is_floating_point() else x, obs))
    for part_name, part in symmetry.parts().items():
        if not part_name.startswith("translation"):
            element = part.draw((6,), torch.Generator().manual_seed(0))
            assert_close(norm(part.map_obs(element, obs)), part.map_obs(element, norm(obs)))


def test_rows_share_the_statistics_of_all_of_them():
    norm, obs = SymmetricNorm(SETS["servers"].load()), lopsided(50, 8).view(50, 4, 2)
    norm.update(obs)
    expected = (obs - obs.mean((0, 1))) / obs.std((0, 1), correction=0)
    assert_close(norm(obs), expected)
    assert_close(norm(obs[:, :3]), expected[:, :3])


def test_offsets_small_scales_and_constants_all_come_out_right():
    norm = SymmetricNorm(FiniteSymmetry(Spaces(reals(4), reals(1))))
    noise = lopsided(1000, 1).double()
    obs = torch.cat([noise / 100 + 1e7, noise * 1e-4, 0 * noise + 1e7 + 0.1, noise * 1e-17], 1)
    for part in obs.split(7):
        norm.update(part)
    standard = (noise - noise.mean()) / noise.std(correction=0)
    assert_close(norm(obs), standard * torch.tensor([1, 1, 0, 0]), atol=1e-5, rtol=0)
    assert norm(obs + 0.5)[0, 2:].tolist() == pytest.approx([0.5, 0.5])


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


@pytest.mark.parametrize("shape", [(4, 10), (4, 1)])
def test_another_shape_is_refused_and_is_not_counted(shape):
    norm = SymmetricNorm(MIRROR)
    for call in (norm.update, norm):
        with pytest.raises(ValueError, match=r"ends in \(5,\)"):
            call(lopsided(*shape))
    assert_close(norm.state_dict(), SymmetricNorm(MIRROR).state_dict())
