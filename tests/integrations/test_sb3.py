from copy import deepcopy

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict
from sb3_contrib import MaskablePPO
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3, HerReplayBuffer
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecCheckNan, VecFrameStack, VecNormalize
from torch.testing import assert_close
from torch.utils._pytree import tree_map

import symtorch
from symtorch.integrations.sb3 import EquivariantPolicy, SymmetricVecNormalize, augment_replay
from tests import symmetry_cases as cases
from tests.composed_cases import SETS
from tests.symmetry_cases import CASES, cyclic, each_part

ROWS = 32
PICTURE = cases.picture(36, 36, 3), {"rot90": [0, 1]}, np.rot90
SEEN = each_part(Dict, {"picture": PICTURE, "heading": cases.COMPASS, "speed": cases.VECTOR})
ARMS = (
    Box(np.float32([[-1, 0], [-1, 0]]), np.float32([[1, 4], [1, 4]])),
    {"flip": 0, "negate": [0], "reflect": [1]},
    lambda a: np.float32([0, 4]) - a[::-1],
)
TASKS = CASES | {
    "picture": cyclic(PICTURE, cases.COMPASS),
    "negative": cyclic(
        (cases.picture(4, 6, 1), {"flip": 1, "reflect": "all"}, lambda x: 255 - x[:, ::-1]),
        cases.LEFT_RIGHT,
    ),
    "dict": cyclic(SEEN, cases.COMPASS),
    "flat dict": cyclic(each_part(Dict, {"b": cases.VECTOR, "a": cases.COMPASS}), cases.COMPASS),
    "cell": cyclic(cases.COMPASS, cases.COMPASS),
    "arms": cyclic(cases.VECTOR, ARMS),
    "dials": cyclic(
        cases.VECTOR, (gymnasium.spaces.MultiDiscrete([3, 3]), {"flip": 0}, lambda a: a[::-1])
    ),
    "goal": cyclic(
        each_part(
            Dict, dict.fromkeys(["observation", "achieved_goal", "desired_goal"], cases.VECTOR)
        ),
        cases.TORQUES,
    ),
}


class Noise(gymnasium.Env):
    """Random observations and rewards, in episodes of five steps."""

    def __init__(self, symmetry):
        self.observation_space = deepcopy(symmetry.observation_space)
        self.action_space = symmetry.action_space
        self.observation_space.seed(0)
        self.space = deepcopy(self.observation_space)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.space.sample(), {}

    def step(self, action):
        self.time += 1
        return self.space.sample(), self.np_random.normal(3, 9), self.time == 5, False, {}

    def action_masks(self):
        return np.arange(gymnasium.spaces.flatdim(self.action_space)) != 0

    def compute_reward(self, achieved, desired, info):
        return -np.linalg.norm(achieved - desired, axis=-1)


def filled(algorithm, name, wrap=lambda env: env, **options):
    symmetry = TASKS[name].symmetry
    policy = "MultiInputPolicy" if isinstance(symmetry.observation_space, Dict) else "MlpPolicy"
    env = wrap(make_vec_env(lambda: Noise(symmetry), 2, seed=0))
    options |= {"buffer_size": 60, "learning_starts": 40, "batch_size": 4}
    return algorithm(policy, env, policy_kwargs={"net_arch": [8]}, seed=0, **options).learn(40)


def replayed(buffer, env=None):
    np.random.seed(0)  # noqa: NPY002 - SB3 draws its rows from NumPy's global generator.
    return buffer.sample(ROWS, env)


def next_elements(model):
    augment = model.replay_buffer.augment
    return augment.symmetry.draw((ROWS,), augment.generator.clone_state()).tolist()


def as_the_task_has_it(model, batch, row):
    def part(x):
        x = x[row].numpy()
        return x.transpose(1, 2, 0) if x.ndim == 3 and x.dtype == np.uint8 else x.squeeze()

    action = batch.actions[row].numpy().reshape(model.action_space.shape)
    if isinstance(model.action_space, Box):
        action = model.policy.unscale_action(action)
    return tree_map(part, batch.observations), action, tree_map(part, batch.next_observations)


