import itertools
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import solve_discrete_are

import symtorch
from symtorch.graph import FiniteMDP
from symtorch.symmetry.linear import LinearSystem

GAMMA = 0.9
CART, PUSH = np.array([[1, 0.1], [0, 0.9]]), np.array([[0.0], [0.1]])
SWAP, TURN = np.array([[0, 1], [1, 0]]), np.array([[0.6, -0.8], [0.8, 0.6]])


def two_carts(spring=0.0, **more):
    """Two equal carts. Uncoupled, they are a point in the plane, which any rotation keeps."""
    coupling = spring * np.kron(SWAP - np.eye(2), [[0, 0], [1, 0]])
    return LinearSystem(np.kron(np.eye(2), CART) + coupling, np.kron(np.eye(2), PUSH), **more)


def optimal_cost(system, x, u):
    """Q*(x, u), from the Riccati equation."""
    A, B, Q, R = system.A, system.B, system.Q, system.R
    P = solve_discrete_are(GAMMA**0.5 * A, GAMMA**0.5 * B, Q, R)
    y = x @ A.T + u @ B.T
    from_noise = GAMMA / (1 - GAMMA) * np.trace(P @ system.noise)
    return (x @ Q * x).sum(1) + (u @ R * u).sum(1) + GAMMA * (y @ P * y).sum(1) + from_noise


def assert_keeps_transitions_and_values(system, symmetry):
    """Augment real transitions whose `reward` is Q*, which must scale as a reward does."""
    x, u = (np.random.default_rng(n).normal(size=(64, n)) for n in system.B.shape)
    fields = {"obs": x, "action": u, "next_obs": x @ system.A.T + u @ system.B.T}
    batch = {
        k: torch.tensor(v) for k, v in (fields | {"reward": optimal_cost(system, x, u)}).items()
    }
    augment = symtorch.RandomAugment(symmetry, generator=torch.Generator().manual_seed(0))
    new_x, new_u, new_y, values = (each.numpy() for each in augment(batch).values())
    assert not np.allclose(new_x, x)
    np.testing.assert_allclose(new_y, new_x @ system.A.T + new_u @ system.B.T, atol=1e-7)
    np.testing.assert_allclose(values, optimal_cost(system, new_x, new_u), rtol=1e-6)


@pytest.mark.parametrize(("spring", "dimension"), [(0.0, 4), (0.3, 2)])
def test_the_commuting_maps_solve_example_3_1(spring, dimension):
    system = two_carts(spring)
    Ms, Ns = system.commuting_maps()
    assert len(Ms) == dimension
    np.testing.assert_allclose(system.A @ Ms, Ms @ system.A, atol=1e-12)
    np.testing.assert_allclose(system.B @ Ns, Ms @ system.B, atol=1e-12)


@pytest.mark.parametrize(
    ("system", "order"),
    [
        (LinearSystem(CART, [0, 0.1]), 2),
        (two_carts(0.3, noise=np.eye(4)), 4),
        (two_carts(0.3, R=np.diag([1, 2])), 2),
        (two_carts(0.3, noise=np.diag([1, 1, 2, 2])), 2),
        (two_carts(noise=np.diag([1, 1, 2, 2])), 4),
        (two_carts(noise=np.eye(4)), None),
        (two_carts(Q=np.diag([1, 0, 1, 0])), None),
    ],
)
def test_the_found_group_keeps_the_riccati_solution(system, order):
    symmetry = system.find_symmetry()
    assert symmetry.order == order
    assert_keeps_transitions_and_values(system, symmetry)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(0, 10**6), st.sampled_from([(0.0, None), (0.3, 4)]), st.sampled_from([0, 1]))
def test_a_change_of_coordinates_hides_nothing(seed, case, speed_cost):
    plain, rng = two_carts(case[0]), np.random.default_rng(seed)
    T, S = (np.eye(n) + rng.uniform(-0.25, 0.25, (n, n)) for n in (4, 2))
    back, Q = np.linalg.inv(T), np.diag([1, speed_cost] * 2)
    system = LinearSystem(T @ plain.A @ back, T @ plain.B @ S, back.T @ Q @ back, S.T @ S, T @ T.T)
    symmetry = system.find_symmetry()
    assert symmetry.order == case[1]
    assert_keeps_transitions_and_values(system, symmetry)


