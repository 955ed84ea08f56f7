import csv
import pkgutil
import re
from importlib import import_module

import pytest
import yaml

import benchmarks
from benchmarks.__main__ import main
from benchmarks.harness import ROOT
from benchmarks.study_tasks import read_tasks
from benchmarks.tune.halving import successive_halving
from symtorch.experiment.kinds.dqn import DQNRecipe
from symtorch.experiment.kinds.sac import SACRecipe
from symtorch.experiment.runs.folder import RunFolder

LAKE = {
    "title": "A lake",
    "group": "the square's 8",
    "order": 8,
    "tuned": False,
    "seeds": 3,
    "config": "configs/open_grid_orbits.yaml",
    "set": {
        "env_kwargs.desc": ["SSSSS", "SSSSS", "SSGSS", "SSSSS", "SSSSS"],
        "steps": 1500,
        "eval.every": 50,
    },
    "methods": {"copy": None, "none": None},
}


def test_the_study_finds_a_gain_and_trains_only_what_is_missing(tmp_path, capsys):
    (tmp_path / "tasks.yaml").write_text(yaml.safe_dump({"lake": LAKE}))

    def study(*options):
        main(["study", f"--list={tmp_path / 'tasks.yaml'}", f"--out={tmp_path}", *options])
        (row,) = csv.DictReader((tmp_path / "study.csv").read_text().splitlines())
        return row

    assert study("--workers=1", "--seeds=1")["low"] == ""
    assert study("--no-training")["seeds"] == "1"
    capsys.readouterr()
    row = study("--workers=1")
    assert "4 of 6 runs to do" in capsys.readouterr().out
    assert 1 < float(row["low"]) <= float(row["gain"]) <= float(row["high"])
    assert (tmp_path / "study.png").is_file()


def test_where_neither_side_solves_the_study_states_no_gain(tmp_path):
    lake = LAKE | {"seeds": 1, "set": LAKE["set"] | {"steps": 100, "eval.threshold": 2}}
    (tmp_path / "tasks.yaml").write_text(yaml.safe_dump({"lake": lake}))
    main(["study", f"--list={tmp_path / 'tasks.yaml'}", f"--out={tmp_path}"])
    (row,) = csv.DictReader((tmp_path / "study.csv").read_text().splitlines())
    assert (row["gain"], row["verdict"]) == ("", "neither solves")


def test_a_study_of_one_task_leaves_the_rows_of_the_others_as_they_were(tmp_path):
    costly = {"experiment": "tabular", "env": "Taxi-v4", "symmetry": "orbits", "steps": 100}
    costly |= {"eval.every": 50, "eval.episodes": 1}
    taxi = LAKE | {"seeds": 1, "measure": "curve", "config": None, "set": costly}
    (tmp_path / "tasks.yaml").write_text(yaml.safe_dump({"first": taxi, "second": taxi}))

    def study(name):
        places = f"--list={tmp_path / 'tasks.yaml'}", f"--out={tmp_path / name}"
        main(["study", name, *places, f"--report={tmp_path}", "--workers=1"])
        return (tmp_path / "study.csv").read_text().splitlines()

    before, after = study("first"), study("second")
    assert ",-" in before[1]
    assert after == [*before, before[1].replace("first", "second")]


def test_a_task_that_cannot_run_spares_the_rest_of_the_study(tmp_path, capsys):
    lake = LAKE | {"seeds": 1}
    tasks = {"gone": lake | {"set": {"env": "Gone-v0"}}, "lake": lake}
    (tmp_path / "tasks.yaml").write_text(yaml.safe_dump(tasks))
    with pytest.raises(SystemExit):
        main(["study", f"--list={tmp_path / 'tasks.yaml'}", f"--out={tmp_path}"])
    assert "2 of 4 runs failed" in capsys.readouterr().err
    assert "lake" in (tmp_path / "study.csv").read_text()


@pytest.mark.parametrize("name", read_tasks())
def test_the_study_calls_the_default_what_auto_takes(name, tmp_path):
    task = read_tasks()[name]
    methods = [task.config_for(each).method for each in task.methods]
    assert methods[0] != "none" and "none" in methods
    config = task.config_for(task.default_method).model_copy(update={"method": "auto"})
    recipe = {"dqn": DQNRecipe, "sac": SACRecipe}.get(config.experiment)
    if recipe and name != "go2":  # whose model is a download
        assert recipe(config, RunFolder(tmp_path)).method == task.default_method


def test_halving_finds_the_best_and_runs_no_trial_twice():
    tried = []

    def trial(candidate, seed):
        tried.append((candidate["x"], seed))
        return abs(candidate["x"] - 4)

    candidates = [{"x": x} for x in range(9)]
    *_, last = successive_halving(candidates, [{"x": 4.5}], trial, sum, (1, 3), 3)
    assert [each["x"] for _, each in last] == [4, 4.5, 3, 5]
    assert len(tried) == len(set(tried)) == 9 + 3 * 2 + 3


def test_every_benchmark_imports():
    for found in pkgutil.walk_packages(benchmarks.__path__, "benchmarks."):
        import_module(found.name)


def test_the_manual_names_only_commands_that_exist():
    text = "".join(x.read_text("utf-8") for x in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
    commands = set(re.findall(r"python -m benchmarks\s+([a-z]\w*)(?: ([a-z]\w*))?", text))
    assert commands
    for words in commands:
        with pytest.raises(SystemExit) as stop:
            main([*filter(None, words), "--help"])
        assert stop.value.code == 0, words
