"""Temporal-difference learning of a random walk's successor representation."""

from typing import Literal, NamedTuple, get_args

import numpy as np
import torch
from scipy.sparse import csr_array, eye_array
from torch import Tensor

from symtorch.graph.adjacency import (
    Ids,
    checked_num_nodes,
    hold_dead_ends,
    random_walk,
    sources,
    sparse,
    with_values,
)
from symtorch.graph.inputs import GraphLike, Numbers, as_graph, as_numbers
from symtorch.graph.structure.branches import BranchCopies
from symtorch.graph.structure.components import positions
from symtorch.graph.structure.decomposition import decompose
from symtorch.graph.structure.hashing import classes, fingerprint, sum_by
from symtorch.graph.structure.refinement import labelled, refine
from symtorch.graph.successor.operator import SuccessorRepresentation, check_plain_discount
from symtorch.graph.successor.walk import walk_on
from symtorch.jit import jit

MAX_ENTRIES = 2**25

Sharing = Literal["none", "motifs", "branches"]


class _Table(NamedTuple):
    """A block-diagonal SR, in which entries known to be equal share one weight.

    Attributes:
        block, position: (n,) each node's block, and its place there.
        start: (n + 1,) where each node's row begins among the entries.
        column, cell: (entries,) each entry's column, and its weight.
        share: (entries,) 1 over the number of entries in its row that have the same weight.
        weight: (cells,).
        row_kind: (n,) equal for rows that hold the same weights.
        visits: (kinds,) how many updates each kind of row has had.
    """

    block: Ids
    position: Ids
    start: Ids
    column: Ids
    cell: Ids
    share: np.ndarray
    weight: np.ndarray
    row_kind: Ids
    visits: np.ndarray

    def matrix(self) -> csr_array:
        return csr_array((self.weight[self.cell], self.column, self.start), (len(self.block),) * 2)


