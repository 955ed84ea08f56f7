"""Saved models hold plain records, and those that version 0.1 saved, in `stored/`, still load."""

import base64
import json
import math
import re
import zipfile
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3 import DQN, PPO, TD3
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize
from torch.testing import assert_close

from symtorch.integrations.sb3 import EquivariantPolicy
from tests.integrations.test_sb3 import Noise

STORED = Path(__file__).parent / "stored"
pytestmark = pytest.mark.filterwarnings("ignore:`n_steps=2` is ignored")


def names_classes_of_symmetry(path):
    content = path.read_bytes()
    if path.suffix == ".zip":
        saved = json.loads(zipfile.ZipFile(path).read("data")).values()
        pickles = (each.get(":serialized:", "") for each in saved if isinstance(each, dict))
        content = b"".join(map(base64.b64decode, pickles))
    return re.search(rb"symtorch\.(symmetry|augment|fields|nn|diagnose)", content) is not None


@pytest.fixture
def both(tmp_path):
    """What a stored file loads as, and what that loads as once it is saved again."""

    def load_twice(name, load, save=lambda loaded, path: loaded.save(path)):
        save(first := load(STORED / name), tmp_path / name)
        assert names_classes_of_symmetry(STORED / name)
        assert not names_classes_of_symmetry(tmp_path / name)
        return first, load(tmp_path / name)

    return load_twice


def values(policy, obs):
    return policy.predict_values(policy.obs_to_tensor(obs)[0]).flatten().tolist()


def test_a_policy_and_its_normaliser_answer_as_they_did(both):
    models = both("ppo.zip", PPO.load)
    policies = [each.policy for each in models] + [*both("policy.pt", EquivariantPolicy.load)]
    inner = make_vec_env(lambda: Noise(models[0]))
    for env in both("normaliser.pkl", lambda path: VecNormalize.load(path, inner)):
        obs = env.normalize_obs(np.float32([[3, 4], [9, 7]]))
        for policy in policies:
            assert values(policy, obs) == pytest.approx([0.47259739, -0.22775939], abs=1e-5)
            action = policy.predict(obs, deterministic=True)[0][1]
            assert action == pytest.approx([-0.06825006, -0.07230765], abs=1e-5)
        PPO.load(STORED / "ppo.zip", env).learn(16)
        assert env.obs_rms.mean[0] == pytest.approx(6)


def test_weights_that_were_trained_on_unscaled_pixels_still_get_them(both):
    obs = np.arange(18, dtype=np.uint8).reshape(2, 3, 3, 1) % 5
    for model in both("ppo_pixels.zip", PPO.load):
        assert values(model.policy, obs) == pytest.approx([-1.02836382, -1.20643187], abs=1e-5)


def buffers(both, algorithm, name):
    def load(path):
        model = algorithm.load(STORED / f"{name}.zip")
        model.load_replay_buffer(path)
        return model

    return both(f"{name}.pkl", load, algorithm.save_replay_buffer)


def test_an_n_step_buffer_goes_on_mirroring_its_rows(both):
    for model in *both("dqn.zip", DQN.load), *buffers(both, DQN, "dqn"):
        model.set_env(gymnasium.make("CartPole-v1"))
        buffer = model.learn(8).replay_buffer
        rows = buffer.observations[: buffer.size(), 0, 0].tolist()
        sampled = buffer.sample(64).observations[:, 0].tolist()
        assert buffer.n_steps == 2
        assert {(x in rows) - (-x in rows) for x in sampled} == {-1, 1}


def test_a_buffer_keeps_its_rows_its_rotation_and_its_draws(both):
    first, second = (each.replay_buffer for each in buffers(both, TD3, "td3"))
    assert first.observations[0, 0] == pytest.approx([0.12573022, -0.13210486, 0.64042264])
    assert_close(first.augment.state_dict(), second.augment.state_dict())
    assert second.sample(4).actions.shape == (4, 2)


@pytest.mark.parametrize(
    ("algorithm", "name", "element", "image", "eta", "limit"),
    [
        (TD3, "td3", math.pi / 2, [-2, 1, 3], 1, math.pi),
        (DQN, "translation", 0.5, [1.5, 2, 3], 1, 2),
        (DQN, "scaling", math.log(2), [2, 4, 3], 4, math.log(2)),
    ],
)
def test_an_infinite_family_maps_as_it_did(both, algorithm, name, element, image, eta, limit):
    for model in both(f"{name}.zip", algorithm.load):
        batch = {"obs": torch.tensor([[1.0, 2, 3]]), "reward": torch.ones(1)}
        out = (augment := model.replay_buffer.augment)(batch, torch.tensor([[element]]))
        assert [*out["obs"][0], *out["reward"]] == pytest.approx([*image, eta], abs=1e-6)
        assert augment.symmetry.draw((999,), torch.Generator()).max() == pytest.approx(limit, 0.02)


def test_a_discovered_symmetry_maps_as_it_did(both):
    for model in both("discovered.zip", DQN.load):
        out = model.replay_buffer.augment({"obs": torch.ones(1, 4), "action": torch.zeros(1)}, 1)
        assert (out["obs"].tolist(), out["action"].tolist()) == ([[-1] * 4], [1])
