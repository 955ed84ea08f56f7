"""Start-up time and memory: python benchmarks/dqn_footprint.py."""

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


if __name__ == "__main__":
    long_run = (
        "agent.hidden=[64,64]",
        "agent.updates=1",
        "agent.buffer_size=50000",
        "eval.every=10000",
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
    # Imported last, because a child's peak memory starts from its parent's.
    from symtorch.experiment.reports.output import print_table

    print_table("Whole processes", [{"work": name} | row for name, row in rows.items()])
