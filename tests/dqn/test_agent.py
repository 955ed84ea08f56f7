import io
from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.wrappers import TimeLimit, TransformObservation
from torch import nn

import symtorch
from symtorch import DQN
from symtorch.nn import EquivariantMLP
from tests.toy_tasks import (
    CORRIDOR_MIRROR,
    LIGHT_MIRROR,
    TRAPDOOR_MIRROR,
    Corridor,
    Counter,
    Dials,
    LongWalk,
    PointAtTheLight,
    Trapdoor,
)

METHODS = ["none", "random", "orbit", "equivariant"]
EXPLORING = {"gamma": 0.8, "n_step": 1, "epsilon_end": 1, "lr": 1e-3, "tau": 0.05, "hidden": [32]}
CARTPOLE_MIRROR = symtorch.known_symmetry(gymnasium.make("CartPole-v1"))
INNER_CELLS = np.array([-1, 0, 1])


def value_iteration(ends, gamma=0.8):
    q = np.zeros((3, 3))
    for _ in range(100):
        worth = np.array([ends[0], *(gamma * q.max(1)), ends[1]])
        q = worth[INNER_CELLS[:, None] + INNER_CELLS + 2]
    return q


def weights(agent, seed_index=0):
    return agent.agents[seed_index].learner.adam.weights


def noisy_network():
    return nn.Sequential(nn.Linear(4, 16), nn.BatchNorm1d(16), nn.Dropout(0.2), nn.Linear(16, 2))


@pytest.mark.parametrize(
    "variant",
    [
        *({"method": each} for each in METHODS),
        {"prioritised": True},
        {"num_envs": 3},
        {"bins": 1, "layer_norm": False},
        {"double": False, "dueling": False, "tau": 1, "target_every": 50},
    ],
    ids=str,
)
def test_q_values_converge_to_value_iteration(variant):
    env = TimeLimit(Corridor(), 4)
    agent = DQN(env, symtorch.load_symmetry(CORRIDOR_MIRROR, env), **EXPLORING | variant)
    agent.learn(2500)
    np.testing.assert_allclose(
        agent.policy().q_values(INNER_CELLS), value_iteration((1, 1)), atol=0.03
    )
    assert agent.policy()([-1, 1]).tolist() == [-1, 1]


@pytest.mark.parametrize(("method", "learns"), [("none", False), *((m, True) for m in METHODS[1:])])
def test_symmetry_teaches_the_side_that_is_never_visited(method, learns):
    env = TimeLimit(Corridor(starts=(1,)), 1)
    agent = DQN(
        env, symtorch.load_symmetry(CORRIDOR_MIRROR, env), method=method, **EXPLORING | {"gamma": 0}
    )
    agent.learn(1000)
    assert np.allclose(agent.policy().q_values(-1), [1, 0, 0], atol=0.05) == learns
    assert (agent.agents[0].scalars()["symmetry/q_gap"] < 0.05) == learns


@pytest.mark.parametrize("method", ["random", "orbit"])
def test_symmetric_dynamics_with_a_lopsided_reward_converge_by_relabelling(method):
    env = Corridor(left=0.2, right=1.0)
    symmetry = symtorch.load_symmetry(CORRIDOR_MIRROR, env).dynamics_only(
        lambda _s, _a, end: 0.2 * (end == -2) + (end == 2), lambda _s, _a, end: end.abs() == 2
    )
    agent = DQN(env, symmetry, method=method, **EXPLORING)
    agent.learn(2500)
    np.testing.assert_allclose(
        agent.policy().q_values(INNER_CELLS), value_iteration((0.2, 1)), atol=0.03
    )
    with pytest.raises(ValueError, match="dynamics alone"):
        DQN(env, symmetry, method="equivariant")


def test_a_relabelled_reward_may_be_far_from_any_that_was_seen():
    env = TimeLimit(Corridor(left=0.0, right=5.0, starts=(-1,)), 1)
    symmetry = symtorch.load_symmetry(CORRIDOR_MIRROR, env).dynamics_only(
        lambda _s, _a, end: 5.0 * (end == 2), lambda _s, _a, end: end.abs() == 2
    )
    agent = DQN(env, symmetry, **EXPLORING | {"gamma": 0, "lr": 1e-2})
    agent.learn(1000)
    np.testing.assert_allclose(agent.policy().q_values(1), [0, 0, 5], atol=0.05)


@pytest.mark.parametrize(("terminate", "value"), [(True, 1.75), (False, 2.0)])
def test_only_termination_stops_the_bootstrap(terminate, value):
    def blind_at_the_end():
        env = Counter(3, terminate)
        return TransformObservation(env, lambda obs: obs % 3, env.observation_space)

    agent = DQN(blind_at_the_end, **EXPLORING | {"gamma": 0.5, "n_step": 2})
    agent.learn(2500)
    np.testing.assert_allclose(agent.policy().q_values([0.0]), value, atol=0.05)


