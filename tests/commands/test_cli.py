"""A slip on the command line is answered with what to type."""

import pytest

from symtorch.cli import main


def test_an_unknown_option_shows_the_usage_of_its_command(capsys):
    with pytest.raises(SystemExit) as stop:
        main(["train", "--env", "CartPole-v1"])
    assert stop.value.code == 2
    assert "key=value" in capsys.readouterr().err


def test_an_environment_in_place_of_a_config_file(capsys):
    assert main(["train", "my_module:MyEnv-v0", "steps=10"]) == 2
    assert "write env=my_module:MyEnv-v0" in capsys.readouterr().err
