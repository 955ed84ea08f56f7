"""Tic-tac-toe against a random player: a board's eight symmetries, and illegal moves."""

import sys
from typing import Any

import gymnasium
import numpy as np

import symtorch

STEPS = int(sys.argv[1]) if sys.argv[1:] else 2000

# The nine actions are the board's cells, row by row, so `grid` lets them turn and flip with it.
SQUARE = {
    "generators": [
        {"obs": {"rot90": [0, 1]}, "action": {"grid": [3, 3], "rot90": [0, 1]}},
        {"obs": {"flip": [1]}, "action": {"grid": [3, 3], "flip": [1]}},
    ]
}


class TicTacToe(gymnasium.Env):
    """Our marks are 1 and the opponent's -1. A win pays 1, and a loss -1."""

    observation_space = gymnasium.spaces.Box(-1, 1, (3, 3))
    action_space = gymnasium.spaces.Discrete(9)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple:
        super().reset(seed=seed)
        info = self.set_observation(np.zeros((3, 3), np.float32))
        return self.board.copy(), info

    def set_observation(self, obs: np.ndarray) -> dict:
        """Lets `verify` play on from any position, and from its images."""
        self.board = obs.copy()
        return self.info()

    def step(self, action: int) -> tuple:
        self.board.flat[action] = 1
        if not self.is_over():
            self.board.flat[self.np_random.choice(np.flatnonzero(self.board == 0))] = -1
        return self.board.copy(), self.winner(), self.is_over(), False, self.info()

    def info(self) -> dict:
        return {"action_mask": self.board.ravel() == 0}

    def winner(self) -> float:
        board = self.board
        lines = [*board.sum(0), *board.sum(1), board.trace(), board[::-1].trace()]
        return float(3 in lines) - float(-3 in lines)

    def is_over(self) -> bool:
        return bool(self.winner() or self.board.all())


env = TicTacToe()
square = symtorch.load_symmetry(SQUARE, env)
print(symtorch.verify(env, square, steps=10 * STEPS))

for method in ("none", "equivariant"):
    agent = symtorch.DQN(env, square, method=method)
    agent.learn(STEPS)
    print(f"method={method}: wins {(agent.evaluate(episodes=500) == 1).mean():.0%} of its games")