@pytest.mark.parametrize(
    ("algorithm", "name", "options"),
    [
        (DQN, "quarter turn", {}),
        (DQN, "quarter turn", {"n_steps": 3}),
        (DQN, "callable", {}),
        (DQN, "picture", {}),
        (DQN, "dict", {}),
        (DQN, "cell", {}),
        (SAC, "off-centre", {"n_steps": 3}),
        (SAC, "goal", {"replay_buffer_class": HerReplayBuffer}),
        (TD3, "arms", {}),
    ],
)
def test_a_sample_is_sb3s_own_with_each_row_mapped(algorithm, name, options):
    model = filled(algorithm, name, **options)
    plain = replayed(model.replay_buffer)
    elements = next_elements(augment_replay(model, TASKS[name].symmetry))
    ours = replayed(model.replay_buffer)
    assert tree_map(lambda x: x is None or (x.shape, x.dtype), ours) == tree_map(
        lambda x: x is None or (x.shape, x.dtype), plain
    )
    assert_close(ours[3:], plain[3:])
    assert (ours.discounts is not None) == ("n_steps" in options)
    for row, element in enumerate(elements):
        obs, action, next_obs = as_the_task_has_it(model, plain, row)
        by_hand = TASKS[name].by_hand
        expected = *by_hand(element, obs, action), by_hand(element, next_obs, action)[0]
        got = as_the_task_has_it(model, ours, row)
        assert_close(*tree_map(np.array, (got, expected)), check_dtype=False, rtol=0, atol=1e-5)
    model.learn(12, reset_num_timesteps=False)
    assert model._n_updates > 0


@pytest.mark.parametrize(
    ("name", "keys", "options"),
    [("vector", None, {}), ("vector", None, {"n_steps": 3}), ("flat dict", ["b"], {})],
)
def test_observations_are_mapped_before_they_are_normalised(name, keys, options):
    model = filled(
        DQN, name, lambda env: VecNormalize(env, clip_reward=1, norm_obs_keys=keys), **options
    )
    env, symmetry = model.get_vec_normalize_env(), TASKS[name].symmetry
    raw, normalised = replayed(model.replay_buffer), replayed(model.replay_buffer, env)
    elements = torch.tensor(next_elements(augment_replay(model, symmetry)))
    ours = replayed(model.replay_buffer, env)
    assert_close(ours[3:], normalised[3:])
    for field in 0, 2:
        images = tree_map(torch.Tensor.numpy, symmetry.map_obs(elements, raw[field]))
        assert_close(tree_map(torch.Tensor.numpy, ours[field]), env.normalize_obs(images))


def test_rewards_are_relabelled_before_they_are_normalised():
    symmetry = TASKS["vector"].symmetry.dynamics_only(lambda s, a, n: a + 5, lambda s, a, n: a == 0)
    model = augment_replay(filled(DQN, "vector", VecNormalize), symmetry)
    env, moved = model.get_vec_normalize_env(), torch.tensor(next_elements(model)) == 1
    batch = replayed(model.replay_buffer, env)
    actions = batch.actions[moved]
    np.testing.assert_allclose(
        batch.rewards[moved], env.normalize_reward(actions.numpy() + 5), 1e-6
    )
    assert_close(batch.dones[moved], (actions == 0).float())
    with pytest.raises(ValueError, match="n_steps=1"):
        augment_replay(filled(DQN, "vector", n_steps=2), symmetry)


@pytest.mark.filterwarnings("ignore:`n_steps=3` is ignored")
def test_the_model_and_its_buffer_survive_saving(tmp_path):
    model = augment_replay(filled(SAC, "continuous", n_steps=3), TASKS["continuous"].symmetry)
    model.save(tmp_path / "model")
    model.save_replay_buffer(tmp_path / "buffer")
    loaded = SAC.load(tmp_path / "model", model.get_env())
    assert (loaded.replay_buffer.n_steps, loaded.replay_buffer.augment.symmetry.order) == (3, 2)
    loaded.load_replay_buffer(tmp_path / "buffer")
    assert_close(replayed(loaded.replay_buffer), replayed(model.replay_buffer))
    loaded.learn(4, reset_num_timesteps=False)


def test_what_cannot_be_augmented_is_refused():
    class Custom(ReplayBuffer): ...

    symmetry = TASKS["vector"].symmetry
    with pytest.raises(ValueError, match="use EquivariantPolicy"):
        augment_replay(PPO("MlpPolicy", Noise(symmetry)), symmetry)
    with pytest.raises(ValueError, match="not Custom"):
        augment_replay(filled(DQN, "vector", replay_buffer_class=Custom), symmetry)
    with pytest.raises(ValueError, match="VecFrameStack"):
        augment_replay(filled(DQN, "vector", lambda env: VecFrameStack(env, 2)), symmetry)


def ppo(env, symmetry, algorithm=PPO, **policy_kwargs):
    options = {"batch_size": 16, "n_epochs": 2} if algorithm is not A2C else {}
    policy_kwargs["symmetry"] = symmetry
    model = algorithm(
        EquivariantPolicy, env, 3e-3, n_steps=16, policy_kwargs=policy_kwargs, seed=0, **options
    )
    return model.learn(32)


