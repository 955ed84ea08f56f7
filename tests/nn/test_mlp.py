import copy
import pickle

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Discrete, flatten
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close
from torch.utils._pytree import tree_map

import symtorch
from symtorch.nn import EquivariantLinear, EquivariantMLP
from tests.symmetry_cases import CASES, GENERATED, reals, sample

MIRROR = CASES["vector"].symmetry
SQUARE = symtorch.known_symmetry(gymnasium.make("symtorch/GridGoal-v0"))
# A third of a turn and a mirror: matrices that do not commute.
TRIANGLE = symtorch.load_symmetry(
    {
        "generators": [
            {
                "obs": {"rotate": {"pairs": [[0, 1]], "degrees": 120}},
                "action": {"cycle": [0, 1, 2]},
            },
            {"obs": {"negate": [1]}, "action": {"swap": [1, 2]}},
        ]
    },
    symtorch.Spaces(reals(3), Discrete(3)),
)
GROUPS = {name: case.symmetry for name, case in GENERATED.items()}
GROUPS |= {"square": SQUARE, "triangle": TRIANGLE}


def trained(network, *inputs):
    """After some arbitrary steps, so that symmetry cannot be owed to the first weights."""
    optimiser = torch.optim.Adam(network.parameters(), 0.005)
    for _ in range(3):
        out = network(*inputs)
        optimiser.zero_grad()
        (out * torch.randn_like(out)).sum().backward()
        optimiser.step()
    return network


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("hidden", [(), (20, 17)])
@pytest.mark.parametrize("name", GROUPS)
def test_values_are_invariant_and_actions_equivariant(name, hidden):
    symmetry = GROUPS[name]
    obs = sample(symmetry.observation_space, 8, 2)
    network = trained(EquivariantMLP(symmetry, ("value", "action"), hidden, nn.Tanh), obs)
    out = network(obs).detach()
    assert out[..., 1:].std((0, 1)).max() > 1e-3
    for element, action_map in enumerate(symmetry.action.flat_maps):
        image = network(symmetry.map_obs(element, obs)).detach()
        assert_close(image[..., 0], out[..., 0])
        assert_close(image[..., 1:], torch.tensor(action_map(out[..., 1:].numpy())).float())


@pytest.mark.parametrize("name", GENERATED)
def test_a_critic_gives_one_value_to_a_pair_and_its_image(name):
    symmetry, by_hand = GENERATED[name]
    pair = sample(symmetry.observation_space, 1), sample(symmetry.action_space, 1)
    critic = trained(EquivariantMLP(symmetry, "value", inputs=("obs", "action")), *pair)
    image = by_hand(1, *tree_map(lambda x: x[0].numpy(), pair))
    assert_close(critic(*tree_map(lambda x: torch.tensor(np.array([x])), image)), critic(*pair))


def test_q_values_follow_a_quarter_turn_and_tie_in_a_state_that_is_its_own_image():
    symmetry = CASES["quarter turn"].symmetry
    obs = sample(symmetry.observation_space, 4)
    q = trained(EquivariantMLP(symmetry, "logits"), obs)
    assert_close(q(obs.rot90(1, (2, 3))), q(obs).roll(-1, 1))
    tied = q(torch.ones(2, 3, 3))
    assert_close(tied, tied[:1].expand(4))


def test_a_std_moves_without_signs():
    symmetry = CASES["continuous"].symmetry
    obs = sample(symmetry.observation_space, 4)
    std = EquivariantMLP(symmetry, "std")
    assert_close(std(symmetry.map_obs(1, obs)), std(obs)[:, [1, 0, 2]])


@pytest.mark.parametrize("name", ["vector", "third of a turn", "skewed", "triangle"])
@pytest.mark.parametrize("ends", [("obs", 12), (12, 12), (12, "action"), ("obs", "action")])
def test_a_layer_spans_every_equivariant_map(name, ends):
    """By character theory, their dimension is the mean of `tr ρ_out(g) tr ρ_in(g⁻¹)`."""
    symmetry = GROUPS[name]
    traces = {
        "obs": symmetry.obs.matrices().diagonal(0, 1, 2).sum(1),
        "action": symmetry.action.matrices().diagonal(0, 1, 2).sum(1),
        12: 12.0 * (torch.arange(symmetry.order) == 0),
    }
    weights, biases = traces[ends[0]][symmetry.inverse] * traces[ends[1]], traces[ends[1]]
    layer, draws = EquivariantLinear(symmetry, *ends).double(), []
    for _ in range(90):
        layer.reset_parameters()
        draws.append(torch.cat([each.detach().flatten() for each in layer.dense()]))
    rank = torch.linalg.matrix_rank(torch.stack(draws), rtol=1e-8)
    assert rank == round(float(weights.mean() + biases.mean()))


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.permutations(range(3)), st.sets(st.integers(0, 2))), max_size=2))
def test_any_group_of_signed_permutations_is_respected(generators):
    maps = [{"permute": list(order), "negate": sorted(signs)} for order, signs in generators]
    declared = {"generators": [{"obs": each, "action": each} for each in maps]}
    symmetry = symtorch.load_symmetry(declared, symtorch.Spaces(reals(3), reals(3)))
    network, obs = EquivariantMLP(symmetry, "action", (8, 8)), torch.randn(5, 3)
    for matrix in symmetry.obs.matrices().float():
        assert_close(network(obs @ matrix.T), network(obs) @ matrix.T)


