"""DQN and SAC on a GPU, with each kind of network and group."""

import gymnasium
import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

import symtorch
from symtorch import DQN, SAC, known_symmetry, load_symmetry
from symtorch.rl.tensors import host_copy
from tests.control_tasks import PLANE
from tests.dqn.test_update import large_pictures
from tests.toy_tasks import TRAPDOOR_MIRROR, Dials, Trapdoor

SMALL = {"hidden": [32, 32], "batch_size": 16, "warmup": 20, "wait_for_reward": False}
BURSTS = {"train_every": 3, "updates": 3}


def task(name, declared=None):
    env = gymnasium.make(name) if isinstance(name, str) else name
    return env, load_symmetry(declared, env) if declared else known_symmetry(env)


def dropout():
    return nn.Sequential(nn.Linear(4, 16), nn.Dropout(0.2), nn.Linear(16, 2))


METHODS = "none", "random", "orbit", "equivariant", "quotient"
CASES = {
    **{f"dqn {x}": (DQN, task("CartPole-v1"), {"method": x}) for x in METHODS},
    **{f"sac {x}": (SAC, task("Pendulum-v1"), {"method": x}) for x in METHODS},
    "prioritised": (DQN, task("CartPole-v1"), {"prioritised": True, "num_envs": 2}),
    "one bin": (DQN, task("Acrobot-v1"), {"bins": 1}),
    "planes": (DQN, task("symtorch/GridGoal-v0"), {}),
    "folded planes": (DQN, task("symtorch/GridGoal-v0"), {"method": "quotient"}),
    "pixels": (DQN, large_pictures(), {}),
    "masks": (DQN, task(Trapdoor(), TRAPDOOR_MIRROR), {}),
    "branches": (DQN, (Dials([5, 5, 5]), None), {}),
    "shifts": (DQN, task("symtorch/Reach-v0"), {}),
    "set network": (DQN, task("symtorch/Dispatch-v0"), {}),
    "sorted rows": (DQN, task("symtorch/Dispatch-v0"), {"method": "quotient"}),
    "hindsight and turns": (SAC, task("Walk-v0", PLANE), {}),
    "dropout": (DQN, task("CartPole-v1"), {"network": dropout}),
}
BUILT_IN = [name for name in CASES if name != "dropout"]


def build(name, device="cuda"):
    algorithm, (env, symmetry), settings = CASES[name]
    return algorithm(env, symmetry, device=device, **SMALL | BURSTS | settings)


def weights(agent):
    state = agent.agents[0].learner.state_dict()
    return host_copy({name: x for name, x in state.items() if isinstance(x, torch.Tensor)})


@pytest.mark.parametrize("name", CASES)
def test_a_run_that_is_stopped_and_resumed_ends_as_one_that_was_not(name):
    whole, first, second = build(name), build(name), build(name)
    whole.learn(90)
    first.learn(40)
    second.load_state_dict(first.state_dict())
    second.learn(50)
    assert_close(weights(second), weights(whole), rtol=0, atol=0)


@pytest.mark.parametrize("name", CASES)
def test_a_run_moves_between_the_gpu_and_the_cpu(name):
    gpu, cpu = build(name), build(name, "cpu")
    gpu.learn(40)
    cpu.load_state_dict(gpu.state_dict())
    np.testing.assert_allclose(gpu.evaluate(3, 5), cpu.evaluate(3, 5), rtol=1e-3, atol=1e-3)
    assert gpu.agents[0].scalars().keys() >= cpu.agents[0].scalars().keys()
    cpu.learn(10)
    gpu.load_state_dict(cpu.state_dict())
    assert_close(gpu.policy().state_dict(), cpu.policy().state_dict())
    assert np.isfinite(gpu.learn(10)[0].loss)


@pytest.mark.parametrize("name", [name for name in BUILT_IN if CASES[name][0] is DQN])
def test_dqn_updates_as_on_the_cpu(name):
    gpu, cpu = build(name), build(name, "cpu")
    cpu.learn(30)
    gpu.load_state_dict(cpu.state_dict())
    for _ in range(3):
        found, wanted = (
            x.learner.update_burst(x.minibatches.sample(2)) for x in (*gpu.agents, *cpu.agents)
        )
        assert_close(host_copy(found), wanted, atol=1e-2, rtol=1e-2)


def test_training_leaves_the_gpus_own_generator_alone():
    before = torch.cuda.get_rng_state()
    build("sac random").learn(40)
    assert torch.equal(torch.cuda.get_rng_state(), before)


def test_sac_swings_the_pendulum_up():
    agent = SAC(*task("Pendulum-v1"), device="cuda")
    agent.learn(4000)
    assert agent.evaluate(10).mean() > -300


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
def test_a_sweep_on_the_gpu_saves_policies_for_the_cpu(env, tmp_path):
    keys = {"env": env, "device": "cuda", "steps": 400, "seeds": 2, "workers": 2}
    symtorch.train(**keys, out=str(tmp_path), sweep={"method": ["none", "random"]})
    policy = symtorch.load_policy(tmp_path / "method=random" / "seed_1")
    assert policy(gymnasium.make(env).reset(seed=0)[0]).is_cpu
