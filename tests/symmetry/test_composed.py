import io
import math
import pickle

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, flatten, flatten_space
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from torch.nn.functional import one_hot
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves, tree_map

from symtorch import CallableSymmetry, Spaces, SymmetryError, load_symmetry
from symtorch.symmetry.records import symmetry_from_record, symmetry_record
from tests.composed_cases import COMPOSED, RESIZABLE, SETS, reals, sample

ROWS = {"obs": {"axis": 0}, "action": "all"}
TURN = {"obs": [[0, 1], [2, 3]], "action": [[0, 1]]}
PLANE = Spaces(reals(4), reals(2))
SERVERS = Spaces(reals(4, 3), Discrete(4))


def drawn(symmetry, *shape, seed=0):
    obs, action = (sample(space, *shape, seed=seed) for space in Spaces.of(symmetry))
    return symmetry.draw(shape[:1], torch.Generator().manual_seed(seed)), obs, action


def assert_holds(symmetry, task):
    element, obs, action = drawn(symmetry, 32)
    following, reward = task(obs, action)
    mapped = symmetry.map_obs(element, obs), symmetry.map_action(element, action, obs)
    assert not all(map(torch.equal, tree_leaves(mapped[0]), tree_leaves(obs), strict=True))
    assert_close(task(*mapped), (symmetry.map_obs(element, following), reward))


@pytest.mark.parametrize("name", COMPOSED)
def test_the_group_and_each_part_take_transitions_to_transitions(name):
    symmetry = COMPOSED[name].load()
    assert symmetry.order == COMPOSED[name].order
    for each in (symmetry, *symmetry.parts().values()):
        assert_holds(each, COMPOSED[name].task)


@pytest.mark.parametrize("name", COMPOSED)
def test_maps_are_undone_and_a_sequence_shares_its_element(name):
    symmetry = COMPOSED[name].load()
    element, obs, action = drawn(symmetry, 3, 5)
    mapped = symmetry.map_obs(element, obs)
    assert_close(symmetry.undo_obs(element, mapped), obs)
    assert_close(symmetry.undo_action(element, symmetry.map_action(element, action)), action)
    assert_close(symmetry.map_obs(symmetry.identity(), obs), obs)
    last, expected = tree_map(lambda x: x[2, 4], (obs, mapped))
    assert_close(symmetry.map_obs(element[2], last), expected)


@pytest.mark.parametrize("name", ["servers", "blocks", "columns", "traffic", "walker"])
def test_a_mask_moves_with_its_actions(name):
    symmetry = COMPOSED[name].load()
    (element, _, action), space = drawn(symmetry, 64), symmetry.action_space
    before, after = (
        one_hot(each - space.start, space.n).bool()
        for each in (action, symmetry.map_action(element, action))
    )
    assert_close(symmetry.map_action_indexed(element, before), after)
    assert_close(symmetry.undo_action_indexed(element, after), before)


@pytest.mark.parametrize("name", SETS)
def test_the_order_counts_the_distinct_images(name):
    symmetry = SETS[name].load()
    obs, elements = sample(symmetry.observation_space, 1), symmetry.elements()
    repeated = tree_map(lambda x: x.expand(len(elements), *x.shape[1:]), obs)
    images = torch.cat(
        [x.reshape(len(x), -1) for x in tree_leaves(symmetry.map_obs(elements, repeated))], 1
    )
    assert len(images.unique(dim=0)) == len(elements) == SETS[name].order
    assert_close(elements[0], symmetry.identity())


def test_ten_rows_have_an_exact_order_and_are_never_listed():
    declared = {
        "permutation": ROWS,
        "generators": [{"obs": {"flip": 0}, "action": {"grid": 10, "flip": 0}}],
    }
    symmetry = load_symmetry(declared, Spaces(reals(10, 3), Discrete(10)))
    assert (symmetry.order, symmetry.can_list, symmetry.can_tie_weights) == (3_628_800, False, True)
    with pytest.raises(SymmetryError, match="at most 1,024 elements"):
        symmetry.elements()


def test_every_order_of_three_rows_is_drawn_equally_often():
    symmetry = load_symmetry({"permutation": ROWS}, Spaces(reals(3, 1), Discrete(3)))
    counts = symmetry.draw((6000,), torch.Generator().manual_seed(0)).unique(
        dim=0, return_counts=True
    )[1]
    assert counts.tolist() == pytest.approx([1000] * 6, rel=0.1)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 2**31))
def test_a_turn_of_space_agrees_with_scipy(seed):
    symmetry = COMPOSED["spacecraft"].load().parts()["rotation"]
    element, obs, _ = drawn(symmetry, 4, seed=seed)
    obs[:, 3:7] /= obs[:, 3:7].norm(dim=1, keepdim=True)
    turn, attitude = (
        Rotation.from_quat(q.numpy(), scalar_first=True) for q in (element, obs[:, 3:7])
    )
    mapped = symmetry.map_obs(element, obs).numpy()
    np.testing.assert_allclose(mapped[:, :3], turn.apply(obs[:, :3].numpy()), atol=1e-12)
    np.testing.assert_allclose(
        mapped[:, 3:7], (turn * attitude).as_quat(scalar_first=True), atol=1e-12
    )