class LearnedSR(SuccessorRepresentation):
    """Learns M(s, ·) ← M(s, ·) + α (1_s + γ M(s', ·) - M(s, ·)) from transitions s → s'.

    A reward is its mean on each orbit, plus a rest that no node outside its motif sees::

        V = lift(M_orbits mean(r)) + M_motifs (r - lift(mean(r)))

    It learns both tables, the second with a weight for each class of equal entries. So a
    transition updates all its symmetric copies, and all copies of its motif. The graph says only
    what is a copy of what; every probability comes from experience.

    The table is dense over orbits, and may have 2^25 entries, which is 5,792 orbits.

    Args:
        graph, num_nodes, edge_weight, terminal: The graph, as for ``successor_representation``.
        gamma: The discount.
        sharing: ``"none"`` is plain TD, and ``"motifs"`` is as above. With ``"branches"`` a step
            in a hanging tree also counts for up to 7 equal trees elsewhere, symmetric or not.
        lr, lr_decay: A row's k-th update has the step size ``lr / k ** lr_decay``. The table
            converges for a decay above 0.5.
    """

    def __init__(
        self,
        graph: GraphLike,
        num_nodes: int | None = None,
        gamma: float = 0.99,
        edge_weight: Numbers | None = None,
        *,
        terminal: Numbers | None = None,
        sharing: Sharing = "branches",
        lr: float = 1.0,
        lr_decay: float = 0.6,
    ) -> None:
        graph = as_graph(graph, num_nodes, edge_weight, terminal)
        check_plain_discount(walk := walk_on(graph, gamma), "a learned SR")
        super().__init__(walk, torch.float64)
        if not (0 < lr <= 1 and 0 <= lr_decay <= 1):
            raise ValueError(f"lr must be in (0, 1] and lr_decay in [0, 1], not {lr}, {lr_decay}")
        if sharing not in get_args(Sharing):
            raise ValueError(f"sharing must be one of {get_args(Sharing)}, not {sharing!r}")
        self.lr, self.lr_decay = float(lr), float(lr_decay)
        size, ends = graph.num_nodes, graph.terminal.cpu().numpy()
        weights = hold_dead_ends(graph.weights(), ends)
        self._edge_number = with_values(weights, np.arange(1, weights.nnz + 1))
        block: Ids = np.arange(size)
        self._orbit = block
        if sharing != "none":
            found = decompose(graph)
            self._orbit, motif = found.orbit.cpu().numpy(), found.motif.cpu().numpy()
            block = classes(np.where(motif < 0, -1 - block, motif))
        share = 1 / np.bincount(self._orbit)[self._orbit]
        self._mean_by_orbit = csr_array((share, (self._orbit, np.arange(size))))
        self._quotient = _table(np.zeros(self._orbit.max() + 1, int), None)
        self._local = _table(block, weights)
        self._copies = BranchCopies(weights, self._orbit) if sharing == "branches" else None

    def update(self, transitions: Numbers) -> None:
        """Learn from the walk's steps, in order: (2, steps), with sources over targets."""
        transitions = as_numbers(transitions, "transitions")
        checked_num_nodes(transitions, self.num_nodes, "transitions")
        steps = transitions.cpu().numpy().astype(np.int64)
        if not steps.size:
            return
        edges = self._edge_number[steps[0], steps[1]] - 1
        for source, target in steps.T[edges < 0][:1]:
            raise ValueError(f"a transition leads from node {source} to {target}, which is no edge")
        between_orbits = self._copies(edges) if self._copies else self._orbit[steps]
        for table, moves in ((self._quotient, between_orbits), (self._local, steps)):
            _learn(table, np.ascontiguousarray(moves), self.gamma, self.lr, self.lr_decay)

    def numel(self) -> int:
        """How many weights are learned."""
        return len(self._quotient.weight) + len(self._local.weight)

    def multiply(self, x: Tensor, transposed: bool) -> Tensor:
        """The class's formula."""
        product = self._visits if transposed else self._values
        return torch.from_numpy(product(x.cpu().numpy())).to(self.device)

    def to_dense(self) -> Tensor:
        """The whole (n, n) matrix. Refused past 4 GiB, which is 23,170 nodes."""
        self._check_size(*self.shape)
        # With a dense identity the product would be cubic.
        dense = self._values(eye_array(self.num_nodes, format="csr"))
        return torch.from_numpy(dense).to(self.device)

    def _values(self, rewards: np.ndarray | csr_array) -> np.ndarray:
        mean, orbit = self._mean_by_orbit @ rewards, self._orbit
        return (self._between_orbits @ mean)[orbit] + self._local.matrix() @ (rewards - mean[orbit])

    def _visits(self, starts: np.ndarray) -> np.ndarray:
        inside, total = self._local.matrix().T @ starts, self._mean_by_orbit.sign()
        between = self._between_orbits.T @ (total @ starts) - total @ inside
        return inside + self._mean_by_orbit.T @ between

    @property
    def _between_orbits(self) -> np.ndarray:
        return self._quotient.weight.reshape(len(self._quotient.block), -1)


