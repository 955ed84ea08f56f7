import copy
import io
import itertools
import math

import gymnasium
import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric.data import Data

from symtorch.envs.graph_mdp import GraphMDP
from symtorch.graph import FiniteMDP, mdp_orbits, successor_representation
from symtorch.tabular import TabularLearner, TabularSettings


def open_lake(size, slippery=False):
    cells = np.full((size, size), "S")
    cells[size // 2, size // 2] = "G"
    return gymnasium.make("FrozenLake-v1", desc=list(map("".join, cells)), is_slippery=slippery)


def test_value_iteration_finds_the_way_along_the_cliff():
    q = FiniteMDP.from_env(gymnasium.make("CliffWalking-v1")).optimal_q(1.0)
    assert q[36].tolist() == [-13, -113, -14, -14]


def test_sampling_recovers_the_table():
    env = open_lake(3, slippery=True)
    exact, sampled = FiniteMDP.from_env(env), FiniteMDP.from_samples(env, 20_000)
    visited = exact.outcomes["state"] != 4
    assert np.array_equal(sampled.outcomes, exact.outcomes[visited])
    np.testing.assert_allclose(sampled.probability, exact.probability[visited], atol=0.08)


def test_sampling_numbers_any_finite_observation_and_keeps_to_the_mask():
    mdp = FiniteMDP.from_samples(gymnasium.make("symtorch/GridGoal-v0", size=2), 1000)
    assert (mdp.shape, mdp.observations[0].shape) == ((16, 4), (2, 2, 2))
    star = GraphMDP(nx.star_graph(3))
    sampled = FiniteMDP.from_samples(gymnasium.wrappers.TimeLimit(star, 5), 200)
    assert torch.equal(sampled.transition_graph()[0], star.edge_index)


def test_recorded_transitions_are_weighted_by_their_counts():
    steps = [(0, 0, 0.0, 1, False)] * 3 + [(0, 0, 0.0, 2, True), (0, 1, 1.0, 2, True)]
    edge_index, weight = FiniteMDP.from_transitions(steps).transition_graph()
    assert (edge_index.tolist(), weight.tolist()) == ([[0, 0], [1, 2]], [0.75, 1.25])


def test_a_walk_on_the_transition_graph_ends_where_an_episode_does():
    mdp = FiniteMDP.from_env(gymnasium.make("FrozenLake-v1"))
    edge_index, weight = mdp.transition_graph()
    assert np.flatnonzero(mdp.terminal).tolist() == [5, 7, 11, 12, 15]
    start = successor_representation(edge_index, 16, 0.95, weight).columns(15)[0] / 0.95
    assert start == pytest.approx(0.00777, abs=1e-5)
    assert start == pytest.approx(mdp.policy_values(0.95)[0])


def saved_and_loaded(tensor):
    torch.save(tensor, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


@pytest.mark.parametrize(
    "copied",
    [
        torch.clone,
        copy.deepcopy,
        saved_and_loaded,
        lambda edges: edges.to("cpu", torch.int32).long().detach(),
        lambda edges: Data(edge_index=edges, num_nodes=16).clone(),
    ],
)
def test_a_copy_of_the_transition_graph_ends_where_it_does(copied):
    mdp = FiniteMDP.from_env(gymnasium.make("FrozenLake-v1"))
    edge_index, weight = mdp.transition_graph()
    for form in (copied(edge_index), mdp):
        start = successor_representation(form, None, 0.95, weight).columns(15)[0] / 0.95
        assert start == pytest.approx(mdp.policy_values(0.95)[0])
    assert type(edge_index + 1) is torch.Tensor


def test_sampling_and_a_table_keep_to_a_mask_in_the_observation():
    star = GraphMDP(nx.star_graph(3), rewards=[-1, -1, -1, -1])
    space = gymnasium.spaces.Dict(
        node=star.observation_space, action_mask=gymnasium.spaces.MultiBinary(3)
    )

    class MaskShown(gymnasium.Wrapper):
        observation_space = space

        def reset(self, **how):
            node, info = star.reset(**how)
            return {"node": node, **info}, {}

        def step(self, action):
            node, *outcome, info = star.step(action)
            return {"node": node, **info}, *outcome, {}

    assert FiniteMDP.from_samples(MaskShown(star), 200).allowed.sum() == 6
    learner = TabularLearner(MaskShown(star), {"lr": 1, "gamma": 0.5})
    hub, leaf = {"node": 0, "action_mask": [1, 1, 1]}, {"node": 1, "action_mask": [1, 0, 0]}
    learner.update(leaf, 0, -1, hub, False)
    learner.update(hub, 0, -1, leaf, False)
    assert (learner.greedy(leaf), learner.q[learner.states.index(hub), 0]) == (0, -1.5)


def test_an_idle_state_ends_an_undiscounted_episode():
    table = [
        [[(1, 0, -1, False)], [(0.5, 1, -2, False), (0.5, 0, -2, False)]],
        [[(1, 1, 0, False)]],
    ]
    mdp = FiniteMDP.from_table(table)
    assert mdp.optimal_policy(1).tolist() == [1, 0]
    assert mdp.policy_values(1, [1, 0]) == pytest.approx([-4, 0])


STEP = st.tuples(st.integers(0, 5), st.sampled_from([0, 0, -1, -2.5]), st.booleans())
ACTIONS = st.lists(st.lists(STEP, min_size=1, max_size=3), max_size=2)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(ACTIONS, min_size=6, max_size=6), st.sampled_from([0.5, 0.95, 1]))
def test_the_optimal_policy_is_optimal_where_cycles_pay_nothing(drawn, gamma):
    """The last action gives up. A policy that never ended would be refused at gamma = 1."""
    table = [
        [[(1 / len(each), to, paid + 3 * end, end) for to, paid, end in each] for each in actions]
        + [[(1, 0, 0, True)]]
        for actions in drawn
    ]
    mdp = FiniteMDP.from_table(table)
    values = mdp.policy_values(gamma, mdp.optimal_policy(gamma))
    assert (values[:, None] >= mdp_backup(mdp, gamma, values) - 1e-9).all()


def mdp_backup(mdp, gamma, values):
    onward = gamma * values[mdp.outcomes["next_state"]] * ~mdp.outcomes["terminated"]
    return np.where(mdp.allowed, mdp.mean_by_pair(mdp.outcomes["reward"] + onward), -np.inf)


@pytest.mark.parametrize("step", [(0, 0, 1, 0.5, False), (0, 0, 0.5, 1, False, False), "abcde"])
def test_a_recorded_step_in_another_order_is_refused(step):
    with pytest.raises(ValueError, match="state, action, reward, next_state"):
        FiniteMDP.from_transitions([step])


def test_an_end_at_a_state_where_play_can_go_on_leads_to_a_further_node():
    table = [[[(0.5, 1, 0, True), (0.5, 1, 0, False)]], [[(1, 1, 1, True)]]]
    edge_index, weight = FiniteMDP.from_table(table).transition_graph()
    visits = successor_representation(edge_index, None, 1, weight).rows(0)
    assert visits.tolist() == [1, 0.5, 1]


@pytest.mark.parametrize("gamma", [0.9, 1])
@pytest.mark.parametrize("name", ["FrozenLake8x8-v1", "CliffWalkingSlippery-v1", "Taxi-v4"])
def test_the_optimal_policy_earns_value_iterations_values(name, gamma):
    mdp = FiniteMDP.from_env(gymnasium.make(name))
    values = mdp.policy_values(gamma, mdp.optimal_policy(gamma))
    np.testing.assert_allclose(values, mdp.optimal_q(gamma).max(1), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(("gamma", "goal", "cost"), [(0.3, 1, 0), (0.3, 0, 1), (1, 1, 0)])
def test_the_optimal_policy_heads_down_a_long_slippery_corridor(gamma, goal, cost):
    def outcome(chance, cell):
        return chance, max(cell, 0), goal * (cell == 1000) - cost, cell == 1000

    table = [[[outcome(0.8, s + a), outcome(0.2, s - a)] for a in (-1, 1)] for s in range(1000)]
    mdp = FiniteMDP.from_table(table)
    assert mdp.optimal_policy(gamma)[:-1].all()
    if gamma < 1 and goal:
        assert mdp.optimal_q(gamma)[600:1000].argmax(1).all()
    with pytest.raises(ValueError, match="in state 0"):
        mdp.policy_values(gamma, np.full(1001, 2))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([[[(0.5, 0, 0, False)]]], "sum to 0.5"),
        ([[[(1, -1, 0, False)]]], "there is a -1"),
        ([[[(1, 0.5, 0, False)]]], "whole numbers"),
        ([[[(1, 0, np.nan, False)]]], "finite"),
        ([[[(1, 0)]]], "a table holds"),
        ([[[(1, 10**9, 0, False)]]], "limit"),
        ({}, "no transitions"),
    ],
)
def test_a_bad_table_is_refused(table, message):
    with pytest.raises(ValueError, match=message):
        FiniteMDP.from_table(table)


