import math

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete

from symtorch import CallableSymmetry, ParameterisedSymmetry, Spaces, load_symmetry

PLANE = Spaces(Box(-np.inf, np.inf, (4,)), Box(-np.inf, np.inf, (2,)))


def point_mass(obs, action):
    return torch.cat([obs[..., :2] + obs[..., 2:], 0.9 * obs[..., 2:] + action], -1)


def reward(obs, action):
    return -(obs[..., 2:].square().sum(-1) + action.square().sum(-1))


@pytest.mark.parametrize(
    "declared",
    [
        {"rotation": {"obs": [[0, 1], [2, 3]], "action": [[0, 1]]}},
        {"translation": {"obs": [0], "action": [], "limit": 3}},
        {"scaling": {"obs": "all", "action": "all", "limit": 2, "eta_power": 2}},
    ],
)
def test_a_family_commutes_with_a_point_mass_and_scales_its_reward(declared):
    symmetry, generator = load_symmetry(declared, PLANE), torch.Generator().manual_seed(0)
    obs, action = torch.randn(5, 3, 6, generator=generator).split(4, -1)
    element = symmetry.draw((5,), generator)
    mapped = symmetry.map_obs(element, obs), symmetry.map_action(element, action, obs)
    assert not torch.allclose(mapped[0], obs)
    torch.testing.assert_close(
        point_mass(*mapped), symmetry.map_obs(element, point_mass(obs, action))
    )
    torch.testing.assert_close(reward(*mapped), symmetry.map_reward(element, reward(obs, action)))


def test_a_rotation_turns_anticlockwise():
    symmetry = load_symmetry({"rotation": {"obs": [0, 1], "action": []}}, PLANE)
    turned = symmetry.map_obs(torch.tensor([math.pi / 2]), torch.tensor([1.0, 0, 5, 6]))
    torch.testing.assert_close(turned, torch.tensor([0.0, 1, 5, 6]))


def test_a_translation_of_a_bounded_entry_is_refused_unless_waived():
    declared = {"translation": {"obs": [0], "action": [], "limit": 1}}
    spaces = Spaces(Box(-5, 5, (2,)), Discrete(2))
    with pytest.raises(ValueError, match="leaves the space"):
        load_symmetry(declared, spaces)
    assert load_symmetry(declared | {"check_bounds": False}, spaces).order is None


def test_the_action_map_sees_the_state_at_each_power():
    symmetry = CallableSymmetry(
        Spaces(Discrete(3), Discrete(3)), lambda s: (s + 1) % 3, lambda s, a: (a + s) % 3, order=3
    )
    elements, obs = torch.arange(3), torch.ones(3, dtype=torch.long)
    assert symmetry.map_obs(elements, obs).tolist() == [1, 2, 0]
    assert symmetry.map_action(elements, 0 * obs, obs).tolist() == [0, 1, 0]
    mask = torch.tensor([[True, False, False]] * 3)
    assert symmetry.map_action_indexed(elements, mask, obs).long().argmax(1).tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"order": 3}, "not the identity"),
        ({"order": 2, "eta": 2}, "must be 1"),
        ({"eta": -1}, "positive"),
    ],
)
def test_a_callable_with_a_false_claim_is_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        CallableSymmetry(PLANE, torch.neg, lambda _, action: -action, **arguments)


def test_a_family_needs_a_positive_eta():
    with pytest.raises(ValueError, match="positive"):
        ParameterisedSymmetry(
            PLANE, -1, 1, torch.mul, lambda c, _, u: c * u, eta=lambda c: c[..., 0]
        )
