"""What a set network or a quotient adds to a step of DQN: python benchmarks/dqn_large_groups.py.

All have the default settings, in which a set network is half as wide, and take turns. A
figure is the CPU time over that of `method=none`.
"""

import time
from typing import Any

import gymnasium
import numpy as np

import symtorch
from symtorch.experiment.reports.output import print_table

SHIFTS = {"translation": [{"obs": [0, 4]}, {"obs": [1, 5]}]}


def costs(name: str, env: Any, symmetry: Any, methods: list[str], steps: int) -> dict[str, Any]:
    agents = [symtorch.DQN(env, symmetry, method=x, buffer_size=2000) for x in ("none", *methods)]
    seconds = np.zeros((6, len(agents)))
    for turn in seconds:
        for index, agent in enumerate(agents):
            start = time.process_time()
            agent.agents[0].run(steps if agent.steps else 208)
            turn[index] = time.process_time() - start
    plain, *others = np.median(seconds[1:], 0)
    ratios = dict.fromkeys(["equivariant", "quotient"]) | dict(
        zip(methods, others / plain, strict=True)
    )
    return {"task": name, "none, ms": 1e3 * plain / steps} | ratios


if __name__ == "__main__":
    reach = gymnasium.make("symtorch/Reach-v0")
    rows = [costs("Reach, shifts", reach, symtorch.load_symmetry(SHIFTS, reach), ["quotient"], 200)]
    for servers, steps in ((10, 200), (100, 24), (1000, 8)):
        env = gymnasium.make("symtorch/Dispatch-v0", servers=servers)
        both = ["equivariant", "quotient"]
        rows.append(costs(f"{servers} servers", env, symtorch.known_symmetry(env), both, steps))
    print_table("A step's cost, over that of a plain one", rows)
