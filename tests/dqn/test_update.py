import copy
import hashlib
import inspect

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from torch import nn

from symtorch import DQN, Spaces, known_symmetry, load_symmetry
from symtorch.dqn import DQNSettings
from symtorch.dqn.learner import DQNLearner
from symtorch.rl.accelerator import actors, heads, layers
from symtorch.rl.accelerator.kernels import COMPILED_WITH
from symtorch.rl.accelerator.layers import WIDE
from symtorch.rl.networks.adam import Adam, adam_step
from symtorch.rl.networks.cnn import channels_are_last
from symtorch.rl.tensors import example_batch, map_tensors, to_device
from tests.toy_tasks import Counter


def batch_of(spaces, updates, rows):
    shape = (updates, rows)
    return {
        "obs": torch.randn(*shape, *spaces.observation_space.shape),
        "next_obs": torch.randn(*shape, *spaces.observation_space.shape),
        "action": example_batch(spaces.action_space, updates * rows).unflatten(0, shape),
        "reward": torch.randn(shape),
        "terminated": torch.rand(shape) < 0.3,
        "discount": torch.full(shape, 0.5),
        "importance": torch.rand(shape),
    }


@pytest.mark.parametrize(
    ("double", "mask", "expected"), [(False, None, 2.5), (True, None, 1.5), (False, [1, 0], 1.5)]
)
def test_the_target_judges_the_best_legal_action(double, mask, expected):
    settings = DQNSettings(hidden=[], dueling=False, double=double, bins=1)
    learner = DQNLearner(Spaces.of(Counter()), settings)
    learner.online.network.weights.data[:] = torch.tensor([0.0, 0, 5, 0])
    learner.target.network.weights.data[:] = torch.tensor([0.0, 0, 1, 3])
    one = torch.ones(1)
    rows = {"reward": one, "next_obs": one[None], "discount": one / 2, "terminated": one < 0}
    rows |= {"next_action_mask": torch.tensor([mask])} if mask else {}
    assert learner.targets(rows).item() == expected


TURN = {"obs": {"cycle": [[0, 1, 2]], "negate": [3]}, "action": {"cycle": [[0, 1, 2]]}}


@pytest.mark.parametrize(
    ("actions", "method", "settings"),
    [
        (
            Discrete(3),
            "equivariant",
            {"hidden": [16, 9], "max_grad_norm": 0.05, "layer_norm": True},
        ),
        (Discrete(3), "equivariant", {"hidden": [7], "bins": 1, "dueling": False}),
        (Discrete(3), "none", {"hidden": [], "bins": 11, "robust_inputs": False}),
        (Discrete(3), "none", {"hidden": [100, 100, 30], "bins": 1}),
        (MultiDiscrete([5, 5, 5]), "equivariant", {"hidden": [8], "scale_inputs": False}),
    ],
)
def test_the_accelerator_equals_autograd_on_the_pure_losses(actions, method, settings):
    torch.manual_seed(0)
    spaces, settings = Spaces(Box(-np.inf, np.inf, (5,)), actions), DQNSettings(**settings)
    symmetry = load_symmetry({"generators": [TURN]}, spaces)
    compiled, pure = (DQNLearner(spaces, settings, symmetry, method) for _ in range(2))
    if (norm := compiled.online.encoder.norm) is not None:
        norm.update(1 + 3 * torch.randn(9, 5))
    if max(settings.widths(), default=0) >= WIDE:
        for block in compiled.online.network.blocks()[:-1]:
            block.data[-1, ::2] = -100  # dormant units, which the accelerator skips
    pure.load_state_dict(compiled.state_dict())
    pure.online.accelerator = pure.target.accelerator = pure.encoder.tables = None
    pure.adam._step_compiled = pure.adam._step
    for updates in (4, 2):
        batches = batch_of(spaces, updates, 8)
        found, wanted = (each.update_burst(batches) for each in (compiled, pure))
        torch.testing.assert_close(found, wanted, atol=1e-4, rtol=1e-4)
    # Adam's step hides a gradient's size, which its moments keep.
    torch.testing.assert_close(compiled.adam.moments, pure.adam.moments, atol=1e-6, rtol=1e-3)
    with torch.no_grad():
        for obs in (torch.randn(300, 5), torch.randn(1, 5)):
            torch.testing.assert_close(compiled.online(obs), pure.online(obs), atol=1e-4, rtol=1e-4)


