import pytest
from gymnasium.spaces import flatdim

import symtorch
from symtorch.experiment.config.task import TaskConfig, find_symmetry, make_env
from symtorch.experiment.runs.folder import RunFolder


def test_discovery_reports_the_steps_that_it_took(tmp_path):
    env = make_env("CartPole-v1")
    taken, step = [], env.step
    env.step = lambda action: taken.append(action) or step(action)
    found = find_symmetry(TaskConfig(symmetry="discover"), env, RunFolder(tmp_path))
    assert found.order == 2
    assert RunFolder(tmp_path).notes()["discovery_steps"] == len(taken) <= 50_000
    assert symtorch.load_symmetry(tmp_path / "symmetry.yaml", env).order == 2


@pytest.mark.parametrize(
    "env_id",
    ["ALE/Pong-v5", "MinAtar/Asterix-v1", "MiniGrid-Empty-5x5-v0", "MiniGrid-Fetch-5x5-N2-v0"],
)
def test_ids_of_other_packages_give_numeric_observations(env_id):
    env = make_env(env_id)
    assert flatdim(env.observation_space) > 0
    assert env.reset(seed=0)[0] in env.observation_space


def test_a_mission_is_kept_only_where_it_varies():
    assert "mission" in make_env("MiniGrid-Fetch-5x5-N2-v0").observation_space.spaces
    assert "mission" not in make_env("MiniGrid-Empty-5x5-v0").observation_space.spaces