@pytest.mark.parametrize(
    ("space", "extra", "expected"),
    [
        (reals(1), {}, 7.0),
        (reals(1), {"wrap": True}, 7 - math.tau),
        (Box(0, math.tau, (1,)), {}, 7 - math.tau),
    ],
)
def test_an_angle_wraps_where_the_task_wraps_it(space, extra, expected):
    declared = {"rotation": {"obs": {"angles": [0], **extra}, "action": []}}
    symmetry = load_symmetry(declared, Spaces(space, Discrete(2)))
    assert symmetry.map_obs(4.0, torch.tensor([3.0])).item() == pytest.approx(expected, abs=1e-5)


def test_all_keeps_the_action_of_a_fixed_row_and_names_pick_rows():
    declared = {
        "names": {"obs": ["a", "ego", "b"]},
        "permutation": {"obs": {"fixed": ["ego"]}, "action": "all"},
    }
    symmetry = load_symmetry(declared, Spaces(reals(3), Discrete(3)))
    assert symmetry.map_action(torch.tensor([1, 0]), torch.arange(3)).tolist() == [2, 1, 0]


def test_large_integers_and_autocast_lose_nothing():
    space = Dict(id=Box(0, 2**50, (2,), np.int64), x=Box(-np.inf, np.inf, (2, 2)))
    declared = {
        "permutation": {"obs": {"id": "all", "x": "all"}, "action": {}},
        "rotation": {"obs": {"id": [], "x": [0, 1]}, "action": []},
    }
    symmetry = load_symmetry(declared, Spaces(space, Discrete(2)))
    obs = {"id": torch.tensor([2**40 + 1, 3]), "x": torch.tensor([[1.001, 0], [0, 2.001]])}
    with torch.autocast("cpu"):
        mapped = symmetry.map_obs(torch.tensor([math.pi, 1, 0]), obs)
    assert_close(mapped, {"id": obs["id"].flip(0), "x": -obs["x"].flip(0)})


def test_a_scaling_combines_and_scales_the_reward():
    scaling = {"obs": "all", "action": "all", "limit": 2, "eta_power": 2}
    symmetry = load_symmetry({"rotation": TURN, "scaling": scaling}, PLANE)
    element, obs, _ = drawn(symmetry, 8)
    cost = symmetry.map_obs(element, obs).square().sum(1)
    assert_close(symmetry.map_reward(element, obs.square().sum(1)), cost, rtol=1e-6, atol=0)
    assert not symmetry.can_quotient


def mirror(obs, action):
    return [{"obs": obs, "action": action}]