def test_a_table_that_a_wrapper_may_change_is_refused():
    with pytest.raises(ValueError, match="ClipReward"):
        FiniteMDP.from_env(gymnasium.wrappers.ClipReward(open_lake(3), 0, 0.5))


@pytest.mark.parametrize(
    "env",
    [open_lake(7), open_lake(5, True), "FrozenLake8x8-v1", "Taxi-v4", "symtorch/Graph-v0"],
)
def test_optimal_values_are_constant_on_every_orbit(env):
    mdp = FiniteMDP.from_env(gymnasium.make(env) if isinstance(env, str) else env)
    orbit, q = mdp_orbits(mdp).pair.numpy(), mdp.optimal_q(0.9)
    assert np.array_equal(orbit >= 0, mdp.allowed)
    one_member = np.zeros(orbit.max() + 1)
    one_member[orbit[mdp.allowed]] = q[mdp.allowed]
    np.testing.assert_allclose(q[mdp.allowed], one_member[orbit[mdp.allowed]], rtol=1e-9)


@pytest.mark.parametrize("slippery", [False, True])
def test_an_open_grid_has_the_orbits_of_the_square(slippery):
    state = mdp_orbits(FiniteMDP.from_env(open_lake(7, slippery))).state.view(7, 7)
    assert len(state.unique()) == 10
    assert torch.equal(state, state.T)
    assert torch.equal(state, state.flip(0))


