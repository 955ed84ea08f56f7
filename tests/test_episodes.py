"""Offline data, as Minari itself records and reads it."""

import gymnasium
import minari
import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_map

import symtorch
from symtorch import OrbitAugment, RandomAugment
from symtorch.episodes import holds_episodes, transitions_of
from tests.symmetry_cases import CASES, sample, transitions

MIRROR = symtorch.known_symmetry(gymnasium.make("CartPole-v1"))


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("minari")
    env = gymnasium.make("CartPole-v1")
    env.action_space.seed(0)
    storage = minari.dataset.minari_storage.MinariStorage.new(
        folder, env.observation_space, env.action_space, env.spec
    )
    storage.update_metadata({"dataset_id": "pole-v0", "minari_version": minari.__version__})
    storage.update_episodes([played(env, seed) for seed in range(12)])
    return minari.MinariDataset(storage)


def played(env, seed):
    observations, steps = [env.reset(seed=seed)[0]], []
    while not steps or not steps[-1][2]:
        action = env.action_space.sample()
        obs, reward, terminated, truncated, _ = env.step(action)
        observations.append(obs)
        steps.append((action, reward, terminated, truncated))
    names = "actions", "rewards", "terminations", "truncations"
    columns = dict(zip(names, map(list, zip(*steps, strict=True)), strict=True))
    return minari.data_collector.EpisodeBuffer(observations=observations, infos={}, **columns)


def assert_real(batch):
    env = gymnasium.make("CartPole-v1").unwrapped
    for row, obs in enumerate(batch["obs"]):
        env.reset()
        env.state = obs
        after, _, terminated, *_ = env.step(batch["action"][row])
        np.testing.assert_allclose(after, batch["next_obs"][row], atol=1e-5)
        assert terminated == batch["terminated"][row]


def test_no_transition_crosses_from_one_episode_to_the_next(dataset):
    batch = transitions_of(dataset)
    assert len(batch["obs"]) == dataset.total_steps
    assert_real(batch)
    assert len(transitions_of(dataset.iterate_episodes(), limit=1)["obs"]) == len(dataset[0])


def test_an_episode_is_mapped_whole_by_one_element(dataset):
    images = RandomAugment(MIRROR, generator=torch.Generator().manual_seed(0))(dataset)
    assert {type(each) for each in images} == {minari.EpisodeData}
    assert_real(transitions_of(images))
    pairs = zip(images, dataset, strict=True)
    assert {(new.observations / old.observations).mean() for new, old in pairs} == {-1, 1}
    assert (RandomAugment(MIRROR)(dataset[0], 1).actions == 1 - dataset[0].actions).all()


def test_the_orbit_of_a_dataset_has_the_originals_first(dataset):
    both = OrbitAugment(MIRROR)(dataset)
    obs = transitions_of(dataset)["obs"]
    np.testing.assert_array_equal(transitions_of(both)["obs"], np.concatenate([obs, -obs]))
    assert len(OrbitAugment(MIRROR)(dataset[0])) == 2


def episode(symmetry, steps=3, **infos):
    tensors = {
        "observations": sample(symmetry.observation_space, steps + 1),
        "actions": sample(symmetry.action_space, steps),
    }
    flags = dict.fromkeys(["terminations", "truncations"], np.zeros(steps, bool))
    return tree_map(np.asarray, tensors) | flags | {"rewards": np.ones(steps), "infos": infos}


@pytest.mark.parametrize("name", ["nested", "tuple", "state-dependent"])
def test_mapping_an_episode_agrees_with_mapping_its_transitions(name):
    augment, data = RandomAugment(CASES[name].symmetry), episode(CASES[name].symmetry)
    np.testing.assert_equal(transitions_of(augment(data, 1)), augment(transitions_of(data), 1))


def test_masks_in_the_infos_move_and_other_infos_are_refused():
    masks = np.array([[1, 0], [1, 1], [0, 1], [0, 1]], bool)
    batch = transitions_of(RandomAugment(MIRROR)(episode(MIRROR, action_mask=masks), 1))
    np.testing.assert_array_equal(batch["action_mask"], masks[:-1, ::-1])
    np.testing.assert_array_equal(batch["next_action_mask"], masks[1:, ::-1])
    with pytest.raises(ValueError, match=r"x_position.* has no role"):
        RandomAugment(MIRROR)(episode(MIRROR, x_position=np.ones(4)))


def test_other_data_is_not_taken_for_episodes():
    rows = episode(MIRROR) | {"observations": np.zeros((3, 4))}
    for other in rows, transitions(MIRROR, 3), gymnasium.make("CartPole-v1"), []:
        assert not holds_episodes(other)
    with pytest.raises(ValueError, match="episode 1 is not in Minari's layout"):
        transitions_of([episode(MIRROR), rows])
    with pytest.raises(ValueError, match="3 rewards, but not as many actions"):
        transitions_of(episode(MIRROR) | {"actions": np.zeros(4)})