def sample_walk(
    graph: GraphLike,
    steps: int,
    num_nodes: int | None = None,
    edge_weight: Numbers | None = None,
    *,
    terminal: Numbers | None = None,
    episode_steps: int = 100,
    seed: int = 0,
) -> Tensor:
    """(2, steps) transitions of the random walk, in episodes that start at uniform nodes.

    One that arrives at a terminal node starts again.
    """
    if steps < 0 or episode_steps < 1:
        raise ValueError("steps must not be negative, and episode_steps must be at least 1")
    graph = as_graph(graph, num_nodes, edge_weight, terminal)
    walk, ends = random_walk(graph.weights()), graph.terminal.cpu().numpy()
    if not len(starts := np.flatnonzero(~ends)):
        raise ValueError("every node is terminal, so a walk takes no step")
    generator, reached = np.random.default_rng(seed), np.append(0, walk.data.cumsum())
    nodes = generator.choice(starts, -(-steps // episode_steps))
    taken = np.empty((2, len(nodes), min(steps, episode_steps)), np.int64)
    for step in range(taken.shape[2]):
        nodes[ends[nodes]] = generator.choice(starts, ends[nodes].sum())
        first, stop = walk.indptr[nodes], walk.indptr[nodes + 1]
        edge = reached.searchsorted(reached[first] + generator.random(len(first)), "right") - 1
        taken[:, :, step] = nodes, (nodes := walk.indices[np.minimum(edge, stop - 1)])
    return torch.as_tensor(taken.reshape(2, -1)[:, :steps], device=graph.device)


def _table(block: Ids, weights: csr_array | None) -> _Table:
    """The identity, on these blocks; given the walk's ``weights``, equal entries are tied."""
    width = np.bincount(block)[block]
    _check_size(int(width.sum()))
    position, start = positions(block, np.arange(len(block))), np.append(0, width.cumsum())
    rows, columns = _entries(block, position, start)
    kind: Ids = np.arange(len(block))
    cell, share = np.arange(len(rows)), np.ones(len(rows))
    if weights is not None:
        cell = _equal_entries(weights, block, start, rows, columns).astype(np.int64)
        in_row = classes(fingerprint(rows, cell))
        share, kind = 1 / np.bincount(in_row)[in_row], classes(cell[start[:-1] + position])
    weight = np.zeros(cell.max() + 1)
    weight[cell[rows == columns]] = 1
    visits = np.zeros(kind.max() + 1)
    return _Table(block, position, start, columns, cell, share, weight, kind, visits)


def _entries(block: Ids, position: Ids, start: Ids) -> tuple[Ids, Ids]:
    """The row and the column of each entry."""
    rows = np.repeat(np.arange(len(block)), np.diff(start))
    members = np.lexsort((position, block))
    first = np.argsort(members) - position
    return rows, members[first[rows] + np.arange(len(rows)) - start[rows]]


def _equal_entries(weights: csr_array, block: Ids, start: Ids, rows: Ids, columns: Ids) -> Ids:
    """Classes of entries that the Bellman equation cannot tell apart.

    Entry (s, t) depends on the entries (s', t) of the nodes that follow s. An equitable partition
    of that graph of entries joins symmetric copies, in one motif or in many, and lists no group.
    """
    source = sources(weights)
    inside = with_values(weights, weights.data * (block[source] == block[weights.indices]))
    _check_size(np.diff(inside.indptr) @ np.diff(start))
    steps, place = inside[rows], np.arange(len(rows)) - start[rows]
    entry = sources(steps)
    graph, loop = labelled(
        sparse(steps.data, entry, start[steps.indices] + place[entry], len(rows))
    )
    all_weights = sum_by(source, fingerprint(weights.data), len(block))
    return refine(graph, fingerprint(loop, rows == columns, all_weights[rows]))


def _check_size(count: int) -> None:
    if count > MAX_ENTRIES:
        raise ValueError(
            f"learning this SR takes a table of {count:,} entries, and the limit is "
            f"{MAX_ENTRIES:,}: successor_representation computes it at any size"
        )


@jit
def _learn(table: _Table, moves: Ids, gamma: float, lr: float, lr_decay: float) -> None:
    """Entries of a row that share a weight move it once, by the mean of their errors."""
    block, position, start, _, cell, share, weight, row_kind, visits = table
    errors = np.empty(np.diff(start).max())
    for node, following in zip(moves[0], moves[1]):  # noqa: B905
        row, width = start[node], start[node + 1] - start[node]
        for place in range(width):
            errors[place] = -weight[cell[row + place]]
            if block[following] == block[node]:
                errors[place] += gamma * weight[cell[start[following] + place]]
        errors[position[node]] += 1
        visits[row_kind[node]] += 1
        alpha = lr / visits[row_kind[node]] ** lr_decay
        for place in range(width):
            weight[cell[row + place]] += alpha * share[row + place] * errors[place]
