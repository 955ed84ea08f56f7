"""The policy and the updates of Matei et al., compiled once for every path that learns a table.

A *pair* is the index `state * actions + action`. Nothing here checks its arguments.
"""

from typing import NamedTuple

import numpy as np

from symtorch.exploration import geometric_epsilon, linear_epsilon
from symtorch.tabular.images import Images
from symtorch.tabular.jit import kernel

_linear_epsilon, _geometric_epsilon = kernel(linear_epsilon), kernel(geometric_epsilon)


class Rule(NamedTuple):
    """A learner's settings as plain numbers; see `TabularSettings`."""

    actions: int
    sarsa: bool
    mapped_updates: bool  # Algorithm 2, and otherwise Algorithm 3
    relabelled: bool
    random_ties: bool
    lr: float
    lr_decay: float
    gamma: float
    epsilon_start: float
    epsilon_end: float
    epsilon_steps: float
    epsilon_decay: float  # 0 for the linear schedule


class Memory(NamedTuple):
    """Everything that learning changes."""

    q: np.ndarray  # (pairs,)
    visits: np.ndarray  # (pairs,) how many updates each value has had
    allowed: np.ndarray  # (pairs,) the action mask that each state last showed
    steps: np.ndarray  # (1,)
    random_state: np.ndarray  # (1,)
    relabelled: np.ndarray  # (elements, 2) this step's reward and termination under each element


@kernel
def epsilon(rule: Rule, step: int) -> float:
    """The chance of a random action."""
    if step >= rule.epsilon_steps:
        return rule.epsilon_end
    if rule.epsilon_decay:
        return _geometric_epsilon(step, rule.epsilon_decay, rule.epsilon_end)
    return _linear_epsilon(step, rule.epsilon_start, rule.epsilon_end, rule.epsilon_steps)


@kernel
def choose(rule: Rule, memory: Memory, state: int) -> int:
    """An ε-greedy action among those allowed."""
    first = state * rule.actions
    chance = epsilon(rule, memory.steps[0])
    if chance > 0 and _uniform(memory) < chance:
        return _draw(rule, memory, first, -np.inf)
    best, chosen = -np.inf, 0
    for action in range(rule.actions):
        value = memory.q[first + action] if memory.allowed[first + action] else -np.inf
        chosen = action if value > best else chosen
        best = max(best, value)
    return _draw(rule, memory, first, best) if rule.random_ties else chosen


@kernel
def learn(
    rule: Rule,
    memory: Memory,
    images: Images,
    pair: int,
    reward: float,
    next_state: int,
    next_action: int,
    terminated: bool,
) -> None:
    """Update `pair`, and then each of its distinct images once."""
    future = 0.0 if terminated else _future(rule, memory, images, 0, next_state, next_action)
    _move(rule, memory, pair, reward + rule.gamma * future)
    for link in range(images.start[pair], images.stop[pair]):
        image, element = images.links[link, 0], images.links[link, 1]
        if image == pair:
            continue
        if not rule.mapped_updates:
            memory.q[image] = images.eta * memory.q[pair]
            memory.visits[image] = memory.visits[pair]
            continue
        paid, ended = images.eta * reward, terminated
        if rule.relabelled:
            paid, ended = memory.relabelled[element, 0], memory.relabelled[element, 1] != 0
        future = 0.0 if ended else _future(rule, memory, images, element, next_state, next_action)
        _move(rule, memory, image, paid + rule.gamma * future)


@kernel
def learn_and_choose(
    rule: Rule,
    memory: Memory,
    images: Images,
    pair: int,
    reward: float,
    next_state: int,
    terminated: bool,
) -> int:
    """One step of an episode; returns the next action.

    As printed, SARSA and Algorithm 2 choose it before they update, and Algorithms 1 and 3 after.
    """
    memory.steps[0] += 1
    chooses_first = rule.sarsa or rule.mapped_updates
    action = choose(rule, memory, next_state) if chooses_first else 0
    learn(rule, memory, images, pair, reward, next_state, action, terminated)
    return action if chooses_first else choose(rule, memory, next_state)


@kernel
def _future(
    rule: Rule, memory: Memory, images: Images, element: int, state: int, action: int
) -> float:
    """Q(Γ(x⁺, u⁺)) for SARSA, and for Q-learning its maximum over the allowed u⁺."""
    first = state * rule.actions
    if rule.sarsa:
        return _mapped_value(memory, images, element, first + action)
    best = -np.inf
    for pair in range(first, first + rule.actions):
        if memory.allowed[pair]:
            best = max(best, _mapped_value(memory, images, element, pair))
    return best


@kernel
def _mapped_value(memory: Memory, images: Images, element: int, pair: int) -> float:
    if element == 0:
        return memory.q[pair]
    image = images.maps[element - 1, pair]
    # Proposition 3.1 gives the value of an image that lies off the table.
    return memory.q[image] if image >= 0 else images.eta * memory.q[pair]


@kernel
def _move(rule: Rule, memory: Memory, pair: int, target: float) -> None:
    """Equation 2: Q ← Q + α (target - Q)."""
    memory.visits[pair] += 1
    alpha = rule.lr / memory.visits[pair] ** rule.lr_decay if rule.lr_decay else rule.lr
    memory.q[pair] += alpha * (target - memory.q[pair])


@kernel
def _draw(rule: Rule, memory: Memory, first: int, lowest: float) -> int:
    """A uniform choice among a state's allowed actions that are worth at least `lowest`."""
    chosen = candidates = 0
    for action in range(rule.actions):
        if memory.allowed[first + action] and memory.q[first + action] >= lowest:
            candidates += 1
            if candidates == 1 or _uniform(memory) * candidates < 1:
                chosen = action
    return chosen


@kernel
def _uniform(memory: Memory) -> float:
    """Marsaglia's xorshift with Vigna's multiplier. A NumPy generator is slow to pass in."""
    bits = memory.random_state[0]
    bits ^= bits >> np.uint64(12)
    bits ^= bits << np.uint64(25)
    bits ^= bits >> np.uint64(27)
    memory.random_state[0] = bits
    return ((bits * np.uint64(0x2545F4914F6CDD1D)) >> np.uint64(11)) * 2.0**-53
