"""Maps, quotients and networks give on a GPU what they give on the CPU."""

import copy

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from symtorch import OrbitAugment, Quotient, RandomAugment
from symtorch.nn import (
    EquivariantGRU,
    EquivariantLSTM,
    EquivariantMLP,
    GroupAverage,
    SetNetwork,
    SymmetricNorm,
)
from symtorch.rl.tensors import map_tensors
from tests.composed_cases import COMPOSED, SETS
from tests.symmetry_cases import CASES, FINITE, GENERATED, IMAGES, sample, transitions

DECLARED = {name: case.load() for name, case in COMPOSED.items()} | {
    name: case.symmetry for name, case in (GENERATED | IMAGES).items()
}
GROUPS = {name: case.symmetry for name, case in CASES.items()} | DECLARED
MIRROR = CASES["vector"].symmetry


def on_gpu(value):
    return map_tensors(value, torch.Tensor.cuda)


def assert_as_on_the_cpu(function, *arguments):
    assert_close(function(*on_gpu(arguments)), on_gpu(function(*arguments)), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", GROUPS)
def test_random_images(name):
    def augment(batch):
        return RandomAugment(GROUPS[name], generator=torch.Generator().manual_seed(0))(batch)

    assert_as_on_the_cpu(augment, transitions(GROUPS[name], 12))


@pytest.mark.parametrize("name", GROUPS)
def test_elements_that_are_drawn_on_the_gpu(name):
    symmetry = GROUPS[name]
    batch = transitions(symmetry, 12)
    element = symmetry.draw((12,), torch.Generator("cuda").manual_seed(0))
    augment = RandomAugment(symmetry)
    found, wanted = augment(on_gpu(batch), element), augment(batch, element.cpu())
    assert_close(found, on_gpu(wanted), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", FINITE)
def test_orbits(name):
    symmetry = CASES[name].symmetry
    assert_as_on_the_cpu(OrbitAugment(symmetry), transitions(symmetry, 12))


@pytest.mark.parametrize("name", DECLARED)
def test_a_quotient_and_the_way_back(name):
    quotient, batch = Quotient(DECLARED[name]), transitions(DECLARED[name], 12)

    def there_and_back(obs, action):
        shown, frame = quotient(obs)
        return shown, quotient.action_from_frame(frame, quotient.action_to_frame(frame, action))

    assert_as_on_the_cpu(there_and_back, batch["obs"], batch["action"])


@pytest.mark.parametrize("name", DECLARED)
def test_normalising(name):
    def normalise(obs):
        norm, devices = SymmetricNorm(DECLARED[name]), []
        map_tensors(obs, lambda x: devices.append(x.device))
        norm.to(devices[0]).update(obs)
        return norm(obs)

    assert_as_on_the_cpu(normalise, sample(DECLARED[name].observation_space, 32))


def assert_outputs_and_gradients_agree(network, obs):
    def both(module, obs):
        output = module(obs)
        output = output[0] if isinstance(output, tuple) else output
        return output, torch.autograd.grad(output.square().mean(), [*module.parameters()])

    found = both(copy.deepcopy(network).cuda(), on_gpu(obs))
    assert_close(found, on_gpu(both(network, obs)), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", GENERATED)
def test_an_equivariant_mlp_and_its_export(name):
    symmetry = CASES[name].symmetry
    network, obs = EquivariantMLP(symmetry, "value"), sample(symmetry.observation_space, 8)
    assert_outputs_and_gradients_agree(network, obs)
    assert all(each.is_cuda for each in network.cuda().export().parameters())


@pytest.mark.parametrize("pooling", ["mean", "max", "softmax", "attention"])
@pytest.mark.parametrize("name", SETS)
def test_a_set_network(name, pooling):
    symmetry = DECLARED[name]
    network = SetNetwork(symmetry, ("logits", "value"), pooling=pooling).double()
    assert_outputs_and_gradients_agree(network, sample(symmetry.observation_space, 8))


@pytest.mark.parametrize("layer", [EquivariantGRU, EquivariantLSTM])
def test_a_recurrent_layer(layer):
    network = layer(MIRROR, "obs", 8, num_layers=2)
    assert_outputs_and_gradients_agree(network, sample(MIRROR.observation_space, 5, 3))


def test_a_group_average():
    (size,) = MIRROR.observation_space.shape
    network = GroupAverage(nn.Linear(size, int(MIRROR.action_space.n)), MIRROR, "logits")
    assert_outputs_and_gradients_agree(network, sample(MIRROR.observation_space, 8))
