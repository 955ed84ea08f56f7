import io

import gymnasium
import numpy as np
import pytest
import scipy.linalg
import torch
from gymnasium.spaces import Box, Dict
from torch import nn

from symtorch import SAC, known_symmetry, load_policy, load_symmetry, save_policy
from tests.control_tasks import PLANE, Aim, Regulator

SMALL = {"hidden": [32, 32], "batch_size": 64, "lr": 3e-3}


def test_the_policy_and_its_values_are_those_of_the_riccati_equation():
    gamma, (a, b, q, r) = 0.8, (Regulator.A, Regulator.B, Regulator.Q, Regulator.R)
    p = scipy.linalg.solve_discrete_are(gamma**0.5 * a, gamma**0.5 * b, q, r)
    gain = np.linalg.solve(r + gamma * b.T @ p @ b, gamma * b.T @ p @ a)
    env = gymnasium.make("Regulator-v0")
    mirror = load_symmetry(
        {"generators": [{"obs": {"negate": "all"}, "action": {"negate": "all"}}]}, env
    )
    agent = SAC(
        env,
        mirror,
        method="equivariant",
        gamma=gamma,
        n_step=1,
        target_entropy=-0.5,
        critic_value="mean",
        **SMALL,
    )
    agent.learn(4000)
    x = np.random.default_rng(0).uniform(-0.8, 0.8, (200, 2))
    actions, learner = agent.policy()(x), agent.agents[0].learner
    np.testing.assert_allclose(-np.linalg.lstsq(x, actions.numpy())[0].T, gain, atol=0.08)
    with torch.no_grad():
        scores = learner.score(learner.critics, learner.encoder(torch.tensor(x)), actions / 3)
    cost = -learner.critics[0].to_values(scores).numpy()
    optimal = np.einsum("ni,ij,nj->n", x, p, x)
    # Exploring adds a constant to the cost.
    assert np.std(cost - optimal) < 0.15 * optimal.std()


@pytest.mark.parametrize(
    "task",
    [
        {"low": 8, "high": 13, "centre": 10, "reward_scale": 1e-3},
        {"low": -np.inf, "high": np.inf, "centre": 0, "dtype": np.float64, "reward_scale": 1e3},
        {"low": 0, "high": np.inf, "centre": 1.5, "shape": (1, 2)},
    ],
)
def test_it_learns_within_any_bounds_at_any_scale_of_reward(task):
    agent, obs = SAC(Aim(**task), **SMALL), torch.rand(50, *task.get("shape", (2,))) * 2 - 1
    agent.learn(1200)
    assert (agent.policy()(obs) - task["centre"] - obs).abs().mean() < 0.15


@pytest.mark.parametrize("method", ["random", "orbit", "equivariant", "quotient"])
def test_each_method_uses_a_mirror_about_the_middle_of_the_bounds(method):
    class OneSided(Aim):
        def reset(self, **arguments):
            self.obs = np.abs(super().reset(**arguments)[0])
            return self.obs, {}

    env = OneSided(8, 12, 10, shape=(1,))
    declared = {"obs": {"negate": "all"}, "action": {"reflect": "all"}}
    agent = SAC(env, load_symmetry({"generators": [declared]}, env), method=method, **SMALL)
    agent.learn(900)
    unseen = -torch.linspace(0.2, 1, 9)[:, None]
    assert (agent.policy()(unseen) - 10 - unseen).abs().max() < 0.2


def test_a_set_network_acts_on_more_rows_than_it_trained_on(tmp_path):
    env = Aim(0, 4, 2, shape=(3, 1))
    orders = load_symmetry({"permutation": {"obs": {"axis": 0}, "action": {"axis": 0}}}, env)
    agent = SAC(env, orders, critics=1, **SMALL | {"hidden": [16, 16]})
    agent.learn(700)
    save_policy(agent.policy(), tmp_path / "policy.pt")
    obs = torch.rand(20, 7, 1) * 2 - 1
    assert agent.method == "equivariant"
    assert (load_policy(tmp_path / "policy.pt")(obs) - 2 - obs).abs().mean() < 0.25


def test_a_quotient_with_hindsight_reaches_goals_far_from_any_that_it_met():
    env = gymnasium.make("Walk-v0")
    symmetry = load_symmetry(PLANE, env)
    agent = SAC(env, symmetry, gamma=0.9, **SMALL)
    agent.learn(1000)
    policy, arrivals = agent.policy(), 0
    for seed in range(20):
        env.reset(seed=seed)
        env.unwrapped.place += 100
        env.unwrapped.goal += 100
        obs = env.unwrapped.shown()
        for _ in range(15):
            obs, *_, info = env.step(policy(obs).numpy())
        arrivals += info["is_success"]
    assert arrivals >= 18


