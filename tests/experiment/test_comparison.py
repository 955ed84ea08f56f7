import csv
from math import inf

import numpy as np
import pytest
from scipy.stats import trim_mean

from symtorch.cli import main
from symtorch.experiment.config.loading import load_config
from symtorch.experiment.reports.output import write_csv
from symtorch.experiment.runs.claim import claim_folder
from symtorch.experiment.studies.statistics import (
    bootstrap,
    curve_speed_up,
    interquartile_mean,
    speed_up,
)


def test_the_interquartile_mean_is_scipys():
    values = np.random.default_rng(0).normal(size=(5, 21))
    np.testing.assert_allclose(interquartile_mean(values), trim_mean(values, 0.25, axis=1))


def test_intervals_cover_the_truth_about_as_often_as_they_claim():
    samples = np.random.default_rng(0).normal(size=(200, 20))
    estimates = [bootstrap(interquartile_mean, each) for each in samples]
    assert 0.89 < np.mean([each.low < 0 < each.high for each in estimates]) < 0.99


def test_unsolved_seeds_never_flatter_the_speed_up():
    assert speed_up([inf] * 5, 1000, [100] * 5, 1000) == (10, 10, inf)
    assert speed_up([500] * 5, 1000, [100, 100, inf, inf, inf], 1000).value == 0


@pytest.mark.parametrize("factor", [0.25, 1, 3])
def test_a_curve_that_is_squeezed_by_a_factor_gains_that_factor(factor):
    steps, finer = np.arange(100, 1001, 100), np.arange(50, 1001, 50)
    gain = curve_speed_up(steps, [steps / 100] * 3, finer, [factor * finer / 100] * 4)
    assert gain == pytest.approx([factor] * 3)


def test_neither_a_lucky_evaluation_nor_a_long_plateau_makes_a_gain():
    steps, plain = [1, 2, 3, 4, 5, 6], [0, 1, 2, 6, 6, 6]
    assert curve_speed_up(steps, [plain], steps, [[6, 0, 0, 6, 6, 6]]).value == 1
    assert curve_speed_up(steps, [plain], steps, [[0, 1, 2, 6, 6, 7]]).value == 1


def test_curves_of_one_learner_seldom_seem_to_differ(monkeypatch):
    monkeypatch.setattr("symtorch.experiment.studies.statistics.RESAMPLES", 100)
    rng, steps = np.random.default_rng(0), np.arange(1, 11)
    pairs = steps * rng.normal(1, 0.2, (40, 2, 6, 1)) + rng.normal(size=(40, 2, 6, 10))
    gains = [curve_speed_up(steps, one, steps, other) for one, other in pairs]
    assert np.mean([each.low <= 1 <= each.high for each in gains]) >= 0.85


def finished_run(path, method, steps, *settings, threshold=475, **results):
    config = load_config([f"method={method}", "steps=1000", f"out={path}", *settings])
    with claim_folder(config) as folder:
        shared = {
            "final_return": 9.0,
            "seconds_per_seed": 1.0,
            "mean_return": 9.0,
            "updates": 9,
            "evaluations": [[500, 9.0]],
        }
        seeds = [
            shared | results | {"steps_to_solve": each, "first_solved": each} for each in steps
        ]
        folder.finish({"method": method, "threshold": threshold, "seeds": seeds})
    return str(path)


@pytest.mark.parametrize(
    ("plain", "symmetric", "verdict"),
    [
        ([800, 900, 800, None, 700, 800], [200] * 6, "solves in 4.0x fewer steps"),
        ([None] * 6, [200] * 6, "at least 5.0x"),
        ([None] * 6, [200] * 6, " >5.0 [5.0, inf]"),
        ([300, 500, 400, 600, 200], [400, 300, 500, 200, 500], "steps to solve is within noise"),
        ([200] * 6, [None] * 6, "needs more steps"),
        ([800], [200], "too few seeds"),
    ],
)
def test_compare_says_what_the_seeds_support(tmp_path, capsys, plain, symmetric, verdict):
    runs = (
        finished_run(tmp_path / "a", "none", plain),
        finished_run(tmp_path / "b", "orbit", symmetric),
    )
    assert main(["compare", *runs, f"--out={tmp_path}"]) == 0
    assert verdict in capsys.readouterr().out
    rows = list(csv.DictReader((tmp_path / "comparison.csv").read_text().splitlines()))
    assert [int(row["solved"]) for row in rows] == [
        sum(map(bool, plain)),
        sum(map(bool, symmetric)),
    ]


