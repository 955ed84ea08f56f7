"""Optimal policies on a graph, where every move is certain.

This is policy iteration whose improvement runs backwards from the highest values, as Dijkstra's
search does. One improvement then carries news of a goal across the whole graph, where the usual
one carries it a single step.
"""

import heapq
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from symtorch.graph.adjacency import Ids, as_tensor
from symtorch.graph.control.mdp import FiniteMDP
from symtorch.graph.control.plan import Plan
from symtorch.graph.inputs import Graph, GraphLike, Numbers, as_graph, graph_with_values
from symtorch.graph.successor.solvers.system import Floats, Rows, rows_of
from symtorch.graph.successor.walk import walk_on
from symtorch.jit import jit

# Relative to the terms of a value, a smaller gain or loss is rounding.
GAIN, LOSS = 1e-13, 1e-14
MAX_TURNS = 2  # of a node in one improvement; round a rewarding cycle there would be no last


class _Policy(NamedTuple):
    """Each node's next node, what the step pays, and the discounted return; all (n,)."""

    following: Ids
    paid: Floats
    value: Floats


def policy_iteration(
    graph: GraphLike,
    rewards: Numbers | None = None,
    gamma: Numbers = 0.99,
    edge_weight: Numbers | None = None,
    progress: Callable[[Plan], None] | None = None,
    *,
    terminal: Numbers | None = None,
    edge_reward: Numbers | None = None,
    num_nodes: int | None = None,
) -> Plan:
    """The optimal plan. With gamma = 1 it is the best among those that end.

    Where values underflow or level off, far from a goal, the plan still leads there. With gamma =
    1, every node must have a way to a terminal one, and no cycle may gain. A gamma for each node
    discounts what follows the arrival there. Staying at a dead end pays ``edge_reward`` if that is
    one number, and else 0.

    Args:
        graph, gamma, edge_weight, terminal, num_nodes: As for ``successor_representation``.
        rewards: (n,) paid on arrival.
        edge_reward: (edges,) paid for taking each edge, or one number for every step.
        progress: Called with each improved plan on the way, the last included.
    """
    graph, paid = _task(graph, rewards, edge_reward, num_nodes, edge_weight, terminal)
    walk = walk_on(graph, gamma)
    discount, (source, target, _) = walk.discount, graph.moves
    arriving = rows_of(target, source, paid, graph.num_nodes)
    policy = _Policy(*_best_first_steps(arriving, graph.terminal.cpu().numpy()))
    cycles, tried = _evaluate(policy, discount), set[int]()
    while True:
        peaks = np.append(cycles, _summits(policy))
        _improve(policy, arriving, discount, peaks[np.argsort(-policy.value[peaks])])
        if not (is_optimal := _is_optimal(policy, arriving, discount)):
            cycles = _evaluate(policy, discount)
        if np.isinf(policy.value).any():
            walk.check_that_it_ends()
            node = graph.node_id[cycles[policy.value[cycles].argmin()]]
            raise ValueError(f"with gamma = 1, the cycle through node {node!r} pays without end")
        following = as_tensor(policy.following.copy(), graph.device)
        plan = Plan(graph, following, gamma, edge_reward=edge_reward)
        if progress:
            progress(plan)
        # Rounding could make equally good policies take turns for ever.
        if is_optimal or (key := hash(policy.following.tobytes())) in tried:
            return plan
        tried.add(key)


def _task(
    graph: GraphLike,
    rewards: Numbers | None,
    edge_reward: Numbers | None,
    num_nodes: int | None,
    *more: Numbers | None,
) -> tuple[Graph, Floats]:
    """The graph, and all that each of its moves pays."""
    if isinstance(graph, FiniteMDP):
        raise ValueError("a FiniteMDP chooses actions and not next nodes: call its optimal_policy")
    if rewards is None:
        if edge_reward is None:
            raise ValueError("give rewards, edge_reward or both")
        graph = as_graph(graph, num_nodes, *more)
        return graph, np.ascontiguousarray(graph.move_rewards(edge_reward).numpy(force=True))
    graph, rewards = graph_with_values(graph, rewards, "rewards", num_nodes, *more)
    if rewards.ndim != 1 or not rewards.isfinite().all():
        raise ValueError("rewards must be one finite number for each node")
    paid = rewards.double().numpy(force=True)[graph.moves.target]
    if edge_reward is not None:
        paid += graph.move_rewards(edge_reward).numpy(force=True)
    return graph, paid


@jit
def _best_first_steps(arriving: Rows, terminal: np.ndarray) -> tuple[Ids, Floats, Floats]:
    """The policy that takes the highest reward at once. A terminal node stays, for nothing."""
    following, paid = np.arange(len(terminal)), np.where(terminal, 0, -np.inf)
    for node in range(len(terminal)):
        for move in range(arriving.start[node], arriving.start[node + 1]):
            source = arriving.column[move]
            if arriving.value[move] > paid[source]:
                following[source], paid[source] = node, arriving.value[move]
    return following, paid, np.empty(len(terminal))


