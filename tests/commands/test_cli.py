"""A slip on the command line is answered with what to type."""

import sys

import gymnasium
import pytest

from symtorch.cli import main
from symtorch.experiment.reports import output

MISTAKEN = """
import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv

class Mistaken(CartPoleEnv):
    def step(self, action):
        return {fault}

gymnasium.register("Mistaken-v0", Mistaken)
"""


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("train --env CartPole-v1", "symtorch train env="),
        ("eval runs/mine episodes=3", "--episodes 100"),
        ("discover CartPole-v1 mirror.yaml", "--out mirror.yaml"),
        ("export runs/mine", "acrobot.pt2"),
        ("", "Search an environment"),
    ],
)
def test_arguments_that_do_not_parse_are_answered_with_examples(line, advice, capsys):
    with pytest.raises(SystemExit) as stop:
        main(line.split())
    assert stop.value.code == 2
    assert advice in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("train my_module:MyEnv-v0 steps=10", "write env=my_module:MyEnv-v0"),
        ("train env=CartPole-v1 mirror.yaml", "write symmetry=mirror.yaml"),
        ("train mine resume=true", "write out=mine resume=true"),
        ("train seed=3", "seeds=[3]"),
        ("train total_timesteps=10", "did you mean 'steps'"),
        ("train learning_rate=0.1", "did you mean 'agent.lr'"),
        ("train agent.learning_rate=0.1", "did you mean 'lr'"),
        ("train agent.xyz=0.1", " lr,"),
        ("verify mirror.yaml CartPole-v1", "the first argument is the environment"),
        ("eval mine --gif mine.gif --seed -1", "--seed at least 0"),
        ("verify env=CartPole-v1", "the first argument is the environment"),
        ("verify CartPole-v1 --steps 10 mirror.yaml", "at least 1,000 steps"),
    ],
)
def test_a_misplaced_argument_is_told_its_place(line, advice, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mirror.yaml").write_text("generators: [{obs: {negate: all}, action: {}}]")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/config.yaml").write_text("steps: 10")
    assert main(line.split()) == 2
    assert advice in capsys.readouterr().err


@pytest.mark.parametrize("fault", ["self.nothing", "float('a lot')"])
@pytest.mark.parametrize(
    "line", ["train steps=10 env=mistaken:Mistaken-v0", "discover mistaken:Mistaken-v0"]
)
def test_a_fault_in_the_users_code_shows_their_line_and_none_of_ours(
    line, fault, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mistaken.py").write_text(MISTAKEN.format(fault=fault))
    try:
        assert main(line.split()) == 4
    finally:
        del sys.modules["mistaken"], gymnasium.registry["Mistaken-v0"]
    shown = capsys.readouterr().err
    assert f'mistaken.py", line 7, in step\n    return {fault}' in shown
    assert shown.count("  File ") == 1


def test_a_log_gets_a_line_of_progress_now_and_then(monkeypatch, capsys):
    with output.progress_bar("steps", 2000) as show:
        show(500)
        monkeypatch.setattr(output, "SECONDS_BETWEEN_LINES", 0)
        show(1500)
        with output.quietly():
            show(1800)
    assert capsys.readouterr() == ("", "steps: 1,500 of 2,000\n")
