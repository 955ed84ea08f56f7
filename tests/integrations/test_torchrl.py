import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Dict
from tensordict import TensorDict
from torch.testing import assert_close
from torchrl.collectors import Collector
from torchrl.data import LazyTensorStorage, MultiStep, SliceSampler, TensorDictReplayBuffer
from torchrl.envs import Compose, GymWrapper, InitTracker, RewardSum, StepCounter, TransformedEnv
from torchrl.modules import QValueActor
from torchrl.objectives import DQNLoss

import symtorch
from symtorch.integrations.torchrl import SymmetryTransform
from tests import symmetry_cases as cases
from tests.composed_cases import SETS

GRID = symtorch.known_symmetry(gymnasium.make("symtorch/GridGoal-v0"))
CARTPOLE = symtorch.known_symmetry(gymnasium.make("CartPole-v1"))


def rollout(env, steps=40, **options):
    env = GymWrapper(env, **options)
    env.set_seed(0)
    torch.manual_seed(0)
    return env.rollout(steps, break_when_any_done=False)


def buffer_of(data, symmetry, **options):
    transform = SymmetryTransform(symmetry, generator=torch.Generator().manual_seed(0))
    buffer = TensorDictReplayBuffer(storage=LazyTensorStorage(100), transform=transform, **options)
    buffer.extend(data)
    return buffer


@pytest.mark.parametrize("categorical", [False, True])
def test_samples_are_new_transitions_that_the_simulator_makes(categorical):
    data = rollout(gymnasium.make("symtorch/GridGoal-v0"), categorical_action_encoding=categorical)
    buffer, env = buffer_of(data, GRID), gymnasium.make("symtorch/GridGoal-v0").unwrapped
    batch = buffer.sample(64)
    assert (batch.batch_size, batch["action"].dtype) == ((64,), data["action"].dtype)
    assert (batch["observation"] != data["observation"][batch["index"]]).flatten(1).any(
        1
    ).sum() > 40
    for row in batch:
        env.agent, env.goal = (divmod(int(plane.argmax()), 7) for plane in row["observation"])
        after, reward, *_ = env.step(int(row["action"] if categorical else row["action"].argmax()))
        assert_close(row["next", "observation"], torch.tensor(after))
        assert row["next", "reward"] == reward
    assert_close(buffer.storage[:]["observation"], data["observation"])
    assert buffer[3].batch_size == ()


@pytest.mark.parametrize("with_ids", [False, True])
def test_a_slice_of_a_trajectory_gets_one_element(with_ids):
    data = rollout(gymnasium.make("CartPole-v1"), 80)
    if with_ids:
        data["collector", "traj_ids"] = data["next", "done"][:, 0].roll(1).cumsum(0)
    sampler = SliceSampler(slice_len=4, **({} if with_ids else {"end_key": ("next", "done")}))
    batch = buffer_of(data, CARTPOLE, sampler=sampler).sample(96)
    stored = data["observation"][batch["index"].flatten()]
    signs = (batch["observation"] / stored).view(24, 16)
    assert set(signs.mean(1).tolist()) == {-1, 1}


def test_a_collectors_q_values_follow_the_action_into_torchrls_dqn_loss():
    env = GymWrapper(gymnasium.make("CartPole-v1"))
    actor = QValueActor(torch.nn.Linear(4, 2), in_keys=["observation"], spec=env.action_spec)
    data = next(iter(Collector(env, actor, frames_per_batch=40, total_frames=40)))
    batch = buffer_of(data, CARTPOLE).sample(32)
    assert_close(batch["action_value"].argmax(1), batch["action"].argmax(1))
    assert not torch.equal(batch["action"], data["action"][batch["index"]])
    assert DQNLoss(actor, action_space=env.action_spec, delay_value=False)(batch)["loss"] > 0


def test_whole_sequences_get_one_element():
    data = rollout(gymnasium.make("CartPole-v1")).reshape(10, 4)
    signs = (SymmetryTransform(CARTPOLE)(data)["observation"] / data["observation"]).view(10, 16)
    assert set(signs.mean(1).tolist()) == {-1, 1}


