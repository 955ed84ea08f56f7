"""Runs that a release wrote must open in every later one. Never rewrite these files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import symtorch
from symtorch.cli import main
from symtorch.experiment.config.loading import stored_config
from symtorch.experiment.kinds.dqn import DQNRecipe
from symtorch.experiment.runs import storage
from symtorch.experiment.runs.folder import RunFolder
from symtorch.experiment.runs.migrations import upgrade_checkpoint
from symtorch.text import read_yaml

FORMAT_1 = Path(__file__).parent / "stored/format_1"
MORE = FORMAT_1.with_name("format_1_more")


def test_a_format_1_policy_gives_the_values_that_it_gave():
    q = symtorch.load_policy(FORMAT_1).q_values([0.1, 0.2, 0.03, -0.4])
    assert q.tolist() == pytest.approx([77.4608, 83.3258], abs=1e-3)


def test_a_format_1_checkpoint_resumes(tmp_path):
    out = shutil.copytree(FORMAT_1, tmp_path / "run")
    assert main(["train", f"out={out}", "resume=true", "steps=180"]) == 0
    (before,), (after,) = (
        json.loads((each / "summary.json").read_text())["seeds"] for each in (FORMAT_1, out)
    )
    assert after["evaluations"][:-1] == before["evaluations"]
    assert after["updates"] > before["updates"]
    assert len(after["evaluations"]) == 3


def test_a_format_1_checkpoint_goes_on_from_the_same_networks_and_data():
    config = stored_config(read_yaml(FORMAT_1 / "config.yaml"))
    agent = DQNRecipe(config, RunFolder(FORMAT_1)).agent(0)
    saved = storage.load(FORMAT_1 / "seed_0/checkpoint.pt", "checkpoint")
    assert agent.load_state_dict(upgrade_checkpoint(saved, agent)["agent"])
    old, learner = saved["agent"]["learner"], agent.learner
    for ours, name in ((learner.online, "weights"), (learner.target, "target.weights")):
        assert torch.equal(ours.network.weights, old[name][:35])
    obs, _, action, *_ = saved["agent"]["member"]["replay"]["columns"]
    assert torch.equal(agent.replay.recent(120)["obs"], obs)
    assert torch.equal(agent.replay.recent(120)["action"], action)


def test_format_1_policies_of_a_cnn_and_of_a_users_network_give_the_values_that_they_gave():
    image = np.zeros((6, 6, 1), np.uint8)
    image[:, :2] = 255
    q = symtorch.load_policy(MORE / "images").q_values({"image": image, "ignore": 0})
    assert q.tolist() == pytest.approx([0.5002, 0.5001, 0.4128], abs=1e-4)
    network = nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3), nn.Linear(3, 2))
    q = symtorch.load_policy(MORE / "own_network.pt", network).q_values([0.1, 0.2, 0.03, -0.4])
    assert q.tolist() == pytest.approx([72.6872, 76.6541], abs=1e-3)


@pytest.mark.parametrize("name", ["images", "tabular"])
def test_other_format_1_runs_resume_twice_from_the_users_own_file(tmp_path, capsys, name):
    out, file = shutil.copytree(MORE / name, tmp_path / "run"), MORE / name / "config.yaml"
    for steps in (300, 400):
        assert main(["train", str(file), f"out={out}", "resume=true", f"steps={steps}"]) == 0
        assert json.loads((out / "summary.json").read_text())["seeds"][0]["env_steps"] == steps
    assert "did not repeat" not in capsys.readouterr().out
    assert main(["compare", str(out), str(MORE / name), f"--out={tmp_path}"]) == 0


def test_the_same_command_finds_its_format_1_sweep(tmp_path, monkeypatch, capsys):
    (sweep,) = MORE.glob("*-sweep-*")
    shutil.copytree(sweep, tmp_path / "runs" / sweep.name)
    monkeypatch.chdir(tmp_path)
    agent = "agent={hidden: [2], warmup: 10, buffer_size: 64}"
    command = ["sweep.method=[none]", "steps=60", "eval.every=60", "eval.episodes=1", agent]
    assert main(["train", *command]) == 0
    assert "0 of 1 runs to do" in capsys.readouterr().out
