"""Proportional prioritised replay (Schaul et al., 2016)."""

import numpy as np

from symtorch.jit import jit

FLOOR = 1e-3


class Priorities:
    """A sum tree: node `i` holds the sum of nodes `2i` and `2i + 1`, and the leaves are rows."""

    def __init__(self, capacity: int, alpha: float, beta: float) -> None:
        self.alpha, self.beta = alpha, beta
        self.tree = np.zeros(2 * capacity)
        self.tree[0] = 1.0  # the spare node keeps the highest priority so far

    def admit(self, rows: np.ndarray) -> None:
        """Give new rows the highest priority, so that each is soon seen."""
        _assign(self.tree, rows, np.full(len(rows), self.tree[0]))

    def update(self, rows: np.ndarray, errors: np.ndarray) -> None:
        _assign(self.tree, rows.ravel(), (errors.ravel().astype(float) + FLOOR) ** self.alpha)

    def sample(
        self, shape: tuple[int, int], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Rows and their importance weights, which are at most 1 in each minibatch."""
        rows = _find(self.tree, rng.random(shape).ravel() * self.tree[1]).reshape(shape)
        priority = self.tree[len(self.tree) // 2 + rows]
        return rows, ((priority.min(1, keepdims=True) / priority) ** self.beta).astype(np.float32)


@jit
def _assign(tree: np.ndarray, rows: np.ndarray, priorities: np.ndarray) -> None:
    for i in range(len(rows)):
        node = len(tree) // 2 + rows[i]
        tree[node], tree[0] = priorities[i], max(tree[0], priorities[i])
        while node > 1:
            node //= 2
            tree[node] = tree[2 * node] + tree[2 * node + 1]


@jit
def _find(tree: np.ndarray, masses: np.ndarray) -> np.ndarray:
    rows = np.empty(len(masses), np.int64)
    for i in range(len(masses)):
        node, mass = 1, masses[i]
        while node < len(tree) // 2:
            node *= 2
            # Rounding must not lead into a branch of rows that are still empty.
            if mass >= tree[node] and tree[node + 1] > 0:
                mass -= tree[node]
                node += 1
        rows[i] = node - len(tree) // 2
    return rows