OUTCOMES = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 1)), min_size=1, max_size=2)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(OUTCOMES, min_size=4, max_size=4), st.booleans())
def test_orbits_are_those_of_trying_every_permutation(drawn, spoil):
    """States 2 and 3 copy states 0 and 1, unless one reward spoils it."""
    listed = drawn + [[(target ^ 2, paid) for target, paid in each] for each in drawn]
    listed[7] = [(target, paid + spoil) for target, paid in listed[7]]
    rows = [[(1 / len(each), target, paid, False) for target, paid in each] for each in listed]
    found = mdp_orbits(FiniteMDP.from_table([rows[at : at + 2] for at in range(0, 8, 2)]))

    def law(pair, rename):
        return {(rename[target], paid) for target, paid in listed[pair]}

    joined, order = np.eye(8, dtype=bool), 0
    for rename in itertools.permutations(range(4)):
        for swaps in itertools.product((0, 1), repeat=4):
            image = [2 * rename[pair // 2] + (pair % 2 ^ swaps[pair // 2]) for pair in range(8)]
            if all(law(pair, rename) == law(image[pair], range(4)) for pair in range(8)):
                joined[range(8), image], order = True, order + 1
    orbit = found.pair.numpy().ravel()
    assert np.array_equal(orbit[:, None] == orbit, joined)
    assert found.log10_order == pytest.approx(math.log10(order))


@pytest.mark.parametrize("method", ["orbit", "copy"])
def test_a_learner_takes_the_orbits_of_a_group_too_large_to_list(method):
    env = gymnasium.make("symtorch/Graph-v0", graph=nx.star_graph(100), rewards={0: -1, 1: 3})
    mdp = FiniteMDP.from_env(env)
    found = mdp_orbits(mdp)
    assert found.log10_order == pytest.approx(math.log10(math.factorial(99)))
    learner = TabularLearner(env, TabularSettings(lr=1, gamma=0.3), found, method=method)
    learner.train(4000)
    np.testing.assert_allclose(learner.q[mdp.allowed], mdp.optimal_q(0.3)[mdp.allowed], atol=1e-6)
