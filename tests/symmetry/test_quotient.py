import math

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn.functional import one_hot
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves, tree_map

from symtorch import Quotient, Spaces, SymmetryError, known_symmetry, load_symmetry
from symtorch.symmetry.records import symmetry_from_record, symmetry_record
from symtorch.symmetry.spaces import to_arrays
from tests.composed_cases import COMPOSED, CONTINUOUS, RESIZABLE, reals, sample
from tests.symmetry_cases import CASES, GENERATED, IMAGES

BOTH = ("generators", "permutation")
GROUPS = {name: case.load() for name, case in COMPOSED.items()} | {
    name: case.symmetry for name, case in (GENERATED | IMAGES).items()
}
PUSHER = GROUPS["pusher"]


def assert_one_representative(symmetry, quotient, obs):
    shown, element = quotient(obs)
    images = symmetry.map_obs(symmetry.draw((len(element),), torch.Generator().manual_seed(1)), obs)
    assert_close(quotient(images)[0], shown, atol=1e-5, rtol=1e-5)
    assert_close(quotient.for_obs(obs).folded.map_obs(element, obs), shown, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("name", GROUPS)
def test_a_whole_orbit_has_one_representative_which_lies_in_it(name):
    symmetry = GROUPS[name]
    quotient, obs = Quotient(symmetry), sample(symmetry.observation_space, 32)
    assert_one_representative(symmetry, quotient, obs)
    alone = quotient(tree_map(lambda x: x[3], obs))[0]
    assert_close(alone, tree_map(lambda x: x[3], quotient(obs)[0]))
    assert to_arrays(quotient.observation_space, alone) in quotient.observation_space


@pytest.mark.parametrize("keep", [(), ("generators",), ("permutation",), BOTH])
@pytest.mark.parametrize("name", COMPOSED)
def test_a_step_from_the_representative_is_the_tasks_own_step(name, keep):
    symmetry, task = GROUPS[name], COMPOSED[name].task
    quotient = Quotient(symmetry, keep)
    obs, action = (sample(space, 16) for space in Spaces.of(symmetry))
    shown, element = quotient(obs)
    in_frame = quotient.action_to_frame(element, action)
    (following, reward), expected = task(shown, in_frame), task(obs, action)
    assert_close((quotient.folded.undo_obs(element, following), reward), expected)
    assert_close(quotient.action_from_frame(element, in_frame), action)


@pytest.mark.parametrize("name", ["pusher", "swarm", "swarm in space", "car", "walker", "traffic"])
def test_what_is_kept_takes_representatives_to_those_of_the_images(name):
    symmetry = GROUPS[name]
    quotient, obs = Quotient(symmetry, BOTH), sample(symmetry.observation_space, 16)
    finite, shown = quotient.remaining.finite_part, quotient(obs)[0]
    assert finite.order == symmetry.finite_part.order
    for element in range(finite.order):
        assert_close(
            finite.map_obs(element, shown), quotient(symmetry.finite_part.map_obs(element, obs))[0]
        )
    action = sample(symmetry.action_space, 16)
    following, reward = COMPOSED[name].task(shown, action)
    mirrored = COMPOSED[name].task(finite.map_obs(1, shown), finite.map_action(1, action))
    assert_close(mirrored, (finite.map_obs(1, following), reward))


@pytest.mark.parametrize("name", [name for name in CONTINUOUS if name != "dials"])
@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.integers(0, 2**31))
def test_zero_vectors_and_ties_give_a_finite_member_of_the_orbit(name, seed):
    quotient, generator = Quotient(GROUPS[name]), torch.Generator().manual_seed(seed)
    rarely = torch.linspace(0, 0.6, 32)

    def coarse(x):
        return x.sign() * (
            torch.rand(x.shape, generator=generator).movedim(0, -1) < rarely
        ).movedim(-1, 0)

    obs = tree_map(coarse, sample(quotient.observation_space, 32, seed=seed))
    shown, element = quotient(obs)
    assert all(x.isfinite().all() for x in tree_leaves((shown, element)))
    assert_close(quotient.folded.undo_obs(element, shown), obs)


def pusher(place, speed, goal):
    return {"body": torch.tensor([*place, *speed]).double(), "goal": torch.tensor(goal).double()}