def test_one_observation_without_tensors_gets_the_same_action():
    agent = DQN(*cart_pole())
    agent.learn(300)
    learner, obs = agent.agents[0].learner, torch.randn(50, 4) / 10
    alone = [learner.explore_one(each) for each in obs.numpy()]
    assert alone == learner.explore(obs, None).tolist()
    assert set(alone) == {0, 1}


def test_the_accelerator_is_compiled_again_when_what_it_calls_has_changed():
    source = "".join(map(inspect.getsource, (layers, heads, actors, adam_step.py_func)))
    assert hashlib.sha256(source.encode()).hexdigest()[:8] == COMPILED_WITH


def test_adam_equals_torchs_own_with_clipping():
    ours = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
    theirs, x = copy.deepcopy(ours), torch.randn(9, 3)
    adam, reference = (
        Adam([*ours.parameters()], 0.01, 0.1),
        torch.optim.Adam(theirs.parameters(), 0.01),
    )
    for _ in range(5):
        adam.descend(ours(x).square().sum())
        reference.zero_grad()
        theirs(x).square().sum().backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), 0.1)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("action", [-1, 2])
def test_an_action_outside_the_space_is_refused(action):
    spaces = Spaces.of(Counter())
    batches = batch_of(spaces, 1, 4) | {"action": torch.full((1, 4), action)}
    with pytest.raises(ValueError, match="outside Discrete"):
        DQNLearner(spaces, DQNSettings()).update_burst(batches)


@pytest.mark.parametrize(
    ("shape", "last"),
    [
        ((10, 10, 10), True),
        ((7, 7, 20), True),
        ((20, 7, 7), False),
        ((4, 84, 84), False),
        ((210, 160, 3), True),
    ],
)
def test_the_channel_axis_is_found_or_told(shape, last):
    assert channels_are_last(shape, "auto") == last
    assert channels_are_last(shape, "first" if last else "last") != last


def large_pictures():
    space = Box(0, 255, (40, 40), np.uint8)
    env = gymnasium.wrappers.TransformObservation(Counter(), lambda _: space.low, space)
    mirror = {"generators": [{"obs": {"flip": 1}, "action": {"swap": [0, 1]}}]}
    return env, load_symmetry(mirror, env)


def cart_pole():
    return (env := gymnasium.make("CartPole-v1")), known_symmetry(env)


def ready_to_update(task, method, device):
    (agent,) = DQN(*task(), method=method, device=device, batch_size=4).agents
    agent.run(8)
    return agent


@pytest.mark.parametrize("task", [cart_pole, large_pictures])
@pytest.mark.parametrize("method", ["none", "random", "orbit", "equivariant"])
def test_an_update_never_reads_a_value_back_from_its_device(task, method):
    # Tensors on the meta device have no values, so any host synchronisation raises.
    agent = ready_to_update(task, method, "meta")
    errors = agent.learner.update_burst(agent.minibatches.sample(3))["error"]
    assert errors.is_meta
    assert errors.shape == (3, 8 if method == "orbit" else 4)


def test_float64_stays_on_the_host_where_the_device_is_mps():
    moved = to_device({"obs": torch.zeros(2, dtype=torch.float64)}, torch.device("mps"))
    assert moved["obs"].is_cpu


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_updates_as_the_cpu_does():
    host, device = (ready_to_update(cart_pole, "equivariant", each) for each in ("cpu", "cuda"))
    found, wanted = (x.learner.update_burst(x.minibatches.sample(2)) for x in (device, host))
    torch.testing.assert_close(map_tensors(found, torch.Tensor.cpu), wanted, atol=1e-3, rtol=1e-3)
