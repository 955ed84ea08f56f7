import json
import resource
import shutil
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
import torch
from filelock import FileLock
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import symtorch
from symtorch.cli import main
from symtorch.experiment.policies import playback
from symtorch.experiment.runs import storage
from tests.toy_tasks import LIGHT_MIRROR, PointAtTheLight

SHORT = ["steps=1000", "eval.every=500", "eval.episodes=2", "workers=1"]


def train(out, *settings):
    return main(["train", *SHORT, f"out={out}", *settings])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "cartpole"
    assert train(out, "seeds=[3,10]", "eval.threshold=5") == 0
    return out


def test_a_run_writes_its_summary_and_one_board_for_each_seed(run):
    seeds = json.loads((run / "summary.json").read_text())["seeds"]
    assert [(s["seed"], s["env_steps"], s["steps_to_solve"]) for s in seeds] == [
        (3, 1000, 500),
        (10, 1000, 500),
    ]
    (events,) = (run / "seed_3").rglob("events.*")
    board = EventAccumulator(str(events)).Reload()
    wanted = {
        f"train/{tag}" for tag in ("return", "loss", "q_value", "epsilon", "steps_per_second")
    }
    assert wanted | {"symmetry/q_gap", "symmetry/verdict"} < set(board.Tags()["scalars"])
    assert board.Scalars("eval/return")[-1].value == seeds[0]["final_return"]
    assert board.PluginTagToContent("hparams")
    assert Image.open(run / "learning_curve.png").width > 500


def test_the_saved_policy_is_the_best_evaluated(tmp_path):
    assert train(tmp_path / "run", "eval.every=100", "method=none") == 0
    (seed,) = json.loads((tmp_path / "run/summary.json").read_text())["seeds"]
    step, _ = max(seed["evaluations"], key=lambda each: each[::-1])
    agent = symtorch.DQN("CartPole-v1")
    agent.learn(step)
    obs = torch.randn(20, 4)
    assert torch.equal(
        symtorch.load_policy(tmp_path / "run").q_values(obs), agent.policy().q_values(obs)
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["env=CartPol-v1"], "Did you mean: `CartPole`"),
        (["env=Pendulum-v1", "experiment=dqn"], "needs Discrete actions"),
        (["experiment=sac"], "needs a Box of real actions"),
        (["env=MountainCar-v0", "method=orbit"], "method=orbit needs a symmetry"),
        (["env_kwargs.wind=1"], "env_kwargs do not fit"),
        (["symmetry=nowhere.yaml"], "no file nowhere.yaml"),
        (["agent.buffer_size=1e12"], "GiB"),
    ],
)
def test_a_refused_run_says_why_and_leaves_no_folder(tmp_path, capsys, settings, cause):
    assert train(tmp_path / "run", *settings) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_task_with_no_known_symmetry_trains_without_one_and_says_so(tmp_path, capsys):
    assert train(tmp_path / "run", "env=MountainCar-v0", "steps=300", "eval.every=0") == 0
    assert "without a symmetry" in capsys.readouterr().out


def test_a_reward_that_is_not_finite_stops_the_run(tmp_path, capsys):
    assert train(tmp_path / "run", "env=tests.toy_tasks:Counter-v0", "env_kwargs.reward=.inf") == 2
    assert "not finite" in capsys.readouterr().err


def test_a_folder_is_never_overwritten_or_shared_or_resumed_with_other_settings(run, capsys):
    before = {path: path.read_bytes() for path in run.rglob("*.*")}
    assert train(run) == 2
    assert "exists" in capsys.readouterr().err
    assert main(["train", f"out={run}", "resume=true", "agent.gamma=0.5", "steps=10"]) == 2
    assert (
        "gamma was 0.99 and is now 0.5; steps was 1000 and is now 10, but 1,000 have"
        in capsys.readouterr().err
    )
    with FileLock(run / ".lock"):
        assert main(["train", f"out={run}", "resume=true", "steps=2000"]) == 2
    assert "another process" in capsys.readouterr().err
    assert all(path.read_bytes() == content for path, content in before.items())


def test_a_full_disk_is_named_and_nothing_is_lost(tmp_path, capsys):
    out, more = tmp_path / "run", ["resume=true", "steps=3000"]
    assert train(out) == 0
    good = (checkpoint := out / "seed_0/checkpoint.pt").read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(good) + 1000, limits[1]))
    try:
        assert train(out, *more) == 2
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"cannot write {checkpoint}" in capsys.readouterr().err
    assert checkpoint.read_bytes() == good


