"""Tables III and IV and Figures 3 and 4 of Matei et al.: SARSA with and without its mirror."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PositiveInt

from symtorch.envs.paper_cartpole import ACTION_SPACES, CartPoleConstants
from symtorch.experiment.config.loading import FREE_KEYS, ExperimentConfig, dotted, stored_config
from symtorch.experiment.reports.output import figure, print_table, progress_bar, say, write_csv
from symtorch.experiment.runs.board import Board
from symtorch.experiment.runs.folder import RunFolder
from symtorch.experiment.studies.statistics import bootstrap
from symtorch.tabular import PaperSettings, Trials, cartpole_trials, paper_learner

Row = dict[str, Any]

MAX_EPISODES = 10_000_000
TITLES = {"sarsa": "SARSA", "symmetric_sarsa": "modified SARSA"}
COLUMNS = ("failures_mean", "failures_std", "reward_mean", "reward_std")
PUBLISHED = {
    ("sarsa", 1): (152.3, 88.17, 13590, 7432),
    ("sarsa", 2): (210.7, 87.28, 7889, 14530),
    ("sarsa", 3): (232, 104.1, 1202, 13160),
    ("symmetric_sarsa", 1): (37, 19.5, 15620, 552.3),
    ("symmetric_sarsa", 2): (101.8, 48.52, 15670, 1399),
    ("symmetric_sarsa", 3): (144.6, 80.93, 12260, 4526),
}


class Config(ExperimentConfig):
    """Each seed is one trial of each algorithm in each action space."""

    seeds: int | list[int] = 100
    episodes: PositiveInt = 300
    episode_steps: Annotated[int, Field(ge=1, le=1_000_000)] = 1000
    cartpole: CartPoleConstants = Field(default_factory=CartPoleConstants)
    agent: PaperSettings = Field(default_factory=PaperSettings)
    log_every: PositiveInt = 1
    figures: bool = True


def run(config: Config, folder: RunFolder) -> None:
    results: dict[tuple[str, int], Trials] = {}
    count = len(config.seed_list)
    if count * config.episodes > MAX_EPISODES:
        raise ValueError(f"seeds times episodes is past the limit of {MAX_EPISODES:,}")
    with progress_bar("trials", count * len(PUBLISHED)) as show:
        for algorithm, space in PUBLISHED:
            trials = trials_of(config, algorithm, space, lambda x: show(count * len(results) + x))
            results[algorithm, space] = trials
            _log(folder.path / f"{algorithm}_space_{space}", trials, config.log_every)
    rows = [_row(*key, trials) for key, trials in results.items()]
    gains = [_gain(space, *(results[name, space] for name in TITLES)) for space in ACTION_SPACES]
    write_csv(folder.path / "table.csv", rows)
    write_csv(folder.path / "gains.csv", gains)
    for algorithm, table, picture in zip(TITLES, ("III", "IV"), (3, 4), strict=True):
        own = [row for row in rows if row["algorithm"] == algorithm]
        title = f"Table {table}, {TITLES[algorithm]}: mean ± s.d. of {count} trials"
        print_table(title, [_beside_paper(row) for row in own])
        if config.figures:
            _draw(folder.path / f"figure_{picture}.png", own, results, config.episodes)
    print_table("Failures of SARSA over those of modified SARSA, with a 95% interval", gains)
    most = 10 * config.episode_steps
    say(f"The reward is the last episode's, which is at most {most} with the paper's constants.")
    folder.finish({"table": rows, "gains": gains})


def compare(folders: Sequence[RunFolder], out: Path) -> None:
    """How often, over a sweep of the omitted constants, the modified algorithm fails less."""
    configs = [dotted(stored_config(each.read_config()).model_dump()) for each in folders]
    varied = [key for key in configs[0] if any(each[key] != configs[0][key] for each in configs)]
    tables = [each.read_summary()["table"] for each in folders]
    failures = np.array([[row["failures_mean"] for row in table] for table in tables])
    names = [f"{algorithm}_{space}" for algorithm, space in PUBLISHED]
    write_csv(
        out / "sensitivity.csv",
        (
            {key: config[key] for key in varied if key not in FREE_KEYS}
            | dict(zip(names, means, strict=True))
            for config, means in zip(configs, failures.tolist(), strict=True)
        ),
    )
    saved = np.subtract(*np.split(failures, 2, axis=1))
    views = {f"action space {space}": saved[:, [space - 1]] for space in ACTION_SPACES}
    views |= {"summed over the three": saved.sum(1, keepdims=True), "in each of the three": saved}
    signs = {"fewer": np.greater, "as many": np.equal, "more": np.less}
    claims = [
        {"where": where} | {name: int(sign(view, 0).all(1).sum()) for name, sign in signs.items()}
        for where, view in views.items()
    ]
    write_csv(out / "claim.csv", claims)
    print_table(f"In how many of {len(folders)} settings modified SARSA has ... failures", claims)


def trials_of(
    config: Config, algorithm: str, space: int, progress: Callable[[int], None] = lambda done: None
) -> Trials:
    """One cell of the tables: a trial for each seed."""
    symmetric = algorithm != "sarsa"
    learner = paper_learner(space, symmetric, config.agent, config.cartpole, config.episode_steps)
    return cartpole_trials(learner, config.seed_list, config.episodes, config.cores, progress)


def _log(path: Path, trials: Trials, every: int) -> None:
    curves = {
        "failures": trials.failed.cumsum(1).mean(0),
        "episode/return": trials.reward.mean(0),
        "episode/length": trials.length.mean(0),
    }
    with Board(path) as board:
        for episode in range(trials.reward.shape[1], 0, -every)[::-1]:
            board.log(episode, {tag: curve[episode - 1] for tag, curve in curves.items()})


def _row(algorithm: str, space: int, trials: Trials) -> Row:
    failures, reward = trials.failed.sum(1), trials.reward[:, -1]
    figures = map(float, (failures.mean(), failures.std(), reward.mean(), reward.std()))
    return {"algorithm": algorithm, "action_space": space} | dict(
        zip(COLUMNS, figures, strict=True)
    )


def _gain(space: int, plain: Trials, symmetric: Trials) -> Row:
    with np.errstate(divide="ignore", invalid="ignore"):
        failures = plain.failed.sum(1), symmetric.failed.sum(1)
        gain = bootstrap(lambda more, fewer: more.mean(-1) / fewer.mean(-1), *failures)
    # A short run may have no failure at all.
    value, low, high = (round(each, 2) if np.isfinite(each) else None for each in gain)
    paper = round(PUBLISHED["sarsa", space][0] / PUBLISHED["symmetric_sarsa", space][0], 1)
    return {"action_space": space, "gain": value, "low": low, "high": high, "paper": paper}


def _beside_paper(row: Row) -> Row:
    ours, paper = [row[key] for key in COLUMNS], PUBLISHED[row["algorithm"], row["action_space"]]
    return {
        "action space": row["action_space"],
        "failures": "{:.1f} ± {:.1f}".format(*ours[:2]),
        "paper's failures": "{:.1f} ± {:.1f}".format(*paper[:2]),
        "reward": "{:.0f} ± {:.0f}".format(*ours[2:]),
        "paper's reward": "{:.0f} ± {:.0f}".format(*paper[2:]),
    }


def _draw(path: Path, rows: list[Row], results: dict[tuple[str, int], Trials], most: int) -> None:
    algorithm, spaces = rows[0]["algorithm"], np.array(list(ACTION_SPACES))
    ours = np.array([[row[key] for key in COLUMNS] for row in rows]).T
    paper = np.array([PUBLISHED[algorithm, space] for space in ACTION_SPACES]).T
    with figure(path, 11, 3.4) as drawing:
        drawing.suptitle(f"{TITLES[algorithm]}: mean ± s.d. over trials")
        failures, reward, course = drawing.subplots(1, 3)
        for panel, at, label in ((failures, 0, "failures"), (reward, 2, "last episode's reward")):
            for shift, data, name, colour in (
                (-0.1, ours, "here", "k"),
                (0.1, paper, "paper", ".6"),
            ):
                mean, spread = data[at : at + 2]
                panel.errorbar(
                    spaces + shift, mean, spread, fmt="o", c=colour, capsize=4, label=name
                )
            panel.set(xlabel="action space", ylabel=label, xticks=spaces, xlim=(0.5, 3.5))
        for space in ACTION_SPACES:
            so_far, episodes = results[algorithm, space].failed.cumsum(1), np.arange(1, most + 1)
            mean, spread = so_far.mean(0), so_far.std(0)
            course.plot(episodes, mean, label=f"action space {space}")
            course.fill_between(episodes, mean - spread, mean + spread, alpha=0.15)
        course.set(xlabel="episode", ylabel="failures so far", ylim=(0, 1.15 * most))
        failures.set_ylim(0, 1.15 * max(most, 300))
        failures.legend(loc="upper left")
        course.legend(loc="upper left")