def assert_equivariant(policy, name, prepare=lambda obs: obs):
    symmetry, by_hand = TASKS[name]
    pair = cases.sample(symmetry.observation_space, 1), cases.sample(symmetry.action_space, 1)
    pair, results = tree_map(lambda x: x[0].numpy(), pair), []
    for element in range(symmetry.order):
        obs, action = tree_map(np.array, by_hand(element, *pair))
        obs = tree_map(lambda x: x.contiguous(), policy.obs_to_tensor(prepare(obs))[0])
        action = torch.tensor(action).reshape(1, -1).float()
        action = (
            action[0] if isinstance(symmetry.action_space, gymnasium.spaces.Discrete) else action
        )
        value, log_prob, entropy = policy.evaluate_actions(obs, action)
        assert_close(policy.predict_values(obs), value)
        assert_close(policy.get_distribution(obs).log_prob(action), log_prob)
        results.append((value, log_prob, entropy))
    assert_close(results[1:], results[:-1])


@pytest.mark.parametrize(
    "name",
    [
        "quarter turn",
        "arms",
        "off-centre",
        "multi-binary",
        "dials",
        "cell",
        "flat dict",
        "picture",
        "negative",
        "dict",
    ],
)
def test_a_trained_policy_is_equivariant(name):
    symmetry = TASKS[name].symmetry
    assert_equivariant(ppo(Noise(symmetry), symmetry).policy, name)


def test_a_gaussian_under_rotations_stays_round():
    symmetry = TASKS["third of a turn"].symmetry
    policy = EquivariantPolicy(*symtorch.Spaces.of(symmetry), lambda _: 1e-3, symmetry=symmetry)
    policy.log_std.data = torch.tensor([0.3, -1.0])
    assert_equivariant(policy, "third of a turn")


def test_a_users_own_extractor_is_made_equivariant_too():
    class Extractor(BaseFeaturesExtractor):
        def __init__(self, space):
            super().__init__(space, 6)
            self.layer = torch.nn.Linear(5, 6)

        def forward(self, obs):
            return self.layer(obs).sin()

    symmetry = TASKS["continuous"].symmetry
    model = ppo(Noise(symmetry), symmetry, A2C, features_extractor_class=Extractor)
    assert_equivariant(model.policy, "continuous")


@pytest.mark.parametrize(
    ("name", "keys"),
    [("continuous", None), ("off-centre", None), ("skewed", None), ("flat dict", ["b"])],
)
def test_symmetric_statistics_keep_the_policy_equivariant_through_saving(name, keys, tmp_path):
    symmetry = TASKS[name].symmetry
    inner = make_vec_env(lambda: Noise(symmetry))
    env = SymmetricVecNormalize(inner, symmetry, norm_obs_keys=keys)
    model = ppo(env, env.symmetry)
    model.save(tmp_path / "model")
    model.policy.save(tmp_path / "policy")
    env.save(tmp_path / "env")
    normalise = VecNormalize.load(tmp_path / "env", inner).normalize_obs
    for policy in PPO.load(tmp_path / "model").policy, EquivariantPolicy.load(tmp_path / "policy"):
        assert_close(policy.state_dict(), model.policy.state_dict())
        assert_equivariant(policy, name, normalise)


def test_the_policy_starts_with_sb3s_gains():
    symmetry = TASKS["continuous"].symmetry
    ours = PPO(EquivariantPolicy, Noise(symmetry), policy_kwargs={"symmetry": symmetry}).policy
    for name, layer in PPO("MlpPolicy", Noise(symmetry)).policy.named_modules():
        if isinstance(layer, torch.nn.Linear):
            norm = ours.get_submodule(name).dense()[0].norm()
            assert_close(norm, layer.weight.norm())
    with pytest.raises(ValueError, match="use_sde=False"):
        PPO(EquivariantPolicy, Noise(symmetry), use_sde=True, policy_kwargs={"symmetry": symmetry})


def test_a_small_image_is_scaled_as_sb3_scales_it():
    symmetry = TASKS["image turn"].symmetry
    policy = ppo(Noise(symmetry), symmetry).policy
    obs = symmetry.observation_space.sample()
    assert_close(
        policy.extract_features(policy.obs_to_tensor(obs)[0]), torch.tensor(obs).view(1, -1) / 255
    )


def test_normalising_that_breaks_the_symmetry_is_refused():
    symmetry = TASKS["off-centre"].symmetry
    inner = make_vec_env(lambda: Noise(symmetry))
    with pytest.raises(ValueError, match="use SymmetricVecNormalize"):
        ppo(VecCheckNan(VecNormalize(inner)), symmetry)
    with pytest.raises(ValueError, match="the `symmetry` of the SymmetricVecNormalize"):
        ppo(SymmetricVecNormalize(inner, symmetry), symmetry)
    model = ppo(VecNormalize(inner, norm_obs=False), symmetry)
    model.set_env(VecNormalize(inner))
    with pytest.raises(ValueError, match="use SymmetricVecNormalize"):
        model.learn(16)