@pytest.mark.parametrize("method", ["random", "equivariant"])
def test_the_cnn_learns_from_a_dict_with_an_image(method):
    env = PointAtTheLight()
    agent = DQN(
        env, symtorch.load_symmetry(LIGHT_MIRROR, env), method=method, warmup=50, batch_size=16
    )
    agent.learn(400)
    assert agent.evaluate(40).min() == 1


@pytest.mark.parametrize(
    "variant",
    [*({"method": each} for each in METHODS), {"network": noisy_network}],
    ids=[*METHODS, "own"],
)
def test_a_seed_ignores_its_companions_and_how_the_steps_are_divided(variant):
    alone = DQN("CartPole-v1", CARTPOLE_MIRROR, seeds=[7], **variant)
    stacked = DQN("CartPole-v1", CARTPOLE_MIRROR, seeds=[3, 7, 5], **variant)
    alone.learn(500)
    for steps in (123, 300, 77):
        stacked.learn(steps)
        stacked.evaluate(1)
    torch.testing.assert_close(weights(alone), weights(stacked, 1), atol=0, rtol=0)
    assert not torch.equal(weights(stacked), weights(stacked, 1))


@pytest.mark.parametrize(
    "variant",
    [
        {"method": "random", "prioritised": True, "buffer_size": 150},
        {"num_envs": 3, "seeds": [0, 1]},
        {"network": noisy_network},
    ],
    ids=["prioritised", "several", "own"],
)
def test_a_restored_agent_goes_on_bit_for_bit(variant):
    unbroken, restored = (DQN("CartPole-v1", CARTPOLE_MIRROR, **variant) for _ in range(2))
    unbroken.learn(334)
    torch.save(unbroken.state_dict(), file := io.BytesIO())
    assert restored.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    assert unbroken.learn(300) == restored.learn(300)
    torch.testing.assert_close(weights(unbroken), weights(restored), atol=0, rtol=0)


@pytest.mark.parametrize(
    "env", ["Acrobot-v1", "MountainCar-v0", "LunarLander-v3", "symtorch/GridGoal-v0"]
)
def test_standard_tasks_are_restored_in_mid_episode(env):
    unbroken, restored = DQN(env), DQN(env)
    unbroken.learn(650)
    assert restored.load_state_dict(unbroken.state_dict())
    assert unbroken.learn(200) == restored.learn(200)


def test_an_episode_that_does_not_repeat_is_begun_again():
    unseeded = np.random.default_rng()
    noisy = lambda: TransformObservation(Counter(50), lambda x: x + unseeded.random(), None)  # noqa: E731
    first, second = DQN(noisy), DQN(noisy)
    first.learn(10)
    assert not second.load_state_dict(first.state_dict())
    assert second.learn(50)[0].returns == [50]


def test_training_leaves_global_randomness_alone():
    before = torch.get_rng_state()
    DQN("CartPole-v1", CARTPOLE_MIRROR, method="random", network=noisy_network).learn(250)
    assert torch.equal(before, torch.get_rng_state())


def test_the_equivariant_q_function_is_exact_under_a_quarter_turn_and_ties_on_a_diagonal():
    env = gymnasium.make("symtorch/GridGoal-v0", size=3)
    symmetry = symtorch.known_symmetry(env)
    agent = DQN(env, symmetry, method="equivariant")
    agent.learn(250)
    obs, q = torch.eye(9)[[0, 5]].view(2, 3, 3), agent.policy().q_values
    # A quarter turn anticlockwise takes right to up, down to right, and so on.
    torch.testing.assert_close(q(obs.rot90(1, (1, 2))), q(obs).roll(-1))
    _, right, down, _ = q(torch.eye(9)[[0, 8]].view(2, 3, 3))
    assert right.item() == pytest.approx(down.item(), abs=1e-6)


def test_input_scaling_respects_the_mirror():
    agent = DQN("CartPole-v1", CARTPOLE_MIRROR, method="random")
    agent.learn(210)
    state, seen = agent.policy().state_dict(), agent.agents[0].replay.recent(1000)["obs"]
    assert state["actor.encoder.norm.moments.0.shift"].abs().max() < 1e-6
    torch.testing.assert_close(
        state["actor.encoder.norm.moments.0.scale"].float(),
        seen.square().mean(0).rsqrt(),
        rtol=0.1,
        atol=0,
    )


def test_a_loss_that_is_not_finite_stops_training():
    with pytest.raises(FloatingPointError, match="seed 4"):
        DQN(Counter, seeds=[4], lr=1e30, layer_norm=False).learn(300)
    with pytest.raises(FloatingPointError, match="a reward that is not finite"):
        DQN(partial(Counter, reward=np.nan)).learn(1)


def test_a_task_that_never_pays_is_worth_nothing():
    agent = DQN(partial(Counter, reward=0.0))
    agent.learn(300)
    assert agent.policy().q_values([1.0]).tolist() == [0, 0]


def test_cartpole_is_solved_and_stays_solved():
    agent, returns = DQN("CartPole-v1", CARTPOLE_MIRROR, seeds=[0, 1]), []
    agent.learn(3500)
    for _ in range(3):
        agent.learn(1000)
        returns.append(agent.evaluate(4).mean(1))
    assert np.min(returns) >= 475