@pytest.mark.parametrize(
    ("spaces", "declared", "cause"),
    [
        (
            PLANE,
            {"rotation": TURN, "generators": mirror({"negate": [1]}, {"negate": [1]})},
            r"generators\[0\] does not fit rotation.*obs\[[23]\]",
        ),
        (
            PLANE,
            {"rotation": TURN, "generators": mirror({"negate": [1, 3]}, {})},
            r"no group action.*action\[\d\]",
        ),
        (
            PLANE,
            {"rotation": TURN, "translation": {"obs": [0, 3]}},
            "translation does not fit rotation",
        ),
        (
            PLANE,
            {"translation": {"obs": [0, 2]}, "generators": mirror({"negate": [0]}, {})},
            "does not fit translation",
        ),
        (
            PLANE,
            {"rotation": TURN, "scaling": {"obs": [0], "action": [], "limit": 2, "eta_power": 2}},
            "rotation does not fit scaling",
        ),
        (PLANE, {"rotation": [TURN, {"obs": [1, 2], "action": []}]}, r"both move obs\[1\]"),
        (PLANE, {"rotation": {"obs": [[0, 1, 2]], "action": [[0, 1]]}}, "mixes triples"),
        (PLANE, {"rotation": {"obs": [0, 1, 2, 3], "action": []}}, "2 or 3 entries"),
        (
            PLANE,
            {"rotation": {"obs": {"vectors": [0, 1], "angles": [1]}, "action": []}},
            "listed twice",
        ),
        (PLANE, {"rotation": {"obs": {"angels": [1]}, "action": []}}, "did you mean 'angles'"),
        (Spaces(reals(4), Box(0, 1, (2,))), {"rotation": TURN}, "leaves the space"),
        (
            Spaces(Box(-1, 1, (1,)), reals(1)),
            {"rotation": {"obs": {"angles": 0}, "action": []}},
            "leaves the space",
        ),
        (
            SERVERS,
            {"permutation": ROWS, "generators": mirror({"axis": "flat", "negate": [0]}, {})},
            "every row alike",
        ),
        (SERVERS, {"permutation": ROWS, "generators": mirror({"flip": 0}, {})}, "every row alike"),
        (
            SERVERS,
            {"permutation": ROWS, "translation": {"obs": {"entries": [0], "axis": "flat"}}},
            "every row alike",
        ),
        (SERVERS, {"permutation": [ROWS, {"obs": {"axis": 1}, "action": {}}]}, "not independent"),
        (
            SERVERS,
            {"permutation": {"obs": {"axis": 1}, "action": "all"}},
            "4 rows where the set has 3",
        ),
        (SERVERS, {"permutation": {"obs": {"fixed": [0]}, "action": {}}}, "needs `axis`"),
        (SERVERS, {"permutation": {"obs": {"axis": 0}}}, "needs the key 'action'"),
        (SERVERS, {"permutation": {"obs": {}, "action": "all"}}, "selects no rows"),
        (SERVERS, {"permutation": {"obs": [0, 1], "action": {}}}, "takes `all` or a mapping"),
        (
            SERVERS,
            {"permutation": {"obs": {"axis": 0, "rows": [1]}, "action": {}}},
            "at least 2 rows",
        ),
        (PLANE, {"permutation": {"obs": {"size": 3}, "action": {}}}, "2 rows of 3 do not fit"),
        (PLANE, {"permutation": {"obs": {"size": 0}, "action": {}}}, "positive integer"),
        (
            PLANE,
            {"permutation": {"obs": {"rows": [[0, 1], [1, 2]]}, "action": {}}},
            r"obs\[1\] twice",
        ),
        (PLANE, {"permutation": {"obs": {"rows": [[0, 1], [2]]}, "action": {}}}, "equal numbers"),
        (
            Spaces(Box(0, np.float32([1, 2])), Discrete(2)),
            {"permutation": ROWS},
            "different bounds",
        ),
        (Spaces(reals(2), MultiDiscrete([2, 3])), {"permutation": ROWS}, "unlike components"),
        (
            Spaces(Dict(a=reals(2), b=reals(2)), Discrete(2)),
            {"permutation": {"obs": {"a": "all"}, "action": {}}},
            r"nothing about \['b'\]",
        ),
    ],
)
def test_a_faulty_declaration_is_refused_with_the_cause(spaces, declared, cause):
    with pytest.raises(SymmetryError, match=cause):
        load_symmetry(declared, spaces)


@pytest.mark.parametrize("rows", [2, 7])
@pytest.mark.parametrize("name", RESIZABLE)
def test_a_resized_group_holds_for_the_resized_task(name, rows):
    case = COMPOSED[name]
    symmetry = case.load().resized(Spaces(*case.spaces(rows)))
    assert symmetry.order == (case.order and case.order // 24 * math.factorial(rows))
    for part in symmetry.parts().values():
        assert_holds(part, case.task)


def test_only_the_number_of_rows_may_change():
    with pytest.raises(SymmetryError, match="by more than its number of rows"):
        SETS["servers"].load().resized(Spaces(reals(5, 3), Discrete(5)))


def test_a_group_follows_its_entries_into_a_flat_stack_of_frames():
    symmetry = COMPOSED["swarm"].load()
    stacked = gymnasium.vector.utils.batch_space(symmetry.observation_space, 2)
    spaces = Spaces(flatten_space(stacked), symmetry.action_space)
    carried = symmetry.carried_along(spaces, np.arange(32).reshape(2, 16))
    element, obs, _ = drawn(symmetry, 1, 2)
    expected = flatten(stacked, symmetry.map_obs(element, obs)[0].numpy())
    np.testing.assert_allclose(carried.map_obs(element[0], obs.flatten()), expected)


@pytest.mark.parametrize("name", COMPOSED)
def test_a_record_loads_without_code_and_maps_as_the_group_does(name):
    declared = COMPOSED[name].declared | {"tolerance": 0.1}
    symmetry, file = COMPOSED[name]._replace(declared=declared).load(), io.BytesIO()
    torch.save(symmetry_record(symmetry), file)
    record = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    element, obs, action = drawn(symmetry, 8)
    for loaded in symmetry_from_record(record), pickle.loads(pickle.dumps(symmetry)):
        assert (loaded.tolerance, Spaces.of(loaded)) == (0.1, Spaces.of(symmetry))
        assert_close(drawn(loaded, 8)[0], element)
        assert_close(loaded.map_obs(element, obs), symmetry.map_obs(element, obs))
        assert_close(loaded.map_action(element, action), symmetry.map_action(element, action))


def test_functions_have_no_record():
    with pytest.raises(SymmetryError, match="your own functions"):
        symmetry_record(CallableSymmetry(PLANE, torch.neg, lambda _, action: -action, order=2))


def test_the_finite_part_of_a_symmetry_of_the_dynamics_claims_no_more():
    whole = COMPOSED["pusher"].load()
    assert not whole.dynamics_only(print, print).finite_part.can_tie_weights
    assert whole.finite_part.can_tie_weights
