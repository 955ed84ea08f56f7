"""Start-up time and memory of whole processes."""

import argparse
import os
import subprocess
import sys
import time
from tempfile import TemporaryDirectory


def cost(*arguments: str, **variables: str) -> dict[str, float]:
    """The wall time and peak memory of one Python process."""
    start = time.perf_counter()
    command = [sys.executable, *arguments]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | variables)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return {"seconds": time.perf_counter() - start, "peak MiB": usage.ru_maxrss // 1024}


def best_of_three(*arguments: str) -> dict[str, float]:
    return min((cost(*arguments) for _ in range(3)), key=lambda each: each["seconds"])


def train(*settings: str, **variables: str) -> dict[str, float]:
    with TemporaryDirectory() as out:
        return cost("-m", "symtorch", "train", f"out={out}", *settings, **variables)


def fill_pong_replay(steps: int = 1_000_000, played: int = 3000) -> None:
    """Real frames again and again, each with its number drawn in, so that no two are alike."""
    from pathlib import Path

    import numpy as np

    from benchmarks.harness import shipped
    from symtorch import Spaces
    from symtorch.experiment.runs import storage
    from symtorch.rl.collecting.episode import Step
    from symtorch.rl.replay.buffer import Replay

    env = (config := shipped("pong_dqn")).make_env()
    (obs, _), replay, frames = env.reset(seed=0), Replay(Spaces.of(env), config.agent), []
    while len(frames) < played:
        seen, _, over, _, _ = env.step(env.action_space.sample())
        frames.append((env.reset()[0] if over else seen)[-1].copy())
    for step in range(steps):
        following = np.concatenate([obs[1:], frames[step % played][None]])
        following[-1, 0, :4] = list(step.to_bytes(4))
        replay.add(Step(0, not step, obs, None, 0, 0.0, following, None, False, False))
        obs = following
    with TemporaryDirectory() as out:
        start = time.perf_counter()
        storage.save(path := Path(out, "replay.pt"), "checkpoint", replay.state_dict())
        took, size = time.perf_counter() - start, path.stat().st_size / 2**20
    print(f"Pong's checkpoint: {size:,.0f} MiB in {took:.1f} s", file=sys.stderr)


def run(arguments: argparse.Namespace) -> None:
    long_run = (
        "agent.hidden=[64,64]",
        "agent.updates=1",
        "agent.buffer_size=50000",
        "eval.every=50000",
    )
    with TemporaryDirectory() as cache:
        rows = {
            "import torch, gymnasium": best_of_three("-c", "import torch, gymnasium"),
            "from symtorch import RandomAugment": best_of_three(
                "-c", "from symtorch import RandomAugment"
            ),
            "symtorch --help": best_of_three("-m", "symtorch", "--help"),
            "2,000 steps, compiling": train("steps=2000", NUMBA_CACHE_DIR=cache),
            "2,000 steps, compiled": train("steps=2000", NUMBA_CACHE_DIR=cache),
            "50,000 steps": train("steps=50000", *long_run, NUMBA_CACHE_DIR=cache),
            "500,000 steps": train("steps=500000", *long_run, NUMBA_CACHE_DIR=cache),
        }
    filling = f"from {__name__} import fill_pong_replay; fill_pong_replay()"
    rows["a million steps of Pong's replay, and saving them"] = cost("-c", filling)
    # Imported last, because a child's peak memory starts from its parent's.
    from symtorch.experiment.reports.output import print_table

    print_table("Whole processes", [{"work": name} | row for name, row in rows.items()])