@pytest.mark.parametrize(
    ("frame", "obs", "expected"),
    [
        (None, pusher([1, 1], [-2, 0], [1, 4]), pusher([0, 0], [0, 2], [3, 0])),
        (None, pusher([1, 1], [3, 4], [1, 1]), pusher([0, 0], [5, 0], [0, 0])),
        (None, pusher([1e7, 1], [0, 0], [1e7, 1.25]), pusher([0, 0], [0, 0], [0.25, 0])),
        ({"origin": {"goal": [0]}}, pusher([1, 1], [2, 0], [1, 4]), pusher([3, 0], [0, 2], [0, 0])),
        (
            {"direction": {"body": [2, 3]}, "side": {"goal": [1]}},
            pusher([1, 1], [-2, 0], [1, 4]),
            pusher([0, 0], [2, 0], [0, 3]),
        ),
    ],
)
def test_the_frame_is_the_named_one_or_else_the_first_that_is_defined(frame, obs, expected):
    assert_close(Quotient(PUSHER, frame=frame)(obs)[0], expected, atol=0, rtol=1e-12)


def test_a_position_picks_the_side_before_a_velocity_does():
    quotient = Quotient(known_symmetry(gymnasium.make("symtorch/Reach-v0")))
    assert quotient(torch.tensor([1.0, 1, 5, 4, 0, -2]))[0].tolist() == [0, 0, -4, -5, 3, 1]


def test_a_file_names_the_column_to_sort_by_and_ties_go_to_the_others():
    declared = COMPOSED["servers"].declared | {
        "names": {"obs": ["load", "speed"]},
        "frame": {"sort": ["speed"]},
    }
    symmetry = load_symmetry(declared, Spaces(reals(4, 2), Discrete(4)))
    quotient = Quotient(symmetry_from_record(symmetry_record(symmetry)))
    shown, element = quotient(torch.tensor([[1.0, 3], [9, 2], [5, 2], [7, 1]]))
    assert shown.tolist() == [[7, 1], [5, 2], [9, 2], [1, 3]]
    assert quotient.action_from_frame(element, torch.arange(4)).tolist() == [3, 2, 1, 0]


def test_every_board_of_noughts_and_crosses_has_one_of_the_known_number_of_representatives():
    turns = [{"grid": [3, 3], "rot90": [0, 1]}, {"grid": [3, 3], "flip": 0}]
    declared = {"generators": [{"obs": each, "action": each} for each in turns]}
    quotient = Quotient(load_symmetry(declared, Spaces(Box(0, 2, (9,), np.int8), Discrete(9))))
    boards = torch.cartesian_prod(*[torch.arange(3, dtype=torch.int8)] * 9)
    shown, element = quotient(boards)
    assert len(shown.unique(dim=0)) == 2862  # by Burnside's lemma
    assert_close(quotient.mask_to_frame(element, boards == 0), shown == 0)
    assert_close(quotient.mask_from_frame(element, shown == 0), boards == 0)


@pytest.mark.parametrize("name", ["servers", "blocks", "walker"])
def test_the_only_legal_action_in_the_frame_is_the_only_legal_one_of_the_task(name):
    quotient = Quotient(GROUPS[name])
    obs, legal = (sample(space, 32) for space in Spaces.of(quotient))
    element = quotient(obs)[1]
    mask = quotient.mask_to_frame(element, one_hot(legal, quotient.action_space.n))
    assert_close(quotient.action_from_frame(element, mask.argmax(1)), legal)


def test_turned_actions_reach_every_corner_and_never_leave_the_box():
    quotient = Quotient(PUSHER)
    element = quotient(sample(PUSHER.observation_space, 200))[1]
    corners = sample(PUSHER.action_space, 200).sign()
    in_frame = quotient.action_to_frame(element, corners)
    assert (
        in_frame.abs().max() <= quotient.action_space.high[0] == pytest.approx(math.sqrt(2), 1e-5)
    )
    assert_close(quotient.action_from_frame(element, in_frame), corners)
    chosen = sample(quotient.action_space, 200)
    taken = quotient.action_from_frame(element, chosen)
    assert taken.abs().max() == 1
    headings = (
        nn.functional.normalize(x) for x in (quotient.action_to_frame(element, taken), chosen)
    )
    assert_close(*headings)


def test_a_third_of_a_turn_also_keeps_actions_in_their_box():
    third = {"rotate": {"pairs": [[0, 1]], "degrees": 120}}
    declared = {"generators": [{"obs": third, "action": third}], "check_bounds": False}
    quotient = Quotient(load_symmetry(declared, Spaces(reals(2), Box(-1, 1, (2,)))))
    obs, chosen = (sample(space, 100) for space in Spaces.of(quotient))
    assert chosen.abs().max() > 1.2
    assert quotient.action_from_frame(quotient(obs)[1], chosen).abs().max() == 1


