import math

import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from hypothesis import given, settings
from hypothesis import strategies as st

from symtorch import Spaces, load_symmetry
from symtorch.symmetry.records import (
    group_from_record,
    group_record,
    space_from_record,
    space_record,
)
from symtorch.symmetry.spaces import split, stack

VECTOR = Box(-np.inf, np.inf, (4,))


def load(space, *maps, actions=None, action=None, **rest):
    generators = [{"obs": each, "action": action or {}} for each in maps]
    return load_symmetry({"generators": generators, **rest}, Spaces(space, actions or Discrete(3)))


@pytest.mark.parametrize(
    ("space", "declared", "value", "expected"),
    [
        (VECTOR, {"swap": [[0, 1]], "negate": [0]}, [1, 2, 3, 4], [-2, 1, 3, 4]),
        (VECTOR, {"cycle": [[0, 1, 2]]}, [1, 2, 3, 4], [3, 1, 2, 4]),
        (VECTOR, {"permute": [1, 2, 0, 3]}, [1, 2, 3, 4], [3, 1, 2, 4]),
        (VECTOR, {"swap": [0, 1], "offset": {0: 0.5, 1: -0.5}}, [1, 2, 3, 4], [2.5, 0.5, 3, 4]),
        (VECTOR, {"Negate": "ALL"}, [1, 2, 3, 4], [-1, -2, -3, -4]),
        (VECTOR, {"frames": 2, "negate": [0]}, [1, 2, 3, 4], [-1, 2, -3, 4]),
        (VECTOR, {"rotate": {"pairs": [[0, 1]], "degrees": 90}}, [1, 2, 3, 4], [-2, 1, 3, 4]),
        (Box(-np.inf, np.inf, (2,)), {"matrix": [[1, 1], [0, -1]]}, [1, 2], [3, -2]),
        (Box(-9, 9, (2, 2)), {"negate": [1]}, [[1, 2], [3, 4]], [[1, -2], [3, -4]]),
        (Box(-9, 9, (2, 2)), {"axis": 0, "negate": [1]}, [[1, 2], [3, 4]], [[1, 2], [-3, -4]]),
        (Box(-9, 9, (2, 2)), {"axis": "flat", "swap": [0, 3]}, [[1, 2], [3, 4]], [[4, 2], [3, 1]]),
        (Box(0, 9, (2, 2), np.uint8), {"rot90": [0, 1]}, [[1, 2], [3, 4]], [[2, 4], [1, 3]]),
        (Box(0, 9, (2, 2), np.uint8), {"transpose": [0, 1]}, [[1, 2], [3, 4]], [[1, 3], [2, 4]]),
        (Box(0, 200, (2,), np.uint8), {"reflect": [0]}, [30, 2], [170, 2]),
        (Box(-1, 1, ()), {"negate": [0]}, 0.5, -0.5),
        (Discrete(3, start=-1), {"cycle": [[-1, 0, 1]]}, 1, -1),
        (MultiBinary(3), {"swap": [[0, 1]], "reflect": [2]}, [1, 0, 1], [0, 1, 0]),
        (MultiDiscrete([3, 3, 5]), {"swap": [[0, 1]], "reflect": [2]}, [0, 2, 1], [2, 0, 3]),
        (MultiDiscrete([3, 3]), {"values": {1: {"swap": [[0, 2]]}}}, [0, 0], [0, 2]),
    ],
)
def test_a_map_does_what_the_format_says(space, declared, value, expected):
    mapped = load(space, declared).map_obs(1, torch.tensor(np.array([value], space.dtype)))
    assert mapped.numpy().dtype == space.dtype
    assert mapped.tolist() == [expected]


def test_names_stand_for_indices_and_may_repeat():
    names = {"obs": ["left", "right", "left", "right"], "action": {"west": 0, "east": 2}}
    symmetry = load(
        VECTOR, {"swap": ["left", "right"]}, action={"swap": ["west", "east"]}, names=names
    )
    assert symmetry.map_obs(1, torch.arange(4.0)).tolist() == [1, 0, 3, 2]
    assert symmetry.map_action(1, torch.arange(3)).tolist() == [2, 1, 0]


@pytest.mark.parametrize(
    ("space", "declared", "cause"),
    [
        (VECTOR, {"swap": [[0, 1], [1, 2]]}, "listed twice"),
        (VECTOR, {"permute": [0, 0, 1, 2]}, "not invertible"),
        (VECTOR, {"matrix": np.ones((4, 4)).tolist()}, "not invertible"),
        (VECTOR, {"matrix": (2 * np.eye(4)).tolist()}, "do not close"),
        (VECTOR, {"matrix": (np.eye(4) / 2).tolist()}, "do not close"),
        (VECTOR, {"rotate": {"pairs": [0, 1], "degrees": math.degrees(1)}}, "at most 1024"),
        (VECTOR, {"matrix": [[1]]}, "does not fit"),
        (VECTOR, {"offset": {0: 1}}, "do not close"),
        (VECTOR, {"offset": [0]}, "must give a number"),
        (Box(-9, 9, (1,), int), {"negate": 0, "offset": {0: 0.5}}, "leaves a space of int64"),
        (VECTOR, {"negate": [4]}, "does not fit"),
        (VECTOR, {"negate": [True]}, "neither an index nor a name"),
        (VECTOR, {"negat": [0]}, "did you mean 'negate'"),
        (VECTOR, {"flip": 1}, "axes"),
        (Box(0, 2, (2,)), {"negate": [0]}, "leaves the space"),
        (Box(0, 255, (2,), np.uint8), {"negate": [0]}, "leaves the space"),
        (Box(np.zeros(2, "f"), np.array([1, 2], "f")), {"swap": [0, 1]}, "leaves the space"),
        (Box(-1, 1, (2,)), {"rotate": {"pairs": [0, 1], "degrees": 45}}, "leaves the space"),
        (Box(0, 1, (2, 3)), {"rot90": [0, 1]}, "square"),
        (MultiDiscrete([2, 3]), {"swap": [0, 1]}, "leaves the space"),
        (Discrete(3, start=1), {"swap": [0, 1]}, "from 1 to 3"),
        (Dict(a=VECTOR, b=VECTOR), {"a": {}}, r"nothing about \['b'\]"),
        (Dict(pos=VECTOR), {"pose": {}}, "did you mean 'pos'"),
        (spaces.Text(3), {}, "not supported"),
    ],
)
def test_a_bad_map_is_refused_with_its_cause(space, declared, cause):
    with pytest.raises(ValueError, match=cause):
        load(space, declared)