@pytest.mark.parametrize(("algorithm", "name"), [(SAC, "arms"), (TD3, "arms"), (DQN, "vector")])
def test_an_off_policy_model_is_told_what_to_use(algorithm, name):
    symmetry = TASKS[name].symmetry
    with pytest.raises(ValueError, match=rf"augment_replay\({algorithm.__name__}"):
        algorithm(EquivariantPolicy, Noise(symmetry), policy_kwargs={"symmetry": symmetry})


@pytest.mark.parametrize("symmetry", [TASKS["quarter turn"].symmetry, SETS["servers"].load()])
def test_maskable_ppos_masks_move_with_the_actions(symmetry, tmp_path):
    model = ppo(Noise(symmetry), symmetry, MaskablePPO)
    model.save(tmp_path / "model")
    policy = MaskablePPO.load(tmp_path / "model").policy
    batch = next(model.rollout_buffer.get())
    images = symtorch.RandomAugment(symmetry)(batch)
    assert not torch.equal(images.action_masks, batch.action_masks)
    assert images.action_masks.gather(1, images.actions.long()).all()
    before, after = (
        policy.evaluate_actions(x.observations, x.actions.flatten(), x.action_masks)
        for x in (batch, images)
    )
    assert_close(before, after)
    greedy, _ = policy.predict(images.observations.numpy(), None, None, True, images.action_masks)
    assert images.action_masks[range(16), greedy].all()


SWARM = symtorch.load_symmetry(
    {
        "generators": [{"obs": {"reflect": [0]}, "action": {"negate": [0]}}],
        "permutation": {"obs": {"axis": 0}, "action": "all"},
    },
    symtorch.Spaces(Box(2, 10, (12, 3)), Box(-1, 1, (12, 2))),
)


@pytest.mark.parametrize(
    ("symmetry", "keys"),
    [(SETS["servers"].load(10), None), (SETS["transfers"].load(), ["load"]), (SWARM, None)],
)
def test_a_permutation_gets_set_networks_and_shared_statistics(symmetry, keys, tmp_path):
    env = SymmetricVecNormalize(make_vec_env(lambda: Noise(symmetry)), symmetry, norm_obs_keys=keys)
    ppo(env, env.symmetry, net_arch=[8]).save(tmp_path / "model")
    policy = PPO.load(tmp_path / "model").policy
    assert sum(each.numel() for each in policy.parameters()) < 300
    batch = cases.transitions(symmetry, 6)
    before, after = (
        policy.evaluate_actions(
            policy.obs_to_tensor(env.normalize_obs(tree_map(np.array, each["obs"])))[0],
            each["action"].view(6, -1).squeeze(1),
        )
        for each in (batch, symtorch.RandomAugment(symmetry)(batch))
    )
    assert_close(before, after)
    assert before[0].std() > 1e-3


def test_a_rotation_is_replayed_and_is_refused_by_the_policy():
    symmetry = symtorch.load_symmetry(
        {
            "rotation": {"obs": [[0, 1]], "action": [[0, 1]]},
            "permutation": {"obs": {"axis": 0}, "action": "all"},
        },
        symtorch.Spaces(cases.reals(9, 2), Box(-2, 2, (9, 2))),
    )
    model = SAC("MlpPolicy", Noise(symmetry), buffer_size=20, learning_starts=20).learn(20)
    plain = replayed(model.replay_buffer)
    ours = replayed(augment_replay(model, symmetry).replay_buffer)
    before, after = (
        (x.observations * x.actions.view(-1, 9, 2)).sum(2).sort().values for x in (plain, ours)
    )
    assert_close(before, after)
    assert not torch.allclose(plain.observations, ours.observations)
    with pytest.raises(ValueError, match="QuotientEnv"):
        ppo(Noise(symmetry), symmetry)


def test_spaces_keep_their_dtypes():
    dials = gymnasium.spaces.MultiDiscrete([3, 3], np.int32)
    swap = {"generators": [{"obs": {"flip": 0}, "action": {"flip": 0}}]}
    symmetry = symtorch.load_symmetry(swap, symtorch.Spaces(dials, dials))
    assert ppo(Noise(symmetry), symmetry).policy.symmetry.action_space.dtype == np.int32


def test_a_policy_that_another_model_consults_is_not_taken_for_that_models_own():
    symmetry = TASKS["vector"].symmetry

    class Student(PPO):
        def _setup_model(self):
            super()._setup_model()
            spaces = symtorch.Spaces.of(symmetry)
            self.teacher = EquivariantPolicy(*spaces, lambda _: 0, symmetry=symmetry)

        def train(self):
            self.teacher.set_training_mode(True)

    env = VecNormalize(make_vec_env(lambda: Noise(symmetry)))
    assert Student("MlpPolicy", env, n_steps=2, batch_size=2).learn(2).policy_kwargs == {}
