import gymnasium
import numpy as np
import pytest
from gymnasium.envs.classic_control import CartPoleEnv

from symtorch.cli import main
from tests.diagnose.toys import record

QUICK = ["--steps", "3000"]


def test_a_discovered_file_holds_and_an_edited_one_fails(tmp_path, capsys):
    path = tmp_path / "new folder" / "mirror.yaml"
    assert main(["discover", "CartPole-v1", "--out", str(path), *QUICK]) == 0
    assert main(["verify", "CartPole-v1", str(path), *QUICK]) == 0
    path.write_text(path.read_text().replace("[0, 1, 2, 3]", "[0, 1, 3]"))
    capsys.readouterr()
    assert main(["verify", "CartPole-v1", str(path), *QUICK]) == 1
    assert "obs[2]" in capsys.readouterr().out


def test_discover_keeps_a_file_that_is_there(tmp_path):
    (path := tmp_path / "mine.yaml").write_text("edited")
    arguments = ["discover", "MountainCar-v0", "--out", str(path), *QUICK]
    assert main(arguments) == 2
    assert path.read_text() == "edited"
    assert main([*arguments, "--force"]) == 0
    assert "generators: []" in path.read_text()


def test_too_little_recorded_data_is_inconclusive(tmp_path, capsys):
    played = record(gymnasium.make("symtorch/GridGoal-v0"), 200)
    np.savez(tmp_path / "play.npz", **played)
    assert main(["verify", "symtorch/GridGoal-v0", "--data", str(tmp_path / "play.npz")]) == 3
    assert "record more transitions" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["MountainCar-v0"], "hill"),
        (["LunarLander-v3", "--env-kwargs", "{enable_wind: true}"], "wind"),
        (["CartPole-v1", "--env-kwargs", "7"], "mapping"),
        (["CartPole-v1", "--steps", "10"], "at least 1,000"),
        (["CartPole-v1", "--tolerance", "-1"], "tolerance"),
        (["CartPole-v1", "--data", __file__], "numpy.savez"),
    ],
)
def test_bad_input_is_a_usage_error(arguments, message, capsys):
    assert main(["verify", *arguments]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("command", ["verify", "discover"])
def test_a_crash_of_the_environment_has_its_own_status(command, monkeypatch, capsys):
    monkeypatch.setattr(CartPoleEnv, "step", lambda self, action: float("a lot"))
    assert main([command, "CartPole-v1"]) == 4
    assert "the environment crashed in step" in capsys.readouterr().err