def test_a_finite_group_refuses_a_reward_scale():
    with pytest.raises(ValueError, match="eta must be 1"):
        load(VECTOR, {"negate": "all"}, eta=2)


def test_a_forgotten_action_map_is_refused():
    with pytest.raises(ValueError, match=r"write action: \{\} if it is unmoved"):
        load_symmetry({"generators": [{"obs": {}}]}, Spaces(VECTOR, Discrete(2)))


@pytest.mark.parametrize(
    ("maps", "order"),
    [
        ([], 1),
        ([{"rotate": {"pairs": [0, 1], "degrees": 60}}, {"negate": [0]}], 12),
        ([{"cycle": [0, 1, 2, 3]}, {"swap": [0, 1]}], 24),
        ([{"cycle": [0, 1, 2, 3]}, {"swap": [0, 1]}, {"negate": [0]}], 384),
    ],
)
def test_known_groups_have_their_order(maps, order):
    assert load(VECTOR, *maps).order == order


signed_permutations = st.fixed_dictionaries(
    {"permute": st.permutations(range(4)), "negate": st.sets(st.integers(0, 3)).map(list)}
)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(signed_permutations, min_size=1, max_size=2), st.data())
def test_the_product_table_agrees_with_applying_one_element_after_another(maps, data):
    symmetry, x = load(VECTOR, *maps), torch.arange(1.0, 5)
    g, h = (data.draw(st.integers(0, symmetry.order - 1)) for _ in range(2))
    twice = symmetry.map_obs(g, symmetry.map_obs(h, x))
    assert torch.equal(symmetry.map_obs(symmetry.product[g, h], x), twice)
    assert torch.equal(symmetry.map_obs(symmetry.inverse[g], symmetry.map_obs(g, x)), x)
    assert (
        len({tuple(symmetry.map_obs(k, x).tolist()) for k in range(symmetry.order)})
        == symmetry.order
    )


def test_records_rebuild_nested_spaces_and_their_group():
    space = Dict(
        z=Tuple([Discrete(3, start=1), MultiBinary([2, 2])]), a=VECTOR, m=MultiDiscrete([2, 2])
    )
    turn = {"rotate": {"pairs": [0, 1], "degrees": 120}}
    symmetry = load(
        space, {"z": [{"cycle": [1, 2, 3]}, {"flip": 0}], "a": turn, "m": {"swap": [0, 1]}}
    )
    rebuilt = space_from_record(space_record(space))
    assert rebuilt == space
    assert list(rebuilt) == list(space)
    again = group_from_record(group_record(symmetry), Spaces(rebuilt, Discrete(3)))
    obs, elements = stack(space, [space.sample() for _ in range(6)]), torch.arange(6)
    torch.testing.assert_close(
        *(split(space, each.map_obs(elements, obs)) for each in (symmetry, again))
    )


def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path):
    path = tmp_path / "mirror.yaml"
    text = "\ufeff# Miroir\r\n\r\ntolerance: 1e-3\r\nnames: {obs: [é, b, c, d]}\r\ngenerators:\r\n"
    path.write_bytes((text + '- {obs: {negate: ["é"]}, action: {}}\r\n').encode())
    symmetry = load_symmetry(path, Spaces(VECTOR, Discrete(2)))
    assert symmetry.tolerance == 0.001
    assert symmetry.map_obs(1, torch.ones(4)).tolist() == [-1, 1, 1, 1]


@pytest.mark.parametrize("dtype", [torch.int64, torch.int8])
def test_a_board_of_categories_turns_as_its_array_does(dtype):
    cells = MultiDiscrete(np.full((4, 4), 3), start=np.full((4, 4), -1))
    declared = {"generators": [{"obs": {"rot90": [0, 1]}, "action": {}}]}
    boards = torch.randint(-1, 2, (5, 4, 4), generator=torch.Generator().manual_seed(0)).to(dtype)
    turned = load_symmetry(declared, Spaces(cells, Discrete(2))).map_obs(1, boards)
    torch.testing.assert_close(turned, boards.rot90(1, (1, 2)))


def test_a_value_past_a_multi_discrete_space_is_refused_where_components_only_trade_places():
    task = Spaces(MultiDiscrete([3, 3]), Discrete(2))
    declared = {"generators": [{"obs": {"swap": [0, 1]}, "action": {}}]}
    with pytest.raises(ValueError, match="outside MultiDiscrete"):
        load_symmetry(declared, task).map_obs(1, torch.tensor([[0, 3]]))
