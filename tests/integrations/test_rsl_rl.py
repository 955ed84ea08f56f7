import pytest
import torch
from rsl_rl.env import VecEnv
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict
from torch.testing import assert_close

from symtorch.integrations.rsl_rl import symmetry_cfg

JOINTS = ["left_hip", "left_knee", "right_hip", "right_knee"]
FILE = """
generators:
  - action:
      swap: [[left_hip, right_hip], [left_knee, right_knee]]
      negate: [left_hip, right_hip]
    obs:
      policy:
        frames: 2
        swap: [[left_hip, right_hip], [left_knee, right_knee]]
        negate: [sideways, left_hip, right_hip]
      critic:
        swap: [[left_hip, right_hip], [left_knee, right_knee]]
        negate: [left_hip, right_hip]
"""


def names(joints):
    """The policy sees two whole frames; the critic, each term's history in turn."""
    return {"action": joints, "obs": {"policy": ["sideways", *joints], "critic": 2 * joints}}


class Legs(VecEnv):
    num_envs, num_actions, max_episode_length, device, cfg = 8, 4, 10, "cpu", {}

    def get_observations(self):
        return TensorDict(policy=torch.randn(8, 10), critic=torch.randn(8, 8), batch_size=[8])

    def step(self, actions):
        return self.get_observations(), -(actions - 1).square().sum(1), torch.zeros(8), {}


@pytest.fixture
def path(tmp_path):
    (tmp_path / "legs.yaml").write_text(FILE)
    return tmp_path / "legs.yaml"


def callback(path, joints=JOINTS):
    return symmetry_cfg(path, Legs(), names=names(joints))["data_augmentation_func"]


def test_groups_and_their_histories_are_mirrored_after_the_originals(path):
    obs = TensorDict(
        policy=torch.arange(10.0)[None], critic=torch.arange(8.0)[None], batch_size=[1]
    )
    out, actions = callback(path)(env=None, obs=obs, actions=torch.tensor([[1.0, 2, 3, 4]]))
    assert out.batch_size == (2,)
    assert_close(out[:1].to_dict(), obs.to_dict())
    assert out["policy"][1].tolist() == [0, -3, 4, -1, 2, -5, -8, 9, -6, 7]
    assert out["critic"][1].tolist() == [-2, 3, 0, 1, -6, 7, -4, 5]
    assert actions.tolist() == [[1, 2, 3, 4], [-3, 4, -1, 2]]


def test_one_file_serves_simulators_that_order_their_joints_differently(path):
    order, actions = [0, 2, 1, 3], torch.randn(5, 4)
    _, theirs = callback(path, [JOINTS[i] for i in order])(env=None, actions=actions[:, order])
    assert_close(theirs, callback(path)(env=None, actions=actions)[1][:, order])


def test_either_argument_and_any_group_may_be_missing(path):
    augment, obs = callback(path), Legs().get_observations()
    out, actions = augment(env=None, obs=obs.select("critic"), actions=None)
    assert (out.sorted_keys, actions) == (["critic"], None)
    assert augment(env=None, obs=None, actions=torch.ones(3, 4))[0] is None
    with pytest.raises(ValueError, match=r"says nothing about the groups \['camera'"):
        augment(env=None, obs=obs.set("camera", torch.ones(8, 2)), actions=None)
    with pytest.raises(ValueError, match=r"ends in \(4,\)"):
        augment(env=None, obs=None, actions=torch.ones(3, 8))


def test_a_file_that_forgets_a_group_is_refused():
    with pytest.raises(ValueError, match=r"says nothing about \['critic'"):
        symmetry_cfg({"generators": [{"obs": {"policy": {}}, "action": {}}]}, Legs())


def test_rsl_rls_ppo_learns_a_more_symmetric_policy_with_it(path):
    def asymmetry(**options):
        torch.manual_seed(0)
        env, model = Legs(), {"class_name": "MLPModel", "hidden_dims": [16]}
        symmetry = symmetry_cfg(path, env, names=names(JOINTS), **options)
        algorithm = {"class_name": "PPO", "schedule": "fixed", "learning_rate": 1e-2}
        config = {
            "num_steps_per_env": 8,
            "obs_groups": {"actor": ["policy"], "critic": ["critic"]},
            "actor": model | {"distribution_cfg": {"class_name": "GaussianDistribution"}},
            "critic": model,
            "algorithm": algorithm | {"symmetry_cfg": symmetry},
        }
        runner = OnPolicyRunner(env, config)
        runner.learn(3)
        augment = symmetry["data_augmentation_func"]
        means = runner.get_inference_policy()(augment(obs=env.get_observations())[0])
        return (augment(actions=means[:8])[1] - means).square().mean()

    assert asymmetry(mirror_loss=5.0) < 0.1 * asymmetry(augment=False)


def test_a_group_that_is_never_listed_gives_each_row_its_own_images():
    turns = {"obs": {"policy": [[0, 1]], "critic": []}, "action": [[0, 1]]}
    augment = symmetry_cfg({"rotation": turns}, Legs(), draws=2)["data_augmentation_func"]
    obs = Legs().get_observations().select("policy")
    images = augment(obs=obs)[0]["policy"]
    assert_close(images[:8], obs["policy"])
    assert_close(images[:, :2].norm(dim=1), obs["policy"][:, :2].norm(dim=1).repeat(3))
    assert len(images[:, 0].unique()) == 24
    # The mirror loss maps actions in a later call, and an equivariant policy must score 0 there.
    assert_close(augment(actions=obs["policy"][:, :4])[1], images[:, :4])
    assert not torch.equal(augment(obs=obs)[0]["policy"], images)


def test_scaled_rewards_are_refused():
    scaling = {"obs": {"policy": [0], "critic": []}, "action": [], "limit": 2, "eta_power": 1}
    with pytest.raises(ValueError, match="must not be scaled"):
        symmetry_cfg({"scaling": scaling}, Legs())
