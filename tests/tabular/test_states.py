import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from hypothesis import given, settings
from hypothesis import strategies as st

import symtorch
from symtorch.symmetry import scaling
from symtorch.tabular import States, TabularLearner

PLANE = Box(-np.inf, np.inf, (2,))
AXES = st.lists(st.integers(-50, 50), min_size=1, max_size=6, unique=True).map(sorted)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(AXES, AXES, st.floats(-60, 60), st.floats(-60, 60))
def test_an_observation_goes_to_its_nearest_point(first, second, x, y):
    states, obs = States(PLANE, [first, second]), np.array([x, y])
    distance = np.linalg.norm(states.points() - obs, axis=1)
    assert distance[states.index(obs)] == pytest.approx(distance.min())
    assert states.nearest(obs[None]) == states.index(obs)


def test_ties_are_broken_alike_on_both_sides():
    states = States(Box(-3, 3, (1,), int), [[-2, 0, 2]])
    assert [states.index(np.array([x])) for x in range(-3, 4)] == [0, 0, 1, 1, 1, 2, 2]


def test_a_count_divides_the_bounds_into_equal_cells():
    assert States(Box(0, 8, (1,)), 4).points().ravel().tolist() == [1, 3, 5, 7]


def test_every_value_of_a_nested_space_has_its_own_state():
    parts = Tuple([MultiDiscrete([2, 3], start=[5, -1]), MultiBinary(1)])
    space = Dict(a=Discrete(2, start=-4), b=parts, c=Box(1, 2, (1, 1), np.uint8), seed=0)
    states = States(space)
    pairs = {(states.index(obs), str(obs)) for obs in (space.sample() for _ in range(500))}
    assert sorted(state for state, _ in pairs) == list(range(states.count)) == list(range(48))


@pytest.mark.parametrize(
    ("space", "grid", "message"),
    [
        (PLANE, None, r"obs\[0\] is a real number"),
        (PLANE, 5, r"obs\[0\] is unbounded"),
        (PLANE, [[0, 1]], "has 2 numbers"),
        (PLANE, [[0], [1, 0]], r"obs\[1\] must increase"),
        (PLANE, [[0], []], "list of finite numbers"),
        (Box(0, 1, (1,)), -2, "positive count"),
        (Discrete(3), 3, "has 0 numbers"),
        (Box(0, 1, (2,)), 10**12, "limit"),
        (Box(0, 255, (84, 84), np.uint8), None, "limit"),
    ],
)
def test_a_bad_grid_is_refused(space, grid, message):
    with pytest.raises(ValueError, match=message):
        States(space, grid)


@pytest.mark.parametrize(
    ("space", "grid", "obs"),
    [
        (PLANE, [[0, 1], [0, 1]], np.array([0, np.nan])),
        (PLANE, [[0, 1], [0, 1]], np.zeros(3)),
        (Discrete(2), None, -1),
        (Tuple([Discrete(2), Discrete(2)]), None, (0, 2)),
        (MultiDiscrete([2, 2]), None, np.array([-1, 0])),
    ],
)
def test_a_stray_observation_is_refused(space, grid, obs):
    with pytest.raises(ValueError, match="is not in"):
        States(space, grid).index(obs)


def task(observations):
    env = gymnasium.Env()
    env.observation_space, env.action_space = observations, Discrete(2)
    return env


def single_map(env, obs_map, eta=1):
    return symtorch.CallableSymmetry(env, obs_map, lambda obs, action: action, eta=eta)


@pytest.mark.parametrize(
    ("space", "grid", "obs_map", "eta", "message"),
    [
        (PLANE, [[-1, 1], [-1, 0, 2]], torch.neg, 1, r"grid onto itself.*obs\[1\] has no point 1"),
        (PLANE, [[1, 2, 4], [0]], lambda x: 2 * x, 4, "grid onto itself"),
        (PLANE, [[-1, 0, 1], [0]], lambda x: -(x**3), 1, "not its cells"),
        (PLANE, [[-1, 1], [-1, 1]], torch.neg, 2, "eta must be 1, not 2"),
        (Discrete(3), None, lambda s: (s + 1) % 3, 0.5, "permutes a finite table"),
        (Discrete(3), None, lambda s: s + 1, 1, "obs has no value 3"),
        (Discrete(3), None, lambda s: s // 2, 1, "not invertible"),
    ],
)
def test_a_map_that_does_not_fit_the_table_is_refused(space, grid, obs_map, eta, message):
    env = task(space)
    with pytest.raises(ValueError, match=message):
        TabularLearner(env, None, single_map(env, obs_map, eta), grid=grid)


def test_an_infinite_family_is_refused():
    env = task(PLANE)
    with pytest.raises(ValueError, match="needs a finite group"):
        TabularLearner(env, None, scaling(env, "all", [], 2, 2), grid=[[0], [0]])


def test_an_action_map_may_depend_on_the_state():
    env = task(Discrete(2))
    swap_in_one = symtorch.CallableSymmetry(env, lambda s: s, lambda s, a: a ^ s, order=2)
    learner = TabularLearner(env, None, swap_in_one)
    for state in (0, 1):
        learner.update(state, 0, 10.0, 0, True)
    assert learner.q.tolist() == [[1, 0], [1, 1]]