def test_spelling_out_the_tasks_own_threshold_leaves_it_the_same_task(tmp_path, capsys):
    plain = finished_run(tmp_path / "a", "none", [800] * 6)
    symmetric = finished_run(tmp_path / "b", "orbit", [200] * 6, "eval.threshold=475")
    assert main(["compare", plain, symmetric, f"--out={tmp_path}"]) == 0
    assert "solves in 4.0x fewer steps" in capsys.readouterr().out


def test_exploring_returns_are_never_set_against_greedy_ones(tmp_path, capsys):
    off = {"evaluations": [], "mean_return": None, "final_return": 1000.0}
    plain = finished_run(tmp_path / "a", "none", [None] * 6, "eval.every=0", **off)
    symmetric = finished_run(tmp_path / "b", "orbit", [200] * 6)
    assert main(["compare", plain, symmetric, f"--out={tmp_path}"]) == 0
    shown = capsys.readouterr().out
    assert "1,000 [1,000, 1,000] exploring" in shown
    assert "not set against" in shown
    assert "fewer steps" not in shown


def test_runs_with_no_threshold_or_no_return_are_compared_by_what_they_have(tmp_path, capsys):
    plain = finished_run(tmp_path / "a", "none", [None] * 6, threshold=None, final_return=None)
    symmetric = finished_run(tmp_path / "b", "orbit", [None] * 6, threshold=None, mean_return=12.0)
    assert main(["compare", plain, symmetric, f"--out={tmp_path}"]) == 0
    shown = capsys.readouterr().out
    assert "the mean return differs by +3; too few seeds have a final return" in shown
    assert "train with eval.threshold" in shown
    assert "nan" not in shown + (tmp_path / "comparison.csv").read_text()


def test_one_seed_gets_no_interval(tmp_path, capsys):
    plain = finished_run(tmp_path / "a", "none", [800])
    symmetric = finished_run(tmp_path / "b", "orbit", [200])
    assert main(["compare", plain, symmetric, f"--out={tmp_path}"]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["orbit", "1/1", "200", "4.0", "9", "9", "1"] in rows


def test_a_run_with_no_baseline_is_told_why(tmp_path, capsys):
    plain = finished_run(tmp_path / "a", "none", [800], "eval.max_steps=50")
    symmetric = finished_run(tmp_path / "b", "orbit", [200])
    assert main(["compare", symmetric, f"--out={tmp_path}"]) == 0
    assert "a run of CartPole-v1 that has method=none" in capsys.readouterr().out
    assert main(["compare", plain, symmetric, f"--out={tmp_path}"]) == 0
    assert "they differ in eval.max_steps." in capsys.readouterr().out


def test_text_that_a_spreadsheet_would_run_stays_text(tmp_path):
    write_csv(tmp_path / "t.csv", [{"name": "=1+1", "value": -2.5}])
    assert (tmp_path / "t.csv").read_text().splitlines() == ["name,value", "'=1+1,-2.5"]


def test_runs_that_are_judged_by_success_show_their_success_rates(tmp_path):
    judged = {"measure": "success", "success_rates": [[500, 0.25]]}
    run = finished_run(tmp_path / "a", "none", [None], "eval.measure=success", **judged)
    assert main(["compare", run, "--out", str(tmp_path)]) == 0
    (point,) = csv.DictReader((tmp_path / "curves.csv").read_text().splitlines())
    assert float(point["iqm"]) == 0.25


def test_runs_that_differ_in_a_long_value_keep_the_names_of_their_folders(tmp_path):
    mirror = "symmetry.generators=[{obs: {negate: all}, action: {swap: [[0, 1]]}}]"
    runs = [
        finished_run(tmp_path / "plain", "none", [800]),
        finished_run(tmp_path / "mirrored", "equivariant", [200], mirror),
    ]
    assert main(["compare", *runs, "--out", str(tmp_path)]) == 0
    rows = csv.DictReader((tmp_path / "comparison.csv").read_text().splitlines())
    assert [row["run"] for row in rows] == runs
