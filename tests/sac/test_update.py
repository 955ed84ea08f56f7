import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.distributions import Normal, TanhTransform, TransformedDistribution

from symtorch import SAC, Spaces, known_symmetry, load_symmetry
from symtorch.rl.tensors import HOST, example_batch, map_tensors
from symtorch.sac import SACSettings
from symtorch.sac.actions import ActionScale
from symtorch.sac.learner import SACLearner
from symtorch.sac.losses import squashed_sample
from tests.dqn.test_update import batch_of

# Of order 6, and not its own inverse.
TURN = {
    "obs": {"cycle": [[0, 1, 2]], "negate": [3]},
    "action": {"cycle": [[0, 1, 2]], "negate": [3]},
}
SPACES = Spaces(Box(-np.inf, np.inf, (5,)), Box(-2, 2, (4,)))


def test_the_log_density_is_that_of_torchs_squashed_normal():
    mean, log_std, noise = torch.randn(
        3, 50, 4, generator=torch.Generator().manual_seed(0)
    ).double()
    action, log_prob = squashed_sample(mean, log_std / 4, noise)
    squashed = TransformedDistribution(Normal(mean, (log_std / 4).exp()), TanhTransform())
    torch.testing.assert_close(log_prob, squashed.log_prob(action).sum(-1))
    assert squashed_sample(1e3 * mean.float(), log_std.float(), noise.float())[1].isfinite().all()


@pytest.mark.parametrize(
    ("method", "own"),
    [
        ("equivariant", {"hidden": [16, 9], "max_grad_norm": 0.05, "temperature": 0.1}),
        ("equivariant", {"hidden": [7], "bins": 1, "critic_value": "mean", "critics": 3}),
        ("none", {"hidden": [], "bins": 11, "policy_delay": 1, "entropy_in_target": False}),
        ("none", {"hidden": [100, 30], "layer_norm": False, "policy_delay": 3, "critics": 1}),
    ],
)
def test_the_accelerator_equals_autograd_on_the_pure_losses(method, own):
    torch.manual_seed(0)
    symmetry = load_symmetry({"generators": [TURN]}, SPACES)
    compiled, pure = (SACLearner(SPACES, SACSettings(**own), symmetry, method) for _ in range(2))
    compiled.encoder.norm.update(1 + 3 * torch.randn(9, 5))
    compiled.actor.network.blocks()[-1].data[-1, -1] = 30  # a log σ past its bound
    if not compiled.settings.layer_norm:
        compiled.critics[0].network.blocks()[1].data[-1, ::2] = -100  # dormant units
    pure.load_state_dict(compiled.state_dict())
    for each in (pure.actor, *pure.critics, *pure.targets):
        each.accelerator = pure.encoder.tables = None
    for updates in (4, 3):
        batches, results = batch_of(SPACES, updates, 8), []
        for learner in (compiled, pure):
            torch.manual_seed(updates)
            results.append(learner.update_burst(batches))
        torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3)
    # Adam's step hides a gradient's size, which its moments keep.
    for name in ("adam", "critic_adams.0"):
        found, wanted = (each.get_submodule(name) for each in (compiled, pure))
        torch.testing.assert_close(found.moments, wanted.moments, atol=1e-6, rtol=1e-2)
    assert compiled.adam.steps == 7 // compiled.settings.policy_delay


@pytest.mark.parametrize(("rule", "expected"), [("min", 1.5), ("mean", 2.0)])
def test_the_target_takes_the_least_or_the_mean_critic_and_stops_at_termination(rule, expected):
    own = SACSettings(hidden=[], bins=1, critic_value=rule, entropy_in_target=False)
    learner = SACLearner(SPACES, own)
    for target, value in zip(learner.targets, (1.0, 3.0), strict=True):
        target.network.weights.data[:] = torch.tensor([0] * 9 + [value])
    rows = {"reward": torch.ones(2), "next_obs": torch.ones(2, 5), "discount": torch.ones(2) / 2}
    with torch.no_grad():
        found = learner.target_values(rows | {"terminated": torch.tensor([False, True])})
    assert found.tolist() == [expected, 1.0]