@pytest.mark.parametrize(
    "units",
    [
        {},
        {"prize": 1e-6},
        {"prize": 1e5},
        {"prize": 50, "cost": 0.01},
        {"offset": 1e7},
        {"scale": 1e-4},
    ],
    ids=str,
)
@pytest.mark.parametrize("bins", [51, 1])
def test_learning_does_not_depend_on_units(units, bins):
    env = TimeLimit(LongWalk(**units), 20)
    agent = DQN(env, warmup=20, gamma=0.9, n_step=1, epsilon_end=0.5, bins=bins)
    agent.learn(3000)
    prize, cost = units.get("prize", 1), units.get("cost", 0)
    optimal = prize * 0.9**7 - cost * (1 - 0.9**7) / 0.1
    assert agent.evaluate(1).item() == pytest.approx(prize - 7 * cost)
    assert agent.policy().q_values(env.reset()[0]).max() == pytest.approx(optimal, rel=0.1)


@pytest.mark.parametrize("mask_in", ["info", "obs"])
def test_an_illegal_action_is_never_taken_or_bootstrapped_from(mask_in):
    env = Trapdoor(mask_in, sides=(0,))
    agent = DQN(env, **EXPLORING | {"epsilon_end": 0.5, "random_hold": 3})
    agent.learn(1500)
    assert agent.evaluate(5).tolist() == [[-1] * 5]
    policy, (start, _) = agent.policy(), env.reset()
    np.testing.assert_allclose(policy.q_values(start), -0.8, atol=0.03)
    obs, *_, info = env.step(0)
    assert policy.q_values(obs).argmax() == 1
    assert policy(obs, action_mask=info.get("action_mask")) == 0


@pytest.mark.parametrize("method", METHODS[1:])
def test_masks_move_with_the_symmetry(method):
    env = Trapdoor(sides=(0,))
    agent = DQN(env, symtorch.load_symmetry(TRAPDOOR_MIRROR, env), method=method, **EXPLORING)
    agent.learn(1500)
    q = agent.policy().q_values([0, 1, 2])
    np.testing.assert_allclose([q[0, 0], q[1, 1], *q[2]], [-1, -1, -0.8, -0.8], atol=0.03)


@pytest.mark.parametrize(("counts", "together"), [([3, 3, 2], True), ([3, 3, 3, 3], False)])
@pytest.mark.parametrize("method", ["none", "equivariant"])
def test_multidiscrete_actions_are_learned(counts, together, method):
    env, swap = Dials(counts, together), {"swap": [[0, 1]]}
    symmetry = symtorch.load_symmetry({"generators": [{"obs": swap, "action": swap}]}, env)
    agent = DQN(env, symmetry, method=method, epsilon_end=1, lr=3e-3)
    agent.learn(2000)
    assert agent.evaluate(50).mean() > 0.97
    assert agent.policy()(np.zeros((5, len(counts)), int)).shape == (5, len(counts))


def test_an_equivariant_mlp_is_a_network_too():
    env = TimeLimit(Corridor(starts=(1,)), 1)
    symmetry = symtorch.load_symmetry(CORRIDOR_MIRROR, env)
    agent = DQN(
        env, symmetry, network=EquivariantMLP(symmetry, "logits"), **EXPLORING | {"gamma": 0}
    )
    agent.learn(1000)
    np.testing.assert_allclose(agent.policy().q_values([-1, 1]), np.eye(3)[[0, 2]], atol=0.05)


def test_a_policys_state_dict_holds_all_that_it_has_learned():
    trained, untrained = DQN("CartPole-v1"), DQN("CartPole-v1", seeds=[1]).policy()
    trained.learn(300)
    untrained.load_state_dict(trained.policy().state_dict())
    obs = torch.randn(5, 4)
    assert torch.equal(untrained.q_values(obs), trained.policy().q_values(obs))


@pytest.mark.parametrize(
    ("env", "arguments", "cause"),
    [
        ("Pendulum-v1", {}, "needs Discrete actions"),
        ("CartPole-v1", {"method": "orbit"}, "needs a symmetry"),
        ("CartPole-v1", {"method": "orbits"}, "did you mean 'orbit'"),
        ("CartPole-v1", {"hiden": [3]}, "did you mean 'hidden'"),
        ("Acrobot-v1", {"symmetry": CARTPOLE_MIRROR}, "the task has"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(env, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        DQN(env, **arguments)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("method", METHODS)
def test_cuda_converges_too(method):
    env = TimeLimit(Corridor(), 4)
    symmetry = symtorch.load_symmetry(CORRIDOR_MIRROR, env)
    agent = DQN(env, symmetry, method=method, seeds=[0, 1], device="cuda", **EXPLORING)
    agent.learn(2500)
    np.testing.assert_allclose(
        agent.policy(1).q_values(INNER_CELLS), value_iteration((1, 1)), atol=0.03
    )
