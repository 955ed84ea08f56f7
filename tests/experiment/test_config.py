from pathlib import Path

import pytest

from symtorch.experiment.config.loading import load_config
from symtorch.experiment.studies.sweep import plan_runs

CONFIGS = sorted((Path(__file__).parents[2] / "configs").glob("*.yaml"))


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.stem)
def test_every_shipped_config_is_valid(path):
    config = load_config([str(path)])
    assert plan_runs(config, Path("out"))[0].experiment == config.experiment


def test_the_command_line_overrides_the_file_which_overrides_the_defaults(tmp_path):
    path = tmp_path / "mine.yaml"
    text = "\ufeffSteps: 50_000\r\n\r\nmethod: Orbit\r\n"
    text += "agent: {lr: 1e-4, gamma: 0.5}\r\neval.every: 7\r\n"
    path.write_bytes(text.encode())
    config = load_config([str(path), "agent.lr=2e-3", "seeds=[1000,1001]", "out=007"])
    assert (config.steps, config.method, config.seed_list, config.out) == (
        50000,
        "orbit",
        [1000, 1001],
        "007",
    )
    assert (config.agent.lr, config.agent.gamma, config.eval.every, config.eval.episodes) == (
        2e-3,
        0.5,
        7,
        10,
    )


def test_an_override_finds_its_key_in_any_letter_case_unless_the_key_is_the_users(tmp_path):
    (path := tmp_path / "mine.yaml").write_text("agent: {LR: 0.5}\nenv_kwargs: {A: 1}\n")
    config = load_config([str(path), "Agent.lr=0.25", "env_kwargs.a=2"])
    assert (config.agent.lr, config.env_kwargs) == (0.25, {"A": 1, "a": 2})


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("stepz=5", "did you mean 'steps'"),
        ("lr=0.1", "did you mean 'agent.lr'"),
        ("agent.gama=0.1", "agent: unknown key 'gama'; did you mean 'gamma'"),
        ("agent.lr=-1", "agent.lr: .*greater than 0"),
        ("agent.lr=.nan", "agent.lr"),
        ("steps=true", "steps"),
        ("method=mirror", "'none', 'random', 'orbit', 'equivariant' or 'quotient'"),
        ("seeds=0", r"write \[0\]"),
        ("seeds=[1,1]", "twice"),
        ("experiment=dqm", "did you mean 'dqn'"),
        ("missing.yaml", "cannot read missing.yaml"),
    ],
)
def test_a_mistake_is_named(argument, cause):
    with pytest.raises(ValueError, match=cause):
        load_config([argument])


def test_a_sweep_is_every_combination_in_folders_that_stay_inside_it():
    config = load_config(["sweep.agent.lr=[0.1,0.2]", "sweep.env=[../A, ..?A]"])
    runs = plan_runs(config, Path("out"))
    assert [(run.agent.lr, run.env) for run in runs] == [
        (0.1, "../A"),
        (0.1, "..?A"),
        (0.2, "../A"),
        (0.2, "..?A"),
    ]
    assert len({run.out for run in runs}) == 4
    assert {Path(run.out).parent for run in runs} == {Path("out")}


def test_a_long_argument_is_no_file_name():
    assert load_config([f"seeds={list(range(1000, 1100))}"]).seed_list[-1] == 1099
    with pytest.raises(ValueError, match="there is no file"):
        load_config(["symmetry=" + "a" * 300])


def test_the_default_device_is_the_cpu_beside_a_gpu_too(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    assert [load_config([f"device={x}"]).torch_device.type for x in ("auto", "cuda")] == [
        "cpu",
        "cuda",
    ]
