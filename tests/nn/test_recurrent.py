import pytest
import torch
from gymnasium.spaces import Box
from torch import nn
from torch.testing import assert_close

from symtorch import Spaces, load_symmetry
from symtorch.nn import EquivariantGRU, EquivariantLinear, EquivariantLSTM

LAYERS = pytest.mark.parametrize("layer", [EquivariantGRU, EquivariantLSTM])
SPACES = Spaces(Box(0, 2, (3,)), Box(-9, 9, (2,)))


def group(degrees):
    """A turn that is not its own inverse, and a mirror about a point other than 0."""
    turn = {"rotate": {"pairs": [[0, 1]], "degrees": degrees}}
    flip = {"obs": {"negate": [1], "reflect": [2]}, "action": {"negate": [1]}}
    generators = [{"obs": turn, "action": turn}, flip]
    return load_symmetry({"generators": generators, "check_bounds": False}, SPACES)


@LAYERS
@pytest.mark.parametrize("degrees", [90, 120])
def test_a_mapped_sequence_gives_mapped_actions_after_training(layer, degrees):
    torch.manual_seed(0)
    symmetry, obs = group(degrees), torch.randn(7, 5, 3)
    rnn, head = layer(symmetry, "obs", 10, num_layers=2), EquivariantLinear(symmetry, 10, "action")
    optimiser, before = torch.optim.Adam(rnn.parameters(), 0.1), rnn.export().state_dict()
    (head(rnn(obs)[0]) - obs[..., :2]).square().mean().backward()
    optimiser.step()
    assert not any(torch.equal(before[name], now) for name, now in rnn.dense().items())
    actions = head(rnn(obs)[0])
    assert actions.std() > 1e-3
    for element in range(symmetry.order):
        mapped = head(rnn(symmetry.map_obs(element, obs))[0])
        assert_close(mapped, symmetry.map_action(element, actions))


@LAYERS
def test_steps_agree_with_a_whole_sequence_and_with_the_exported_layer(layer):
    rnn, obs = layer(group(90), "obs", 8, batch_first=True).double(), torch.randn(5, 4, 3).double()
    outputs, last = rnn(obs)
    state = None
    for step in range(4):
        output, state = rnn(obs[:, step, None], state)
        assert_close(output[:, 0], outputs[:, step])
    assert_close(state, last)
    plain = rnn.export()
    assert type(plain) in (nn.GRU, nn.LSTM)
    assert_close(plain(obs), (outputs, last))


@LAYERS
@pytest.mark.parametrize(
    ("degrees", "shape", "batch_first"),
    [(90, (1, 3), True), (120, (1, 2, 3), False), (90, (2, 1, 3), True)],
)
def test_a_step_of_few_rows_needs_no_dense_weights(layer, degrees, shape, batch_first, monkeypatch):
    rnn = layer(group(degrees), "obs", 24, num_layers=2, batch_first=batch_first).double()
    steps = torch.randn(2, *shape).double()
    results = [rnn(torch.cat([*steps], len(shape) - 2 if batch_first else 0))[1]]
    expected = rnn.export()(steps[0])
    monkeypatch.delattr(EquivariantLinear, "dense")
    assert_close(first := rnn(steps[0]), expected)
    results.append(rnn(steps[1], first[1])[1])
    assert_close(*results)
    assert_close(*(torch.autograd.grad(x[-1].square().sum(), [*rnn.parameters()]) for x in results))


def test_a_state_for_other_rows_is_refused():
    with pytest.raises(RuntimeError, match="Expected hidden size"):
        EquivariantGRU(group(90), "obs", 24)(torch.ones(1, 2, 3), torch.ones(1, 1, 24))


def test_a_gru_remembers_which_side_a_cue_came_from_after_seeing_only_one():
    torch.manual_seed(0)
    mirror = {"generators": [{"obs": {"negate": "all"}, "action": {"negate": "all"}}]}
    symmetry = load_symmetry(mirror, Spaces(Box(-1, 1), Box(-1, 1)))
    rnn, head = EquivariantGRU(symmetry, "obs", 8), EquivariantLinear(symmetry, 8, "action")
    cue = torch.tensor([1.0, 0, 0, 0]).view(4, 1)
    optimiser = torch.optim.Adam([*rnn.parameters(), *head.parameters()], 0.03)
    for _ in range(80):
        optimiser.zero_grad()
        (head(rnn(cue)[0][-1]) - 1).square().backward()
        optimiser.step()
    assert head(rnn(-cue)[0][-1]).item() == pytest.approx(-1, abs=0.1)
