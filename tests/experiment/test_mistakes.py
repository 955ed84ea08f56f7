"""Slips that newcomers make end in a message that says what to do."""

import subprocess
import sys

import gymnasium
import pytest
import torch
from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.spaces import Box
from gymnasium.wrappers import TransformObservation

import symtorch
from symtorch.experiment.config.loading import config_from, load_config
from symtorch.experiment.config.task import make_env

SINKING = """
import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv

class Sinking(CartPoleEnv):
    def step(self, action):
        return self.lifeboat

gymnasium.register("Sinking-v0", Sinking)
"""


@pytest.fixture(scope="module")
def agent():
    return symtorch.SAC("Pendulum-v1", hidden=[8], buffer_size=10)


def test_resuming_a_run_that_is_not_there_starts_no_default_one(tmp_path):
    place = [f"out={tmp_path / 'typo'}", "resume=true", "steps=100"]
    with pytest.raises(ValueError, match=r"there is no run in .*typo"):
        load_config(place)
    assert load_config([*place, "env=Acrobot-v1"]).env == "Acrobot-v1"


def test_an_error_in_an_exported_policy_leaves_autograd_on(agent, tmp_path):
    symtorch.export_policy(agent.policy(), tmp_path / "policy.pt2")
    exported = torch.export.load(tmp_path / "policy.pt2").module()
    assert not exported(torch.zeros(2, 3)).requires_grad
    with torch.enable_grad():
        with pytest.raises(RuntimeError):
            exported(torch.zeros(2, 3, dtype=torch.float64))
        assert torch.is_grad_enabled()
    with pytest.raises(ValueError, match="is an exported policy"):
        symtorch.load_policy(tmp_path / "policy.pt2")


@pytest.mark.parametrize("write", [symtorch.save_policy, symtorch.export_policy])
def test_an_agent_is_no_policy(agent, write, tmp_path):
    with pytest.raises(ValueError, match=r"agent\.policy\(\)"):
        write(agent, tmp_path / "policy.pt")


@pytest.mark.parametrize("learner", [symtorch.DQN, symtorch.SAC])
def test_a_file_name_is_no_symmetry(learner):
    with pytest.raises(ValueError, match="load_symmetry"):
        learner("Pendulum-v1", "mirror.yaml")


@pytest.mark.parametrize("size", [1, 3])
def test_an_observation_must_have_the_size_of_its_space(size):
    plain = gymnasium.make("CartPole-v1")
    env = TransformObservation(plain, lambda obs: obs[:size], plain.observation_space)
    with pytest.raises(ValueError, match=rf"obs of shape \({size},\)"):
        symtorch.DQN(env).learn(1)
    with pytest.raises(ValueError, match=rf"obs of shape \({size},\)"):
        symtorch.verify(env, symtorch.known_symmetry(plain))


def test_a_number_may_stand_for_an_observation_of_one_entry():
    env = TransformObservation(gymnasium.make("CartPole-v1"), lambda x: x[2], Box(-1, 1, (1,)))
    (agent := symtorch.DQN(env)).learn(5)
    assert agent.steps == 5


@pytest.mark.parametrize(
    ("env_id", "cause"),
    [
        ("nowhere:Boat-v0", "no module 'nowhere'"),
        ("harbour.py:Boat-v0", "no module 'harbour.py'"),
        ("envs/harbour.py:Boat-v0", "name it as for `import`"),
        ("harbour:Boat-v0", r"harbour must call gymnasium.register\('Boat-v0'"),
        ("needy:Boat-v0", "not installed: No module named 'absent'"),
    ],
)
def test_an_own_environment_that_is_not_found(env_id, cause, tmp_path, monkeypatch):
    (tmp_path / "harbour.py").touch()
    (tmp_path / "needy.py").write_text("import absent")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ValueError, match=cause):
        make_env(env_id)


def test_python_may_give_paths(tmp_path):
    (tmp_path / "none.yaml").write_text("generators: []")
    config = config_from(None, {"symmetry": tmp_path / "none.yaml", "out": tmp_path / "run"})
    assert (config.symmetry, config.out) == ({"generators": []}, str(tmp_path / "run"))


@pytest.mark.parametrize(
    ("argument", "cause"), [("agent=sac", "agent.KEY=VALUE"), ("agent.hidden=64,64", "in brackets")]
)
def test_a_value_of_the_wrong_form(argument, cause):
    with pytest.raises(ValueError, match=cause):
        load_config([argument])


def test_the_old_gym_interface_is_named(monkeypatch):
    monkeypatch.setattr("gymnasium.envs.classic_control.CartPoleEnv.reset", lambda self: None)
    with pytest.raises(ValueError, match="CartPoleEnv needs Gymnasium's interface"):
        make_env("CartPole-v1")


class Annotated(gymnasium.Wrapper):
    def __init__(self, env: OnlyForTypeCheckers):  # noqa: F821
        super().__init__(env)


def test_annotations_may_name_what_is_not_imported(monkeypatch):
    plain = CartPoleEnv.reset

    def reset(self, *, seed=None, options: OnlyForTypeCheckers = None):  # noqa: F821
        return plain(self, seed=seed)

    monkeypatch.setattr(CartPoleEnv, "reset", reset)
    config = config_from(None, {"env": "CartPole-v1", "wrappers": [{"entry_point": Annotated}]})
    assert isinstance(config.make_env(), Annotated)


def test_a_crash_in_a_worker_shows_the_users_line_once(tmp_path):
    (tmp_path / "sinking.py").write_text(SINKING)
    words = ["train", "env=sinking:Sinking-v0", "seeds=2", "workers=2", "out=run"]
    done = subprocess.run(
        [sys.executable, "-m", "symtorch", *words], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.count("return self.lifeboat")) == (4, 1)