def held_out_loss(network, x, y):
    optimiser = torch.optim.Adam(network.parameters(), 3e-3)
    for _ in range(60):
        optimiser.zero_grad()
        nn.functional.mse_loss(network(x[:192]), y[:192]).backward()
        optimiser.step()
    return nn.functional.mse_loss(network(x[192:]), y[192:]).item()


@pytest.mark.parametrize("symmetry", [MIRROR, SQUARE, TRIANGLE])
def test_it_starts_and_trains_as_well_as_a_plain_mlp(symmetry):
    ratios = []
    for _ in range(5):
        obs = torch.randn(256, *symmetry.observation_space.shape)
        target = EquivariantMLP(symmetry, "logits", (24,), nn.Tanh)(2 * obs).detach()
        ours = EquivariantMLP(symmetry, "logits", (48, 48))
        plain = ours.export()
        for layer in plain[::2]:
            scale = layer.weight.std()
            layer.reset_parameters()
            assert 0.6 < scale / layer.weight.std() < 1.4
        ratios.append(
            held_out_loss(ours, obs, target) / held_out_loss(plain, obs.flatten(1), target)
        )
    assert np.median(ratios) < 1.25


def _polyak(network):
    for parameter in network.parameters():
        parameter.data.mul_(0.5)


def _assign(network):
    vector = nn.utils.parameters_to_vector(network.parameters())
    nn.utils.vector_to_parameters(2 * vector, network.parameters())


@pytest.mark.parametrize(
    "change",
    [
        _polyak,
        _assign,
        lambda network: network.double(),
        lambda network: network.load_state_dict(EquivariantMLP(MIRROR, "logits").state_dict()),
        lambda network: trained(network, torch.randn(4, 5)),
    ],
)
@pytest.mark.parametrize(
    "twin", [lambda x: x, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_inference_sees_every_change_of_the_weights(change, twin):
    network, obs = EquivariantMLP(MIRROR, "logits").eval(), torch.randn(4, 5)
    with torch.inference_mode():
        network(obs)
    change(network := twin(network))
    with torch.no_grad():
        inferred = network(obs)
    assert_close(inferred, network(obs))


def _autocast(network, obs):
    with torch.autocast("cpu"):
        network(obs)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "first_use", [_autocast, lambda network, obs: torch.func.jacfwd(network)(obs)]
)
def test_a_first_use_in_a_special_mode_leaves_no_mark(first_use):
    network, obs = EquivariantMLP(TRIANGLE, "action"), torch.randn(4, 3)
    with torch.no_grad():
        first_use(network, obs)
        inferred = network(obs)
    assert_close(inferred, network(obs))
    assert_close(copy.deepcopy(network)(obs), inferred)


def test_there_is_one_state_dict_for_training_and_evaluation():
    network, obs = EquivariantMLP(TRIANGLE, "logits"), torch.randn(4, 3)
    training = copy.deepcopy(network.state_dict())
    with torch.no_grad():
        out = network.eval()(obs)
    assert_close(network.state_dict(), training)
    other = EquivariantMLP(TRIANGLE, "logits")
    other.load_state_dict(network.state_dict())
    assert_close(other(obs), out)


def test_an_export_is_a_plain_mlp_on_gymnasiums_flat_vectors():
    symmetry = GROUPS["nested"]
    network, obs = EquivariantMLP(symmetry, "logits"), sample(symmetry.observation_space, 1)
    flat = flatten(symmetry.observation_space, tree_map(lambda x: x[0].numpy(), obs))
    assert {type(layer) for layer in network.export()} == {nn.Linear, nn.ReLU}
    assert_close(network.export()(torch.tensor(flat).float()), network(obs)[0])


def test_it_compiles_stacks_and_runs_hooks():
    networks, obs = [EquivariantMLP(MIRROR, "logits") for _ in range(2)], torch.randn(4, 5)
    weights, _ = torch.func.stack_module_state(networks)
    with torch.no_grad():
        expected = torch.stack([each(obs) for each in networks])
        stacked = torch.vmap(lambda w: torch.func.functional_call(networks[0], w, obs))(weights)
    assert_close(stacked, expected)
    assert_close(torch.compile(networks[0], backend="eager", fullgraph=True)(obs), expected[0])
    networks[0].layers[-1].register_forward_hook(lambda *arguments: -arguments[-1])
    assert_close(networks[0](obs), -expected[0])


@pytest.mark.parametrize(
    ("symmetry", "outputs", "cause"),
    [
        (CASES["rotation"].symmetry, "value", "finite group"),
        (MIRROR.dynamics_only(print, print), "value", "dynamics alone"),
        (MIRROR, "logit", "did you mean 'logits'"),
        (GROUPS["continuous"], "logits", "no logits"),
        (GROUPS["third of a turn"], "std", "matrix mixes"),
    ],
)
def test_what_cannot_be_tied_is_refused(symmetry, outputs, cause):
    with pytest.raises(ValueError, match=cause):
        EquivariantMLP(symmetry, outputs)


def test_a_width_may_be_a_numpy_integer():
    assert EquivariantLinear(MIRROR, np.int64(3), np.int64(5)).dense()[0].shape == (6, 4)
