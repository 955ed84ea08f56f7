import pytest
import torch
from torch import nn
from torch.testing import assert_close

from symtorch.nn import EquivariantMLP, GroupAverage, mirror_loss
from tests.composed_cases import COMPOSED
from tests.symmetry_cases import CASES, sample

TURN, TORQUES = CASES["quarter turn"].symmetry, CASES["continuous"].symmetry
BOARDS = sample(TURN.observation_space, 6)


def cnn(outputs):
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(2, 4, 2), nn.ReLU(), nn.Flatten(), nn.Linear(16, outputs))


def test_an_averaged_cnn_follows_a_quarter_turn():
    q = GroupAverage(cnn(4), TURN, "logits")
    assert_close(q(BOARDS.rot90(1, (2, 3))), q(BOARDS).roll(-1, 1))
    assert q(BOARDS).std(1).min() > 1e-3
    q(BOARDS)[:, 0].sum().backward()
    assert all(each.grad.any() for each in q.parameters())


def test_averaged_features_are_the_mean_over_turns_for_any_batch_shape():
    module = cnn(7)
    features = GroupAverage(module, TURN, "value")
    expected = sum(module(BOARDS.rot90(turns, (2, 3))) for turns in range(4)) / 4
    assert_close(features(BOARDS.view(3, 2, 2, 3, 3)), expected.view(3, 2, 7))
    assert_close(features(BOARDS[0]), expected[0])


@pytest.mark.parametrize("name", ["off-centre", "third of a turn", "nested", "multi-binary"])
def test_an_equivariant_network_is_its_own_average_and_has_no_mirror_loss(name):
    symmetry, outputs = CASES[name].symmetry, ("value", "action")
    network, obs = EquivariantMLP(symmetry, outputs), sample(symmetry.observation_space, 5)
    assert_close(GroupAverage(network, symmetry, outputs)(obs), network(obs))
    assert mirror_loss(network, symmetry, obs, outputs) < 1e-10


def test_the_mirror_loss_has_its_worked_value():
    def constant(obs):
        return torch.tensor([1.0, 2.0, 3.0]).expand(len(obs), 3)

    # The image of (1, 2, 3) is (2, 1, -3).
    loss = mirror_loss(constant, TORQUES, torch.randn(4, 5), "action")
    assert loss.item() == pytest.approx((1 + 1 + 36) / 3)


def test_a_callable_gives_the_loss_that_its_declaration_gives():
    losses = [
        mirror_loss(cnn(4), CASES[name].symmetry, BOARDS, "logits")
        for name in ("callable", "quarter turn")
    ]
    assert_close(*losses)
    assert losses[0] > 1e-3


def test_descending_the_loss_makes_a_network_commute_with_rotations():
    torch.manual_seed(0)
    symmetry, generator = CASES["rotation"].symmetry, torch.Generator().manual_seed(0)
    network = nn.Linear(3, 2, bias=False)
    optimiser = torch.optim.SGD(network.parameters(), 0.2)
    for _ in range(60):
        angles = symmetry.draw((64,), generator)
        optimiser.zero_grad()
        mirror_loss(network, symmetry, torch.randn(64, 3), "action", angles).backward()
        optimiser.step()
    (a, b, c), (d, e, f) = network.weight.tolist()
    assert [a, b, c, f] == pytest.approx([e, -d, 0, 0], abs=1e-4)


def test_a_value_scales_with_the_reward():
    symmetry, obs = CASES["scaling"].symmetry, torch.randn(4, 3)
    element = torch.full((4, 1), 0.5)
    assert mirror_loss(lambda x: x.square().sum(1), symmetry, obs, "value", element) < 1e-10
    assert mirror_loss(lambda x: x.abs().sum(1), symmetry, obs, "value", element) > 0.1


def test_the_loss_draws_its_own_elements_from_a_group_that_is_never_listed():
    symmetry, obs = COMPOSED["swarm"].load(), torch.randn(8, 4, 4)

    def speeds_and_energy(x):
        return torch.cat([x[..., 2:].flatten(1), x[..., 2:].square().sum((1, 2))[:, None]], 1)

    assert mirror_loss(speeds_and_energy, symmetry, obs, ("action", "value")) < 1e-10
    assert mirror_loss(lambda x: x[..., :2].flatten(1), symmetry, obs, "action") > 0.1


def test_the_loss_refuses_what_it_cannot_tie():
    with pytest.raises(ValueError, match="dynamics alone"):
        mirror_loss(cnn(4), TURN.dynamics_only(print, print), BOARDS, "value")
