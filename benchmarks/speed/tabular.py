"""The cart-pole experiment of Matei et al., compiled, through Gymnasium, and as plain loops.

The compiled path runs all 600 trials. The others run one trial of each of the six cells, and their
time for the whole is that of as many steps at the same rate.
"""

import argparse
import random
import time
from bisect import bisect
from collections.abc import Callable
from functools import partial
from itertools import pairwise, product

import numpy as np

from symtorch.envs.paper_cartpole import ACTION_SPACES, GRID
from symtorch.experiment.config.loading import ExperimentConfig
from symtorch.experiment.reports.output import print_table
from symtorch.tabular import PaperSettings, TabularLearner, cartpole_trials, paper_learner

EPISODES = 300
SETTINGS = PaperSettings()
LR, GAMMA, DECAY = SETTINGS.lr, SETTINGS.gamma, SETTINGS.epsilon_decay or 0
EDGES = [[(low + high) / 2 for low, high in pairwise(axis)] for axis in GRID]


def numpy_loop(learner: TabularLearner) -> int:
    """SARSA as it is usually written, with the table in an array."""
    env, actions, mirrored = learner.env, learner.shape[1], learner.method == "copy"
    q, rng, steps = np.zeros(learner.shape), np.random.default_rng(0), 0
    edges = [np.array(each) for each in EDGES]

    def project(obs: np.ndarray) -> int:
        state = 0
        for axis, number in zip(edges, obs, strict=True):
            state = state * (len(axis) + 1) + int(axis.searchsorted(number))
        return state

    def choose(state: int) -> int:
        return int(rng.integers(actions) if rng.random() < DECAY**steps else q[state].argmax())

    for episode in range(EPISODES):
        state, done = project(env.reset(seed=None if episode else 0)[0]), False
        action = choose(state)
        while not done:
            obs, reward, failed, timed_out, _ = env.step(action)
            steps, done, next_state = steps + 1, failed or timed_out, project(obs)
            next_action = choose(next_state)
            target = reward if failed else reward + GAMMA * q[next_state, next_action]
            q[state, action] += LR * (target - q[state, action])
            if mirrored:
                q[-1 - state, -1 - action] = q[state, action]
            state, action = next_state, next_action
    return steps


def tuned_loop(learner: TabularLearner) -> int:
    """The same with lists and `bisect`, written out for this one grid."""
    env, actions, mirrored = learner.env, learner.shape[1], learner.method == "copy"
    q, rng, steps = np.zeros(learner.shape).tolist(), random.Random(0), 0
    positions, _, angles, _ = EDGES
    for episode in range(EPISODES):
        obs, done, failed = env.reset(seed=None if episode else 0)[0], False, False
        state, action, reward = -1, 0, 0.0
        while True:
            x, velocity, angle, spin = obs.tolist()
            cart = bisect(positions, x) * 2 + (velocity > 0)
            after = (cart * 9 + bisect(angles, angle)) * 2 + (spin > 0)
            row = q[after]
            chosen = rng.randrange(actions) if rng.random() < DECAY**steps else row.index(max(row))
            if state >= 0:
                target = reward if failed else reward + GAMMA * row[chosen]
                q[state][action] += LR * (target - q[state][action])
                if mirrored:
                    q[-1 - state][-1 - action] = q[state][action]
            if done:
                break
            state, action = after, chosen
            obs, reward, failed, timed_out, _ = env.step(action)
            steps, done = steps + 1, failed or timed_out
    return steps


def general(learner: TabularLearner) -> int:
    return sum(episode.length for episode in learner.restarted(0).train(episodes=EPISODES))


def compiled(threads: int, learner: TabularLearner) -> int:
    return int(cartpole_trials(learner, range(100), EPISODES, threads).length.sum())


def run(arguments: argparse.Namespace) -> None:
    cores, learners = ExperimentConfig().cores, [*product(ACTION_SPACES, (False, True))]
    paths: dict[str, Callable[[TabularLearner], int]] = {
        "plain loop, NumPy": numpy_loop,
        "plain loop, tuned": tuned_loop,
        "TabularLearner.train": general,
        "cartpole_trials, 1 thread": partial(compiled, 1),
        f"cartpole_trials, {cores} threads": partial(compiled, cores),
    }
    warm = paper_learner(1, True)
    warm.train(1)
    cartpole_trials(warm, [0], 1)
    steps, seconds = dict.fromkeys(paths, 0), dict.fromkeys(paths, 0.0)
    processor = seconds.copy()
    for cell, (name, path) in product(learners, paths.items()):
        began, used = time.perf_counter(), time.process_time()
        steps[name] += path(paper_learner(*cell))
        seconds[name] += time.perf_counter() - began
        processor[name] += time.process_time() - used
    rate = {name: seconds[name] / steps[name] for name in paths}
    rows = [
        {
            "path": name,
            "ns a step": round(1e9 * each, 1),
            "CPU ns a step": round(1e9 * processor[name] / steps[name], 1),
            "seconds for all": round(each * max(steps.values()), 1),
            "over NumPy loop": round(rate["plain loop, NumPy"] / each, 2),
            "over tuned loop": round(rate["plain loop, tuned"] / each, 2),
        }
        for name, each in rate.items()
    ]
    print_table(f"The paper's experiment: {max(steps.values()):,} steps", rows)