@pytest.mark.parametrize(
    ("N", "eta", "order"), [(SWAP, 1, 2), (TURN, 1, None), (3 * TURN, 9, None)]
)
def test_proposition_3_1_scales_the_riccati_solution_of_a_noiseless_system(N, eta, order):
    system, M = two_carts(), np.kron(N, np.eye(2))
    assert system.check(M, N) == pytest.approx(eta)
    assert system.symmetry(M, N).order == order
    assert_keeps_transitions_and_values(system, system.symmetry(M, N))


def test_costly_noise_forces_eta_to_be_one():
    system, x, u = two_carts(noise=np.eye(4)), np.ones((1, 4)), np.ones((1, 2))
    assert optimal_cost(system, 2 * x, 2 * u) < 0.9 * 4 * optimal_cost(system, x, u)
    with pytest.raises(ValueError, match="noise"):
        system.symmetry(2 * np.eye(4), 2 * np.eye(2))


def test_noise_that_costs_nothing_leaves_eta_free():
    system = LinearSystem(np.eye(2) / 2, [[1], [0]], np.diag([1, 0]), noise=np.diag([0, 1]))
    assert system.check(np.diag([2, 1]), [[2]]) == 4
    assert_keeps_transitions_and_values(system, system.symmetry(np.diag([2, 1]), [[2]]))


@pytest.mark.parametrize("noise", [[0], [-1, 0, 1]])
def test_value_iteration_on_a_lattice_agrees_with_both_propositions(noise):
    """x⁺ = u - x + w on whole numbers, whose mirror the search must find."""
    points = range(-4, 5)
    table = [[[] for _ in points] for _ in points]
    for x, u, w in itertools.product(points, points, noise):
        after = int(np.clip(u - x + w, -4, 4))
        table[x + 4][u + 4].append((1 / len(noise), after + 4, -x * x - 3 * u * u, False))
    q = FiniteMDP.from_table(table).optimal_q(GAMMA)
    symmetry = LinearSystem(-1, 1, R=3, noise=np.var(noise)).find_symmetry()
    values = torch.tensor(points)[:, None].float()
    x, u = (f(1, values).long().ravel() + 4 for f in (symmetry.map_obs, symmetry.map_action))
    assert x.tolist() == list(range(9))[::-1]
    np.testing.assert_allclose(q[x][:, u], q)


def test_value_iteration_scales_by_eta_between_two_copies_of_a_task():
    rng = np.random.default_rng(0)
    moves, paid = rng.integers(6, size=(6, 3)), rng.normal(size=(6, 3))
    table = [
        [[(1, moves[s, a] + 6 * copy, paid[s, a] * 2.5**copy, False)] for a in range(3)]
        for copy, s in itertools.product((0, 1), range(6))
    ]
    q = FiniteMDP.from_table(table).optimal_q(GAMMA)
    np.testing.assert_allclose(q[6:], 2.5 * q[:6])


@pytest.mark.parametrize(
    ("system", "M", "N", "message"),
    [
        (two_carts(0.3), np.kron(TURN, np.eye(2)), TURN, "A M = M A"),
        (two_carts(), np.eye(4), SWAP, "B N = M B"),
        (two_carts(Q=np.diag([1, 1, 2, 2])), np.kron(SWAP, np.eye(2)), SWAP, "Q M = η Q"),
        (two_carts(R=np.diag([1, 2])), np.kron(SWAP, np.eye(2)), SWAP, "R N = η R"),
        (two_carts(), np.zeros((4, 4)), np.zeros((2, 2)), "invertible"),
        (two_carts(), np.eye(3), SWAP, "must be 4 x 4"),
    ],
)
def test_a_false_map_is_refused_with_the_condition_that_it_breaks(system, M, N, message):
    with pytest.raises(ValueError, match=message):
        system.symmetry(M, N)


def test_a_family_turns_to_every_side_and_mirrors_half_of_the_time():
    family = two_carts().find_symmetry()
    elements = family.draw((4000,), torch.Generator().manual_seed(0))
    east, north = (family.map_action(elements, axis.expand(4000, 2)) for axis in torch.eye(2))
    shares = torch.atan2(*east.T).histc(8, -np.pi, np.pi) / 4000
    np.testing.assert_allclose(shares, 1 / 8, atol=0.025)
    mirrored = torch.stack([east, north], 1).det() < 0
    assert mirrored.float().mean() == pytest.approx(0.5, abs=0.04)


def test_a_family_that_version_0_1_pickled_still_holds():
    stored = Path(__file__).parents[1] / "integrations" / "stored" / "linear_family.pkl"
    assert_keeps_transitions_and_values(two_carts(), pickle.loads(stored.read_bytes()))
