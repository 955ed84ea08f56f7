import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env

import symtorch
from symtorch.integrations.gymnasium import MirrorEnv, QuotientEnv
from symtorch.nn import EquivariantMLP
from symtorch.symmetry.spaces import stack
from tests.composed_cases import COMPOSED
from tests.symmetry_cases import CASES, PLANE


class Echo(gymnasium.Env):
    """Pays 1, and reports the action that it got and a mask that allows the first action alone."""

    def __init__(self, spaces):
        self.observation_space, self.action_space = symtorch.Spaces.of(spaces)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        self.obs = self.observation_space.sample()
        count = getattr(self.action_space, "n", None) if not self.action_space.shape else None
        return self.obs, {"action_mask": np.eye(count, dtype=np.int8)[0]} if count else {}

    def step(self, action):
        assert action in self.action_space
        return self.obs, 1.0, False, False, {"got": action}


@pytest.mark.parametrize("name", CASES)
def test_the_agent_sees_the_image_and_its_action_goes_back(name):
    symmetry, by_hand = CASES[name]
    element = 1 if symmetry.order else [0.5]
    env = MirrorEnv(Echo(symmetry), symmetry, element)
    obs, _ = env.reset(seed=0)
    env.action_space.seed(0)
    action = env.action_space.sample()
    expected, image = by_hand(element, env.unwrapped.obs, action)
    _, reward, _, _, info = env.step(image)
    assert obs in env.observation_space
    torch.testing.assert_close(*(stack(env.observation_space, [x]) for x in (obs, expected)))
    torch.testing.assert_close(*(stack(env.action_space, [x]) for x in (info["got"], action)))
    assert reward == pytest.approx(np.e if name == "scaling" else 1)


def test_the_mask_moves_with_the_actions():
    symmetry = CASES["quarter turn"].symmetry
    env = MirrorEnv(Echo(symmetry), symmetry)
    assert env.step(env.reset(seed=0)[1]["action_mask"].argmax())[-1]["got"] == 0


@pytest.mark.parametrize("name", ["CartPole-v1", "Acrobot-v1"])
def test_an_equivariant_policy_makes_the_same_moves_in_the_mirror_and_another_does_not(name):
    torch.manual_seed(0)
    symmetry = symtorch.known_symmetry(gymnasium.make(name))

    def path(policy, element):
        env = MirrorEnv(gymnasium.make(name), symmetry, element)
        obs, _ = env.reset(seed=0)
        for _ in range(7):
            obs, *_ = env.step(int(policy(torch.tensor(obs)).argmax()))
        return env.unwrapped.state

    equivariant = EquivariantMLP(symmetry, "logits")
    np.testing.assert_array_equal(path(equivariant, 0), path(equivariant, 1))
    assert not np.allclose(path(torch.zeros_like, 0), path(torch.zeros_like, 1))


@pytest.mark.filterwarnings("ignore:.*(unwrapped|symmetric and normalized)")
def test_gymnasiums_checker_passes_it_and_its_spec_rebuilds_it():
    env = gymnasium.make("Pendulum-v1")
    env = MirrorEnv(env, symtorch.known_symmetry(env))
    check_env(env, skip_render_check=True)
    np.testing.assert_array_equal(gymnasium.make(env.spec).reset(seed=0)[0], env.reset(seed=0)[0])


def test_an_element_without_a_known_inverse_is_refused():
    with pytest.raises(ValueError, match="below 2"):
        MirrorEnv(Echo(CASES["vector"].symmetry), CASES["vector"].symmetry, 2)
    stretch = symtorch.ParameterisedSymmetry(PLANE, 1, 2, torch.mul, lambda c, x, a: c * a)
    with pytest.raises(ValueError, match="does not undo"):
        MirrorEnv(Echo(PLANE), stretch, [2.0]).reset(seed=0)


class OneLegalAction(Echo):
    """Shows its masks as Gymnasium does for a MultiDiscrete, and as MaskablePPO reads them."""

    def reset(self, *, seed=None, options=None):
        self.masks = tuple(np.eye(4, dtype=np.int8)[[1, 3]])
        return super().reset(seed=seed)[0], {"action_mask": self.masks}

    def action_masks(self):
        return np.concatenate(self.masks).tolist()


@pytest.mark.parametrize("wrap", [QuotientEnv, lambda *given: MirrorEnv(*given, [1, 2, 3, 0])])
def test_masks_of_every_form_follow_a_permutation(wrap):
    symmetry = COMPOSED["transfers"].load()
    env = wrap(OneLegalAction(symmetry), symmetry)
    masks = env.reset(seed=0)[1]["action_mask"]
    np.testing.assert_array_equal(env.get_wrapper_attr("action_masks")(), np.concatenate(masks))
    action = env.action_space.sample(masks)
    assert action.tolist() != [1, 3] == env.step(action)[-1]["got"].tolist()


@pytest.mark.parametrize("name", ["symtorch/Reach-v0", "symtorch/Dispatch-v0", "CartPole-v1"])
def test_a_quotient_looks_the_same_from_any_image_of_the_task(name):
    symmetry = symtorch.known_symmetry(gymnasium.make(name))
    element = symmetry.draw((), torch.Generator().manual_seed(1))
    tasks = gymnasium.make(name), MirrorEnv(gymnasium.make(name), symmetry, element)
    ours, theirs = (QuotientEnv(task, symmetry) for task in tasks)
    assert not np.allclose(*(task.reset(seed=0)[0] for task in tasks))
    np.testing.assert_allclose(ours.reset(seed=0)[0], theirs.reset(seed=0)[0], atol=1e-6)
    for step in range(8):
        (obs, reward, *_), (same, paid, *_) = (
            env.step(step % env.action_space.n) for env in (ours, theirs)
        )
        np.testing.assert_allclose(np.append(obs, reward), np.append(same, paid), atol=1e-6)


@pytest.mark.filterwarnings("ignore:.*(unwrapped|symmetric and normalized|infinity)")
def test_a_quotient_is_an_ordinary_environment_and_its_spec_rebuilds_it():
    env = gymnasium.make("symtorch/Reach-v0")
    env = QuotientEnv(env, symtorch.known_symmetry(env), frame={"origin": [4, 5]})
    check_env(env, skip_render_check=True)
    assert gymnasium.make(env.spec).reset(seed=0)[0][4:].tolist() == [0, 0]


def test_a_quotient_keeps_turned_actions_in_the_box_and_refuses_hindsight():
    symmetry = COMPOSED["pusher"].load()
    task = Echo(symmetry)
    task.compute_reward = np.subtract
    env = QuotientEnv(task, symmetry)
    env.reset(seed=0)
    assert np.abs(env.step(env.action_space.high)[-1]["got"]).max() == pytest.approx(1)
    with pytest.raises(ValueError, match="hindsight replay"):
        env.get_wrapper_attr("compute_reward")(np.zeros(2), np.zeros(2), {})