def test_a_resume_that_is_refused_names_the_damaged_file_and_changes_nothing(run, tmp_path, capsys):
    out = shutil.copytree(run, tmp_path / "run")
    (checkpoint := out / "seed_3/checkpoint.pt").write_bytes(checkpoint.read_bytes()[:9999])
    before = {path: path.read_bytes() for path in out.rglob("*.*")}
    assert main(["train", f"out={out}", "resume=true", "steps=2000"]) == 2
    assert f"{checkpoint} is cut off" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in out.rglob("*.*")} == before


def test_no_flipped_byte_changes_what_a_file_holds_unnoticed(tmp_path):
    content = {"weights": torch.arange(9.0), "steps": 500}
    storage.save(path := tmp_path / "policy.pt", "policy", content)
    good, complaints = path.read_bytes(), []
    for at in range(len(good)):
        path.write_bytes(good[:at] + bytes([good[at] ^ 0xFF]) + good[at + 1 :])
        try:
            torch.testing.assert_close(storage.load(path, "policy"), content | {"version": 2})
        except ValueError as error:
            complaints.append(str(error))
    assert len(complaints) > len(good) / 3
    assert all(str(path) in each for each in complaints)


def test_loading_a_policy_runs_no_code(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    torch.save(
        {"format": "symtorch policy", "version": 1, "state": Touch()}, tmp_path / "policy.pt"
    )
    with pytest.raises(ValueError, match="not a policy"):
        symtorch.load_policy(tmp_path)
    assert not (tmp_path / "touched").exists()


def test_eval_finds_an_equivariant_policy_as_good_in_the_mirror_and_records_it(
    run, tmp_path, capsys
):
    assert main(["eval", str(run / "seed_3"), "--episodes=3", f"--gif={tmp_path / 'a.gif'}"]) == 0
    (row,) = (line.split() for line in capsys.readouterr().out.splitlines() if "[" in line)
    assert row[0] == "3"
    assert row[1:4] == row[4:]
    assert Image.open(tmp_path / "a.gif").n_frames > 5


def test_a_task_that_cannot_be_drawn_says_why():
    with pytest.raises(ValueError, match=r"cannot be drawn: it has no render\(\)"):
        playback._frame(PointAtTheLight())


def own_network():
    return torch.nn.Sequential(
        torch.nn.Linear(4, 8), torch.nn.BatchNorm1d(8), torch.nn.Linear(8, 2)
    )


def test_a_policy_with_a_users_network_loads_with_it_alone(tmp_path):
    agent = symtorch.DQN("CartPole-v1", network=own_network())
    agent.learn(300)
    symtorch.save_policy(agent.policy(), path := tmp_path / "mine.pt")
    obs = np.random.default_rng(0).normal(size=(9, 4))
    loaded = symtorch.load_policy(path, network=own_network())
    torch.testing.assert_close(
        loaded.q_values(obs), agent.agents[0].learner.average(torch.tensor(obs))
    )
    for network, cause in ((None, "network="), (torch.nn.Linear(4, 2), "do not fit")):
        with pytest.raises(ValueError, match=cause):
            symtorch.load_policy(path, network=network)


def test_exported_policies_act_alike_where_symtorch_cannot_be_imported(run, tmp_path):
    assert main(["export", str(run / "seed_3"), str(tmp_path / "mlp.pt2")]) == 0
    env = PointAtTheLight()
    agent = symtorch.DQN(env, symtorch.load_symmetry(LIGHT_MIRROR, env), warmup=20, batch_size=8)
    agent.learn(100)
    symtorch.export_policy(agent.policy(), tmp_path / "cnn.pt2")
    cases = {}
    for name, policy in (("mlp", symtorch.load_policy(run / "seed_3")), ("cnn", agent.policy())):
        space = gymnasium.vector.utils.batch_space(policy.observation_space, 50)
        obs = symtorch.symmetry.spaces.to_tensors(space, space.sample())
        cases[name] = obs, policy(obs)
    torch.save(cases, tmp_path / "cases.pt")
    program = """
import sys, torch
sys.modules["symtorch"] = sys.modules["gymnasium"] = None
for name, (obs, actions) in torch.load("cases.pt").items():
    exported = torch.export.load(name + ".pt2").module()
    assert torch.equal(exported(obs), actions)
    assert exported(torch.utils._pytree.tree_map(lambda x: x[:1], obs)) == actions[0]
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_a_run_keeps_its_symmetry_file_and_resumes_without_it(tmp_path):
    path = tmp_path / "mirror.yaml"
    path.write_text("generators: [{obs: {negate: all}, action: {swap: [0, 1]}}]")
    assert train(tmp_path / "run", f"symmetry={path}", "steps=300") == 0
    path.unlink()
    assert main(["train", f"out={tmp_path / 'run'}", "resume=true", "steps=400"]) == 0
    assert json.loads((tmp_path / "run/summary.json").read_text())["symmetry_order"] == 2
