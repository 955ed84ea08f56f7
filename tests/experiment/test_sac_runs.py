import json

import gymnasium
import numpy as np
import onnxruntime
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import symtorch
from symtorch.cli import main
from symtorch.experiment.config.loading import load_config
from symtorch.experiment.runs import storage
from symtorch.rl.tensors import example_batch
from tests.control_tasks import PLANE

SHORT = {"workers": 1, "check": False, "agent": {"hidden": [32, 32], "gamma": 0.9, "lr": 3e-3}}
WALK = SHORT | {"env": "Walk-v0", "symmetry": PLANE, "eval": {"every": 250, "measure": "success"}}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "walk"
    symtorch.train(**WALK, steps=1000, out=out)
    return out


@pytest.mark.parametrize(
    ("arguments", "kind"),
    [
        (["env=Pendulum-v1"], "sac"),
        (["env=LunarLander-v3"], "dqn"),
        (["env=Misspelt-v0", "agent.critics=1"], "sac"),
        (["env=LunarLander-v3", "env_kwargs.continuous=true"], "sac"),
        (["sweep.env=[Pendulum-v1,MountainCarContinuous-v0]"], "sac"),
        (
            [
                "env=Pendulum-v1",
                "wrappers=[{entry_point: gymnasium.wrappers:DiscretizeAction, kwargs: {bins: 3}}]",
            ],
            "dqn",
        ),
    ],
)
def test_the_actions_pick_the_learner(arguments, kind):
    assert load_config(arguments).experiment == kind


def test_the_success_rate_is_logged_and_is_the_threshold(run):
    summary = json.loads((run / "summary.json").read_text())
    (seed,) = summary["seeds"]
    assert (summary["method"], summary["threshold"]) == ("quotient", 0.9)
    assert seed["best_success"] >= 0.9
    assert dict(seed["success_rates"])[seed["steps_to_solve"]] >= 0.9
    assert seed["mean_return"] == pytest.approx(np.mean(seed["evaluations"], 0)[1])
    assert seed["final_return"] == seed["evaluations"][-1][1] < 0
    board = EventAccumulator(str(run / "seed_0")).Reload()
    assert {"train/success", "eval/success", "train/entropy"} < set(board.Tags()["scalars"])
    assert board.Scalars("symmetry/action_gap")[-1].value < 0.1


def test_a_task_that_reports_no_success_cannot_be_judged_by_it(tmp_path):
    with pytest.raises(ValueError, match=r"use eval\.measure=return"):
        symtorch.train(
            **SHORT, env="Pendulum-v1", steps=10, eval={"measure": "success"}, out=tmp_path
        )


def test_a_resumed_run_ends_as_an_unbroken_one(run, tmp_path):
    symtorch.train(**WALK, steps=333, out=tmp_path)
    assert main(["train", f"out={tmp_path}", "resume=true", "steps=1000"]) == 0
    saved = (storage.load(x / "seed_0/checkpoint.pt", "checkpoint") for x in (run, tmp_path))
    torch.testing.assert_close(*(each["agent"]["learner"] for each in saved), atol=0, rtol=0)


def test_exported_policies_act_alike_on_raw_observations(run, tmp_path):
    obs = example_batch(gymnasium.make("Walk-v0").observation_space, 9)
    wanted = symtorch.load_policy(run)(obs)
    for name in ("policy.pt2", "policy.onnx"):
        assert main(["export", str(run), str(tmp_path / name)]) == 0
    found = torch.export.load(tmp_path / "policy.pt2").module()(obs)
    torch.testing.assert_close(found, wanted, atol=1e-4, rtol=0)
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    (found,) = session.run(None, {f"obs.{key}": each.numpy() for key, each in obs.items()})
    np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_eval_and_compare_show_the_success_rate(run, tmp_path, capsys):
    assert main(["eval", str(run), "--episodes", "4"]) == 0
    assert "100%" in capsys.readouterr().out
    assert main(["compare", str(run), "--out", str(tmp_path)]) == 0
    last = (tmp_path / "curves.csv").read_text().splitlines()[-1]
    assert 0.9 <= float(last.split(",")[-1]) <= 1


def test_a_config_names_a_users_actor_and_critic(tmp_path):
    ours = {"entry_point": "symtorch.nn:EquivariantMLP"}
    own = {
        "network": ours | {"kwargs": {"outputs": ["action", "std"], "hidden": [8]}},
        "critic": ours | {"kwargs": {"inputs": ["obs", "action"], "outputs": "value"}},
    }
    symtorch.train(**SHORT | {"agent": own}, env="Pendulum-v1", steps=240, out=tmp_path)
    policy, obs = symtorch.load_policy(tmp_path), torch.randn(5, 3)
    torch.testing.assert_close(policy(obs * torch.tensor([1, -1, -1])), -policy(obs))