class Critic(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(4, 32), nn.ReLU(), nn.Linear(32, 1))

    def forward(self, obs, action):
        return self.layers(torch.cat([obs, action], 1))[:, 0]


@pytest.mark.parametrize(
    "own", [{"network": nn.Linear(2, 2)}, {"network": nn.Linear(2, 4)}, {"critic": Critic}]
)
def test_a_users_own_networks_learn_and_load(own, tmp_path):
    agent, obs = (
        SAC(Aim(-2, 2, 0), critics=1, **own | SMALL | {"lr": 1e-2}),
        torch.rand(50, 2) - 0.5,
    )
    agent.learn(700)
    save_policy(agent.policy(), tmp_path / "policy.pt")
    policy = load_policy(tmp_path / "policy.pt", network=own.get("network"))
    assert (policy(obs) - obs).abs().mean() < 0.15


def test_copies_of_a_users_critic_start_apart():
    first, second = SAC(Aim(-1, 1, 0), critic=(own := Critic())).agents[0].learner.critics
    assert torch.equal(first.network.module.layers[0].weight, own.layers[0].weight)
    assert not torch.equal(second.network.module.layers[0].weight, own.layers[0].weight)


def test_images_and_discrete_values_reach_the_actor_and_the_critics():
    space = Dict(picture=Box(0, 255, (6, 6, 1), np.uint8), mode=gymnasium.spaces.Discrete(3))
    env = gymnasium.wrappers.TransformObservation(Aim(-1, 1, 0), lambda _: space.sample(), space)
    agent = SAC(env, warmup=8, **SMALL)
    assert np.isfinite(agent.learn(24)[0].loss)
    assert env.action_space.contains(agent.policy()(space.sample()).numpy())


@pytest.mark.parametrize(
    ("name", "vector"), [("Pendulum-v1", False), ("Walk-v0", False), ("Walk-v0", True)]
)
def test_a_saved_state_goes_on_bit_for_bit(name, vector):
    def make():
        env = gymnasium.make(name)
        symmetry = load_symmetry(PLANE, env) if name == "Walk-v0" else known_symmetry(env)
        own = gymnasium.make_vec(name, 2) if vector else env
        return SAC(own, symmetry, prioritised=True, warmup=50, policy_delay=3, **SMALL)

    whole, first, second, file = make(), make(), make(), io.BytesIO()
    first.learn(103)
    torch.save(first.state_dict(), file)
    restored = second.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    assert restored != vector
    assert bool(second.agents[0].replay.hindsight) == (name == "Walk-v0")
    if restored:
        whole.learn(300)
        second.learn(197)
        weights = (each.agents[0].learner.state_dict() for each in (whole, second))
        torch.testing.assert_close(*weights, atol=0, rtol=0)


def test_by_default_a_mirror_leaves_the_actor_free_to_break_a_tie():
    env = gymnasium.make("Pendulum-v1")
    hanging, mirror = np.float32([-1, 0, 0]), known_symmetry(env)
    assert SAC(env, mirror).policy()(hanging) != 0
    assert SAC(env, mirror, method="equivariant").policy()(hanging) == 0


def test_a_matrix_on_actions_is_used_by_augmentation_alone():
    env, third = Aim(-np.inf, np.inf, 0), [[-0.5, -(0.75**0.5)], [0.75**0.5, -0.5]]
    env.observation_space = Box(-np.inf, np.inf, (2,))
    turns = load_symmetry(
        {"generators": [{"obs": {"matrix": third}, "action": {"matrix": third}}]}, env
    )
    assert SAC(env, turns).method == "random"
    with pytest.raises(ValueError, match="use method=random"):
        SAC(env, turns, method="equivariant")


@pytest.mark.parametrize(
    ("env", "arguments", "cause"),
    [
        ("CartPole-v1", {}, "needs a Box of real actions"),
        ("Pendulum-v1", {"network": nn.Linear(3, 5)}, r"must return \(rows, 1\) means"),
        ("Pendulum-v1", {"hindsight": 0.5}, "no Dict with achieved_goal"),
        ("Pendulum-v1", {"critc_value": "min"}, "critic_value"),
    ],
)
def test_what_cannot_be_learned_is_refused_with_its_cause(env, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        SAC(env, **arguments)
