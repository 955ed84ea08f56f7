import copy

import gymnasium
import numpy as np
import pytest
import torch
from torch import nn

from symtorch import DQN, known_symmetry, load_symmetry
from symtorch.dqn.kernels import WIDE
from symtorch.dqn.learner import td_target
from symtorch.dqn.networks import StackedMLP, head_matrix
from symtorch.dqn.optimiser import Optimiser
from tests.toy_tasks import Counter

CPU = torch.device("cpu")


def test_the_target_by_hand():
    reward, discount, value = torch.tensor([[1.0, 2.0], [0.5, 0.5], [3.0, torch.inf]])
    assert td_target(reward, discount, torch.tensor([False, True]), value).tolist() == [2.5, 2.0]


@pytest.mark.parametrize(("double", "expected"), [(False, 2.5), (True, 1.5)])
def test_double_dqn_lets_the_online_network_choose_and_the_target_judge(double, expected):
    agent = DQN(Counter, hidden=[], dueling=False, double=double)
    agent.q.networks.weights[0, :4] = torch.tensor([0.0, 0, 5, 0])
    agent.learner.target.weights[0, :4] = torch.tensor([0.0, 0, 1, 3])
    one, obs = torch.ones(1, 1), torch.ones(1, 1, 1)
    batch = {"obs": obs, "action": one.long(), "reward": one, "next_obs": obs, "importance": one}
    _, targets = agent.learner.update(batch | {"discount": one / 2, "terminated": one < 0})
    assert targets.item() == expected


def as_torch_module(mlp, seed_index):
    layers, start = [], 0
    for rows, columns in mlp.shapes:
        block = mlp.weights[seed_index, start : start + rows * columns].view(rows, columns)
        layers += [nn.Linear(rows - 1, columns), nn.ReLU()]
        layers[-2].load_state_dict({"weight": block[:-1].T, "bias": block[-1]})
        start += rows * columns
    return nn.Sequential(*layers[:-1])


@pytest.mark.parametrize("path", ["compiled", "autograd", "autograd and Adam in torch"])
@pytest.mark.parametrize(
    ("hidden", "dueling", "views", "max_norm"),
    [
        ([16, 9], True, 2, 0.05),
        ([7], False, 1, 10.0),
        ([], True, 1, 10.0),
        ([100, 100, 30], False, 2, 10.0),
    ],
)
def test_every_gradient_path_equals_torchs_own_adam(path, hidden, dueling, views, max_norm):
    torch.manual_seed(0)
    mlp = StackedMLP([5, *hidden], head_matrix(3, dueling), [1, 2], CPU)
    if max(hidden, default=0) >= WIDE:
        for block in mlp._blocks(mlp.weights)[:-1]:
            block[:, -1, ::2] = -100  # dormant units, which the compiled path skips
    mlp.compiled, before = path == "compiled", copy.deepcopy(mlp)
    x, actions = torch.randn(2, 6, views * 8, 5), torch.randint(3, (2, 6, views, 8))
    targets, importance = 2 * torch.randn(2, 6, 8), torch.rand(2, 6, 8)
    optimiser = Optimiser(mlp, 0.01, max_norm)
    if path == "autograd and Adam in torch":
        optimiser._adam = optimiser._adam_in_torch
    predicted = torch.cat(
        [
            optimiser.descend(
                [x[:, part].flatten(1, 2)], actions[:, part], targets[:, part], importance[:, part]
            )
            for part in (slice(4), slice(4, 6))
        ],
        1,
    )

    def q_values(module, inputs):
        out = module(inputs)
        return out[:, 3:] + out[:, :3] - out[:, :3].mean(1, keepdim=True) if dueling else out

    for seed in range(2):
        module = as_torch_module(before, seed)
        adam = torch.optim.Adam(module.parameters(), 0.01)
        for update in range(6):
            q = q_values(module, x[seed, update]).gather(1, actions[seed, update].view(-1, 1))
            q = q.view(views, 8).mean(0)
            torch.testing.assert_close(predicted[seed, update], q, atol=1e-4, rtol=1e-4)
            loss = nn.functional.smooth_l1_loss(q, targets[seed, update], reduction="none")
            adam.zero_grad()
            (loss * importance[seed, update]).mean().backward()
            nn.utils.clip_grad_norm_(module.parameters(), max_norm)
            adam.step()
        fresh = torch.randn(2, 300, 5)
        torch.testing.assert_close(
            mlp.values([fresh])[seed], q_values(module, fresh[seed]), atol=1e-4, rtol=1e-4
        )


def large_pictures():
    space = gymnasium.spaces.Box(0, 255, (40, 40), np.uint8)
    env = gymnasium.wrappers.TransformObservation(Counter(), lambda _: space.low, space)
    return env, load_symmetry(
        {"generators": [{"obs": {"flip": 1}, "action": {"swap": [0, 1]}}]}, env
    )


def cart_pole():
    return (env := gymnasium.make("CartPole-v1")), known_symmetry(env)


def ready_to_update(task, method, device):
    agent = DQN(*task(), method=method, seeds=[0, 1], device=device, batch_size=4)
    for _ in range(8):
        agent._step()
    return agent


@pytest.mark.parametrize("task", [cart_pole, large_pictures])
@pytest.mark.parametrize("method", ["none", "random", "orbit", "equivariant"])
def test_an_update_never_reads_a_value_back_from_its_device(task, method):
    # Tensors on the meta device have no values, so any host synchronisation raises.
    agent = ready_to_update(task, method, "meta")
    predicted, targets = agent.learner.update(agent.minibatches.sample(3))
    assert predicted.is_meta
    assert predicted.shape == targets.shape == (2, 3, 8 if method == "orbit" else 4)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_an_update_can_be_captured_as_a_cuda_graph():
    eager, captured = (ready_to_update(cart_pole, "equivariant", "cuda") for _ in range(2))
    batch, graph = eager.minibatches.sample(2), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        captured.learner.update(batch)
    with torch.cuda.graph(graph):
        captured.learner.update(batch)
    graph.replay()
    for _ in range(2):
        eager.learner.update(batch)
    torch.testing.assert_close(captured.q.networks.weights, eager.q.networks.weights)
