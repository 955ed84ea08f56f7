"""The callback as Isaac Lab handles it, and the equivariant networks, in rsl_rl's own runner."""

import copy
import importlib
import inspect
import pickle
from types import SimpleNamespace

import onnxruntime
import pytest
import torch
import yaml
from rsl_rl.env import VecEnv
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict
from torch.testing import assert_close

from symtorch import SymmetryError
from symtorch.integrations.rsl_rl import symmetry_cfg

JOINTS = ["left_hip", "right_hip", "left_knee", "right_knee"]
DESCRIPTION = {
    "mirror": {"swap": [["left_*", "right_*"]], "negate": ["*_hip"]},
    "default_pose": {"left_knee": 0.5},
    "action": {"joint_targets": "all", "scale": 0.5},
    "obs": {"policy": ["command", "joint_offsets"], "extra": ["axial", "action"]},
}
UNEQUAL_SCALES = DESCRIPTION | {"action": {"joint_targets": "all", "scale": {"left_*": 0.5}}}
EQUIVARIANT = "symtorch.integrations.rsl_rl:EquivariantPPO"
MLP = {"class_name": "MLPModel", "hidden_dims": [15, 8], "obs_normalization": True}
RNN = MLP | {"class_name": "RNNModel", "rnn_hidden_dim": 7, "rnn_num_layers": 2}


class Robot(VecEnv):
    """Lopsided observations and rewards, behind the attributes of Isaac Lab's wrapper."""

    num_envs, num_actions, max_episode_length, device, cfg = 8, 4, 10, "cpu", {}

    def __init__(self, joints=JOINTS):
        self.unwrapped = SimpleNamespace(scene={"robot": SimpleNamespace(joint_names=joints)})

    def get_observations(self):
        policy, extra = 1 + torch.randn(2, 8, 7) * torch.arange(1, 8)
        return TensorDict(policy=policy, extra=extra, batch_size=[8])

    def step(self, actions):
        rewards = -(actions - torch.arange(4)).square().sum(1)
        return self.get_observations(), rewards, (torch.rand(8) < 0.2).long(), {}


def config_for(symmetry, algorithm="PPO", model=MLP, **noise):
    return {
        "num_steps_per_env": 6,
        "obs_groups": {"actor": ["policy", "extra"], "critic": ["extra", "policy"]},
        "actor": model | {"distribution_cfg": {"class_name": "GaussianDistribution"} | noise},
        "critic": dict(model),
        "algorithm": {
            "class_name": algorithm,
            "symmetry_cfg": symmetry,
            "num_learning_epochs": 1,
            "num_mini_batches": 2,
            "learning_rate": 0.02,
            "schedule": "fixed",
        },
    }


def runner_for(*arguments, **options):
    torch.manual_seed(0)
    return OnPolicyRunner(Robot(), config_for(*arguments, **options))


def as_text(symmetry):
    """The config after Isaac Lab has turned its function into text, and dumped it."""
    function = symmetry["data_augmentation_func"]
    name = f"{function.__module__}:{function.__name__}"
    return yaml.safe_load(yaml.safe_dump(symmetry | {"data_augmentation_func": name}))


def test_the_callback_is_found_again_by_its_name_alone(tmp_path):
    (path := tmp_path / "robot.yaml").write_text(yaml.safe_dump(DESCRIPTION))
    symmetry = symmetry_cfg(path)
    path.unlink()
    callback = symmetry["data_augmentation_func"]
    module, name = as_text(symmetry)["data_augmentation_func"].split(":")
    assert name.isidentifier() and callback.__qualname__ == name
    assert list(inspect.signature(callback).parameters) == ["env", "obs", "actions"]
    found = getattr(importlib.import_module(module), name)
    for each in found, copy.deepcopy(callback), pickle.loads(pickle.dumps(callback)):
        _, actions = each(env=Robot(), obs=None, actions=torch.tensor([[1.0, 2, 3, 4]]))
        # The left knee's target, 0.5 + 0.5 * 3, goes to the right knee, whose default is 0.
        assert actions.tolist() == [[1, 2, 3, 4], [-2, -1, 3, 4]]


def test_ppo_trains_alike_from_the_callback_and_from_its_name():
    def trained(symmetry):
        runner = runner_for(symmetry)
        runner.learn(1)
        return runner.alg.get_policy().state_dict()

    symmetry = symmetry_cfg(DESCRIPTION, mirror_loss=1.0)
    by_name, plain = trained(as_text(symmetry)), trained(None)
    assert_close(by_name, trained(symmetry))
    assert not torch.equal(by_name["mlp.0.weight"], plain["mlp.0.weight"])