@jit
def _evaluate(policy: _Policy, discount: Floats) -> Ids:
    """Fill in the values, -inf where a walk never ends, and return a node of each cycle."""
    following, paid, value = policy
    path, cycles, count = np.empty_like(following), np.empty_like(following), 0
    met_from = np.full(len(following), -1, np.int32)
    for first in range(len(following)):
        node, length = first, 0
        while met_from[node] < 0:
            met_from[node], path[length] = first, node
            node, length = following[node], length + 1
        closing = node if met_from[node] == first and length else -1
        if closing >= 0:
            value[node], cycles[count] = _cycle_value(policy, discount, node), node
            count += 1
        for place in range(length - 1, -1, -1):
            node = path[place]
            if node != closing:
                value[node] = paid[node] + _onward(following[node], value, discount)
    return cycles[:count]


@jit(_nrt=False)
def _cycle_value(policy: _Policy, discount: Floats, first: int) -> float:
    node, total, left, lost = first, 0.0, 1.0, 0.0
    while True:
        total += left * policy.paid[node]
        node = policy.following[node]
        left, lost = left * discount[node], lost + left * (1 - discount[node])
        if node == first:
            return total / lost if lost else -np.inf


@jit(forceinline=True, _nrt=False)
def _onward(node: int, value: Floats, discount: Floats) -> float:
    return discount[node] * value[node] if discount[node] else 0.0


@jit
def _summits(policy: _Policy) -> Ids:
    """The nodes that are worth more than where they lead."""
    summits, count = np.empty_like(policy.following), 0
    for node, following in enumerate(policy.following):
        summits[count] = node
        count += _beats(policy.value[node], policy.value[following])
    return summits[:count]


@jit
def _improve(policy: _Policy, arriving: Rows, discount: Floats, peaks: Ids) -> None:
    """Take nodes by falling value, starting from `peaks`, and offer each to all that lead to it.

    A node that nothing has reached yet accepts an equal offer too, if it is discounted. So where
    values underflow or level off, the policy still takes the shortest way to the best node.
    """
    following, paid, value = policy
    is_reached, turns = np.zeros(len(value), np.bool_), np.zeros(len(value), np.int8)
    # Offers that come in falling order, as all do where every step costs the same, skip the heap.
    line, line_value = np.empty_like(following), np.empty_like(value)
    heap = [(0.0, np.int64(0))][:0]  # empty, with a type for numba
    head = tail = waiting = 0
    while True:
        while waiting < len(peaks) and is_reached[peaks[waiting]]:
            waiting += 1
        in_line = head < tail and (len(heap) == 0 or line_value[head] >= -heap[0][0])
        best = line_value[head] if in_line else -heap[0][0] if len(heap) else np.nan
        if waiting < len(peaks) and (np.isnan(best) or _beats(value[peaks[waiting]], best)):
            node = peaks[waiting]
        elif np.isnan(best):
            return
        else:
            node, head = line[head] if in_line else heapq.heappop(heap)[1], head + in_line
            if value[node] != best:
                continue
        is_reached[node], turns[node] = True, turns[node] + 1
        onward = _onward(node, value, discount)
        for move in range(arriving.start[node], arriving.start[node + 1]):
            source, reward = np.int64(arriving.column[move]), arriving.value[move]
            gain, size = reward + onward - value[source], abs(reward) + abs(onward)
            is_own = following[source] == node and paid[source] == reward
            is_equal = is_own or (discount[node] < 1 and gain >= -LOSS * size)
            if gain > GAIN * size or (is_equal and not is_reached[source]):
                following[source], paid[source], value[source] = node, reward, reward + onward
                is_reached[source] = True
                if turns[source] >= MAX_TURNS:
                    continue
                if tail < len(line) and (head == tail or value[source] <= line_value[tail - 1]):
                    line[tail], line_value[tail], tail = source, value[source], tail + 1
                else:
                    heapq.heappush(heap, (-value[source], source))


@jit(forceinline=True, _nrt=False)
def _beats(one: float, other: float) -> bool:
    return one - other > GAIN * abs(one)


@jit
def _is_optimal(policy: _Policy, arriving: Rows, discount: Floats) -> bool:
    for node in range(len(discount)):
        onward = _onward(node, policy.value, discount)
        for move in range(arriving.start[node], arriving.start[node + 1]):
            reward, source = arriving.value[move], arriving.column[move]
            if reward + onward - policy.value[source] > GAIN * (abs(reward) + abs(onward)):
                return False
    return True