@pytest.mark.parametrize("name", RESIZABLE)
def test_another_number_of_rows_gets_the_frame_that_its_own_declaration_would_give(name):
    larger = GROUPS[name].resized(Spaces(*COMPOSED[name].spaces(7)))
    quotient, (obs, action) = Quotient(GROUPS[name]), (sample(x, 8) for x in Spaces.of(larger))
    assert_one_representative(larger, quotient, obs)
    shown, element = quotient(obs)
    in_frame = quotient.for_obs(obs).action_to_frame(element, action)
    assert_close(COMPOSED[name].task(shown, in_frame)[1], COMPOSED[name].task(obs, action)[1])


@pytest.mark.parametrize("keep", [(), ("generators",), ("permutation",)])
@pytest.mark.parametrize("name", GROUPS)
def test_the_compiled_maps_are_those_of_torch_even_at_ties(name, keep, monkeypatch):
    quotient = Quotient(GROUPS[name], keep)
    obs, action = (sample(space, 2, 16) for space in Spaces.of(GROUPS[name]))
    if name in ("servers", "blocks", "traffic", "walker", "pusher"):
        obs = tree_map(lambda x: torch.cat([x[:1], x[1:].round()]), obs)

    def maps():
        shown, element = quotient(obs)
        there, back = quotient.action_to_frame, quotient.action_from_frame
        return shown, there(element, action), back(element, action)

    compiled = maps()
    monkeypatch.setattr(quotient, "_kernel", None)
    monkeypatch.setattr(quotient, "_action_kernel", lambda *_: None)
    assert_close(compiled, maps())


def test_an_action_outside_the_space_is_refused():
    quotient = Quotient(GROUPS["servers"])
    with pytest.raises(SymmetryError, match="outside"):
        quotient.action_from_frame(quotient(torch.zeros(4, 2))[1], torch.tensor(4))


class Policy(nn.Module):
    def __init__(self, quotient):
        super().__init__()
        self.quotient = quotient

    def forward(self, obs, action):
        shown, element = self.quotient(obs)
        return shown, self.quotient.action_from_frame(element, action)


@pytest.mark.parametrize("name", ["transfers", "pusher", "swarm in space", "drone", "walker"])
def test_it_exports_for_any_batch_size(name):
    policy, spaces = Policy(Quotient(GROUPS[name])), Spaces.of(GROUPS[name])
    example, other = (tuple(sample(space, rows) for space in spaces) for rows in (5, 9))
    batch = torch.export.Dim("batch")
    sizes = tree_map(lambda _: {0: batch}, example)
    assert_close(
        torch.export.export(policy, example, dynamic_shapes=sizes).module()(*other), policy(*other)
    )


@pytest.mark.parametrize(
    ("symmetry", "arguments", "cause"),
    [
        (CASES["scaling"].symmetry, {}, "a scaling or your own functions"),
        (CASES["callable"].symmetry, {}, "a scaling or your own functions"),
        (PUSHER.dynamics_only(print, print), {}, "dynamics alone"),
        (PUSHER, {"keep": ["rotation"]}, "cannot keep 'rotation'"),
        (PUSHER, {"frame": {"origin": {"body": [2]}}}, r"obs.body\[2\], which no translation"),
        (PUSHER, {"frame": {"centre": [0]}}, "unknown key 'centre'"),
    ],
)
def test_what_has_no_frame_is_refused(symmetry, arguments, cause):
    with pytest.raises(SymmetryError, match=cause):
        Quotient(symmetry, **arguments)


@pytest.mark.parametrize("far", [np.inf, np.finfo(np.float32).max])
def test_an_unbounded_entry_of_a_turned_action_is_left_alone(far):
    high = np.float32([1, 1, far])
    turn = {"rotation": {"obs": [[0, 1]], "action": [[0, 1]]}}
    quotient = Quotient(load_symmetry(turn, Spaces(reals(2), Box(-high, high))))
    element = quotient(torch.tensor([0.0, 1]))[1]
    action = quotient.action_from_frame(element, torch.tensor([1.25, 0, 3]))
    assert_close(action, torch.tensor([0.0, 1, 3]))
