"""TorchRL's and rsl_rl's adapters on a GPU. Stable-Baselines3 takes one in its own tests."""

import gymnasium
import pytest
import torch
from rsl_rl.runners import OnPolicyRunner
from torch.testing import assert_close
from torchrl.data import LazyTensorStorage, TensorDictReplayBuffer

from symtorch.integrations.rsl_rl import symmetry_cfg
from symtorch.integrations.torchrl import SymmetryTransform
from tests.integrations.test_rsl_rl_robots import CASES, EQUIVARIANT, Robot, config_for
from tests.integrations.test_torchrl import GRID, rollout


class RobotOnGpu(Robot):
    device = "cuda"

    def get_observations(self):
        return super().get_observations().cuda()

    def step(self, actions):
        obs, rewards, dones, extras = super().step(actions.cpu())
        return obs, rewards.cuda(), dones.cuda(), extras


def test_torchrl_maps_a_buffer_on_the_gpu_as_one_on_the_cpu():
    data = rollout(gymnasium.make("symtorch/GridGoal-v0"))

    def mapped(device):
        transform = SymmetryTransform(GRID, generator=torch.Generator().manual_seed(0))
        storage = LazyTensorStorage(100, device=device)
        buffer = TensorDictReplayBuffer(storage=storage, transform=transform)
        buffer.extend(data)
        return buffer[:32].exclude("index")

    assert_close(mapped("cuda").to_dict(), mapped("cpu").cuda().to_dict())


def test_rsl_rls_own_ppo_trains_with_the_callback():
    description, model, _ = CASES["mlp"]
    config = config_for(symmetry_cfg(description, mirror_loss=1.0), "PPO", model)
    runner = OnPolicyRunner(RobotOnGpu(), config, device="cuda")
    before = runner.alg.actor.mlp[0].weight.clone()
    runner.learn(2)
    assert runner.alg.actor.mlp[0].weight.isfinite().all()
    assert not torch.equal(runner.alg.actor.mlp[0].weight, before)


@pytest.mark.parametrize("description, model, noise", CASES.values(), ids=CASES)
def test_rsl_rls_equivariant_policy_follows_the_mirror(description, model, noise, tmp_path):
    symmetry = symmetry_cfg(description)
    mirror = symmetry["data_augmentation_func"]
    config = config_for(symmetry, EQUIVARIANT, model, **noise)
    runner = OnPolicyRunner(RobotOnGpu(), config, device="cuda")
    runner.learn(2)
    runner.export_policy_to_jit(str(tmp_path))
    runner.alg.actor.reset()
    means = runner.get_inference_policy()(mirror(runner.env, runner.env.get_observations())[0])
    assert means.is_cuda
    assert_close(mirror(actions=means[:8])[1], means, atol=1e-4, rtol=1e-4)