def test_weight_decay_shrinks_weights_that_get_no_gradient():
    learner = SACLearner(SPACES, SACSettings(hidden=[], lr=0.1, weight_decay=0.5))
    firsts = [each.network.weights.data[:1] for each in (learner.actor, learner.critics[1])]
    before, batches = torch.cat(firsts), batch_of(SPACES, 4, 8)
    batches["obs"][..., 0] = 0
    learner.update_burst(batches)
    torch.testing.assert_close(torch.cat(firsts) / before, 0.95 ** torch.tensor([2, 4]))


def test_the_critic_is_invariant_and_the_actor_equivariant():
    symmetry = load_symmetry({"generators": [TURN]}, SPACES)
    learner = SACLearner(SPACES, SACSettings(hidden=[16]), symmetry, "equivariant")
    learner.encoder.norm.update(1 + 3 * torch.randn(9, 5))
    obs, action, element = torch.randn(6, 5), torch.rand(6, 4), torch.arange(6)
    there = symmetry.map_obs(element, obs), symmetry.map_action(element, action)
    with torch.no_grad():
        q = [
            learner.score(learner.critics, learner.encoder(s), a) for s, a in ((obs, action), there)
        ]
        (mean, log_std), seen = (
            learner.actor.gaussian(learner.encoder(s)) for s in (obs, there[0])
        )
    torch.testing.assert_close(*q)
    assert q[0].std() > 1e-4
    torch.testing.assert_close(seen[0], symmetry.map_action(element, mean))
    torch.testing.assert_close(seen[1], symmetry.map_action_indexed(element, log_std))


def test_one_observation_without_tensors_gets_the_same_action():
    learner, obs = ready_to_update("equivariant", "cpu").learner, torch.randn(1, 3)
    torch.manual_seed(0)
    alone = learner.explore_one(obs[0].numpy())
    torch.manual_seed(0)
    with torch.no_grad():
        np.testing.assert_allclose(alone, learner.explore(obs, None)[0], atol=1e-5)


ENDS = st.sampled_from([(-1, 1), (0, 2), (-300, -299.5), (4, 4), (-np.inf, np.inf), (7, np.inf)])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(ENDS, min_size=1, max_size=4), st.sampled_from([np.float32, np.float64]), st.booleans()
)
def test_any_bounds_go_to_the_cube_and_back(ends, dtype, negate):
    low, high = (-np.array(ends, dtype).T[::-1] if negate else np.array(ends, dtype).T)[:, None]
    space = Box(low, high, dtype=dtype)
    scale, actions = ActionScale(space, HOST), example_batch(space, 5)
    assert scale.to_unit(actions).abs().max() <= 1 + 1e-3
    torch.testing.assert_close(scale.to_task(scale.to_unit(actions)), actions, atol=1e-4, rtol=1e-4)
    corners = scale.to_task(torch.tensor([[-1.0], [1.0]]).expand(2, len(ends))).numpy()
    assert all(space.contains(each) for each in corners)
    np.testing.assert_allclose(corners.clip(-1e3, 1e3), np.clip([low, high], -1e3, 1e3), atol=1e-4)


def ready_to_update(method, device):
    env = gymnasium.make("Pendulum-v1")
    (agent,) = SAC(env, known_symmetry(env), method=method, device=device, batch_size=4).agents
    agent.run(8)
    return agent


@pytest.mark.parametrize("method", ["none", "orbit", "equivariant"])
def test_an_update_never_reads_a_value_back_from_its_device(method):
    # Tensors on the meta device have no values, so any host synchronisation raises.
    agent = ready_to_update(method, "meta")
    assert agent.learner.update_burst(agent.minibatches.sample(3))["entropy"].is_meta


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_acts_as_the_cpu_does_and_learns():
    host, device = (ready_to_update("equivariant", each) for each in ("cpu", "cuda"))
    obs = torch.randn(9, 3)
    with torch.no_grad():
        found, wanted = device.learner.act(obs.cuda(), None), host.learner.act(obs, None)
    torch.testing.assert_close(map_tensors(found, torch.Tensor.cpu), wanted, atol=1e-3, rtol=1e-3)
    device.run(300)
    assert device.updates