def test_the_order_of_the_joints_is_each_simulators_own():
    callback = symmetry_cfg(DESCRIPTION)["data_augmentation_func"]
    actions, order = torch.randn(5, 4), [2, 0, 3, 1]
    expected = callback(Robot(), actions=actions)[1][:, order]
    other = Robot([JOINTS[i] for i in order])
    assert_close(callback(other, actions=actions[:, order])[1], expected)
    with pytest.raises(SymmetryError, match="but the simulator has"):
        symmetry_cfg(DESCRIPTION | {"joints": JOINTS}, other)
    given = symmetry_cfg(DESCRIPTION, other, joints=JOINTS)["data_augmentation_func"]
    assert_close(given(actions=actions)[1][:, order], expected)


CASES = {
    "mlp": (DESCRIPTION, MLP, {}),
    "raw": (DESCRIPTION, MLP | {"obs_normalization": False}, {"std_type": "log"}),
    "unequal scales": (UNEQUAL_SCALES, MLP, {}),
    "unequal scales, log std": (UNEQUAL_SCALES, MLP, {"std_type": "log"}),
    "learned noise": (
        DESCRIPTION,
        MLP,
        {"class_name": "HeteroscedasticGaussianDistribution", "std_type": "log"},
    ),
    "gru": (DESCRIPTION, RNN | {"rnn_type": "gru"}, {}),
    "lstm": (DESCRIPTION, RNN | {"rnn_type": "lstm"}, {}),
}


@pytest.mark.parametrize("description, model, noise", CASES.values(), ids=CASES)
def test_actions_noise_and_values_follow_the_mirror_throughout_training(description, model, noise):
    symmetry = symmetry_cfg(description)
    runner = runner_for(as_text(symmetry), EQUIVARIANT, model, **noise)
    actor, critic, mirror = runner.alg.actor, runner.alg.critic, symmetry["data_augmentation_func"]

    @torch.no_grad()
    def check():
        for each in actor, critic:
            each.reset()
        for _ in range(3):
            obs, _ = mirror(runner.env, runner.env.get_observations())
            actions, values = actor(obs, stochastic_output=True), critic(obs)
            means, std = actor.output_mean, actor.output_std
            assert_close(mirror(actions=means[:8])[1], means)
            assert_close(values[:8], values[8:])
            # Scales of 2 and 1/2 cancel in the density, so an action and its image are as likely.
            log_prob = actor.get_output_log_prob(mirror(actions=actions[:8])[1])
            assert_close(log_prob[:8], log_prob[8:], atol=1e-4, rtol=0)
        for each in actor, critic:
            each.reset()
        return std

    before = check()
    if description is DESCRIPTION:
        assert_close(before, torch.ones(16, 4))
    runner.learn(2)
    assert (check() != before).all()


def test_the_normaliser_standardises_observations_together_with_their_images():
    symmetry = symmetry_cfg(DESCRIPTION)
    runner = runner_for(symmetry, EQUIVARIANT)
    obs = runner.env.get_observations()
    runner.alg.actor.update_normalization(obs)
    both, _ = symmetry["data_augmentation_func"](runner.env, obs)
    rows = torch.cat([both["policy"], both["extra"]], 1)
    expected = (rows - rows.mean(0)) / (rows.std(0, correction=0) + 0.01)
    assert_close(runner.alg.actor.obs_normalizer(rows), expected)


@pytest.mark.parametrize("case", ["learned noise", "gru", "lstm"])
def test_checkpoints_and_exports_act_as_the_trained_policy(case, tmp_path):
    description, model, noise = CASES[case]
    runner, loaded = (
        runner_for(symmetry_cfg(description), EQUIVARIANT, model, **noise) for _ in range(2)
    )
    runner.learn(1)
    torch.save(runner.alg.save() | {"iter": 1, "infos": None}, tmp_path / "model.pt")
    loaded.load(tmp_path / "model.pt")
    runner.export_policy_to_jit(tmp_path)
    scripted = torch.jit.load(tmp_path / "policy.pt")
    policy, restored = runner.get_inference_policy(), loaded.get_inference_policy()
    policy.reset()
    for _ in range(3):
        obs = runner.env.get_observations()[:1]
        flat, expected = torch.cat([obs["policy"], obs["extra"]], 1), policy(obs)
        assert_close(restored(obs), expected)
        with torch.no_grad():
            assert_close(scripted(flat), expected)
    if case == "gru":
        runner.export_policy_to_onnx(tmp_path)
        session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
        inputs = {"obs": flat.numpy(), "h_in": policy.get_hidden_state().detach().numpy()}
        assert_close(torch.from_numpy(session.run(None, inputs)[0]), policy(obs))


def test_equivariant_ppo_says_what_it_lacks():
    with pytest.raises(SymmetryError, match="needs a symmetry_cfg"):
        runner_for(None, EQUIVARIANT)
    with pytest.raises(SymmetryError, match="not CNNModel"):
        runner_for(symmetry_cfg(DESCRIPTION), EQUIVARIANT, MLP | {"class_name": "CNNModel"})
    with pytest.raises(SymmetryError, match="needs the environment"):
        symmetry_cfg(DESCRIPTION)["data_augmentation_func"](actions=torch.ones(1, 4))
