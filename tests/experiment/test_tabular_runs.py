import csv
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from symtorch.envs.paper_cartpole import CartPoleConstants
from symtorch.experiment.config.loading import load_config
from symtorch.experiment.kinds import find_kind
from symtorch.experiment.kinds.graph_control import POLICIES
from symtorch.experiment.kinds.paper_cartpole import PUBLISHED
from symtorch.experiment.run import run_experiment
from symtorch.experiment.studies.sweep import plan_runs
from symtorch.tabular import PaperSettings

CONFIGS = Path(__file__).parents[2] / "configs"
MIRROR = "symmetry={generators: [{obs: {swap: [[0, 4], [1, 3]]}, action: {swap: [[0, 2]]}}]}"


class Lopsided(FrozenLakeEnv):
    """A corridor that mirrors, but for a hole at one end and the goal at the other."""

    def __init__(self):
        super().__init__(desc=["HSSSG"], is_slippery=False)

    def transition_reward(self, obs, action, next_obs):
        return (next_obs == 4).float()

    def transition_terminated(self, obs, action, next_obs):
        return next_obs % 4 == 0


gymnasium.register("Lopsided-v0", Lopsided, max_episode_steps=20)


def train(out, *settings):
    return run_experiment(load_config([*map(str, settings), f"out={out}", "workers=1"]))


def without_workers(out, config, *settings):
    """A sweep's runs and its comparison, in this process."""
    sweep = load_config([str(CONFIGS / config), *settings, "workers=1"])
    folders = [run_experiment(each) for each in plan_runs(sweep, out)]
    find_kind(sweep.experiment).compare(folders, out)
    return [each.read_summary() for each in folders]


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def logged(path, tag):
    return [each.value for each in EventAccumulator(str(path)).Reload().Scalars(tag)]


def test_the_papers_failure_counts_are_met_within_half_its_deviation(tmp_path):
    train(tmp_path, CONFIGS / "paper_cartpole_sarsa.yaml")
    rows = table(tmp_path / "table.csv")
    assert [(row["algorithm"], int(row["action_space"])) for row in rows] == list(PUBLISHED)
    assert list(rows[0])[2:] == ["failures_mean", "failures_std", "reward_mean", "reward_std"]
    for row, (mean, spread, *_) in zip(rows, PUBLISHED.values(), strict=True):
        assert abs(float(row["failures_mean"]) - mean) < spread / 2
    failures = logged(tmp_path / "sarsa_space_1", "failures")
    assert (len(failures), failures[-1]) == (300, pytest.approx(float(rows[0]["failures_mean"])))
    assert {each.name for each in tmp_path.glob("*.png")} == {"figure_3.png", "figure_4.png"}


def test_the_papers_config_states_the_defaults():
    config = load_config([str(CONFIGS / "paper_cartpole_sarsa.yaml")])
    assert (dict(config.cartpole), dict(config.agent)) == (
        dict(CartPoleConstants()),
        dict(PaperSettings()),
    )


def test_a_sweep_of_the_constants_counts_how_often_the_claim_holds(tmp_path):
    sweep = "sweep={cartpole.force: [0.001, 17]}"  # the first cannot hold the pole up
    without_workers(tmp_path, "paper_cartpole_sensitivity.yaml", sweep, "seeds=5")
    summed = table(tmp_path / "claim.csv")[3]
    assert list(summed.values()) == ["summed over the three", "1", "1", "0"]


def test_computed_orbits_find_the_optimal_policy_in_a_quarter_of_the_steps(tmp_path):
    runs = without_workers(tmp_path, "open_grid_orbits.yaml", "seeds=3", "steps=20000")
    plain, shared = (np.median([x["steps_to_solve"] for x in run["seeds"]]) for run in runs)
    assert 4 * shared <= plain
    assert logged(tmp_path / "method=copy" / "seed_0", "eval/optimal_share")[-1] == 1
    assert np.load(tmp_path / "method=copy" / "seed_0" / "q.npy")[0].max() == pytest.approx(0.9**13)


@pytest.mark.parametrize("config", ["tabular_cartpole.yaml", "graph_q_learning.yaml"])
def test_the_other_tabular_configs_run(tmp_path, config):
    runs = without_workers(tmp_path, config, "seeds=1", "steps=300", "check=false")
    assert [row["run"] for row in table(tmp_path / "comparison.csv")] == [x["method"] for x in runs]


