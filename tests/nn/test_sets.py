import copy

import pytest
import torch
from gymnasium.spaces import Box, Discrete
from torch import nn
from torch.testing import assert_close
from torch.utils._pytree import tree_map

from symtorch import Quotient, Spaces, SymmetryError, load_symmetry
from symtorch.nn import SetNetwork, SymmetricNorm
from symtorch.nn.features import Pool, action_links
from tests.composed_cases import COMPOSED, RESIZABLE, SETS, reals, sample
from tests.symmetry_cases import CASES

SERVERS = SETS["servers"].load()
SWARM = Quotient(COMPOSED["swarm"].load(), keep=("generators", "permutation")).remaining


def build(symmetry, *arguments, **options):
    torch.manual_seed(0)
    return SetNetwork(symmetry, *arguments, **options).double()


def with_images(symmetry, rows=16):
    obs = sample(symmetry.observation_space, rows)
    element = symmetry.draw((rows,), torch.Generator().manual_seed(0))
    return obs, element, symmetry.map_obs(element, obs)


def assert_equivariant(network, symmetry):
    obs, element, images = with_images(symmetry)
    logits, value = network(obs).mT.tensor_split([-1], -1)
    expected = torch.cat([symmetry.map_action_indexed(element, logits), value], -1)
    assert_close(network(images).mT, expected)
    assert logits.std(-1).min() > 1e-6 and value.std(0).min() > 1e-6


@pytest.mark.parametrize("pooling", ["mean", "max", "softmax", "attention"])
@pytest.mark.parametrize("name", SETS)
def test_logits_move_with_the_actions_and_a_value_stays(name, pooling):
    symmetry = SETS[name].load()
    network = build(symmetry, ("logits", "value"), channels=3, pooling=pooling, layer_norm=True)
    assert_equivariant(network, symmetry)


def test_an_actor_and_a_critic_of_a_team():
    actor, critic = build(SWARM, ("action", "std")), build(SWARM, "value", inputs=("obs", "action"))
    obs, element, images = with_images(SWARM)
    (mean, std), (mean_there, std_there) = (
        actor(x).unflatten(1, (2, 4, 2)).unbind(1) for x in (obs, images)
    )
    assert_close(mean_there, SWARM.map_action(element, mean))
    assert_close(std_there.flatten(1), SWARM.map_action_indexed(element, std.flatten(1)))
    assert_close(critic(images, mean_there), critic(obs, mean))
    assert not torch.allclose(critic(obs, mean.flip(1)), critic(obs, mean))
    assert Pool(action_links(SWARM))(torch.arange(8.0)).tolist() == [3, 4] * 4


def test_any_batch_shape_gives_the_same_rows():
    network, obs = build(SERVERS, "logits"), sample(SERVERS.observation_space, 2, 3)
    assert network(obs).shape == (2, 3, 4) and network(obs[:0]).shape == (0, 3, 4)
    assert_close(network(obs[1, 2]), network(obs)[1, 2])


@pytest.mark.parametrize("name", [name for name in RESIZABLE if name in SETS])
def test_it_acts_on_another_number_of_rows_with_the_same_weights(name):
    symmetry = SETS[name].load()
    larger = symmetry.resized(Spaces(*SETS[name].spaces(9)))
    norm, network = SymmetricNorm(symmetry), build(symmetry, ("logits", "value"), channels=2)
    norm.update(tree_map(lambda x: x + 2 if x.is_floating_point() else x, with_images(symmetry)[0]))
    assert_equivariant(nn.Sequential(norm, network), larger)
    native, obs = build(larger, ("logits", "value"), channels=2), with_images(larger)[0]
    native.load_state_dict(network.state_dict())
    assert_close(copy.deepcopy(network)(obs), native(obs))


def test_what_it_learns_on_four_rows_holds_on_forty():
    torch.manual_seed(0)
    network = SetNetwork(SERVERS, "logits", (32, 32))
    optimiser = torch.optim.Adam(network.parameters(), 1e-2)

    def loss(rows):
        obs = torch.randn(64, rows, 2) + torch.randn(64, 1, 2)
        above_the_mean = obs[..., 0] - obs[..., 0].mean(1, keepdim=True)
        return nn.functional.mse_loss(network(obs), above_the_mean.abs())

    for _ in range(150):
        optimiser.zero_grad()
        loss(4).backward()
        optimiser.step()
    assert loss(40) < 0.01  # of a variance of 0.36


def test_it_exports_for_any_batch_size():
    symmetry = SETS["traffic"].load()
    network = nn.Sequential(SymmetricNorm(symmetry), build(symmetry, "logits", channels=5))
    example, other = (sample(symmetry.observation_space, rows) for rows in (5, 9))
    exported = torch.export.export(network, (example,), dynamic_shapes=[{0: torch.export.Dim("n")}])
    assert_close(exported.module()(other), network(other))


@pytest.mark.parametrize(
    ("symmetry", "options", "cause"),
    [
        (CASES["vector"].symmetry, {}, "needs a `permutation`"),
        (COMPOSED["swarm"].load(), {}, "Quotient"),
        (SERVERS.dynamics_only(print, print), {}, "dynamics alone"),
        (SERVERS, {"pooling": "maximum"}, "did you mean 'max'"),
        (SERVERS, {"hidden": ()}, "hidden layers"),
        (SWARM, {}, "no logits"),
    ],
)
def test_what_it_cannot_tie_is_refused(symmetry, options, cause):
    with pytest.raises(SymmetryError, match=cause):
        SetNetwork(symmetry, "logits", **options)


def test_rows_of_another_width_are_refused():
    with pytest.raises(SymmetryError, match="by more than its number of rows"):
        SetNetwork(SERVERS, "logits")(torch.zeros(8, 4, 3))


def test_a_mirror_about_the_middle_of_the_bounds_survives_normalising():
    declared = {
        "permutation": {"obs": {"axis": 0}, "action": "all"},
        "generators": [{"obs": {"reflect": [0]}, "action": {}}],
    }
    symmetry = load_symmetry(declared, Spaces(Box(0, 5, (3, 2), float), Discrete(3)))
    norm = SymmetricNorm(symmetry)
    norm.update(sample(reals(3, 2), 10))
    network = build(norm.output_symmetry(), ("logits", "value"), channels=1)
    assert_equivariant(nn.Sequential(norm, network), symmetry)
