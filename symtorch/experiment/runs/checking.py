"""Testing a run's symmetry: before it trains, and on the transitions that it collects."""

from contextlib import closing
from typing import Any

from symtorch.diagnose import Monitor, Report, verify
from symtorch.experiment.config.task import TaskConfig
from symtorch.experiment.runs.history import History
from symtorch.rl.replay.buffer import Replay
from symtorch.symmetry import Symmetry, SymmetryError

QUICK_STEPS, QUICK_SECONDS = 10_000, 3
FEWEST_ROWS, MOST_ROWS, MOST_BYTES = 64, 32_768, 2**28
VERDICTS = {"fails": -1.0, "inconclusive": 0.0, "holds": 1.0}


def outcome(report: Report) -> dict[str, str]:
    return {"verdict": report.verdict, "cause": report.cause}


def quick_check(config: TaskConfig, symmetry: Symmetry) -> Report:
    with closing(config.make_env()) as env:
        return verify(env, symmetry, steps=QUICK_STEPS, seconds=QUICK_SECONDS)


def check_at_the_start(config: TaskConfig, symmetry: Symmetry) -> Report:
    report = quick_check(config, symmetry)
    if report.verdict == "fails":
        raise SymmetryError(
            f"the symmetry fails, so nothing was trained.\n{report}\n"
            "Correct the symmetry; or, if it is nearly exact, add tolerance=NUMBER."
        )
    return report


def check_if_due(symmetry: Symmetry, replay: Replay, history: History, last: bool) -> Report | None:
    """Test at each doubling of the steps, at the end, and when a far larger reward appears."""
    due = last or replay.added >= history.next_check
    if len(replay) < FEWEST_ROWS or not (due or _far_larger_reward(replay, history)):
        return None
    rows = min(MOST_ROWS, MOST_BYTES // replay.observation_bytes)
    report = Monitor(symmetry).check(replay.recent(rows))
    history.check = outcome(report)
    seen = *_reward_range(replay, MOST_ROWS), *(history.checked_rewards or ())
    history.checked_rewards = min(seen), max(seen)
    while history.next_check <= replay.added:
        history.next_check *= 2
    if report.verdict == "fails":
        history.next_check = replay.added  # Left due, so that resuming tests it before it trains.
    return report


def _far_larger_reward(replay: Replay, history: History) -> bool:
    """This is asked after every log, so only the steps since the one before are new."""
    if history.checked_rewards is None:
        return False
    logged, (low, high) = history.scalars, history.checked_rewards
    now = logged[-1][0]
    before = next((step for step, _ in reversed(logged) if step < now), 0)
    least, greatest = _reward_range(replay, min(now - before, MOST_ROWS))
    return max(low - least, greatest - high) > high - low


def _reward_range(replay: Replay, rows: int) -> tuple[float, float]:
    rewards = replay.columns["reward"][replay.newest(rows)]
    return float(rewards.min()), float(rewards.max())


def scalars_of(report: Report) -> dict[str, float]:
    """An inconclusive check has measured no violation."""
    measured = {} if report.verdict == "inconclusive" else {"symmetry/violation": report.violation}
    return measured | {"symmetry/verdict": VERDICTS[report.verdict]}


def overall(at_the_start: dict[str, str] | None, seeds: list[dict[str, Any]]) -> dict[str, str]:
    """One verdict for a run: a failure outweighs a pass, which outweighs an inconclusive check."""
    found = [
        each for each in (*(seed.get("symmetry_check") for seed in seeds), at_the_start) if each
    ]
    unchecked = {"verdict": "unchecked", "cause": "it was not checked"}
    rank = ["fails", "holds", "inconclusive"]
    return min(found, key=lambda each: rank.index(each["verdict"]), default=unchecked)