def test_a_tabular_run_is_compared_with_the_baseline_of_its_own_task(tmp_path):
    sweep = "sweep={method: [none, copy], env_kwargs.goals: [[98], [99]]}"
    without_workers(tmp_path, "graph_q_learning.yaml", sweep, "seeds=1", "steps=100")
    assert {row["run"]: row["baseline"] for row in table(tmp_path / "comparison.csv")} == {
        f"{method} env_kwargs.goals=[{goal}]": f"none env_kwargs.goals=[{goal}]"
        * (method != "none")
        for method in ("none", "copy")
        for goal in (98, 99)
    }


def test_a_false_symmetry_is_refused_before_any_training(tmp_path):
    with pytest.raises(ValueError, match="reward"):
        train(tmp_path, "experiment=tabular", "env=Lopsided-v0", MIRROR)
    assert not list(tmp_path.glob("seed_*"))


def test_symmetric_dynamics_alone_are_enough_for_algorithm_2(tmp_path):
    task = ("experiment=tabular", "env=Lopsided-v0", MIRROR, "dynamics_only=true", "steps=400")
    folder = train(tmp_path, *task, "agent={lr: 1, gamma: 0.5}")
    assert folder.read_summary()["method"] == "orbit"
    q = np.load(tmp_path / "seed_0" / "q.npy")
    assert q[1:4, [0, 2]].tolist() == [[0, 0.25], [0.125, 0.5], [0.25, 1]]


def test_only_a_named_method_insists_on_a_symmetry(tmp_path, capsys):
    task = ("experiment=tabular", "env=FrozenLake-v1", "steps=100")
    assert train(tmp_path / "auto", *task).read_summary()["method"] == "none"
    assert "without a symmetry" in capsys.readouterr().out
    with pytest.raises(ValueError, match="symmetry=orbits"):
        train(tmp_path / "named", *task, "method=copy")


def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path):
    task = ("experiment=tabular", "env=CliffWalking-v1", "eval.every=0")
    train(tmp_path / "whole", *task, "steps=600")
    train(tmp_path / "parts", *task, "steps=200")
    train(tmp_path / "parts", *task, "steps=600", "resume=true")
    whole, parts = (np.load(tmp_path / name / "seed_0" / "q.npy") for name in ("whole", "parts"))
    assert whole.any()
    assert np.array_equal(whole, parts)


def test_control_on_a_graph_file_reports_its_worked_out_optimum(tmp_path):
    (tmp_path / "edges.txt").write_text("hub a\nhub b\n")
    (tmp_path / "pay.txt").write_text("a 3\n")
    files = (f"graph={tmp_path / 'edges.txt'}", f"rewards={tmp_path / 'pay.txt'}")
    train(tmp_path / "run", CONFIGS / "graph_control.yaml", *files, "seeds=1", "gamma=0.5")
    (row,) = table(tmp_path / "run" / "table.csv")
    # The hub earns 3 on every other step, which is worth 4, and a leaf earns that a step later.
    assert [float(row[key]) for key in POLICIES] == pytest.approx([8 / 3] * 4)


@pytest.mark.parametrize("graph", ["nodes=30", "env=FrozenLake-v1"])
def test_policy_iteration_improves_on_both_greedy_policies(tmp_path, graph):
    folder = train(tmp_path, CONFIGS / "graph_control.yaml", graph, "seeds=1", "rewards=3")
    (seed,) = folder.read_summary()["seeds"]
    assert seed["optimal"] > max(seed["options"], seed["flat_greedy"])
    course = logged(tmp_path / "seed_0", "policy_iteration/return")
    assert course == sorted(course)


def test_sharing_learns_the_sr_in_half_the_steps(tmp_path):
    tuned = ("error=0.2", "lr_decay={none: 0.4, motifs: 0.4, branches: 0.45}")
    folder = train(tmp_path, CONFIGS / "learned_sr.yaml", "steps=8000", *tuned)
    plain, motifs, branches = (row["median_steps"] for row in folder.read_summary()["table"])
    assert 2 * branches <= plain
    assert branches < motifs < plain
    assert logged(tmp_path / "seed_0", "error/branches")[-1] < 0.2