def test_a_dict_observation_is_found_in_keys_of_its_own():
    space = cases.each_part(Dict, {"observation": cases.VECTOR, "heading": cases.COMPASS})
    symmetry = cases.cyclic(space, cases.COMPASS).symmetry

    class Spin(gymnasium.Env):
        observation_space, action_space = space[0], cases.COMPASS[0]

        def reset(self, *, seed=None, options=None):
            return self.step(0)[0], {}

        def step(self, action):
            sign = (-1) ** int(action)
            state = {"observation": np.float32([sign, 0, 0, 0, 7]), "heading": int(action)}
            return state, 0.0, False, False, {}

    data = rollout(Spin())
    batch = buffer_of(data, symmetry).sample(32)
    assert set(SymmetryTransform(symmetry)(data).keys(True)) == set(data.keys(True))
    assert not torch.equal(batch["action"], data["action"][batch["index"]])
    assert_close(batch["next", "heading"], batch["action"])
    assert_close(batch["next", "observation"][:, 0], (-1.0) ** batch["action"].argmax(1))


def test_relabelling_rewrites_the_next_step_and_not_this_one():
    symmetry = CARTPOLE.dynamics_only(lambda s, a, n: a + 5, lambda s, a, n: a == 0)
    data = rollout(gymnasium.make("CartPole-v1"))
    batch = buffer_of(data, symmetry).sample(32)
    moved = batch[batch["next", "reward"][:, 0] > 1]
    action = moved["action"].argmax(1, keepdim=True)
    assert len(moved) > 4
    assert_close(moved["next", "reward"], action + 5.0)
    assert_close(moved["next", "done"], action == 0)
    assert not moved["terminated"].any()


def test_a_buffers_state_holds_the_generator():
    data = TensorDict(observation=torch.randn(1, 4), batch_size=[1])
    ours, theirs = buffer_of(data, CARTPOLE), buffer_of(data, CARTPOLE)
    ours.sample(32)
    theirs.load_state_dict(ours.state_dict())
    assert_close(ours.sample(32)["observation"], theirs.sample(32)["observation"])


def test_it_refuses_to_transform_an_environment():
    env = TransformedEnv(GymWrapper(gymnasium.make("CartPole-v1")), SymmetryTransform(CARTPOLE))
    with pytest.raises(ValueError, match="for a replay buffer"):
        env.rollout(2)


@pytest.mark.parametrize("name", ["pixels", "frames", "masked_action"])
def test_a_key_that_the_symmetry_does_not_cover_is_refused(name):
    data = rollout(gymnasium.make("CartPole-v1"), 4).set(name, torch.zeros(4, 2))
    with pytest.raises(ValueError, match=f"'{name}' has no role"):
        SymmetryTransform(CARTPOLE)(data)


def test_pixels_alone_are_the_observation():
    pixels, actions = cases.sample(GRID.observation_space, 9), torch.arange(8) % 4
    data = TensorDict(pixels=pixels[:-1], action=actions, next={"pixels": pixels[1:]}, batch_size=8)
    out = buffer_of(data, GRID).sample(8)
    elements = GRID.draw((8,), torch.Generator().manual_seed(0))
    alone = SymmetryTransform(GRID, generator=torch.Generator().manual_seed(0))(data)
    assert_close(alone["next", "pixels"], GRID.map_obs(elements[0], pixels[1:]))
    assert not torch.equal(out["pixels"], pixels[out["index"]])


def test_torchrls_own_bookkeeping_follows_its_row():
    env = GymWrapper(gymnasium.make("CartPole-v1"))
    data = TransformedEnv(env, Compose(StepCounter(), RewardSum(), InitTracker())).rollout(8)
    data = MultiStep(0.9, 2)(data)
    out = SymmetryTransform(CARTPOLE)(data)
    signs = out["observation"] / data["observation"]
    assert_close(out["next", "observation"], signs * data["next", "observation"])
    assert_close(out["next", "step_count"], data["next", "step_count"])


def test_rows_one_hot_actions_and_masks_follow_a_permutation():
    symmetry = SETS["servers"].load(rows=10)
    obs = torch.randn(16, 10, 2)
    best = torch.nn.functional.one_hot(obs[..., 0].argmin(1), 10)
    data = TensorDict(observation=obs, action=best, action_mask=obs[..., 1] > 0, batch_size=16)
    out = buffer_of(data, symmetry).sample(16)
    assert not torch.equal(out["action"], best[out["index"]])
    assert_close(out["action"].argmax(1), out["observation"][..., 0].argmin(1))
    assert_close(out["action_mask"], out["observation"][..., 1] > 0)
