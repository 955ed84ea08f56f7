"""Whole trials on the paper's cart-pole, compiled from the same dynamics, grid and update rule."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import Wrapper, wrappers

from symtorch.envs.paper_cartpole import GRID, CartPoleConstants, PaperCartPole, advance
from symtorch.settings import PositiveShare, Share
from symtorch.symmetry import known_symmetry
from symtorch.symmetry.catalogue.wrappers import TRANSPARENT, wrapper_name
from symtorch.tabular.images import Images
from symtorch.tabular.jit import kernel
from symtorch.tabular.learner import TabularLearner
from symtorch.tabular.rule import Memory, Rule, choose, learn_and_choose
from symtorch.tabular.settings import Algorithm, Decay, TabularSettings, Ties
from symtorch.tabular.states import States, locate

_advance = kernel(advance)
# As constants, they let the compiler unroll the projection.
_STATES = States(PaperCartPole().observation_space, GRID)
_EDGES, _SIZES = _STATES.edges, _STATES.sizes


class PaperSettings(TabularSettings):
    """The paper's SARSA and its ε^k policy. The numbers were fitted to its failure counts."""

    algorithm: Algorithm = "sarsa"
    lr: PositiveShare = 0.7
    gamma: Share = 0.99
    epsilon_decay: Decay | None = 0.98
    epsilon_end: Share = 0.0
    ties: Ties = "first"


class Trials(NamedTuple):
    """Independent runs of one learner.

    Attributes:
        q: `(trials, 252, actions)`.
        reward, length, failed: `(trials, episodes)`.
    """

    q: np.ndarray
    reward: np.ndarray
    length: np.ndarray
    failed: np.ndarray


def paper_learner(
    action_space: int,
    symmetric: bool,
    settings: TabularSettings | None = None,
    constants: CartPoleConstants | None = None,
    episode_steps: int = 1000,
) -> TabularLearner:
    """The paper's learner on its cart-pole; the symmetric one adds Q(-s, -a) = Q(s, a)."""
    given: dict[str, Any] = {"action_space": action_space, **dict(constants or {})}
    env = gymnasium.make("symtorch/PaperCartPole-v0", episode_steps, **given)
    return TabularLearner(
        env, settings or PaperSettings(), known_symmetry(env) if symmetric else None
    )


def cartpole_trials(
    learner: TabularLearner,
    seeds: Sequence[int],
    episodes: int,
    threads: int | None = None,
    progress: Callable[[int], None] = lambda done: None,
) -> Trials:
    """What `learner.restarted(seed).train(episodes=episodes)` gives for each seed, but faster.

    It compiles the same dynamics, projection and update functions that `train` uses.

    Args:
        learner: Built on `gymnasium.make("symtorch/PaperCartPole-v0", ...)`, with its own grid.
        seeds: One for each trial.
        episodes: In each trial.
        threads: How many trials run at once; by default enough to fill every core.
        progress: Called with the number of finished trials.
    """
    task, max_steps = _compiled_task(learner)
    constants, shape = task.constants, (len(seeds), episodes)
    physics = (np.array(task.forces), constants.time_step, constants.failure_reward, max_steps)
    q = np.empty((len(seeds), *learner.shape))
    trials = Trials(q, np.empty(shape), np.empty(shape, np.int64), np.empty(shape, bool))

    def run(row: int) -> None:
        fresh = learner.restarted(seeds[row])
        starts = constants.draw_starts(episodes, np.random.default_rng(seeds[row]))
        results = (trials.reward[row], trials.length[row], trials.failed[row])
        _trial(fresh.rule, fresh.memory, fresh.images, starts, physics, results)
        q[row] = fresh.q

    with ThreadPoolExecutor(threads) as pool:
        for done, _ in enumerate(pool.map(run, range(len(seeds))), 1):
            progress(done)
    return trials


def _compiled_task(learner: TabularLearner) -> tuple[PaperCartPole, int]:
    env, limits = learner.env, []
    while isinstance(env, Wrapper) and wrapper_name(env) in TRANSPARENT:
        limits += [env._max_episode_steps] if isinstance(env, wrappers.TimeLimit) else []
        env = env.env
    same_grid = np.array_equal(learner.states.edges, _EDGES)
    if type(env) is not PaperCartPole or not limits or not same_grid or learner.rule.relabelled:
        raise ValueError(
            "only symtorch/PaperCartPole-v0 is compiled, with a time limit, its own grid and "
            "reward, and no further wrappers: use learner.train for any other task"
        )
    return env, min(limits)


# numba notices only a change to a compiled function's own file: after editing the dynamics or
# rule.py, delete symtorch/tabular/__pycache__.
@kernel
def _trial(
    rule: Rule,
    memory: Memory,
    images: Images,
    starts: np.ndarray,
    physics: tuple[np.ndarray, float, float, int],
    results: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    forces, time_step, failure_reward, max_steps = physics
    for episode in range(len(starts)):
        obs = (starts[episode, 0], starts[episode, 1], starts[episode, 2], starts[episode, 3])
        state = locate(_EDGES, _SIZES, obs)
        action = choose(rule, memory, state)
        total, length, failed = 0.0, 0, False
        while length < max_steps and not failed:
            obs, reward, failed = _advance(obs, forces[action], time_step, failure_reward)
            pair, state = state * rule.actions + action, locate(_EDGES, _SIZES, obs)
            action = learn_and_choose(rule, memory, images, pair, reward, state, failed)
            total, length = total + reward, length + 1
        results[0][episode], results[1][episode], results[2][episode] = total, length, failed
